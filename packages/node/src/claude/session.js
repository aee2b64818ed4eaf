// The hooks in one set of options: each event goes to the core, and its previews to a callback.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { OwnHooks } from "./own-hooks.js";

/** @import { HookCallbackMatcher, HookEvent, HookInput, HookJSONOutput } from "@anthropic-ai/claude-agent-sdk" */
/** @import { Core } from "./core.js" */
/** @import { WirePreview } from "./preview.js" */

/** @typedef {{ tool_name: string, tool_input: Record<string, unknown>, preview: WirePreview }} Report */
/** @typedef {{ deny: string | null, note?: string | null, input?: object | null }} Decision */
/** @typedef {Decision & { reports: Report[], seen: number }} Reply */
/** @typedef {{ hook_event_name: string, session_id?: string, own_answers?: unknown[] }} Payload */

// An event may wait for others, and for several callbacks. Past this, the client holds the call.
const TIMEOUTS_PER_EVENT = 10;

/** @type {Set<string>} */
const folders = new Set();
const collector = new FinalizationRegistry(removeFolder);
process.once("exit", () => folders.forEach(removeFolder));

/** A private folder, which goes with `owner`. */
export function folderOf(/** @type {object} */ owner) {
  const folder = mkdtempSync(join(tmpdir(), "dryrun-"));
  folders.add(folder);
  collector.register(owner, folder);
  return folder;
}

/** @param {string} folder */
function removeFolder(folder) {
  folders.delete(folder);
  rmSync(folder, { recursive: true, force: true });
}

/** The hooks of every session. */
export const ourHooks = new WeakSet();

/** It lasts as long as something has its hooks. */
export class Session {
  #core;
  #deliver;
  #folder = folderOf(this);
  /** @type {{ holding_events: HookEvent[], telling_events: HookEvent[], plugin: string | null, launcher: string | null }} */
  #opened;
  /** @type {Map<unknown, { turn: Promise<unknown>, seen: number }>} Each run of the client. */
  #agents = new Map();

  ownHooks = new OwnHooks(async (payload, answer) => {
    const question = { ...payload, hook_event_name: "LateAnswer", own_answers: [answer] };
    return (await this.#ask(question, true)).deny;
  });

  /**
   * @param {Core} core
   * @param {unknown} request
   * @param {(report: Report) => Promise<void>} deliver
   */
  constructor(core, request, deliver) {
    this.#core = core;
    this.#deliver = deliver;
    this.#opened = core.ask(["open", this.#folder], request);
    this.plugin = this.#opened.plugin;
    this.launcher = this.#opened.launcher;
  }

  /**
   * @param {number} ownTimeout How many seconds the program's own hooks may take.
   * @returns {[HookEvent, HookCallbackMatcher][]}
   */
  matchers(ownTimeout = 0) {
    const { holding_events: holding, telling_events: telling } = this.#opened;
    const timeout = Math.ceil((TIMEOUTS_PER_EVENT * this.#core.timeoutMs) / 1000 + ownTimeout);
    return [...holding, ...telling].map((event) => {
      const holds = holding.includes(event);
      const hook = (/** @type {HookInput} */ payload) => this.#answer(payload, holds);
      ourHooks.add(hook);
      return [event, { hooks: [hook], timeout, onFailure: holds ? "block" : "continue" }];
    });
  }

  /**
   * @param {HookInput} payload
   * @param {boolean} holdsOnFailure
   */
  async #answer(payload, holdsOnFailure) {
    const hookEventName = payload.hook_event_name;
    const own_answers = hookEventName === "PreToolUse" ? await this.ownHooks.answers(payload) : [];
    const { deny, note, input } = await this.#ask({ ...payload, own_answers }, holdsOnFailure);

    const fields = Object.entries({
      permissionDecision: deny === null ? null : "deny",
      permissionDecisionReason: deny,
      additionalContext: note,
      updatedInput: input,
    }).filter(([, value]) => value !== null && value !== undefined);
    const hookSpecificOutput = { hookEventName, ...Object.fromEntries(fields) };
    return /** @type {HookJSONOutput} */ (fields.length ? { hookSpecificOutput } : {});
  }

  /**
   * @param {Payload} payload
   * @param {boolean} holdsOnFailure
   * @returns {Promise<Decision>}
   */
  #ask(payload, holdsOnFailure) {
    const agent = this.#agents.get(payload.session_id) ?? { turn: Promise.resolve(), seen: 0 };
    this.#agents.set(payload.session_id, agent);
    const ask = async () => {
      /** @type {Reply} */
      const reply = await this.#core.askAsync(["hook", this.#folder, String(agent.seen)], payload);
      if (reply.deny === undefined) throw new Error("dryrun's answer is not a reply");
      agent.seen = reply.seen;
      for (const report of reply.reports) await this.#deliver(report);
      return reply;
    };
    return (agent.turn = agent.turn.then(ask).catch((error) => {
      console.error(`dryrun failed on a ${payload.hook_event_name} event: ${error.message}`);
      return { deny: holdsOnFailure ? failed(error) : null };
    }));
  }
}

/** @param {Error} error */
function failed(error) {
  return `[DRY-RUN] Not run, and it may NOT be recorded: ${error.message}. Do not work around this. Stop and tell the user.`;
}
