// Prompts the daemon, prints the reply as it comes, and approves edits but no commands.
// Usage: npm ci && node client.mjs PROMPT
import { spawn } from "node:child_process";
import { createMessageConnection } from "vscode-jsonrpc/node";

const relay = spawn("tadka", ["serve", "--stdio"], { stdio: ["pipe", "pipe", "inherit"] });
const daemon = createMessageConnection(relay.stdout, relay.stdin);

daemon.onNotification("session/event", (event) => {
  if (event.rootSessionId) return; // A sub-agent's. Its questions come as the session's own.
  if (event.type === "delta" && event.kind === "text") process.stdout.write(event.text);
  if (event.type === "question") {
    const { sessionId, questionId, tool } = event;
    const answer = ["edit", "write"].includes(tool)
      ? { option: "once" }
      : { option: "deny", text: "Only edit files." };
    daemon.sendRequest("session/answer", { sessionId, questionId, ...answer }).catch(console.error);
  }
});
daemon.listen();

await daemon.sendRequest("initialize", { capabilities: {}, initializationOptions: { protocol: 1 } });
const { sessionId } = await daemon.sendRequest("session/new", { cwd: process.cwd() });
const { runId } = await daemon.sendRequest("session/prompt", { sessionId, text: process.argv[2] });
const { status } = await daemon.sendRequest("run/wait", { sessionId, runId });
console.log(`\n[${status}]`);
relay.stdin.end();
