// The hooks for the Claude Agent SDK, with this file in the SDK's place.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { format } from "node:util";

import { DryRunError, createDryRunHooks, formatPreview, isWriteTool } from "agent-dryrun";

import "./project.js";

/** @import { Options } from "@anthropic-ai/claude-agent-sdk" */

/**
 * The hook's decision, which is `undefined` for a call that runs.
 *
 * @param {Options["hooks"]} hooks
 * @param {string} tool_name
 * @param {unknown} tool_input
 */
async function send(hooks, tool_name, tool_input) {
  const where = { cwd: process.cwd(), session_id: "", transcript_path: "", tool_use_id: "" };
  const output = await hooks?.PreToolUse?.at(-1)?.hooks[0](
    { hook_event_name: "PreToolUse", tool_name, tool_input, ...where },
    undefined,
    new AbortController(),
  );
  return Object(output).hookSpecificOutput?.permissionDecision;
}

test("isWriteTool", () => {
  assert(isWriteTool("Bash", { command: "rm -r build" }));
  assert(isWriteTool("Unknown", undefined));
  assert(!isWriteTool("Bash", { command: "git status" }));
  assert(!isWriteTool("mcp__db__get_lock", {}));
  process.env.AGENT_MCP_WRITE_TOOLS = "mcp__db__get_*";
  assert(isWriteTool("mcp__db__get_lock", {}));
});

test("a preview prints as its summary, and its text stays text", () => {
  const preview = formatPreview("Write", { file_path: "é\n.txt", content: "\x1b[2J\n" });
  assert.deepEqual([`${preview}`, format(preview)], [preview.summary, preview.summary]);
  assert.match(preview.summary, /^Would create .*$/);
  assert.deepEqual(preview.targets, [join(process.cwd(), "é\n.txt")]);
  assert.equal(preview.diff?.includes("\x1b"), false);
  assert(preview.rawDiff?.endsWith("+\x1b[2J\n"));
  assert.equal(formatPreview("Bash", { command: "git push" }).diff, undefined);
});

test("concurrent calls reach an async callback once each, in the plan's order", async () => {
  /** @type {unknown[]} */
  const heard = [];
  const hooks = createDryRunHooks(async (_toolName, toolInput) => {
    await setTimeout(10 * (heard.length % 2));
    heard.push(toolInput.file_path);
  });
  assert.equal(hooks.planPath, undefined);
  const names = Array.from({ length: 20 }, (_, n) => `${n}.txt`);
  const writes = names.map((file_path) => send(hooks, "Write", { file_path, content: "" }));
  assert.deepEqual(new Set(await Promise.all(writes)), new Set(["deny"]));
  assert.equal(await send(hooks, "Bash", { command: "ls" }), undefined);

  const planned = readFileSync(String(hooks.planPath), "utf8").matchAll(/"file_path":"(.*?)"/g);
  assert.deepEqual([heard, Array.from(planned, ([, name]) => name)], [names, names]);
  assert.deepEqual(readdirSync("."), []);
});

test("a large write arrives whole", async () => {
  const content = "é line\n".repeat(500_000);
  let heard;
  const hooks = createDryRunHooks((_toolName, toolInput) => (heard = toolInput.content));
  assert.equal(await send(hooks, "Write", { file_path: "big.txt", content }), "deny");
  assert(heard === content);
});

test("variables that are set after the hooks are made count", async () => {
  const hooks = createDryRunHooks(() => {});
  process.env.AGENT_MCP_WRITE_TOOLS = "get_lock";
  assert.equal(await send(hooks, "mcp__db__get_lock", {}), "deny");
  process.env.AGENT_DRY_RUN = "off";
  assert.equal(await send(hooks, "mcp__db__get_lock", {}), undefined);
});

test("options are copied, and get the hooks once", () => {
  const hooks = createDryRunHooks();
  const added = hooks.addTo(Object.freeze({ hooks }));
  assert.deepEqual([added.hooks?.PreToolUse?.length, added.plugins?.length], [1, 1]);
  assert(Object.values(hooks).every((matchers) => matchers.length === 1));
});

test("options that switch hooks off are refused", () => {
  const env = { CLAUDE_CODE_SIMPLE: "1" };
  for (const options of [{ extraArgs: { bare: null } }, { env }, { settings: { env } }]) {
    assert.throws(() => createDryRunHooks().addTo(options), /hooks off/);
  }
});

test("a missing binary is an error at once", () => {
  assert.throws(() => createDryRunHooks(undefined, { binary: "no-such-dryrun" }), DryRunError);
});
