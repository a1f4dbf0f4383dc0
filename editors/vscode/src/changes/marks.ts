/**
 * Marks each hunk in the editors, and offers Keep and Revert on it, in code lenses and in a hover.
 * The diff editor colours its own lines. It has lenses because package.json turns them on there.
 */
import * as vscode from "vscode";
import { withoutIcons } from "../plain";
import type { FileHunks, Hunk } from "../protocol";
import type { Changes } from "./changes";
import { counts, describe, rangeOf, whyNot } from "./hunks";

const colour = (id: string) => new vscode.ThemeColor(id);
const lineStyle = (ruler: string, style: vscode.DecorationRenderOptions) =>
  vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    overviewRulerLane: vscode.OverviewRulerLane.Left,
    overviewRulerColor: colour(ruler),
    ...style,
  });

/** Return whether an editor is an ordinary one, and not one side of a diff. */
function isOrdinary({ viewColumn }: vscode.TextEditor): boolean {
  const group = vscode.window.tabGroups.all.find((each) => each.viewColumn === viewColumn);
  return group?.activeTab?.input instanceof vscode.TabInputText;
}

const isOnlyInDiffs = (document: vscode.TextDocument) =>
  !vscode.window.visibleTextEditors.some((each) => each.document === document && isOrdinary(each));

/** Name a hunk for a command. A link in a hover holds this as JSON, so it has no more than that. */
const nameOf = ({ uri }: FileHunks, { hunkId }: Hunk) => ({ uri, hunkId });

/** Return the commands that a hunk offers. */
function actions(file: FileHunks, hunk: Hunk): vscode.Command[] {
  const names = hunk.conflict ? ["Keep", "Comment"] : ["Keep", "Revert", "Comment"];
  return names.map((title) => ({
    title,
    command: `tadka.changes.${title.toLowerCase()}`,
    arguments: [nameOf(file, hunk)],
  }));
}

export class Marks implements vscode.CodeLensProvider, vscode.HoverProvider {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.changed.event;
  private readonly added = lineStyle("editorOverviewRuler.addedForeground", {
    backgroundColor: colour("diffEditor.insertedLineBackground"),
  });
  private readonly removed = lineStyle("editorOverviewRuler.deletedForeground", {
    borderColor: colour("editorGutter.deletedBackground"),
    borderStyle: "solid",
    borderWidth: "1px 0 0 0",
  });
  private readonly conflict = lineStyle("editorOverviewRuler.warningForeground", {
    borderColor: colour("editorWarning.foreground"),
    borderStyle: "solid",
    borderWidth: "0 0 0 2px",
  });

  constructor(private readonly changes: Changes) {
    changes.changed.event(() => this.draw());
  }

  register(): vscode.Disposable {
    const files = { scheme: "file" };
    const redraw = () => this.changes.files.length && this.draw();
    return vscode.Disposable.from(
      ...[this.added, this.removed, this.conflict],
      vscode.languages.registerCodeLensProvider(files, this),
      vscode.languages.registerHoverProvider(files, this),
      vscode.window.onDidChangeVisibleTextEditors(redraw),
      vscode.window.tabGroups.onDidChangeTabs(redraw),
    );
  }

  async provideCodeLenses(document: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    return (await this.hunksIn(document)).flatMap(({ file, hunk, range }, index, all) => {
      const position = all.length > 1 && `${index + 1} of ${all.length}`;
      const title = [whyNot(hunk), position, counts(hunk), hunk.note].filter(Boolean).join(" · ");
      const diff = {
        title: withoutIcons(title),
        tooltip: "Open the diff",
        command: "tadka.changes.diff",
        arguments: [nameOf(file, hunk)],
      };
      return [...actions(file, hunk), diff].map((command) => new vscode.CodeLens(range, command));
    });
  }

  async provideHover(
    document: vscode.TextDocument,
    position: vscode.Position,
  ): Promise<vscode.Hover | undefined> {
    const found = (await this.hunksIn(document)).find(({ range }) => range.contains(position));
    if (!found) return undefined;
    const commands = actions(found.file, found.hunk);
    const links = commands.map(({ title, command, arguments: values }) => {
      const query = encodeURIComponent(JSON.stringify(values)).replaceAll(")", "%29");
      return `[${title}](command:${command}?${query.replaceAll("(", "%28")} "${title}")`;
    });
    // The file's own text is in a second string, in which no link can run a command.
    const buttons = new vscode.MarkdownString(`Tadka's change: ${links.join(" · ")}`);
    buttons.isTrusted = { enabledCommands: commands.map(({ command }) => command) };
    const withDiff = found.hunk.removed > 0 && !isOnlyInDiffs(document);
    return new vscode.Hover([buttons, describe(found.hunk, withDiff)]);
  }

  /** Return a document's hunks, once their positions take in what the user has just typed. */
  private async hunksIn(document: vscode.TextDocument) {
    if (this.changes.fileAt(document.uri)) await this.changes.settled();
    const file = this.changes.fileAt(document.uri);
    return file?.hunks.map((hunk) => ({ file, hunk, range: rangeOf(hunk, document) })) ?? [];
  }

  private draw(): void {
    this.changed.fire();
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      if (document.uri.scheme !== "file") continue;
      const hunks = this.changes.fileAt(document.uri)?.hunks ?? [];
      const coloured = isOrdinary(editor) ? hunks : [];
      const ranges = (some: Hunk[]) => some.map((hunk) => rangeOf(hunk, document));
      const tops = ranges(coloured.filter(({ removed }) => removed)).map(
        ({ start }) => new vscode.Range(start, start),
      );
      editor.setDecorations(this.added, ranges(coloured.filter(({ lines }) => lines)));
      editor.setDecorations(this.removed, tops);
      editor.setDecorations(this.conflict, ranges(hunks.filter(({ conflict }) => conflict)));
    }
  }
}
