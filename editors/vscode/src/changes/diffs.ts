/**
 * Opens a file's changes in the diff editor. The left side is the file without its waiting hunks,
 * and the right side is the file itself. A left side's URI names its session, so it outlives a reload.
 */
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Link } from "../link";
import type { FileHunks } from "../protocol";
import { type Changes, type Place, uriOf } from "./changes";

export const BEFORE = "tadka-before";
/** The fragments of two more URIs with that scheme: an empty side, and a note in place of a file. */
const [GONE, NOTE] = ["gone", "note"];
/** The multi-file diff loads every file at once, so it gets no more than this many. */
const MAX_FILES = 200;
const TITLE = "Tadka's changes";

/** Return the left and right URIs of a tab that shows a file's changes. */
function sidesOf(tab: vscode.Tab | undefined): vscode.TabInputTextDiff | undefined {
  const input = tab?.input;
  const isOurs = input instanceof vscode.TabInputTextDiff && input.original.scheme === BEFORE;
  return isOurs ? input : undefined;
}

export class Diffs implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  /** The `stampOf` each left side, from when it was last fetched. */
  private readonly stamps = new Map<string, string>();

  constructor(
    private readonly link: Link,
    private readonly changes: Changes,
  ) {
    changes.changed.event(() => {
      for (const { uri } of vscode.workspace.textDocuments) {
        const isShown = uri.scheme === BEFORE && uri.query === changes.sessionId;
        if (isShown && this.stamps.get(uri.toString()) !== this.stampOf(uri))
          this.changed.fire(uri);
      }
    });
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    if (uri.fragment === GONE) return "";
    if (uri.fragment === NOTE) return this.changes.fileAt(uri)?.hunks[0]?.note ?? "";
    const params = { sessionId: uri.query, path: uri.fsPath };
    const stamp = this.stampOf(uri);
    const { before } = await this.link.request("session/compare", params);
    this.stamps.set(uri.toString(), stamp);
    return before ?? "";
  }

  /** Open a file's diff at a hunk, or at its first. A binary file opens as VS Code would open it. */
  async open({ file, hunk }: Place, preserveFocus = false): Promise<void> {
    const line = Math.max((hunk ?? file.hunks[0])?.start ?? 1, 1) - 1;
    const options = { preserveFocus, selection: new vscode.Range(line, 0, line, 0) };
    if (file.isBinary) {
      const uri = file.status === "deleted" ? this.before(file, NOTE) : uriOf(file);
      return vscode.commands.executeCommand("vscode.open", uri, { preserveFocus });
    }
    const right = file.status === "deleted" ? this.before(file, GONE) : uriOf(file);
    const what = file.movedFrom ? `moved from ${file.movedFrom}` : file.status;
    const title = `${basename(file.path)} (${what === "modified" ? TITLE : what})`;
    await vscode.commands.executeCommand("vscode.diff", this.before(file), right, title, options);
  }

  /** Open every text file's changes in one editor. */
  async openAll(): Promise<void> {
    const files = this.changes.files.filter(({ isBinary }) => !isBinary);
    if (!files.length) throw new Error("No text file has changes to review.");
    const sides = files
      .slice(0, MAX_FILES)
      .map((file) => [
        uriOf(file),
        file.status === "new" ? undefined : this.before(file),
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
      const uri = tab.input instanceof vscode.TabInputText ? tab.input.uri : sidesOf(tab)?.original;
      if (uri?.scheme !== BEFORE) return false;
      return uri.query !== this.changes.sessionId || !this.changes.fileAt(uri);
    };
    const finished = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.filter(isFinished));
    if (finished.length) await vscode.window.tabGroups.close(finished, true);
  }

  /** Return the URI of a file's left side. */
  before(file: FileHunks, fragment = ""): vscode.Uri {
    return uriOf(file).with({ scheme: BEFORE, query: this.changes.sessionId, fragment });
  }

  /** Return a text that changes whenever a left side may have: with its hunks, or the file's text. */
  private stampOf(left: vscode.Uri): string {
    const right = vscode.workspace.textDocuments.find(
      ({ uri }) => uri.scheme === "file" && uri.fsPath === left.fsPath,
    );
    return JSON.stringify([this.changes.fileAt(left)?.hunks, right?.version, right?.isDirty]);
  }
}
