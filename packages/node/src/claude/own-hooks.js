// The program's own hooks and permission callback, which can deny a call or change its input.
// They run as they would without us. dryrun hears their answers, and judges what is left.

import { setImmediate } from "node:timers/promises";

/** @import { CanUseTool, HookCallback, HookCallbackMatcher, HookInput } from "@anthropic-ai/claude-agent-sdk" */

/** Why a call may not run after this answer, which came too late for our own hook.
 * @typedef {(payload: object, answer: unknown) => Promise<string | null>} Veto */

/** What they say of one call.
 * @typedef {{ payload: object, running: Promise<unknown>[], answers: unknown[], isOver: boolean }} PendingHooks */

// A permission callback is told too little of a call, so this many are remembered.
const REMEMBERED = 1000;

const BLOCK = { decision: "block" };

export class OwnHooks {
  #veto;
  /** @type {Map<unknown, PendingHooks>} */
  #pendingCalls = new Map();

  /** @param {Veto} veto */
  constructor(veto) {
    this.#veto = veto;
  }

  /**
   * Waits for their `PreToolUse` hooks, which the client has asked just before ours.
   *
   * @param {HookInput} payload
   */
  async answers(payload) {
    await setImmediate();
    const pending = this.#pendingFor(payload);
    for (const ended of pending.running) await ended;
    pending.isOver = true;
    return pending.answers;
  }

  /**
   * @param {string} event
   * @param {HookCallbackMatcher} matcher
   */
  listenTo(event, matcher) {
    const listen = (/** @type {HookCallback} */ hook) => {
      if (event === "PreToolUse") return this.#before(hook, matcher.onFailure === "block");
      return event === "PermissionRequest" ? this.#onRequest(hook) : hook;
    };
    return { ...matcher, hooks: matcher.hooks.map(listen) };
  }

  /** @type {(canUseTool: CanUseTool) => CanUseTool} */
  listenToPermissions = (canUseTool) => async (tool, input, context) => {
    const pending = this.#pendingCalls.get(context.toolUseID);
    const result = await canUseTool(tool, input, context);
    if (!pending || result?.behavior !== "allow") return result;
    const payload = { ...pending.payload, tool_input: input };
    const message = await this.#veto(payload, { hookSpecificOutput: result });
    return message === null ? result : { behavior: "deny", message };
  };

  /** @type {(hook: HookCallback, failureBlocks: boolean) => HookCallback} */
  #before = (hook, failureBlocks) => async (payload, id, context) => {
    const pending = this.#pendingFor(payload);
    const running = (async () => hook(payload, id, context))();
    const answered = running.catch(() => (failureBlocks ? BLOCK : {}));
    // When it times out, the client refuses the call.
    const timedOut = new Promise((end) => context?.signal?.addEventListener("abort", end));
    const heard = Promise.race([answered, timedOut.then(() => BLOCK)]);
    pending.running.push(heard.then((answer) => pending.answers.push(answer)));
    const answer = await running;
    const reason = pending.isOver ? await this.#veto(payload, answer) : null;
    return reason === null ? answer : { decision: "block", reason };
  };

  /** @type {(hook: HookCallback) => HookCallback} */
  #onRequest = (hook) => async (payload, id, context) => {
    const answer = await hook(payload, id, context);
    const message = await this.#veto(payload, answer);
    if (message === null) return answer;
    const decision = /** @type {const} */ ({ behavior: "deny", message });
    return { hookSpecificOutput: { hookEventName: "PermissionRequest", decision } };
  };

  /** @param {HookInput} payload */
  #pendingFor(payload) {
    const id = "tool_use_id" in payload ? payload.tool_use_id : undefined;
    // Without its input, which can be large.
    const fresh = {
      payload: { ...payload, tool_input: null },
      running: [],
      answers: [],
      isOver: false,
    };
    const pending = this.#pendingCalls.get(id) ?? fresh;
    this.#pendingCalls.set(id, pending);
    if (this.#pendingCalls.size > REMEMBERED)
      this.#pendingCalls.delete(this.#pendingCalls.keys().next().value);
    return pending;
  }
}
