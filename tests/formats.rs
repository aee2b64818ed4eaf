//! Stored plans and journals: as each version wrote them, as editors leave them, and damaged.

use std::fs;
use std::path::Path;

use crate::scratch::Scratch;

const PLAN: &str = include_str!("../fixtures/formats/v1/plan.jsonl");

/// The tree that the fixtures were made in, with `plan` beside it.
fn checkout(plan: &str) -> Scratch {
    let scratch = Scratch::new().with("../plan.jsonl", plan);
    scratch.shell(include_str!("../fixtures/formats/v1/before.sh"));
    scratch
}

fn applied() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(include_str!("../fixtures/formats/v1/after.sh"));
    scratch
}

#[test]
fn a_version_1_plan_applies_however_an_editor_saved_it() {
    let digest = include_str!("../fixtures/formats/v1/digest").trim();
    for plan in [
        PLAN.to_owned(),
        format!("\u{feff}{}", PLAN.replace('\n', "\r\n")),
        format!("\n{}", PLAN.replace('\n', "  \n\n\t")),
        PLAN.trim_end().to_owned(),
        format!("{PLAN}{{\"call\":99,\"tool\":\"é"),
        format!("{PLAN}{{\"call\":99\0\0\0"),
    ] {
        let scratch = checkout(&plan);
        scratch.run(&format!("apply ../plan.jsonl --yes --except tool --expect {digest}")).exits(0);
        assert_eq!(scratch.snapshot(), applied().snapshot());
        scratch.run("show ../plan.jsonl").exits(0).says("sealed");
    }
}

#[test]
fn a_deleted_action_line_is_an_action_left_out() {
    let kept: Vec<_> =
        PLAN.lines().filter(|line| !line.contains(r#""kind":"delete","target":"old/x""#)).collect();
    let scratch = checkout(&kept.join("\n"));
    scratch
        .run("apply ../plan.jsonl --yes --except tool --except command")
        .exits(3)
        .says("old is not empty");
    assert!(scratch.read("old/x").is_some() && scratch.read("docs/new.md").is_some());
}

#[test]
fn a_damaged_plan_is_refused_with_its_line() {
    for (old, new, why) in [
        (r#""kind":"move""#, r#""kind":"shred""#, "unknown variant `shred`"),
        (r#""kind":"move""#, r#""kind":"move","#, "key must be a string"),
        (
            r#""kind":"delete","target":"old/x""#,
            r#""kind":"create","target":"old/x""#,
            "needs `after`",
        ),
        (r#""target":"old/x""#, r#""targt":"old/x""#, "unknown field `targt`"),
        (r#""target":"old/x""#, r#""target":"..""#, "do not fit"),
        (r#""new":"two\n""#, r#""new":"three\n""#, "splices do not lead"),
        (r#"{"input":"content"}"#, r#"{"text":"other"}"#, "size and hash"),
        (r#"{"id":2,"#, r#"{"id":1,"#, "action 1 follows action 1"),
    ] {
        let line = PLAN.lines().position(|line| line.contains(old)).unwrap() + 1;
        let scratch = checkout(&PLAN.replacen(old, new, 1));
        let before = scratch.snapshot();
        scratch.run("apply ../plan.jsonl --yes").exits(1).says(&format!("line {line}: ")).says(why);
        assert_eq!(scratch.snapshot(), before);
    }
    let newer = checkout(&PLAN.replace(r#""dryrun_plan":1"#, r#""dryrun_plan":3"#));
    newer.run("show ../plan.jsonl").exits(1).says("format version 3");
}

#[test]
fn a_version_1_journal_and_holding_area_can_be_undone() {
    let scratch = applied();
    let store = dryrun_plan::State::new(scratch.top.join("state")).project(&scratch.root).store;
    fs::create_dir_all(store.join("runs")).unwrap();
    let run = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/formats/v1/run");
    scratch.shell(&format!("cp -R '{}' '{}/runs/1'", run.display(), store.display()));
    scratch.run("log").exits(0).says("command sed -i").says("finished");
    scratch.run("undo --yes").exits(3).says("cannot be taken back");
    assert_eq!(scratch.snapshot(), checkout("").snapshot());
}

#[test]
fn a_version_1_review_is_followed() {
    let review = include_str!("../fixtures/formats/v1/plan.jsonl.review");
    let scratch = checkout(PLAN).with("../plan.jsonl.review", review);
    scratch.run("apply ../plan.jsonl --yes").exits(0);
    assert!(scratch.read("old/x").is_some() && scratch.read("docs/new.md").is_some());
}

/// What the files and the repositories of the version 2 fixtures are like.
const REPORT: &str = "git status -s --ignored; git log --format=%H; git ls-files -sv; git -C lib ls-files; \
    grep -r '' --exclude-dir=.git . | sort";

fn second_checkout(work: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("{}\n{work}", include_str!("../fixtures/formats/v2/before.sh")));
    scratch
}

#[test]
fn a_version_2_plan_applies_and_its_journal_can_be_undone() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/formats/v2");
    let direct = second_checkout(include_str!("../fixtures/formats/v2/work.sh"));
    let scratch = second_checkout(&format!(
        "cp -R '{}'/* ..; chmod -R u=rwX,go=rX ../stored",
        fixtures.display()
    ));
    let before = scratch.shell(REPORT);
    let digest = include_str!("../fixtures/formats/v2/digest").trim();
    scratch.run(&format!("apply ../plan.jsonl --yes --expect {digest}")).exits(0);
    assert_eq!(scratch.shell(REPORT), direct.shell(REPORT));

    scratch.shell(
        "cd ../state/projects/*/runs; rm -r 1; cp -R ../../../../run 1; chmod 644 1/holding/*",
    );
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.shell(REPORT), before);
}
