/** Opens and closes the diffs of a review. The right side of each is the file itself. */
import { basename } from "node:path";
import * as vscode from "vscode";
import { BEFORE, type Before, GONE } from "./before";
import { type Changes, type Place, uriOf } from "./changes";

/** The multi-file diff loads every file at once, so it gets no more than this many. */
const MAX_FILES = 200;
const TITLE = "Tadka's changes";

/** Return the URI of a tab's left side, or of its only one. */
function leftOf({ input }: vscode.Tab): vscode.Uri | undefined {
  if (input instanceof vscode.TabInputTextDiff) return input.original;
  return input instanceof vscode.TabInputText ? input.uri : undefined;
}

export class Diffs {
  constructor(
    private readonly changes: Changes,
    private readonly before: Before,
  ) {}

  /** Open a file's diff at a hunk, or at its first. A binary file opens as VS Code would open it. */
  async open({ file, hunk }: Place): Promise<void> {
    const left = this.before.uriOf(file);
    if (file.isBinary) {
      // The note of a deleted picture must open as text, whatever its name says.
      if (file.status === "deleted")
        return vscode.commands.executeCommand("vscode.openWith", left, "default", {
          preview: true,
        });
      return vscode.commands.executeCommand("vscode.open", uriOf(file));
    }
    const line = Math.max((hunk ?? file.hunks[0])?.start ?? 1, 1) - 1;
    const options = { selection: new vscode.Range(line, 0, line, 0) };
    const right = file.status === "deleted" ? this.before.uriOf(file, GONE) : uriOf(file);
    const what = file.movedFrom ? `moved from ${file.movedFrom}` : file.status;
    const title = `${basename(file.path)} (${what === "modified" ? TITLE : what})`;
    await vscode.commands.executeCommand("vscode.diff", left, right, title, options);
  }

  /** Open every text file's changes in one editor. */
  async openAll(): Promise<void> {
    const files = this.changes.files.filter(({ isBinary }) => !isBinary);
    if (!files.length) throw new Error("No text file has changes to review.");
    const sides = files
      .slice(0, MAX_FILES)
      .map((file) => [
        uriOf(file),
        file.status === "new" ? undefined : this.before.uriOf(file),
        file.status === "deleted" ? undefined : uriOf(file),
      ]);
    const title = files.length > MAX_FILES ? `${TITLE} (the first of ${files.length})` : TITLE;
    await vscode.commands.executeCommand("vscode.changes", title, sides);
  }

  /** Close the diffs of files that are no longer listed, unless they have unsaved text. */
  async closeFinished(): Promise<void> {
    const isFinished = (tab: vscode.Tab) => {
      if (tab.isDirty) return false;
      // Only its label tells the multi-file diff from other tabs.
      if (tab.label.startsWith(`${TITLE} (`)) return !this.changes.files.length;
      const uri = leftOf(tab);
      if (uri?.scheme !== BEFORE) return false;
      return uri.query !== this.changes.sessionId || !this.changes.fileAt(uri);
    };
    const finished = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.filter(isFinished));
    if (finished.length) await vscode.window.tabGroups.close(finished, true);
  }
}
