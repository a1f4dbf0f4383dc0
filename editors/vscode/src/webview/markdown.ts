/** Markdown with no HTML and no images. This is the only place that sets `innerHTML`. */
import highlight from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";
import { button, el, tell } from "./dom";

const MOST_HIGHLIGHTED = 50_000;
const parser = new MarkdownIt({
  html: false,
  highlight: (text: string, language: string) =>
    highlight.getLanguage(language) && text.length < MOST_HIGHLIGHTED
      ? highlight.highlight(text, { language }).value
      : "",
}).disable("image");
parser.validateLink = (url: string) => /^https?:\/\//i.test(url);

export function markdown(text: string): HTMLElement {
  const made = el("div", "markdown");
  made.innerHTML = parser.render(text);
  for (const link of made.querySelectorAll("a")) link.title = link.href;
  for (const span of made.querySelectorAll(":not(pre) > code")) {
    const [, path, line] = /^([\w./-]+\.\w+):([1-9]\d*)(?:-\d+)?$/.exec(span.textContent) ?? [];
    const open = () => tell({ type: "open", path: path ?? "", line: Number(line) });
    if (path) span.replaceChildren(button(span.textContent, open, "link"));
  }
  for (const block of made.querySelectorAll("pre")) {
    const source = block.textContent;
    block.prepend(button("Copy", () => void navigator.clipboard.writeText(source), "copy"));
  }
  return made;
}

/** Finished paragraphs are drawn once, so that a long reply costs linear time. */
export class Stream {
  readonly element = el("div");
  private open = "";
  private tail = this.element.appendChild(el("div"));
  private timer: number | undefined;

  add(text: string): void {
    this.open += text;
    this.timer ??= window.setTimeout(() => this.draw(), 40 + this.open.length / 200);
  }

  finish(whole: string): void {
    clearTimeout(this.timer);
    this.element.replaceChildren(markdown(whole));
  }

  private draw(): void {
    this.timer = undefined;
    let [end, inFence] = [0, false];
    for (const found of this.open.matchAll(/^ *(```|~~~)|\n\n(?=\S)(?!```|~~~)/gm)) {
      if (found[1]) inFence = !inFence;
      else if (!inFence) end = found.index + 2;
    }
    if (end) this.tail.before(markdown(this.open.slice(0, end)));
    this.open = this.open.slice(end);
    this.tail.replaceChildren(markdown(this.open));
  }
}
