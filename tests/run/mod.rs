//! `dryrun run` with plain commands. Every test here needs user namespaces, or runs on clones if
//! `AGENT_DRY_RUN_VIEW` says so.

mod clone;
mod confinement;
mod databases;
mod files;
mod folded;
mod life;
mod live;
mod losses;
mod machine;
mod random_rounds;
mod random_work;
mod remade;
mod repository;
mod times;
mod trying;

use std::process::Command;

use crate::scratch::{DRYRUN, Outcome, Scratch};

/// Who runs a command: whoever runs the tests, which is root in CI, or surely not root.
#[derive(Clone, Copy, Debug)]
pub enum User {
    Own,
    Ordinary,
}

const LIKE_DOCKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/run/like_docker.py");

const CREATE_RULESET: &str = "444";

const USERS: [User; 2] = [User::Own, User::Ordinary];

impl Scratch {
    /// As in a container whose kernel has no Landlock.
    pub fn without_a_view(self) -> Self {
        self.on("clone").with_variable("MISSING_CALLS", CREATE_RULESET)
    }

    /// In a run of the tests on clones, no namespace can be had.
    pub fn command_as(&self, user: User, program: &str) -> Command {
        let mut words = Vec::new();
        if cfg!(target_os = "linux") && matches!(user, User::Ordinary) {
            words.extend(["unshare", "--map-user=1000", "--map-group=1000"]);
        }
        if cfg!(target_os = "linux") && self.is_on_clone() {
            words.extend(["/usr/bin/python3", "-IS", LIKE_DOCKER]);
        }
        words.push(program);
        let mut command = self.command(words[0]);
        command.args(&words[1..]);
        command
    }

    fn run_as(&self, user: User, arguments: &str) -> Outcome {
        let mut command = self.command_as(user, DRYRUN);
        self.finish(command.args(arguments.split_whitespace()).spawn().unwrap(), b"")
    }

    fn rehearse_as(&self, user: User, flags: &str, script: &str) -> Outcome {
        let mut command = self.command_as(user, DRYRUN);
        command.arg("run").args(flags.split_whitespace()).args(["--", "bash", "-c", script]);
        self.finish(command.spawn().unwrap(), b"")
    }

    /// Rehearses `script`, which must succeed and leave the project as it was.
    #[track_caller]
    fn rehearse(&self, script: &str) -> Outcome {
        let before = self.snapshot();
        let outcome = self.rehearse_as(User::Ordinary, "", &format!("set -e\n{script}")).exits(0);
        assert_eq!(self.snapshot(), before);
        outcome
    }

    /// Rehearses `script`, and has the person do `meanwhile` where it says `PAUSE`.
    fn rehearse_around(&self, script: &str, meanwhile: impl FnOnce()) -> Outcome {
        use std::io::Read;
        let script = script.replace("PAUSE", "echo; read -r");
        let mut run =
            self.command(DRYRUN).args(["run", "--", "bash", "-ec", &script]).spawn().unwrap();
        run.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        meanwhile();
        self.finish(run, b"\n")
    }
}
