// A plan: reviewing it, applying it and taking that back.

import { Servers } from "./claude/servers.js";
import { Core } from "./core.js";
import { DryRunError } from "./process.js";
import { combine, serve } from "./tools.js";

/** @import * as Api from "./index.js" */

/** The tools, servers and variables that a plan's hooks have seen.
 * @typedef {Pick<Api.ApplyOptions, "tools" | "mcpServers" | "env">} Known */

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
      ...limits
    } = options;
    const { maxActions, allowOutside, allowUncountedDeletes, ...unknown } = limits;
    // A misspelled `accept` would apply everything.
    for (const name of Object.keys(unknown)) throw new TypeError(`apply has no option ${name}`);
    if (accept === null) throw new TypeError("accept must be a list of ids");
    const servers = new Servers(mcpServers ?? this.#known.mcpServers);
    const called = this.changes.filter((it) => it.kind === "tool").map((it) => it.subject);
    const tools = combine(servers.functions(called), given);
    const choices = {
      loaded: this.digest,
      accept: accept && [...accept],
      expect,
      mcp_config: servers.config(),
      env: { ...this.#known.env, ...env },
      max_actions: maxActions,
      allow_outside: allowOutside,
      allow_uncounted_deletes: allowUncountedDeletes,
      resume,
      rerun: [...rerun],
    };
    const outcome = await this.#run("apply", choices, tools);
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
   * @returns {Promise<Api.Outcome>}
   */
  async #run(verb, choices, given) {
    const tools = combine(this.#known.tools, given);
    const callable = Object.keys(tools).filter((name) => tools[name].run);
    const reversible = Object.keys(tools).filter((name) => tools[name].undo);
    const about = [this.#place, { ...choices, callable, reversible }];
    const { not_undone, ...outcome } = await this.#core.run(verb, about, (it) => serve(tools, it));
    return { ...outcome, notUndone: not_undone };
  }
}
