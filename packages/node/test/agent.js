// An agent in one of several set-ups, which tests/clients runs against the scripted model.
// It prints each preview's tool, and then the plan's path.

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

const [setup, binary] = process.argv.slice(2);
const hooks = createDryRunHooks(setup === "failing" ? fails : hears, { timeoutMs: 3000, binary });

/** @type {Options} */
const bypass = { permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true };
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
