//! The `apply_patch` tool, which several clients have. They differ in how a hunk is fitted in.

mod parse;
mod update;

use std::collections::HashSet;
use std::path::PathBuf;

use dryrun_engine::preview::short_path;
use dryrun_engine::{Call, FileTool, Impossible, Preview};
use dryrun_plan::text::count;
use dryrun_plan::{Draft, Target};

use parse::Edit;
pub(crate) use parse::{Chunk, Patch};
pub(crate) use update::{Fitting, fit};

/// What one client's `apply_patch` does.
pub(crate) struct Dialect {
    /// A file's text with these hunks in it, or why they do not fit.
    pub update: fn(&str, &[Chunk]) -> Result<String, String>,
    /// Whether a new file with these lines gets an end for the last.
    pub ends_last_line: fn(&[&str]) -> bool,
    /// Whether a file that exists can be added again.
    pub overwrites: bool,
}

impl FileTool for Patch<'_> {
    fn work_out(&self, draft: &mut Draft, call: &Call) -> Result<Preview, Impossible> {
        let (mut preview, mut seen) = (self.outline(call), HashSet::new());
        // A client would delete a file that is moved onto its own name.
        if let Some(twice) = self.paths(call).into_iter().find(|path| !seen.insert(path.clone())) {
            return Err(Impossible::Refused(format!(
                "the patch names {} twice",
                short_path(&twice)
            )));
        }
        for (name, edit) in &self.files {
            let path = call.absolute(self.folder, name)?;
            let refuse = |why: String| Impossible::Refused(format!("{}: {why}", short_path(&path)));
            let staged = draft.staged();
            let (own, behind) = (staged.resolve(&path)?, staged.resolve_fully(&path)?);
            staged.planned(&behind)?;
            let exists = staged.file_type(&behind)?.is_some();
            let old = || match String::from_utf8(staged.read(&behind)?) {
                Ok(text) => Ok(text),
                Err(_) => Err(refuse("it is not UTF-8".into())),
            };
            let (old, new, to) = match edit {
                Edit::Add(_) if exists && !self.dialect.overwrites => {
                    return Err(refuse("the file exists".into()));
                }
                Edit::Add(lines) => {
                    let end = if (self.dialect.ends_last_line)(lines) { "\n" } else { "" };
                    let new = lines.join("\n") + end;
                    (exists.then(|| old().unwrap_or_default()), new, Some(behind.clone()))
                }
                _ if !exists => return Err(refuse("the file does not exist".into())),
                Edit::Delete => (Some(old()?), String::new(), None),
                Edit::Update { chunks, move_to } => {
                    let (old, moved) =
                        (old()?, move_to.map(|to| call.absolute(self.folder, to)).transpose()?);
                    let new = (self.dialect.update)(&old, chunks).map_err(refuse)?;
                    (
                        Some(old),
                        new,
                        Some(moved.map_or(Ok(behind.clone()), |to| staged.resolve_fully(&to))?),
                    )
                }
            };
            let name = Target::new(staged.root(), to.as_ref().unwrap_or(&own)).to_string();
            let is_moved = to.as_ref() != Some(&behind);
            if let Some(to) = &to {
                // So that the old file goes only once the new one has come.
                if is_moved {
                    draft.read_source(&behind)?;
                }
                draft.write(to, new.as_bytes())?;
            }
            if is_moved {
                draft.delete(&own)?;
            }
            preview = preview.with_diff(name, old, new);
        }
        Ok(preview)
    }

    fn paths(&self, call: &Call) -> Vec<PathBuf> {
        let names = self.files.iter().flat_map(|(name, edit)| match edit {
            Edit::Update { move_to, .. } => [Some(*name), *move_to],
            _ => [Some(*name), None],
        });
        names.flatten().flat_map(|name| call.absolute(self.folder, name)).collect()
    }

    fn outline(&self, call: &Call) -> Preview {
        let describe = |(name, edit): &(&str, Edit)| {
            let shown = |name| {
                call.absolute(self.folder, name).map(|path| short_path(&path)).unwrap_or_default()
            };
            match edit {
                Edit::Add(lines) => {
                    format!("write {} ({})", shown(name), count(lines.len(), "line"))
                }
                Edit::Delete => format!("delete {}", shown(name)),
                Edit::Update { move_to: Some(to), .. } => {
                    format!("move {} to {}", shown(name), shown(to))
                }
                Edit::Update { .. } => format!("edit {}", shown(name)),
            }
        };
        let mut parts: Vec<_> = self.files.iter().take(3).map(describe).collect();
        parts.extend(
            self.files
                .get(3..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("and change {}", count(rest.len(), "more file"))),
        );
        Preview::new(&format!("Would {}", parts.join(", "))).with_targets(self.paths(call))
    }
}
