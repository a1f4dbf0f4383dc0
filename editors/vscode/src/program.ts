/** Finds the `tadka` command, which an editor that is started from the desktop may not have on PATH. */
import { homedir } from "node:os";
import { delimiter } from "node:path";
import * as vscode from "vscode";
import { findFile } from "./files";

/** Where uv, pipx, pip and Homebrew put commands. */
const USUAL_FOLDERS = [`${homedir()}/.local/bin`, "/opt/homebrew/bin", "/usr/local/bin"];

/** Return the command's whole path or, if it can't be found, its name as the settings have it. */
export async function findProgram(): Promise<string> {
  const name = vscode.workspace.getConfiguration("tadka").get("path", "") || "tadka";
  const onPath = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  for (const folder of [...onPath, ...USUAL_FOLDERS]) {
    const found = await findFile(folder, name);
    if (found) return found;
  }
  return name;
}
