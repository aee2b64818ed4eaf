//! Seeded edits and patches, held and applied, against what Copilot CLI and OpenCode write themselves.

use fastrand::Rng;
use serde_json::json;

use super::model::{Model, Step};
use super::{copilot, opencode, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

const CASES: usize = 45;
const LINES: [&str; 8] = ["one", "two", "  three", "four ", "", "“five”", "$& $$", "é"];

/// A file's name and text, and a call on it.
type Case = (&'static str, String, Step);

fn lines(rng: &mut Rng, count: std::ops::Range<usize>) -> Vec<&'static str> {
    let mut all = LINES.to_vec();
    rng.shuffle(&mut all);
    all.truncate(rng.usize(count));
    all
}

/// `call` gets a file's name, some of its lines, others for their place, and a random number.
fn cases(call: impl Fn(&'static str, &[&str], &[&str], usize) -> Step) -> Vec<Case> {
    let mut rng = Rng::with_seed(std::env::var("SEED").map_or(0, |it| it.parse().unwrap()));
    let case = |number| {
        let (name, all) = (&*format!("f{number}").leak(), lines(&mut rng, 1..7));
        let ends = [&["\n"][..], &["\n"], &["\r\n"], &["\n", "\r\n"]][rng.usize(..4)];
        let mut text = String::from(if rng.u8(..5) == 0 { "\u{feff}" } else { "" });
        text.extend(all.iter().flat_map(|line| [line, ends[rng.usize(..ends.len())]]));
        if rng.u8(..4) == 0 {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
        let start = rng.usize(..all.len());
        let old = &all[start..rng.usize(start + 1..=all.len().min(start + 3))];
        (name, text, call(name, old, &lines(&mut rng, 0..3), rng.usize(..6)))
    };
    (0..CASES).map(case).collect()
}

fn patch(name: &str, old: &[&str], new: &[&str], kind: usize) -> String {
    let marked =
        |mark, lines: &[&str]| String::from_iter(lines.iter().map(|it| format!("{mark}{it}\n")));
    let (kept, removed) = old.split_at(old.len() / 2);
    let hunk = format!("@@\n{}{}{}", marked(' ', kept), marked('-', removed), marked('+', new));
    let body = match kind {
        0 => format!("*** Add File: new/{name}\n{}", marked('+', old)),
        1 => format!("*** Update File: {name}\n*** Move to: moved/{name}\n{hunk}"),
        2 if new.is_empty() => format!("*** Delete File: {name}\n"),
        2 => format!("*** Update File: {name}\n@@\n{}", marked('+', new)),
        _ => format!("*** Update File: {name}\n{hunk}"),
    };
    format!("*** Begin Patch\n{body}*** End Patch\n")
}

/// Plays the cases with the hook, and then directly without those that it has turned down.
fn compare(client: &str, cases: Vec<Case>, start: impl Fn(&Scratch, &Model)) {
    let project = || cases.iter().fold(Scratch::new(), |it, (name, text, _)| it.with(name, text));
    let (held, direct) = (project(), project());
    held.run(&format!("install {client} --user")).exits(0);
    let model = Model::start(vec![("MAIN", cases.iter().map(|it| it.2.clone()).collect())]);
    start(&held, &model);
    held.run("apply --yes").exits(0);

    let recorded = cases.iter().filter(|it| model.result(it.0).contains("Held and recorded"));
    let steps = Vec::from_iter(recorded.map(|it| it.2.clone()));
    assert!(steps.len() > CASES / 2, "only {} were recorded", steps.len());
    start(&direct, &Model::start(vec![("MAIN", steps)]));
    let (ours, theirs) = (held.snapshot(), direct.snapshot());
    let differs = |name: &&std::path::PathBuf| ours.get(*name) != theirs.get(*name);
    let wrong = ours.keys().chain(theirs.keys()).filter(differs).map(|name| {
        let case = cases.iter().find(|it| name.ends_with(it.0));
        format!("{case:?}: {:?} for {:?}\n", ours.get(name), theirs.get(name))
    });
    let wrong = String::from_iter(std::collections::BTreeSet::from_iter(wrong));
    assert!(wrong.is_empty(), "{wrong}");
}

fn start_copilot(name: &'static str) -> impl Fn(&Scratch, &Model) {
    move |scratch, model| {
        play(
            scratch,
            model,
            true,
            "copilot",
            &[&copilot::ARGUMENTS[..], &["--model", name]].concat(),
        )
        .exits(0);
    }
}

fn start_opencode(name: &'static str) -> impl Fn(&Scratch, &Model) {
    move |scratch, model| {
        opencode::set_up(scratch, model, name, json!({}));
        play(scratch, model, true, "opencode", &opencode::ARGUMENTS).exits(0);
    }
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn copilots_edits() {
    let call = |name, old: &[&str], new: &[&str], kind| match kind {
        0 => copilot::create(name, &format!("{name}.new"), &new.join("\r\n")),
        1 => copilot::edit(name, name, &old.join("\r\n"), &new.join("\r\n")),
        2 => {
            copilot::edit(name, name, old.join("\n").trim_matches(['t', 'e', ' ']), &new.join("\n"))
        }
        _ => copilot::edit(name, name, &old.join("\n"), &new.join("\n")),
    };
    isolated(|| compare("copilot", cases(call), start_copilot("claude-sonnet-4.5")));
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn copilots_patches() {
    let call = |name, old: &[&str], new: &[&str], kind| {
        (name, "apply_patch", json!({"input": patch(name, old, new, kind)}))
    };
    isolated(|| compare("copilot", cases(call), start_copilot("gpt-5.4")));
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn opencodes_edits() {
    let call = |name, old: &[&str], new: &[&str], kind| match kind {
        0 => opencode::write(name, name, &new.join("\r\n")),
        1 => {
            let input = json!({"filePath": name, "oldString": "o", "newString": new.join("\n"), "replaceAll": true});
            (name, "edit", input)
        }
        _ => opencode::edit(name, name, &old.join("\n"), &new.join("\n")),
    };
    isolated(|| compare("opencode", cases(call), start_opencode("scripted")));
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn opencodes_patches() {
    let call = |name, old: &[&str], new: &[&str], kind| {
        (name, "apply_patch", json!({"patchText": patch(name, old, new, kind)}))
    };
    isolated(|| compare("opencode", cases(call), start_opencode("gpt-5")));
}
