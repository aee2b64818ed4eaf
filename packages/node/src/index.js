export { DryRunError } from "./core.js";
export { createDryRunHooks } from "./hooks.js";
export { formatPreview, isWriteTool } from "./preview.js";
