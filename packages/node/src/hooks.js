// The hooks: a call in, a decision out.

import { randomUUID } from "node:crypto";
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { resolve } from "node:path";

import { ClaudeHooks, EVENTS } from "./claude/index.js";
import { Core, failed } from "./core.js";
import { load } from "./plan.js";
import { Preview } from "./preview.js";
import { DryRunError } from "./process.js";
import { combine } from "./tools.js";

/** @import * as Api from "./index.js" */

/** @type {Api.OnDryRun} */
const printPreview = (_toolName, _toolInput, preview) => console.error(`[DRY-RUN] ${preview}`);

/** @type {typeof Api.createDryRunHooks} */
export const createDryRunHooks = (onDryRun = printPreview, settings = {}) => {
  const { project, reads = [] } = settings;
  if (typeof onDryRun !== "function") throw new TypeError("onDryRun must be a function");
  if (!Array.isArray(reads) || reads.some((it) => typeof it !== "string"))
    throw new TypeError("reads must be an array of names");
  if (project && !statSync(project, { throwIfNoEntry: false })?.isDirectory())
    throw new DryRunError(`the project ${project} is not a folder`);
  const core = new Core(settings);
  try {
    if (core.binary.includes("/")) accessSync(core.binary, constants.X_OK);
    else core.askSync("is_write", ["", null]);
  } catch (error) {
    throw new DryRunError(`cannot start dryrun: ${Object(error).message}`);
  }
  return /** @type {DryRunHooks & Api.ClaudeEvents} */ (new DryRunHooks(core, onDryRun, settings));
};

/** Its only own properties are events, since Claude's SDK takes each for one. */
class DryRunHooks {
  #core;
  #onDryRun;
  #setup;
  #tools;
  #claude;
  /** @type {string | undefined} */
  #planPath;
  /** @type {Map<string, import("./tools.js").Seen>} For each plan. */
  #seenTools = new Map();
  /** @type {Record<string, string | undefined>} */
  #seenEnv = {};
  /** @type {Promise<unknown>} */
  #lastAnswer = Promise.resolve();
  /** @type {Promise<unknown>} */
  #lastDelivery = Promise.resolve();

  /**
   * @param {Core} core
   * @param {Api.OnDryRun} onDryRun
   * @param {Api.HookSettings} settings
   */
  constructor(core, onDryRun, { project, reads = [], tools }) {
    this.#core = core;
    this.#onDryRun = onDryRun;
    this.#tools = combine(tools);
    this.#setup = {
      conversation: randomUUID(),
      project: resolve(project ?? "."),
      reads: [...reads],
    };
    const folder = project && this.#setup.project;
    this.#claude = new ClaudeHooks(core, this.#setup, folder, (...it) => this.#deliver(...it));
    for (const event of EVENTS) {
      const get = () => this.#claude.alone[event];
      Object.defineProperty(this, event, { enumerable: true, get });
    }
  }

  get project() {
    return this.#setup.project;
  }

  get reads() {
    return [...this.#setup.reads];
  }

  get isDryRun() {
    return this.#core.askSync("is_dry_run", this.#setup) !== false;
  }

  get planPath() {
    return this.#claude.planPath ?? this.#planPath;
  }

  async plan() {
    const path = this.planPath;
    const env = { ...this.#seenEnv, ...this.#claude.variables };
    if (!path || !existsSync(path)) return undefined;
    const [tools, seen] = [this.#tools, this.#seenTools.get(path)];
    return load(this.#core, { path }, { tools, seen, env, mcpServers: this.#claude.servers });
  }

  /** @type {Api.DryRunHooks["decide"]} */
  async decide(name, input, { id, readOnly, invalid, tool: offered, cwd, env } = {}) {
    try {
      const tool = { ...offered, ...this.#tools[name] };
      const call = {
        tool: name,
        input: input ?? null,
        id,
        read_only: readOnly,
        invalid,
        folder: cwd,
        summary: invalid ? undefined : tool.preview?.(input),
        is_reversible: Boolean(tool.undo),
        acts_as: invalid ? undefined : tool.actsAs?.(input),
        ...(env && { variables: env, has_only_variables: true }),
      };
      // One at a time, so that the plan has the calls in the order in which they were made.
      const asked = this.#lastAnswer.then(() => this.#core.ask("decide", [this.#setup, call]));
      this.#lastAnswer = asked.catch(() => {});
      const reply = await asked;
      const message = reply.message ?? undefined;
      if (reply.runs === true) return { runs: true, held: false, message };

      Object.assign(this.#seenEnv, env);
      const preview = reply.preview ? new Preview(reply.preview) : undefined;
      if (preview?.planPath) {
        this.#planPath = preview.planPath;
        this.#claude.forgetPlan();
        const seen = this.#seenTools.get(preview.planPath) ?? new Map();
        this.#seenTools.set(preview.planPath, seen);
        if (offered && !preview.isRetry)
          for (const id of preview.ids) seen.set(id, [name, offered]);
      }
      if (preview && reply.is_news)
        await (this.#lastDelivery = this.#lastDelivery.then(() =>
          this.#deliver(name, Object(input), preview),
        ));
      const result = reply.held && tool.result ? await tool.result(input) : message;
      return { runs: false, held: reply.held, message, preview, result };
    } catch (error) {
      console.error("dryrun failed on a call to %s: %s", name, Object(error).message);
      return { runs: false, held: false, message: failed(error), result: failed(error) };
    }
  }

  /** @type {Api.DryRunHooks["look"]} */
  async look(path) {
    return (await this.#core.ask("look", [this.#setup, path])) ?? undefined;
  }

  /** @type {Api.DryRunHooks["query"]} */
  query({ prompt, options = {}, rehearse = false }) {
    return this.#claude.query(prompt, options, rehearse);
  }

  /** @type {Api.DryRunHooks["addTo"]} */
  addTo(options = {}, { rehearse = false } = {}) {
    return this.#claude.addTo(options, { rehearse });
  }

  /** @type {(...report: Parameters<Api.OnDryRun>) => Promise<void>} */
  #deliver = async (toolName, toolInput, preview) => {
    let timer;
    const timedOut = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Error("it timed out")), this.#core.timeoutMs);
    });
    try {
      await Promise.race([this.#onDryRun(toolName, toolInput, preview), timedOut]);
    } catch (error) {
      console.error("onDryRun failed on this: %s\n", preview.summary, error);
    } finally {
      clearTimeout(timer);
    }
  };
}
