/** The open questions of the sessions other than the chat's. The chat shows the one picked. */
import * as vscode from "vscode";
import { withoutIcons, withoutLinks } from "./plain";
import type { InboxQuestion } from "./protocol";
import type { Session } from "./session";

export class Inbox {
  /** Fires when the user has picked a question, for the chat to come into view. */
  readonly picked = new vscode.EventEmitter<void>();
  /** The latest result of `inbox/list`, or undefined before the first. */
  private questions: InboxQuestion[] | undefined;
  private pickedId: string | undefined;

  constructor(private readonly session: Session) {
    const { link } = session;
    const refresh = link.refresher("inbox/list", ({ questions }) => this.update(questions));
    link.sessionChanged.event(refresh);
    link.changed.event(() => {
      // A failure is harmless, since the next connection asks again.
      if (link.client)
        link.request("session/list", { follow: true, limit: 1 }).then(refresh, () => {});
    });
  }

  /** How many sessions wait, other than the chat's. */
  get waiting(): number {
    return new Set(this.others.map(({ sessionId }) => sessionId)).size;
  }

  /** The question of another session that the chat shows in place of its own. */
  get shown(): InboxQuestion | undefined {
    return this.others.find(({ questionId }) => questionId === this.pickedId);
  }

  private get others(): InboxQuestion[] {
    const own = this.session.details?.sessionId;
    return (this.questions ?? []).filter(({ sessionId }) => sessionId !== own);
  }

  /** Return the session that asks a question. */
  askerOf(questionId: string): { sessionId: string; branch?: string | null } {
    const { sessionId = "", worktree } = this.session.details ?? {};
    const other = this.others.find((each) => each.questionId === questionId);
    return { sessionId: other?.sessionId ?? sessionId, branch: (other ?? worktree)?.branch };
  }

  /** Let the user pick among the open questions, or go straight to the first of one session. */
  async open(sessionId?: string): Promise<void> {
    const { questions } = await this.session.link.request("inbox/list", {});
    this.update(questions);
    if (sessionId) return this.show(questions.find((each) => each.sessionId === sessionId));
    const items = questions.map((question) => ({
      question,
      label: withoutIcons(question.sessionTitle),
      description: withoutIcons(question.branch ?? question.cwd),
      detail: withoutIcons(question.title.slice(0, 300).replace(/\s+/g, " ")),
    }));
    const placeHolder = items.length ? "Show a question" : "No session waits for an answer";
    const options = { placeHolder, matchOnDescription: true, matchOnDetail: true };
    const chosen = await vscode.window.showQuickPick(items, options);
    if (chosen) this.show(chosen.question);
  }

  /** Take the other session's question out of the chat, and leave it open. */
  putAway(): void {
    this.pickedId = undefined;
    this.session.changed.fire();
  }

  private show(question: InboxQuestion | undefined): void {
    if (!this.questions?.some(({ questionId }) => questionId === question?.questionId)) {
      return void vscode.window.showInformationMessage("Tadka: That question is no longer open.");
    }
    this.pickedId = question?.questionId;
    this.session.changed.fire();
    this.picked.fire();
  }

  private update(questions: InboxQuestion[]): void {
    // Those that were open before this window was are no news.
    const known = new Set((this.questions ?? questions).map(({ questionId }) => questionId));
    this.questions = questions;
    for (const each of this.others) if (!known.has(each.questionId)) void this.announce(each);
    this.session.changed.fire();
  }

  private async announce(question: InboxQuestion): Promise<void> {
    const whose = question.sessionTitle + (question.branch ? ` (${question.branch})` : "");
    const text = `Tadka: “${withoutLinks(whose)}” waits for your answer.`;
    if (await vscode.window.showInformationMessage(text, "Show")) this.show(question);
  }
}
