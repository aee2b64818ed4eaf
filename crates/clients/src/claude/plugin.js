// Has dryrun decide on a call after the user's own hooks, and lets the agent see its held changes.
// A call goes its usual way first, through the user's deny rules, and only the result is replaced.

// Whom to ask: a command, or the socket of a program that has the hooks in it.
const HOOK = ["dryrun", "hook"];
// There the agent sees its changes by itself.
const IS_REHEARSAL = false;
const SHELL_TOOLS = ["Bash", "Monitor"];
const FILE_TOOLS = ["Read", "Write", "Edit", "MultiEdit", "NotebookEdit"];

// How the hook's notes to this plugin start: that it is to be asked again, and an SDK's denial.
const DEFERRAL = "dryrun defers: ";
const DENIAL = "dryrun denies: ";
const NO_ANSWER = { deny: "[DRY-RUN] Not run and not recorded: dryrun gave no answer." };

// The processes of HOOK that wait for a question, and the variables that only a hook is given.
let idle = [];
let env = {};

export function register(on) {
  // The working folder follows the agent's `cd`, and the first is the project's.
  let cwd;
  // What dryrun has said to each session's start. Hooks in an SDK's process learn the client's own
  // environment from that question.
  const starts = new Map();

  // The user's hooks run beside dryrun's, which cannot see whether they deny or rewrite a call. So
  // it decides nothing on the calls that are announced here, until it is asked again.
  const pending = new Set();
  on("classic.PreToolUse", { tool: /^(?!(Read|Glob|Grep)$)/ }, async ($, event, next) => {
    const { tool, tool_use_id, ...input } = event;
    const about = { session_id: await $.session.id(), cwd, tool_name: tool, tool_use_id };
    const started = await start($, starts, about);
    // An old client cannot reach dryrun from here, and the hook then decides by itself.
    if (started === undefined) return next(event);
    const announce = () => $.env.set("DRYRUN_PLUGIN_CALLS", [...pending].join(" "));
    // An SDK's hooks have answered the start. Neither they nor a rehearsal see the client's variables.
    const hasSdk = !Array.isArray(HOOK) || started !== null;
    if (hasSdk || IS_REHEARSAL) {
      await ask($, { hook_event_name: "Awaits", ...about, tool_input: {} });
    } else {
      pending.add(tool_use_id);
      await announce();
    }
    const theirs = await next(event).finally(() => {
      if (pending.delete(tool_use_id)) announce().catch(() => undefined);
    });

    const notes = theirs.additionalContext ?? [];
    const noted = (start) => notes.find((it) => it.startsWith(start))?.slice(start.length);
    const additionalContext = notes.filter(
      (it) => !it.startsWith(DEFERRAL) && !it.startsWith(DENIAL),
    );
    if (theirs.deny !== undefined) return { deny: theirs.deny, additionalContext };
    if (hasSdk) {
      // The reason for asking has all of its denial, unless another hook has asked last.
      const whole = theirs.ask?.includes("[DRY-RUN]") ? theirs.ask : noted(DENIAL);
      if (noted(DENIAL)) return { deny: whole, additionalContext };
      // It has let the call run as it was before another hook rewrote it.
      const tool_input = theirs.updatedInput;
      if (!tool_input || ![...SHELL_TOOLS, ...FILE_TOOLS].includes(tool)) return theirs;
      return (await ask($, { hook_event_name: "Rewritten", ...about, tool_input })) ?? theirs;
    }

    // Another plugin may have dropped the note, so dryrun is asked without it too.
    const { payload = { ...about, cwd: await $.session.cwd() }, variables = env } = JSON.parse(
      noted(DEFERRAL) ?? "{}",
    );
    await setVariables($, variables);
    const tool_input = theirs.updatedInput ?? input;
    const ours = await ask($, { ...payload, hook_event_name: "AfterHooks", tool_input });
    if (ours === undefined) return NO_ANSWER;
    if (ours?.deny) return { deny: ours.deny, additionalContext };
    return { ...theirs, additionalContext: additionalContext.concat(ours?.note ?? []) };
  }).catch(() => ({ deny: "[DRY-RUN] Not run: dryrun's plugin has failed." }));
  if (IS_REHEARSAL) return;

  on("tool.call", async ($, event, next) => {
    cwd ??= await $.session.cwd();
    const session_id = await $.session.id();
    const checksPermissions = (await start($, starts, { session_id, cwd }))?.checks_permissions;

    const { tool, tool_use_id, agentId, ...tool_input } = event;
    // The client goes by its rules on commands only after the hook, which would have recorded this.
    if (SHELL_TOOLS.includes(tool) || (checksPermissions && tool !== "Read")) {
      const verdict = await $.tool.check({ tool, input: tool_input }).catch(() => undefined);
      if (verdict?.decision === "deny") return { deny: verdict.reason };
      if (checksPermissions && verdict?.decision !== "allow") {
        const noted = await ask($, {
          hook_event_name: "NeedsAsking",
          session_id,
          cwd,
          tool_use_id,
        });
        if (!noted) return NO_ANSWER;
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
      has_other_hooks:
        outcome.isError && !isDenied && (await hasOtherHooks($, tool).catch(() => true)),
    });
    return better ?? outcome;
  });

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

function start($, starts, { session_id, cwd }) {
  if (!starts.has(session_id))
    starts.set(session_id, ask($, { hook_event_name: "PluginStart", session_id, cwd }));
  return starts.get(session_id);
}

// Whether the settings have a hook for `tool` that is not dryrun's.
async function hasOtherHooks($, tool) {
  const groups = (await $.settings.read()).hooks?.PreToolUse ?? [];
  const fits = ({ matcher }) =>
    !matcher || matcher === "*" || matcher.includes(tool) || new RegExp(matcher).test(tool);
  const isOurs = ({ command }) => /dryrun\S* (hook|flow serve)\b/.test(command);
  return groups.some((group) => fits(group) && !group.hooks.every(isOurs));
}

async function setVariables($, variables) {
  if (JSON.stringify(variables) === JSON.stringify(env)) return;
  const outdated = idle;
  [idle, env] = [[], variables];
  for (const token of outdated) await $.process.close({ token });
}

// Gives null where dryrun has nothing to say, and undefined where it has not answered.
async function ask($, payload) {
  try {
    // A lone surrogate is no text to dryrun, and the client writes it as U+FFFD too.
    const body = JSON.stringify(payload, (_key, it) => it?.toWellFormed?.() ?? it);
    const answer = Array.isArray(HOOK)
      ? await askProcess($, `${body}\n`)
      : (await $.http.fetch("http://dryrun/", { method: "POST", body, socketPath: HOOK })).text;
    return JSON.parse(answer);
  } catch {
    return undefined;
  }
}

// Starting a process costs a third of what a Read does, so one that has answered is kept. One that
// has not is never used again, and so no answer goes to the wrong call.
async function askProcess($, line) {
  const pool = idle;
  const token = pool.pop() ?? (await $.process.open({ argv: HOOK, env })).token;
  // The client sends at most 4 MiB at once.
  for (const text of line.match(/[^]{1,65536}/gu)) await $.process.send({ token, text });
  let answer = "";
  while (!answer.endsWith("\n")) {
    const piece = await $.process.read({ token });
    if (piece.text === undefined) throw new Error("dryrun has ended");
    if (piece.stream === "stdout") answer += piece.text;
  }
  pool.push(token);
  return answer;
}
