/**
 * Shows a proposed file in the diff editor, where it can be amended. The diff closes with its
 * question, unless it holds an amendment that was not sent: then it says that it is out of date.
 */
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Inbox } from "./inbox";
import { NOT_FOUND } from "./link";
import type { Answer } from "./messages";
import { NOW, OUT_OF_DATE, PROPOSED, Proposals, questionOf } from "./proposals";
import type { Report } from "./register";
import type { Session } from "./session";

/** Approvals that come closer together than this are one double click, or one held key. */
const GESTURE_MS = 1000;

/** Return the URI of a tab's proposed side, if it has one. */
function proposedIn(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  const input = tab?.input;
  if (input instanceof vscode.TabInputTextDiff && questionOf(input.modified)) return input.modified;
  if (input instanceof vscode.TabInputText && questionOf(input.uri)) return input.uri;
  return undefined;
}

const allTabs = () => vscode.window.tabGroups.all.flatMap((group) => group.tabs);
const tabsOf = (questionId: string) =>
  allTabs().filter((tab) => proposedIn(tab)?.query === questionId);

export class Approvals {
  readonly proposals: Proposals;
  readonly registered: vscode.Disposable;
  /** The amendment that was sent with each answer, or undefined if the daemon refused it. */
  private readonly sent = new Map<string, Promise<string | undefined>>();
  /** The questions that are being checked, or whose diff is being closed. */
  private readonly checking = new Set<string>();
  private lastApproval = 0;

  constructor(
    private readonly session: Session,
    private readonly inbox: Inbox,
    memory: vscode.Memento,
    private readonly report: Report,
  ) {
    this.proposals = new Proposals(session.link, memory);
    session.changed.event(() => this.checkAll());
    this.registered = vscode.Disposable.from(
      vscode.workspace.registerFileSystemProvider(NOW, this.proposals, { isReadonly: true }),
      vscode.workspace.registerFileSystemProvider(PROPOSED, this.proposals),
      vscode.window.tabGroups.onDidChangeTabs(() => this.checkAll()),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (questionOf(document.uri)) session.changed.fire();
      }),
    );
  }

  /** The id of the question whose diff is in the active tab. */
  get active(): string | undefined {
    return proposedIn(vscode.window.tabGroups.activeTabGroup.activeTab)?.query;
  }

  async show(questionId: string, preserveFocus: boolean): Promise<void> {
    const { sessionId, branch } = this.inbox.askerOf(questionId);
    const { path } = await this.proposals.load(questionId, sessionId);
    const uri = this.proposals.uriOf(questionId);
    if (!uri) return;
    const title = `${basename(path)} (proposed by Tadka${branch ? ` on ${branch}` : ""})`;
    const options = { preserveFocus, preview: false };
    await vscode.commands.executeCommand(
      "vscode.diff",
      uri.with({ scheme: NOW }),
      uri,
      title,
      options,
    );
  }

  /** Approve the active diff. The gesture that approved one never approves the one behind it. */
  async approve(): Promise<void> {
    const isSameGesture = Date.now() - this.lastApproval < GESTURE_MS;
    this.lastApproval = Date.now();
    if (this.active && !isSameGesture) await this.answer(this.active, { option: "once" });
  }

  /** Answer a question. An approval, from the diff or the chat, includes the user's amendment. */
  async answer(questionId: string, answer: Answer): Promise<void> {
    const content = answer.option === "deny" ? undefined : this.proposals.amended(questionId);
    // A diff may belong to a session that the chat has left.
    const sessionId =
      this.proposals.uriOf(questionId)?.fragment ?? this.inbox.askerOf(questionId).sessionId;
    const params = { ...answer, sessionId, questionId, content };
    const request = this.session.link.request("session/answer", params);
    const used = request.then(
      () => content,
      () => undefined,
    );
    if (content !== undefined) this.sent.set(questionId, used);
    await request;
    this.checkAll();
  }

  /**
   * Retire each diff whose question has closed. Events can't be relied on for that: none comes
   * while the window reloads, or from a session that the chat has left.
   */
  private checkAll(): void {
    const inTabs = allTabs().flatMap((tab) => proposedIn(tab) ?? []);
    for (const uri of [...inTabs, ...this.proposals.uris]) this.check(uri).catch(this.report);
  }

  private async check(uri: vscode.Uri): Promise<void> {
    const { query: questionId, fragment: sessionId } = uri;
    if (this.checking.has(questionId) || this.proposals.outOfDate.has(questionId)) return;
    this.checking.add(questionId);
    try {
      if (await this.hasClosed(questionId, sessionId)) await this.retire(uri);
    } finally {
      this.checking.delete(questionId);
    }
  }

  /** Return whether a question is known to have closed. Without a connection, none is. */
  private async hasClosed(questionId: string, sessionId: string): Promise<boolean> {
    const { link, details } = this.session;
    const isIt = (question: { questionId: string }) => question.questionId === questionId;
    if (!link.client || details?.questions.some(isIt)) return false;
    return link.request("session/get", { sessionId }).then(
      ({ questions }) => !questions.some(isIt),
      (error: { code?: number }) => error.code === NOT_FOUND,
    );
  }

  /** Close the diff of a closed question. If it has an unsent amendment, offer that first. */
  private async retire(uri: vscode.Uri): Promise<void> {
    const { proposals } = this;
    const questionId = uri.query;
    // After a reload, unsaved text is not loaded, or even shown as unsaved, until it is opened.
    if (proposals.uriOf(questionId)) await vscode.workspace.openTextDocument(uri);
    const sent = await this.sent.get(questionId);
    this.sent.delete(questionId);
    const amendment = proposals.amended(questionId);
    if (amendment !== undefined && amendment !== sent) {
      proposals.outOfDate.add(questionId);
      const warning = `Tadka: ${OUT_OF_DATE} Your amended text was not used.`;
      if (await vscode.window.showWarningMessage(warning, "Open It")) {
        const content = proposals.amended(questionId) ?? amendment;
        await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content }));
      } else if (tabsOf(questionId).length) {
        return;
      }
      proposals.outOfDate.delete(questionId);
    }
    const document = proposals.document(questionId);
    if (document?.isDirty) await document.save(); // Otherwise VS Code asks whether to save.
    await vscode.window.tabGroups.close(tabsOf(questionId), true);
    await proposals.forget(questionId);
  }
}
