// Lets the agent see its held changes. It runs over the command hook, which does the holding: the
// call goes its usual way first, through the user's deny rules, and only the result is replaced.

// Whom to ask: a command, or the socket of a program that has the hooks in it.
const HOOK = ["dryrun", "hook"];
const SHELL_TOOLS = ["Bash", "Monitor"];
const FILE_TOOLS = ["Read", "Write", "Edit", "MultiEdit", "NotebookEdit"];

// How the note starts in which the hook gives its denial, where it has left that to this plugin.
const DENIAL = "dryrun denies: ";

// The processes of HOOK that wait for a question.
const idle = [];

export function register(on) {
  // The working folder follows the agent's `cd`, and the first is the project's.
  let cwd;
  const starts = new Map();
  on("tool.call", async ($, event, next) => {
    cwd ??= await $.session.cwd();
    const session_id = await $.session.id();
    // Hooks in an SDK's process learn the client's own environment from this.
    if (!starts.has(session_id))
      starts.set(session_id, ask($, { hook_event_name: "PluginStart", session_id, cwd }));
    const checksPermissions = (await starts.get(session_id))?.checks_permissions;

    const { tool, tool_use_id, agentId, ...tool_input } = event;
    // The client goes by its rules on commands only after the hook, which would have recorded this.
    if (SHELL_TOOLS.includes(tool) || (checksPermissions && tool !== "Read")) {
      const verdict = await $.tool.check({ tool, input: tool_input }).catch(() => undefined);
      if (verdict?.decision === "deny") return { deny: verdict.reason };
      if (checksPermissions && verdict?.decision !== "allow") {
        const noted = await ask($, { hook_event_name: "NeedsAsking", session_id, cwd, tool_use_id });
        if (!noted) return { deny: "[DRY-RUN] Not run and not recorded: dryrun gave no answer." };
      }
    }

    const outcome = await next(event);
    const isDenied = outcome.isError && outcome.text?.startsWith("PreToolUse:");
    if (!(FILE_TOOLS.includes(tool) || isDenied) || outcome.deny !== undefined) return outcome;
    const better = await ask($, {
      hook_event_name: "ToolResult",
      session_id,
      agent_id: agentId,
      cwd,
      tool_name: tool,
      tool_input,
      tool_use_id,
      error: outcome.isError ? outcome.text : "",
    });
    return better ?? outcome;
  });

  // Of several denials the client keeps only the last, so the hook's could hide one of the user's.
  // For the calls that are named here, the hook leaves its denial to this, which sees theirs.
  const pending = new Set();
  on("classic.PreToolUse", { tool: /^(?!(Read|Glob|Grep)$)/ }, async ($, event, next) => {
    const { tool, tool_use_id } = event;
    const session_id = await $.session.id();
    // An SDK's hooks have answered the start, and do not see the client's variables.
    if (await starts.get(session_id))
      await ask($, { hook_event_name: "Awaits", session_id, cwd, tool_use_id });
    await $.env.set("DRYRUN_PLUGIN_CALLS", [...pending.add(tool_use_id)].join(" "));
    const verdict = await next(event).finally(() => pending.delete(tool_use_id));
    const notes = verdict.additionalContext ?? [];
    const ours = notes.find((it) => it.startsWith(DENIAL))?.slice(DENIAL.length);
    const additionalContext = notes.filter((it) => !it.startsWith(DENIAL));
    if (verdict.deny !== undefined) return { deny: verdict.deny, additionalContext };
    // The reason for asking has all of it, unless another hook has asked last.
    const whole = verdict.ask?.includes("[DRY-RUN]") ? verdict.ask : ours;
    if (ours) return { deny: whole, additionalContext };
    if (!verdict.updatedInput || ![...SHELL_TOOLS, ...FILE_TOOLS].includes(tool)) return verdict;
    // The hook has let the call run as it was before another rewrote it.
    const refusal = await ask($, {
      hook_event_name: "Rewritten",
      session_id,
      cwd,
      tool_name: tool,
      tool_input: verdict.updatedInput,
    });
    return refusal ?? verdict;
  }).catch(() => ({ deny: "[DRY-RUN] Not run: dryrun's plugin has failed." }));

  // A subagent's definition can ask for a worktree, which its call does not show.
  on("vcs.isolate", { for: "agent" }, async ($, event, next) => {
    const refusal = await ask($, {
      hook_event_name: "Isolate",
      session_id: await $.session.id(),
      cwd,
      tool_name: "Agent",
      tool_input: { isolation: "worktree" },
    });
    return refusal ?? next(event);
  });
}

async function ask($, payload) {
  try {
    // A lone surrogate is no text to dryrun, and the client writes it as U+FFFD too.
    const body = JSON.stringify(payload, (_key, it) => it?.toWellFormed?.() ?? it);
    const answer = Array.isArray(HOOK)
      ? await askProcess($, `${body}\n`)
      : (await $.http.fetch("http://dryrun/", { method: "POST", body, socketPath: HOOK })).text;
    return JSON.parse(answer) ?? undefined;
  } catch {
    return undefined;
  }
}

// Starting a process costs a third of what a Read does, so one that has answered is kept. One that
// has not is never used again, and so no answer goes to the wrong call.
async function askProcess($, line) {
  const token = idle.pop() ?? (await $.process.open({ argv: HOOK })).token;
  // The client sends at most 4 MiB at once.
  for (const text of line.match(/[^]{1,65536}/gu)) await $.process.send({ token, text });
  let answer = "";
  while (!answer.endsWith("\n")) {
    const piece = await $.process.read({ token });
    if (piece.text === undefined) throw new Error("dryrun has ended");
    if (piece.stream === "stdout") answer += piece.text;
  }
  idle.push(token);
  return answer;
}
