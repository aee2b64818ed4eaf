//! Saying of each recorded action what it is part of, and where it comes from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::refresh::CHANGED_MEANWHILE;
use dryrun_plan::tree::FileType;
use dryrun_plan::{Action, CallId, Change, Fingerprint, Group, GroupKind, Kind, Staged, Target};

use super::classify::Classifier;
use super::losses::is_built;
use super::record::Recorded;

/// From this many on, the ignored files that one call writes among others are one row.
const MANY_IGNORED_FILES: usize = 10;

/// What is known of one call's file actions.
pub(crate) struct Annotation<'a> {
    pub classifier: &'a Classifier<'a>,
    pub recorded: &'a Recorded,
    /// The plan before them.
    pub staged: &'a Staged<'a>,
    /// What file tools wrote.
    pub by_hand: &'a [PathBuf],
    /// The first call in which a command may have written the rest.
    pub first_call: CallId,
}

impl Annotation<'_> {
    pub fn add_to(&self, actions: &mut [Arc<Action>]) {
        for action in actions.iter_mut().filter(|it| it.change.is_file_action()) {
            self.annotate(Arc::make_mut(action));
        }
        group_ignored_files(actions);
    }

    fn annotate(&self, action: &mut Action) {
        let root = self.staged.root();
        let paths = Vec::from_iter(action.change.effects().map(|effect| {
            let is_folder =
                effect.after.file_type().or(effect.before.file_type()) == Some(FileType::Folder);
            (effect.target.under(root), is_folder)
        }));
        let (path, is_folder) = &paths[0];
        let class = self.classifier.of(path, *is_folder);
        let is_by_hand =
            self.by_hand.iter().any(|it| it.starts_with(path)) && path.starts_with(root);
        // To delete what a person has in an ignored folder is no detail of that folder's row.
        let is_persons = || self.staged.planned(path).is_ok_and(|it| it.is_none());
        let stands_alone = is_by_hand
            || (class.is_in(GroupKind::IgnoredFolder)
                && (action.group.is_some()
                    || (action.change.kind() == Kind::Delete && is_persons())));
        if !stands_alone && let Some(group) = class.group() {
            action.group = Some(group.clone());
        }
        action.is_ignored =
            paths.iter().all(|(path, is_folder)| self.classifier.of(path, *is_folder).is_ignored);
        action.by_command = (!is_by_hand).then_some(self.first_call);
        if paths.iter().any(|(path, _)| self.recorded.contested.contains(path)) {
            action.stale = Some(CHANGED_MEANWHILE.into());
        }
        // A very large file is known by its time, and so keeps it.
        if let Change::Put(put) = &mut action.change
            && put.content.is_some()
            && !matches!(put.after, Fingerprint::LargeFile { .. })
        {
            put.mtime = self.recorded.mtimes.get(path).copied();
        }
    }
}

fn group_ignored_files(actions: &mut [Arc<Action>]) {
    let is_loose = |action: &Action| {
        let is_minor = matches!(action.change, Change::Put(_))
            || (action.change.kind() == Kind::Delete && is_built(action));
        is_minor && action.is_ignored && action.group.is_none() && action.by_command.is_some()
    };
    let loose =
        Vec::from_iter(actions.iter().filter(|it| is_loose(it)).flat_map(|it| it.change.touched()));
    let holds_all = |folder: &Target| {
        loose.iter().all(|it| {
            it.as_path().starts_with(folder.as_path()) || (folder.is_root() && !it.is_outside())
        })
    };
    let folder = loose.get(MANY_IGNORED_FILES - 1).and_then(|it| it.ancestors().find(holds_all));
    let Some(target) = folder.filter(|it| it.as_path() != Path::new("/")) else { return };
    for action in actions.iter_mut().filter(|it| is_loose(it)) {
        Arc::make_mut(action).group =
            Some(Group { kind: GroupKind::IgnoredFiles, target: target.clone() });
    }
}
