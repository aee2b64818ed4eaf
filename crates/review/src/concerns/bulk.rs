//! Changes that deserve a look for their number.

use std::collections::BTreeSet;

use dryrun_plan::text::{Visible, count, shorten};
use dryrun_plan::{Action, Change, Counts, Kind, Project, Selector, Target};
use dryrun_shell::{Declared, survey};

use crate::sheet::Sheet;

/// From this many files on, nobody reads each name.
const MANY: usize = 10;

/// A count is far from another if it differs by [`MANY`], and by this factor.
const FAR: usize = 3;

/// Each pattern that matched many files, or the command if it has none.
pub(super) fn patterns(sheet: &Sheet) -> Vec<String> {
    let mut found = Vec::new();
    for actions in sheet.plan.actions.chunk_by(|a, b| a.call == b.call) {
        let files: BTreeSet<_> = actions
            .iter()
            .filter(|it| it.group.is_none())
            .flat_map(|action| files_of(action))
            .collect();
        let call = sheet.plan.call(actions[0].call).filter(|_| files.len() >= MANY);
        let Some((call, command)) = call.and_then(|it| Some((it, it.input["command"].as_str()?)))
        else {
            continue;
        };
        let survey = survey(command, &Declared::default());
        let folder = call.folder.under(sheet.root);
        let globs = survey.mentions.iter().filter(|mention| mention.glob).map(|mention| {
            (
                &mention.path,
                Target::new(sheet.root, &folder.join(&mention.path))
                    .as_path()
                    .to_string_lossy()
                    .into(),
            )
        });
        let searches = survey
            .searched_for
            .iter()
            .map(|it| (it, format!("**/{}", it.trim_start_matches("./"))));
        let before = found.len();
        for (pattern, glob) in globs.chain(searches) {
            let glob = Selector::glob(&glob);
            let matched = files.iter().filter(|file| glob.matches_path(file)).count();
            let pattern = Visible::line(pattern);
            found.extend(
                (matched >= MANY).then(|| format!("{pattern} matched {}", count(matched, "file"))),
            );
        }
        // A folder that is named outright has a row of its own, with its count.
        let named =
            survey.mentions.iter().map(|it| Target::new(sheet.root, &folder.join(&it.path)));
        let named: BTreeSet<_> = named.filter(|path| !path.is_root()).collect();
        let is_named =
            |file: &Target| named.contains(file) || file.ancestors().any(|it| named.contains(&it));
        if found.len() == before && files.iter().filter(|it| !is_named(it)).count() >= MANY {
            let what = if sheet.secrets.are_in_reason(&actions[0]) {
                format!("the call of action {}", actions[0].id)
            } else {
                Visible::line(&shorten(command.trim(), 80)).to_string()
            };
            found.push(format!("{what} changes {}", count(files.len(), "file")));
        }
    }
    found
}

/// The files that an action changes, by the names that they have beforehand.
fn files_of(action: &Action) -> Vec<&Target> {
    match &action.change {
        Change::Command(_) => action.change.touched().collect(),
        change => {
            let effect = change
                .effects()
                .last()
                .filter(|it| !it.before.is_folder() && !it.after.is_folder());
            effect.map(|effect| effect.target).into_iter().collect()
        }
    }
}

/// Each count that is far from the one in the project's previous plan.
pub(super) fn unusual_counts(sheet: &Sheet, project: &Project) -> Vec<String> {
    let Some(previous) = project.plan_before(&sheet.plan.header) else { return Vec::new() };
    let (now, then, id) =
        (sheet.net.counts(), previous.counts(), Visible::line(&previous.header.id));
    let far = Kind::ALL.into_iter().filter(|kind| {
        let (few, many) = (now.of(*kind).min(then.of(*kind)), now.of(*kind).max(then.of(*kind)));
        many >= few + MANY && many >= few * FAR
    });
    far.map(|kind| {
        format!("{}, against {} in plan {id}", Counts::phrase(kind, now.of(kind)), then.of(kind))
    })
    .collect()
}
