// One `dryrun sdk serve`, which answers each line of JSON with one.

import { spawn } from "node:child_process";
import { readSync, writeSync } from "node:fs";

/** @import { Socket } from "node:net" */

export class DryRunError extends Error {
  name = "DryRunError";

  constructor(/** @type {string} */ message, code = "failed") {
    super(message);
    this.code = code;
  }
}

/** The process had ended before it got the line, which can be sent to another. */
export class NotSent extends DryRunError {}

const LINE_FEED = 10;
const ENDED = "dryrun has ended, or has given no answer";
const chunk = Buffer.allocUnsafe(1 << 16);
const pause = new Int32Array(new SharedArrayBuffer(4));

export class Process {
  #child;
  /** @type {Buffer[]} */
  #chunks = [];
  /** @type {((outcome: Buffer | Error) => void) | undefined} */
  #settle;
  hasEnded = false;

  /** A `background` one outlasts a Ctrl-C that the program survives, and never keeps it alive. */
  constructor(/** @type {string} */ binary, { background = false } = {}) {
    const child = spawn(binary, ["sdk", "serve"], {
      stdio: ["pipe", "pipe", "inherit"],
      detached: background,
    });
    this.#child = child;
    const end = (/** @type {Error} */ error) => {
      this.hasEnded = true;
      this.#settle?.(error);
    };
    child.on("error", (error) => end(new DryRunError(`cannot start dryrun: ${error.message}`)));
    if (!child.pid) throw new DryRunError(`cannot start dryrun: ${binary} does not run`);
    child.stdin.on("error", (error) => end(asDryRunError(error)));
    child.stdout.on("close", () => end(new DryRunError(ENDED)));
    child.stdout.on("data", (/** @type {Buffer} */ data) => {
      this.#chunks.push(data);
      if (data.at(-1) === LINE_FEED) this.#settle?.(Buffer.concat(this.#chunks.splice(0)));
    });
    if (background)
      for (const part of [child, child.stdin, child.stdout]) /** @type {Socket} */ (part).unref();
  }

  /**
   * @param {string} line
   * @param {number} [timeoutMs]
   */
  async exchange(line, timeoutMs) {
    if (this.hasEnded) throw new NotSent(ENDED);
    const timer = timeoutMs && setTimeout(() => this.#settle?.(tooSlow(timeoutMs)), timeoutMs);
    const outcome = await new Promise((settle) => {
      this.#settle = settle;
      this.#child.stdin.write(line);
    });
    clearTimeout(timer);
    if (outcome instanceof Error) throw outcome;
    return parse(outcome);
  }

  /**
   * @param {string} line
   * @param {number} timeoutMs
   */
  exchangeSync(line, timeoutMs) {
    // Node has no blocking way to a child that stays, but for the descriptors of its pipes.
    const [input, output] = [this.#child.stdin, this.#child.stdout].map(
      (it) => Object(it)._handle.fd,
    );
    const start = performance.now();
    const whenReady = (/** @type {() => number} */ attempt) => {
      for (;;) {
        try {
          return attempt();
        } catch (error) {
          if (Object(error).code !== "EAGAIN") throw asDryRunError(error);
          const waited = performance.now() - start;
          if (waited > timeoutMs) throw tooSlow(timeoutMs);
          Atomics.wait(pause, 0, 0, Math.min(waited / 8, 1));
        }
      }
    };
    const bytes = Buffer.from(line);
    for (let sent = 0; sent < bytes.length;) sent += whenReady(() => writeSync(input, bytes, sent));
    const chunks = [];
    do {
      const length = whenReady(() => readSync(output, chunk));
      if (length === 0) throw new DryRunError(ENDED);
      chunks.push(Buffer.from(chunk.subarray(0, length)));
    } while (chunks.at(-1)?.at(-1) !== LINE_FEED);
    return parse(Buffer.concat(chunks));
  }

  /** Lets it end by itself. */
  close() {
    this.#child.stdin.end();
  }

  kill() {
    this.hasEnded = true;
    this.#child.kill("SIGKILL");
  }
}

/** @param {unknown} error */
function asDryRunError(error) {
  return Object(error).code === "EPIPE" ? new NotSent(ENDED) : new DryRunError(ENDED);
}

/** @param {number} timeoutMs */
function tooSlow(timeoutMs) {
  return new DryRunError(`dryrun gave no answer in ${timeoutMs} ms`);
}

/** @param {Buffer} line */
function parse(line) {
  try {
    const answer = JSON.parse(line.toString());
    if (["ok", "error", "ask"].some((key) => key in answer)) return answer;
  } catch {
    // It makes no more sense than any other answer.
  }
  throw new DryRunError("dryrun gave no answer that can be read");
}
