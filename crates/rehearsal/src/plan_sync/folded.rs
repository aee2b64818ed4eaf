//! Recording the folders that are one row each.
//!
//! They are large and change often, so that is done only before a held call and at the end.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::tree::{Disk, FileType, Metadata, rebase};
use dryrun_plan::{Action, Change, Command, GroupKind, Target};
use dryrun_shell::installing_part;
use dryrun_view::View;

use super::batch::Batch;
use super::timeline::Ran;
use super::{PlanSync, Stage};
use crate::Error;
use crate::changes::{Depth, Found, NAMES_THE_CLONE, Wanted, hold_back};

const LINKS_AWAY: &str =
    "it links into what the rehearsal threw away, and no command is known that makes only it";

impl PlanSync<'_> {
    /// Records the folded folders at `tops`, each under the call that wrote most of it.
    pub(super) fn record_folded(
        &mut self,
        view: &dyn View,
        tops: &[PathBuf],
        stage: Stage,
    ) -> Result<Vec<Arc<Action>>, Error> {
        let mut recorded = Vec::new();
        for top in tops {
            let first_call = self.first_written.get(top).copied().unwrap_or(0);
            let (classifier, wanted) = (self.classifier(), Wanted::default());
            let found = self.scan(&classifier, Depth::Full, &wanted, |scan| scan.folded(top))?;
            let mut batch = self.draft_files(&classifier, &found, &[], first_call, stage)?;
            let calls = self.calls_behind(&batch.actions, &found);
            let class = classifier.of(top, true);
            if class.is_in(GroupKind::Build) {
                let holds_dependencies = classifier.holds_dependencies(top, class.is_ignored);
                batch.install = self.install(&calls, holds_dependencies);
                let names_the_clone =
                    batch.actions.iter().any(|it| it.stale.as_deref() == Some(NAMES_THE_CLONE));
                if self.links_away(&batch.actions, &found)
                    || (names_the_clone && batch.install.is_some())
                {
                    self.replace_by_install(&mut batch);
                }
            }
            self.add_git_actions(view, &mut batch, None, stage)?;
            let busiest =
                calls.iter().max_by_key(|(_, files)| **files).map(|(at, _)| &self.timeline.0[*at]);
            let mut cause = busiest.map_or_else(|| self.the_run(), |ran| ran.cause.clone());
            (cause.client_id, cause.preview) = (None, None);
            recorded.extend(self.append(&cause, batch)?);
            self.first_written.remove(top);
            self.session.record.unrecorded.remove(&Target::new(self.layout.root(), top));
        }
        Ok(recorded)
    }

    /// How many of the files of `actions` each call of the timeline wrote.
    fn calls_behind(&self, actions: &[Arc<Action>], found: &Found) -> BTreeMap<usize, usize> {
        let mut calls = BTreeMap::new();
        let mut count = |time| *calls.entry(self.timeline.position_at(time)).or_default() += 1;
        for path in self.paths_of(actions).filter(|_| !self.timeline.0.is_empty()) {
            let in_tree =
                found.trees.get(&path).into_iter().flat_map(|it| &it.entries).map(|it| &it.1);
            let is_file = |it: &&Metadata| it.file_type != FileType::Folder;
            in_tree.chain(found.present.get(&path)).filter(is_file).for_each(|it| count(it.ctime));
            found.gone.get(&path).copied().flatten().map(&mut count);
        }
        calls
    }

    /// Bash text that makes a build folder again, given the `calls` that wrote it.
    fn install(&self, calls: &BTreeMap<usize, usize>, holds_dependencies: bool) -> Option<String> {
        let calls = Vec::from_iter(calls.keys().map(|at| &self.timeline.0[*at]));
        // It may hold the only copy of what such a call deleted.
        if calls.iter().any(|ran| ran.deleted_files) {
            return None;
        }
        let installs = calls.iter().filter(|it| holds_dependencies && it.cause.is_command);
        let mut steps =
            Vec::from_iter(installs.filter_map(|it| Some((*it, installing_part(&it.cause.what)?))));
        if steps.is_empty() {
            // To run all of a command again must not make its other changes twice.
            let whole = |it: &Ran| {
                (it.cause.is_command && !it.changed_files).then(|| it.cause.what.trim().to_owned())
            };
            steps = calls.iter().map(|it| Some((*it, whole(it)?))).collect::<Option<_>>()?;
        }
        steps.dedup_by(|a, b| a.1 == b.1 && a.0.cause.folder == b.0.cause.folder);
        let is_alone = steps.len() == 1;
        let steps = steps.into_iter().map(|(ran, text)| {
            match Target::new(self.layout.root(), &ran.cause.folder) {
                folder if folder.is_root() && is_alone => text,
                folder if folder.is_root() => format!("({})", enclosable(&text)),
                folder => format!(
                    "(cd {} && ({}))",
                    shell_words::quote(&folder.as_path().to_string_lossy()),
                    enclosable(&text)
                ),
            }
        });
        Some(Vec::from_iter(steps).join(" && ")).filter(|text| !text.is_empty())
    }

    /// Whether one of the links that `actions` make leads to something that only the view has, and
    /// that is not in the plan: a Python that was downloaded, or a package in a cache.
    fn links_away(&self, actions: &[Arc<Action>], found: &Found) -> bool {
        let (view, staged) = (self.layout.files(), self.staged());
        let is_thrown_away = |link: &Path| {
            let Ok(to) = view.place_of(link).read_link() else { return false };
            let Ok(to) = staged.resolve(&link.parent().unwrap_or(link).join(to)) else {
                return false;
            };
            let is_only_in_view = |it: &Path| {
                self.layout.has_own(it) && staged.file_type(it).is_ok_and(|it| it.is_none())
            };
            !to.starts_with(self.layout.root()) && to.ancestors().any(is_only_in_view)
        };
        self.paths_of(actions).any(|path| match found.trees.get(&path) {
            Some(tree) => {
                let mut links =
                    tree.entries.iter().filter(|(_, it)| it.file_type == FileType::Link);
                links.any(|(place, _)| is_thrown_away(&rebase(place, tree.top(), &path)))
            }
            None => {
                found.present.get(&path).is_some_and(|it| it.file_type == FileType::Link)
                    && is_thrown_away(&path)
            }
        })
    }

    /// Puts the command that makes a folder in the place of its content, if one is known.
    fn replace_by_install(&self, batch: &mut Batch) {
        let Some((text, first)) = batch.install.as_ref().zip(batch.actions.first()) else {
            return hold_back(&mut batch.actions, LINKS_AWAY, |_| true);
        };
        let change = Change::Command(Command::in_root(text, &Disk, self.layout.root()));
        let command = Action::new(first.id, first.call, first.reason.clone(), change);
        let is_repeat = self.installs.contains(text);
        batch.actions = Vec::from_iter(
            (!is_repeat).then(|| Arc::new(Action { group: first.group.clone(), ..command })),
        );
    }

    fn paths_of<'x>(&'x self, actions: &'x [Arc<Action>]) -> impl Iterator<Item = PathBuf> + 'x {
        let effects = actions.iter().flat_map(|action| action.change.effects());
        effects.map(|effect| effect.target.under(self.layout.root()))
    }
}

/// `text` so that a `)` can follow it, which a comment or a here-document at its end would swallow.
fn enclosable(text: &str) -> String {
    if text.contains(['#', '\n']) { format!("{text}\n") } else { text.into() }
}
