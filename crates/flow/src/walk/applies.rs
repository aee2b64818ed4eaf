//! What the applies of a flow's plan have left behind.

use std::path::Path;

use dryrun_plan::apply::Past;
use dryrun_plan::journal::{Event, Journal};
use dryrun_plan::net::Contents;
use dryrun_plan::tree::Tree;
use dryrun_plan::{Plan, Project, ReadError};

/// The journals of the applies of `plan` that have not been undone, oldest first.
pub(crate) fn applies_of(
    tree: &dyn Tree,
    project: &Project,
    plan: &Plan,
) -> Result<Vec<Journal>, ReadError> {
    let mut runs = Past::of_plan(tree, project, plan, None)?.runs;
    let undone: Vec<_> = runs.iter().filter_map(|run| run.header.undoes).collect();
    runs.retain(|run| run.header.undoes.is_none() && !undone.contains(&run.header.run));
    Ok(runs)
}

/// The contents of `plan`, with those that `applies` have written or put in their holding areas.
pub(crate) fn contents_after<'a>(
    plan: &'a Plan,
    root: &'a Path,
    tree: &'a dyn Tree,
    applies: &[Journal],
) -> Contents<'a> {
    let mut contents = Contents::new(&plan.actions, root, tree);
    for Journal { folder, events, .. } in applies {
        for event in events {
            if let Event::Done(action) = event {
                for effect in action.change.effects() {
                    contents.look_at(folder.held(action.id, effect.target), effect.before);
                    contents.look_at(effect.target.under(root), effect.after);
                }
            } else if let Event::Changed(it) = event {
                contents.look_at(folder.saved(&it.target, &it.before), &it.before);
                contents.look_at(it.target.under(root), &it.after);
            }
        }
    }
    contents
}
