/** The API keys that were entered in the editor. They reach the daemon as this client's variables. */
import type * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

/** The providers whose key can be entered: each one's name, and how its variables begin. */
export const VENDORS = {
  anthropic: { name: "Anthropic", prefix: "ANTHROPIC" },
  openai: { name: "OpenAI", prefix: "OPENAI" },
};
export type Vendor = keyof typeof VENDORS;

/** Return the name that a key is kept under. It has the server's URL, so no other gets the key. */
const secretName = (prefix: string) => `${prefix} ${process.env[`${prefix}_BASE_URL`] ?? ""}`;

export class Keys {
  constructor(private readonly secrets: vscode.SecretStorage) {}

  /** Keep a provider's key. An empty one forgets it. */
  async save(vendor: Vendor, key: string): Promise<void> {
    const name = secretName(VENDORS[vendor].prefix);
    await (key ? this.secrets.store(name, key) : this.secrets.delete(name));
  }

  /** Send the environment for this client's runs: the editor's own, with the keys laid over it. */
  async sendTo(client: LanguageClient): Promise<void> {
    const env = { ...process.env };
    for (const { prefix } of Object.values(VENDORS)) {
      // A keychain that stays locked must not keep the editor from connecting.
      const key = await this.secrets.get(secretName(prefix)).then(undefined, () => undefined);
      if (key) env[`${prefix}_API_KEY`] = key;
    }
    await client.sendNotification("client/environment", { env, umask: process.umask() });
  }
}
