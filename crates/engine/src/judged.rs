//! A call with its verdict, and what can be asked about it without recording anything.

use std::path::{Path, PathBuf};

use dryrun_plan::{ActionId, Change, Draft, Key, Staged};
use dryrun_shell::{Declared, Judgement, Verdict, survey};

use crate::intent::judgement;
use crate::preview::describe_call;
use crate::shell::{CallSite, ShellCall, exists};
use crate::{Call, Engine, Impossible, Intent, Policy, Preview, Route, Session, notice};

/// How many paths a note on a read names.
const PATHS_IN_A_NOTE: usize = 5;

/// A call with its verdict.
pub struct Judged<'a> {
    /// The call.
    pub call: &'a Call,
    /// Its verdict, with the reason.
    pub judgement: Judgement,
    pub(crate) intent: Intent<'a>,
    pub(crate) engine: &'a Engine,
    policy: &'a Policy,
}

impl<'a> Judged<'a> {
    pub(crate) fn new(
        engine: &'a Engine,
        call: &'a Call,
        policy: &'a Policy,
        files: &Staged,
    ) -> Self {
        let (intent, environment) = (call.intent(), engine.environment());
        let verdict = intent.judge(&CallSite { call, environment, files }, policy);
        let mut judged = Self { call, judgement: verdict, intent, engine, policy };
        if judged.changes_only_own_files(files) {
            let reason = "it changes only the client's own plan or memory";
            judged.judgement = judgement(Verdict::Read, reason.into());
        }
        judged
    }

    /// What a rehearsal does with it, where the files are as they are now.
    pub fn route(&self) -> Route {
        self.engine.with_real_files(self.call, |files| self.route_on(files))
    }

    /// The same, where the files are as `files` has them.
    pub fn route_on(&self, files: &Staged) -> Route {
        let site = CallSite { call: self.call, environment: self.engine.environment(), files };
        Route::of(&site, &self.intent, &self.judgement, self.policy, false)
    }

    /// The same for a command that may be meant for a server in the view. It is not held whole,
    /// since only when it runs is it known which servers those are.
    pub fn route_in_parts(&self, files: &Staged) -> Route {
        let site = CallSite { call: self.call, environment: self.engine.environment(), files };
        Route::of(&site, &self.intent, &self.judgement, self.policy, true)
    }

    /// The text and the agent's own words for it, if it is a shell call.
    pub fn command(&self) -> Option<(&'a str, Option<&'a str>)> {
        let Intent::Shell { command, description } = self.intent else { return None };
        Some((command, description))
    }

    /// What it would do to the files as `files` has them.
    pub fn preview_on(&self, files: &Staged) -> Preview {
        let worked_out = self.work_out(|| Draft::new(files.clone(), 0, ActionId::MAX / 2));
        match (worked_out, &self.intent, self.shell()) {
            (Ok((_, preview)), ..) => preview,
            (Err(_), Intent::File(tool), _) => tool.outline(self.call),
            (Err(_), _, Some(shell)) => shell.outline(),
            (Err(_), _, None) => self.tool_preview(),
        }
    }

    /// The changes that holding it would record, of which the first would get `first_id`.
    pub fn changes_on(&self, files: &Staged, first_id: ActionId) -> Vec<Change> {
        let worked_out = self.work_out(|| Draft::new(files.clone(), 0, first_id));
        worked_out.map(|(draft, _)| draft.changes().into()).unwrap_or_default()
    }

    /// The paths that it may read, absolute but not resolved. Globs are expanded in `files`.
    pub fn named_paths(&self, files: &Staged) -> Vec<PathBuf> {
        match (&self.intent, self.shell()) {
            (Intent::Read { path: Some(path) }, _) => vec![self.call.resolved_folder().join(path)],
            (_, Some(shell)) => shell.paths_read(files),
            _ => Vec::new(),
        }
    }

    /// What to tell the agent if this read touches paths with held changes.
    pub(crate) fn held_changes_note(&self) -> Option<String> {
        let tree = self.engine.tree();
        self.engine.with_plan(self.call, |plan| {
            let staged = Staged::new(plan.root(), tree, plan);
            let named = self.named_paths(&staged);
            let resolved = named.iter().flat_map(|it| staged.resolve(it)).flat_map(|it| {
                let is_link = staged.link_at(&it).is_ok_and(|to| to.is_some());
                let behind = is_link.then(|| staged.resolve_fully(&it).ok()).flatten();
                [Some(it), behind]
            });
            let (mut changed, mut may_change) = (Vec::new(), Vec::new());
            for path in resolved.flatten() {
                let target = staged.target(&path);
                let actions =
                    staged.find(Key::At(&target)).take(2).chain(staged.find(Key::Below(&target)));
                for action in actions.flatten().take(4 * PATHS_IN_A_NOTE) {
                    let is_known = action.change.is_file_action();
                    let list = if is_known { &mut changed } else { &mut may_change };
                    for touched in action.change.touched() {
                        let full = touched.under(plan.root());
                        // Most words of a command that name no file are no paths at all.
                        let counts = full.starts_with(&path)
                            && (is_known || full == path || exists(tree, &full));
                        if counts && list.len() <= PATHS_IN_A_NOTE && !list.contains(touched) {
                            list.push(touched.clone());
                        }
                    }
                }
            }
            notice::stale_read(&changed, &may_change, PATHS_IN_A_NOTE)
        })
    }

