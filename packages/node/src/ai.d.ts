/** Dry runs for the Vercel AI SDK: `generateText({ model, tools: guard(hooks, tools) })`. */

import type { ToolSet } from "ai";

import type { DryRunHooks, ToolTable } from "./index.js";

/**
 * A copy of `tools` whose writes are held. It throws for a tool that has no `execute`, unless that
 * is a provider's search or is named in the hooks' `reads`.
 *
 * `workspace` is the folder on this machine that Anthropic's shell and text editor work in. With it
 * they get verdicts and diffs. Without it, each call to them is held like any other tool's.
 */
export function guard<T extends ToolSet>(
  hooks: DryRunHooks,
  tools: T,
  options?: { workspace?: string | undefined },
): T;

/**
 * `tools` as `Plan.apply` takes them, for a plan that was made elsewhere. A tool with a
 * `contextSchema` is left out unless `toolsContext` has its context. Any other option is added to the
 * second argument of each `execute`.
 */
export function functions(
  tools: ToolSet,
  options?: { toolsContext?: Record<string, unknown>; [option: string]: unknown },
): ToolTable;
