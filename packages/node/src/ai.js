// Dry runs for the Vercel AI SDK.

import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";

import { asSchema } from "ai";

import { DryRunError } from "./process.js";
import { NotMade } from "./tools.js";

/** @import * as Adapter from "./ai.js" */
/** @import { DryRunHooks, Tool } from "./index.js" */

/** One of the SDK's tools, of any kind and version.
 * @typedef {ReturnType<typeof Object>} AnyTool */

// Tools that a model's provider runs, and that only read.
const HOSTED_READS = /\.(web_search|web_fetch|file_search|x_search|tool_search|google_search)/;

/** @type {typeof Adapter.guard} */
export const guard = (hooks, tools, { workspace } = {}) => {
  const guarded = Object.entries(tools).map(([name, tool]) => {
    if (tool.execute) return [name, guardTool(hooks, name, tool, workspace && resolve(workspace))];
    if (HOSTED_READS.test(Object(tool).id) || hooks.reads.includes(name) || !hooks.isDryRun)
      return [name, tool];
    throw new DryRunError(
      `the tool \`${name}\` has no \`execute\`, so a dry run could not hold its writes. ` +
        "Take it out or, if it changes nothing of yours, name it in `reads`.",
      "unguarded",
    );
  });
  return Object.fromEntries(guarded);
};

/** @type {typeof Adapter.functions} */
export const functions = (tools, { toolsContext = {}, ...options } = {}) =>
  Object.fromEntries(
    Object.entries(tools)
      .filter(([name, tool]) => tool.execute && (!tool.contextSchema || name in toolsContext))
      .map(([name, tool]) => {
        const given = { context: toolsContext[name], ...options };
        return [name, (/** @type {unknown} */ input) => call(tool, input, given)];
      }),
  );

/**
 * @param {DryRunHooks} hooks
 * @param {string} name
 * @param {AnyTool} tool
 * @param {string | undefined} workspace
 */
function guardTool(hooks, name, tool, workspace) {
  /** @type {(input: unknown, options: AnyTool) => Promise<import("./index.js").Decision>} */
  const decide = async (input, options) => {
    const builtIn = workspace && (await actsAs(hooks, tool.id ?? "", Object(input), workspace));
    /** @type {Tool} */
    const known = { run: (held) => call(tool, held, { ...options, abortSignal: undefined }) };
    return hooks.decide(name, input, {
      id: options.toolCallId,
      readOnly: tool.metadata?.annotations?.readOnlyHint,
      invalid: (await survivesJson(tool, input)) ? undefined : "its input cannot be kept as JSON",
      tool: builtIn ? { actsAs: () => builtIn } : known,
      cwd: builtIn ? workspace : undefined,
    });
  };
  /** @type {(input: unknown, options: AnyTool) => Promise<unknown>} */
  const execute = async (input, options) => {
    const { runs, message, result } = await decide(input, options);
    const output = runs ? await lastOf(tool.execute(input, options)) : result;
    return runs && message && typeof output === "string" ? `${output}\n${message}` : output;
  };
  /** @type {(input: unknown, options: AnyTool) => AsyncIterable<unknown>} */
  const stream = async function* (input, options) {
    const { runs, result } = await decide(input, options);
    yield* runs ? tool.execute(input, options) : [result];
  };
  // A tool's own conversion is for its own results.
  const toModelOutput = (/** @type {AnyTool} */ call) =>
    typeof call.output === "string" && call.output.startsWith("[DRY-RUN]")
      ? { type: "text", value: call.output }
      : tool.toModelOutput(call);
  return {
    ...tool,
    execute: tool.execute[Symbol.toStringTag] === "AsyncGeneratorFunction" ? stream : execute,
    ...(tool.toModelOutput && { toModelOutput }),
  };
}

/**
 * The call that does what one to Anthropic's shell or text editor does.
 *
 * @param {DryRunHooks} hooks
 * @param {string} id
 * @param {AnyTool} input
 * @param {string} workspace
 * @returns {Promise<[string, object] | undefined>}
 */
async function actsAs(hooks, id, input, workspace) {
  if (id.startsWith("anthropic.bash_")) return ["Bash", { command: input.command ?? "true" }];
  if (!id.startsWith("anthropic.text_editor_")) return undefined;
  const file_path = resolve(workspace, input.path);
  switch (input.command) {
    case "view":
      return ["Read", { file_path }];
    case "create":
      return ["Write", { file_path, content: input.file_text }];
    case "str_replace":
      return ["Edit", { file_path, old_string: input.old_str, new_string: input.new_str ?? "" }];
    case "insert": {
      const { text } = (await hooks.look(file_path)) ?? { text: await readFile(file_path, "utf8") };
      const lines = text?.split("\n") ?? [];
      if (
        !(
          input.insert_line >= 0 &&
          input.insert_line <= lines.length - 1 + Number(!text?.endsWith("\n"))
        ) ||
        text?.includes("\uFFFD")
      )
        throw new Error("the file is not UTF-8 text with such a line");
      lines.splice(input.insert_line, 0, (input.insert_text ?? input.new_str).replace(/\n$/, ""));
      return ["Write", { file_path, content: lines.join("\n") }];
    }
  }
}

/** @type {(tool: AnyTool, input: unknown, options: object) => Promise<unknown>} */
async function call(tool, input, options) {
  const given = { toolCallId: "apply", messages: [], ...options };
  const result = await lastOf(tool.execute(await revive(tool, input), given));
  // An MCP tool returns its failure.
  if (Object(result).isError === true) throw new NotMade(JSON.stringify(Object(result).content));
  return result;
}

/** A tool's input with its dates and the like again, unless its schema would change it further. */
async function revive(/** @type {AnyTool} */ tool, /** @type {unknown} */ json) {
  const parsed = await asSchema(tool.inputSchema).validate?.(json);
  const isSame = parsed?.success && JSON.stringify(parsed.value) === JSON.stringify(json);
  return isSame ? parsed.value : json;
}

/** Whether apply would give the tool just this input. */
async function survivesJson(/** @type {AnyTool} */ tool, /** @type {unknown} */ input) {
  try {
    return isDeepStrictEqual(
      await revive(tool, JSON.parse(JSON.stringify(input))),
      withoutUndefined(input),
    );
  } catch {
    return false;
  }
}

/** @type {(value: unknown) => unknown} */
function withoutUndefined(value) {
  if (Array.isArray(value)) return value.map(withoutUndefined);
  if (Object(value) !== value || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const entries = Object.entries(Object(value)).filter(([, it]) => it !== undefined);
  return Object.fromEntries(entries.map(([name, it]) => [name, withoutUndefined(it)]));
}

/** A tool's result. One that streams gives that last. */
async function lastOf(/** @type {unknown} */ returned) {
  let result = await returned;
  if (Object(result)[Symbol.asyncIterator]) for await (result of Object(result));
  return result;
}
