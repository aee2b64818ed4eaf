//! Making a clone show a plan on the project as that is now, while processes go on in it.

use std::path::{Path, PathBuf};

use dryrun_plan::{Key, Plan, StageError, Staged};
use dryrun_view::ProjectClone;

use crate::changes::{Classifier, Zone};
use crate::replay;

/// Leaves just `plan` in the layers, and what is `unrecorded`. Returns the paths that the view has
/// changed meanwhile.
pub(crate) fn update(
    clone: &ProjectClone,
    plan: &Plan,
    staged: &Staged,
    classifier: &Classifier,
    unrecorded: &[PathBuf],
) -> Result<Vec<PathBuf>, StageError> {
    let (layout, view) = (classifier.layout, classifier.layout.files());
    let is_planned = |path: &Path| {
        let target = staged.target(path);
        [Key::At(&target), Key::Below(&target)].iter().any(|key| staged.find(*key).next().is_some())
    };
    let git = layout.git.as_ref();
    // These have what is left to `git` actions.
    let of_git =
        Vec::from_iter(git.iter().flat_map(|it| [it.own.clone(), it.common.join("objects")]));
    let mut folders =
        Vec::from_iter(view.tops().into_iter().filter(|top| {
            layout.root().starts_with(top) || git.is_some_and(|it| it.common == *top)
        }));
    while let Some(folder) = folders.pop() {
        for (name, own) in view.own_entries(&folder)? {
            let path = folder.join(name);
            let is_tree = staged.planned(&path)?.is_some_and(|it| it.is_tree());
            let leads_on = || unrecorded.iter().chain(&of_git).any(|it| it.starts_with(&path));
            let zone = classifier.of(&path, own.is_folder()).zone;
            if is_tree || unrecorded.contains(&path) || zone == Zone::Git {
                continue;
            }
            if !is_planned(&path) && !leads_on() {
                view.revert(&path)?;
            } else if own.is_folder() {
                // The plan has each thing that this has hidden. A person's new file must show.
                if view.hides_real(&path) && !leads_on() {
                    view.set_hides_real(&path, false)?;
                }
                folders.push(path);
            }
        }
    }
    replay::all_but(plan, layout, unrecorded)?;
    Ok(clone.catch_up()?)
}
