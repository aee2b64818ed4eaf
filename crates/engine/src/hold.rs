//! Holding one call: working out its actions and recording them.

use dryrun_plan::record::{OpenPlan, Recorder};
use dryrun_plan::text::shorten;
use dryrun_plan::{
    Action, ActionId, Change, Draft, Filtered, HeldCall, Key, McpTool, ReadError, StageError,
    Staged, Target,
};
use dryrun_shell::Verdict;

use crate::{Impossible, Intent, Judged, Preview, notice};

/// Every action of a call repeats its reason, so that is bounded. The call keeps all of it.
const MAX_REASON_CHARS: usize = 600;

/// How holding a call went, with what to tell the agent.
pub(crate) enum Outcome {
    Recorded { preview: Preview, message: String },
    DeliveredAgain { preview: Preview, message: String },
    Impossible { message: String },
    Unrecorded { preview: Preview, message: String },
}

impl Judged<'_> {
    pub(crate) fn record(&self, recorder: &dyn Recorder) -> Outcome {
        if !self.intent.can_be_applied() && !self.call.is_from_program {
            return self.unrecorded(notice::cannot_be_applied(&self.judgement.reason));
        }
        let plan = recorder.open(self.engine.session(self.call).root, &self.call.conversation);
        let recorded = plan.and_then(|plan| self.append(plan));
        recorded.unwrap_or_else(|error| self.unrecorded(notice::failed(&error)))
    }

    pub(crate) fn unrecorded(&self, message: String) -> Outcome {
        let preview = self.engine.with_real_files(self.call, |files| self.preview_on(files));
        Outcome::Unrecorded { preview: preview.not_recorded(), message }
    }

    fn append(&self, plan: Box<dyn OpenPlan + '_>) -> Result<Outcome, ReadError> {
        let (call, root, tree) = (self.call, plan.root(), self.engine.tree());
        let same_id = call.id.as_deref().map(|id| plan.calls_known_as(id)).transpose()?;
        if let Some(earlier) = same_id.into_iter().flatten().find(|earlier| self.repeats(earlier)) {
            let preview = self.preview_of_retry(&earlier, &*plan)?;
            return Ok(Outcome::DeliveredAgain { message: notice::held(&preview), preview });
        }

        let (last_call, last_action) = plan.last_ids();
        let folder = Target::new(root, &call.resolved_folder());
        let retried = plan
            .call(last_call)?
            .filter(|last| last.folder == folder && self.retries(last, &*plan));
        let new_plan = if plan.follows_sealed() { notice::NEW_PLAN } else { "" };
        let (actions, summary, preview, mut message);
        if let Some(last) = &retried {
            preview = self.preview_of_retry(last, &*plan)?;
            summary = last.summary.clone();
            (actions, message) = (Vec::new(), notice::retried(&preview));
        } else {
            let draft =
                || Draft::new(Staged::new(root, tree, &*plan), last_call + 1, last_action + 1);
            let (draft, worked_out) = match self.work_out(draft) {
                Ok(worked_out) => worked_out,
                Err(Impossible::Stage(StageError::Plan(error))) => return Err(error),
                Err(
                    why @ (Impossible::OverLimit(_)
                    | Impossible::Stage(StageError::TooLarge(_) | StageError::Inexact(_))),
                ) => return Ok(self.unrecorded(notice::failed(&why))),
                Err(Impossible::Stage(
                    why @ (StageError::Unknown(..)
                    | StageError::Rewritten(..)
                    | StageError::Drifted(_)),
                )) => {
                    let preview = Preview::new(&format!("Would call {}, but {why}", call.tool));
                    let message = notice::unknowable(&why) + new_plan;
                    return Ok(Outcome::Unrecorded { preview: preview.not_recorded(), message });
                }
                Err(why) => {
                    return Ok(Outcome::Impossible {
                        message: notice::impossible(&why) + new_plan,
                    });
                }
            };
            summary = worked_out.summary().to_owned();
            let own_words = call.summary.as_deref().or_else(|| self.command()?.1);
            actions = draft.finish(&shorten(own_words.unwrap_or(&summary), MAX_REASON_CHARS));
            let ids = actions.iter().map(|action| action.id);
            preview = worked_out.with_summary(call.summary.as_deref()).with_ids(ids);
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
            summary,
            folder,
            input: call.input.clone(),
            install: None,
            is_reversible: call.is_reversible,
        };
        // A call that changes nothing is no reason to start a plan.
        if last_call > 0 || !actions.is_empty() {
            plan.append(held, actions)?;
        }
        Ok(Outcome::Recorded { preview, message })
    }

    /// The preview of a call that repeats `earlier`, with the ids of its actions.
    fn preview_of_retry(
        &self,
        earlier: &HeldCall,
        plan: &dyn OpenPlan,
    ) -> Result<Preview, ReadError> {
        let (last_call, mut end) = plan.last_ids();
        let count = |id| Ok::<_, ReadError>(plan.call(id)?.map_or(0, |it| it.actions as ActionId));
        let first = earlier.retry_of.unwrap_or(earlier.id);
        for later in first + 1..=last_call {
            end = end.saturating_sub(count(later)?);
        }
        let preview = Preview::new(&earlier.summary).with_summary(self.call.summary.as_deref());
        Ok(preview.with_ids(end.saturating_sub(count(first)?) + 1..=end).into_retry())
    }

    /// Whether the same agent asks again for what `last` gave. A pattern may catch more by now.
    fn retries(&self, last: &HeldCall, plan: &dyn OpenPlan) -> bool {
        // A program may make its calls side by side, so which is the last is a matter of timing.
        let identity = self.call.mcp.as_ref().and_then(|it| it.identity.as_deref());
        let is_to_program = self.call.is_to_program || identity == Some(McpTool::UNSEEN);
        if is_to_program || last.agent != self.call.agent || !self.repeats(last) {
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
                Draft::new(
                    Staged::new(plan.root(), self.engine.tree(), &before),
                    0,
                    ActionId::MAX / 2,
                )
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

    fn advice(&self) -> String {
        match (&self.intent, self.shell()) {
            (_, Some(shell)) if shell.moves_shell() => {
                notice::cd_did_not_happen(&shell.folder.to_string_lossy())
            }
            (Intent::Mcp(_), _) if self.judgement.verdict == Verdict::Opaque => {
                notice::UNLISTED_MCP_TOOL.into()
            }
            _ => String::new(),
        }
    }
}
