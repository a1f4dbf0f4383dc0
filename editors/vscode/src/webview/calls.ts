/** The row of a tool call or a job, which unfolds to show its output. */
import { code, el, visible } from "./dom";
import { withFileLinks } from "./links";

const MAX_LIVE_OUTPUT = 4_000;
const MAX_LIVE_LINES = 12;

export class CallRow {
  private readonly head = el("summary");
  private readonly body = el("div");
  readonly element = el("details", "call running", this.head, this.body);
  private output = "";

  /** `isInner` marks the call of a sub-agent or a program. */
  constructor(
    public title: string,
    isInner: boolean,
  ) {
    this.element.classList.toggle("inner", isInner);
    this.setTitle(title);
  }

  setTitle(title: string): void {
    this.title = title;
    const [, name, subject] = /^(\S*) ?(.*)$/s.exec(visible(title.slice(0, 400))) ?? [];
    this.head.title = title.slice(0, 2000);
    this.head.replaceChildren(
      el("b", "", name),
      " ",
      withFileLinks(el("span", "subject", subject)),
    );
  }

  /** Show the last lines of the output so far. With an `offset` of 0, it starts over. */
  addOutput(text: string, offset: number): void {
    this.output = ((offset ? this.output : "") + text).slice(-MAX_LIVE_OUTPUT);
    this.body.replaceChildren(code(this.output.split("\n").slice(-MAX_LIVE_LINES).join("\n")));
    this.element.open = true;
  }

  end(failed: boolean, result: HTMLElement): void {
    this.element.classList.replace("running", failed ? "failed" : "done");
    this.setTitle(this.title); // The call may have made the file that it names.
    this.body.replaceChildren(result);
    // Most results are never unfolded, so their files are looked up only then.
    if (this.element.open) withFileLinks(result);
    else this.head.addEventListener("click", () => withFileLinks(result), { once: true });
  }
}
