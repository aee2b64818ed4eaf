// Deciding a program's own calls, and reviewing, applying and undoing their plan.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { NotMade, Plan, createDryRunHooks, isWriteTool } from "agent-dryrun";

import { files } from "./project.js";

/** @import { DryRunHooks, HookSettings, Tool } from "agent-dryrun" */

const quiet = (/** @type {HookSettings} */ settings = {}) =>
  createDryRunHooks(() => {}, { reads: ["lookup"], ...settings });

/** @type {(hooks: DryRunHooks, file_path: string) => Promise<unknown>} */
const write = (hooks, file_path) => hooks.decide("Write", { file_path, content: "x" });

const planOf = async (/** @type {DryRunHooks} */ hooks) => (await hooks.plan()) ?? assert.fail();

function ownServers() {
  const pids = readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8").split(" ");
  const isServer = (/** @type {string} */ pid) =>
    readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("sdk\0serve");
  return pids.filter((pid) => pid && isServer(pid)).map(Number);
}

test("a tool is held unless it is known to read", async () => {
  const hooks = quiet();
  assert((await hooks.decide("lookup", {})).runs);
  assert((await hooks.decide("fetch", {}, { readOnly: true })).runs);
  for (const name of ["get_user", "Read", "constructor"])
    assert((await hooks.decide(name, {})).held);
  process.env.AGENT_MCP_WRITE_TOOLS = "lookup";
  assert((await hooks.decide("lookup", {})).held && hooks.isDryRun);
  process.env.AGENT_DRY_RUN = "off";
  assert((await hooks.decide("send", {})).runs && !hooks.isDryRun);
});

test("rejecting one call does not drop the later ones", async () => {
  const hooks = quiet();
  const calls = ["a", "b", "a"].map((to) => hooks.decide("email", { to }));
  assert.deepEqual(
    (await Promise.all(calls)).map((it) => it.preview?.ids),
    [[1], [2], [3]],
  );
  await write(hooks, "note");
  const plan = await Plan.load(hooks.planPath);
  assert.deepEqual(plan.changes.map((it) => it.summary).slice(2), [
    'Would call email with to: "a"',
    "create note",
  ]);
  assert(plan.concerns.some((it) => it.topic === "repeated"));
  assert.match(await plan.show("patch"), /^diff --git/);
  assert.deepEqual(await Plan.pathsIn(), [plan.path]);

  await assert.rejects(plan.apply(), { code: "cannot_call" });
  await assert.rejects(plan.apply({ accept: [4], expect: "0".repeat(64) }), { code: "changed" });
  await assert.rejects(plan.apply(Object({ accepted: [] })), TypeError);
  assert.deepEqual(files(), {});

  const tools = { email: async (/** @type {{ to: string }} */ { to }) => `sent to ${to}` };
  const result = await plan.apply({ accept: [2, 4], expect: plan.digest, tools });
  assert.deepEqual(
    [result.complete, result.results, files()],
    [true, { 2: "sent to b" }, { note: "x" }],
  );
  assert.equal((await plan.apply({ accept: [2, 4], tools })).run, null);
  assert.deepEqual([(await result.undo()).notUndone, files()], [[2], {}]);
});

test("a tool has its own preview and result, and can act as another", async () => {
  const hooks = quiet({
    tools: {
      open: { preview: ({ title }) => `Would open ${title}`, result: () => ({ number: 0 }) },
      load: { actsAs: ({ name }) => ["Read", { file_path: name }] },
    },
  });
  const { preview, result } = await hooks.decide("open", { title: "Bug" }, { id: "call" });
  assert.deepEqual(
    [`${preview}`, preview?.isRetry, result],
    ["Would open Bug", false, { number: 0 }],
  );
  await write(hooks, "a");
  const again = (await hooks.decide("open", { title: "Bug" }, { id: "call" })).preview;
  assert.deepEqual([again?.isRetry, again?.ids], [true, [1]]);
  assert.equal((await hooks.decide("load", { name: "a" })).result, "x");
  assert.match(String((await hooks.decide("load", null)).message), /NOT be recorded/);
});

test("a call that throws is made again only if it did nothing", async () => {
  for (const error of [new Error("no line"), new NotMade("no line")]) {
    const hooks = quiet();
    await hooks.decide("send", {});
    const plan = await planOf(hooks);
    const stopped = await plan.apply({ tools: { send: () => Promise.reject(error) } });
    assert.match(String(stopped.failure?.why), /no line/);
    assert.equal(
      (await plan.apply({ tools: { send: () => 1n } })).complete,
      error instanceof NotMade,
    );
  }
});

test("two users call tools at once, and each undoes their own", { timeout: 20_000 }, async () => {
  /** @type {((value: string) => void)[]} */
  const waiting = [];
  /** @type {string[]} */
  const undone = [];
  /** @type {Tool} */
  const send = {
    run: ({ user }) =>
      new Promise((resolve) => {
        if (waiting.push(() => resolve(`sent for ${user}`)) === 2) waiting.forEach((it) => it(""));
      }),
    undo: (_, result) => undone.push(result),
  };
  const applies = ["a", "b"].map(async (user) => {
    const hooks = quiet({ tools: { send } });
    await hooks.decide("send", { user });
    await write(hooks, user);
    return (await planOf(hooks)).apply();
  });
  const [first] = await Promise.all(applies);
  assert((await first.undo()).complete);
  assert.deepEqual([undone, files()], [["sent for a"], { b: "x" }]);
});

test("one process serves all hooks, and is started again", async () => {
  await quiet().decide("lookup", {});
  const pid = ownServers().at(-1);
  await Promise.all(Array.from({ length: 50 }, () => quiet().decide("lookup", {})));
  assert(!isWriteTool("Bash", { command: "ls" }) && ownServers().includes(Number(pid)));
  for (const ask of [
    () => !isWriteTool("Read", {}),
    async () => (await quiet().decide("lookup", {})).runs,
  ]) {
    // Node has not heard of its end when the next question comes.
    execFileSync("sh", ["-c", `kill -9 ${ownServers().join(" ")}; sleep 0.1`]);
    assert(await ask());
  }
});

test("a process that hangs holds the call", async () => {
  const hooks = quiet({ timeoutMs: 500 });
  await hooks.decide("lookup", {});
  process.kill(Number(ownServers().at(-1)), "SIGSTOP");
  assert.match(String((await hooks.decide("lookup", {})).message), /no answer in 500 ms/);
  assert((await hooks.decide("lookup", {})).runs);
});

test("each call is made by the tool that was offered with it, until the signal aborts", async () => {
  const [hooks, stop] = [quiet(), new AbortController()];
  for (const name of "abc") {
    const run = () => (name === "b" && stop.abort(), name);
    await hooks.decide("send", {}, { tool: { run } });
  }
  const stopped = await (await planOf(hooks)).apply({ signal: stop.signal });
  assert.deepEqual([stopped.complete, stopped.results], [false, { 1: "a", 2: "b" }]);
  assert.deepEqual((await (await planOf(hooks)).apply()).results, { 3: "c" });
});
