// The hooks in one set of options: each event goes to the core, and its previews to a callback.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { failed } from "../core.js";
import { Preview } from "../preview.js";

/** @import { HookCallback, HookCallbackMatcher, HookEvent } from "@anthropic-ai/claude-agent-sdk" */
/** @import { Core } from "../core.js" */
/** @import { OnDryRun } from "../index.js" */
/** @import { OwnHooks, Veto } from "./own-hooks.js" */
/** @import { Servers } from "./servers.js" */

/** @typedef {(...report: Parameters<OnDryRun>) => Promise<void>} Deliver */
/** @typedef {{ session_id?: string, tool_name?: string, [field: string]: unknown }} Payload */

// An event may wait for a person's permission. Past this many seconds, the client holds the call.
const EVENT_TIMEOUT = 24 * 3600;

// A permission callback is not told where a call is made, so that is kept for this many.
const REMEMBERED = 1000;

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
  #program;
  #folder = folderOf(this);
  /** @type {{ holding_events: HookEvent[], telling_events: HookEvent[], plugin: string | null, launcher: string | null }} */
  #opened;
  /** @type {Map<unknown, { turn: Promise<unknown>, seen: number }>} Each run of the client. */
  #agents = new Map();
  /** @type {Map<unknown, object>} */
  #places = new Map();

  /**
   * @param {Core} core
   * @param {Deliver} deliver
   * @param {unknown} request
   * @param {{ client: object, own: OwnHooks, servers: Servers }} program
   */
  constructor(core, deliver, request, program) {
    this.#core = core;
    this.#deliver = deliver;
    this.#program = program;
    this.#opened = core.askSync("open", [this.#folder, request]);
    this.plugin = this.#opened.plugin;
    this.launcher = this.#opened.launcher;
  }

  hooks() {
    const { holding_events: holding, telling_events: telling } = this.#opened;
    /** @type {Record<string, HookCallbackMatcher[]>} */
    const hooks = {};
    for (const event of [...holding, ...telling]) {
      const onFailure = holding.includes(event) ? "block" : "continue";
      hooks[event] = [{ hooks: [this.#answer], timeout: EVENT_TIMEOUT, onFailure }];
    }
    ourHooks.add(this.#answer);
    return hooks;
  }

  /** @type {Veto} */
  veto = async (call, answer) => {
    const place = this.#places.get(Object(call).tool_use_id);
    const late = { ...place, ...call, hook_event_name: "LateAnswer", own_answers: [answer] };
    return this.#ask(late).then((reply) => reply.deny, failed);
  };

  /** @type {HookCallback} */
  #answer = async (payload, _id, context) => {
    const { hook_event_name: event, session_id, cwd, agent_id } = payload;
    if (payload.hook_event_name === "PreToolUse" && this.#program.own.canUseTool) {
      this.#places.set(payload.tool_use_id, { session_id, cwd, agent_id });
      if (this.#places.size > REMEMBERED) this.#places.delete(this.#places.keys().next().value);
    }
    try {
      return (await this.#ask(payload, context?.signal)).output;
    } catch (error) {
      console.error(`dryrun failed on a ${event} event: ${Object(error).message}`);
      if (!this.#opened.holding_events.includes(event)) return {};
      const denial = { permissionDecision: "deny", permissionDecisionReason: failed(error) };
      return Object({ hookSpecificOutput: { hookEventName: event, ...denial } });
    }
  };

  /** Sends an event, and again with the program's answer to each question about it. */
  async #ask(/** @type {Payload} */ given, signal = new AbortController().signal) {
    const { client, own, servers } = this.#program;
    const payload = { ...given, read_only_hint: servers.readOnlyHint(given.tool_name ?? "") };
    /** @type {Record<string, unknown[]>} */
    const answers = {};
    for (;;) {
      const { question, ...reply } = await this.#send({ ...client, payload, answers });
      if (!question) return reply;
      const asked = { ...given, tool_calls: undefined, ...question.fields };
      answers[question.key] = await own.answers(asked, signal);
    }
  }

  /** @param {{ payload: Payload, answers: object }} event */
  #send(event) {
    const id = event.payload.session_id;
    const agent = this.#agents.get(id) ?? { turn: Promise.resolve(), seen: 0 };
    this.#agents.set(id, agent);
    const sent = agent.turn.then(async () => {
      const reply = await this.#core.ask("hook", [this.#folder, { ...event, seen: agent.seen }]);
      for (const { tool_name, tool_input, preview } of reply.reports)
        await this.#deliver(tool_name, tool_input, new Preview(preview));
      agent.seen = reply.seen;
      return reply;
    });
    agent.turn = sent.catch(() => {});
    return sent;
  }
}
