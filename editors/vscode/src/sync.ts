/** What LSP's document sync leaves out: which buffers are saved, saving them, and diagnostics. */
import * as vscode from "vscode";
import type { Link, Notifications, Requests } from "./link";

const SEVERITIES = ["error", "warning", "info", "hint"];

export function sync(link: Link): vscode.Disposable {
  const documents = new Set<vscode.TextDocument>();
  const diagnosed = new Map<string, vscode.Uri>();
  let timer: NodeJS.Timeout | undefined;

  // Late, because a document's first change comes before it is marked dirty.
  function soon(changed: readonly vscode.TextDocument[], uris: readonly vscode.Uri[]): void {
    for (const each of changed) if (each.uri.scheme === "file") documents.add(each);
    for (const uri of uris) if (uri.scheme === "file") diagnosed.set(uri.toString(), uri);
    timer ??= setTimeout(send, 100);
  }

  function send(): void {
    const tell = (method: string, params: object) =>
      link.client?.sendNotification(method, params).catch(() => {}); // A new one is told all.
    for (const document of documents) {
      const textDocument = { uri: document.uri.toString() };
      if (!document.isDirty) void tell("textDocument/didSave", { textDocument });
    }
    for (const [uri, parsed] of diagnosed) {
      const diagnostics = vscode.languages.getDiagnostics(parsed).map((each) => ({
        line: each.range.start.line + 1,
        severity: SEVERITIES[each.severity],
        message: each.message,
        source: each.source,
      }));
      const params: Notifications["editor/diagnostics"] = { uri, diagnostics };
      void tell("editor/diagnostics", params);
    }
    documents.clear();
    diagnosed.clear();
    timer = undefined;
  }

  link.onEach((client) =>
    client.onRequest("editor/save", async ({ uri }: Requests["editor/save"]["params"]) => {
      const document = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri);
      if (document?.isDirty && !(await document.save())) throw new Error("It was not saved");
      return {};
    }),
  );
  link.on("editor/reload", () => {}); // VS Code watches its files.
  return vscode.Disposable.from(
    link.changed.event(() => {
      const uris = vscode.languages.getDiagnostics().map(([uri]) => uri);
      soon(vscode.workspace.textDocuments, uris);
    }),
    vscode.workspace.onDidOpenTextDocument((document) => soon([document], [])),
    vscode.workspace.onDidChangeTextDocument(({ document }) => soon([document], [])),
    vscode.languages.onDidChangeDiagnostics(({ uris }) => soon([], uris)),
  );
}
