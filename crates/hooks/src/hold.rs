//! Holding one call: working out its actions and recording them.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use dryrun_plan::record::{OpenPlan, Recorder};
use dryrun_plan::text::shorten;
use dryrun_plan::tree::Tree;
use dryrun_plan::{
    Action, ActionId, ActionMap, Change, Draft, Filtered, HeldCall, Key, ReadError, ShellKind,
    StageError, Staged, Target,
};
use dryrun_shell::{Judgement, Verdict};

use crate::call::Call;
use crate::client::Client;
use crate::intent::{Impossible, Intent};
use crate::notice;
use crate::policy::Policy;
use crate::preview::Preview;
use crate::shell::{CallSite, ShellCall, exists};

/// How many paths a note on a read names.
const PATHS_IN_A_NOTE: usize = 5;

/// Every action of a call repeats its reason, so that is bounded. The call keeps all of it.
const MAX_REASON_CHARS: usize = 600;

/// A judged call.
pub(crate) struct Holder<'a> {
    pub call: &'a Call,
    pub judgement: Judgement,
    intent: Intent<'a>,
    policy: &'a Policy,
    home: Option<&'a Path>,
    shell: ShellKind,
    tree: &'a (dyn Tree + Sync),
}

/// How holding a call went, with what to tell the agent.
pub(crate) enum Outcome {
    Recorded { preview: Preview, message: String },
    DeliveredAgain { preview: Preview, message: String },
    Impossible { message: String },
    Unrecorded { preview: Preview, message: String },
}

impl<'a> Holder<'a> {
    pub fn new(
        site: &CallSite<'a, '_>,
        intent: Intent<'a>,
        policy: &'a Policy,
        tree: &'a (dyn Tree + Sync),
    ) -> Self {
        let (call, home) = (site.call, site.environment.home.as_deref());
        // Gemini CLI runs bash whatever the user's shell is. The others tell the model of that.
        let is_zsh = call.client != Client::Gemini
            && site.environment.shell.as_ref().is_some_and(|it| it.ends_with("zsh"));
        let shell = if is_zsh { ShellKind::Zsh } else { ShellKind::Bash };
        Self { call, judgement: intent.judge(site, policy), intent, policy, home, shell, tree }
    }

    pub fn record(&self, recorder: &dyn Recorder, root: &Path) -> Outcome {
        let recorded =
            recorder.open(root, &self.call.conversation).and_then(|plan| self.append(plan));
        recorded.unwrap_or_else(|error| self.unrecorded(root, &error))
    }

    pub fn unrecorded(&self, root: &Path, why: &dyn Display) -> Outcome {
        let preview = self.preview_alone(root).not_recorded();
        Outcome::Unrecorded { preview, message: notice::failed(why) }
    }

    /// The preview on an empty plan.
    pub fn preview_alone(&self, root: &Path) -> Preview {
        self.preview_on(&Staged::new(root, self.tree, &ActionMap::default()))
    }

    pub fn preview_on(&self, staged: &Staged) -> Preview {
        let worked_out = self.work_out(|| Draft::new(staged.clone(), 0, ActionId::MAX / 2));
        match (worked_out, &self.intent) {
            (Ok((_, preview)), _) => preview,
            (Err(_), Intent::File(tool)) => tool.outline(self.call),
            (Err(_), _) => {
                self.shell().map_or_else(|| self.tool_preview(), |shell| shell.outline())
            }
        }
    }

    /// The changes that holding it would record, of which the first would get `first_id`.
    pub fn changes_on(&self, staged: &Staged, first_id: ActionId) -> Vec<Change> {
        let worked_out = self.work_out(|| Draft::new(staged.clone(), 0, first_id));
        worked_out.map(|(draft, _)| draft.changes().into()).unwrap_or_default()
    }

    /// The paths that the call may read.
    pub fn looked_at(&self, staged: &Staged) -> Vec<PathBuf> {
        match (&self.intent, self.shell()) {
            (Intent::Read { path: Some(path) }, _) => vec![self.call.resolved_folder().join(path)],
            (_, Some(shell)) => shell.paths_read(staged),
            _ => Vec::new(),
        }
    }

