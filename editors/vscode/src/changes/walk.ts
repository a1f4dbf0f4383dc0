/** Finds the change that the user is looking at, and moves from one change to the next. */
import * as vscode from "vscode";
import type { FileHunks, Hunk } from "../protocol";
import { BEFORE } from "./before";
import { type Changes, type Place, uriOf } from "./changes";
import type { Diffs } from "./diffs";
import { rangeOf } from "./hunks";
import type { ChangesTree } from "./tree";

const activeInput = () => vscode.window.tabGroups.activeTabGroup.activeTab?.input;

/** Return the URI of the active tab's file. The multi-file diff has none. */
export function activeUri(): vscode.Uri | undefined {
  const input = activeInput() as { uri?: vscode.Uri; modified?: vscode.Uri } | undefined;
  return input?.modified ?? input?.uri;
}

/** Give the editor the focus, without which the review's next key may be lost. */
export const focusEditor = () =>
  vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");

const hasText = (file: FileHunks) => !file.isBinary && file.status !== "deleted";

/** Return the editor that shows a file itself, also while the focus is on a diff's left side. */
export function editorOf(file: FileHunks): vscode.TextEditor | undefined {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  const uri = uriOf(file).toString();
  return [activeTextEditor, ...visibleTextEditors].find(
    (editor) => editor?.document.uri.toString() === uri,
  );
}

export class Walk {
  constructor(
    private readonly changes: Changes,
    private readonly diffs: Diffs,
    private readonly tree: ChangesTree,
  ) {}

  /** The file in the active tab, if it is in review. */
  get file(): FileHunks | undefined {
    const uri = activeUri() ?? vscode.window.activeTextEditor?.document.uri;
    return uri && ["file", BEFORE].includes(uri.scheme) ? this.changes.fileAt(uri) : undefined;
  }

  /** The hunk at the cursor or else the nearest to it, but never one that is out of sight. */
  get hunk(): Hunk | undefined {
    const { file } = this;
    const editor = file && editorOf(file);
    if (!editor) return file?.hunks[0];
    const range = (hunk: Hunk) => rangeOf(hunk, editor.document);
    const { line } = editor.selection.active;
    const distance = (hunk: Hunk) =>
      Math.max(range(hunk).start.line - line, line - range(hunk).end.line, 0);
    return file.hunks
      .filter((hunk) => editor.visibleRanges.some((seen) => seen.intersection(range(hunk))))
      .sort((a, b) => distance(a) - distance(b))[0];
  }

  /** Go to the next change or the previous one, across files and around the ends. */
  async step(direction: 1 | -1): Promise<void> {
    await this.changes.settled();
    const { file } = this;
    const editor = file && editorOf(file);
    if (editor) {
      const { line } = editor.selection.active;
      const range = (hunk: Hunk) => rangeOf(hunk, editor.document);
      const hunk =
        direction > 0
          ? file.hunks.find((each) => range(each).start.line > line)
          : file.hunks.findLast((each) => range(each).end.line < line);
      if (hunk) return this.show({ file, hunk });
    }
    const { files } = this.changes;
    const index = file ? files.indexOf(file) + direction : Math.min(direction, 0);
    const other = files.at(index % files.length);
    if (!other) throw new Error("There are no changes to review.");
    await this.show({ file: other, hunk: other.hunks.at(Math.min(direction, 0)) });
  }

  /** Go to the first change from where a hunk was, which has just been kept or reverted. */
  async moveOn({ file: done, hunk: gone }: Place, inDiff: boolean): Promise<void> {
    const { files } = this.changes;
    const same = files.find(({ path }) => path === done.path);
    // The user finishes a file before leaving it.
    const below = same?.hunks.find(({ start }) => start >= (gone?.start ?? 1));
    const file = same ?? files.find(({ path }) => path > done.path) ?? files[0];
    if (file) await this.show({ file, hunk: below ?? file.hunks[0] }, inDiff);
  }

  /** Whether the user reads in the diff editor, and not in an ordinary one. */
  get isInDiff(): boolean {
    const { file } = this;
    return !(file && hasText(file) && activeInput() instanceof vscode.TabInputText);
  }

  /** Show a change, in the kind of editor that the user is reading in. */
  async show(place: Place, inDiff = this.isInDiff): Promise<void> {
    const { file, hunk } = place;
    if (file.path !== this.file?.path || inDiff !== this.isInDiff) {
      if (inDiff || !hasText(file)) await this.diffs.open(place);
      else await vscode.window.showTextDocument(uriOf(file));
    } else {
      await focusEditor();
    }
    const editor = editorOf(file);
    if (editor && hunk) {
      const { start } = rangeOf(hunk, editor.document);
      editor.selection = new vscode.Selection(start, start);
      editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
    this.tree.select(place);
  }
}
