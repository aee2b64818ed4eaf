/**
 * Plan and apply for agents.
 *
 * Reads run. Writes are held, previewed, passed to your callback and recorded in a plan that you
 * review, apply and can undo. Every decision is made by the `dryrun` binary in this package.
 */

/* eslint-disable @typescript-eslint/ban-ts-comment, @typescript-eslint/no-explicit-any */

// @ts-ignore: a program that does not use this SDK need not have it.
import type * as Claude from "@anthropic-ai/claude-agent-sdk";

/**
 * Hooks that hold every write, and hand its tool name, input and preview to `onDryRun`.
 *
 * The callback is called once for each held call, in order, and may be async. If it fails, the
 * call is held all the same. Without one, previews go to stderr.
 */
export function createDryRunHooks(onDryRun?: OnDryRun, settings?: HookSettings): DryRunHooks;

/**
 * Whether a dry run holds this call of Claude Code's: true for a write, and for what is not shown
 * to be a read.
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
  /** The agent's folder. Default: the current one. */
  project?: string | undefined;
  /** The tools that only read. `AGENT_MCP_WRITE_TOOLS` outranks this. */
  reads?: readonly string[] | undefined;
  /** How your other tools are previewed, made and taken back. */
  tools?: Tools | undefined;
  /** How long dryrun gets for one call, and the callback for one preview. Default: 30 000. */
  timeoutMs?: number | undefined;
  /** A `dryrun` of this version to use in place of the package's. */
  binary?: string | undefined;
}

/** What dryrun knows of one of your tools. `run`, `undo` and `result` may be async. */
export interface Tool<Input = any, Result = any> {
  /** Makes a call at apply. */
  run?: (input: Input) => Result | Promise<Result>;
  /** Takes a call back, given its input and, as JSON data, what `run` returned. */
  undo?: (input: Input, result: Result) => unknown;
  /** Gives the one line of a call's preview. */
  preview?: (input: Input) => string;
  /** Gives what the model gets for a held call, in the place of dryrun's message. */
  result?: (input: Input) => unknown;
  /** Gives the call to Write, Edit, Bash or Read that does the same, as a name and an input. */
  actsAs?: (input: Input) => readonly [string, object];
}

/** Tools by name. A function is a tool with just `run`. */
export type ToolTable = Record<string, Tool | NonNullable<Tool["run"]>>;

/** Several tables add up. */
export type Tools = ToolTable | ToolTable[];

/** What makes the hooks a value for the Claude Agent SDK's `hooks` option. */
export type ClaudeEvents = Record<
  "PreToolUse" | "UserPromptSubmit" | "SubagentStart" | "PostToolBatch" | "Stop",
  Claude.HookCallbackMatcher[]
>;

/** Decides which calls run, and records the others in one plan of its own. */
export interface DryRunHooks extends ClaudeEvents {
  readonly project: string;
  readonly reads: readonly string[];
  /** Whether writes are held. `AGENT_DRY_RUN=off` and `dryrun off` make it false. */
  readonly isDryRun: boolean;
  /** The plan of the latest write, for `Plan.load`. `undefined` before the first. */
  readonly planPath: string | undefined;

  /** That plan, which knows the tools, servers and variables that these hooks have seen. */
  plan(): Promise<Plan | undefined>;

  /**
   * Decides one call. A write is recorded, and handed to the callback, before this resolves.
   *
   * It never rejects: whatever goes wrong, the call does not run.
   */
  decide(toolName: string, toolInput: unknown, options?: CallOptions): Promise<Decision>;

  /** What the plan makes of a path. `undefined` where the disk has the answer. */
  look(path: string): Promise<HeldPath | undefined>;

  /**
   * The Claude Agent SDK's `query`, as a dry run.
   *
   * With `rehearse`, the agent really works, on a copy-on-write view of the project.
   */
  query(params: {
    prompt: string | AsyncIterable<Claude.SDKUserMessage>;
    options?: Claude.Options | undefined;
    rehearse?: boolean | undefined;
  }): Claude.Query;

  /** A copy of `options` with these hooks. Prefer `query`. */
  addTo(options?: Claude.Options, how?: { rehearse?: boolean | undefined }): Claude.Options;
}

export interface CallOptions {
  /** The model's id for the call. With the same id and input, a call is a retry. */
  id?: string | undefined;
  /** Whether the tool is annotated as one that only reads. */
  readOnly?: boolean | undefined;
  /** Why the tool would refuse this input, which then stays out of the plan. */
  invalid?: string | undefined;
  /** What a framework knows of the tool. The hooks' own `tools` outrank it. */
  tool?: Tool | undefined;
  /** Where the call is made, if not in the project's folder. */
  cwd?: string | undefined;
  /** All the variables of a command, if it does not have this process's. */
  env?: Record<string, string | undefined> | undefined;
}

/** What to do with a call. */
export interface Decision {
  /** Whether to run it. */
  readonly runs: boolean;
  /** Whether it is in the plan. */
  readonly held: boolean;
  /** What dryrun tells the model. For a call that runs, it is a note on the result. */
  readonly message: string | undefined;
  /** What it would do. */
  readonly preview?: Preview | undefined;
  /** What to give the model if it does not run: the tool's stand-in result, or else `message`. */
  readonly result?: unknown;
}

