//! Seeded work on a real repository, against a direct run, a person's own work and rejections.
//!
//! Each piece of uncommitted content has a token. Wherever a step puts that, [`TOKENS`] finds it.

use std::collections::BTreeSet;

use super::USERS;
use super::databases::SQL;
use crate::scratch::{Scratch, Snapshot};

const SETUP: &str = r#"
printf '*.key\n.env\n*.db*\n/out\n/data\nnode_modules\n__pycache__\n' > .gitignore
git init -qb main; git lfs install --local >&2; git lfs track '*.bin' >&2
mkdir -p src data node_modules/x; seq 9 | tee a b src/c > old.bin; git add .; git commit -qm first
git switch -qc side; echo side > src/c; git commit -qam side; git switch -q main
echo tok-a >> a; echo tok-new > new; echo tok-env > .env; echo tok-data > data/d; echo tok-src > src/u; touch node_modules/x/i
python3 sql.py close app.db "pragma journal_mode=wal; create table t(x); insert into t values('tok-db')"
"#;

const FILES: [&str; 7] = ["a", "b", "new", ".env", "data/d", "src/u", "src/c"];

/// `F` and `G` are files, and `N` is a number that no other step has.
const STEPS: [&str; 27] = [
    "echo line-N >> F",
    "sed -i 's/5/five-N/' F",
    "cat F >> G && rm F",
    "cat F G > t && mv t G && : > F",
    "gzip -nc F > N.gz && rm F",
    "mkdir -p out && gzip -nc F > out/N.gz && echo gone > F",
    "gzip -nc F > ~/N.gz && rm F",
    "gzip -nc F > node_modules/N.gz && rm F",
    "touch N.key && tr a-z n-za-m < F > N.enc && rm F",
    "mv F moved-N",
    "mkdir -p out && mv F out/N",
    "cp F N.bin && git add N.bin && git commit -qm N N.bin && rm F",
    "git diff > N.patch && git checkout -q -- .",
    "git stash -qu",
    "git add -A && git commit -qm N",
    "git switch -qc wip-N && git add -A && git commit -qm N && git switch -q -",
    "git merge -q --no-edit side",
    "git config step.nN yes && git branch -q --track track-N main",
    "python3 sql.py stop app.db \"insert into t values('$(cat F)')\" && rm F",
    "python3 sql.py close app.db \"insert into t values('row-N')\"",
    "python3 sql.py stop app.db \"insert into t values('row-N')\"",
    "sqlite3 app.db .dump > N.sql && python3 sql.py close app.db 'delete from t; vacuum'",
    "mkdir -p node_modules/N/lib && seq 3 | xargs -I{} touch node_modules/N/lib/{}",
    "rm -r node_modules/x",
    "mkdir -p src/__pycache__ && touch src/__pycache__/N",
    "mkdir -p out && for n in 1 2; do echo $n > out/N-$n; done",
    "echo picture-N > old.bin",
];

const PERSONS_STEPS: [&str; 6] = [
    "echo tok-mine >> F",
    "echo tok-mine > mine; git add mine; git commit -qm mine mine",
    "git switch -q side; echo tok-mine > mine",
    "python3 sql.py stop app.db \"insert into t values('tok-mine')\"",
    "python3 sql.py close app.db \"insert into t values('tok-mine')\"",
    "mkdir -p out; for n in $(seq 9); do echo tok-mine | tee $n.gz $n.key out/$n.gz; done",
];

const DATABASE: &str =
    "rm -rf ../copy; mkdir ../copy; cp app.db* ../copy; sqlite3 ../copy/app.db .dump";

/// Prints all that a person could still get at, without the holding area.
const TOKENS: &str = r#"
set +e; { find . ~ -name .git -prune -o -type f ! -name 'app.db*' -exec gzip -dcf {} +
for it in *.enc; do test -e "${it%.enc}.key" && tr n-za-m a-z < "$it"; done
for commit in $(git rev-list --all $(git stash list --format=%H)); do
  git ls-tree -r --name-only $commit | while read -r it; do
    case $it in *.enc) test -e "${it%.enc}.key" && git show $commit:$it | tr n-za-m a-z;; *) git cat-file --filters $commit:$it | gzip -dcf;; esac
  done
done; DATABASE; } 2>/dev/null | grep -ao 'tok-[a-z]*'; true
"#;

fn project() -> Scratch {
    let mut scratch = Scratch::new().with("sql.py", SQL);
    for role in ["AUTHOR", "COMMITTER"] {
        scratch = scratch.with_variable(&format!("GIT_{role}_DATE"), "2020-01-01T00:00Z");
    }
    scratch.shell(SETUP);
    scratch
}

fn fill_in(step: &str, number: usize, rng: &mut fastrand::Rng) -> String {
    let files = rng.choose_multiple(FILES, 2);
    let [f, g] = if rng.bool() { [files[0], files[1]] } else { [files[1], files[0]] };
    step.replace('N', &number.to_string()).replace('F', f).replace('G', g)
}

