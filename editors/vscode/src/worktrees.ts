/** Starts sessions in git worktrees, and shows what is in them. */
import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { showPatch } from "./patches";
import { withoutLinks } from "./plain";
import type { BoardRow, Created, SessionInfo } from "./protocol";
import type { Session } from "./session";

/** The last task that could not be started. It is offered again. */
let unsent: string | undefined;

/** Ask for a worktree's name. An empty one, for Tadka to pick, is `true`. */
async function askName(title: string): Promise<string | true | undefined> {
  const prompt = "A name for the branch tadka/NAME. Leave it empty to have one picked.";
  const name = await vscode.window.showInputBox({ title, prompt });
  return name === undefined ? undefined : name.trim() || true;
}

function withProgress(making: Promise<Created>): Thenable<Created> {
  const options = { location: vscode.ProgressLocation.Window, title: "Making a worktree" };
  return vscode.window.withProgress(options, () => making);
}

/** Move the chat to a new session in a worktree. Return whether the user went ahead. */
export async function startSession(session: Session): Promise<boolean> {
  const worktree = await askName("Start a Session in a Worktree");
  if (!worktree) return false;
  const params = { cwd: session.folder, worktree, needsModel: false };
  const making = session.link.request("session/new", params);
  await session.openCreated(await withProgress(making));
  return true;
}

/** Move the chat to a copy of its session, in a worktree. Return whether the user went ahead. */
export async function forkSession(session: Session): Promise<boolean> {
  if (!session.details) throw new Error("There is no session to fork.");
  const worktree = await askName("Fork Session into a Worktree");
  if (!worktree) return false;
  await session.openCreated(await withProgress(session.call("session/fork", { worktree })));
  return true;
}

/** Ask for a task, and start it in a new worktree. The chat stays with its session. */
export async function startTask({ link, folder }: Session): Promise<void> {
  const prompt = "What should the agent do, in a new worktree?";
  const text = await vscode.window.showInputBox({ prompt, value: unsent, ignoreFocusOut: true });
  if (!text?.trim()) return;
  unsent = text;
  const making = link.request("session/new", { cwd: folder, worktree: true, attach: false });
  const { sessionId, notes } = await withProgress(making);
  await link.request("session/prompt", { sessionId, text, typed: text });
  unsent = undefined;
  if (notes) void vscode.window.showWarningMessage(`Tadka: ${withoutLinks(notes.join(" "))}`);
}

/** Show what a merge would bring or, if there is none to make, all that the session changed. */
export async function showDiff({ link }: Session, row: BoardRow): Promise<void> {
  const name = row.worktree && row.state !== "merged" ? "/merge diff" : "/diff";
  const { text } = await link.request("command/run", { sessionId: row.sessionId, name });
  await showPatch(text ?? "");
}

/** Open a session's folder in a new window. */
export async function openFolder(info: SessionInfo | undefined): Promise<void> {
  if (!info?.worktree) throw new Error("This session has no worktree.");
  if (!existsSync(info.cwd)) {
    throw new Error(`${info.cwd} is gone. A worktree comes back with its session's next prompt.`);
  }
  const folder = vscode.Uri.file(info.cwd);
  await vscode.commands.executeCommand("vscode.openFolder", folder, { forceNewWindow: true });
}
