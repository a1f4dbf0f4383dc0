/** Draws the review's comments as VS Code's comment threads. The daemon holds their text. */
import * as vscode from "vscode";
import { withoutLinks } from "../plain";
import type { Comment } from "../protocol";
import type { Session } from "../session";
import type { Before } from "./before";
import type { Changes, Place } from "./changes";
import { rangeOf } from "./hunks";
import { editorOf, focusEditor } from "./walk";

/** A comment as VS Code draws it. While it is edited, VS Code writes the new text to `body`. */
export interface Drawn extends vscode.Comment {
  commentId: string;
  text: string;
}

export class Comments {
  readonly controller = vscode.comments.createCommentController("tadka", "Tadka");
  /** Each comment's thread, by the comment's id. */
  private readonly threads = new Map<string, vscode.CommentThread>();
  /** The files that VS Code has been told may have comments. */
  private commentable = new Set<string>();

  constructor(
    private readonly session: Session,
    private readonly changes: Changes,
    private readonly before: Before,
  ) {
    this.controller.options = { placeHolder: "Tell the agent what to change here" };
    changes.changed.event(() => this.draw());
  }

  /** Start a comment on a hunk: in the editor, or in an input box if its lines are not on show. */
  async start({ file, hunk = file.hunks[0] }: Place): Promise<void> {
    const editor = editorOf(file);
    if (hunk && editor && editor === vscode.window.activeTextEditor) {
      // Selecting the lines instead would leave them for the next key to overwrite.
      const { start, end } = rangeOf(hunk, editor.document);
      const [startLineNumber, endLineNumber] = [start.line + 1, end.line + 1];
      const range = {
        startLineNumber,
        startColumn: 1,
        endLineNumber,
        endColumn: end.character + 1,
      };
      editor.revealRange(new vscode.Range(end.line, 0, end.line, 0));
      return vscode.commands.executeCommand("workbench.action.addComment", { range });
    }
    // The chat may move to another session while the box is open.
    const sessionId = this.session.id;
    const prompt = `A comment on this change to ${withoutLinks(file.path)}`;
    const text = await vscode.window.showInputBox({ prompt, ignoreFocusOut: true });
    if (!text?.trim()) return;
    await this.session.link.request("session/comment", { sessionId, hunkId: hunk?.hunkId, text });
  }

  /** Store what the user wrote in a new thread. The thread stays if that fails. */
  async add({ thread, text }: vscode.CommentReply): Promise<void> {
    if (!text.trim()) return;
    const { start, end } = thread.range;
    const endsAboveLine = end.character === 0 && end.line > start.line;
    const lines = { startLine: start.line + 1, endLine: endsAboveLine ? end.line : end.line + 1 };
    await this.session.call("session/comment", { path: thread.uri.fsPath, ...lines, text });
    await this.changes.refresh(); // The stored comment is drawn before its draft goes.
    thread.dispose();
    await focusEditor();
  }

  edit(drawn: Drawn): void {
    this.setText(drawn, vscode.CommentMode.Editing);
  }

  cancel(drawn: Drawn): void {
    this.setText(drawn, vscode.CommentMode.Preview);
  }

  async save({ commentId, body }: Drawn): Promise<void> {
    const text = typeof body === "string" ? body : body.value;
    await this.session.call("session/comment", { commentId, text });
    this.setText({ commentId, text }, vscode.CommentMode.Preview);
    await focusEditor();
  }

  async delete({ commentId }: Drawn): Promise<void> {
    await this.session.call("session/comment", { commentId, text: "" });
  }

  private setText(
    { commentId, text }: Pick<Drawn, "commentId" | "text">,
    mode: vscode.CommentMode,
  ): void {
    const thread = this.threads.get(commentId);
    // A body that is a plain string is not read as Markdown.
    const drawn: Drawn = { commentId, text, body: text, mode, author: { name: "You" } };
    if (thread) thread.comments = [drawn];
  }

  private draw(): void {
    const { comments, files } = this.changes;
    const ids = new Set(comments.map(({ commentId }) => commentId));
    for (const [id, thread] of this.threads) {
      if (ids.has(id)) continue;
      thread.dispose();
      this.threads.delete(id);
    }
    for (const comment of comments) this.drawOne(comment);

    // VS Code asks again where comments may go only when it is given a new provider.
    // It takes no comment while it asks, so it gets one only for a new file.
    const isKnown = files.every(({ uri }) => this.commentable.has(uri));
    this.commentable = new Set(files.map(({ uri }) => uri));
    if (isKnown) return;
    this.controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) =>
        uri.scheme === "file" && this.changes.fileAt(uri)
          ? [new vscode.Range(0, 0, lineCount - 1, 0)]
          : [],
    };
  }

  private drawOne(comment: Comment): void {
    if (!comment.uri) return;
    const { commentId, startLine, endLine, text } = comment;
    const range = new vscode.Range(Math.max(startLine - 1, 0), 0, Math.max(endLine - 1, 0), 0);
    let thread = this.threads.get(commentId);
    if (!thread) {
      const uri = vscode.Uri.parse(comment.uri);
      const file = this.changes.fileAt(uri);
      const side = file?.status === "deleted" ? this.before.uriOf(file) : uri;
      thread = this.controller.createCommentThread(side, range, []);
      thread.canReply = false;
      thread.label = "Comment for the agent, not sent yet";
      thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
      this.threads.set(commentId, thread);
    }
    if (!thread.range.isEqual(range)) thread.range = range;
    const drawn = thread.comments[0] as Drawn | undefined;
    const isEdited = drawn?.mode === vscode.CommentMode.Editing;
    if (drawn?.text !== text && !isEdited) this.setText(comment, vscode.CommentMode.Preview);
  }
}
