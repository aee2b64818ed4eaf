export { createDryRunHooks } from "./hooks.js";
export { Plan } from "./plan.js";
export { formatPreview, isWriteTool } from "./preview.js";
export { DryRunError } from "./process.js";
export { NotMade } from "./tools.js";
