//! Where a call belongs when the agent works on a view of the project.

use std::path::PathBuf;

use dryrun_shell::{Landing, Verdict};

use crate::intent::Intent;
use crate::policy::Policy;
use crate::shell::CallSite;

/// What a rehearsal does with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    pub(crate) fn of(site: &CallSite, intent: &Intent, policy: &Policy) -> Self {
        let judgement = intent.judge(site, policy);
        match intent {
            Intent::File(tool) => Self::File(tool.paths(site.call)),
            _ if judgement.is_mixed => Self::Mixed,
            Intent::Shell { command, description }
                if judgement.landing != Some(Landing::Outside) =>
            {
                // With the commands that the user allows taken for reads, is any doubt left?
                let is_allowed = || {
                    let rest = dryrun_shell::judge_at(command, &policy.networked, site);
                    !rest.has_opaque_part && rest != judgement
                };
                // Any install runs code from the project, so one in its environment risks no more.
                let is_install = || {
                    dryrun_shell::without_environments(command).is_some_and(|plain| {
                        let plain = dryrun_shell::judge_at(&plain, &policy.networked, site);
                        plain.landing == Some(Landing::Download) && !plain.has_opaque_part
                    })
                };
                let has_need = judgement.needs.network || judgement.needs.service;
                Self::Shell {
                    command: (*command).into(),
                    description: description.map(Into::into),
                    is_read: judgement.verdict == Verdict::Read,
                    is_online: (has_need && !judgement.has_opaque_part)
                        || is_allowed()
                        || is_install(),
                }
            }
            _ if judgement.verdict == Verdict::Read => Self::Read,
            _ => Self::Hold,
        }
    }
}
