/** Keeps a user's or a model's text from being drawn as VS Code's own markup. */

/** For a quick pick, which turns `$(name)` into an icon. */
export const withoutIcons = (text: string) => text.replaceAll("$(", "\\$(");

/** For a notification, which turns a Markdown link into a button that may run a command. */
export const withoutLinks = (text: string) => text.replaceAll("](", "] (");
