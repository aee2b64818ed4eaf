// A program's own tools.

/** @import { Tool, Tools } from "./index.js" */

export class NotMade extends Error {
  name = "NotMade";
}

/** A later layer outranks an earlier. */
export function combine(/** @type {(Tools | undefined)[]} */ ...layers) {
  /** @type {Record<string, Tool>} */
  const tools = Object.create(null);
  for (const [name, tool] of layers.flat().flatMap((layer) => Object.entries(layer ?? {}))) {
    if (Object(tool) !== tool)
      throw new TypeError(`the tool ${name} must be a function or an object`);
    tools[name] = { ...tools[name], ...(typeof tool === "function" ? { run: tool } : tool) };
  }
  return tools;
}

/** By action, the tool that a framework had for it. Two agents may give theirs one name.
 * @typedef {Map<number, [string, Tool]>} Seen */

/** Makes the calls that an apply or an undo asks for. */
export class Caller {
  /**
   * @param {Record<string, Tool>} named
   * @param {Seen} seen
   * @param {AbortSignal} [signal]
   */
  constructor(named, seen, signal) {
    this.named = named;
    this.seen = seen;
    this.signal = signal;
  }

  /** @param {"run" | "undo"} purpose */
  namesWith(purpose) {
    const tools = [...Object.entries(this.named), ...this.seen.values()];
    return [...new Set(tools.filter(([, tool]) => tool[purpose]).map(([name]) => name))];
  }

  /** @param {{ ask: string, tool: string, action: number, input: never, result: never }} request */
  serve = async ({ ask, tool: name, action, input, result }) => {
    if (ask === "go_on") return this.signal?.aborted ? { not_made: "aborted" } : { result: null };
    const tool = { ...this.seen.get(action)?.[1], ...this.named[name] };
    if (!(ask === "undo" ? tool.undo : tool.run))
      return { not_made: "pass its function in `tools`" };
    try {
      const returned = await (ask === "undo" ? tool.undo?.(input, result) : tool.run?.(input));
      return { result: asJson(returned) };
    } catch (error) {
      return error instanceof NotMade ? { not_made: error.message } : { error: String(error) };
    }
  };
}

/** The call has been made, so no result may be an error. */
function asJson(/** @type {unknown} */ result) {
  try {
    const text = JSON.stringify(result, (_key, it) => (typeof it === "bigint" ? String(it) : it));
    return JSON.parse(text ?? "null");
  } catch {
    return String(result);
  }
}
