/** Turns the names of files into links, once the extension has found that they exist. */
import type { FilePosition } from "../messages";
import { el, post } from "./dom";

/** What may follow a path: `:line`, `:line:column`, `:first-last`, `#Lline` or `#Lfirst-Llast`. */
const POSITION = String.raw`(?:(?::|#L)(\d{1,9})(?:[:C](\d{1,9}))?(?:-L?\d+)?)?`;
const SEPARATORS = String.raw`\s"'\x60<>()[\]{},;|*:#=“”‘’`;
/** A word that may be a path. It ends with a letter or a digit, and not with the sentence's stop. */
const WORD = new RegExp(
  String.raw`(?<![^${SEPARATORS}])([^${SEPARATORS}]{0,500}[\p{L}\p{N}_])${POSITION}`,
  "gu",
);
/** A whole text as a path, which may have spaces and brackets in it. */
const WHOLE = new RegExp(`^(.{1,500}?)${POSITION}$`);
/** The most words of one text that are looked up. */
const MAX_WORDS = 500;

/** The look-ups that wait to be sent together, and those that wait for their reply. */
let unsent: { path: string; cwd?: string }[] = [];
const waiting = new Map<number, (path: string | null) => void>();
let lastId = 0;

/** Take the extension's reply to the look-ups that are numbered from `firstId`. */
export function onFound(firstId: number, paths: (string | null)[]): void {
  paths.forEach((path, index) => {
    waiting.get(firstId + index)?.(path);
    waiting.delete(firstId + index);
  });
}

/** Return the place that a match of `WORD` or `WHOLE` names, if its file exists. */
async function find(match: string[] | null, cwd?: string): Promise<FilePosition | undefined> {
  const [, name, line, column] = match ?? [];
  if (!name || name.startsWith("//")) return undefined; // That is the rest of a URL.
  const id = ++lastId;
  if (unsent.push({ path: name, cwd }) === 1) {
    queueMicrotask(() => {
      post({ type: "find", firstId: id, files: unsent });
      unsent = [];
    });
  }
  const path = await new Promise<string | null>((resolve) => waiting.set(id, resolve));
  return path ? { path, line: Number(line ?? 0), column: Number(column ?? 0) } : undefined;
}

/** Make a link of the text in `range`. It has no `href`, which VS Code would open itself. */
function linkTo(place: FilePosition, range: Range): void {
  const link = el("a");
  Object.assign(link, { role: "link", tabIndex: 0, title: place.path });
  const open = (event: Event) => {
    event.preventDefault(); // In a tool's row, it would also unfold the row.
    post({ type: "open", place });
  };
  link.addEventListener("click", open);
  link.addEventListener("keydown", (event) => event.key === "Enter" && open(event));
  range.surroundContents(link);
}

/** Link all of a node if `target` names a file, and return whether it does. */
async function linkWhole(node: Node, target: string, cwd?: string): Promise<boolean> {
  const place = await find(WHOLE.exec(target), cwd);
  if (!place) return false;
  const range = new Range();
  if (node instanceof Text) range.selectNode(node);
  else range.selectNodeContents(node);
  linkTo(place, range);
  return true;
}

async function linkText(node: Text, cwd?: string): Promise<void> {
  const mayBePath = node.parentElement?.matches(":not(pre) > code, .subject");
  if (mayBePath && (await linkWhole(node, node.data, cwd))) return;
  // A plain word is no link, even if a file has that name.
  const words = [...node.data.matchAll(WORD)].filter(([word]) => /[./:#]/.test(word));
  const places = await Promise.all(words.slice(0, MAX_WORDS).map((word) => find(word, cwd)));
  // Going backwards keeps the earlier words where they were found.
  for (const [index, word] of [...words.entries()].reverse()) {
    const place = places[index];
    if (!place) continue;
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    linkTo(place, range);
  }
}

/** Link each file that an element names. Paths start from `cwd`, or else the session's folder. */
export function withFileLinks<T extends HTMLElement>(element: T, cwd?: string): T {
  for (const link of element.querySelectorAll<HTMLElement>("[data-file]")) {
    void linkWhole(link, link.dataset.file ?? "", cwd);
  }
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode());) {
    const isLeftOut = node.parentElement?.closest("a, button, [data-file], .markdown pre, .diff");
    if (!isLeftOut) void linkText(node as Text, cwd);
  }
  return element;
}
