/** Draws the open question. It never takes the focus, so typing can't answer it by accident. */
import type { Answer } from "../messages";
import type { InboxQuestion, Question } from "../protocol";
import { button, code, el, hunks, post, spelledOut } from "./dom";
import { argumentLines, commandOf, noteLines, proposesFile } from "./facts";
import { enableAfterPause } from "./gesture";
import { withFileLinks } from "./links";
import { markdown } from "./markdown";

/** Return the rules that a standing approval would add, as its label and an answer have them. */
const offeredRule = (question: Question) => (question.rules ?? [question.rule]).join(", ");

/** Return a standing approval's label, with the user's rule in place of the offered one. */
export function labelWithRule(question: Question, label: string, rule?: string | null): string {
  return rule ? label.replace(offeredRule(question), () => rule) : label;
}

/** Draw a question of the session whose folder is `cwd`. The chat's own `ask` uses the main box. */
export function questionCard(question: Question, cwd: string, isOwn = true): HTMLElement {
  const { questionId, kind } = question;
  const [command, args] = [commandOf(question), argumentLines(question).join("\n")];
  const isCommand = question.title === `bash ${command}`;
  const answer = (choice: Answer) => post({ type: "answer", questionId, answer: choice });

  const textBox = el("input");
  textBox.placeholder = textBox.ariaLabel =
    kind === "ask" ? "Your own answer" : "Or deny, and say why";
  textBox.addEventListener("keydown", ({ key, isComposing }) => {
    if (key !== "Enter" || isComposing || !textBox.value.trim()) return;
    answer({ option: kind === "ask" ? undefined : "deny", text: textBox.value });
  });
  const ruleBox = el("textarea", "rule");
  ruleBox.ariaLabel = "The rule to save";
  ruleBox.value = offeredRule(question);
  const editRule = () => {
    buttons.before(ruleBox);
    ruleBox.focus();
  };
  const options = question.options.map(({ id, label }, index) => {
    const short = isCommand ? label.replace(`bash(${command})`, "this command") : label;
    const text = () => (id === "deny" && textBox.value) || undefined;
    const isStanding = id === "session" || id === "always";
    const rule = () =>
      isStanding && ruleBox.value !== offeredRule(question) && ruleBox.isConnected
        ? ruleBox.value
        : undefined;
    const choose = () => answer({ option: id, text: text(), rule: rule() });
    const option = button(spelledOut(short), choose, index ? "" : "primary");
    ruleBox.addEventListener("input", () => {
      option.textContent = spelledOut(rule() ? labelWithRule(question, label, rule()) : short);
    });
    return option;
  });
  const openDiff = () =>
    proposesFile(question)
      ? post({ type: "proposal", questionId, keepFocus: false })
      : post({ type: "patch", diff: question.diff ?? "" });
  const buttons = el(
    "div",
    "options",
    ...options,
    question.diff && button("Open the diff", openDiff, "link"),
    question.rule && button("Edit the rule", editRule, "link"),
  );
  enableAfterPause(buttons);

  const title = isCommand ? "Run this command?" : question.title;
  const isForModel = !!(question.callId ?? question.tool);
  const takesReason = isForModel && question.options.some(({ id }) => id === "deny");
  const body = el(
    "div",
    "body",
    args && code(spelledOut(args)), // Under a long command, `unsandboxed` would be out of view.
    command && code(spelledOut(command)),
    question.diff && hunks(question.diff),
    question.text &&
      (kind === "plan" ? withFileLinks(markdown(question.text), cwd) : code(question.text)),
  );
  const lines = isCommand ? command.split("\n").length : 1;
  const card = el(
    "section",
    "question",
    el(
      "h2",
      "",
      question.agent && `${question.agent} asks: `,
      spelledOut(title),
      lines > 1 && ` (${lines} lines)`,
    ),
    body,
    el("p", "if-amended", "You have amended it. Allowing writes your version."),
    ...noteLines(question, cwd).map((line) => el("p", "dim", spelledOut(line))),
    buttons,
    (kind === "ask" ? !isOwn : takesReason) && textBox,
  );
  body.tabIndex = 0;
  card.role = "group";
  card.ariaLabel = "Tadka's question";
  if (proposesFile(question) && document.hasFocus()) {
    post({ type: "proposal", questionId, keepFocus: true });
  }
  return card;
}

/** Draw another session's question, under a line that says whose it is. */
export function othersQuestionCard(question: InboxQuestion): HTMLElement {
  const { sessionId = "", sessionTitle, branch, cwd } = question;
  const card = questionCard(question, cwd, false);
  const name = el("span", "dim", spelledOut(`${branch ?? cwd.split("/").at(-1)}: ${sessionTitle}`));
  name.title = spelledOut(`${sessionTitle}\n${cwd}`);
  card.prepend(
    el(
      "p",
      "whose",
      name,
      button("Open its session", () => post({ type: "visit", sessionId }), "link"),
      button("Later", () => post({ type: "putAway" }), "link"),
    ),
  );
  return card;
}
