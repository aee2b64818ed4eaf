//! Turning what was done to the project's repository in the view into `git` actions.
//!
//! Those stand for its refs, index, stash, configuration and objects. All else is carried as files.

mod baseline;
mod catch_up;
mod history;
mod others;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use dryrun_plan::apply::{Bash, Shell};
use dryrun_plan::git::objects::{exclusions, existing};
use dryrun_plan::git::{self, Git, Repository, RepositoryFolders, RunGit, SHOWN_DIGITS};
use dryrun_plan::refresh::MOVED_MEANWHILE;
use dryrun_plan::tree::{Disk, FileType, Tree};
use dryrun_plan::{Change, Plan, Staged, Target};
use dryrun_view::View;
use history::{
    NOT_FETCHED, differing, distances, dropped, log, only_staged, pack, paths_put_away,
    pin_branches, written,
};
pub(crate) use others::OtherRepositories;

use super::NAMES_THE_CLONE;
use super::scan::Depth;
use super::view_files::{Own, Stamp, ViewFiles};
use crate::layout::{GIT_LOOKS_ABOVE, Layout};

/// Folders that say how far a merge or the like has got. Files at the top do too.
const PROGRESS: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];

/// What was done to a repository.
pub(crate) struct GitChange {
    pub git: Git,
    /// The files of which a new commit has a version that the work tree has no longer.
    pub put_away: BTreeSet<PathBuf>,
    /// The files that a checkout, a merge or a reset has changed along with `HEAD`.
    pub checked_out: BTreeSet<PathBuf>,
    /// Why it must not be applied.
    pub stale: Option<String>,
}

impl GitChange {
    /// Stands for git work that could not be read.
    pub fn unrecorded(why: &io::Error) -> Self {
        let (git, put_away, checked_out) = Default::default();
        Self {
            git,
            put_away,
            checked_out,
            stale: Some(format!("it could not be recorded ({why})")),
        }
    }
}

pub(crate) struct RepositoryWatch<'a> {
    layout: &'a Layout,
    folders: &'a RepositoryFolders,
    /// When the run started.
    started: i64,
    baseline_folder: PathBuf,
    baseline: OnceCell<Repository>,
    /// The plan's `git` actions on it so far.
    recorded: Vec<Git>,
    has_git_actions: bool,
    /// The objects that only a file names, and that those actions have brought.
    packed: BTreeSet<String>,
    /// The view's state and its index when they were last recorded.
    stamps: Stamps,
    /// What the last look saw, which counts once its findings are recorded.
    looked_at: Option<(Stamps, Vec<String>)>,
}

type Stamps = [Vec<(PathBuf, Stamp)>; 2];

impl<'a> RepositoryWatch<'a> {
    pub fn new(
        layout: &'a Layout,
        session_folder: &Path,
        started: i64,
        plan: &Plan,
    ) -> Option<Self> {
        let mut watch = Self {
            layout,
            folders: layout.git.as_ref()?,
            started,
            baseline_folder: session_folder.join("baseline"),
            baseline: OnceCell::new(),
            recorded: Vec::new(),
            has_git_actions: false,
            packed: BTreeSet::new(),
            stamps: Default::default(),
            looked_at: None,
        };
        for action in &plan.actions {
            if let Change::Git(git) = &action.change {
                watch.note_recorded(git);
            }
        }
        Some(watch)
    }

    /// Drops the copies that an earlier run has left, which would hide what a person has done since.
    pub fn drop_old_copies(&self) -> io::Result<()> {
        if self.has_git_actions {
            return Ok(());
        }
        let view = self.layout.files();
        for (path, _) in view.walk(&self.folders.common, |it| !self.stands_for(it)) {
            if self.stands_for(&path) {
                view.revert(&path)?;
            }
        }
        Ok(())
    }

    /// Takes note of the real repository. Once the plan has changed it, the first note stays.
    pub fn take_baseline(&self) -> io::Result<()> {
        if self.has_git_actions {
            return Ok(());
        }
        baseline::take(self.folders, &self.baseline_folder)
    }

    /// Whether the view still has this repository. One that takes its place is carried as files.
    pub fn is_intact(&self) -> bool {
        let (view, common) = (self.layout.files(), &self.folders.common);
        view.own(common).is_none_or(|own| own.is_folder() && !view.hides_real(common))
    }

    /// Whether `folder` is this repository's.
    pub fn is_at(&self, folder: &Path) -> bool {
        folder == self.folders.own || folder == self.folders.common
    }

    /// Whether `folder` has the `HEAD` and the index of the project's own work tree.
    pub fn is_own(&self, folder: &Path) -> bool {
        folder == self.folders.own
    }

