// An agent in one of several set-ups, which tests/clients runs against the scripted model.
// It prints each preview's tool, and then the plan's path.

import { setTimeout } from "node:timers/promises";

import { query } from "@anthropic-ai/claude-agent-sdk";
import { createDryRunHooks } from "agent-dryrun";

/** @import { HookCallback, Options } from "@anthropic-ai/claude-agent-sdk" */

/** @param {string} toolName */
const hears = (toolName) => console.log("heard", toolName);

/** @param {string} toolName */
function fails(toolName) {
  hears(toolName);
  if (toolName === "Write") throw new Error("thrown");
  return toolName === "Edit" ? Promise.reject() : new Promise(() => {});
}

/** @type {HookCallback} */
async function ownHook(payload) {
  if ("tool_name" in payload) console.log("own hook", payload.tool_name);
  return {};
}

/** What follows `=>` in a command. The content of a Write says where it goes instead. */
function rewrite(/** @type {unknown} */ input) {
  const { command, content } = Object(input);
  if (command) return { command: command.split("=>")[1] };
  return { file_path: content.split("=>").at(-1), content: "moved" };
}

/** @type {HookCallback} Slower than dryrun. It denies `… denied`, and rewrites the rest. */
async function guard(payload) {
  const { tool_input } = Object(payload);
  await setTimeout(tool_input.command === "touch slow" ? 5000 : 300);
  const hookEventName = "PreToolUse";
  if (tool_input.command?.endsWith("denied"))
    return {
      hookSpecificOutput: {
        hookEventName,
        permissionDecision: "deny",
        permissionDecisionReason: "our own rule",
      },
    };
  if (JSON.stringify(tool_input).includes("# ask"))
    return { hookSpecificOutput: { hookEventName, permissionDecision: "ask" } };
  return { hookSpecificOutput: { hookEventName, updatedInput: rewrite(tool_input) } };
}

const [setup, binary] = process.argv.slice(2);
const hooks = createDryRunHooks(setup === "failing" ? fails : hears, { timeoutMs: 3000, binary });

/** @type {Options} */
const bypass = { permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true };
/** @type {Options} */
const guarded = {
  permissionMode: "default",
  hooks: { PreToolUse: [{ matcher: "Bash|Write", hooks: [guard], timeout: 3 }] },
  canUseTool: async (_tool, input) => ({
    behavior: "allow",
    updatedInput: JSON.stringify(input).includes("=>") ? rewrite(input) : input,
  }),
};
/** @type {Record<string, () => Options>} */
const setups = {
  hooks: () => ({ ...bypass, hooks }),
  failing: () => ({ ...bypass, hooks }),
  "own-options": () =>
    hooks.addTo({
      ...bypass,
      hooks: { PreToolUse: [{ matcher: "Write", hooks: [ownHook] }] },
      plugins: [{ type: "local", path: "../plugin" }],
      // This takes the place of the whole environment, so the plugin has no state folder in it.
      env: {
        ...process.env,
        AGENT_DRY_RUN_HOME: undefined,
        AGENT_MCP_WRITE_TOOLS: "read_graph",
        GREETING: "hello",
      },
    }),
  guarded: () => hooks.addTo(guarded),
  "guarded-rehearsal": () => hooks.addTo(guarded, { rehearse: true }),
  "late-variables": () => ({
    ...hooks.addTo(bypass),
    env: { ...process.env, AGENT_MCP_WRITE_TOOLS: "read_graph" },
  }),
  rehearsed: () => hooks.addTo(bypass, { rehearse: true }),
  off: () =>
    hooks.addTo({ ...bypass, env: { ...process.env, AGENT_DRY_RUN: "off" } }, { rehearse: true }),
  "no-view": () => ({
    ...hooks.addTo(bypass, { rehearse: true }),
    spawnClaudeCodeProcess: undefined,
  }),
};

for await (const message of query({ prompt: "MAIN", options: setups[setup]() })) {
  if (message.type === "result" && message.is_error) process.exitCode = 1;
}
console.log(hooks.planPath ?? "no plan");
