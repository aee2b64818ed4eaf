//! Where a call belongs when the agent works on a view of the project.

use std::path::PathBuf;

use dryrun_shell::{Declared, Judgement, Landing, Verdict};

use crate::shell::CallSite;
use crate::{Handling, Intent, Policy, notice};

/// What may stand beside a signal without making its command more than that.
const SIGNALLING: [&str; 6] = ["kill", "renice", "sleep", "wait", "true", "echo"];

/// What a rehearsal does with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// A tool that only reads. It runs.
    Read,
    /// A file tool, aimed at these absolute paths. It runs if the view keeps writes there.
    File(Vec<PathBuf>),
    /// Bash text that runs in the view.
    Shell {
        /// The text.
        command: String,
        /// The agent's own words for it.
        description: Option<String>,
        /// Whether it is shown to change nothing.
        is_read: bool,
        /// Whether it may have the network: all that it does with it is known, or is allowed.
        is_online: bool,
    },
    /// A chain that changes things both in the view and outside it.
    Mixed,
    /// A change to the outside, or what might be one. It is held.
    Hold,
}

impl Route {
    /// What is done with a call that takes this route.
    #[doc(hidden)]
    pub fn handling(&self) -> Handling {
        match self {
            Self::Read | Self::File(_) | Self::Shell { .. } => Handling::Run(None),
            Self::Mixed => Handling::TurnDown(notice::SPLIT.into()),
            Self::Hold => Handling::Hold,
        }
    }

    /// The route of a command that may write, and runs in the view without the network.
    #[doc(hidden)]
    pub fn offline(command: &str, description: Option<&str>) -> Self {
        let (command, description) = (command.into(), description.map(Into::into));
        Self::Shell { command, description, is_read: false, is_online: false }
    }

    pub(crate) fn of(
        site: &CallSite,
        intent: &Intent,
        judgement: &Judgement,
        policy: &Policy,
    ) -> Self {
        let is_read = judgement.verdict == Verdict::Read;
        match *intent {
            Intent::Shell { command, description }
                if judgement.is_mixed || judgement.landing == Some(Landing::Outside) =>
            {
                let found = dryrun_shell::survey(command, &Declared::default());
                let only_signals = found.commands.iter().all(|it| SIGNALLING.contains(&&*it[0]));
                // A process number is one of the view's own, and somebody else's at apply.
                match (found.processes.is_empty(), judgement.is_mixed) {
                    (false, _) if only_signals => Self::offline(command, description),
                    (true, false) => Self::Hold,
                    _ => Self::Mixed,
                }
            }
            Intent::Shell { command, description } => Self::Shell {
                command: command.into(),
                description: description.map(Into::into),
                is_read,
                is_online: is_online(command, site, judgement, policy),
            },
            _ if is_read => Self::Read,
            Intent::File(ref tool) => Self::File(tool.paths(site.call)),
            _ => Self::Hold,
        }
    }
}

fn is_online(command: &str, site: &CallSite, judgement: &Judgement, policy: &Policy) -> bool {
    // With the commands that the user allows taken for reads, is any doubt left?
    let is_allowed = || {
        let [listed, rest] = [&policy.commands, &policy.networked]
            .map(|declared| dryrun_shell::judge_at(command, declared, site));
        !rest.has_opaque_part && rest != listed
    };
    // Any install runs code from the project, so one in its environment risks no more.
    let is_install = || {
        dryrun_shell::without_environments(command).is_some_and(|plain| {
            let plain = dryrun_shell::judge_at(&plain, &policy.networked, site);
            plain.landing == Some(Landing::Download) && !plain.has_opaque_part
        })
    };
    let has_need = judgement.needs.network || judgement.needs.service;
    (has_need && !judgement.has_opaque_part)
        || (policy.networked != policy.commands && is_allowed())
        || is_install()
}
