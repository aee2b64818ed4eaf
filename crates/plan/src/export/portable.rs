//! Making a rehearsal's plan independent of the content that is kept beside it.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::action::{Action, ActionId, Change, Command, Kind, Put};
use crate::apply::Past;
use crate::content::Content;
use crate::fingerprint::{Fingerprint, Hash};
use crate::group::{Group, GroupKind};
use crate::plan::{Header, Plan};
use crate::review::{Decision, Review};
use crate::staged::MAX_CONTENT_BYTES;
use crate::target::Target;
use crate::tree::{Listing, Tree, rebase};

/// How much stored content goes into the plan's file. The rest stays on this machine.
const MAX_INLINED_BYTES: u64 = 1 << 30;

const NOT_EXPORTED: &str =
    "it is left out of the export, and no command is known that makes only it";

/// A plan for another machine. It has the content of its ignored folders, and in the place of each
/// build folder the command that makes it.
pub struct Portable {
    /// The plan. It has a new id, unless it is the same as before.
    pub plan: Plan,
    /// The same decisions on it.
    pub review: Option<Review>,
    /// What has become of each build folder, in words. These are among the plan's notes too.
    pub notes: Vec<String>,
}

impl Portable {
    /// Converts `plan`, whose project is at `root`. Journals name actions by their ids, so a plan
    /// with a `past` stays as it is.
    pub fn of(
        plan: &Plan,
        review: Option<&Review>,
        past: &Past,
        tree: &dyn Tree,
        root: &Path,
    ) -> io::Result<Self> {
        let unchanged = || Self { plan: plan.clone(), review: review.cloned(), notes: Vec::new() };
        if !past.runs.is_empty() {
            return Ok(unchanged());
        }
        let mut converter = Converter {
            plan,
            tree,
            root,
            room: MAX_INLINED_BYTES,
            notes: Vec::new(),
            commands: Vec::new(),
        };
        let (mut actions, mut sources) = (Vec::new(), Vec::new());
        for own in plan.actions.chunk_by(|a, b| a.call == b.call && a.group == b.group) {
            if let Some(group) = own[0]
                .group
                .as_ref()
                .filter(|it| it.kind == GroupKind::Build && own[0].change.is_file_action())
            {
                for action in converter.replace_build_folder(group, own) {
                    actions.push(action);
                    sources.push(own);
                }
                continue;
            }
            for action in own {
                for part in unpack(action, tree, root)? {
                    actions.push(converter.inline(part)?);
                    sources.push(std::slice::from_ref(action));
                }
            }
        }
        if actions == plan.actions {
            return Ok(unchanged());
        }

        // A gap in the ids holds back the commits after it, and is about to close.
        let gap = plan.actions.iter().zip(1..).find(|(action, id)| action.id != *id).map(|it| it.1);
        for action in actions
            .iter_mut()
            .filter(|it| it.change.kind() == Kind::Git && gap.is_some_and(|gap| gap < it.id))
        {
            Arc::make_mut(action).stale =
                Some("it may hold a change that was taken out of the plan".into());
        }
        // The same id would have its applies taken for those of the original.
        let header = Header {
            id: Hash::of(format!("export of {}", plan.header.id).as_bytes()).short(8),
            ..plan.header.clone()
        };
        let mut portable = Plan { header, actions, ..plan.clone() };
        portable.renumber(0);
        portable.notes.extend(converter.notes.iter().cloned());
        let mut ids = BTreeMap::<_, Vec<_>>::new();
        for (action, sources) in portable.actions.iter().zip(sources) {
            for source in sources {
                ids.entry(source.id).or_default().push(action.id);
            }
        }
        let review = review.map(|review| renumbered(review, &ids, &portable));
        Ok(Self { plan: portable, review, notes: converter.notes })
    }
}

struct Converter<'a> {
    plan: &'a Plan,
    tree: &'a dyn Tree,
    root: &'a Path,
    room: u64,
    notes: Vec<String>,
    /// The installing commands so far, each with the id of the folder's last action.
    commands: Vec<(&'a str, ActionId)>,
}

