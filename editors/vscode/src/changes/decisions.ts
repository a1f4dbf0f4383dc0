/** Keeps and reverts changes, and says what came of it. */
import * as vscode from "vscode";
import { withoutIcons, withoutLinks } from "../plain";
import type { Hunk, ReviewResult } from "../protocol";
import type { Session } from "../session";
import type { Changes, Place } from "./changes";
import { whyNot } from "./hunks";
import { activeUri, editorOf, type Walk } from "./walk";

export type Action = "keep" | "revert";

const MESSAGE_MS = 5000;
/** How long to wait for VS Code to notice that a reverted file has changed on disk. */
const RELOAD_MS = 2000;

export class Decisions {
  /** The ids of the hunks that are being kept or reverted. A double click sends them only once. */
  private readonly sent = new Set<string>();

  constructor(
    private readonly session: Session,
    private readonly changes: Changes,
    private readonly walk: Walk,
  ) {}

  /** Keep or revert files and hunks. If the user was reading one of them, show the next change. */
  async decide(action: Action, places: Place[]): Promise<void> {
    // Ids name what the user saw, and not what the agent may have added to the file since.
    const hunks = places.flatMap(({ file, hunk }) => (hunk ? [hunk] : file.hunks));
    if (!hunks[0]) return;
    if (action === "revert" && hunks.every(({ conflict }) => conflict)) {
      return void vscode.window.showWarningMessage(withoutLinks(`Tadka: ${whyNot(hunks[0])}`));
    }
    // The multi-file diff has the next change on show already.
    const path = activeUri() && this.walk.file?.path;
    const reading = places.find(({ file }) => file.path === path);
    const document = reading && editorOf(reading.file)?.document;
    const [version, inDiff] = [document?.version, this.walk.isInDiff];
    const isDone = await this.send(action, hunks);
    if (!reading || !isDone) return;
    // The next hunk's position is in the reverted text, which the editor may not have yet.
    const hasMore = document && this.changes.fileAt(document.uri);
    if (action === "revert" && hasMore && document.version === version) await changeOf(document);
    await this.walk.moveOn(reading, inDiff);
  }

  /** Keep or revert everything that is listed. A revert asks first. */
  async decideAll(action: Action): Promise<void> {
    const { files, sessionId } = this.changes;
    if (action === "revert") {
      const what = files.length === 1 ? files[0]?.path : `${files.length} files`;
      const question = `Revert all of the changes to ${what}?`;
      const options = { modal: true, detail: "Your own edits stay, and Undo brings these back." };
      if (!(await vscode.window.showWarningMessage(question, options, "Revert All"))) return;
    }
    if (sessionId !== this.changes.sessionId) return;
    const places = files.map((file) => ({ file }));
    await this.decide(action, places);
  }

  /** Take back the last keep or revert, and show the first change that is back. */
  async undo(): Promise<void> {
    const { changes, walk } = this;
    const listed = new Set(changes.places.map(({ hunk }) => hunk.hunkId));
    this.tell(await this.session.call("session/undoReview", {}));
    await changes.refresh();
    const back = changes.places.find(({ hunk }) => !listed.has(hunk.hunkId));
    if (back) await walk.show(back);
  }

  /** Send a decision and wait for the new list. Return whether all of it was carried out. */
  private async send(action: Action, hunks: Hunk[]): Promise<boolean> {
    const ids = [...new Set(hunks.map(({ hunkId }) => hunkId))].filter((id) => !this.sent.has(id));
    if (!ids.length) return false;
    for (const id of ids) this.sent.add(id);
    try {
      return this.tell(await this.session.call(`session/${action}`, { hunks: ids }));
    } finally {
      await this.changes.refresh();
      for (const id of ids) this.sent.delete(id);
    }
  }

  /** Show a result, and return whether all that was asked for was done. */
  private tell({ summary, conflicts }: ReviewResult): boolean {
    if (conflicts?.length) void vscode.window.showWarningMessage(withoutLinks(`Tadka: ${summary}`));
    else vscode.window.setStatusBarMessage(withoutIcons(summary), MESSAGE_MS);
    return !conflicts?.length;
  }
}

function changeOf(document: vscode.TextDocument): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => resolve(void listener.dispose());
    const listener = vscode.workspace.onDidChangeTextDocument(
      (change) => change.document === document && finish(),
    );
    setTimeout(finish, RELOAD_MS);
  });
}
