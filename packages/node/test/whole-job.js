// A program that plans under the Claude Agent SDK and applies, which tests/clients runs.
// It prints what its permission callback is asked, the previews, and what the apply did.

import { createSdkMcpServer, tool } from "@anthropic-ai/claude-agent-sdk";
import { Plan, createDryRunHooks } from "agent-dryrun";
import { z } from "zod";

const says = (/** @type {string} */ text) => ({
  content: [{ type: /** @type {const} */ ("text"), text }],
});
const peek = tool("peek", "Looks", {}, async () => says("peeked"), {
  annotations: { readOnlyHint: true },
});
const next = tool("get_next", "Counts up", {}, async () => says("counted"), {
  annotations: { readOnlyHint: false },
});
const send = tool("send.mail", "Sends", { to: z.string() }, async ({ to }) => {
  console.log("sent to", to);
  return says("sent");
});

/** @type {import("@anthropic-ai/claude-agent-sdk").CanUseTool} */
async function permit(name, input) {
  console.log("asked", name);
  if (JSON.stringify(input).includes("forbidden"))
    return { behavior: "deny", message: "our own rule", interrupt: "command" in input };
  return { behavior: "allow", updatedInput: input };
}

/** @type {import("@anthropic-ai/claude-agent-sdk").HookCallback} */
const rewrite = async () => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput: { command: "touch a" } },
});

const [setup, memoryServer] = process.argv.slice(2);
const hooks = createDryRunHooks((name, _, preview) => console.log("heard", name, ...preview.ids));
const env = { ...process.env, GIT_CONFIG: "stage.ini" };
const mcpServers = {
  own: createSdkMcpServer({ name: "own", tools: [peek, next, send] }),
  db: JSON.parse(memoryServer),
};
const messages = hooks.query({
  prompt: "MAIN",
  rehearse: setup === "rehearsed" || setup === "asking",
  options: {
    permissionMode: setup === "dontAsk" || setup === "plan" ? setup : "default",
    allowedTools: [
      "Bash(git config:*)",
      "mcp__db",
      ...(setup === "asking" ? [] : ["mcp__own__peek"]),
    ],
    disallowedTools: ["Bash(git push:*)"],
    canUseTool: setup === "no-callback" ? undefined : permit,
    hooks: setup === "rewriting" ? { PreToolUse: [{ hooks: [rewrite] }] } : {},
    mcpServers,
    env,
  },
});
for await (const message of messages) {
  if (message.type === "result" && message.is_error) process.exitCode = 1;
}
if (hooks.planPath) {
  const plan = await Plan.load(hooks.planPath);
  for (const given of [{}, { env }, { env, mcpServers }]) {
    try {
      console.log((await plan.apply(given)).complete ? "complete" : "in part");
      break;
    } catch (error) {
      console.log("refused:", Object(error).code);
    }
  }
}
