//! How two plans differ, for a terminal or a log.

use std::path::Path;

use dryrun_plan::compare::{Effects, Mismatch};
use dryrun_plan::net::{Contents, Entry, PathChange};
use dryrun_plan::tree::Tree;
use dryrun_plan::{Fingerprint, Kind};

use super::text::{self, Detail, GUTTER, Paragraph};
use crate::item::Body;
use crate::line::{Line, Tone};
use crate::remarks::{measure, state_remarks, whole_text};
use crate::secrets::SecretParts;
use crate::sheet::Rules;

/// A line for each difference, with its diff. It is empty if the two do the same.
///
/// This often ends up in a log of CI, so what may hold secrets is left out.
pub fn comparison(
    [old, new]: [&Effects; 2],
    root: &Path,
    tree: &dyn Tree,
    rules: &Rules,
    detail: Detail,
) -> Vec<Paragraph> {
    let mut contents = Contents::new(old.actions(), root, tree);
    contents.add(new.actions());
    let secrets = [old, new].map(|side| SecretParts::of(side.actions(), root, tree, rules.secrets));
    let has_secrets =
        |side: usize, entry: &Entry| entry.actions().iter().any(|it| secrets[side].are_in(it));

    let mut paragraphs = Vec::new();
    for mismatch in old.compare(new).differences {
        let (tone, is_secret, shown) = match &mismatch {
            Mismatch::OnlyOld(entry) => (Tone::Removed, has_secrets(0, entry), entry.clone()),
            Mismatch::OnlyNew(entry) => (Tone::Added, has_secrets(1, entry), entry.clone()),
            Mismatch::Both(old, new) => {
                (Tone::Warning, has_secrets(0, old) || has_secrets(1, new), between(old, new))
            }
        };
        let (sign, entry) = mismatch.sign_and_entry();
        let (mut remarks, body) = describe(&shown, &contents);
        let is_secret = is_secret || secrets.iter().any(|it| it.are_in_body(&body));
        if let Mismatch::Both(old, _) = &mismatch {
            let was_deleted = old.path().is_some_and(|it| it.after == Fingerprint::Absent);
            remarks.insert(
                0,
                if old.path().is_none() {
                    "on other versions of the files"
                } else if was_deleted {
                    "where the old one deletes it"
                } else {
                    "against the old one's result"
                }
                .into(),
            );
        }
        remarks.extend(is_secret.then(|| "its content is left out, as it may hold secrets".into()));
        let mut subject = match entry {
            Entry::Action(action) if is_secret => format!("action {}", action.id),
            _ => entry.subject(),
        };
        for side in &secrets {
            side.take_out_of(remarks.iter_mut().chain([&mut subject]));
        }
        let margin = Line::new(tone, &format!("{sign} {:7} ", entry.kind().map_or("", Kind::name)));
        let remarks =
            if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join(", ")) };
        paragraphs.push(Paragraph::hung(
            margin,
            Line::new(Tone::Plain, &subject).and(Tone::Faint, &remarks),
        ));
        if detail == Detail::Full && !is_secret && entry.kind() != Some(Kind::Delete) {
            paragraphs.extend(text::body(&body, None).into_iter().map(|it| it.behind(GUTTER)));
        }
    }
    paragraphs
}

/// The change from the old side's result to the new side's.
fn between(old: &Entry, new: &Entry) -> Entry {
    match (old, new) {
        (Entry::Path(old), Entry::Path(new)) => {
            Entry::Path(PathChange { before: old.after.clone(), ..new.clone() })
        }
        _ => new.clone(),
    }
}

fn describe(entry: &Entry, contents: &Contents) -> (Vec<String>, Body) {
    match entry {
        Entry::Action(action) => {
            let folder = action.change.folders().last().filter(|folder| !folder.is_root());
            (
                Vec::from_iter(folder.map(|it| format!("in {it}"))),
                whole_text(action).map_or(Body::None, Body::Text),
            )
        }
        Entry::Path(change) => {
            let difference = contents.of_change(change);
            let sizes = difference.iter().flat_map(|it| measure(it, &change.before, &change.after));
            (
                sizes.chain(state_remarks(change)).collect(),
                difference.map_or(Body::None, |it| Body::Hunks(it.hunks)),
            )
        }
    }
}
