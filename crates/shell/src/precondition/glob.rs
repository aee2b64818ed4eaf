//! A glob that starts with a wildcard can match a name that a program takes for a flag.

use std::io;
use std::path::Path;

use super::Objection;
use super::look::{Look, unknowable};
use crate::judgement::{Effect, Shown};
use crate::wildcard;

pub(super) fn matched_flag(
    glob: &str,
    folder: &Path,
    look: &mut Look,
) -> io::Result<Option<Objection>> {
    let first_step = glob.split('/').next().unwrap_or(glob);
    let has_only_stars = !first_step.contains(['?', '[', '\\']);
    // `xargs`, and a variable without quotes, split a name and may take quotes off it.
    let is_flag = |word: &str| word.trim_start_matches(['\'', '"', '\\']).starts_with('-');
    let has_flag = |name: &str| {
        name.contains('-')
            && (is_flag(name) || name.split_whitespace().any(|it| it != "-" && is_flag(it)))
    };
    let may_match = |name: &str| !has_only_stars || wildcard::matches(first_step, name);
    // A folder that is not there yet may have any names by the time that the command runs.
    let names = look.names_in(folder)?.ok_or_else(unknowable)?;
    Ok(names.iter().find(|name| has_flag(name) && may_match(name)).map(|name| {
        Objection::new(Effect::Opaque, format!("may match `{}`, which is a flag", Shown(name)))
    }))
}
