//! The one event handler.

use std::panic::AssertUnwindSafe;

use dryrun_shell::Judgement;
use futures_lite::FutureExt;
use futures_lite::future::block_on;

use crate::hold::Outcome;
use crate::place::Place;
use crate::{
    Call, Decision, Engine, Event, Handling, HookOutcome, Judged, Mode, PolicyError, Reply,
    Workspace, news, notice,
};

impl Engine {
    /// Handles one event of an agent that works in `workspace`. A held call is recorded, and handed
    /// to the callback, before this returns.
    ///
    /// It does not fail and does not panic: whatever goes wrong, the call does not run.
    pub async fn handle(&self, event: &Event, workspace: &mut impl Workspace) -> Reply {
        let handled = AssertUnwindSafe(self.dispatch(event, workspace)).catch_unwind().await;
        handled.unwrap_or_else(|_| {
            tracing::error!("held after a panic");
            turn_down(notice::failed(&"dryrun panicked"))
        })
    }

    /// The same, for code that is not async.
    pub fn handle_now(&self, event: &Event, workspace: &mut impl Workspace) -> Reply {
        block_on(self.handle(event, workspace))
    }

    async fn dispatch(&self, event: &Event, workspace: &mut impl Workspace) -> Reply {
        if event.call().is_some_and(|call| self.mode_for(call) == Mode::Execute) {
            return run(None);
        }
        match event {
            Event::Start(call) => run(workspace.start(call)),
            Event::TurnStart(call) => run(workspace.start_turn(call).or_else(|| self.news(call))),
            Event::Before { call, others: HookOutcome::Unchanged } => {
                self.decide(call, workspace).await
            }
            Event::Before { call, others: HookOutcome::Rewrite(input) } => {
                self.decide(&call.with_input(input.clone()), workspace).await
            }
            Event::Before { others: HookOutcome::Deny(reason), .. } => turn_down(reason.clone()),
            Event::After { call, output } => {
                let judged = self.judge_in(call, workspace);
                run(judged.ok().and_then(|judged| workspace.after_call(&judged, output)))
            }
            Event::TurnEnd(_) | Event::Other => run(None),
        }
    }

    async fn decide(&self, call: &Call, workspace: &mut impl Workspace) -> Reply {
        let with_server = self.with_server(call);
        let call = with_server.as_ref().unwrap_or(call);
        let judged = match self.judge_in(call, workspace) {
            Ok(judged) => judged,
            Err(error) => {
                tracing::error!(tool = call.tool, %error, "held: the policy is broken");
                return turn_down(notice::broken_policy(&error));
            }
        };
        let message = match workspace.before_call(&judged) {
            Handling::Run(note) => {
                let Judgement { verdict, reason, .. } = &judged.judgement;
                tracing::debug!(tool = call.tool, %verdict, reason, "runs");
                return run(note);
            }
            Handling::Hold => match judged.refusal() {
                Some(message) => message,
                None => return self.hold(&judged, workspace.note_on_held(&judged)).await,
            },
            Handling::TurnDown(message) => message,
        };
        tracing::info!(tool = call.tool, why = message, "turned down");
        turn_down(message)
    }

    fn judge_in<'a>(
        &'a self,
        call: &'a Call,
        workspace: &impl Workspace,
    ) -> Result<Judged<'a>, PolicyError> {
        self.with_real_files(call, |real| workspace.with_files(real, |it| self.judge_on(call, it)))
    }

    async fn hold(&self, judged: &Judged<'_>, note: &str) -> Reply {
        let (call, Judgement { verdict, reason, .. }) = (judged.call, &judged.judgement);
        let _turn = self.turn().lock().await;
        // For a hook that was installed without the event of a turn.
        let news = self.news(call);
        let outcome = match self.place(call) {
            Ok(place) => {
                let mut outcome = judged.record(&*place.recorder());
                if let Outcome::Recorded { preview, .. } | Outcome::DeliveredAgain { preview, .. } =
                    &mut outcome
                {
                    *preview = preview.clone().with_plan_path(place.path());
                }
                if let Outcome::Recorded { .. } = outcome {
                    self.note_write_to(place);
                }
                outcome
            }
            Err(error) => judged.unrecorded(notice::failed(&error)),
        };
        let with_news = |message: String| match news {
            Some(news) => format!("{message}\n\n{news}"),
            None => message,
        };
        match outcome {
            Outcome::Recorded { preview, mut message } => {
                tracing::info!(tool = call.tool, %verdict, reason, %preview, "held");
                message.push_str(note);
                if !self.report(&call.tool, &call.input, &preview).await {
                    message.push_str(notice::CALLBACK_FAILED);
                }
                Reply {
                    is_retry: preview.is_retry(),
                    decision: Decision::Hold { preview, message: with_news(message) },
                }
            }
            Outcome::DeliveredAgain { preview, message } => {
                tracing::debug!(tool = call.tool, id = call.id, "held already");
                Decision::Hold { preview, message: with_news(message) }.into()
            }
            Outcome::Impossible { message } => {
                tracing::info!(tool = call.tool, why = message, "turned down");
                turn_down(with_news(message))
            }
            Outcome::Unrecorded { preview, message } => {
                tracing::error!(tool = call.tool, why = message, "held, but not recorded");
                self.report(&call.tool, &call.input, &preview).await;
                turn_down(with_news(message))
            }
        }
    }

    /// What has become of the automatic plans of `call`'s conversation since it last heard.
    fn news(&self, call: &Call) -> Option<String> {
        let Place::Automatic { state, root, .. } = self.place(call).ok()? else { return None };
        news::take(&state.project(&root), call)
    }
}

fn run(note: Option<String>) -> Reply {
    Decision::Run { note }.into()
}

fn turn_down(message: String) -> Reply {
    Decision::TurnDown { message }.into()
}
