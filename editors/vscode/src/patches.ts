/** Shows a patch of several files as a read-only document, since it can't be amended. */
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

const SCHEME = "tadka-patch";
/** The text of each patch that is being opened, by its URI's query. */
const opening = new Map<string, string>();

export function registerPatches(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: ({ query }) => opening.get(query) ?? "",
  });
}

export async function showPatch(diff: string): Promise<void> {
  const query = randomUUID();
  const uri = vscode.Uri.from({ scheme: SCHEME, path: "/Tadka's patch.diff", query });
  opening.set(query, diff);
  try {
    await vscode.window.showTextDocument(await vscode.workspace.openTextDocument(uri));
  } finally {
    opening.delete(query);
  }
}
