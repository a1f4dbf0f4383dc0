/** The board: a live tree view, with a row for each session that runs, waits or has just ended. */
import * as vscode from "vscode";
import type { Link } from "./link";
import type { Board, BoardRow } from "./protocol";

const POLL_MS = 1000;
/** The icon of each state, and its colour. */
const ICONS: Record<string, [string, string?]> = {
  waiting: ["bell", "list.warningForeground"],
  running: ["sync~spin"],
  done: ["check", "testing.iconPassed"],
  merged: ["git-merge"],
  cancelled: ["circle-slash"],
  discarded: ["trash"],
};
const STOPPED_SHORT: [string, string] = ["error", "list.errorForeground"];

/** The tree's elements are sessions' ids, which stay the same from one refresh to the next. */
export class BoardView implements vscode.TreeDataProvider<string> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  readonly view = vscode.window.createTreeView("tadka.board", { treeDataProvider: this });
  private board: Board = { sessions: [] };
  private poll: NodeJS.Timeout | undefined;

  constructor(link: Link) {
    const refresh = link.refresher("board/list", (board) => {
      this.draw(board);
      clearTimeout(this.poll);
      // A running session's step, lines and cost change with no notification.
      if (board.sessions.some(({ state }) => state === "running")) {
        this.poll = setTimeout(refreshIfVisible, POLL_MS);
      }
    });
    const refreshIfVisible = () => this.view.visible && refresh();
    link.sessionChanged.event(refreshIfVisible);
    link.changed.event(() => {
      this.view.message = link.trouble && `The board is not live: Tadka is ${link.trouble}.`;
      refreshIfVisible();
    });
    this.view.onDidChangeVisibility(refreshIfVisible);
  }

  /** Turn functions of a row into the commands `row.NAME`, which are called with a session's id. */
  commandsFor(actions: Record<string, (row: BoardRow) => unknown>) {
    const entries = Object.entries(actions).map(([name, act]) => {
      const run = (sessionId: string) => {
        const row = this.row(sessionId);
        return row && act(row);
      };
      return [`row.${name}`, run] as const;
    });
    return Object.fromEntries(entries);
  }

  private row(sessionId: string): BoardRow | undefined {
    return this.board.sessions.find((each) => each.sessionId === sessionId);
  }

  getChildren(parent?: string): string[] {
    return parent ? [] : this.board.sessions.map(({ sessionId }) => sessionId);
  }

  getTreeItem(id: string): vscode.TreeItem {
    const [row, cells] = [this.row(id), this.board.cells?.[id]];
    if (!row || !cells) return { id, label: "" };
    const check = cells.CHECK && `check ${cells.CHECK}`;
    const facts = [cells.STATE, cells.BRANCH, cells.LINES, cells.COST, check].filter(Boolean);
    const [icon, colour] = ICONS[row.state] ?? STOPPED_SHORT;
    const canMerge = row.status === "idle" && !["merged", "discarded"].includes(row.state);
    return {
      id,
      label: cells.TITLE,
      description: [...facts, cells.STEP].filter(Boolean).join(" · "),
      tooltip: [row.title, facts.join(" · "), row.step, row.cwd].filter(Boolean).join("\n"),
      iconPath: new vscode.ThemeIcon(icon, colour ? new vscode.ThemeColor(colour) : undefined),
      // The menus in package.json look for these words.
      contextValue: [
        row.status,
        row.worktree && "worktree",
        row.worktree && canMerge && "unmerged",
      ].join(" "),
      command: { command: "tadka.row.open", title: "Open", arguments: [id] },
    };
  }

  private draw(board: Board): void {
    // A redraw closes the hover, so there is none while nothing has changed.
    if (JSON.stringify(board) === JSON.stringify(this.board)) return;
    this.board = board;
    this.changed.fire();
  }
}
