/**
 * The left side of each diff: the file without its waiting hunks. These are read-only files, since
 * VS Code reopens only files after a reload. For the same reason, each URI names its session.
 */
import * as vscode from "vscode";
import type { Link } from "../link";
import type { FileHunks } from "../protocol";
import { GeneratedFiles } from "../generated";
import { type Changes, uriOf } from "./changes";

export const BEFORE = "tadka-before";
/** The fragments of two more URIs with that scheme: an empty side, and a note in place of a file. */
export const [GONE, NOTE] = ["gone", "note"];

export class Before extends GeneratedFiles {
  /** The `stampOf` each left side, from when it was last fetched. */
  private readonly stamps = new Map<string, string>();

  constructor(
    private readonly link: Link,
    private readonly changes: Changes,
  ) {
    super();
    changes.changed.event(() => {
      for (const { uri } of vscode.workspace.textDocuments) {
        const isShown = uri.scheme === BEFORE && uri.query === changes.sessionId;
        if (isShown && this.stamps.get(uri.toString()) !== this.stampOf(uri)) {
          this.changed.fire([{ type: vscode.FileChangeType.Changed, uri }]);
        }
      }
    });
  }

  /** Return the URI of a file's left side. */
  uriOf(file: FileHunks, fragment = file.isBinary ? NOTE : ""): vscode.Uri {
    return uriOf(file).with({ scheme: BEFORE, query: this.changes.sessionId, fragment });
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    const stamp = this.stampOf(uri);
    const text = await this.textOf(uri);
    this.stamps.set(uri.toString(), stamp);
    return Buffer.from(text ?? "");
  }

  /** Say that the file has only just changed, or VS Code would not read it again. */
  stat(): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: Date.now(), size: 0 };
  }

  private async textOf(uri: vscode.Uri): Promise<string | null | undefined> {
    if (uri.fragment === GONE) return "";
    if (uri.fragment === NOTE) return this.changes.fileAt(uri)?.hunks[0]?.note;
    const params = { sessionId: uri.query, path: uri.fsPath };
    return (await this.link.request("session/compare", params)).before;
  }

  /** Return a text that changes whenever a left side may have: with its hunks, or the file's text. */
  private stampOf(left: vscode.Uri): string {
    const right = vscode.workspace.textDocuments.find(
      ({ uri }) => uri.scheme === "file" && uri.fsPath === left.fsPath,
    );
    return JSON.stringify([this.changes.fileAt(left)?.hunks, right?.version, right?.isDirty]);
  }
}
