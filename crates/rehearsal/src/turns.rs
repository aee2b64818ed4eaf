//! Several runs on one plan, which hooks may add to in between.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};

use agent_dryrun::{Call, Environment};
use dryrun_plan::tree::{Disk, Tree, TreeMut};
use dryrun_plan::{ActionMap, Fingerprint, Mode, Plan, Project, StageError, Staged};
use dryrun_view::{Layer, View};

use crate::changes::{Upper, is_whiteout};
use crate::layout::Layout;
use crate::session::Session;
use crate::{Error, Options, Outcome, exit_code, is_inside, ledger, recover, run};

/// Rehearses on top of the automatic plan `id`, which need not exist and need not come from a
/// rehearsal. Each call of an agent goes to `on_call` before it is decided.
pub fn take_turn(
    environment: &Environment,
    project: &Project,
    id: &str,
    options: &Options,
    on_call: &dyn Fn(&Call),
) -> Result<Outcome, Error> {
    let (session, _) = view_of(environment, project, id)?;
    run(environment, project, session, options, on_call, None)
}

/// Runs a plain command on a view of the automatic plan `id`, and returns its exit code. What it
/// changes in the project is thrown away.
pub fn try_out(
    environment: &Environment,
    project: &Project,
    id: &str,
    options: &Options,
) -> Result<u8, Error> {
    let (session, layout) = view_of(environment, project, id)?;
    let (mut spec, scratch) = (layout.spec(options), session.folder.join("tried"));
    dryrun_view::remove_store(&scratch)?;
    for (layer, number) in spec.layers.iter_mut().zip(0..) {
        if *layer == layout.project || layer == layout.git_layer() {
            let on_top =
                Layer { path: layer.path.clone(), store: scratch.join(format!("{number}")) };
            spec.beneath.push(std::mem::replace(layer, on_top));
        }
    }
    let status = View::start(&spec, |command| layout.set_environment(command))?.wait()?;
    dryrun_view::remove_store(&scratch)?;
    Ok(exit_code(status))
}

/// The view of the plan `id`, with all of that plan's file actions in it.
fn view_of(
    environment: &Environment,
    project: &Project,
    id: &str,
) -> Result<(Session, Layout), Error> {
    if is_inside() {
        return Err(Error::Nested);
    }
    recover(environment, project)?;
    let session = Session::of_automatic_plan(project, id)?;
    let layout = Layout::new(environment, project, &session)?;
    let plan = ledger::load(&session, &layout)?;
    if plan.sealed.is_some() {
        return Err(Error::CannotContinue(id.into(), "it is sealed"));
    }
    show(&plan, &layout.project)?;
    Ok((session, layout))
}

/// Writes into the upper folder whatever the plan has and the view lacks.
fn show(plan: &Plan, layer: &Layer) -> Result<(), StageError> {
    let (root, upper) = (&layer.path, Upper::new(layer));
    let actions = || plan.actions.iter().filter(|action| action.change.is_file_action());
    let history: ActionMap = actions().cloned().collect();
    let staged = Staged::new(root, &Disk, &history);
    let targets = actions().flat_map(|it| it.change.touched()).filter(|it| !it.is_outside());
    let paths: BTreeSet<_> = targets
        .flat_map(|target| target.ancestors().chain([target.clone()]))
        .map(|target| target.under(root))
        .collect();

    fs::create_dir_all(&layer.store)?;
    let (mut folders, mut modes) = (HashSet::new(), Vec::new());
    for path in &paths {
        if path != root && !path.parent().is_some_and(|above| folders.contains(above)) {
            continue;
        }
        let (place, real) = (upper.place_of(path), Disk.metadata(path)?);
        // What the plan says nothing of is a folder on the way to one of its targets.
        let wanted = staged.planned(path)?.unwrap_or(Fingerprint::Folder {
            mode: real.map_or(staged.new_folder_mode(), |real| real.mode),
        });
        if !is_shown(&upper, path, &wanted)? {
            clear(&place)?;
            match &wanted {
                Fingerprint::Absent if shows_through(&upper, path) => dryrun_view::hide(&place)?,
                Fingerprint::Absent | Fingerprint::Special => {}
                Fingerprint::Folder { .. } => fs::create_dir(&place)?,
                Fingerprint::Link { to } => symlink(to, &place)?,
                Fingerprint::File { mode, .. } | Fingerprint::LargeFile { mode, .. } => {
                    write_file(&staged, plan, path, &wanted, &place)?;
                    Disk.set_mode(&place, *mode)?;
                }
            }
        }
        if let Fingerprint::Folder { mode } = wanted {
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

fn is_shown(upper: &Upper, path: &Path, wanted: &Fingerprint) -> Result<bool, StageError> {
    Ok(match upper.metadata(path) {
        Some(found) if is_whiteout(&found) => *wanted == Fingerprint::Absent,
        Some(found) if found.is_dir() => wanted.is_folder(),
        Some(_) => Fingerprint::take(&Disk, &upper.place_of(path))? == *wanted,
        None => false,
    })
}

/// Whether the real `path` would be seen in the view, were it not hidden.
fn shows_through(upper: &Upper, path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1).take_while(|above| *above != upper.root);
    path.symlink_metadata().is_ok() && !folders.any(|above| upper.is_opaque(above))
}

fn clear(place: &Path) -> Result<(), StageError> {
    match place.symlink_metadata() {
        Ok(found) if found.is_dir() => dryrun_view::remove_store(place)?,
        Ok(_) => fs::remove_file(place)?,
        Err(_) => {}
    }
    Ok(())
}

fn write_file(
    staged: &Staged,
    plan: &Plan,
    path: &Path,
    wanted: &Fingerprint,
    place: &Path,
) -> Result<(), StageError> {
    let too_large = match staged.read(path) {
        Err(error @ StageError::TooLarge(_)) => error,
        content => return Ok(Disk.write_new(place, &content?)?),
    };
    // No hook edits so large a file, so it is a real one that was moved, copied or given a mode.
    let changes = plan.actions.iter().map(|action| &action.change);
    let mut candidates = changes
        .flat_map(|change| change.touched().chain(change.sources()))
        .map(|target| target.under(staged.root()));
    let is_source =
        |path: &PathBuf| Fingerprint::take(&Disk, path).is_ok_and(|it| it.same_content(wanted));
    let source = candidates.find(is_source).ok_or(too_large)?;
    Disk.copy_new(&source, place)?;
    Ok(Disk.set_mtime(place, Disk.metadata(&source)?.map(|file| file.mtime))?)
}
