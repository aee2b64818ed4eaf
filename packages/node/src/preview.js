// Looking at one call, without recording it.

import { inspect } from "node:util";

import { Core } from "./core.js";

/** @import * as Api from "./index.js" */

/** @typedef {{ summary: string, targets: string[], diff: string | null, raw_diff: string | null, ids: number[], plan_path: string | null, is_retry: boolean }} WirePreview */

/** @implements {Api.Preview} */
export class Preview {
  /** @param {WirePreview} wire */
  constructor(wire) {
    this.summary = wire.summary;
    this.targets = wire.targets;
    this.diff = wire.diff ?? undefined;
    this.rawDiff = wire.raw_diff ?? undefined;
    this.ids = wire.ids;
    this.planPath = wire.plan_path ?? undefined;
    this.isRetry = wire.is_retry;
  }

  toString() {
    return this.summary;
  }

  [inspect.custom]() {
    return this.summary;
  }
}

/** @type {typeof Api.isWriteTool} */
export const isWriteTool = (toolName, toolInput) => ask("is_write", toolName, toolInput) !== false;

/** @type {typeof Api.formatPreview} */
export const formatPreview = (toolName, toolInput) =>
  new Preview(ask("preview", toolName, toolInput));

/**
 * @param {string} verb
 * @param {string} toolName
 * @param {unknown} toolInput
 */
function ask(verb, toolName, toolInput) {
  return new Core().askSync(verb, [toolName, toolInput ?? null]);
}
