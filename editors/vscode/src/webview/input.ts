/** The input box, with its completions. */
import type { Completion } from "../messages";
import { el, host, tell } from "./dom";

export class Input {
  readonly box = el("textarea");
  readonly menu = el("ul", "menu");
  private items: Completion[] = [];
  private place = 0;
  private readonly sent: string[] = [];

  /** `onEmpty` is for Enter with nothing typed. */
  constructor(private readonly onEmpty: () => void) {
    const { box, menu } = this;
    [menu.id, menu.role, box.rows, box.ariaLabel] = ["menu", "listbox", 2, "Prompt"];
    box.setAttribute("aria-controls", menu.id);
    box.value = host.getState()?.draft ?? "";
    box.addEventListener("input", () => this.changed());
    box.addEventListener("keydown", (event) => {
      if (!event.isComposing && this.key(event)) event.preventDefault();
    });
    box.addEventListener("paste", ({ clipboardData }) => {
      for (const file of clipboardData?.files ?? [])
        if (file.type.startsWith("image/")) attach(file);
    });
  }

  putBack(text: string): void {
    this.set([text, this.box.value].filter(Boolean).join("\n"));
  }

  offer(word: string, items: Completion[]): void {
    if (word === this.word) this.show(items, 0);
  }

  submit(queue: boolean): void {
    const text = this.box.value.trimEnd(); // A space before a slash makes it a prompt.
    if (!text) return this.onEmpty();
    tell({ type: "send", text, queue });
    this.sent.push(text);
    this.set("");
  }

  private get word(): string | undefined {
    const before = this.box.value.slice(0, this.box.selectionStart);
    return /^\/[\w.-]*$/.exec(before)?.[0] ?? /(?<!\S)@\S*$/.exec(before.slice(-200))?.[0];
  }

  /** Whether the key was ours. */
  private key({ key, shiftKey, altKey }: KeyboardEvent): boolean {
    const { items, place } = this;
    const item = items[place];
    const isNew = item && item.insert.trim() !== this.word;
    if (item && (key === "ArrowDown" || key === "ArrowUp")) {
      this.show(items, (place + (key === "ArrowUp" ? items.length - 1 : 1)) % items.length);
    } else if (item && !shiftKey && (key === "Tab" || (key === "Enter" && isNew)))
      this.accept(item);
    else if (key === "Escape") item ? this.show([], 0) : tell({ type: "run", action: "stop" });
    else if (key === "Enter" && !shiftKey) this.submit(altKey);
    else if (key === "ArrowUp" && !this.box.value) this.set(this.sent.at(-1) ?? "");
    else return false;
    return true;
  }

  private accept({ insert }: Completion): void {
    const end = this.box.selectionStart;
    this.box.setRangeText(insert, end - (this.word?.length ?? 0), end, "end");
    this.show([], 0);
    this.changed();
  }

  private set(text: string): void {
    this.box.value = text;
    this.changed();
  }

  private changed(): void {
    host.setState({ draft: this.box.value });
    if (this.word) tell({ type: "complete", word: this.word });
    else this.show([], 0);
  }

  private show(items: Completion[], place: number): void {
    [this.items, this.place] = [items, place];
    const rows = items.map((item, index) => {
      const row = el("li", "", item.label, item.about && el("span", "dim", item.about));
      [row.id, row.role, row.ariaSelected] = [`item${index}`, "option", String(index === place)];
      row.addEventListener("mousedown", (event) => {
        event.preventDefault();
        this.accept(item);
      });
      return row;
    });
    this.menu.replaceChildren(...rows);
    this.box.setAttribute("aria-activedescendant", rows[place]?.id ?? "");
    rows[place]?.scrollIntoView({ block: "nearest" });
  }
}

function attach(file: File): void {
  const reader = new FileReader();
  reader.addEventListener("load", () =>
    tell({ type: "image", mediaType: file.type, data: String(reader.result).replace(/.*?,/, "") }),
  );
  reader.readAsDataURL(file);
}
