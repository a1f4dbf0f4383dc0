/** Renders Markdown with no HTML and no images. This is the only place that sets `innerHTML`. */
import highlight from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";
import { button, el } from "./dom";
import { withFileLinks } from "./links";

const MAX_HIGHLIGHTED = 50_000;
const parser = new MarkdownIt({
  html: false,
  highlight: (text: string, language: string) =>
    highlight.getLanguage(language) && text.length < MAX_HIGHLIGHTED
      ? highlight.highlight(text, { language }).value
      : "",
}).disable("image");
const WEB = /^https?:\/\//i;
/** A URL's scheme. In `notes.txt:3`, what follows the colon is a line. */
const SCHEME = /^[a-z][\w+.-]*:(?!\d)/i;
parser.validateLink = (url: string) =>
  WEB.test(url) || url.startsWith("file:///") || !SCHEME.test(url);

/** Return the path that a link's target names, with any line but without a heading's name. */
function pathIn(target: string): string {
  const path = target.replace(/^file:\/\//, "").replace(/#(?!L\d).*/, "");
  return parser.utils.lib.mdurl.decode(path, "");
}

/**
 * Render text, with a Copy button on each code block. Only a link to the web keeps its `href`. Any
 * other is plain text, until `withFileLinks` finds its file.
 */
export function markdown(text: string): HTMLElement {
  const element = el("div", "markdown");
  element.innerHTML = parser.render(text);
  for (const link of element.querySelectorAll("a")) {
    const target = link.getAttribute("href") ?? "";
    if (WEB.test(target)) {
      link.title = link.href;
    } else {
      const text = el("span", "", ...link.childNodes);
      text.dataset.file = pathIn(target);
      link.replaceWith(text);
    }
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
    this.element.replaceChildren(withFileLinks(markdown(whole)));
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
    if (end) this.tail.before(withFileLinks(markdown(this.unfinished.slice(0, end))));
    this.unfinished = this.unfinished.slice(end);
    this.tail.replaceChildren(markdown(this.unfinished));
  }
}
