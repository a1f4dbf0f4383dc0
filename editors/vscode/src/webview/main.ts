/** The chat's layout, and what surrounds the transcript: tasks, the queue and the status. */
import type { Status, ToView } from "../messages";
import { button, code, diff, el, post, table } from "./dom";
import { Input } from "./input";
import { othersQuestionCard, questionCard } from "./question";
import { Transcript } from "./transcript";

const TASK_MARKS: Record<string, string> = { pending: "☐", in_progress: "▶", completed: "☑" };

const transcript = new Transcript();
/** The task list and the queued prompts. */
const agenda = el("div", "agenda");
/** The open question. */
const asking = el("div", "asking");
/** The next prompt's attachments. */
const chips = el("div", "chips");
const bar = el("div", "bar");
const input = new Input(() => asking.querySelector<HTMLElement>(".options button, input")?.focus());
const run = (action: "stop" | "model" | "mode" | "folder") => () => post({ type: "run", action });
const mode = button("", run("mode"), "link");
const model = button("", run("model"), "link");
const branch = button("", run("folder"), "link");
branch.title = "Open the worktree in a new window";
const usageLabel = el("span", "dim");
const stop = button("Stop", run("stop"));
const send = button("Send", () => input.submit(false), "primary");
bar.append(el("div", "facts", branch, mode, model, usageLabel), stop, send);
asking.ariaLive = "assertive";
document.body.append(
  transcript.element,
  agenda,
  asking,
  el("footer", "", input.menu, chips, input.box, bar),
);

/** Which card is drawn: its question, and whether that is another session's. */
let askedKey: string | undefined;

function formatCost(dollars: number | null | undefined): string {
  if (!dollars) return "";
  return dollars < 0.01 ? "<$0.01" : `$${dollars.toFixed(2)}`;
}

function showStatus(status: Status): void {
  const { details, othersQuestion, context, trouble, attached, isAmended } = status;
  asking.classList.toggle("amended", isAmended);
  const question = othersQuestion ?? details?.questions[0];
  const key = question && `${question.questionId} ${!!othersQuestion}`;
  if (key !== askedKey) {
    if (asking.contains(document.activeElement)) input.box.focus();
    askedKey = key;
    if (othersQuestion) asking.replaceChildren(othersQuestionCard(othersQuestion));
    else if (question && details) asking.replaceChildren(questionCard(question, details.cwd));
    else asking.replaceChildren();
  }
  const tasks = details?.tasks.filter(({ status }) => status !== "cancelled") ?? [];
  const hasOpenTasks = tasks.some(({ status }) => status !== "completed");
  agenda.replaceChildren(
    ...(hasOpenTasks ? tasks : []).map(({ status = "pending", subject }) =>
      el("div", status, `${TASK_MARKS[status] ?? "☐"} ${subject}`),
    ),
    ...(details?.queue ?? []).map(({ promptId, delivery, text }) => {
      const withdraw = () => post({ type: "withdraw", promptId: promptId ?? "" });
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
      button(`${name} ×`, () => post({ type: "detach", index }), "chip", `Remove ${name}`),
    ),
  );

  const isBusy = !!details && details.status !== "idle";
  const money = formatCost(details?.usage.cost);
  const share = context?.window
    ? `${Math.round((100 * context.tokens) / context.window)}% full`
    : "";
  branch.textContent = details?.worktree?.branch ?? "";
  branch.hidden = !details?.worktree;
  mode.textContent = details?.mode ?? "mode";
  model.textContent = details?.model ?? "model";
  usageLabel.textContent = trouble ?? [money, share].filter(Boolean).join(" · ");
  stop.hidden = !isBusy && !details?.jobs.some((job) => job.byUser);
  document.body.classList.toggle("working", details?.status === "running" && !trouble);
  if (question) input.box.placeholder = "Enter goes to the question";
  else if (isBusy) input.box.placeholder = "Enter steers, Alt+Enter queues, Esc cancels";
  else input.box.placeholder = "Ask anything. / for commands, @ for files";
}

function handle(message: ToView): unknown {
  switch (message.type) {
    case "event":
      return transcript.drawEvent(message.event);
    case "status":
      return showStatus(message.status);
    case "clear":
      return transcript.clear();
    case "focus":
      return input.box.focus();
    case "note":
      return transcript.note(message.text, message.isError);
    case "command": {
      const { line, text, isTable } = message;
      const isDiff = /^\/(diff|merge.* diff)$/.test(line);
      return transcript.element.append(
        el("div", "prompt", line),
        isDiff ? diff(text) : isTable ? table(text) : code(text),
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
let follows = true;
let lastTop = 0;
const toEnd = () => requestAnimationFrame(() => follows && log.scrollTo(0, log.scrollHeight));
log.addEventListener("scroll", () => {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  follows = atEnd || (follows && log.scrollTop >= lastTop);
  lastTop = log.scrollTop;
});
new MutationObserver(toEnd).observe(log, { childList: true, subtree: true });
new ResizeObserver(toEnd).observe(log);

window.addEventListener("message", ({ data }: MessageEvent<ToView>) => handle(data));
post({ type: "ready" });
