// The hooks in one set of options: each event goes to the core, and its previews to a callback.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** @import { HookCallbackMatcher, HookEvent, HookInput, HookJSONOutput } from "@anthropic-ai/claude-agent-sdk" */
/** @import { Core } from "./core.js" */
/** @import { WirePreview } from "./preview.js" */

/** @typedef {{ tool_name: string, tool_input: Record<string, unknown>, preview: WirePreview, plan: string | null }} Report */
/** @typedef {{ deny: string | null, note: string | null, reports: Report[], seen: number }} Reply */

// An event may wait for others, and for several callbacks. Past this, the client holds the call.
const TIMEOUTS_PER_EVENT = 10;

/** @type {Set<string>} */
const folders = new Set();
const collector = new FinalizationRegistry(removeFolder);
process.once("exit", () => folders.forEach(removeFolder));

/** @param {string} folder */
function removeFolder(folder) {
  folders.delete(folder);
  rmSync(folder, { recursive: true, force: true });
}

/** It lasts as long as something has its hooks. */
export class Session {
  #core;
  #deliver;
  #folder = mkdtempSync(join(tmpdir(), "dryrun-"));
  /** @type {{ holding_events: HookEvent[], telling_events: HookEvent[], plugin: string | null, launcher: string | null }} */
  #opened;
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();
  #seen = 0;

  /**
   * @param {Core} core
   * @param {unknown} request
   * @param {(report: Report) => Promise<void>} deliver
   */
  constructor(core, request, deliver) {
    folders.add(this.#folder);
    collector.register(this, this.#folder);
    this.#core = core;
    this.#deliver = deliver;
    this.#opened = core.ask(["open", this.#folder], request);
    this.plugin = this.#opened.plugin;
    this.launcher = this.#opened.launcher;
  }

  /** @returns {[HookEvent, HookCallbackMatcher][]} */
  matchers() {
    const { holding_events: holding, telling_events: telling } = this.#opened;
    const timeout = Math.ceil((TIMEOUTS_PER_EVENT * this.#core.timeoutMs) / 1000);
    return [...holding, ...telling].map((event) => {
      const holds = holding.includes(event);
      const hook = (/** @type {HookInput} */ payload) => this.#answer(payload, holds);
      return [event, { hooks: [hook], timeout, onFailure: holds ? "block" : "continue" }];
    });
  }

  /**
   * @param {HookInput} payload
   * @param {boolean} holdsOnFailure
   */
  async #answer(payload, holdsOnFailure) {
    const hookEventName = payload.hook_event_name;
    const asked = this.#turn
      .then(() => this.#ask(payload))
      .catch((error) => {
        console.error(`dryrun failed on a ${hookEventName} event: ${error.message}`);
        return { deny: holdsOnFailure ? failed(error) : null, note: null };
      });
    this.#turn = asked;
    const { deny, note } = await asked;

    if (deny === null && note === null) return {};
    const fields =
      deny === null
        ? { additionalContext: note }
        : { permissionDecision: "deny", permissionDecisionReason: deny };
    return /** @type {HookJSONOutput} */ ({ hookSpecificOutput: { hookEventName, ...fields } });
  }

  /** @param {HookInput} payload */
  async #ask(payload) {
    /** @type {Reply} */
    const reply = await this.#core.askAsync(["hook", this.#folder, String(this.#seen)], payload);
    if (reply.deny === undefined) throw new Error("dryrun's answer is not a reply");
    this.#seen = reply.seen;
    for (const report of reply.reports) await this.#deliver(report);
    return reply;
  }
}

/** @param {Error} error */
function failed(error) {
  return `[DRY-RUN] Not run, and it may NOT be recorded: ${error.message}. Do not work around this. Stop and tell the user.`;
}
