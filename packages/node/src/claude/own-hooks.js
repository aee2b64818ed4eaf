// The program's own hooks and permission callback, which can deny a call or change its input.

/** @import { CanUseTool, HookCallback, HookCallbackMatcher, PermissionResult, PreToolUseHookInput } from "@anthropic-ai/claude-agent-sdk" */

/** Why a call may not run after this answer, which came after our own hook had let it.
 * @typedef {(call: object, answer: unknown) => Promise<string | null>} Veto */

// What the client gives a hook that names no timeout, in seconds.
const HOOK_TIMEOUT = 600;

export class OwnHooks {
  #hooks;

  /**
   * @param {Record<string, HookCallbackMatcher[]>} hooks
   * @param {CanUseTool} [canUseTool]
   */
  constructor(hooks, canUseTool) {
    this.#hooks = hooks;
    this.canUseTool = canUseTool;
  }

  /** @param {string} tool */
  hearsOf(tool) {
    return (this.#hooks.PreToolUse ?? []).some((it) => fits(it.matcher, tool));
  }

  /**
   * Puts an event to them as the client would.
   *
   * @param {PreToolUseHookInput} payload
   * @param {AbortSignal} signal
   */
  async answers(payload, signal) {
    const event = String(payload.hook_event_name);
    const answers = [];
    for (const matcher of (this.#hooks[event] ?? []).filter((it) =>
      fits(it.matcher, payload.tool_name),
    ))
      for (const hook of matcher.hooks) answers.push(await answer(hook, matcher, payload, signal));
    const isDecided = answers.some((it) => (it.hookSpecificOutput ?? it).decision);
    if (event !== "PermissionRequest" || !this.canUseTool || isDecided) return answers;
    const { tool_name, tool_input, tool_use_id: toolUseID, agent_id: agentID } = payload;
    const context = { signal, toolUseID, agentID, requestId: toolUseID };
    try {
      return [...answers, asAnswer(await this.canUseTool(tool_name, Object(tool_input), context))];
    } catch (error) {
      console.error("your permission callback failed\n", error);
      return [asAnswer({ behavior: "deny", message: `The permission check failed: ${error}` })];
    }
  }

  /** The callback for calls that run, which must not make a write of one. */
  watchPermissions(/** @type {Veto} */ veto) {
    const { canUseTool } = this;
    /** @type {CanUseTool} */
    const watched = async (tool_name, tool_input, context) => {
      const result = (await canUseTool?.(tool_name, tool_input, context)) ?? null;
      if (result?.behavior !== "allow") return result;
      const call = { tool_name, tool_input, tool_use_id: context.toolUseID };
      const message = await veto(call, { hookSpecificOutput: result });
      return message === null ? result : { behavior: "deny", message };
    };
    return canUseTool && watched;
  }

  /** The same for the `PermissionRequest` hooks. */
  watchRequests(/** @type {Veto} */ veto) {
    /** @type {(hook: HookCallback) => HookCallback} */
    const watch = (hook) => async (payload, id, context) => {
      const answer = await hook(payload, id, context);
      const message = await veto(payload, answer);
      return message === null ? answer : asAnswer({ behavior: "deny", message });
    };
    return this.#hooks.PermissionRequest.map((it) => ({ ...it, hooks: it.hooks.map(watch) }));
  }
}

/**
 * @param {HookCallback} hook
 * @param {HookCallbackMatcher} matcher
 * @param {PreToolUseHookInput} payload
 * @param {AbortSignal} outer
 */
async function answer(hook, { timeout = HOOK_TIMEOUT, onFailure }, payload, outer) {
  const slow = new AbortController();
  const timer = setTimeout(() => slow.abort(), timeout * 1000);
  const signal = AbortSignal.any([outer, slow.signal]);
  const ended = new Promise((end) => signal.addEventListener("abort", end));
  const block = ended.then(() => ({ decision: "block", reason: "A hook timed out on this call." }));
  try {
    return Object(await Promise.race([hook(payload, payload.tool_use_id, { signal }), block]));
  } catch (error) {
    console.error("a hook of yours failed\n", error);
    return onFailure === "block" || signal.aborted ? { decision: "block" } : {};
  } finally {
    clearTimeout(timer);
  }
}

/** @param {PermissionResult | null} decision */
function asAnswer(decision) {
  const hookEventName = /** @type {const} */ ("PermissionRequest");
  return decision ? { hookSpecificOutput: { hookEventName, decision } } : {};
}

/**
 * Whether the client would call a hook with this matcher.
 *
 * @param {string | undefined} matcher
 * @param {string} tool
 */
function fits(matcher, tool) {
  if (!matcher || matcher === "*") return true;
  if (/^[\w|, -]+$/.test(matcher)) return matcher.split(/[|, ]+/).includes(tool);
  return new RegExp(matcher).test(tool);
}
