/** Builds the webview's elements. A string is always added as text, never as HTML. */
import type { Action, FromView } from "../messages";

export const host = acquireVsCodeApi<{ drafts?: Record<string, string> }>();
export const post = (message: FromView) => host.postMessage(message);
/** Return a handler that runs one of the extension's commands. */
export const run = (action: Action) => () => post({ type: "run", action });

const MAX_DIFF_LINES = 5000;

type Child = Node | string | false | null | undefined;

/** Create an element. Children that are empty, false or missing are left out. */
export function el<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

export function button(label: string, action: () => void, className = "", tooltip = "") {
  const element = el("button", className, label);
  element.addEventListener("click", action);
  if (tooltip) element.title = element.ariaLabel = tooltip;
  return element;
}

/** Spell out control characters and the marks that reorder text. */
export function spelledOut(text: string): string {
  return text.replace(
    /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `<${mark.charCodeAt(0).toString(16)}>`,
  );
}

/** Drop colour codes, and spell out the other control characters. */
export const visible = (text: string) =>
  spelledOut(text.replace(/\x1b\[[0-9;]*[mK]|\r(?=\n)/g, ""));

export function code(text: string): HTMLElement {
  return el("pre", "", visible(text.replace(/\n$/, "")));
}

/** Draw text that has columns. Its lines scroll sideways, since wrapping would break them. */
export const table = (text: string) => el("pre", "table", visible(text));

export function diff(text: string): HTMLElement {
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "dim" };
  const lines = visible(text).replace(/\n$/, "").split("\n");
  return el(
    "pre",
    "diff",
    ...lines.slice(0, MAX_DIFF_LINES).map((line) => el("div", kinds[line[0] ?? ""], line || " ")),
    lines.length > MAX_DIFF_LINES && `… ${lines.length - MAX_DIFF_LINES} more lines`,
  );
}

/** Draw a diff without its two header lines. */
export const hunks = (text: string) => diff(text.replace(/^--- .*\n\+\+\+ .*\n/, ""));
