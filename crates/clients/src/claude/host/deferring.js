// Has a rehearsal hold a call only once the user's own hooks have let it pass. They run beside
// dryrun's, and of several denials the client keeps only the last.

// The command that reaches the run, and the note with which its hook says that it is waiting.
const { command, note } = {};

export function register(on) {
  const starts = new Map();
  on("classic.PreToolUse", { tool: /^(?!(Read|Glob|Grep)$)/ }, async ($, event, next) => {
    const tell = (...words) => $.process.run([...command, ...words], { timeoutMs: 600_000 });
    const session = await $.session.id();
    if (!starts.has(session)) starts.set(session, tell("started", session).catch(() => undefined));
    await starts.get(session);

    const verdict = await next(event);
    if (!verdict.additionalContext?.includes(note)) return verdict;
    const told = await tell(verdict.deny === undefined ? "passed" : "denied", event.tool_use_id);
    return {
      deny: verdict.deny ?? (told.stdout || told.stderr || note),
      additionalContext: verdict.additionalContext.filter((it) => it !== note),
    };
  }).catch(() => ({ deny: "[DRY-RUN] Not run: dryrun's plugin has failed." }));
}
