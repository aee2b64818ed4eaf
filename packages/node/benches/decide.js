// Times each function of the installed package against starting `true`, in turns: first as the
// process starts out, and then with 1 GiB in use.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { createDryRunHooks, isWriteTool } from "agent-dryrun";

const top = mkdtempSync(join(tmpdir(), "bench-"));
process.env.AGENT_DRY_RUN_HOME = join(top, "state");
mkdirSync(join(top, "project"));
process.chdir(join(top, "project"));

const hooks = createDryRunHooks(() => {}, { reads: ["lookup"] });
const cases = {
  true: () => spawnSync("true"),
  "decide: a read": () => hooks.decide("lookup", { name: "a" }),
  "decide: a shell read": () => hooks.decide("Bash", { command: "ls src | wc -l" }),
  isWriteTool: () => isWriteTool("Read", { file_path: "a" }),
  "decide: a held call": () => hooks.decide("send", { to: "a" }),
};

/** @param {number} blocks */
async function compare(blocks) {
  const rows = Object.entries(cases).map(([name, run]) => ({
    name,
    run,
    times: /** @type {number[]} */ ([]),
  }));
  for (let block = 0; block < blocks; block++) {
    for (const { run, times } of rows) {
      for (let round = 0; round < 10; round++) {
        const start = performance.now();
        await run();
        times.push(performance.now() - start);
      }
    }
  }
  const medians = rows.map(({ times }) => times.sort((a, b) => a - b)[times.length / 2]);
  for (const [at, { name }] of rows.entries())
    console.log(
      name.padEnd(24),
      medians[at].toFixed(3),
      "ms",
      `${(medians[at] / medians[0]).toFixed(3)}x`,
    );
}

await compare(100);
const ballast = Buffer.alloc(2 ** 30, 1);
console.log(`With ${ballast.length / 2 ** 30} GiB:`);
await compare(20);
rmSync(top, { recursive: true });
