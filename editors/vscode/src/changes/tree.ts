/** The Changes view: a row for each file in review, with its hunks below it. */
import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import { withoutLinks } from "../plain";
import type { FileHunks, Hunk } from "../protocol";
import { type Changes, type Place, uriOf } from "./changes";
import { counts, describe, whyNot } from "./hunks";

/** The scheme of the rows' URIs. With `file`, they would get git's letters as well as ours. */
const ROW = "tadka-change";
/** A longer list starts with its files folded. */
const MAX_UNFOLDED = 8;
/** The letter of each status, and its colour, as in the Source Control view. */
const STATUSES: Record<string, [string, string]> = {
  new: ["A", "gitDecoration.addedResourceForeground"],
  modified: ["M", "gitDecoration.modifiedResourceForeground"],
  deleted: ["D", "gitDecoration.deletedResourceForeground"],
  moved: ["R", "gitDecoration.renamedResourceForeground"],
  conflict: ["!", "gitDecoration.conflictingResourceForeground"],
};
const INFERRED = "It changed while a command ran, so something else may have changed it.";

/** Whether a file's hunks have rows of their own. Any other file is one hunk, as a whole. */
const hasRows = ({ status, isBinary }: FileHunks) => status === "modified" && !isBinary;

export class ChangesTree implements vscode.TreeDataProvider<Place>, vscode.FileDecorationProvider {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  readonly view = vscode.window.createTreeView("tadka.changes", {
    treeDataProvider: this,
    canSelectMany: true,
  });
  private drawn = "";

  constructor(private readonly changes: Changes) {
    changes.changed.event(() => this.draw());
  }

  getChildren(parent?: Place): Place[] {
    if (!parent) return this.changes.files.map((file) => ({ file }));
    const { file } = parent;
    return parent.hunk || !hasRows(file) ? [] : file.hunks.map((hunk) => ({ file, hunk }));
  }

  getParent({ file, hunk }: Place): Place | undefined {
    return hunk && { file };
  }

  getTreeItem(place: Place): vscode.TreeItem {
    const { file, hunk } = place;
    const canRevert = (hunk ? [hunk] : file.hunks).some(({ conflict }) => !conflict);
    return {
      ...(hunk ? hunkRow(hunk) : this.fileRow(file)),
      id: `${file.path}\n${hunk?.hunkId ?? ""}`,
      // The menus in package.json look for these words.
      contextValue: [hunk ? "hunk" : "file", file.status, canRevert && "revertible"].join(" "),
      command: { command: "tadka.changes.diff", title: "Open Changes", arguments: [place] },
    };
  }

  /** Add a row's tooltip, when the mouse first rests on it. */
  resolveTreeItem(item: vscode.TreeItem, { file, hunk }: Place): vscode.TreeItem {
    const notes = new Set(file.hunks.flatMap((each) => [each.note, whyNot(each)]));
    const facts = [`${file.path} (${file.status})`, ...notes, file.inferred && INFERRED];
    item.tooltip = hunk ? describe(hunk) : facts.filter(Boolean).join("\n");
    return item;
  }

  provideFileDecoration({ scheme, query: status }: vscode.Uri): vscode.FileDecoration | undefined {
    const [badge, colour] = (scheme === ROW && STATUSES[status]) || [];
    return colour ? { badge, tooltip: status, color: new vscode.ThemeColor(colour) } : undefined;
  }

  /** Select a file's row, or that of its hunk, if the view is showing. */
  select({ file, hunk }: Place): void {
    const place = hasRows(file) ? { file, hunk } : { file };
    // The row may be gone by the time that the view looks for it.
    if (this.view.visible) this.view.reveal(place).then(undefined, () => {});
  }

  private fileRow(file: FileHunks): vscode.TreeItem {
    const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;
    const folder = dirname(file.path);
    const status = file.hunks.some(({ conflict }) => conflict) ? "conflict" : file.status;
    const size = file.isBinary ? "binary" : counts(file);
    const origin = file.movedFrom && `from ${file.movedFrom}`;
    const folding = this.changes.files.length <= MAX_UNFOLDED ? Expanded : Collapsed;
    return {
      label: basename(file.path),
      description: [size, folder !== "." && folder, origin].filter(Boolean).join(" · "),
      resourceUri: uriOf(file).with({ scheme: ROW, query: status }),
      iconPath: vscode.ThemeIcon.File,
      collapsibleState: hasRows(file) ? folding : None,
    };
  }

  private draw(): void {
    const { files, trouble } = this.changes;
    const tooltip = files.length === 1 ? "1 file to review" : `${files.length} files to review`;
    this.view.badge = { value: files.length, tooltip };
    this.view.message = trouble && `This list may be out of date. ${withoutLinks(trouble)}`;
    // A redraw closes the hover, so there is none while nothing has changed.
    const drawing = JSON.stringify(files);
    if (drawing !== this.drawn) this.changed.fire();
    this.drawn = drawing;
  }
}

function hunkRow(hunk: Hunk): vscode.TreeItem {
  const lines = hunk.diff.split("\n");
  const firstWith = (sign: string) =>
    lines.find((line) => line.startsWith(sign) && line.slice(1).trim())?.slice(1, 200);
  const text = (firstWith("+") ?? firstWith("-"))?.trim() ?? "Blank lines";
  const kind = hunk.added && !hunk.removed ? "added" : hunk.removed && !hunk.added ? "removed" : "";
  const warning = new vscode.ThemeIcon("warning", new vscode.ThemeColor("list.warningForeground"));
  return {
    label: hunk.note ?? `${hunk.start}: ${text}`,
    description: counts(hunk),
    iconPath: hunk.conflict ? warning : new vscode.ThemeIcon(`diff-${kind || "modified"}`),
  };
}
