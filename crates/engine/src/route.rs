//! Where a call belongs when the agent works on a view of the project.

use std::path::PathBuf;

use dryrun_shell::{Declared, Judgement, Landing, Split, Verdict, judge_at, survey};

use crate::shell::CallSite;
use crate::{Handling, Intent, Policy, notice};

/// At the end of a command, this has it held whatever it does.
pub const HOLD_MARK: &str = "# dryrun: hold";

/// These reach only the view's own processes. At apply they would find others.
const SIGNALLING: [&str; 5] = ["kill", "pkill", "killall", "renice", "fuser"];

/// This starts and stops a server by its files, as a test's own database is.
const SERVER_CONTROL: &str = "pg_ctl";

/// Beside reads, these may keep output in files without running any other code.
const KEEPING: [&str; 3] = ["tee", "mkdir", "mktemp"];

/// What a rehearsal does with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// A tool that only reads. It runs.
    Read,
    /// A file tool, aimed at these absolute paths. It runs if the view keeps writes there.
    File(Vec<PathBuf>),
    /// A command that runs in the view.
    Shell {
        /// Whether it is shown to change nothing.
        is_read: bool,
        /// How it reaches other hosts.
        network: Network,
    },
    /// A command that runs in the view until it comes to change the outside. The rest is held.
    Chain {
        /// Where that may be.
        split: Split,
        /// How its first part reaches other hosts.
        network: Network,
    },
    /// A command that changes things both in the view and outside it, and cannot be split.
    Mixed,
    /// A change to the outside, or what might be one. It is held.
    Hold,
}

/// How a command in a view reaches other hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    /// As any program does. It is shown only to read with it, or the user has listed it.
    Direct,
    /// Through the proxy, which lets it read from any host.
    Download,
    /// Through the proxy, which lets it read from some.
    Proxied,
}

impl Route {
    /// What is done with a call that takes this route, where no command can be held halfway.
    #[doc(hidden)]
    pub fn handling(&self) -> Handling {
        match self {
            Self::Read | Self::File(_) | Self::Shell { .. } => Handling::Run(None),
            Self::Chain { .. } | Self::Mixed => Handling::TurnDown(notice::SPLIT.into()),
            Self::Hold => Handling::Hold,
        }
    }

    /// Unless it `always_splits`, a command is held whole if nothing but reads would run before that.
    pub(crate) fn of(
        site: &CallSite,
        intent: &Intent,
        judgement: &Judgement,
        policy: &Policy,
        always_splits: bool,
    ) -> Self {
        match *intent {
            Intent::Shell { command, .. } => {
                Command { text: command, judgement, site, policy }.route(always_splits)
            }
            _ if judgement.verdict == Verdict::Read => Self::Read,
            Intent::File(ref tool) => Self::File(tool.paths(site.call)),
            _ => Self::Hold,
        }
    }
}

struct Command<'a, 's, 'f> {
    text: &'a str,
    judgement: &'a Judgement,
    site: &'a CallSite<'s, 'f>,
    policy: &'a Policy,
}

impl Command<'_, '_, '_> {
    fn route(&self, always_splits: bool) -> Route {
        if self.text.trim_end().ends_with(HOLD_MARK) {
            return if signals(self.text) { Route::Mixed } else { Route::Hold };
        }
        if self.judgement.landing != Some(Landing::Outside) {
            let is_read = self.judgement.verdict == Verdict::Read;
            return Route::Shell { is_read, network: self.network() };
        }
        let declared = with_signals(&self.policy.commands);
        let judgement = judge_at(self.text, &declared, self.site);
        let mut network = if self.is_listed() { Network::Direct } else { Network::Proxied };
        if judgement.landing != Some(Landing::Outside) {
            return Route::Shell { is_read: false, network };
        }
        let can_be_held = !signals(self.text);
        let Some(split) = dryrun_shell::split(self.text, &declared) else {
            return if can_be_held && !judgement.is_mixed { Route::Hold } else { Route::Mixed };
        };
        let first = judge_at(&split.first_part(), &self.policy.commands, self.site);
        if first.verdict == Verdict::Read
            && can_be_held
            && split.cuts[0].has_rest()
            && !always_splits
        {
            return Route::Hold;
        }
        if network == Network::Proxied && is_download(&first) && !judgement.has_opaque_part {
            network = Network::Download;
        }
        Route::Chain { split, network }
    }

    fn network(&self) -> Network {
        let has_need = self.judgement.needs.network || self.judgement.needs.service;
        // Any install runs code from the project, so one in its environment is no less a download.
        let is_install = || {
            let plain = dryrun_shell::without_environments(self.text);
            plain.is_some_and(|it| is_download(&judge_at(&it, &self.policy.commands, self.site)))
        };
        if (has_need && self.runs_only_reads()) || self.is_listed() {
            Network::Direct
        } else if is_download(self.judgement) || is_install() {
            Network::Download
        } else {
            Network::Proxied
        }
    }

    /// Whether it is a read, but for keeping the output in files: `docker ps > list`.
    fn runs_only_reads(&self) -> bool {
        let declared = &self.policy.commands;
        let is_harmless = |words: &Vec<String>| {
            KEEPING.contains(&&*words[0])
                || judge_at(&shell_words::join(words), declared, self.site).verdict == Verdict::Read
        };
        self.judgement.verdict == Verdict::Read
            || (self.judgement.landing == Some(Landing::Local)
                && !self.judgement.has_opaque_part
                && survey(self.text, declared).commands.iter().all(is_harmless))
    }

    /// Whether it has a command that the user gives the network, and no other that is in doubt.
    fn is_listed(&self) -> bool {
        let Policy { commands, networked, .. } = self.policy;
        commands != networked && {
            let [all, rest] = [commands, networked].map(|it| judge_at(self.text, it, self.site));
            !rest.has_opaque_part && rest != all
        }
    }
}

/// Whether a command signals a process, and so cannot be held.
pub fn signals(command: &str) -> bool {
    let is_signal = |words: &Vec<String>| {
        let program = words[0].rsplit('/').next().unwrap_or_default();
        SIGNALLING.contains(&program)
            && dryrun_shell::judge(&shell_words::join(words), &Declared::default()).verdict
                != Verdict::Read
    };
    survey(command, &Declared::default()).commands.iter().any(is_signal)
}

/// `declared`, and that what acts on processes changes nothing outside.
fn with_signals(declared: &Declared) -> Declared {
    let mut declared = declared.clone();
    for program in SIGNALLING.into_iter().chain([SERVER_CONTROL]) {
        for pattern in [program.into(), format!("/*/{program}")] {
            declared.add_read(&pattern).expect("it is one plain word");
        }
    }
    declared
}

fn is_download(judgement: &Judgement) -> bool {
    judgement.landing == Some(Landing::Download) && !judgement.has_opaque_part
}
