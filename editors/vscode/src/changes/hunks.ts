/** Where a hunk is in a document, and how it is put into words. */
import * as vscode from "vscode";
import type { FileHunks, Hunk } from "../protocol";

/** The most lines of a diff that a hover shows. */
const MAX_HOVER_LINES = 40;

export const counts = ({ added, removed }: FileHunks | Hunk) =>
  [added && `+${added}`, removed && `-${removed}`].filter(Boolean).join(" ");

export const whyNot = ({ conflict }: Hunk) => conflict && `Can't be reverted: ${conflict}`;

/** Return a hunk's lines. For one that only removes lines, that is the line below them. */
export function rangeOf({ start, lines }: Hunk, document: vscode.TextDocument): vscode.Range {
  const lineAt = (number: number) =>
    document.lineAt(Math.min(Math.max(number, 1), document.lineCount) - 1).range;
  return lineAt(start).union(lineAt(start + Math.max(lines, 1) - 1));
}

/** Describe a hunk for a hover: why it can't be reverted, its note, and the lines that changed. */
export function describe(hunk: Hunk, withDiff = true): vscode.MarkdownString {
  const markdown = new vscode.MarkdownString();
  for (const text of [whyNot(hunk), hunk.note]) {
    if (text) markdown.appendText(text).appendMarkdown("\n\n");
  }
  const lines = hunk.diff.split("\n").filter((line) => /^[-+]/.test(line));
  if (!withDiff || !lines.length) return markdown;
  const more = lines.length - MAX_HOVER_LINES;
  const shown = [...lines.slice(0, MAX_HOVER_LINES), ...(more > 0 ? [`… and ${more} more`] : [])];
  // Each line starts with a sign, so none can close the fence.
  return markdown.appendCodeblock(shown.join("\n"), "diff");
}
