// Only compiled: the ways in that the manual shows, as TypeScript sees them.

import { query } from "@anthropic-ai/claude-agent-sdk";
import { Plan, type Preview, createDryRunHooks, formatPreview, isWriteTool } from "agent-dryrun";

const prompt = "Tidy the docs";
const onDryRun = (toolName: string, toolInput: unknown, preview: Preview) => [
  toolName,
  toolInput,
  preview,
];

query({ prompt, options: { hooks: createDryRunHooks(onDryRun) } });

const hooks = createDryRunHooks(async (_toolName, toolInput, preview) => [
  toolInput.command,
  preview.diff,
]);
query({ prompt, options: hooks.addTo({ cwd: "." }, { rehearse: true }) });
query({ prompt, options: { hooks: { ...hooks, Notification: [] } } });

for await (const message of hooks.query({ prompt, options: { cwd: "." } }))
  message.type satisfies string;

(await hooks.decide("send", {})).preview?.ids satisfies readonly number[] | undefined;
const plan = await Plan.load(hooks.planPath);
const tools = { send: async ({ to }: { to: string }) => to };
(await (await plan.apply({ accept: [1], expect: plan.digest, tools })).undo())
  .complete satisfies boolean;
// @ts-expect-error: there is no such form
plan.show("pdf");

hooks.planPath satisfies string | undefined;
isWriteTool("Bash", { command: "ls" }) satisfies boolean;
formatPreview("Bash", { command: "ls" }).targets satisfies readonly string[];

// @ts-expect-error: a preview is not its summary
createDryRunHooks((_toolName, _toolInput, preview: string) => preview);
