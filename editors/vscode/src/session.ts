/** The session that the chat shows: following it from a cursor, and asking things of it. */
import { homedir } from "node:os";
import { dirname } from "node:path";
import * as vscode from "vscode";
import { type Link, Lost, type Requests } from "./link";
import type { ToView } from "./messages";
import type { ContextUse, Event, SessionDetails } from "./protocol";

const MOST_REPLAYED = 500;

export class Session {
  details: SessionDetails | undefined;
  context: ContextUse | undefined;
  readonly shown = new vscode.EventEmitter<ToView>();
  readonly changed = new vscode.EventEmitter<void>();
  /** Stored events that are news, and not the session's past. */
  readonly happened = new vscode.EventEmitter<Event>();
  private cursor = 0;
  private past = 0;
  private refreshing: NodeJS.Timeout | undefined;
  private opening: Promise<void> | undefined;

  constructor(
    readonly link: Link,
    private readonly memory: vscode.Memento,
  ) {
    link.on("session/event", (event) => this.hear(event));
    link.on("session/changed", ({ sessionId, deleted }) => {
      if (deleted && sessionId === this.details?.sessionId) this.leave("The session was deleted.");
    });
    link.changed.event(() => {
      if (link.client && this.details) void this.attach();
      this.changed.fire();
    });
  }

  get folder(): string {
    const file = vscode.window.activeTextEditor?.document.uri;
    const folder =
      (file && vscode.workspace.getWorkspaceFolder(file)) ?? vscode.workspace.workspaceFolders?.[0];
    return folder?.uri.fsPath ?? (file?.scheme === "file" ? dirname(file.fsPath) : homedir());
  }

  /** A session is made only once it is needed, so that no empty ones are left behind. */
  async call<M extends keyof Requests>(
    method: M,
    params: Omit<Requests[M]["params"], "sessionId">,
  ): Promise<Requests[M]["result"]> {
    if (!this.details) await this.once(() => this.create());
    const sessionId = this.details?.sessionId;
    return this.link.request(method, { ...params, sessionId } as Requests[M]["params"]);
  }

  /** The one that this window had last. */
  async restore(): Promise<void> {
    const sessionId = this.memory.get<string>("session");
    if (sessionId) await this.once(() => this.open(sessionId).catch(() => this.leave()));
  }

  async open(sessionId: string): Promise<void> {
    const details = await this.link.request("session/get", { sessionId });
    this.leave();
    [this.details, this.past] = [details, details.lastSeq];
    this.cursor = Math.max(details.lastSeq - MOST_REPLAYED, 0);
    void this.memory.update("session", sessionId);
    if (this.cursor) {
      this.shown.fire({ type: "note", text: `For its start: tadka sessions show ${sessionId}` });
    }
    await this.attach();
  }

  leave(why?: string): void {
    if (this.details && this.link.client) this.call("session/detach", {}).catch(() => {});
    this.details = this.context = undefined;
    void this.memory.update("session", undefined);
    this.shown.fire({ type: "clear" });
    if (why) this.shown.fire({ type: "note", text: why, isError: true });
    this.changed.fire();
  }

  async cancel(): Promise<void> {
    const own = this.details?.jobs.findLast((job) => job.byUser);
    if (own) await this.call("command/run", { name: `/jobs stop ${own.jobId}` });
    else if (this.details) await this.call("session/cancel", {});
  }

  private once(work: () => Promise<void>): Promise<void> {
    return (this.opening ??= work().finally(() => (this.opening = undefined)));
  }

  private async create(): Promise<void> {
    await this.open((await this.link.request("session/new", { cwd: this.folder })).sessionId);
  }

  private async attach(): Promise<void> {
    try {
      await this.call("session/attach", { after: this.cursor });
      this.refresh();
    } catch (error) {
      if (!(error instanceof Lost)) this.leave((error as Error).message);
    }
  }

  private hear(event: Event): void {
    const id = this.details?.sessionId;
    if ((event.rootSessionId ?? event.sessionId) !== id) return;
    const seq = event.sessionId === id ? event.seq : undefined;
    if (seq && seq !== this.cursor + 1) return; // Of an attach that a later one has replaced.
    this.cursor = seq ?? this.cursor;
    this.shown.fire({ type: "event", event });
    if (seq && seq > this.past) {
      this.refresh();
      this.happened.fire(event);
    }
  }

  private refresh(): void {
    this.refreshing ??= setTimeout(async () => {
      this.refreshing = undefined;
      if (!(this.details && this.link.client)) return;
      try {
        const details = await this.call("session/get", {});
        if (details.sessionId !== this.details?.sessionId) return;
        this.details = details;
        this.changed.fire();
        if (details.usage.requests) this.context = await this.call("session/context", {});
        this.changed.fire();
      } catch {
        // The next event or connection asks again.
      }
    }, 30);
  }
}
