//! Making the call of a `tool` action, at most once.

use serde_json::Value;

use super::executor::Executor;
use super::{CallError, Failure};
use crate::action::McpTool;
use crate::journal::Event;

impl Executor<'_> {
    /// A server may repeat a token that it was given, so none of its words go into the journal.
    pub fn call_tool(&mut self, at: usize, tool: &McpTool, input: &Value) -> Result<(), Failure> {
        let (tree, action) = (self.ports.tree, self.schedule.actions[at].clone());
        self.journal.events.push(Event::Begin(action.clone()));
        if let Err(error) = self.journal.commit(tree) {
            self.journal.events.push(Event::Failed { action, why: error.to_string() });
            return Err(error.into());
        }

        match self.ports.tools.call(tool, input) {
            Ok(answer) => {
                self.answers.push((action, answer));
                self.conclude(at, Event::Done);
                Ok(self.journal.commit(tree)?)
            }
            Err(error) => {
                // A call in doubt gets no end, so that only `--rerun` makes it again.
                if let CallError::Failed(_) = error {
                    let why = "the call failed".into();
                    self.journal.events.push(Event::Failed { action: action.clone(), why });
                }
                Err(Failure { action: Some(action), why: error.to_string() })
            }
        }
    }
}
