/** The part of a document that the user has attached. It follows its lines through edits. */
import { basename } from "node:path";
import * as vscode from "vscode";
import type { FileAttachment, Text } from "./protocol";

type Change = vscode.TextDocumentContentChangeEvent;

/** Return the first and last line that a range covers, counted from 1. */
export function linesOf({ start, end }: vscode.Range): { startLine: number; endLine: number } {
  const endLine = Math.max(end.line + (end.character ? 1 : 0), start.line + 1);
  return { startLine: start.line + 1, endLine };
}

export class Excerpt {
  readonly type = "excerpt";
  private document: vscode.TextDocument;
  /** The selected text, or undefined for the whole document. */
  private range: vscode.Range | undefined;

  constructor({ document, selection }: vscode.TextEditor) {
    this.document = document;
    if (selection.isEmpty) return;
    const { startLine, endLine } = linesOf(selection);
    const lines = document.lineAt(startLine - 1).range.union(document.lineAt(endLine - 1).range);
    this.range = this.isFile && !lines.isEmpty ? lines : selection;
  }

  /** Whether all of its text has been deleted. */
  get isEmpty(): boolean {
    return this.range?.isEmpty ?? false;
  }

  /** What a prompt would take of it now. A document that is not a file goes as text. */
  get attachment(): FileAttachment | Text {
    const { document, range } = this;
    if (this.isFile) return { type: "file", path: document.fileName, ...(range && linesOf(range)) };
    const text = `\n<attached>\n${document.getText(range)}\n</attached>`;
    return { type: "text", source: basename(document.fileName), text };
  }

  follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    if (document.uri.toString() !== this.document.uri.toString()) return;
    // A file that is closed and opened again is a new document, but "Untitled-1" is another text.
    if (this.isFile) this.document = document;
    if (this.range && document === this.document) {
      this.range = contentChanges.reduce(rangeAfter, this.range);
    }
  }

  private get isFile(): boolean {
    return this.document.uri.scheme === "file";
  }
}

/** Return where a range is after a change. It takes in any text that replaces a part of it. */
function rangeAfter(range: vscode.Range, change: Change): vscode.Range {
  const { start, end } = change.range;
  if (start.isAfter(range.end)) return range;
  const isAbove = end.isBeforeOrEqual(range.start) && start.isBefore(range.end);
  const first = start.isBefore(range.start) ? start : range.start;
  return new vscode.Range(
    isAbove ? positionAfter(range.start, change) : first,
    positionAfter(end.isAfter(range.end) ? end : range.end, change),
  );
}

/** Return where a position is after a change that ends at it, or before it. */
function positionAfter(position: vscode.Position, { range, text }: Change): vscode.Position {
  const breaks = text.split("\n").length - 1;
  const line = range.start.line + breaks + position.line - range.end.line;
  if (position.line > range.end.line) return position.with(line);
  const newEnd = (breaks ? 0 : range.start.character) + text.length - text.lastIndexOf("\n") - 1;
  return new vscode.Position(line, newEnd + position.character - range.end.character);
}
