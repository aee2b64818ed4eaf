// Puts each of OpenCode's tool calls to dryrun. Unless the hook ends well, the call does not run.

import { spawn, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve as resolvePath } from "node:path";

const HOOK = "dryrun hook --agent opencode";
// In a rehearsal, the shell that confines commands. The hook then also hears of each result.
const SHELL = null;
// OpenCode runs a custom command's inline shell unseen, so that is marked, and run from here.
const [INLINE, MARKED] = [/!(`[^`]+`)/g, /\ue000`([^`]+)`/g];

export const DryRun = async ({ client, directory, worktree }) => {
  let settings = {};
  // By session: the one at the top, and the agent whose turn it is. By call: a note on it.
  const [tops, agents, notes] = [new Map(), new Map(), new Map()];
  const ask = (hook_event_name, fields) =>
    run({ hook_event_name, cwd: directory, ...fields }, directory, settings.shell);
  const session = async (id) => (await client.session.get({ path: { id } })).data;

  async function top(id) {
    if (!tops.has(id)) {
      const { parentID } = await session(id);
      tops.set(id, parentID ? await top(parentID) : id);
    }
    return tops.get(id);
  }

  async function call({ tool, sessionID, callID }, tool_input) {
    return {
      tool_name: tool,
      tool_input,
      tool_use_id: callID,
      session_id: await top(sessionID),
      agent_id: sessionID,
      servers: Object.keys(settings.mcp ?? {}),
    };
  }

  // A turn starts or ends, unless the session is a subagent's. Nothing depends on the answer.
  async function tell(name, session_id) {
    try {
      if ((await top(session_id)) !== session_id) return {};
      const answer = await ask(name, { session_id });
      if (answer.toast)
        client.tui.showToast({ body: { message: answer.toast, variant: "info" } }).catch(() => {});
      return answer;
    } catch {
      return {};
    }
  }

  // OpenCode goes by these only after its plugins.
  async function rules(id) {
    const [own, all] = await Promise.all([session(id), client.app.agents()]);
    const agent = all.data.find((it) => it.name === (agents.get(id) ?? own.agent));
    return [...(agent?.permission ?? []), ...(own.permission ?? [])];
  }

  async function expand(text, sessionID) {
    for (const [marked, command] of text.matchAll(MARKED)) {
      const { deny } = await before({ tool: "bash", sessionID }, { command });
      const options = { shell: settings.shell ?? process.env.SHELL ?? true, cwd: directory };
      const output = deny ?? spawnSync(command, options).stdout?.toString() ?? "";
      text = text.replace(marked, () => output);
    }
    return text;
  }

  async function before(event, args) {
    const fields = { ...(await call(event, args)), rules: await rules(event.sessionID), worktree };
    return ask("tool.execute.before", fields);
  }

  // This also shows that the plugin has loaded.
  await ask("start").catch(() => {});
  return {
    async config(merged) {
      settings = merged;
      if (SHELL) merged.shell = SHELL;
      else
        for (const command of Object.values(merged.command ?? {}))
          command.template = command.template?.replace(INLINE, "\ue000$1");
    },
    async "command.execute.before"({ sessionID }, { parts }) {
      for (const part of parts)
        for (const key of ["text", "prompt"]) part[key] &&= await expand(part[key], sessionID);
    },
    async "chat.message"({ sessionID, agent }, { message, parts }) {
      agents.set(sessionID, message.agent ?? agent);
      const { note } = await tell("chat.message", sessionID);
      const id = `prt_${message.id.slice(4)}`;
      if (note)
        parts.push({ id, sessionID, messageID: message.id, type: "text", text: note, synthetic: true });
    },
    async event({ event: { type, properties } }) {
      if (SHELL && type === "session.idle") await tell(type, properties.sessionID);
    },
    async "experimental.chat.system.transform"(_, { system }) {
      const { note } = await ask("start").catch(() => ({}));
      if (note) system.push(note);
    },
    async "tool.execute.before"(event, { args }) {
      if (SHELL && settings.shell !== SHELL)
        throw new Error("[DRY-RUN] Not run: another plugin has changed the shell. Tell the user.");
      const { deny, note } = await before(event, args);
      if (deny !== undefined) throw new Error(deny);
      // No plugin hears of a read that fails.
      if (note && event.tool === "read" && !existsSync(resolvePath(directory, args.filePath)))
        throw new Error(`File not found. ${note}`);
      if (note) notes.set(event.callID, note);
    },
    async "tool.execute.after"(event, result) {
      let note = notes.get(event.callID);
      notes.delete(event.callID);
      if (SHELL) {
        const fields = { ...(await call(event, event.args)), tool_response: result.output };
        ({ note } = await ask("tool.execute.after", fields).catch(() => ({})));
      }
      if (note && typeof result.output === "string") result.output += `\n\n${note}`;
    },
  };
};

function run(payload, directory, shell = process.env.SHELL) {
  return new Promise((resolve, reject) => {
    const env = { ...process.env, OPENCODE_PROJECT_DIR: directory, SHELL: shell };
    const hook = spawn("/bin/sh", ["-c", HOOK], { env });
    const printed = { stdout: "", stderr: "" };
    for (const name in printed)
      hook[name].setEncoding("utf8").on("data", (text) => (printed[name] += text));
    const fail = (why) => reject(new Error(`dryrun held this call: ${why}`));
    hook.on("error", fail).on("close", (code, signal) => {
      if (code !== 0) return fail(printed.stderr || `its hook ended with ${code ?? signal}`);
      try {
        resolve(printed.stdout ? JSON.parse(printed.stdout) : {});
      } catch (error) {
        fail(error);
      }
    });
    // A lone surrogate is no text to dryrun, and a file gets U+FFFD for it too.
    const text = JSON.stringify(payload, (_key, it) => it?.toWellFormed?.() ?? it);
    hook.stdin.on("error", () => {}).end(text);
  });
}