    /// What to tell the agent if the call must stay out of the plan.
    pub fn refusal(&self) -> Option<String> {
        let commands = self.command().map(|(text, _)| survey(text, &Declared::default()).commands);
        let commands = commands.unwrap_or_default();
        if commands.iter().any(|words| steers_dryrun(words)) {
            return Some(notice::FOR_THE_USER.into());
        }
        let session = self.session_on_disk()?;
        self.call.tools.denying_rule(self.call, &commands, &session).map(|it| notice::denied(&it))
    }

    pub(crate) fn work_out<'d>(
        &self,
        new_draft: impl Fn() -> Draft<'d>,
    ) -> Result<(Draft<'d>, Preview), Impossible> {
        if let Some(shell) = self.shell() {
            return shell.work_out(new_draft);
        }
        let mut draft = new_draft();
        let preview = match &self.intent {
            Intent::File(tool) => tool.work_out(&mut draft, self.call)?,
            Intent::Malformed(why) => return Err(Impossible::Refused(why.clone())),
            _ => {
                draft.call_tool(&self.call.tool, self.call.input.clone(), self.call.mcp_tool())?;
                self.tool_preview()
            }
        };
        Ok((draft, preview))
    }

    pub(crate) fn shell(&self) -> Option<ShellCall<'_>> {
        let ((command, description), environment) = (self.command()?, self.engine.environment());
        Some(ShellCall {
            command,
            description,
            judgement: &self.judgement,
            declared: &self.policy.commands,
            folder: self.call.resolved_folder(),
            environment,
            kind: self.call.tools.shell(&environment.variables),
        })
    }

    /// The session, unless the project is only in memory, where no client's files are.
    fn session_on_disk(&self) -> Option<Session<'a>> {
        (!self.call.is_off_disk).then(|| self.engine.session(self.call))
    }

    fn changes_only_own_files(&self, files: &Staged) -> bool {
        let is_local = self.judgement.landing == Some(dryrun_shell::Landing::Local);
        let Some(session) = self.session_on_disk().filter(|_| is_local) else { return false };
        let named = match (&self.intent, self.shell()) {
            (Intent::File(tool), _) => tool.paths(self.call),
            (_, Some(shell)) if !self.judgement.has_opaque_part => shell.paths_changed(),
            _ => return false,
        };
        let is_outside = |path: &PathBuf| !path.starts_with(session.root) || is_hidden_in(path);
        if named.is_empty() || !named.iter().all(is_outside) {
            return false;
        }
        let folders = self.call.tools.own_folders(&session);
        let is_own = |path: &Path| {
            files.resolve_fully(path).is_ok_and(|it| folders.iter().any(|own| is_below(&it, own)))
        };
        let is_own_change = |change: &Change| {
            change.is_file_action() && change.touched().all(|it| is_own(&it.under(session.root)))
        };
        // A command's words do not tell all that it changes, so it is also worked out.
        named.iter().all(|path| is_own(path))
            && (self.command().is_none() || {
                let changes = self.changes_on(files, ActionId::MAX / 2);
                !changes.is_empty() && changes.iter().all(is_own_change)
            })
    }

    fn tool_preview(&self) -> Preview {
        Preview::new(&describe_call(&self.call.tool, &self.call.input))
    }
}

/// Whether `path` has a hidden folder in it, as a client's own files do if the project is HOME.
fn is_hidden_in(path: &Path) -> bool {
    path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Whether `path` is inside `folder`, in which a `*` stands for any one name.
fn is_below(path: &Path, folder: &Path) -> bool {
    let mut names = path.iter();
    folder.iter().all(|wanted| names.next().is_some_and(|name| wanted == "*" || wanted == name))
        && names.next().is_some()
}

/// Whether this is a command of dryrun's own that does more than look.
fn steers_dryrun(words: &[String]) -> bool {
    let [program, arguments @ ..] = words else { return false };
    let verdict = || {
        let command = format!("dryrun {}", shell_words::join(arguments));
        dryrun_shell::judge(&command, &Declared::default()).verdict
    };
    Path::new(program).ends_with("dryrun") && verdict() != Verdict::Read
}