    /// Whether `path` is left to `git` actions, or is git's scratch.
    pub fn stands_for(&self, path: &Path) -> bool {
        self.folders.is_left_to_actions(path)
    }

    /// Whether git tracks `path` or anything in it, by now or after `next`. If git cannot say, it does.
    pub fn tracks(&self, path: &Path, next: Option<&Git>) -> bool {
        let Ok(inside) = path.strip_prefix(&self.folders.top) else { return false };
        let path = Target::new("".as_ref(), inside);
        let is_inside = |other: &Target| other.as_path().starts_with(inside);
        self.baseline()
            .map_or(true, |it| it.index.range(&path..).next().is_some_and(|it| is_inside(it.0)))
            || self
                .recorded
                .iter()
                .chain(next)
                .any(|git| git.index.range(&path..).next().is_some_and(|it| is_inside(it.0)))
    }

    /// A copy of the real index as the run began.
    pub fn index_at_start(&self) -> PathBuf {
        self.baseline_folder.join("index")
    }

    /// The content that it has for `path`.
    pub fn staged_at_start(&self, path: &Path) -> Option<Arc<[u8]>> {
        let entry =
            self.baseline().ok()?.index.get(&Target::new(&self.folders.top, path))?.first()?;
        let object = entry.split(' ').nth(1)?;
        Some(Bash.git(&self.folders.top, &["cat-file", "blob", object], b"").ok()?.into())
    }

    /// What was done since the last time. `git status` rewrites the index, so a quick look goes by
    /// the rest alone.
    pub fn changes(
        &mut self,
        view: &dyn View,
        staged: &Staged,
        depth: Depth,
    ) -> io::Result<Option<GitChange>> {
        let stamps = self.stamps_now();
        let compared = if depth == Depth::Quick { 1 } else { 2 };
        if stamps[..compared] == self.stamps[..compared] {
            return Ok(None);
        }
        let in_view = git_in(view, self.layout, self.layout.root());
        let (now, mut so_far) = (Repository::read(&in_view)?, self.baseline()?.clone());
        self.recorded.iter().for_each(|git| so_far.update(git));
        let mut change = so_far.changes_to(&now);
        let real = (!change.subjects().is_empty())
            .then(|| self.read_outside(&self.folders.own))
            .transpose()?;
        if let Some(real) = &real {
            self.leave_out_real_changes(&mut change, &so_far, real)?;
        }
        let named = self.named_objects(&in_view)?;
        let deepened = self.deepened(staged);
        if change.subjects().is_empty() && named.is_empty() && deepened.is_empty() {
            self.looked_at = Some((stamps, named));
            return Ok(None);
        }

        pin_branches(&mut change, &so_far);
        let known = exclusions(&so_far, &in_view)?;
        // Deepening brings the ancestors of what is known.
        let left_out = if deepened.is_empty() { &known } else { "" };
        let wanted =
            change.objects().into_iter().chain(named.iter().chain(&deepened).map(String::as_str));
        change.pack = pack(wanted, left_out, &in_view)?;
        let put_away = self.describe(&mut change, &so_far, &now, &known, &in_view)?;
        let moves_head =
            so_far.head() != now.head() && is_checkout(self.layout.files(), &self.folders.own);
        let checked_out = change
            .index
            .keys()
            .filter(|_| moves_head)
            .map(|it| it.under(&self.folders.top))
            .collect();
        let stale = real.map(|real| self.moved_meanwhile(&change, &real)).transpose()?.flatten();
        let new = dryrun_plan::git::objects::lines(
            change.objects().into_iter().filter(|_| change.pack.is_some()),
        );
        let is_named = names_the_clone(self.layout, &new, &known, &in_view)?;
        let stale = is_named.then(|| NAMES_THE_CLONE.into()).or(stale);
        self.looked_at = Some((stamps, named));
        let is_empty = change.subjects().is_empty() && change.pack.is_none();
        Ok((!is_empty).then_some(GitChange { git: change, put_away, checked_out, stale }))
    }

