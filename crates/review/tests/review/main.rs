//! Seeded plans, in which a few names are written, moved and deleted over and over.

mod world;

use std::collections::BTreeSet;
use std::process::Command;

use dryrun_plan::apply::{Ports, Undo};
use dryrun_plan::compare::Effects;
use dryrun_plan::journal::Skip;
use dryrun_plan::net::{Entry, Net};
use dryrun_plan::review::{Choice, Standing};
use dryrun_plan::{Fingerprint, Kind};
use dryrun_review::{Rules, Sheet, forms};
use world::World;

/// `SEEDS=5000` makes a longer run of it.
fn worlds() -> impl Iterator<Item = World> {
    (0..std::env::var("SEEDS").map_or(150, |seeds| seeds.parse().unwrap())).map(World::new)
}

fn sheet(world: &World) -> Sheet<'_> {
    Sheet::new(Ports::default(), &world.project, &world.plan, None, &Rules::default()).unwrap()
}

#[test]
fn the_net_changes_are_what_an_apply_does() {
    for world in worlds() {
        let (net, before) = (Net::of(&world.plan.actions), world.states());
        let shown = sheet(&world);
        let ids = |entry: &Entry| Vec::from_iter(entry.actions().iter().map(|it| it.id));
        assert_eq!(
            BTreeSet::from_iter(net.entries.iter().flat_map(ids)).len(),
            world.plan.actions.len()
        );
        assert!(
            shown.concerns().iter().all(|it| it.topic != dryrun_review::Topic::Stale),
            "{world}"
        );

        assert!(world.apply(None).0.is_complete(), "{world}");
        let mut expected = before;
        for (path, change) in net.by_path() {
            assert_eq!(expected.insert(path, change.after), Some(change.before), "{world}");
        }
        for (path, now) in world.states().into_iter().filter(|(_, now)| !now.is_folder()) {
            assert_eq!(expected[&path], now, "{path} in {world}");
        }
        let runs = sheet(&world).past.runs;
        assert_eq!(
            Effects::of_plan(&world.plan).compare(&Effects::of_journals(&runs)).to_string(),
            ""
        );
    }
}

#[test]
fn git_apply_gives_the_same_files() {
    for world in worlds() {
        let path = world.project.root.with_file_name("patch");
        let mut patch = Vec::new();
        assert!(!forms::patch(&sheet(&world), &mut patch).unwrap().lacks_content(), "{world}");
        std::fs::write(&path, &patch).unwrap();
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.current_dir(&world.project.root).args(["apply", "--allow-empty"]).arg(path);
        let (output, patch) = (git.output().unwrap(), String::from_utf8_lossy(&patch));
        assert!(
            output.status.success(),
            "{}\n{patch}\n{world}",
            String::from_utf8_lossy(&output.stderr)
        );

        let twin = World::new(world.seed);
        let _ = twin.apply(None);
        let as_git_sees_it = |world: &World| {
            let files = world
                .states()
                .into_iter()
                .filter(|(_, it)| !it.is_folder() && *it != Fingerprint::Absent);
            Vec::from_iter(files.map(|(path, it)| {
                let executable = dryrun_plan::Mode(it.mode().map_or(0, |mode| mode.0 & 0o100));
                (path, it.with_mode(executable))
            }))
        };
        assert_eq!(as_git_sees_it(&world), as_git_sees_it(&twin), "{patch}\n{world}");
    }
}

#[test]
fn apply_does_exactly_what_the_review_shows_as_accepted() {
    let mut parts = 0;
    for world in worlds() {
        let (sheet, before) = (sheet(&world), world.states());
        let (mut reviewer, mut rng) = (sheet.reviewer(), fastrand::Rng::with_seed(world.seed));
        let entries = || sheet.net.entries.iter().enumerate().filter(|(_, it)| !it.is_implied());
        for (at, _) in entries() {
            let mut choice = || {
                [Choice::Reject, Choice::Skip]
                    .get(rng.usize(..9))
                    .copied()
                    .unwrap_or(Choice::Accept)
            };
            reviewer.choose_entries([at], choice());
            (0..reviewer.hunks(at))
                .for_each(|hunk| reviewer.choose_hunks(at, &[hunk], choice()).unwrap());
        }
        let (mut expected, mut commands) = (before.clone(), Vec::new());
        let goes =
            |at: usize| matches!(reviewer.standing(at), Standing::Accepted | Standing::InPart);
        for change in entries().filter(|(at, _)| goes(*at)).filter_map(|(_, it)| it.path()) {
            expected.extend(
                (change.from != change.to).then(|| (change.from.clone(), Fingerprint::Absent)),
            );
        }
        for (at, entry) in entries().filter(|(at, _)| goes(*at)) {
            let Some(change) = entry.path() else {
                commands.push(entry.subject());
                continue;
            };
            let mut after = change.after.clone();
            if reviewer.standing(at) == Standing::InPart {
                parts += 1;
                let [old, new] =
                    [&change.before, &change.after].map(|it| sheet.contents.of(it).unwrap());
                let mut choices = reviewer.hunk_choices(at, reviewer.hunks(at)).into_iter();
                // These files only change within lines, and those are far apart.
                let lines = old
                    .split_inclusive(|it| *it == b'\n')
                    .zip(new.split_inclusive(|it| *it == b'\n'));
                let lines = lines.map(|(old, new)| {
                    if old != new && choices.next().unwrap().accepts() { new } else { old }
                });
                after =
                    Fingerprint::of_content(&Vec::from_iter(lines).concat(), after.mode().unwrap());
            }
            if change.kind().is_some() {
                expected.insert(change.to.clone(), after);
            }
        }
        let standings =
            Vec::from_iter(entries().map(|(at, it)| (it.subject(), reviewer.standing(at))));
        if !entries().any(|(at, _)| goes(at)) {
            continue;
        }

        let (report, ran) = world.apply(Some(reviewer.review().clone()));
        assert!(
            report.skipped.iter().all(|(_, why)| matches!(why, Skip::BuildsOn(_))),
            "{:?}\n{standings:?}\n{world}",
            report.skipped
        );
        assert_eq!(ran, commands, "{standings:?}\n{world}");
        let files = |states: world::States| {
            Vec::from_iter(
                states
                    .into_iter()
                    .filter(|it| it.1.is_file() || matches!(it.1, Fingerprint::Link { .. })),
            )
        };
        assert_eq!(files(world.states()), files(expected), "{standings:?}\n{world}");
        if report.done.iter().all(|it| it.change.kind() != Kind::Command) && !report.done.is_empty()
        {
            assert!(
                Undo::prepare(Ports::default(), &world.project, None)
                    .unwrap()
                    .run(&mut |_| {})
                    .unwrap()
                    .is_complete()
            );
            assert_eq!(world.states(), before, "{world}");
        }
    }
    assert!(parts > 5, "only {parts} files were accepted in part");
}