/** What the plan makes of a path. With neither field, it takes it away. */
export interface HeldPath {
  /** A file's content. */
  readonly text?: string;
  /** What a folder has in it. */
  readonly names?: readonly string[];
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
  /** The call's actions, for `Plan.apply`. A rehearsal's previews have none. */
  readonly ids: readonly number[];
  /** The plan that has those actions. After an apply, later calls go to a new one. */
  readonly planPath: string | undefined;
  /** Whether the call repeats one that is in the plan. `ids` are then that call's. */
  readonly isRetry: boolean;
  toString(): string;
}

/** A plan as it was when it was loaded, which is all that `apply` carries out. */
export class Plan {
  private constructor();

  /** Reads a plan's file or exported folder. `project` is another checkout to apply it in. */
  static load(
    path: string | undefined,
    options?: { project?: string | undefined; binary?: string | undefined },
  ): Promise<Plan>;

  /** The files of a project's plans, the newest first. */
  static pathsIn(project?: string, options?: { binary?: string | undefined }): Promise<string[]>;

  readonly id: string;
  readonly path: string;
  readonly project: string;
  readonly digest: string;
  /** Whether it still takes calls. The first apply ends that. */
  readonly open: boolean;
  readonly changes: readonly Change[];
  readonly concerns: readonly Concern[];

  /** The plan in one of the forms of `dryrun show`. */
  show(form?: "text" | "stat" | "json" | "patch" | "markdown" | "html"): Promise<string>;

  /**
   * Carries the actions out, in order. What is done already is not done again.
   *
   * A `DryRunError` from a check means that nothing was changed.
   */
  apply(options?: ApplyOptions): Promise<Applied>;

  /** Takes back this plan's last apply that is not undone yet. */
  undo(options?: Pick<ApplyOptions, "tools" | "rerun">): Promise<Outcome>;

  /** Removes the plan's file. */
  discard(): Promise<void>;
}

/** One row of a review. Its strings are safe to print, but need escaping in a page. */
export interface Change {
  /** Its actions, for `accept`. */
  readonly ids: readonly number[];
  /** `null` for a file that ends up as it was. */
  readonly kind: "create" | "modify" | "delete" | "move" | "command" | "git" | "tool" | null;
  /** Its path, the start of its command, or its tool's name. */
  readonly subject: string;
  /** One line to put beside a tick box. */
  readonly summary: string;
  readonly diff: string | null;
  /** All of a command, a tool's input, or git's commits. */
  readonly text: string | null;
  /** A tool call's arguments, as the agent gave them. */
  readonly input: unknown;
  readonly reasons: readonly string[];
  readonly warnings: readonly string[];
  readonly applied: boolean;
}

/** Something that deserves a look before the rest. */
export interface Concern {
  readonly topic: string;
  readonly headline: string;
  readonly instances: readonly string[];
}

export interface ApplyOptions {
  /** Just these actions, also those that come after one which is left out. Default: all. */
  accept?: Iterable<number> | undefined;
  /** The digest that the person was shown. A plan with another is refused. */
  expect?: string | undefined;
  /** The functions that make the calls to your own tools. */
  tools?: Tools | undefined;
  /** The MCP servers of the Claude Agent SDK's options. */
  mcpServers?: Claude.Options["mcpServers"];
  /** The variables that the agent was given. */
  env?: Record<string, string | undefined> | undefined;
  maxActions?: number | undefined;
  allowOutside?: boolean | undefined;
  allowUncountedDeletes?: boolean | undefined;
  /** Whether to take up an apply that was cut off. */
  resume?: boolean | undefined;
  /** Commands and tool calls to run although they may have run before. */
  rerun?: Iterable<number> | undefined;
  /** Once it aborts, no further command or call starts, and the outcome is not complete. */
  signal?: AbortSignal | undefined;
}

/** What an apply or an undo did. Its ids are those of the plan's actions. */
export interface Outcome {
  /** Its number in `dryrun log`. `null` if nothing was left to do. */
  readonly run: number | null;
  /** Whether all that was asked for is done. */
  readonly complete: boolean;
  readonly done: readonly number[];
  readonly skipped: readonly { id: number; why: string }[];
  /** What stopped the run. It has no `id` if that was the journal. */
  readonly failure: { id: number | null; why: string } | null;
  /** What each tool returned, as JSON data, and what each command printed. */
  readonly results: Readonly<Record<number, unknown>>;
  /** After an undo, the commands and tool calls whose effects beyond the project stay. */
  readonly notUndone: readonly number[];
}

export interface Applied extends Outcome {
  /** Takes back this apply, and no other. */
  undo(): Promise<Outcome>;
}

/** dryrun refused, or could not be asked. */
export class DryRunError extends Error {
  /** A word for the cause. */
  readonly code: string;
}

/** Thrown by a tool, this says that the call did nothing, so that it can be made again. */
export class NotMade extends Error {}
