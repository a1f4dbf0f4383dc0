/** Registers commands so that none fails in silence. */
import * as vscode from "vscode";

export type Report = (error: unknown) => void;

/** Register each function as the command `tadka.NAME`, and pass what it throws to `report`. */
export function registerCommands(
  commands: Record<string, (...values: never[]) => unknown>,
  report: Report,
): vscode.Disposable {
  const registered = Object.entries(commands).map(([name, run]) =>
    vscode.commands.registerCommand(`tadka.${name}`, async (...values: never[]) => {
      try {
        await run(...values);
      } catch (error) {
        report(error);
      }
    }),
  );
  return vscode.Disposable.from(...registered);
}
