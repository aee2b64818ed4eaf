//! Fails the Nth operation for every N, with and without losing what was not synced, and recovers.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use dryrun_plan::apply::{Apply, Options, Ports, Refusal, Report, Shell, Undo};
use dryrun_plan::journal::Skip;
use dryrun_plan::{
    ActionMap, Content, Draft, Fingerprint, Header, HeldCommand, Mode, Plan, Project, StageError,
    Staged, State, Target,
};

use crate::simulated::{Fault, Node, Simulated};

type Snapshot = BTreeMap<PathBuf, Node>;

/// One of each sort of step, and chains of them.
fn script(draft: &mut Draft) -> Result<(), StageError> {
    let at = |name: &str| Path::new("/p").join(name);
    let long = |last| format!("{}{last}\n", "line\n".repeat(20));
    draft.write(&at("edited"), long("once").as_bytes())?;
    draft.write(&at("edited"), long("twice").as_bytes())?;
    draft.write(&at("new/deep/file"), b"new")?;
    draft.copy(&at("edited"), &at("copy"), Mode(0o755))?;
    draft.set_mode(&at("edited"), Mode(0o600))?;
    draft.make_link(&at("link"), "copy".as_ref())?;
    [("a", "t"), ("b", "a"), ("t", "b"), ("twin", "other twin"), ("dir/f", "victim")]
        .into_iter()
        .try_for_each(|(from, to)| draft.rename(&at(from), &at(to)))?;
    draft.delete(&at("dir"))?;
    draft.write(&at("dir"), b"a file now")?;
    draft.delete(&at("file"))?;
    draft.make_folder(&at("file"), Mode(0o750))?;
    draft.write(&at("file/inside"), b"")
}

fn original() -> Snapshot {
    let file = |text: &str| Node::File(0o644, text.into());
    let entries = [
        ("/", Node::Folder(0o755)),
        ("/p", Node::Folder(0o755)),
        ("/p/edited", file(&"line\n".repeat(20))),
        ("/p/link", Node::Link("a".into())),
        ("/p/a", file("A")),
        ("/p/b", file("B")),
        ("/p/twin", file("same")),
        ("/p/other twin", file("same")),
        ("/p/dir", Node::Folder(0o700)),
        ("/p/dir/f", file("F")),
        ("/p/victim", file("V")),
        ("/p/file", file("only copy")),
    ];
    entries.into_iter().map(|(path, node)| (path.into(), node)).collect()
}

pub struct World {
    pub disk: Simulated,
    project: Project,
    plan: Plan,
    commands_run: Cell<usize>,
}

impl Shell for World {
    fn run(&self, _: dryrun_plan::apply::Script) -> io::Result<ExitStatus> {
        self.commands_run.update(|count| count + 1);
        Ok(ExitStatus::default())
    }

    fn git(&self, _: &Path, _: &[&str], _: &[u8]) -> io::Result<Vec<u8>> {
        unreachable!("the project has no git")
    }
}

impl World {
    pub fn new(has_hard_links: bool, script: fn(&mut Draft) -> Result<(), StageError>) -> Self {
        Self::on(Simulated::new(original(), has_hard_links), script)
    }

    fn on(disk: Simulated, script: impl FnOnce(&mut Draft) -> Result<(), StageError>) -> Self {
        let (root, nothing) = (Path::new("/p"), ActionMap::default());
        let mut draft = Draft::new(Staged::new(root, &disk, &nothing), 1, 1);
        script(&mut draft).unwrap();
        let plan = Plan {
            actions: draft.finish("test"),
            ..Plan::new(Header::new("id".into(), root, &disk))
        };
        Self { disk, project: State::new("/state").project(root), plan, commands_run: Cell::new(0) }
    }

    pub fn fork(&self) -> Self {
        Self {
            disk: self.disk.clone(),
            project: self.project.clone(),
            plan: self.plan.clone(),
            commands_run: self.commands_run.clone(),
        }
    }

    fn ports(&self) -> Ports<'_> {
        Ports { tree: &self.disk, shell: self, ..Ports::default() }
    }

    pub fn resume(&self) -> Result<Report, Refusal> {
        let options = Options { resume: true, ..Options::default() };
        Apply::prepare(self.ports(), &self.project, &self.plan, options)?.run(&mut |_| {})
    }

    fn undo(&self) -> Result<Report, Refusal> {
        Undo::prepare(self.ports(), &self.project, None)?.run(&mut |_| {})
    }

    #[track_caller]
    fn recovers(
        &self,
        recover: fn(&Self) -> Result<Report, Refusal>,
        expected: &Snapshot,
        case: &str,
    ) {
        match recover(self) {
            Ok(report) => {
                assert!(report.is_complete(), "{case}: {:?} {:?}", report.failure, report.skipped)
            }
            Err(Refusal::NothingToApply | Refusal::NothingToUndo) => {}
            Err(refusal) => panic!("{case}: {refusal}"),
        }
        // What a run reports as done must outlast a power cut.
        self.disk.cut_power(&mut fastrand::Rng::with_seed(0), |_| false);
        let found = self.disk.snapshot("/p");
        let wrong =
            found.keys().chain(expected.keys()).find(|it| found.get(*it) != expected.get(*it));
        assert_eq!(wrong, None, "{case}");
    }

    /// Calls `check` with every state that a fault during `run` can leave.
    fn crash(
        &self,
        run: fn(&Self) -> Result<Report, Refusal>,
        every: usize,
        mut check: impl FnMut(&Self, &str),
    ) -> usize {
        let mut states = 0;
        for fault in [Fault::Death, Fault::Hiccup, Fault::FullDisk] {
            for nth in (0..).step_by(every) {
                let world = self.fork();
                world.disk.fail_at(nth, fault);
                let _ = run(&world);
                if !world.disk.mend() {
                    break;
                }
                // A kill, then a power cut that loses all, then two that lose some.
                let survivals: &[f32] =
                    if fault == Fault::Death { &[-1.0, 0.0, 0.5, 0.5] } else { &[-1.0] };
                let mut rng = fastrand::Rng::with_seed(nth as u64);
                for &survival in survivals {
                    let world = world.fork();
                    if survival >= 0.0 {
                        world.disk.cut_power(&mut rng, |rng| rng.f32() < survival);
                    }
                    check(&world, &format!("{fault:?} at {nth}, survival {survival}"));
                    states += 1;
                }
            }
        }
        states
    }
}

