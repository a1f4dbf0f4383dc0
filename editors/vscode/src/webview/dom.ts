/** Making elements. A string child is always text. */
import type { FromView } from "../messages";

export const host = acquireVsCodeApi<{ draft: string }>();
export const tell = (message: FromView) => host.postMessage(message);

type Child = Node | string | false | null | undefined;

export function el<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const made = document.createElement(tag);
  made.className = className;
  for (const child of children) if (child) made.append(child);
  return made;
}

export function button(label: string, action: () => void, className = "", about = "") {
  const made = el("button", className, label);
  made.addEventListener("click", action);
  if (about) made.title = made.ariaLabel = about;
  return made;
}

/** Control characters, and the marks that reorder text, are shown for what they are. */
export function visible(text: string): string {
  return text
    .replace(/\x1b\[[0-9;]*[mK]|\r(?=\n)/g, "")
    .replace(
      /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
      (mark) => `<${mark.charCodeAt(0).toString(16)}>`,
    );
}

export function code(text: string): HTMLElement {
  return el("pre", "", visible(text.replace(/\n$/, "")));
}

export function diff(text: string): HTMLElement {
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "dim" };
  const lines = visible(text).replace(/\n$/, "").split("\n");
  return el(
    "pre",
    "diff",
    ...lines.slice(0, 5000).map((line) => el("div", kinds[line[0] ?? ""], line || " ")),
    lines.length > 5000 && `… ${lines.length - 5000} more lines`,
  );
}

export const hunks = (text: string) => diff(text.replace(/^--- .*\n\+\+\+ .*\n/, ""));
