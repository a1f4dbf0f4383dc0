/** The status bar's items, the badges, and the notification of a question while the chat is hidden. */
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Inbox } from "./inbox";
import type { Session } from "./session";

/** Show how many other sessions wait: in an item that leads to the inbox, and on the board's tab. */
export function waitingCount(
  session: Session,
  inbox: Inbox,
  board: vscode.TreeView<string>,
): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("tadka.inbox", vscode.StatusBarAlignment.Right);
  item.name = "Tadka's Inbox";
  item.command = "tadka.inbox";
  item.tooltip = "Show Tadka's inbox";
  item.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
  session.changed.event(() => {
    const value = inbox.waiting;
    const words = value === 1 ? "1 other waits" : `${value} others wait`;
    item.text = `$(inbox) ${words}`;
    board.badge = { value, tooltip: words };
    if (value) item.show();
    else item.hide();
  });
  return item;
}

/**
 * Count the sessions that wait on the chat's icon. A webview can have no badge until it has been
 * opened, so the badge is that of a view beside it, which is never shown.
 */
export function chatBadge(session: Session, inbox: Inbox): vscode.Disposable {
  const treeDataProvider = { getChildren: () => [], getTreeItem: () => ({}) };
  const view = vscode.window.createTreeView("tadka.badge", { treeDataProvider });
  session.changed.event(() => {
    const value = (session.details?.questions.length ? 1 : 0) + inbox.waiting;
    view.badge = { value, tooltip: "Sessions that wait for your answer" };
  });
  return view;
}

export function statusBar(session: Session, chat: Chat): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("tadka", vscode.StatusBarAlignment.Right);
  item.name = "Tadka";
  item.command = "tadka.open";

  function draw(): void {
    const state = session.link.trouble ?? session.details?.status ?? "idle";
    const icons: Record<string, string> = { idle: "flame", running: "sync~spin", waiting: "bell" };
    item.text = `$(${icons[state] ?? "warning"}) Tadka${state === "idle" ? "" : `: ${state}`}`;
    item.tooltip = session.details?.title || "Open Tadka's chat";
    const warning = new vscode.ThemeColor("statusBarItem.warningBackground");
    item.backgroundColor = state === "waiting" ? warning : undefined;
  }

  session.changed.event(draw);
  session.newEvents.event(async (event) => {
    if (event.type !== "question" || chat.isVisible) return;
    // The title is left out: a notification would turn a link in the model's words into a button.
    if (await vscode.window.showInformationMessage("Tadka waits for your answer.", "Show")) {
      await chat.show();
    }
  });
  draw();
  item.show();
  return item;
}
