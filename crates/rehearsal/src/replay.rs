//! Writing into a view what a plan has and the view lacks.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::tree::{Disk, Listing, Tree, TreeMut};
use dryrun_plan::{
    Action, ActionMap, Change, Fingerprint, Key, Mode, Plan, Put, StageError, Staged, Target,
};

use crate::changes::{Own, ViewFiles};
use crate::layout::Layout;
use crate::plan_sync::is_in_view;

/// Makes the view show all of the plan's file actions, also those that no rehearsal recorded.
pub(crate) fn all(plan: &Plan, layout: &Layout) -> Result<(), StageError> {
    all_but(plan, layout, &[])
}

/// The same, but for what is at or below one of `tops`.
pub(crate) fn all_but(plan: &Plan, layout: &Layout, tops: &[PathBuf]) -> Result<(), StageError> {
    let is_left =
        |target: &Target| tops.iter().any(|top| target.under(layout.root()).starts_with(top));
    replay(plan, layout, |action| !action.change.touched().any(is_left))
}

/// Puts back the content that the end of the last run moved out of the view.
pub(crate) fn stored_content(plan: &Plan, layout: &Layout) -> Result<(), StageError> {
    replay(plan, layout, |action| action.change.copied().is_some())
}

fn replay(
    plan: &Plan,
    layout: &Layout,
    is_wanted: impl Fn(&Action) -> bool,
) -> Result<(), StageError> {
    let (root, view, tops) = (layout.root(), layout.files(), layout.files().tops());
    let actions = Vec::from_iter(plan.actions.iter().filter(|it| is_in_view(it)).cloned());
    let history: ActionMap = actions.iter().cloned().collect();
    let staged = Staged::new(root, &Disk, &history);
    let mut paths = BTreeSet::new();
    for path in actions
        .iter()
        .filter(|it| is_wanted(it))
        .flat_map(|it| it.change.touched())
        .map(|it| it.under(root))
    {
        let top = tops.iter().rfind(|top| path.starts_with(top));
        paths.extend(
            path.ancestors()
                .filter(|it| top.is_some_and(|top| it.starts_with(top)))
                .map(Path::to_owned),
        );
    }

    let (mut folders, mut modes) = (HashSet::new(), Vec::new());
    for path in &paths {
        if !tops.contains(path) && !path.parent().is_some_and(|above| folders.contains(above)) {
            continue;
        }
        let (place, real) = (view.place_of(path), Disk.metadata(path)?);
        // What the plan says nothing of is a folder on the way to one of its targets.
        let wanted = staged.planned(path)?.unwrap_or(Fingerprint::Folder {
            mode: real.map_or(staged.new_folder_mode(path), |real| real.mode),
        });
        if !is_shown(view, path, &wanted)? {
            view.revert(path)?;
            match &wanted {
                Fingerprint::Absent if shows_through(view, path) => view.delete(path)?,
                Fingerprint::Absent | Fingerprint::Special => {}
                Fingerprint::Folder { .. } => fs::create_dir_all(&place)?,
                Fingerprint::Link { to } => symlink(to, &place)?,
                Fingerprint::Tree { .. } => write_tree(&staged, view, path)?,
                Fingerprint::File { .. }
                | Fingerprint::LargeFile { .. }
                | Fingerprint::GitIndex { .. } => {
                    write_file(&staged, &actions, path, &wanted, &place)?;
                }
            }
        }
        if let Fingerprint::Folder { mode } | Fingerprint::Tree { mode, .. } = wanted {
            if let Some((user, group)) = real.map(|real| real.owner) {
                let _ = chown(&place, Some(user), Some(group));
            }
            // It may be read-only, and its entries are still to come.
            Disk.set_mode(&place, Mode(mode.0 | 0o700))?;
            folders.insert(path.as_path());
            modes.push((place, mode));
        }
    }
    Ok(modes.iter().rev().try_for_each(|(place, mode)| Disk.set_mode(place, *mode))?)
}

fn is_shown(view: &dyn ViewFiles, path: &Path, wanted: &Fingerprint) -> Result<bool, StageError> {
    Ok(match view.own(path) {
        Some(Own::Deleted(_)) => *wanted == Fingerprint::Absent,
        Some(_) if wanted.is_folder() => view.place_of(path).symlink_metadata()?.is_dir(),
        Some(_) => Fingerprint::take_like(&Disk, &view.place_of(path), wanted)? == *wanted,
        None => false,
    })
}

/// Whether the real `path` would be seen in the view, were it not hidden.
fn shows_through(view: &dyn ViewFiles, path: &Path) -> bool {
    path.symlink_metadata().is_ok() && !path.ancestors().skip(1).any(|above| view.hides_real(above))
}

fn write_tree(staged: &Staged, view: &dyn ViewFiles, path: &Path) -> Result<(), StageError> {
    let stored = staged.stored(path)?.ok_or_else(|| StageError::NotAFolder(staged.target(path)))?;
    Listing::of(&Disk, &stored)?.copy_to(&Disk, &view.place_of(path))?;
    if shows_through(view, path) {
        Disk.set_mode(&view.place_of(path), Mode(0o700))?;
        view.set_hides_real(path, true)?;
    }
    Ok(())
}

/// A stored or a real file that `actions` name, and that has the content of `wanted`.
pub(crate) fn source_of(
    staged: &Staged,
    actions: &[Arc<Action>],
    wanted: &Fingerprint,
) -> Option<PathBuf> {
    let changes = actions.iter().map(|action| &action.change);
    let candidates = changes.flat_map(|change| change.touched().chain(change.sources()));
    let mut candidates = candidates.map(|target| target.under(staged.root()));
    candidates.find(|path| Fingerprint::take(&Disk, path).is_ok_and(|it| it.same_content(wanted)))
}

fn write_file(
    staged: &Staged,
    actions: &[Arc<Action>],
    path: &Path,
    wanted: &Fingerprint,
    place: &Path,
) -> Result<(), StageError> {
    let mut mtime = None;
    match staged.read(path) {
        // No hook edits so large a file, so it is a stored one, or a real one that was moved,
        // copied or given a mode.
        Err(too_large @ StageError::TooLarge(_)) => {
            let source = source_of(staged, actions, wanted).ok_or(too_large)?;
            Disk.copy_new(&source, place)?;
            mtime = Disk.metadata(&source)?.map(|file| file.mtime);
        }
        content => Disk.write_new(place, &content?)?,
    }
    if let Some(last) = staged.find(Key::At(&staged.target(path))).next().transpose()?
        && let Change::Put(Put { mtime: written @ Some(_), .. }) = last.change
    {
        mtime = written;
    }
    Disk.set_mtime(place, mtime)?;
    Ok(wanted.mode().map_or(Ok(()), |mode| Disk.set_mode(place, mode))?)
}
