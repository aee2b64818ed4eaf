// Runs a prompt under Claude Code as a dry run, and lists what it would have done.
//
// AGENT_MCP_WRITE_TOOLS=mcp__db__refresh node collect-previews.js "Tidy the docs" [--rehearse]

import { parseArgs } from "node:util";

import { createDryRunHooks } from "agent-dryrun";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { rehearse: { type: "boolean" } },
});

/** @type {string[]} */
const previews = [];
const hooks = createDryRunHooks((toolName, _toolInput, preview) => {
  previews.push(`${toolName}: ${preview}\n${preview.diff ?? ""}`);
});

const messages = hooks.query({
  prompt: positionals.join(" "),
  options: { permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true },
  rehearse: values.rehearse,
});
for await (const message of messages) {
  if (message.type === "result" && message.is_error) process.exitCode = 1;
}

process.stdout.write(previews.join(""));
if (hooks.planPath) console.log(`Next: dryrun apply ${hooks.planPath}`);
