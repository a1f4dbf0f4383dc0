/** Words the prompt of Fix with Tadka. */
import * as vscode from "vscode";
import { linesOf } from "./excerpt";
import type { Request } from "./protocol";

/** How many lines above and below a diagnostic are attached to the prompt that fixes it. */
const CONTEXT_LINES = 20;

/** Return a prompt to fix the diagnostics at the selection, or else all of the file's. */
export function fixRequest({ document, selection }: vscode.TextEditor): Request {
  const { startLine, endLine } = linesOf(selection);
  const all = vscode.languages.getDiagnostics(document.uri);
  const here = all.filter(
    ({ range }) => range.start.line < endLine && range.end.line >= startLine - 1,
  );
  const lines = (here.length ? here : all).map(
    (each) => `- line ${each.range.start.line + 1}: ${each.message}`,
  );
  if (!lines.length) throw new Error("This file has no diagnostics to fix.");
  const text = [
    `Fix these problems in ${vscode.workspace.asRelativePath(document.uri)}:`,
    ...lines,
  ];
  const around = {
    startLine: Math.max(startLine - CONTEXT_LINES, 1),
    endLine: endLine + CONTEXT_LINES,
  };
  const attachment = {
    type: "file" as const,
    path: document.fileName,
    ...(here.length ? around : {}),
  };
  return { text: text.join("\n"), attachment };
}