    /// Tells the agent if this read touches paths with held changes.
    pub fn note(&self, plan: &dyn OpenPlan) -> Option<String> {
        let staged = Staged::new(plan.root(), self.tree, plan);
        let looked_at = self.looked_at(&staged);
        let resolved =
            looked_at.iter().flat_map(|path| [staged.resolve(path), staged.resolve_fully(path)]);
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
                        && (is_known || full == path || exists(self.tree, &full));
                    if counts && list.len() <= PATHS_IN_A_NOTE && !list.contains(touched) {
                        list.push(touched.clone());
                    }
                }
            }
        }
        notice::stale_read(&changed, &may_change, PATHS_IN_A_NOTE)
    }

    fn append(&self, plan: Box<dyn OpenPlan + '_>) -> Result<Outcome, ReadError> {
        let (call, root) = (self.call, plan.root());
        let same_id = call.id.as_deref().map(|id| plan.calls_known_as(id)).transpose()?;
        if let Some(earlier) = same_id.into_iter().flatten().find(|earlier| self.repeats(earlier)) {
            let preview = Preview::new(&earlier.summary);
            return Ok(Outcome::DeliveredAgain { message: notice::held(&preview), preview });
        }

        let (last_call, last_action) = plan.last_ids();
        let folder = Target::new(root, &call.resolved_folder());
        let retried = plan
            .call(last_call)?
            .filter(|last| last.folder == folder && self.retries(last, &*plan));
        let new_plan = if plan.follows_sealed() { notice::NEW_PLAN } else { "" };
        let (actions, preview, mut message);
        if let Some(last) = &retried {
            preview = Preview::new(&last.summary);
            (actions, message) = (Vec::new(), notice::retried(&preview));
        } else {
            let draft =
                || Draft::new(Staged::new(root, self.tree, &*plan), last_call + 1, last_action + 1);
            let (draft, worked_out) = match self.work_out(draft) {
                Ok(worked_out) => worked_out,
                Err(Impossible::Stage(StageError::Plan(error))) => return Err(error),
                Err(
                    why @ (Impossible::OverLimit(_)
                    | Impossible::Stage(StageError::TooLarge(_) | StageError::Inexact(_))),
                ) => return Ok(self.unrecorded(root, &why)),
                Err(Impossible::Stage(
                    why @ (StageError::Unknown(..)
                    | StageError::Rewritten(..)
                    | StageError::Drifted(_)),
                )) => {
                    return Ok(Outcome::Impossible {
                        message: notice::unknowable(&why) + new_plan,
                    });
                }
                Err(why) => {
                    return Ok(Outcome::Impossible {
                        message: notice::impossible(&why) + new_plan,
                    });
                }
            };
            preview = worked_out;
            actions = draft
                .finish(&shorten(self.own_words().unwrap_or(preview.summary()), MAX_REASON_CHARS));
            message =
                notice::held(&preview) + if actions.is_empty() { notice::NO_ACTIONS } else { "" };
        }
        message.extend([self.advice().as_str(), new_plan]);

        let held = HeldCall {
            id: last_call + 1,
            tool: call.tool.clone(),
            client_id: call.id.clone(),
            agent: call.agent.clone(),
            actions: actions.len(),
            retry_of: retried.map(|last| last.retry_of.unwrap_or(last.id)),
            summary: preview.summary().to_owned(),
            folder,
            input: call.input.clone(),
            install: None,
        };
        // A call that changes nothing is no reason to start a plan.
        if last_call > 0 || !actions.is_empty() {
            plan.append(held, actions)?;
        }
        Ok(Outcome::Recorded { preview, message })
    }

    fn work_out<'d>(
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

    /// Whether the same agent asks again for what `last` gave. A pattern may catch more by now.
    fn retries(&self, last: &HeldCall, plan: &dyn OpenPlan) -> bool {
        if last.agent != self.call.agent || !self.repeats(last) {
            return false;
        }
        let (Some(shell), first) = (self.shell(), last.retry_of.unwrap_or(last.id)) else {
            return true;
        };
        let before = Filtered { history: plan, keeps: |action: &Action| action.call < first };
        let is_covered = |target: &Target| {
            plan.find(Key::At(target)).flatten().any(|action| action.call == first)
        };
        shell
            .work_out(|| {
                Draft::new(Staged::new(plan.root(), self.tree, &before), 0, ActionId::MAX / 2)
            })
            .map_or(true, |(draft, _)| {
                draft
                    .changes()
                    .iter()
                    .flat_map(Change::effects)
                    .all(|effect| is_covered(effect.target))
            })
    }

    /// Whether this asks for the same as `earlier`. A command's description does not count.
    fn repeats(&self, earlier: &HeldCall) -> bool {
        earlier.tool == self.call.tool
            && match self.intent {
                Intent::Shell { command, .. } => earlier.input["command"] == command,
                _ => earlier.input == self.call.input,
            }
    }

    fn own_words(&self) -> Option<&str> {
        if let Intent::Shell { description, .. } = self.intent { description } else { None }
    }

    fn advice(&self) -> String {
        match (&self.intent, self.shell()) {
            (_, Some(shell)) if shell.moves_shell() => {
                notice::cd_did_not_happen(&shell.folder.to_string_lossy())
            }
            (Intent::Mcp(_), _) if self.judgement.verdict == Verdict::Opaque => {
                notice::unlisted_mcp_tool().into()
            }
            _ => String::new(),
        }
    }

    fn tool_preview(&self) -> Preview {
        let (tool, input) = (shorten(&self.call.tool, 100), self.call.input.to_string());
        Preview::new(&format!("Would call {tool} with {}", shorten(&input, 300)))
    }

    fn shell(&self) -> Option<ShellCall<'_>> {
        let Intent::Shell { command, description } = self.intent else { return None };
        Some(ShellCall {
            command,
            description,
            judgement: &self.judgement,
            declared: &self.policy.commands,
            folder: self.call.resolved_folder(),
            home: self.home,
            kind: self.shell,
        })
    }
}
