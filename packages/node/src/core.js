// Asking the `dryrun` binary, which stays running between questions.

import { fileURLToPath } from "node:url";

import { DryRunError, NotSent, Process } from "./process.js";

const SHIPPED_BINARY = fileURLToPath(new URL("../bin/dryrun", import.meta.url));

// A question waits this long for a busy process before it starts another, up to a limit.
const PATIENCE_MS = 100;
const MAX_PROCESSES = 4;

/** The processes of one binary. There is one, unless a slow question keeps that busy. */
class Pool {
  #binary;
  /** @type {Process[]} */
  #idle = [];
  #busy = 0;
  /** @type {(() => void)[]} */
  #waiting = [];
  /** @type {WeakMap<Process, string>} The environment that each was started with. */
  #variables = new WeakMap();

  /** @param {string} binary */
  constructor(binary) {
    this.#binary = binary;
  }

  /** @type {(line: string, timeoutMs: number) => Promise<unknown>} */
  exchange = async (line, timeoutMs) => {
    if (this.#busy > 0 && this.#idle.length === 0) await this.#turn();
    else this.#busy++;
    let process;
    try {
      process = this.#take();
      return await process.exchange(line, timeoutMs).catch((error) => {
        if (!(error instanceof NotSent)) throw error;
        return (process = this.#start()).exchange(line, timeoutMs);
      });
    } catch (error) {
      // Its answer may yet come, and must not be taken for the next one's.
      process?.kill();
      throw error;
    } finally {
      if (process) this.#idle.push(process);
      const next = this.#waiting.shift();
      if (next) next();
      else this.#busy--;
    }
  };

  /** @type {(line: string, timeoutMs: number, isRetry?: boolean) => unknown} */
  exchangeSync = (line, timeoutMs, isRetry = false) => {
    const process = isRetry ? this.#start() : this.#take();
    try {
      const answer = process.exchangeSync(line, timeoutMs);
      this.#idle.push(process);
      return answer;
    } catch (error) {
      process.kill();
      if (isRetry || !(error instanceof NotSent)) throw error;
      return this.exchangeSync(line, timeoutMs, true);
    }
  };

  /** Resolves once the caller counts among the busy. */
  #turn() {
    return new Promise((resolve) => {
      const goOn = () => resolve(clearTimeout(timer));
      const timer = setTimeout(() => {
        if (this.#busy >= MAX_PROCESSES) return;
        this.#busy++;
        this.#waiting.splice(this.#waiting.indexOf(goOn), 1);
        goOn();
      }, PATIENCE_MS);
      this.#waiting.push(goOn);
    });
  }

  #take() {
    const now = variables();
    for (let process; (process = this.#idle.pop()); process.kill())
      if (!process.hasEnded && this.#variables.get(process) === now) return process;
    return this.#start();
  }

  #start() {
    const process = new Process(this.#binary, { background: true });
    this.#variables.set(process, variables());
    return process;
  }
}

const variables = () => JSON.stringify(process.env);

/** @type {Map<string, Pool>} */
const pools = new Map();

/** `dryrun sdk serve`. Whatever goes wrong with it is a `DryRunError`. */
export class Core {
  #pool;

  /** @param {{ binary?: string | undefined, timeoutMs?: number | undefined }} settings */
  constructor({ binary = SHIPPED_BINARY, timeoutMs = 30_000 } = {}) {
    if (!Number.isInteger(timeoutMs) || timeoutMs <= 0 || timeoutMs >= 2 ** 31)
      throw new RangeError(`timeoutMs must be a whole number from 1 to 2^31 - 1, not ${timeoutMs}`);
    this.timeoutMs = timeoutMs;
    this.binary = binary;
    this.#pool = pools.get(binary) ?? new Pool(binary);
    pools.set(binary, this.#pool);
  }

  /**
   * @param {string} verb
   * @param {unknown} about
   */
  async ask(verb, about) {
    return valueOf(await this.#pool.exchange(request(verb, about), this.timeoutMs));
  }

  /**
   * @param {string} verb
   * @param {unknown} about
   */
  askSync(verb, about) {
    return valueOf(this.#pool.exchangeSync(request(verb, about), this.timeoutMs));
  }

  /**
   * Has a process of its own do long work, and has `serve` answer what that asks.
   *
   * @param {string} verb
   * @param {unknown} about
   * @param {(question: never) => Promise<unknown>} serve
   */
  async run(verb, about, serve) {
    let line = request(verb, about);
    const process = new Process(this.binary);
    try {
      for (;;) {
        const answer = await process.exchange(line);
        if (!("ask" in answer)) return valueOf(answer);
        line = encode(await serve(/** @type {never} */ (answer)));
      }
    } finally {
      process.close();
    }
  }
}

/** @type {(verb: string, about: unknown) => string} */
const request = (verb, about) => encode([process.cwd(), { [verb]: about }]);

/** @param {unknown} message */
function encode(message) {
  try {
    const text = JSON.stringify(message);
    // A lone surrogate is no text to dryrun.
    if (!text.includes("\\ud")) return `${text}\n`;
    return `${JSON.stringify(message, (_key, value) => value?.toWellFormed?.() ?? value)}\n`;
  } catch (error) {
    throw new DryRunError(`the input is not JSON: ${Object(error).message}`);
  }
}

/** @param {unknown} answer */
function valueOf(answer) {
  const { ok, error = "dryrun's answer makes no sense", code } = Object(answer);
  if (ok === undefined) throw new DryRunError(error, code);
  return ok;
}

/** What to tell the model when dryrun cannot be asked. */
export function failed(/** @type {unknown} */ error) {
  return `[DRY-RUN] Not run, and it may NOT be recorded: ${Object(error).message}. Do not work around this. Stop and tell the user.`;
}
