//! Which actions delete or overwrite something that git cannot bring back.
//!
//! Nothing tells where a command has put a copy of that: in an archive, another format or a
//! cipher. So a loss builds on all that commands wrote before it, and that in turn cannot be
//! brought back either.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::apply::{InGit, Ports};
use dryrun_plan::net::Contents;
use dryrun_plan::{Action, Change, Effect, Fingerprint, GroupKind, Target};

use super::names;

/// The positions of the losses among `actions`, which are all of a plan's.
pub(crate) fn find(actions: &[Arc<Action>], root: &Path, contents: &Contents) -> HashSet<usize> {
    let in_git = InGit::new(Ports::default(), root, actions);
    let mut tracker = Tracker { contents, is_only_copy: HashMap::new(), in_git };
    let (mut losses, mut written, mut start) = (HashSet::new(), Vec::new(), 0);
    for call in actions.chunk_by(|a, b| a.call == b.call) {
        let before = losses.len();
        for (action, at) in call.iter().zip(start..) {
            losses.extend(tracker.loses(action).then_some(at));
            if action.by_command.is_some() && !is_built(action) {
                written.extend(action.change.effects().take(1).filter(|it| it.after.files() > 0));
            }
        }
        if losses.len() > before {
            for effect in written.drain(..) {
                tracker.is_only_copy.insert(effect.target, true);
            }
        }
        start += call.len();
    }
    losses
}

/// Whether a tool could make its target again.
pub(crate) fn is_built(action: &Action) -> bool {
    let mut targets = action.change.effects().map(|it| it.target.as_path());
    action.is_in(GroupKind::Build) || (action.is_ignored && targets.all(names::is_built_file))
}

struct Tracker<'a> {
    contents: &'a Contents<'a>,
    /// For each path that the plan has changed, whether git cannot bring back what is there.
    is_only_copy: HashMap<&'a Target, bool>,
    in_git: InGit<'a>,
}

impl<'a> Tracker<'a> {
    fn loses(&mut self, action: &'a Action) -> bool {
        let Some(effect @ Effect { target, before, after }) = action.change.effects().next() else {
            return false;
        };
        if let Some(repository) =
            action.group.as_ref().filter(|it| it.kind == GroupKind::Repository)
        {
            // Git keeps a log of what else it changes.
            let is_whole = *target == repository.target;
            return *after == Fingerprint::Absent
                && (is_whole || (before.is_file() && repository.has_object_at(target)));
        }
        let was_only_copy = !is_built(action) && self.holds_only_copy(effect);
        let stays = match &action.change {
            Change::Move(moved) => {
                let source = Effect {
                    target: &moved.from,
                    before: &moved.moved,
                    after: &Fingerprint::Absent,
                };
                let is_only_copy = self.holds_only_copy(source);
                self.is_only_copy.insert(&moved.from, false);
                is_only_copy
            }
            _ => was_only_copy && *after != Fingerprint::Absent,
        };
        self.is_only_copy.insert(target, stays);
        was_only_copy && !self.keeps(before, after)
    }

    fn holds_only_copy(&mut self, Effect { target, before, .. }: Effect) -> bool {
        if before.files() == 0 {
            return false;
        }
        if let Some(known) = self.is_only_copy.get(target) {
            return *known;
        }
        !self.in_git.has(target)
    }

    /// Whether all of `before` is still in `after`, with at most something added.
    fn keeps(&self, before: &Fingerprint, after: &Fingerprint) -> bool {
        if before == after || before.same_content(after) {
            return true;
        }
        let is_larger_file = before.is_file() && after.is_file() && before.size() < after.size();
        let contents = || Some((self.contents.of(before)?, self.contents.of(after)?));
        is_larger_file
            && contents().is_some_and(|(old, new)| {
                let mut rest = new.split_inclusive(|byte| *byte == b'\n');
                new.starts_with(&old)
                    || old
                        .split_inclusive(|byte| *byte == b'\n')
                        .all(|line| rest.any(|it| it == line))
            })
    }
}
