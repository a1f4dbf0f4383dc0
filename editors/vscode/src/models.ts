/** The quick pick of a model, which also leads a user who has none to one that works. */
import * as vscode from "vscode";
import { type Vendor, VENDORS } from "./keys";
import { withoutIcons } from "./plain";
import type { Models } from "./protocol";
import type { Session } from "./session";

interface Item extends vscode.QuickPickItem {
  model?: string;
  /** The provider whose key to ask for. */
  vendor?: Vendor;
}

function itemsFor({ models, problems }: Models): Item[] {
  const reachable = models
    .filter(({ provider }) => provider !== "local")
    .map(({ provider, id, prices }) => ({
      model: `${provider}:${id}`,
      label: withoutIcons(`${provider}:${id}`),
      description: prices ? `$${prices.input} in, $${prices.output} out` : undefined,
    }));
  const keys = Object.entries(VENDORS).map(([vendor, { name }]) => ({
    vendor: vendor as Vendor,
    label: `$(key) Enter an ${name} API key`,
    detail: problems[vendor] && withoutIcons(problems[vendor]),
  }));
  const embedded = {
    model: "local",
    label: "$(chip) Use the embedded model",
    detail: "It needs no key, but is small and often wrong. Its first use downloads 3.4 GB.",
  };
  const separator = { label: "", kind: vscode.QuickPickItemKind.Separator };
  return [...reachable, separator, ...keys, embedded];
}

/** Let the user pick the session's model, or enter a key. Return whether they did. */
export async function pickModel(session: Session): Promise<boolean> {
  const cwd = session.details?.worktree?.origin ?? session.details?.cwd ?? session.folder;
  const items = session.link.request("model/list", { cwd }).then(itemsFor);
  const placeHolder = "Pick a model, or set one up. In the chat, /model names any other";
  const chosen = await vscode.window.showQuickPick(items, { placeHolder });
  if (chosen?.vendor) return enterKey(session, chosen.vendor);
  if (chosen) await session.call("session/configure", { model: chosen.model });
  return chosen !== undefined;
}

/** Ask for a provider's key, and move the session to that provider. Return whether there is one. */
async function enterKey(session: Session, provider: Vendor): Promise<boolean> {
  const { link } = session;
  const entered = await vscode.window.showInputBox({
    title: `${VENDORS[provider].name} API key`,
    prompt: "It is kept in VS Code's secret storage. Leave it empty to forget the one there.",
    password: true,
    ignoreFocusOut: true,
  });
  if (entered === undefined) return false;
  const key = entered.trim();
  await link.keys.save(provider, key);
  await link.keys.sendTo(await link.connect());
  if (key && session.details?.provider !== provider) {
    await session.call("session/configure", { provider });
  }
  return key !== "";
}
