// The hooks under the Claude Agent SDK, which only `query` imports.

import { spawn } from "node:child_process";
import { existsSync, readlinkSync, rmSync } from "node:fs";
import { join } from "node:path";

import { DryRunError } from "../process.js";
import { OwnHooks } from "./own-hooks.js";
import { Servers } from "./servers.js";
import { folderOf, ourHooks, Session } from "./session.js";

/** @import { HookCallbackMatcher, Options, Query } from "@anthropic-ai/claude-agent-sdk" */
/** @import { Core } from "../core.js" */
/** @import { Deliver } from "./session.js" */

/** @typedef {Record<string, HookCallbackMatcher[]>} Hooks */

export const EVENTS = [
  "PreToolUse",
  "PreSkillShellCommand",
  "UserPromptSubmit",
  "SubagentStart",
  "PostToolBatch",
  "Stop",
];

const FILE_TOOLS = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

export class ClaudeHooks {
  #core;
  #setup;
  #cwd;
  #deliver;
  /** @type {string | undefined} */
  #planLink;
  /** @type {Hooks | undefined} */
  #alone;
  /** @type {Record<string, string>} */
  variables = {};
  /** @type {NonNullable<Options["mcpServers"]>} */
  servers = {};

  /**
   * @param {Core} core
   * @param {object} setup
   * @param {string | undefined} cwd
   * @param {Deliver} deliver
   */
  constructor(core, setup, cwd, deliver) {
    this.#core = core;
    this.#setup = setup;
    this.#cwd = cwd;
    this.#deliver = deliver;
  }

  get planPath() {
    return this.#planLink && existsSync(this.#planLink) ? readlinkSync(this.#planLink) : undefined;
  }

  forgetPlan() {
    if (this.#planLink) rmSync(this.#planLink, { force: true });
  }

  /** The hooks for options that we never see. */
  get alone() {
    return (this.#alone ??= this.#open(null, {}, new OwnHooks({}), new Servers()).hooks());
  }

  /**
   * @param {Parameters<typeof import("@anthropic-ai/claude-agent-sdk").query>[0]["prompt"]} prompt
   * @param {Options} given
   * @param {boolean} rehearse
   */
  query(prompt, given, rehearse) {
    const options = this.addTo(given, { rehearse, obeysPermissions: true });
    /** @type {Promise<{ query: Query }>} */
    const started = import("@anthropic-ai/claude-agent-sdk").then((sdk) => ({
      query: sdk.query({ prompt, options }),
    }));
    // Whoever uses the query hears of the error.
    started.catch(() => {});
    return forwardTo(started);
  }

  /**
   * @param {Options} options
   * @param {{ rehearse: boolean, obeysPermissions?: boolean }} how
   */
  addTo(options, { rehearse, obeysPermissions = false }) {
    if ("rehearse" in options) throw new TypeError("`rehearse` goes beside the options");
    const theirs = this.#theirs(options.hooks ?? {});
    const own = new OwnHooks(theirs, options.canUseTool);
    const servers = new Servers(options.mcpServers);
    const { cwd = this.#cwd, env, extraArgs = {} } = options;
    const set = Object.entries(env ?? {}).filter(([, value]) => value !== undefined);
    const variables = Object.fromEntries(set.map(([name, value]) => [name, String(value)]));
    const settings =
      typeof options.settings === "object" ? JSON.stringify(options.settings) : options.settings;
    const start = {
      folder: cwd,
      variables,
      has_only_variables: env !== undefined,
      flags: extraArgs,
      settings,
      has_own_hooks: Boolean(theirs.PreToolUse?.length),
      obeys_permissions: obeysPermissions,
      hooked_tools: FILE_TOOLS.filter((tool) => obeysPermissions && own.hearsOf(tool)),
      rehearse: rehearse ? [] : null,
    };
    const flags = Object.entries({
      allowedTools: options.allowedTools?.join(","),
      disallowedTools: options.disallowedTools?.join(","),
      "mcp-config": servers.config(),
      settings,
      "setting-sources": options.settingSources?.join(","),
      ...extraArgs,
    }).flatMap(([name, value]) => (typeof value === "string" ? `--${name}=${value}` : []));
    const session = this.#open(start, { arguments: flags, variables }, own, servers);
    Object.assign(this.variables, variables);
    Object.assign(this.servers, options.mcpServers);

    /** @type {Hooks} Ours runs their PreToolUse hooks itself, before it decides. */
    const hooks = { ...theirs, PreToolUse: [] };
    if (theirs.PermissionRequest) hooks.PermissionRequest = own.watchRequests(session.veto);
    for (const [event, matchers] of Object.entries(session.hooks()))
      hooks[event] = [...(hooks[event] ?? []), ...matchers];

    const added = { ...options, cwd, hooks, canUseTool: own.watchPermissions(session.veto) };
    if (options.mcpServers) added.mcpServers = servers.watched();
    if (session.plugin)
      added.plugins = [...(options.plugins ?? []), { type: "local", path: session.plugin }];
    if (session.launcher) added.spawnClaudeCodeProcess = spawnBehind(session.launcher, options);
    return added;
  }

  /** `hooks` without ours, if they are there as they would be alone. */
  #theirs(/** @type {NonNullable<Options["hooks"]>} */ hooks) {
    const isOurs = (/** @type {HookCallbackMatcher} */ it) =>
      it.hooks.some((hook) => ourHooks.has(hook));
    /** @type {Hooks} */
    const theirs = {};
    for (const [event, matchers = []] of Object.entries(hooks))
      theirs[event] = matchers.filter((it) => !(isOurs(it) && this.#alone?.[event]?.includes(it)));
    if (theirs.PreToolUse?.some(isOurs))
      throw new DryRunError("these options have dry-run hooks already: pass the plain ones");
    return theirs;
  }

  /**
   * @param {object | null} start
   * @param {object} client
   * @param {OwnHooks} own
   * @param {Servers} servers
   */
  #open(start, client, own, servers) {
    this.#planLink ??= join(folderOf(this), "plan");
    const request = { ...this.#setup, plan_link: this.#planLink, start };
    return new Session(this.#core, this.#deliver, request, { client, own, servers });
  }
}

/** A query that can be used while the SDK is still being imported. Each method is async. */
function forwardTo(/** @type {Promise<{ query: Query }>} */ started) {
  /** @type {Query} */
  const proxy = new Proxy(Object.create(null), {
    get(_, name) {
      if (name === Symbol.asyncIterator) return () => proxy;
      if (name === "then" || (typeof name === "symbol" && name !== Symbol.asyncDispose)) return;
      return async (/** @type {unknown[]} */ ...given) =>
        Object((await started).query)[name](...given);
    },
  });
  return proxy;
}

/**
 * Starts the client that the SDK has chosen by way of `launcher`.
 *
 * @param {string} launcher
 * @param {Options} options
 * @returns {NonNullable<Options["spawnClaudeCodeProcess"]>}
 */
function spawnBehind(
  launcher,
  { spawnClaudeCodeProcess, stderr = (text) => process.stderr.write(text) },
) {
  return ({ command, args, ...how }) => {
    if (spawnClaudeCodeProcess)
      return spawnClaudeCodeProcess({ ...how, command: launcher, args: [command, ...args] });
    const child = spawn(launcher, [command, ...args], how);
    child.stderr.setEncoding("utf8").on("data", stderr);
    return child;
  };
}
