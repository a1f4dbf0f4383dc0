/** A proposed file in the diff editor. Its right side is a file in memory, which can be amended. */
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Answer } from "./messages";
import type { Session } from "./session";

const [NOW, PROPOSED] = ["tadka-now", "tadka-proposed"];

class Files implements vscode.FileSystemProvider {
  readonly data = new Map<string, Uint8Array>();
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;

  stat(uri: vscode.Uri): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: this.readFile(uri).length };
  }
  readFile(uri: vscode.Uri): Uint8Array {
    const found = this.data.get(uri.toString());
    if (!found) throw vscode.FileSystemError.FileNotFound(uri);
    return found;
  }
  writeFile(uri: vscode.Uri, content: Uint8Array): void {
    this.data.set(uri.toString(), content);
  }
  watch = () => new vscode.Disposable(() => {});
  readDirectory = () => [];
  createDirectory = () => {};
  delete = () => {};
  rename = () => {};
}

export class Review {
  private readonly files = new Files();
  /** By question. `text` is the proposal as the editor first showed it. */
  private readonly open = new Map<string, { uri: vscode.Uri; text: string; isSent?: boolean }>();
  readonly registered = vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(NOW, this.files, { isReadonly: true }),
    vscode.workspace.registerFileSystemProvider(PROPOSED, this.files),
  );

  constructor(private readonly session: Session) {
    session.happened.event((event) => {
      if (event.type === "answered") void this.close(event.questionId);
    });
  }

  /** The question whose diff is in front. */
  get active(): string | undefined {
    const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
    const uri = input instanceof vscode.TabInputTextDiff ? input.modified : undefined;
    return uri?.scheme === PROPOSED ? uri.query : undefined;
  }

  async show(questionId: string, preserveFocus: boolean): Promise<void> {
    let uri = this.open.get(questionId)?.uri;
    if (!uri) {
      const file = await this.session.call("session/proposal", { questionId });
      uri = vscode.Uri.file(file.path).with({ scheme: PROPOSED, query: questionId });
      this.files.writeFile(uri.with({ scheme: NOW }), Buffer.from(file.before ?? ""));
      this.files.writeFile(uri, Buffer.from(file.after));
      const text = (await vscode.workspace.openTextDocument(uri)).getText();
      this.open.set(questionId, { uri, text });
    }
    const title = `${basename(uri.path)} (proposed by Tadka)`;
    const options = { preserveFocus, preview: false };
    await vscode.commands.executeCommand(
      "vscode.diff",
      uri.with({ scheme: NOW }),
      uri,
      title,
      options,
    );
  }

  /** Any approval, from here or from the chat, is of the file as the user has left it. */
  async answer(questionId: string, answer: Answer): Promise<void> {
    const review = this.open.get(questionId);
    const content = answer.option === "deny" ? undefined : await this.amended(questionId);
    if (review) review.isSent = true;
    await this.session.call("session/answer", { ...answer, questionId, content });
  }

  private async amended(questionId: string): Promise<string | undefined> {
    const review = this.open.get(questionId);
    const text = review && (await vscode.workspace.openTextDocument(review.uri)).getText();
    return text === review?.text ? undefined : text;
  }

  private async close(questionId: string): Promise<void> {
    const review = this.open.get(questionId);
    if (!review) return;
    const unsent = !review.isSent && (await this.amended(questionId)) !== undefined;
    this.open.delete(questionId);
    if (unsent) {
      const text = "Tadka: the question was closed elsewhere. Your amended text is still open.";
      return void vscode.window.showWarningMessage(text);
    }
    await (await vscode.workspace.openTextDocument(review.uri)).save(); // Or closing would ask.
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const isOurs = ({ input }: vscode.Tab) =>
      input instanceof vscode.TabInputTextDiff && input.modified.query === questionId;
    await vscode.window.tabGroups.close(tabs.filter(isOurs), true);
    for (const scheme of [NOW, PROPOSED]) {
      this.files.data.delete(review.uri.with({ scheme }).toString());
    }
  }
}
