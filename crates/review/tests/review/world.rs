//! A small project, and a random plan for it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitStatus;
use std::{fmt, fs, io};

use dryrun_plan::apply::{Apply, Options, Ports, Report, Shell};
use dryrun_plan::review::Review;
use dryrun_plan::tree::Disk;
use dryrun_plan::{
    ActionMap, Draft, Fingerprint, Header, HeldCommand, Mode, Plan, Project, StageError, Staged,
    State, Target,
};
use fastrand::Rng;

const NAMES: [&str; 8] = ["a", "b", "c", "d", "d/x", "d/y", "e", "e/q \"é\""];
const CONTENTS: [&[u8]; 6] =
    [b"", b"no line end", b"\0\xff binary", b"one\r\ntwo\r\n", b"\x1b[2K\n", b"latin \xe9\n"];

pub type States = BTreeMap<Target, Fingerprint>;

pub struct World {
    pub seed: u64,
    pub project: Project,
    pub plan: Plan,
    _folder: tempfile::TempDir,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let top = folder.path().canonicalize().unwrap();
        let project = State::new(top.join("state")).project(&top.join("project"));
        fs::create_dir_all(project.root.join("d")).unwrap();
        for name in ["a", "b", "d/x"] {
            let lines = (0..40).map(|line| format!("{name} {line}\n"));
            fs::write(project.root.join(name), String::from_iter(lines)).unwrap();
        }
        let mut plan = Plan::new(Header::new(seed.to_string(), &project.root, &Disk));
        let (mut history, calls) = (ActionMap::default(), rng.usize(1..14));
        for call in 1.. {
            let mut draft = Draft::new(
                Staged::new(&project.root, &Disk, &history),
                call,
                plan.actions.len() as u32 + 1,
            );
            if act(&mut draft, &project.root, &mut rng).is_ok() {
                let actions = draft.finish("");
                history.extend(actions.clone());
                plan.actions.extend(actions);
            }
            if plan.actions.len() >= calls {
                break;
            }
        }
        Self { seed, project, plan, _folder: folder }
    }

    pub fn states(&self) -> States {
        let root = &self.project.root;
        let state =
            |path: &Path| (Target::new(root, path), Fingerprint::take(&Disk, path).unwrap());
        NAMES.iter().map(|name| state(&root.join(name))).collect()
    }

    /// Also returns the commands that were run.
    pub fn apply(&self, review: Option<Review>) -> (Report, Vec<String>) {
        let shell = Listener::default();
        let ports = Ports { shell: &shell, ..Ports::default() };
        let apply = Apply::prepare(
            ports,
            &self.project,
            &self.plan,
            Options { review, ..Options::default() },
        );
        let report = apply.unwrap_or_else(|why| panic!("{why}: {self}")).run(&mut |_| {}).unwrap();
        (report, shell.0.into_inner())
    }
}

fn act(draft: &mut Draft, root: &Path, rng: &mut Rng) -> Result<(), StageError> {
    let [path, other] = [(); 2].map(|()| root.join(rng.choice(NAMES).unwrap()));
    // A shell would follow a link on the way, or fail without the folder.
    let has_folder = |path: &Path| {
        draft.staged().fingerprint(path.parent().unwrap()).is_ok_and(|it| it.is_folder())
    };
    if !has_folder(&path) || !has_folder(&other) {
        return Err(StageError::Inexact("no such folder"));
    }
    match rng.u8(..16) {
        0..6 => {
            let mut content = draft.staged().read(&path)?;
            for line in [rng.usize(..2), 2 + rng.usize(..2)].map(|it| it * 10) {
                let start =
                    content.split_inclusive(|it| *it == b'\n').take(line).map(<[u8]>::len).sum();
                if content.len() > 100 {
                    content.insert(start, rng.lowercase() as u8);
                }
            }
            draft.write(&path, &content)
        }
        6 => draft.write(&path, rng.choice(CONTENTS).unwrap()),
        7..10 => draft.rename(&path, &other),
        10 => draft.delete(&path),
        11 => draft.make_folder(&path, Mode(0o755)),
        12 => draft.set_mode(&path, Mode(0o755)),
        13 if draft.staged().file_type(&other)?.is_none() => draft.copy(&path, &other, Mode(0o644)),
        14 => draft.make_link(&path, "nowhere".as_ref()),
        _ => draft.run_command(HeldCommand::new(&format!("run {}", rng.u16(..)), root)),
    }
}

#[derive(Default)]
struct Listener(RefCell<Vec<String>>);

impl Shell for Listener {
    fn run(&self, script: dryrun_plan::apply::Script) -> io::Result<ExitStatus> {
        self.0.borrow_mut().push(script.text.into());
        Ok(ExitStatus::default())
    }

    fn git(&self, _: &Path, _: &[&str], _: &[u8]) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}", self.seed)?;
        self.plan.actions.iter().try_for_each(|it| {
            writeln!(f, "{} {} {}", it.id, it.change.kind(), it.change.subject())
        })
    }
}
