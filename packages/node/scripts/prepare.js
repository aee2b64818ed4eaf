// Puts the binary for this machine, the licences and the manual where `npm pack` finds them.
import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";

const profile = process.env.DRYRUN_CARGO_PROFILE ?? "release";
const messages = execFileSync(
  "cargo",
  [
    "build",
    "--locked",
    "-p",
    "dryrun",
    "--profile",
    profile,
    "--message-format=json-render-diagnostics",
  ],
  { encoding: "utf8", maxBuffer: Infinity, stdio: ["ignore", "pipe", "inherit"] },
);
const { executable } = messages
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .findLast((message) => message.executable);

cpSync(executable, "bin/dryrun");
for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) cpSync(`../../${name}`, name);
cpSync("../../docs/node.md", "README.md");
