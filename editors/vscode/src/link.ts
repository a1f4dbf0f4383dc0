/** The one connection to the daemon. After a crash it connects again; after `tadka stop` it waits. */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import { type DaemonStatus, PROTOCOL, type Protocol } from "./protocol";

export type Requests = Protocol["requests"];
export type Notifications = Protocol["notifications"];

const ATTEMPTS = 4;

export class NotInstalled extends Error {}
export class Lost extends Error {}

/** A failure to connect is this extension's to tell, in its own words. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Link {
  trouble: "reconnecting" | "stopped" | "not installed" | "offline" | undefined;
  /** Set while a connection is ready. */
  client: LanguageClient | undefined;
  readonly changed = new vscode.EventEmitter<void>();
  private connecting: Promise<LanguageClient> | undefined;
  private socket = "";
  private readonly setups: ((client: LanguageClient) => void)[] = [];
  private readonly log = vscode.window.createOutputChannel("Tadka", { log: true });

  /** For handlers, which each new connection needs again. */
  onEach(setup: (client: LanguageClient) => void): void {
    this.setups.push(setup);
  }

  on<M extends keyof Notifications>(method: M, hear: (params: Notifications[M]) => void): void {
    this.onEach((client) => client.onNotification(method, hear));
  }

  async request<M extends keyof Requests>(
    method: M,
    params: Requests[M]["params"],
  ): Promise<Requests[M]["result"]> {
    const client = await this.connect();
    try {
      return await client.sendRequest(method, params);
    } catch (error) {
      if (client === this.client) throw error;
      throw new Lost("The connection to the daemon was lost. Try again.");
    }
  }

  connect(): Promise<LanguageClient> {
    return (this.connecting ??= this.start().catch((error: unknown) => {
      this.connecting = undefined;
      this.set(undefined, error instanceof NotInstalled ? "not installed" : "offline");
      throw error;
    }));
  }

  async dispose(): Promise<void> {
    const { client } = this;
    this.client = undefined;
    await client?.dispose();
  }

  /** After `tadka stop` it starts no daemon, and joins one that another client has started. */
  private async rejoin(): Promise<void> {
    while (this.trouble === "stopped" && !existsSync(this.socket)) await sleep(250);
    await this.connect();
  }

  private async start(): Promise<LanguageClient> {
    const command = vscode.workspace.getConfiguration("tadka").get("path", "tadka");
    for (let attempt = 1; ; attempt++) {
      try {
        // Unlike the language client, this gives the reason when the daemon can't start.
        await promisify(execFile)(command, ["start"]);
        const client = this.make(command);
        await client.start();
        this.socket = (await client.sendRequest<DaemonStatus>("daemon/status", {})).socket ?? "";
        this.set(client, undefined);
        return client;
      } catch (error) {
        const { code, stderr } = error as { code?: unknown; stderr?: string };
        if (code === "ENOENT" || code === "EACCES") {
          throw new NotInstalled(
            `The command "${command}" was not found. Install Tadka, or set tadka.path.`,
          );
        }
        if (attempt === ATTEMPTS) throw new Error(stderr?.trim() || String(error));
        await sleep(100 * 2 ** attempt);
      }
    }
  }

  private make(command: string): LanguageClient {
    const client: LanguageClient = new QuietClient(
      "tadka",
      "Tadka",
      { command, args: ["serve", "--stdio"] },
      {
        documentSelector: [{ scheme: "file" }],
        initializationOptions: { protocol: PROTOCOL },
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
        },
      },
    );
    client.onDidChangeState(() => {
      if (client !== this.client || client.isRunning()) return;
      this.connecting = undefined;
      this.set(undefined, this.trouble ?? "reconnecting");
      this.rejoin().catch((error) => this.log.error(error));
    });
    client.onNotification("daemon/stopping", () => void (this.trouble = "stopped"));
    for (const setup of this.setups) setup(client);
    return client;
  }

  private set(client: LanguageClient | undefined, trouble: Link["trouble"]): void {
    [this.client, this.trouble] = [client, trouble];
    this.changed.fire();
  }
}
