/**
 * The two sides of each proposed change, as files that the diff editor can open. A URI names its
 * question, and the texts are kept in the workspace's state, so a diff outlives a reload.
 */
import * as vscode from "vscode";
import { GeneratedFiles } from "./generated";
import type { Link } from "./link";
import type { Proposal } from "./protocol";

/** The URI schemes of the diff's two sides. */
export const NOW = "tadka-now";
export const PROPOSED = "tadka-proposed";
export const OUT_OF_DATE = "This proposed change is out of date, since its question has closed.";

const KEY_PREFIX = "proposal:";

interface Kept extends Proposal {
  sessionId: string;
  /** The proposed side, as the user last saved it. */
  saved?: string;
}

export const questionOf = (uri: vscode.Uri) => (uri.scheme === PROPOSED ? uri.query : undefined);
const withLf = (text: string) => text.replaceAll("\r\n", "\n");

export class Proposals extends GeneratedFiles {
  /** The closed questions whose diff is still open. Saving one fails, and says why. */
  readonly outOfDate = new Set<string>();

  constructor(
    private readonly link: Link,
    private readonly memory: vscode.Memento,
  ) {
    super();
  }

  /** The URI of the proposed side of each change that is kept. */
  get uris(): vscode.Uri[] {
    const keys = this.memory.keys().filter((key) => key.startsWith(KEY_PREFIX));
    return keys.flatMap((key) => this.uriOf(key.slice(KEY_PREFIX.length)) ?? []);
  }

  uriOf(questionId: string): vscode.Uri | undefined {
    const kept = this.kept(questionId);
    const parts = { scheme: PROPOSED, query: questionId, fragment: kept?.sessionId };
    return kept && vscode.Uri.file(kept.path).with(parts);
  }

  /** Return a question's proposal, and fetch it from the daemon if it is not kept yet. */
  async load(questionId: string, sessionId: string): Promise<Kept> {
    const known = this.kept(questionId);
    if (known) return known;
    const proposal = await this.link.request("session/proposal", { sessionId, questionId });
    const kept = { ...proposal, sessionId };
    await this.memory.update(KEY_PREFIX + questionId, kept);
    return kept;
  }

  async forget(questionId: string): Promise<void> {
    await this.memory.update(KEY_PREFIX + questionId, undefined);
  }

  /** Return the proposed file as the user has changed it, or undefined if it is unchanged. */
  amended(questionId: string): string | undefined {
    const [document, kept] = [this.document(questionId), this.kept(questionId)];
    const text = document?.isDirty ? document.getText() : kept?.saved;
    return text === undefined || withLf(text) === kept?.after ? undefined : withLf(text);
  }

  document(questionId: string): vscode.TextDocument | undefined {
    return vscode.workspace.textDocuments.find(({ uri }) => questionOf(uri) === questionId);
  }

  async readFile({ scheme, query, fragment }: vscode.Uri): Promise<Uint8Array> {
    const { before, after, saved } = await this.load(query, fragment);
    return Buffer.from(scheme === NOW ? (before ?? "") : (saved ?? after));
  }

  override async writeFile({ query, fragment }: vscode.Uri, content: Uint8Array): Promise<void> {
    if (this.outOfDate.has(query)) throw new Error(OUT_OF_DATE);
    const saved = Buffer.from(content).toString();
    await this.memory.update(KEY_PREFIX + query, { ...(await this.load(query, fragment)), saved });
  }

  async stat(uri: vscode.Uri): Promise<vscode.FileStat> {
    const size = (await this.readFile(uri)).length;
    return { type: vscode.FileType.File, ctime: 0, mtime: 0, size };
  }

  private kept(questionId: string): Kept | undefined {
    return this.memory.get<Kept>(KEY_PREFIX + questionId);
  }
}
