// A plan: reviewing it, applying it and taking that back.

import { Servers } from "./claude/servers.js";
import { Core } from "./core.js";
import { DryRunError } from "./process.js";
import { Caller, combine } from "./tools.js";

/** @import * as Api from "./index.js" */
/** @import { Seen } from "./tools.js" */

/** The tools, servers and variables that a plan's hooks have seen.
 * @typedef {Pick<Api.ApplyOptions, "tools" | "mcpServers" | "env"> & { seen?: Seen | undefined }} Known */

/** @type {(core: Core, place: object, known: Known) => Promise<Plan>} */
export const load = async (core, place, known) =>
  new Plan(core, await core.ask("load", place), known);

/** @implements {Api.Plan} */
export class Plan {
  #core;
  #known;

  /** @type {typeof Api.Plan.load} */
  static async load(path, { project, binary } = {}) {
    if (!path) throw new DryRunError("there is no plan: nothing was held", "no_plan");
    return load(new Core({ binary }), { path, project }, {});
  }

  /** @type {typeof Api.Plan.pathsIn} */
  static pathsIn(project = ".", { binary } = {}) {
    return new Core({ binary }).ask("plans", project);
  }

  /**
   * @param {Core} core
   * @param {Omit<Api.Plan, "show" | "apply" | "undo" | "discard">} wire
   * @param {Known} known
   */
  constructor(core, wire, known) {
    this.#core = core;
    this.#known = known;
    this.id = wire.id;
    this.path = wire.path;
    this.project = wire.project;
    this.digest = wire.digest;
    this.open = wire.open;
    this.changes = wire.changes;
    this.concerns = wire.concerns;
  }

  /** @type {Api.Plan["show"]} */
  show(form = "text") {
    return this.#core.ask("show", [this.#place, form]);
  }

  /** @type {Api.Plan["apply"]} */
  async apply(options = {}) {
    const {
      accept,
      expect,
      tools: given,
      mcpServers,
      env,
      rerun = [],
      resume,
      signal,
      ...limits
    } = options;
    const { maxActions, allowOutside, allowUncountedDeletes, ...unknown } = limits;
    // A misspelled `accept` would apply everything.
    for (const name of Object.keys(unknown)) throw new TypeError(`apply has no option ${name}`);
    const ids = accept === undefined ? undefined : [...(accept ?? [null])];
    if (ids && !ids.every(Number.isInteger))
      throw new TypeError("accept must be a flat list of ids");
    signal?.throwIfAborted();
    const servers = new Servers(mcpServers ?? this.#known.mcpServers);
    const called = this.changes.filter((it) => it.kind === "tool").map((it) => it.subject);
    const tools = combine(servers.functions(called), given);
    const choices = {
      loaded: this.digest,
      accept: ids,
      expect,
      mcp_config: servers.config(),
      env: { ...this.#known.env, ...env },
      max_actions: maxActions,
      allow_outside: allowOutside,
      allow_uncounted_deletes: allowUncountedDeletes,
      resume,
      rerun: [...rerun],
    };
    const outcome = await this.#run("apply", choices, tools, signal);
    const undo = async () =>
      outcome.run === null ? outcome : this.#run("undo", { of_run: outcome.run }, tools);
    return { ...outcome, undo };
  }

  /** @type {Api.Plan["undo"]} */
  undo({ tools, rerun = [] } = {}) {
    return this.#run("undo", { rerun: [...rerun] }, tools);
  }

  async discard() {
    await this.#core.ask("discard", this.#place);
  }

  get #place() {
    return { path: this.path, project: this.project };
  }

  /**
   * @param {string} verb
   * @param {object} choices
   * @param {Api.Tools | undefined} given
   * @param {AbortSignal} [signal]
   * @returns {Promise<Api.Outcome>}
   */
  async #run(verb, choices, given, signal) {
    const caller = new Caller(
      combine(this.#known.tools, given),
      this.#known.seen ?? new Map(),
      signal,
    );
    const names = { callable: caller.namesWith("run"), reversible: caller.namesWith("undo") };
    const about = [this.#place, { ...choices, ...names }];
    const { not_undone, ...outcome } = await this.#core.run(verb, about, caller.serve);
    return { ...outcome, notUndone: not_undone };
  }
}
