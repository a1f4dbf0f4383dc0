/** Renders Markdown with no HTML and no images. This is the only place that sets `innerHTML`. */
import highlight from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";
import { button, el, post } from "./dom";

const MAX_HIGHLIGHTED = 50_000;
const parser = new MarkdownIt({
  html: false,
  highlight: (text: string, language: string) =>
    highlight.getLanguage(language) && text.length < MAX_HIGHLIGHTED
      ? highlight.highlight(text, { language }).value
      : "",
}).disable("image");
parser.validateLink = (url: string) => /^https?:\/\//i.test(url);

/** Render text, with a link for each `path:line` and a Copy button on each code block. */
export function markdown(text: string): HTMLElement {
  const element = el("div", "markdown");
  element.innerHTML = parser.render(text);
  for (const link of element.querySelectorAll("a")) link.title = link.href;
  for (const span of element.querySelectorAll(":not(pre) > code")) {
    const [, path, line] = /^([\w./-]+\.\w+):([1-9]\d*)(?:-\d+)?$/.exec(span.textContent) ?? [];
    const open = () => {
      const cwd = span.closest<HTMLElement>(".question")?.dataset.cwd;
      post({ type: "open", path: path ?? "", line: Number(line), cwd });
    };
    if (path) span.replaceChildren(button(span.textContent, open, "link"));
  }
  for (const block of element.querySelectorAll("pre")) {
    const source = block.textContent;
    block.prepend(button("Copy", () => void navigator.clipboard.writeText(source), "copy"));
  }
  return element;
}

/**
 * A reply that is streaming. Finished paragraphs are drawn once, so a long one costs linear time.
 */
export class Stream {
  readonly element = el("div");
  private unfinished = "";
  private tail = this.element.appendChild(el("div"));
  private timer: number | undefined;

  add(text: string): void {
    this.unfinished += text;
    this.timer ??= window.setTimeout(() => this.draw(), 40 + this.unfinished.length / 200);
  }

  finish(whole: string): void {
    clearTimeout(this.timer);
    this.element.replaceChildren(markdown(whole));
  }

  private draw(): void {
    this.timer = undefined;
    // Find the end of the last finished paragraph: a blank line outside any code block.
    let end = 0;
    let inFence = false;
    for (const found of this.unfinished.matchAll(/^ *(```|~~~)|\n\n(?=\S)(?!```|~~~)/gm)) {
      if (found[1]) inFence = !inFence;
      else if (!inFence) end = found.index + 2;
    }
    if (end) this.tail.before(markdown(this.unfinished.slice(0, end)));
    this.unfinished = this.unfinished.slice(end);
    this.tail.replaceChildren(markdown(this.unfinished));
  }
}
