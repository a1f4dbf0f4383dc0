/** The chat's layout, and what surrounds the transcript: tasks, the queue and the status. */
import type { Status, ToView } from "../messages";
import { button, code, diff, el, tell } from "./dom";
import { Input } from "./input";
import { card } from "./question";
import { Transcript } from "./transcript";

const MARKS: Record<string, string> = { pending: "☐", in_progress: "▶", completed: "☑" };

const transcript = new Transcript();
const [agenda, asking, chips, bar] = [
  el("div", "agenda"),
  el("div", "asking"),
  el("div", "chips"),
  el("div", "bar"),
];
const input = new Input(() => asking.querySelector<HTMLElement>(".options button, input")?.focus());
const run = (action: "stop" | "model" | "mode") => () => tell({ type: "run", action });
const [mode, model] = [button("", run("mode"), "link"), button("", run("model"), "link")];
const [figures, stop] = [el("span", "dim"), button("Stop", run("stop"))];
const send = button("Send", () => input.submit(false), "primary");
bar.append(el("div", "facts", mode, model, figures), stop, send);
asking.ariaLive = "assertive";
document.body.append(
  transcript.element,
  agenda,
  asking,
  el("footer", "", input.menu, chips, input.box, bar),
);

let askedId: string | undefined;

function showStatus({ details, context, trouble, attached, isAmended }: Status): void {
  asking.classList.toggle("amended", isAmended);
  const question = details?.questions[0];
  if (question?.questionId !== askedId) {
    if (asking.contains(document.activeElement)) input.box.focus();
    askedId = question?.questionId;
    asking.replaceChildren(...(question ? [card(question)] : []));
  }
  const tasks = details?.tasks.filter(({ status }) => status !== "cancelled") ?? [];
  const isLeft = tasks.some(({ status }) => status !== "completed");
  agenda.replaceChildren(
    ...(isLeft ? tasks : []).map(({ status = "pending", subject }) =>
      el("div", status, `${MARKS[status] ?? "☐"} ${subject}`),
    ),
    ...(details?.queue ?? []).map(({ promptId, delivery, text }) => {
      const withdraw = () => tell({ type: "withdraw", promptId: promptId ?? "" });
      return el(
        "div",
        "dim",
        button("×", withdraw, "link", "Withdraw"),
        ` ${delivery === "steer" ? "steers" : "queued"}: ${text.slice(0, 200)}`,
      );
    }),
  );
  chips.replaceChildren(
    ...attached.map((name, index) =>
      button(`${name} ×`, () => tell({ type: "detach", index }), "chip", `Remove ${name}`),
    ),
  );

  const isBusy = !!details && details.status !== "idle";
  const cost = details?.usage.cost;
  const money = cost ? (cost < 0.01 ? "<$0.01" : `$${cost.toFixed(2)}`) : "";
  const share = context?.window
    ? `${Math.round((100 * context.tokens) / context.window)}% full`
    : "";
  [mode.textContent, model.textContent] = [details?.mode ?? "mode", details?.model ?? "model"];
  figures.textContent = trouble ?? [money, share].filter(Boolean).join(" · ");
  stop.hidden = !isBusy && !details?.jobs.some((job) => job.byUser);
  document.body.classList.toggle("working", details?.status === "running" && !trouble);
  input.box.placeholder = question
    ? "Enter goes to the question"
    : isBusy
      ? "Enter steers, Alt+Enter queues, Esc cancels"
      : "Ask anything. / for commands, @ for files";
}

function take(message: ToView): unknown {
  switch (message.type) {
    case "event":
      return transcript.take(message.event);
    case "status":
      return showStatus(message.status);
    case "clear":
      return transcript.clear();
    case "focus":
      return input.box.focus();
    case "note":
      return transcript.note(message.text, message.isError);
    case "command": {
      const { line, text } = message;
      return transcript.element.append(
        el("div", "prompt", line),
        line === "/diff" ? diff(text) : code(text),
      );
    }
    case "help":
      transcript.element.append(
        el("div", "prompt", "/help"),
        ...message.commands.map(({ usage, description }) =>
          el("p", "", el("code", "", usage), ` ${description}`),
        ),
      );
      return transcript.note("Enter sends or steers, Alt+Enter queues, and Esc cancels.");
    case "putBack":
      return input.putBack(message.text);
    case "completions":
      return input.offer(message.word, message.items);
  }
}

// The view stays at the end, until the user scrolls up from there.
const log = transcript.element;
let [follows, top] = [true, 0];
const toEnd = () => requestAnimationFrame(() => follows && log.scrollTo(0, log.scrollHeight));
log.addEventListener("scroll", () => {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  [follows, top] = [atEnd || (follows && log.scrollTop >= top), log.scrollTop];
});
new MutationObserver(toEnd).observe(log, { childList: true, subtree: true });
new ResizeObserver(toEnd).observe(log);

window.addEventListener("message", ({ data }: MessageEvent<ToView>) => take(data));
tell({ type: "ready" });
