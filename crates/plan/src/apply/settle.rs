//! Finding out, after a crash or a failure, which of the file actions that had begun happened.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::files::{Places, Unsynced, leave_old_name};
use crate::action::{Action, Change};
use crate::fingerprint::Fingerprint;
use crate::journal::{Event, Journal, Standing};
use crate::tree::{FileType, TreeMut, remove_all};

/// Gives each file action in doubt its `done` or its `dropped`, and tidies up after it.
///
/// It can itself be cut off and run again.
pub(super) fn settle(tree: &dyn TreeMut, root: &Path, journal: &mut Journal) -> io::Result<()> {
    let Standing { in_doubt, again, .. } = journal.standing();
    let mut in_doubt = Vec::from_iter(in_doubt.into_values().cloned());
    let places_of =
        |action: &Action| Places::of(action, root, journal, again.contains_key(&action.id));
    in_doubt.retain(|action| action.change.is_file_action());
    // After a mere kill, what is seen now may not be on the disk yet.
    let mut unsynced = Unsynced::default();
    unsynced.add(&journal.folder.journal());
    journal.folder.make(tree)?.iter().for_each(|folder| unsynced.add(folder));
    for action in &in_doubt {
        let places = places_of(action);
        places.target.ancestors().for_each(|path| unsynced.add(path));
        places.held.inspect(|held| unsynced.add(held));
    }
    unsynced.sync(tree)?;

    let mut events = Vec::new();
    for action in in_doubt {
        let places = places_of(&action);
        put_back_a_save(tree, root, &action, &places)?;
        let event = outcome(tree, root, action.clone(), &places, journal)?;
        remove_all(tree, &places.waiting)?;
        unsynced.add_folder_of(&places.waiting);
        let is_done = matches!(event, Event::Done(_));
        leave_old_name(tree, root, &action.change, &places, is_done, &mut unsynced)?;
        events.push(event);
    }
    unsynced.sync(tree)?;
    journal.events.extend(events);
    Ok(())
}

/// A crash can come after a person's save was taken out with the old file, and before it went back.
fn put_back_a_save(
    tree: &dyn TreeMut,
    root: &Path,
    action: &Action,
    places: &Places,
) -> io::Result<()> {
    let effect = action.change.effects().next().expect("a file action has a target");
    if tree.file_type(&places.waiting)? != Some(FileType::File)
        || *effect.before == Fingerprint::Absent
    {
        return Ok(());
    }
    let (waiting, now) =
        (Fingerprint::take_like(tree, &places.waiting, effect.before)?, effect.now(tree, root)?);
    // Beside the old file, it can only be the new one, whole or not.
    if now == *effect.before || [effect.before, effect.after].contains(&&waiting) {
        return Ok(());
    }
    if now == *effect.after {
        tree.rename_over(&places.waiting, &places.target)
    } else {
        places.exchange(tree).put_back()
    }
}

/// If it surely did not happen, this also gives up the held copy of what is still in place.
fn outcome(
    tree: &dyn TreeMut,
    root: &Path,
    action: Arc<Action>,
    places: &Places,
    journal: &Journal,
) -> io::Result<Event> {
    let exists = |path: &Path| tree.metadata(path).map(|found| found.is_some());
    let effect = action.change.effects().next().expect("a file action has a target");
    let now = effect.now(tree, root)?;
    let is_held = places.held.as_deref().map_or(Ok(true), exists)?;
    let has_switched = || {
        let waiting = Fingerprint::take_like(tree, &places.waiting, effect.before)?;
        io::Result::Ok(waiting == Fingerprint::Absent || waiting == *effect.before)
    };
    if now != *effect.before {
        return Ok(match is_held {
            true if now == *effect.after => Event::Done(action),
            true if has_switched()? => Event::Unsure(action),
            _ => Event::Dropped(action.id),
        });
    }
    // A move onto an identical file shows only in its old name.
    if let Change::Move(moved) = &action.change
        && moved.moved == now
        && is_held
        && !exists(&moved.from.under(root))?
    {
        return Ok(Event::Done(action));
    }
    // A folder with caches in it is held too.
    let folder = effect.before.is_folder().then(|| journal.folder.held(action.id, effect.target));
    places.held.as_ref().or(folder.as_ref()).map_or(Ok(()), |held| remove_all(tree, held))?;
    Ok(Event::Dropped(action.id))
}
