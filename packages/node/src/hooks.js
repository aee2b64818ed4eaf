// The hooks, as the SDK's options take them.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

import { Core, DryRunError } from "./core.js";
import { Preview } from "./preview.js";
import { folderOf, ourHooks, Session } from "./session.js";

/** @import { HookCallbackMatcher, HookEvent, Options } from "@anthropic-ai/claude-agent-sdk" */
/** @import * as Api from "./index.js" */

// What the client gives a hook that names no timeout, in seconds.
const HOOK_TIMEOUT = 600;

/** @type {Api.OnDryRun} */
const printPreview = (_toolName, _toolInput, preview) => console.error(`[DRY-RUN] ${preview}`);

/** @type {typeof Api.createDryRunHooks} */
export const createDryRunHooks = (onDryRun = printPreview, settings = {}) => {
  if (typeof onDryRun !== "function") throw new TypeError("onDryRun must be a function");
  return new DryRunHooks(new Core(settings), onDryRun);
};

/** Its only own properties are events, since the SDK takes each for one. */
class DryRunHooks {
  #core;
  #onDryRun;
  #ownMatchers;
  #conversation = randomUUID();
  #planLink = join(folderOf(this), "plan");

  /**
   * @param {Core} core
   * @param {Api.OnDryRun} onDryRun
   */
  constructor(core, onDryRun) {
    this.#core = core;
    this.#onDryRun = onDryRun;
    const matchers = this.#open(null).matchers();
    this.#ownMatchers = matchers.map(([, matcher]) => matcher);
    for (const [event, matcher] of matchers) Object.assign(this, { [event]: [matcher] });
  }

  get planPath() {
    return existsSync(this.#planLink) ? readlinkSync(this.#planLink) : undefined;
  }

  /** @type {Api.DryRunHooks["addTo"]} */
  addTo(options = {}, { rehearse = false } = {}) {
    if ("rehearse" in options) throw new TypeError("`rehearse` goes in the second argument");
    const theirs = (/** @type {HookCallbackMatcher[]} */ matchers = []) =>
      matchers.filter((matcher) => !this.#ownMatchers.includes(matcher));
    const before = theirs(options.hooks?.PreToolUse);
    if (before.some((matcher) => matcher.hooks.some((hook) => ourHooks.has(hook))))
      throw new DryRunError(
        "these options have dry-run hooks already: pass those from before addTo",
      );

    const { cwd, env = {}, extraArgs = {}, settings } = options;
    const session = this.#open({
      folder: cwd,
      variables: Object.fromEntries(
        Object.entries(env).flatMap(([name, value]) =>
          value === undefined ? [] : [[name, String(value)]],
        ),
      ),
      flags: extraArgs,
      settings: typeof settings === "object" ? JSON.stringify(settings) : settings,
      has_own_hooks: before.length > 0,
      rehearse: rehearse ? [] : null,
    });

    /** @type {Record<string, HookCallbackMatcher[]>} */
    const hooks = {};
    for (const [event, matchers] of Object.entries(options.hooks ?? {})) {
      hooks[event] = theirs(matchers).map((matcher) => session.ownHooks.listenTo(event, matcher));
    }
    const ownTimeout = Math.max(0, ...before.map((matcher) => matcher.timeout ?? HOOK_TIMEOUT));
    for (const [event, matcher] of session.matchers(ownTimeout))
      (hooks[event] ??= []).push(matcher);

    const added = { ...options, hooks };
    if (options.canUseTool)
      added.canUseTool = session.ownHooks.listenToPermissions(options.canUseTool);
    if (session.plugin)
      added.plugins = [...(options.plugins ?? []), { type: "local", path: session.plugin }];
    if (session.launcher) added.spawnClaudeCodeProcess = spawnBehind(session.launcher, options);
    return added;
  }

  /** @param {unknown} start */
  #open(start) {
    const request = { conversation: this.#conversation, plan_link: this.#planLink, start };
    return new Session(this.#core, request, (report) => this.#deliver(report));
  }

  /** @param {import("./session.js").Report} report */
  async #deliver(report) {
    const preview = new Preview(report.preview);
    const timer = new AbortController();
    try {
      await Promise.race([
        this.#onDryRun(report.tool_name, report.tool_input, preview),
        setTimeout(this.#core.timeoutMs, null, { signal: timer.signal }).then(() => {
          throw new Error("it timed out");
        }),
      ]);
    } catch (error) {
      console.error("onDryRun failed on this: %s\n", preview.summary, error);
    } finally {
      timer.abort();
    }
  }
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
