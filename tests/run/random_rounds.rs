//! Seeded rounds of an agent's work, a person's edits, reviews, applies, refreshes and kills,
//! against a model of what the project and the view must have.
//!
//! Each edit fills a slot of its own with a word of its own, so all of them merge.

use std::collections::BTreeSet;
use std::time::Duration;

use super::USERS;
use super::live::Shell;
use super::random_work::seeds;
use crate::scratch::Scratch;

const FILES: [&str; 3] = ["a", "b", "dir/c"];
const STEPS: usize = 24;
const WORDS: &str = "grep -rho 'word-[0-9]*' a b dir new-* 2>/dev/null || true";

/// A file and the number of an edit of it.
type Edit = (String, usize);

#[derive(Default)]
struct Model {
    real: BTreeSet<usize>,
    planned: BTreeSet<Edit>,
    rejected: BTreeSet<usize>,
    persons_commits: Vec<String>,
}

impl Model {
    fn in_view(&self) -> BTreeSet<usize> {
        self.real.iter().copied().chain(self.planned.iter().map(|it| it.1)).collect()
    }

    fn planned_files(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.planned.iter().map(|it| it.0.clone())))
    }

    fn take(&mut self, file: &str) -> Vec<usize> {
        self.planned.extract_if(.., |it| it.0 == file).map(|it| it.1).collect()
    }
}

fn words(output: &str) -> BTreeSet<usize> {
    output.lines().filter_map(|it| it.strip_prefix("word-")?.parse().ok()).collect()
}

fn edit(file: &str, number: usize, in_place: bool) -> String {
    // It changes the size, since git tells times apart only by the second.
    let change = format!("s/^empty-{number}$/word-{number}/");
    match file {
        _ if file.starts_with("new") => format!("echo word-{number} > {file}"),
        _ if in_place => format!("text=$(sed '{change}' {file}); echo \"$text\" > {file}"),
        _ => format!("sed -i '{change}' {file}"),
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_project_and_the_view_have_what_the_model_has() {
    for (seed, mut rng) in seeds(0).filter(|(seed, _)| seed % 4 > 1) {
        let slots = String::from_iter((0..STEPS).map(|it| format!("empty-{it}\n{it}a\n{it}b\n")));
        let scratch = FILES.iter().fold(Scratch::new(), |it, file| it.with(file, &slots)).in_git();
        let (user, mut model) = (USERS[seed as usize % 2], Model::default());
        let mut shell = Shell::start(&scratch, user, "");
        println!("seed {seed}");
        for number in 0..STEPS {
            let file = rng.choice(FILES).unwrap().to_owned();
            let run = |arguments: &str| {
                let outcome = scratch.run(arguments);
                println!("{number}: {arguments}\n{outcome}");
                outcome
            };
            let mut has_caught_up = false;
            match rng.usize(..13) {
                0..4 => {
                    let file = if rng.usize(..5) == 0 { format!("new-{number}") } else { file };
                    println!("{number}: the agent edits {file}");
                    shell.does(&edit(&file, number, rng.bool()));
                    model.planned.insert((file, number));
                }
                4 => {
                    println!("{number}: the agent commits");
                    shell.does(&format!(
                        "git add -A; git commit -qm agent-{number} >/dev/null; true"
                    ));
                }
                5 | 6 => {
                    println!("{number}: the person edits {file}");
                    scratch.shell(&edit(&file, number, rng.bool()));
                    model.real.insert(number);
                }
                7 => {
                    println!("{number}: the person commits");
                    scratch
                        .shell(&format!("git add -A; git commit -qm mine-{number} --allow-empty"));
                    model.persons_commits.push(format!("mine-{number}"));
                }
                8..12 if !model.planned.is_empty() => {
                    run("refresh").exits(0);
                    run("show --stat").exits(0);
                    let mut files = model.planned_files();
                    rng.shuffle(&mut files);
                    let (rejected, kept) = if rng.bool() {
                        files.split_at(1)
                    } else {
                        (&[][..], &files[..rng.usize(1..=files.len())])
                    };
                    let flags = [("reject", rejected), ("keep", kept)];
                    let flags = flags.iter().flat_map(|(flag, files)| {
                        files.iter().map(move |it| format!(" --{flag} {it}"))
                    });
                    run(&format!("review --reset{}", String::from_iter(flags))).exits(0);
                    for file in rejected {
                        let edits = model.take(file);
                        model.rejected.extend(edits);
                    }
                    if kept.is_empty() || rng.usize(..4) == 0 {
                        run("refresh").exits(0);
                    } else {
                        run("apply --yes").exits(0);
                        for file in kept {
                            let edits = model.take(file);
                            model.real.extend(edits);
                        }
                    }
                    has_caught_up = true;
                }
                _ => {
                    // The kill may come in the middle of a refresh.
                    let refresh = scratch.start("refresh");
                    std::thread::sleep(Duration::from_millis(rng.u64(..150)));
                    println!("{number}: the run is killed");
                    shell.run.kill().unwrap();
                    shell.run.wait().unwrap();
                    scratch.finish(refresh, b"");
                    let flags =
                        if run("plans").stdout.contains("open") { "--continue" } else { "" };
                    (shell, has_caught_up) = (Shell::start(&scratch, user, flags), true);
                }
            }
            assert_eq!(words(&scratch.shell(WORDS)), model.real, "the project, seed {seed}");
            if has_caught_up {
                assert_eq!(words(&shell.does(WORDS)), model.in_view(), "the view, seed {seed}");
                let log = shell.does("git log --format=%s");
                assert!(
                    model.persons_commits.iter().all(|it| log.lines().any(|line| line == it)),
                    "seed {seed}"
                );
            }
        }

        let report = "git log --format='%H %s'; git status -s";
        let mut shown = None;
        if scratch.run("plans").stdout.contains("open") {
            scratch.run("refresh").exits(0);
            shown = Some(shell.does(report));
        }
        if !shell.end(&scratch).contains("nothing to apply") {
            scratch.run("review --reset").exits(0);
            scratch.run("show --stat").exits(0);
            scratch.run("apply --yes").exits(0);
        }
        assert_eq!(words(&scratch.shell(WORDS)), model.in_view(), "seed {seed}");
        if let Some(shown) = shown {
            assert_eq!(shown, scratch.shell(report), "seed {seed}");
        }
        let committed = scratch
            .shell("git fsck --no-dangling; git log -p --all | grep -o 'word-[0-9]*' || true");
        assert!(words(&committed).is_disjoint(&model.rejected), "seed {seed}");
        // No commit takes back what another has brought.
        assert_eq!(scratch.shell("git log -p | grep -c '^-word' || true"), "0\n", "seed {seed}");
    }
}
