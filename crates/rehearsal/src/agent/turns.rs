//! What happens between an agent's turns, and what the person is told then.

use std::io;
use std::os::unix::net::UnixStream;

use dryrun_engine::{Call, Event, news};
use dryrun_plan::Hash;
use dryrun_plan::refresh::Refreshed;
use dryrun_plan::text::Visible;

use super::workspace::InView;
use crate::KEY;
use crate::live::Control;

pub(super) struct Turns<'a> {
    /// It is there if a person follows the run.
    pub control: Option<&'a Control>,
    has_key: bool,
    /// Whether the view has caught up in mid-turn, so that the agent must hear at its next call.
    has_news: bool,
    /// The plan's digest when the person was last told its counts.
    told: Option<Hash>,
    /// What they are to be told of the last catching up.
    remarks: Vec<String>,
}

impl Turns<'_> {
    pub fn new(has_key: bool) -> Self {
        Self { control: None, has_key, has_news: false, told: None, remarks: Vec::new() }
    }
}

impl InView<'_, '_> {
    pub fn serve_reviewer(&mut self, control: &Control, socket: UnixStream) -> io::Result<()> {
        self.turns.has_news |= control.serve(socket, self.sync, self.view)?;
        Ok(())
    }

    /// Catches up with the person, and returns what to tell the agent.
    pub fn begin_turn(&mut self, call: &Call) -> Option<String> {
        let _ = self.sync.note_conversation(&call.conversation);
        self.catch_up();
        self.turns.has_news = false;
        self.turns.told = self.sync.plan().ok().map(|plan| plan.digest());
        news::take(self.sync.project(), call)
    }

    /// What has become of the plan in the middle of this turn.
    pub fn urgent_news(&mut self, call: &Call) -> Option<String> {
        let news = self.turns.has_news.then(|| news::take(self.sync.project(), call)).flatten();
        self.turns.has_news &= news.is_none();
        news
    }

    pub fn words_for_user(&mut self, event: &Event) -> Option<String> {
        self.turns.control?;
        let how = if self.turns.has_key {
            format!("{KEY} reviews it")
        } else {
            "`dryrun review` opens it".into()
        };
        let words = match event {
            Event::Start(Call { agent: None, .. }) => Some(format!(
                "This is a rehearsal: nothing is real until you apply the plan. {how}."
            )),
            Event::TurnEnd(_) => {
                self.end_turn().map(|counts| format!("Plan {}: {counts}. {how}.", self.sync.id()))
            }
            Event::TurnStart(_) => None,
            _ => return None,
        };
        let lines = Vec::from_iter(self.turns.remarks.drain(..).chain(words));
        (!lines.is_empty()).then(|| format!("dryrun: {}", lines.join(" ")))
    }

    /// The plan's counts, if this turn has changed it.
    fn end_turn(&mut self) -> Option<String> {
        let mut plan = self.sync.plan().ok()?;
        // The agent may have resolved a conflict, or made one.
        if plan.actions.iter().any(|it| it.stale.is_some()) {
            self.catch_up();
            plan = self.sync.plan().ok()?;
        }
        let is_new = self.turns.told.replace(plan.digest()) != Some(plan.digest());
        (is_new && !plan.actions.is_empty()).then(|| plan.counts().to_string())
    }

    fn catch_up(&mut self) {
        let Some(control) = self.turns.control else { return };
        let remark = match control.catch_up(self.sync, self.view) {
            Ok(Refreshed { summary, .. }) => {
                let new = Vec::from_iter(
                    summary.conflicts.into_iter().filter(|it| it.is_new).map(|it| it.subject),
                );
                (!new.is_empty()).then(|| {
                    format!(
                        "Your change conflicts with the plan's: {}.",
                        crate::changes::list(&new)
                    )
                })
            }
            Err(error) => Some(format!(
                "The agent may not see your latest changes yet: {}.",
                Visible::line(&error.to_string())
            )),
        };
        self.turns.remarks.extend(remark);
    }
}
