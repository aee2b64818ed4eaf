// The Vercel AI SDK, with its fake model.

import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { anthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport as StdioTransport } from "@ai-sdk/mcp/mcp-stdio";
import { Plan, createDryRunHooks } from "agent-dryrun";
import { functions, guard } from "agent-dryrun/ai";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

import { files } from "./project.js";

/**
 * Plays one call in each turn, and returns what the model got for each.
 *
 * @param {import("ai").ToolSet} tools
 * @param {[string, object][]} steps
 */
async function play(tools, ...steps) {
  const calls = steps.map(([toolName, input], id) => ({
    type: "tool-call",
    toolCallId: `call${id}`,
    toolName,
    input: JSON.stringify(input),
  }));
  const model = new MockLanguageModelV3({
    doGenerate: async () =>
      Object({
        finishReason: { unified: calls.length ? "tool-calls" : "stop" },
        content: [calls.shift() ?? { type: "text", text: "Done" }],
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      }),
  });
  await generateText({ model, tools, prompt: "Go", stopWhen: stepCountIs(20) });
  const results = model.doGenerateCalls.at(-1)?.prompt.filter((it) => it.role === "tool") ?? [];
  return results.map((it) => JSON.stringify(Object(it.content[0]).output.value));
}

const quiet = () => createDryRunHooks(() => {}, { reads: ["lookup"] });

const lookup = tool({
  inputSchema: z.object({ name: z.string() }),
  async *execute({ name }) {
    yield "searching";
    yield `${name}@example.com`;
  },
});
const send = tool({
  inputSchema: z.object({
    to: z.string(),
    day: z.iso
      .date()
      .or(z.iso.datetime())
      .transform((it) => new Date(it)),
    euros: z.number().transform((it) => it * 100),
  }),
  async execute({ to, day, euros }) {
    writeFileSync(to, `${day.getUTCDate()} ${euros}`);
    return to;
  },
});
const post = tool({
  inputSchema: z.object({
    to: z.string(),
    day: z.iso
      .date()
      .or(z.iso.datetime())
      .transform((it) => new Date(it)),
  }),
  async execute({ to, day }) {
    writeFileSync(to, `${day.getUTCDate()}`);
    return to;
  },
});

test("an agent's own tools, through to undo", async () => {
  const hooks = quiet();
  const day = "2027-01-04";
  const said = await play(
    guard(hooks, { lookup, post, send }),
    ["lookup", { name: "a" }],
    ["post", { to: "a", day }],
    ["post", { to: "b", day }],
    ["post", { to: 1 }],
    ["send", { to: "c", day, euros: 1 }],
  );
  assert.deepEqual(
    said.map((it) => it.includes("Held")),
    [false, true, true, false, false],
  );
  assert.deepEqual([said[0], files()], ['"a@example.com"', {}]);
  assert.match(said[4], /cannot be kept as JSON/);

  const applied = await (
    await hooks.plan()
  )?.apply({ accept: [2], tools: { post: { undo: (_, name) => rmSync(name) } } });
  assert.deepEqual([applied?.complete, files()], [true, { b: "4" }]);
  assert.deepEqual([(await applied?.undo())?.complete, files()], [true, {}]);
  await (await Plan.load(hooks.planPath)).apply({ tools: functions({ post }) });
  assert.deepEqual(files(), { a: "4", b: "4" });
});

test("Anthropic's shell and text editor get verdicts and file actions", async () => {
  const hooks = quiet();
  const execute = async () => "ran";
  const tools = {
    bash: anthropic.tools.bash_20250124({ execute }),
    edit: anthropic.tools.textEditor_20250728({ execute }),
  };
  const said = await play(
    guard(hooks, Object(tools), { workspace: "." }),
    ["edit", { command: "create", path: "a", file_text: "one\n" }],
    ["edit", { command: "str_replace", path: "a", old_str: "one", new_str: "two" }],
    ["edit", { command: "insert", path: "a", insert_line: 1, insert_text: "three\n" }],
    ["edit", { command: "view", path: "a" }],
    ["bash", { command: "ls /" }],
    ["bash", { command: "cp a b" }],
  );
  assert.deepEqual([said[3], said[4], files()], ['"two\\nthree\\n"', '"ran"', {}]);
  const applied = await (await hooks.plan())?.apply();
  assert.deepEqual(files(), { a: "two\nthree\n", b: "two\nthree\n" });
  assert.deepEqual([(await applied?.undo())?.complete, files()], [true, {}]);
});

test("MCP tools go by their annotations", async (context) => {
  const hooks = quiet();
  const server = new URL(import.meta.resolve("@modelcontextprotocol/server-memory/dist/index.js"));
  const env = { MEMORY_FILE_PATH: `${process.cwd()}/memory` };
  const client = await createMCPClient({
    transport: new StdioTransport({ command: process.execPath, args: [server.pathname], env }),
  });
  context.after(() => client.close());
  const entities = [{ name: "Noted", entityType: "t", observations: [] }];
  const said = await play(
    guard(hooks, Object(await client.tools())),
    ["read_graph", {}],
    ["create_entities", { entities }],
  );
  assert.deepEqual([said.map((it) => it.includes("Held")), files()], [[false, true], {}]);
  assert((await (await hooks.plan())?.apply())?.complete);
  assert.match(files().memory, /Noted/);
});

test("a tool that runs elsewhere is refused unless it searches", () => {
  guard(quiet(), Object({ search: anthropic.tools.webSearch_20250305({}) }));
  for (const other of [
    anthropic.tools.codeExecution_20250825(),
    tool({ inputSchema: z.object({}) }),
  ])
    assert.throws(() => guard(quiet(), Object({ other })), { code: "unguarded" });
});

test("functions leaves out a tool whose context it is not given", async () => {
  const greet = tool({
    inputSchema: z.object({}),
    contextSchema: z.object({ user: z.string() }),
    execute: async (_input, { context }) => context.user,
  });
  assert.deepEqual(functions({ greet }), {});
  const given = functions({ greet }, { toolsContext: { greet: { user: "a" } } });
  assert.equal(await Object(given).greet({}), "a");
});