    /// Adds to `change` what people need to know of it, and returns the files that it puts away.
    fn describe(
        &self,
        change: &mut Git,
        so_far: &Repository,
        now: &Repository,
        known: &str,
        git: RunGit,
    ) -> io::Result<BTreeSet<PathBuf>> {
        change.log = log(change, now, known, &[], git)?;
        change.dropped = dropped(change, now, git)?;
        // To amend its own commit costs a person nothing.
        let own = Vec::from_iter(self.recorded.iter().flat_map(|it| &it.log));
        change.dropped.retain(|it| !own.iter().any(|own| own.starts_with(&it[..SHOWN_DIGITS])));
        change.distances = distances(change, so_far, git);
        let unstaged = differing(&[], git)?;
        let written = |known: &str, options| written(now, known, options, &unstaged, git);
        change.committed = written(known, &NOT_FETCHED[..])?;
        // A person's own commit shows through.
        let logged = BTreeSet::from_iter(change.log.iter().filter_map(|it| it.split(' ').next()));
        change.committed.retain(|it| it.commit.as_deref().is_some_and(|it| logged.contains(it)));
        let staged = only_staged(change, &unstaged, git)?;
        change.committed.extend(staged);
        let mut put_away = paths_put_away(written(known, &[])?);
        if !self.recorded.is_empty() {
            // A checkout takes away what earlier commits saved. A new commit of a path only builds on them.
            let earlier = written(&exclusions(self.baseline()?, git)?, &[])?;
            put_away = paths_put_away(earlier).into_iter().chain(put_away).collect();
        }
        let put_away = put_away.into_iter().filter(|(_, differs)| *differs);
        Ok(put_away.map(|(path, _)| path.under(&self.folders.top)).collect())
    }

    /// Takes note that `change` is in the plan.
    pub fn note_recorded(&mut self, change: &Git) {
        self.has_git_actions = true;
        self.recorded.extend(change.other.is_none().then(|| Git { pack: None, ..change.clone() }));
    }

    /// Takes note that what the last look found is in the plan.
    pub fn confirm(&mut self) {
        if let Some((stamps, named)) = self.looked_at.take() {
            self.stamps = stamps;
            self.packed.extend(named);
        }
    }

    /// The objects that the files of a merge or a rebase in progress name, such as an autostash.
    fn named_objects(&self, git: RunGit) -> io::Result<Vec<String>> {
        let view = self.layout.files();
        let files = self.progress_files().into_iter().filter(|(path, own)| {
            own.file_type() == Some(FileType::File) && !path.ends_with("shallow")
        });
        let texts = Vec::from_iter(
            files.filter_map(|(path, _)| fs::read_to_string(view.place_of(&path)).ok()),
        );
        let words = texts.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_hexdigit()));
        existing(words.filter(|it| [40, 64].contains(&it.len()) && !self.packed.contains(*it)), git)
    }

    /// The commits at which a shallow history ended, and no longer does.
    fn deepened(&self, staged: &Staged) -> Vec<String> {
        let path = self.folders.common.join("shallow");
        let before = String::from_utf8(staged.read(&path).unwrap_or_default()).unwrap_or_default();
        let now = self.layout.files().source_of(&path).and_then(|it| fs::read_to_string(it).ok());
        let now = now.unwrap_or_default();
        before.lines().filter(|commit| !now.contains(commit)).map(Into::into).collect()
    }

    /// Why `change` must not be applied, if a person has committed or switched branch during the
    /// run. The view may have gone on showing their files as they were, and committed those.
    fn moved_meanwhile(&self, change: &Git, real: &Repository) -> io::Result<Option<String>> {
        let baseline = self.baseline()?;
        let uses_files = !change.committed.is_empty()
            || change.subjects().iter().any(|it| ["HEAD", "index"].contains(it));
        let is_written = |name: &str| {
            Disk.metadata(&self.folders.own.join(name))
                .is_ok_and(|it| it.is_some_and(|it| it.mtime > self.started))
        };
        let head = baseline.refs.get("HEAD");
        let moved = if head == real.refs.get("HEAD") && baseline.head() != real.head() {
            head.and_then(|it| it.strip_prefix("ref: ")).or(Some("HEAD"))
        } else {
            (head != real.refs.get("HEAD") || is_written("HEAD") || is_written("logs/HEAD"))
                .then_some("HEAD")
        };
        Ok(moved.filter(|_| uses_files).map(|name| format!("{name} {MOVED_MEANWHILE}")))
    }

    fn baseline(&self) -> io::Result<&Repository> {
        if let Some(baseline) = self.baseline.get() {
            return Ok(baseline);
        }
        let read = self.read_outside(&self.baseline_folder)?;
        Ok(self.baseline.get_or_init(|| read))
    }

    fn read_outside(&self, git_folder: &Path) -> io::Result<Repository> {
        Repository::read(&|arguments, input| {
            let (mut command, top) = (Command::new("git"), &self.folders.top);
            command.current_dir(top).env("GIT_DIR", git_folder).env("GIT_WORK_TREE", top);
            git::run(command, arguments, input)
        })
    }

    /// A person's own commit shows through in the view, and is not the rehearsal's.
    fn leave_out_real_changes(
        &self,
        change: &mut Git,
        so_far: &Repository,
        real: &Repository,
    ) -> io::Result<()> {
        let baseline = self.baseline()?;
        change.refs.retain(|name, it| {
            let is_real = so_far.refs.get(name) == baseline.refs.get(name)
                && real.refs.get(name) == it.after.as_ref();
            if is_real {
                it.before.clone_from(&it.after);
            }
            !is_real || name == "HEAD"
        });
        let marks = &change.marks;
        change.index.retain(|path, it| {
            so_far.index.get(path) != baseline.index.get(path)
                || so_far.marks.get(path) != baseline.marks.get(path)
                || real.index.get(path).map_or(&[][..], Vec::as_slice) != it.after
                || real.marks.get(path)
                    != marks.get(path).map(|it| &it.after).filter(|it| !it.is_empty())
        });
        change.marks.retain(|path, _| change.index.contains_key(path));
        change.config.retain(|it| {
            it.before != baseline.config.values(&it.key) || it.after != real.config.values(&it.key)
        });
        change.stash.take_if(|it| so_far.stash == baseline.stash && real.stash == it.after);
        Ok(())
    }

    /// The view's own files at the top of the repository, and in its folders of progress.
    fn progress_files(&self) -> Vec<(PathBuf, Own)> {
        let own = &self.folders.own;
        let enters = |folder: &Path| {
            folder == own || PROGRESS.iter().any(|it| folder.starts_with(own.join(it)))
        };
        let mut files = self.layout.files().walk(own, enters);
        files.retain(|(path, own)| !own.is_folder() && !self.stands_for(path));
        files
    }

    fn stamps_now(&self) -> Stamps {
        let RepositoryFolders { own, common, .. } = self.folders;
        let files = |tops: &[PathBuf]| {
            Vec::from_iter(tops.iter().flat_map(|top| self.layout.files().walk(top, |_| true)))
        };
        let shared = ["refs", "packed-refs", "reftable", "logs/refs/stash", "shallow", "config"];
        let mut state = files(&shared.map(|name| common.join(name)));
        state.extend(files(&[own.join("HEAD"), own.join("info/sparse-checkout")]));
        state.extend(self.progress_files());
        [state, files(&[own.join("index")])].map(|files| {
            let files = files.into_iter().filter(|(_, own)| !own.is_folder());
            files.map(|(path, own)| (path, own.stamp())).collect()
        })
    }
}