fn ends(has_hard_links: bool) -> (World, World, Snapshot, Snapshot) {
    let fresh = World::new(has_hard_links, script);
    let applied = fresh.fork();
    assert_eq!(applied.resume().unwrap().done.len(), fresh.plan.actions.len());
    let (original, planned) = (fresh.disk.snapshot("/p"), applied.disk.snapshot("/p"));
    assert_eq!(planned[Path::new("/p/a")], original[Path::new("/p/b")]);
    (fresh, applied, original, planned)
}

fn apply_fails_anywhere(has_hard_links: bool) {
    let (fresh, _, original, planned) = ends(has_hard_links);
    let states = fresh.crash(World::resume, 1, |world, case| {
        world.fork().recovers(World::undo, &original, case);
        world.recovers(World::resume, &planned, case);
        world.recovers(World::undo, &original, case);
    });
    assert!(states > 500, "{states}");
}

#[test]
fn apply_fails_anywhere_on_one_file_system() {
    apply_fails_anywhere(true);
}

#[test]
fn apply_fails_anywhere_across_file_systems() {
    apply_fails_anywhere(false);
}

#[test]
fn undo_fails_anywhere() {
    for has_hard_links in [true, false] {
        let (_, applied, original, _) = ends(has_hard_links);
        assert!(
            applied.crash(World::undo, 1, |world, case| world.recovers(
                World::undo,
                &original,
                case
            )) > 500
        );
    }
}

/// A plan that replaces one tree by another, which a rehearsal has stored.
fn with_trees(has_hard_links: bool) -> World {
    let (root, target) = (Path::new("/p"), Path::new("/p/modules"));
    let stored = State::new("/state").project(root).store.join("blobs/1");
    let mut entries = Snapshot::new();
    for (top, text) in [(target, "old"), (&stored, "new")] {
        entries.extend(top.join("lib").ancestors().map(|it| (it.into(), Node::Folder(0o755))));
        entries.insert(top.join("lib").join(text), Node::File(0o644, text.into()));
        entries.insert(top.join("link"), Node::Link(text.into()));
    }
    let disk = Simulated::new(entries, has_hard_links);
    let [old, new] = [target, &stored].map(|top| Fingerprint::of_tree(&disk, top).unwrap());
    World::on(disk, |draft| {
        draft.delete_known(target, old)?;
        let content = Content::Copy(Target::new(root, &stored));
        draft.put(target, Fingerprint::Absent, new, Some(content))
    })
}

#[test]
fn a_tree_comes_and_goes_whole_wherever_it_fails() {
    for has_hard_links in [true, false] {
        let fresh = with_trees(has_hard_links);
        let applied = fresh.fork();
        assert_eq!(applied.resume().unwrap().done.len(), 2);
        let (original, planned) = (fresh.disk.snapshot("/p"), applied.disk.snapshot("/p"));
        assert!(planned.contains_key(Path::new("/p/modules/lib/new")));
        let ends = [&fresh, &applied].map(|it| it.disk.snapshot("/p/modules"));
        let check = |world: &World, case: &str| {
            let now = world.disk.snapshot("/p/modules");
            assert!(now.is_empty() || ends.contains(&now), "{case}");
            world.fork().recovers(World::undo, &original, case);
        };
        let states = fresh.crash(World::resume, 1, |world, case| {
            check(world, case);
            world.recovers(World::resume, &planned, case);
        });
        assert!(states + applied.crash(World::undo, 1, check) > 200);
    }
}

#[test]
fn recovery_fails_too() {
    let (fresh, _, original, planned) = ends(true);
    fresh.crash(World::resume, 23, |world, first| {
        world.crash(World::resume, 29, |world, case| {
            world.recovers(World::resume, &planned, &format!("{first}, then {case}"))
        });
        world.crash(World::undo, 29, |world, case| {
            world.recovers(World::undo, &original, &format!("{first}, then undo {case}"))
        });
    });
}

#[test]
fn a_command_runs_at_most_once() {
    let fresh =
        World::new(true, |draft| draft.run_command(HeldCommand::new("send", "/p".as_ref())));
    fresh.crash(World::resume, 1, |world, case| {
        let skipped = world.resume().map(|report| report.skipped).unwrap_or_default();
        match skipped.first() {
            Some((_, why)) => {
                assert!(*why == Skip::MayHaveRun && world.commands_run.get() <= 1, "{case}")
            }
            None => assert_eq!(world.commands_run.get(), 1, "{case}"),
        }
    });
}
