/** Draws a session's events. */
import type { Delta, Event, Message, Question, ToolFinished } from "../protocol";
import { code, el, hunks, table, visible } from "./dom";
import { Stream } from "./markdown";
import { labelWithRule } from "./question";

/** The tools whose calls are drawn only if they fail. */
const QUIET_TOOLS = ["ask", "present_plan", "task_create", "task_update"];
const MAX_LIVE_OUTPUT = 4_000;

interface Call {
  element: HTMLDetailsElement;
  body: HTMLElement;
  output: string;
}

/** Join the text of the blocks of one type, without attached files. */
function textOf(blocks: Message["content"], type: "text" | "thinking" = "text"): string {
  return blocks
    .map((each) => (each.type === type && !("source" in each) ? each.text : ""))
    .join("");
}

export class Transcript {
  readonly element = el("main", "transcript");
  private drafts = new Map<string, Stream>();
  private calls = new Map<string, Call>();
  private questions = new Map<string, Question>();
  private progress: HTMLElement | undefined;

  constructor() {
    this.element.tabIndex = 0;
    this.element.ariaLabel = "Conversation";
  }

  clear(): void {
    this.element.replaceChildren();
    for (const each of [this.drafts, this.calls, this.questions]) each.clear();
  }

  note(text: string, isError = false): HTMLElement {
    const note = el("p", isError ? "note error" : "note", visible(text));
    if (isError) note.role = "alert";
    return this.element.appendChild(note);
  }

  drawEvent(event: Event): void {
    const key = `${event.sessionId} ${"jobId" in event ? event.jobId : event.callId}`;
    if (event.type !== "progress") this.progress?.remove();
    switch (event.type) {
      case "delta":
        return event.callId ? this.drawOutput(key, event) : this.drawDelta(event);
      case "toolStarted":
        if (!QUIET_TOOLS.includes(event.tool)) this.callFor(key, event.title, event);
        return;
      case "toolFinished":
        return this.drawResult(key, event);
      case "info":
        return event.isTable ? this.element.append(table(event.text)) : void this.note(event.text);
    }
    if (event.rootSessionId) return;
    switch (event.type) {
      case "message":
        return this.drawMessage(event.message);
      case "jobStarted":
        if (event.byUser) this.callFor(key, `! ${event.title}`, event).element.open = true;
        return;
      case "jobFinished":
        return this.endCall(
          key,
          this.callFor(key, event.jobId, event),
          event.ending !== "Exit code 0",
          code(`${event.output}[${event.ending}]`),
        );
      case "question":
        return void this.questions.set(event.questionId, event);
      case "answered": {
        const question = this.questions.get(event.questionId);
        const label = question?.options.find(({ id }) => id === event.option)?.label;
        const chosen = question && label && labelWithRule(question, label, event.rule);
        const parts = [chosen, event.text, event.content != null && "as amended"].filter(Boolean);
        return void this.note(
          `${question?.title.slice(0, 200) ?? "A question"} → ${parts.join(", ") || "Withdrawn"}`,
        );
      }
      case "retry":
        for (const draft of this.drafts.values())
          (draft.element.closest("details") ?? draft.element).remove();
        this.drafts.clear();
        return void this.note(
          `Trying again in ${Math.round(event.waitSeconds)} s: ${event.reason}`,
        );
      case "progress": {
        this.progress?.remove();
        const share = event.total ? ` ${Math.floor((100 * (event.done ?? 0)) / event.total)}%` : "";
        this.progress = this.note(event.title + share);
        return;
      }
      case "checked":
        return void this.note(event.summary, !event.passed);
      case "compacted":
        return void this.note(`Compacted ${event.dropped} messages into a summary.`);
      case "rewound": {
        const parts = [event.files && "files", event.conversation && "conversation"];
        return void this.note(`Rewound the ${parts.filter(Boolean).join(" and the ")}.`);
      }
      case "runFinished":
        if (event.stoppedBy === "finish") this.draftFor("text").finish(event.outputText ?? "");
        this.drafts.clear();
        if (event.error) this.note(event.error.message, true);
        else if (event.status !== "completed") this.note("Cancelled.");
        if (event.check && event.status !== "completed")
          this.note(`Its last check: ${event.check.summary}`);
        if (event.changes) this.note(event.changes.summary);
    }
  }

  /** Find or start the stream of the reply's text or thinking. */
  private draftFor(kind: string): Stream {
    let stream = this.drafts.get(kind);
    if (!stream) {
      stream = new Stream();
      this.drafts.set(kind, stream);
      if (kind === "thinking") {
        const thought = el("details", "thinking", el("summary", "", "Thinking"), stream.element);
        thought.open = true;
        this.element.append(thought);
      } else {
        this.element.append(stream.element);
      }
    }
    return stream;
  }

  private drawDelta({ kind, offset, text, rootSessionId }: Delta): void {
    if (rootSessionId) return;
    // After a reconnection the text is sent again from its start, and replaces what was drawn.
    const earlier = offset === 0 && this.drafts.get(kind)?.element;
    if (earlier) {
      (earlier.closest("details") ?? earlier).remove();
      this.drafts.delete(kind);
    }
    this.draftFor(kind).add(text);
  }

  private drawMessage({ role, content }: Message): void {
    if (role === "user") {
      const names = content.flatMap((each) =>
        each.type === "image" ? "an image" : ("source" in each && each.source) || [],
      );
      const attached = names.length > 0 && el("div", "dim", `with ${names.join(", ")}`);
      this.element.append(el("div", "prompt", textOf(content), attached));
    } else if (role === "assistant") {
      for (const kind of ["thinking", "text"] as const) {
        const text = textOf(content, kind);
        if (text.trim()) this.draftFor(kind).finish(text);
      }
      this.drafts.get("thinking")?.element.closest("details")?.removeAttribute("open");
      this.drafts.clear();
    }
  }

  /** Find or start the element of a tool call or a job. */
  private callFor(key: string, title: string, event: Event): Call {
    let call = this.calls.get(key);
    if (!call) {
      const [, name, rest] = /^(\S*)(.*)$/s.exec(visible(title.slice(0, 400))) ?? [];
      const inner = event.rootSessionId || event.callId?.includes(".") ? " inner" : "";
      const head = el("summary", "", el("b", "", name), rest);
      const body = el("div");
      const element = this.element.appendChild(el("details", `call running${inner}`, head, body));
      head.title = title.slice(0, 2000);
      call = { element, body, output: "" };
      this.calls.set(key, call);
    }
    return call;
  }

  private drawOutput(key: string, { offset, text }: Delta): void {
    const call = this.calls.get(key);
    if (!call) return;
    call.output = ((offset ? call.output : "") + text).slice(-MAX_LIVE_OUTPUT);
    call.body.replaceChildren(code(call.output.split("\n").slice(-12).join("\n")));
    call.element.open = true;
  }

  private drawResult(key: string, event: ToolFinished): void {
    if (QUIET_TOOLS.includes(event.tool) && !event.isError) return;
    const call = this.callFor(key, event.tool, event);
    call.element.open = false;
    this.endCall(
      key,
      call,
      !!event.isError,
      event.diff ? hunks(event.diff) : code(textOf(event.content)),
    );
  }

  private endCall(key: string, call: Call, failed: boolean, body: HTMLElement): void {
    call.element.classList.replace("running", failed ? "failed" : "done");
    call.body.replaceChildren(body);
    this.calls.delete(key);
  }
}
