// Gives each test a home and a project of its own.

import { mkdirSync, mkdtempSync, readFileSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, beforeEach } from "node:test";

const top = realpathSync(mkdtempSync(join(tmpdir(), "agent-dryrun-test-")));
after(() => rmSync(top, { recursive: true }));
beforeEach(() => {
  const home = mkdtempSync(join(top, "home-"));
  process.env = { HOME: home, PATH: process.env.PATH };
  mkdirSync(join(home, "project"));
  process.chdir(join(home, "project"));
});

/** The content of each file at the top of the project. */
export const files = () =>
  Object.fromEntries(readdirSync(".").map((name) => [name, readFileSync(name, "utf8")]));
