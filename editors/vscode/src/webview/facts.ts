/** Picks what to show of a question. It follows `tadka_protocol/questions.py`, as a test checks. */
import type { Question } from "../protocol";

const MAX_TITLE = 100;

/** Spell out line breaks, so that a part of a name can't pass for a note. */
const unbroken = (line: string) => line.replaceAll("\n", "\\n");
const afterFirstWord = (title: string) => title.replace(/^[^ ]* ?/, "");

/** Return the command that would run, with its real folder, or that wants a host. */
export function commandOf({ tool, title, args }: Question): string {
  const command = args?.command;
  if (typeof command !== "string") return "";
  if (tool === "bash" && title.startsWith("bash cd ") && title.endsWith(` && ${command}`)) {
    return afterFirstWord(title);
  }
  return tool === "bash" || tool === "network" ? command : "";
}

/** Return whether the question proposes the text of one file, and not a patch of several. */
export const proposesFile = ({ diff }: Question) => !!diff && !diff.startsWith("diff --git ");

/** Return a line for each argument that the title, the command or the diff does not show. */
export function argumentLines(question: Question): string[] {
  if (question.kind !== "permission" || question.diff) return [];
  const [args, command, title] = [{ ...question.args }, commandOf(question), question.title];
  if (command) {
    if (args.command !== command) delete args.cwd;
    if (title === `Connect to ${args.host}`) delete args.host;
    delete args.command;
  } else if ([...title].length <= MAX_TITLE && title === title.trim().replace(/\s+/g, " ")) {
    const [name, ...others] = Object.keys(args).filter((k) => args[k] === afterFirstWord(title));
    if (name !== undefined && !others.length) delete args[name];
  }
  return Object.entries(args).map(([name, value]) => unbroken(`${name}: ${JSON.stringify(value)}`));
}

/** Return the real paths, why the question is asked, and whether the sandbox holds the call. */
export function noteLines(question: Question, cwd: string): string[] {
  const { paths, reason, title, tool } = question;
  const inTitle = cwd && `${cwd}/${afterFirstWord(title)}`;
  const hasHeadings = !!cwd && !!question.diff && !proposesFile(question);
  const lines = (paths ?? [])
    .filter((path) => path !== inTitle && !(hasHeadings && path.startsWith(`${cwd}/`)))
    .map((path) => `Path: ${path}`);
  if (reason && reason !== `${tool} needs approval`) lines.push(`Note: ${reason}.`);
  if (question.sandboxed) lines.push("It runs in the sandbox.");
  return lines.map(unbroken);
}