impl<'a> Converter<'a> {
    /// What stands in the place of `own`, the actions of one call on a build folder.
    fn replace_build_folder(&mut self, group: &Group, own: &[Arc<Action>]) -> Vec<Arc<Action>> {
        let (first, last, folder) = (&own[0], own[own.len() - 1].id, group.target.escaped());
        let install = self.plan.call(first.call).and_then(|call| call.install.as_deref());
        let only_deletes = own.iter().all(|it| matches!(it.change, Change::Delete { .. }));
        if let Some(text) = install.filter(|_| !only_deletes) {
            self.notes.push(format!("In the place of {folder}/, this export runs `{text}`."));
            // One install can make several folders.
            let is_repeat = self.commands.last() == Some(&(text, first.id - 1));
            self.commands.push((text, last));
            let change = Change::Command(Command::in_root(text, self.tree, self.root));
            let command = Action {
                group: Some(group.clone()),
                ..Action::new(first.id, first.call, first.reason.clone(), change)
            };
            return Vec::from_iter((!is_repeat).then(|| command.into()));
        }
        let needs_it = |it: &Arc<Action>| {
            (it.id > last && !it.is_undoable())
                || (it.is_loss && first.by_command.is_some_and(|call| call <= it.call))
        };
        if only_deletes || !self.plan.actions.iter().any(needs_it) {
            self.notes.push(format!("This export leaves out the changes to {folder}/."));
            return Vec::new();
        }
        self.notes
            .push(format!("Apply will skip {folder}/ and what builds on it: {NOT_EXPORTED}."));
        own.iter()
            .map(|it| Arc::new(Action { stale: Some(NOT_EXPORTED.into()), ..Action::clone(it) }))
            .collect()
    }

    /// Puts the content of a file that a rehearsal has stored into its action.
    fn inline(&mut self, mut action: Arc<Action>) -> io::Result<Arc<Action>> {
        let is_stored = (action.group.is_some() || action.is_ignored)
            && action.change.copied().is_some_and(Target::is_outside);
        if is_stored
            && let Change::Put(put) = &mut Arc::make_mut(&mut action).change
            && let Some(Content::Copy(source)) = &put.content
            && put.after.size() <= MAX_CONTENT_BYTES.min(self.room)
        {
            let content = self.tree.read(&source.under(self.root))?;
            if put.after.is_of(&content) {
                self.room = self.room.saturating_sub(content.len() as u64);
                put.content = Some(Content::Whole(content.into()));
            }
        }
        Ok(action)
    }
}

/// An action for each entry of the tree that `action` creates, all under its id. Any other action
/// stays as it is.
pub fn unpack(action: &Arc<Action>, tree: &dyn Tree, root: &Path) -> io::Result<Vec<Arc<Action>>> {
    let (Change::Put(put @ Put { after: Fingerprint::Tree { .. }, .. }), Some(source)) =
        (&action.change, action.change.copied())
    else {
        return Ok(vec![action.clone()]);
    };
    let listing = Listing::without_caches(tree, &source.under(root))?;
    let mut actions = Vec::new();
    for (place, found) in &listing.entries {
        let target = Target::new(root, &rebase(place, listing.top(), &put.target.under(root)));
        let after = Fingerprint::take(tree, place)?;
        let content = after.is_file().then(|| Content::Copy(Target::new(root, place)));
        let mtime = after.is_file().then_some(found.mtime);
        let change =
            Change::Put(Put { mtime, ..Put::new(target, Fingerprint::Absent, after, content) });
        actions.push(Arc::new(Action { change, ..Action::clone(action) }));
    }
    Ok(actions)
}

/// The decisions of `review` on the actions of `plan` that `ids` lead to.
fn renumbered(review: &Review, ids: &BTreeMap<ActionId, Vec<ActionId>>, plan: &Plan) -> Review {
    let mut digests = HashMap::new();
    let decisions = review.decisions().iter().map(|decision| {
        let entries = decision.entries.iter().map(|entry| {
            let mut entry =
                Vec::from_iter(entry.iter().filter_map(|id| ids.get(id)).flatten().copied());
            entry.sort_unstable();
            entry.dedup();
            entry
        });
        let last = ids.range(..=decision.through).next_back().and_then(|(_, ids)| ids.last());
        let through = last.copied().unwrap_or(0);
        let digest = *digests.entry(through).or_insert_with(|| {
            plan.digests_through([through]).next().expect("there is one for each id")
        });
        let entries = entries.filter(|entry| !entry.is_empty()).collect();
        Decision { entries, through, digest, ..decision.clone() }
    });
    Vec::from_iter(decisions).into()
}