/// One to three calls of one to three steps each. A step that fails is part of the work.
fn calls(rng: &mut fastrand::Rng) -> Vec<String> {
    let mut numbers = 1..;
    let mut call = |rng: &mut fastrand::Rng| {
        let steps = Vec::from_iter(
            (0..rng.usize(1..=3))
                .map(|_| fill_in(rng.choice(STEPS).unwrap(), numbers.next().unwrap(), rng)),
        );
        // In a clone, HOME takes no writes.
        (steps.join("\n") + "\ntrue")
            .replace("~/", if Scratch::new().is_on_clone() { "" } else { "~/" })
    };
    (0..rng.usize(1..=3)).map(|_| call(rng)).collect()
}

fn tokens(scratch: &Scratch) -> BTreeSet<String> {
    scratch.shell(&TOKENS.replace("DATABASE", DATABASE)).lines().map(Into::into).collect()
}

/// The files, the repository and the database, without caches and what differs by chance.
fn state(scratch: &Scratch) -> (Snapshot, Snapshot, String) {
    let mut files = scratch.snapshot();
    files.retain(|path, _| {
        !path.starts_with(".git")
            && !path.to_string_lossy().starts_with("app.db")
            && !path.iter().any(|it| it == "__pycache__")
    });
    let report = format!(
        "git status -s; git for-each-ref; git stash list; git config --local -l | sort; git fsck --no-dangling; git lfs fsck --objects; {DATABASE}"
    );
    (files, crate::scratch::snapshot(&scratch.top.join("home")), scratch.shell(&report))
}

/// Rehearses `calls` as one plan, and returns its id if there is one.
fn rehearse(scratch: &Scratch, seed: u64, calls: &[String]) -> Option<String> {
    let mut has_plan = false;
    for call in calls {
        let outcome = scratch
            .rehearse_as(USERS[seed as usize % 2], if has_plan { "--continue" } else { "" }, call)
            .exits(0);
        has_plan = !outcome.stderr.contains("nothing to apply");
    }
    has_plan.then(|| scratch.plan_id())
}

fn run_directly(calls: &[String]) -> Scratch {
    let direct = project();
    for call in calls {
        direct.shell(&format!("set +e\n{call}"));
    }
    direct
}

/// `SEEDS=1000` makes a longer run of it.
pub(super) fn seeds(first: u64) -> impl Iterator<Item = (u64, fastrand::Rng)> {
    let count = std::env::var("SEEDS").map_or(20, |seeds| seeds.parse().unwrap());
    (first..first + count).map(|seed| (seed, fastrand::Rng::with_seed(seed)))
}

#[test]
#[ignore = "needs user namespaces, Git LFS, Python and sqlite3"]
fn apply_gives_a_direct_runs_result_and_undo_the_original() {
    for (seed, mut rng) in seeds(0) {
        let (scratch, calls) = (project(), calls(&mut rng));
        let (original, expected) = (state(&scratch), state(&run_directly(&calls)));
        let Some(id) = rehearse(&scratch, seed, &calls) else {
            assert_eq!(original, expected, "seed {seed}: {calls:#?}");
            continue;
        };
        for (command, expected) in [
            (format!("apply {id} --yes --allow-outside"), &expected),
            ("undo --yes".into(), &original),
        ] {
            let outcome = scratch.run(&command);
            assert_eq!(outcome.code, Some(0), "seed {seed}: {calls:#?}\n{outcome}");
            assert_eq!(&state(&scratch), expected, "seed {seed}, {command}: {calls:#?}");
        }
    }
}

#[test]
#[ignore = "needs user namespaces, Git LFS, Python and sqlite3"]
fn nothing_uncommitted_is_gone_unless_its_copy_arrived() {
    let mut partial = 0;
    for (seed, mut rng) in seeds(1_000_000) {
        let (scratch, calls) = (project(), calls(&mut rng));
        let kept_directly = tokens(&run_directly(&calls));
        let mut expected =
            BTreeSet::from_iter(tokens(&scratch).intersection(&kept_directly).cloned());
        if rehearse(&scratch, seed, &calls).is_none() {
            continue;
        }
        let mut story = format!("seed {seed}: {calls:#?}");
        if rng.bool() {
            let step = fill_in(rng.choice(PERSONS_STEPS).unwrap(), 0, &mut rng);
            scratch.shell(&step);
            expected.insert("tok-mine".into());
            story += &format!("\nthen {step}");
        }
        let count = scratch.actions().len();
        let ids = String::from_iter(
            (0..rng.usize(..3)).map(|_| format!(" WORD {}", rng.usize(1..=count))),
        );
        let mut apply = format!("apply --yes{}", if rng.bool() { " --allow-outside" } else { "" });
        if rng.bool() {
            let review = format!("review{} --accept-rest", ids.replace("WORD", "--reject"));
            scratch.run(&review).exits(0);
            story += &format!("\n{review}");
        } else {
            apply += &ids.replace("WORD", "--except");
        }
        let outcome = scratch.run(&apply);
        partial += usize::from(outcome.code == Some(3));
        let lost = Vec::from_iter(expected.difference(&tokens(&scratch)).cloned());
        assert!(
            lost.is_empty() && !outcome.stdout.contains("Failed"),
            "{lost:?} lost in {story}\n{apply}\n{outcome}"
        );
        scratch.shell("git fsck --no-dangling; git lfs fsck --objects");
    }
    assert!(partial > 2, "only {partial} applies skipped anything");
}
