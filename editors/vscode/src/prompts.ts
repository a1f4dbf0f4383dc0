/** Sending what the user typed, with what they attached and what they are looking at. */
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { basename } from "node:path";
import * as vscode from "vscode";
import { Lost } from "./link";
import type { Completion } from "./messages";
import type { CommandParams, FileAttachment, Image, Text } from "./protocol";
import type { Session } from "./session";

export type Attachment = FileAttachment | Image | Text;
type Options = Omit<CommandParams, "sessionId" | "name">;

const NOT_FOUND = 1001;

export class Prompts {
  attachments: Attachment[] = [];

  constructor(private readonly session: Session) {}

  get labels(): string[] {
    return this.attachments.map((each) => {
      if (each.type !== "file") return (each.type === "text" && each.source) || "an image";
      return basename(each.path) + (each.startLine ? `:${each.startLine}-${each.endLine}` : "");
    });
  }

  attach(attachments: Attachment[]): void {
    this.attachments = attachments;
    this.session.changed.fire();
  }

  /** With `own`, it is an action's prompt, and what the user has attached waits for theirs. */
  async send(text: string, queue: boolean, own?: Attachment[]): Promise<void> {
    const isCommand = /^(!|\/\w[\w.-]*(\s|$))/.test(text);
    const held = own || isCommand ? [] : this.attachments;
    if (held.length) this.attach([]);
    const options: Options = {
      delivery: queue ? "queue" : "steer",
      promptId: randomUUID(),
      attachments: (own ?? held) as Options["attachments"],
      typed: !own && text.includes("@") ? text : undefined,
      viewing: own || held.length ? undefined : viewing(),
    };
    try {
      if (isCommand && (await this.command(text, options))) return;
      const prompt = () => this.session.call("session/prompt", { ...options, text });
      // With its id, it can't start twice.
      await prompt().catch((error) => (error instanceof Lost ? prompt() : Promise.reject(error)));
    } catch (error) {
      this.attach([...held, ...this.attachments]);
      if (!own) this.session.shown.fire({ type: "putBack", text });
      throw error;
    }
  }

  async complete(word: string): Promise<Completion[]> {
    const query = word.slice(1);
    if (word.startsWith("@")) {
      const { paths } = await this.session.call("session/files", { query });
      return paths.map((path) => ({
        label: path,
        insert: path.includes(" ") ? `@"${path}" ` : `@${path}${path.endsWith("/") ? "" : " "}`,
      }));
    }
    const { commands } = await this.session.call("command/list", {});
    return commands
      .filter(({ name }) => name.startsWith(query))
      .sort((a, b) => a.name.localeCompare(b.name))
      .map((each) => ({ insert: `/${each.name} `, label: each.usage, about: each.description }));
  }

  /** False for "/tmp is full", which is a prompt. */
  private async command(line: string, options: Options): Promise<boolean> {
    if (line === "/help") {
      this.session.shown.fire({ type: "help", ...(await this.session.call("command/list", {})) });
      return true;
    }
    const name = line.replace(/^!/, "/shell ");
    let result;
    try {
      result = await this.session.call("command/run", { ...options, name });
    } catch (error) {
      const isUnknown = (error as { code?: number }).code === NOT_FOUND;
      if (isUnknown && existsSync(line.split(/\s/)[0] ?? "")) return false;
      throw error;
    }
    if (result.sessionId) await this.session.open(result.sessionId);
    if (result.text && !name.startsWith("/shell ")) {
      this.session.shown.fire({ type: "command", line, text: result.text });
    }
    const dialog = { modal: true, detail: result.text };
    if (result.confirm && (await vscode.window.showWarningMessage("Go ahead?", dialog, "Yes"))) {
      await this.command(result.confirm, {});
    } else if (result.confirm) this.session.shown.fire({ type: "note", text: "Nothing was done." });
    return true;
  }
}

export function linesOf({ start, end }: vscode.Range): { startLine: number; endLine: number } {
  const endLine = Math.max(end.line + (end.character ? 1 : 0), start.line + 1);
  return { startLine: start.line + 1, endLine };
}

/** The selection, or the whole document. One that is no file goes as its text. */
export function selected({ document, selection }: vscode.TextEditor): Attachment {
  const range = selection.isEmpty ? undefined : selection;
  if (document.uri.scheme === "file") {
    return { type: "file", path: document.fileName, ...(range && linesOf(range)) };
  }
  const text = `\n<attached>\n${document.getText(range)}\n</attached>`;
  return { type: "text", source: basename(document.fileName), text };
}

function viewing(): FileAttachment | undefined {
  const editor = vscode.window.activeTextEditor;
  const shares = vscode.workspace.getConfiguration("tadka").get("shareCursor", true);
  if (!shares || editor?.document.uri.scheme !== "file") return undefined;
  const { startLine, endLine } = linesOf(editor.selection);
  const path = editor.document.fileName;
  return { type: "file", path, startLine, endLine: editor.selection.isEmpty ? undefined : endLine };
}
