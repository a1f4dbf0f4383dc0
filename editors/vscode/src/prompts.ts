/** Sends what the user typed, with what they attached and what they are looking at. */
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { basename } from "node:path";
import * as vscode from "vscode";
import { ConnectionLost, NOT_FOUND } from "./link";
import type { Completion } from "./messages";
import type { CommandParams, FileAttachment, Image, Text } from "./protocol";
import type { Session } from "./session";

export type Attachment = FileAttachment | Image | Text;
type Options = Omit<CommandParams, "sessionId" | "name">;

export class Prompts {
  attachments: Attachment[] = [];
  readonly registered: vscode.Disposable;
  /** The files whose chip was removed. Nothing of one is sent until the user moves in it again. */
  private readonly withheld = new Set<string>();

  constructor(private readonly session: Session) {
    let shown = "";
    const redraw = () => {
      const labels = this.labels.join();
      if (labels !== shown) session.changed.fire();
    };
    session.changed.event(() => (shown = this.labels.join()));
    this.registered = vscode.Disposable.from(
      vscode.window.onDidChangeActiveTextEditor(redraw),
      vscode.workspace.onDidChangeConfiguration(redraw),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor, kind }) => {
        // There is no `kind` when an edit moves the selection, or a tab is shown again.
        if (kind) this.withheld.delete(textEditor.document.fileName);
        redraw();
      }),
    );
  }

  /** The labels of the chips, which show all the content that goes with the next prompt. */
  get labels(): string[] {
    const { viewing } = this;
    return viewing?.endLine ? [`${labelOf(viewing)} (selected)`] : this.attachments.map(labelOf);
  }

  /** The cursor or the selection, which goes with a prompt that has no attachment. */
  private get viewing(): FileAttachment | undefined {
    const position = this.attachments.length ? undefined : cursorPosition();
    return position && !this.withheld.has(position.path) ? position : undefined;
  }

  /** Remove a chip. What it stood for must not be sent as the selection instead. */
  detach(index: number): void {
    const removed = this.attachments[index] ?? this.viewing;
    if (removed?.type === "file") this.withheld.add(removed.path);
    this.attach(this.attachments.toSpliced(index, 1));
  }

  /** Replace the attachments of the next prompt. */
  attach(attachments: Attachment[]): void {
    this.attachments = attachments;
    this.session.changed.fire();
  }

  /**
   * Send a prompt or a command. An editor action passes `actionAttachments`, and what the user has
   * attached then stays for their own next prompt.
   */
  async send(text: string, queue: boolean, actionAttachments?: Attachment[]): Promise<void> {
    const isCommand = /^(!|\/\w[\w.-]*(\s|$))/.test(text);
    const isAction = actionAttachments !== undefined;
    const taken = isAction || isCommand ? [] : this.attachments;
    const options: Options = {
      delivery: queue ? "queue" : "steer",
      promptId: randomUUID(),
      attachments: (actionAttachments ?? taken) as Options["attachments"],
      typed: !isAction && text.includes("@") ? text : undefined,
      viewing: isAction ? undefined : this.viewing,
    };
    if (taken.length) this.attach([]);
    try {
      if (isCommand && (await this.runCommand(text, options))) return;
      const prompt = () => this.session.call("session/prompt", { ...options, text });
      // Resending is safe: the prompt's id keeps it from starting twice.
      await prompt().catch((error) =>
        error instanceof ConnectionLost ? prompt() : Promise.reject(error),
      );
    } catch (error) {
      this.attach([...taken, ...this.attachments]);
      if (!isAction) this.session.toView.fire({ type: "putBack", text });
      throw error;
    }
  }

  /** List the completions of a word that starts with `@` or `/`. */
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

  /** Run a `/command` or a `!shell` line. Return false for a prompt such as "/tmp is full". */
  private async runCommand(line: string, options: Options): Promise<boolean> {
    if (line === "/help") {
      this.session.toView.fire({ type: "help", ...(await this.session.call("command/list", {})) });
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
      this.session.toView.fire({
        type: "command",
        line,
        text: result.text,
        isTable: !!result.isTable,
      });
    }
    if (result.confirm) {
      const dialog = { modal: true, detail: result.text };
      // The first button takes Enter, which may still be held from sending the command.
      const choice = await vscode.window.showWarningMessage("Go ahead?", dialog, "No", "Yes");
      if (choice === "Yes") await this.runCommand(result.confirm, {});
      else this.session.toView.fire({ type: "note", text: "Nothing was done." });
    }
    return true;
  }
}

function labelOf(attachment: Attachment): string {
  if (attachment.type !== "file") {
    return (attachment.type === "text" && attachment.source) || "an image";
  }
  const { path, startLine, endLine } = attachment;
  return basename(path) + (startLine ? `:${startLine}-${endLine}` : "");
}

/** Return the first and last line that a range covers, counted from 1. */
export function linesOf({ start, end }: vscode.Range): { startLine: number; endLine: number } {
  const endLine = Math.max(end.line + (end.character ? 1 : 0), start.line + 1);
  return { startLine: start.line + 1, endLine };
}

/** Attach the selection, or the whole document. A document that is not a file goes as text. */
export function selectionAttachment({ document, selection }: vscode.TextEditor): Attachment {
  const range = selection.isEmpty ? undefined : selection;
  if (document.uri.scheme === "file") {
    return { type: "file", path: document.fileName, ...(range && linesOf(range)) };
  }
  const text = `\n<attached>\n${document.getText(range)}\n</attached>`;
  return { type: "text", source: basename(document.fileName), text };
}

function cursorPosition(): FileAttachment | undefined {
  const editor = vscode.window.activeTextEditor;
  const shares = vscode.workspace.getConfiguration("tadka").get("shareCursor", true);
  if (!shares || editor?.document.uri.scheme !== "file") return undefined;
  const { startLine, endLine } = linesOf(editor.selection);
  const path = editor.document.fileName;
  return { type: "file", path, startLine, endLine: editor.selection.isEmpty ? undefined : endLine };
}
