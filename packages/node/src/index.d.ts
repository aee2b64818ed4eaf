/**
 * Dry-run hooks for the Claude Agent SDK.
 *
 * Reads run. Writes are held, previewed, passed to your callback and recorded in a plan that
 * `dryrun apply` carries out. Every decision is made by the `dryrun` binary in this package.
 */

import type { HookCallbackMatcher, HookEvent, Options } from "@anthropic-ai/claude-agent-sdk";

/**
 * Hooks that hold every write, and hand its tool name, input and preview to `onDryRun`.
 *
 * The callback is called once for each held call, in order, and may be async. If it fails, the
 * call is held all the same. Without one, previews go to stderr.
 */
export function createDryRunHooks(onDryRun?: OnDryRun, settings?: HookSettings): DryRunHooks;

/**
 * Whether a dry run holds this call: true for a write, and for what is not shown to be a read.
 *
 * It goes by the environment and by the `dryrun.toml` of the current folder's project.
 */
export function isWriteTool(toolName: string, toolInput: unknown): boolean;

/** What this call would do to the files as they are now. Nothing is recorded. */
export function formatPreview(toolName: string, toolInput: unknown): Preview;

/** If it returns a promise, the next preview waits for that. */
export type OnDryRun = (
  toolName: string,
  toolInput: Record<string, unknown>,
  preview: Preview,
) => unknown;

export interface HookSettings {
  /** How long dryrun gets for one call, and the callback for one preview. Default: 30 000. */
  timeoutMs?: number | undefined;
  /** A `dryrun` of this version to use in place of the package's. */
  binary?: string | undefined;
}

/** A value for `Options.hooks`. All the queries that use it share one plan. */
export interface DryRunHooks extends Partial<Record<HookEvent, HookCallbackMatcher[]>> {
  /** The plan of the latest write, which `dryrun apply` takes. `undefined` before the first. */
  readonly planPath: string | undefined;

  /**
   * A copy of `options` with these hooks, and the plugin that shows the agent its edits.
   *
   * Your own hooks and plugins stay, and dryrun's variables in `options.env` count. With
   * `rehearse`, the agent really works, on a copy-on-write view of the project.
   */
  addTo(options?: Options, how?: { rehearse?: boolean | undefined }): Options;
}

/** What a call would do. It prints as its summary. */
export interface Preview {
  /** One line that starts with "Would". It is safe to print. */
  readonly summary: string;
  /** The files that would change, as absolute paths. */
  readonly targets: readonly string[];
  /** A unified diff, where there is one. It is safe to print. */
  readonly diff: string | undefined;
  /** The same with control characters as they are, for programs. */
  readonly rawDiff: string | undefined;
  toString(): string;
}

/** dryrun refused, or could not be asked. */
export class DryRunError extends Error {}