/// Runs git as a command of the view would, in `folder`.
pub(crate) fn git_in(
    view: &dyn View,
    layout: &Layout,
    folder: &Path,
) -> impl Fn(&[&str], &[u8]) -> io::Result<Vec<u8>> {
    move |arguments, input| {
        let mut command = view.command("git", folder, false)?;
        command.env(GIT_LOOKS_ABOVE, "1");
        git::run(command, arguments, input).map(|output| with_real_paths(layout, arguments, output))
    }
}

/// Only a repository's settings can have paths.
fn with_real_paths(layout: &Layout, arguments: &[&str], output: Vec<u8>) -> Vec<u8> {
    if arguments.first() == Some(&"config") { layout.site.to_real(&output).into() } else { output }
}

/// Whether one of the objects that `wanted` lead to, and `known` do not, has the path of a clone.
fn names_the_clone(layout: &Layout, wanted: &str, known: &str, git: RunGit) -> io::Result<bool> {
    let Some(clone) = layout.site.as_clone().filter(|_| !wanted.is_empty()) else {
        return Ok(false);
    };
    let list = ["rev-list", "--objects", "--no-object-names", "--stdin"];
    let objects = git(&list, [wanted, known].concat().as_bytes())?;
    Ok(clone.paths().is_named_in(&git(&["cat-file", "--batch"], &objects)?))
}

/// Whether the view has moved the `HEAD` of the repository at `folder` to another commit by more
/// than committing. Without a log, it may have.
fn is_checkout(view: &dyn ViewFiles, folder: &Path) -> bool {
    let log = folder.join("logs/HEAD");
    let Ok(now) = fs::read(view.place_of(&log)) else { return true };
    let real = fs::read(log).unwrap_or_default();
    let [now, real] = [&now, &real].map(|it| String::from_utf8_lossy(it));
    // The real log may have grown too.
    let mut real = real.lines();
    now.lines().skip_while(|entry| real.next() == Some(entry)).any(|entry| {
        let mut commits = entry.split(' ');
        commits.next() != commits.next() && !entry.contains("\tcommit")
    })
}
