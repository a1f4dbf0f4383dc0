/** What goes with the next prompt, which the chips above the input box show. */
import { basename } from "node:path";
import * as vscode from "vscode";
import { Excerpt, linesOf } from "./excerpt";
import type { FileAttachment, Image, Text } from "./protocol";
import type { Session } from "./session";

export type Attachment = FileAttachment | Image | Text;
export type Chip = Excerpt | Image;

export const attachmentOf = (chip: Chip) => (chip instanceof Excerpt ? chip.attachment : chip);

export class Chips {
  readonly registered: vscode.Disposable;
  /** Each session's own chips, by its id. */
  private readonly bySession = new Map<string, Chip[]>();
  /** The files whose chip was removed. Nothing of one is sent until the user moves in it again. */
  private readonly withheld = new Set<string>();

  constructor(private readonly session: Session) {
    let shown = "";
    const redraw = () => {
      if (this.labels.join() !== shown) session.changed.fire();
    };
    session.changed.event(() => (shown = this.labels.join()));
    session.toView.event((message) => {
      if (message.type !== "show" || !message.keepsDraft) return;
      this.bySession.set(message.sessionId, this.bySession.get("") ?? []);
      this.bySession.delete("");
    });
    this.registered = vscode.Disposable.from(
      vscode.window.onDidChangeActiveTextEditor(redraw),
      vscode.workspace.onDidChangeConfiguration(redraw),
      vscode.workspace.onDidChangeTextDocument((change) => {
        const all = [...this.bySession.values()].flat();
        for (const chip of all) if (chip instanceof Excerpt) chip.follow(change);
        redraw();
      }),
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
    if (viewing?.endLine) return [`${labelOf(viewing)} (selected)`];
    return this.attached.map(attachmentOf).map(labelOf);
  }

  /** The cursor or the selection, which goes with a prompt that has no attachment. */
  get viewing(): FileAttachment | undefined {
    const position = this.attached.length ? undefined : cursorPosition();
    return position && !this.withheld.has(position.path) ? position : undefined;
  }

  /** What the user has attached in the chat's session. */
  get attached(): Chip[] {
    const chips = this.bySession.get(this.session.id) ?? [];
    return chips.filter((chip) => !(chip instanceof Excerpt && chip.isEmpty));
  }

  set attached(chips: Chip[]) {
    this.bySession.set(this.session.id, chips);
    this.session.changed.fire();
  }

  add(chip: Chip): void {
    this.attached = [...this.attached, chip];
  }

  /** Remove a chip. What it stood for must not be sent as the selection instead. */
  remove(index: number): void {
    const removed = this.attached.map(attachmentOf)[index] ?? this.viewing;
    if (removed?.type === "file") this.withheld.add(removed.path);
    this.attached = this.attached.toSpliced(index, 1);
  }
}

function labelOf(attachment: Attachment): string {
  if (attachment.type !== "file") {
    return (attachment.type === "text" && attachment.source) || "an image";
  }
  const { path, startLine, endLine } = attachment;
  return basename(path) + (startLine ? `:${startLine}-${endLine}` : "");
}

function cursorPosition(): FileAttachment | undefined {
  const editor = vscode.window.activeTextEditor;
  const shares = vscode.workspace.getConfiguration("tadka").get("shareCursor", true);
  if (!shares || editor?.document.uri.scheme !== "file") return undefined;
  const { startLine, endLine } = linesOf(editor.selection);
  const path = editor.document.fileName;
  return { type: "file", path, startLine, endLine: editor.selection.isEmpty ? undefined : endLine };
}
