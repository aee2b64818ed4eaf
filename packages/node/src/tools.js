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

/**
 * Makes the call that an apply or an undo asks for.
 *
 * @param {Record<string, Tool>} tools
 * @param {{ call?: string, undo: string, input: never, result: never }} request
 */
export async function serve(tools, { call, undo, input, result }) {
  try {
    const returned = await (call ? tools[call].run?.(input) : tools[undo].undo?.(input, result));
    return { result: asJson(returned) };
  } catch (error) {
    return error instanceof NotMade ? { not_made: error.message } : { error: String(error) };
  }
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
