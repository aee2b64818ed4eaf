// Asking the `dryrun` binary.

import { execFile, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const SHIPPED_BINARY = fileURLToPath(new URL("../bin/dryrun", import.meta.url));

export class DryRunError extends Error {
  name = "DryRunError";
}

/** `dryrun sdk`. Whatever goes wrong with it is a `DryRunError`. */
export class Core {
  #binary;
  #options;

  /** @param {import("./index.js").HookSettings} settings */
  constructor({ binary = SHIPPED_BINARY, timeoutMs = 30_000 } = {}) {
    if (!Number.isInteger(timeoutMs) || timeoutMs <= 0 || timeoutMs >= 2 ** 31)
      throw new RangeError(`timeoutMs must be a whole number from 1 to 2^31 - 1, not ${timeoutMs}`);
    this.timeoutMs = timeoutMs;
    this.#binary = binary;
    this.#options = /** @type {const} */ ({
      encoding: "utf8",
      killSignal: "SIGKILL",
      maxBuffer: Infinity,
      timeout: timeoutMs,
    });
  }

  /**
   * @param {string[]} words
   * @param {unknown} about
   */
  ask(words, about) {
    const options = { ...this.#options, input: encode(about) };
    const { error, status, signal, stdout, stderr } = spawnSync(
      this.#binary,
      ["sdk", ...words],
      options,
    );
    return answerOf(
      error?.message ?? (status === 0 ? null : `it ended with ${signal ?? status}`),
      stdout,
      stderr,
    );
  }

  /**
   * @param {string[]} words
   * @param {unknown} about
   */
  async askAsync(words, about) {
    /** @type {Parameters<typeof answerOf>} */
    const outcome = await new Promise((resolve) => {
      const child = execFile(
        this.#binary,
        ["sdk", ...words],
        this.#options,
        (error, stdout, stderr) => {
          const ended = error?.killed
            ? "it gave no answer in time"
            : `it ended with ${error?.signal ?? error?.code}`;
          resolve([error && ended, stdout, stderr]);
        },
      );
      // How it ended says more than the pipe that it left.
      child.stdin?.on("error", () => {}).end(encode(about));
    });
    return answerOf(...outcome);
  }
}

/** A lone surrogate is no text to dryrun. */
const encode = (/** @type {unknown} */ about) =>
  JSON.stringify(about, (_key, value) => value?.toWellFormed?.() ?? value);

/**
 * @param {string | null} failure
 * @param {string} stdout
 * @param {string | undefined} stderr
 */
function answerOf(failure, stdout, stderr) {
  if (failure) {
    throw new DryRunError(
      stderr?.trim().replace(/^Error: /, "") || `cannot ask dryrun: ${failure}`,
    );
  }
  try {
    return JSON.parse(stdout);
  } catch (cause) {
    throw new DryRunError("dryrun's answer is not JSON", { cause });
  }
}
