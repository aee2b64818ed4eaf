//! Turning what was done to the repository in the view into `git` actions.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use dryrun_plan::git::{self, Git, IN_PROGRESS, Repository};
use dryrun_plan::{Change, Plan, Target};
use dryrun_view::View;

use super::history::{
    committed, differing, distances, exclusions, only_staged, paths_put_away, pin_branches, written,
};
use super::leftovers::{self, Leftover};
use super::scan::Depth;
use super::upper::{Stamp, Upper, is_whiteout, stamp};
use crate::layout::{GIT_LOOKS_ABOVE, GitFolders, Layout};

/// Where a pack says how many objects it has.
const OBJECT_COUNT: Range<usize> = 8..12;
const MAX_PACK_BYTES: usize = 256 << 20;
const LOGGED_COMMITS: &str = "--max-count=100";

/// Parts of a repository that no action carries, and whose change a person should hear of.
const FLAGGED: &str = "config config.worktree hooks info modules worktrees shallow MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD BISECT_LOG rebase-merge rebase-apply";

/// What was done to the repository.
pub(crate) struct GitChange {
    pub git: Git,
    /// The files of which a new commit has a version that the work tree has no longer.
    pub put_away: BTreeSet<PathBuf>,
}

pub(crate) struct RepositoryWatch {
    folders: GitFolders,
    root: PathBuf,
    upper: Upper,
    /// A repository of nothing but the refs and the index as they were at the start.
    baseline_folder: PathBuf,
    baseline: OnceCell<Repository>,
    /// The plan's `git` actions so far.
    recorded: Vec<Git>,
    /// The view's refs and its index when they were last looked at.
    stamps: [Vec<(PathBuf, Stamp)>; 2],
}

impl RepositoryWatch {
    pub fn new(layout: &Layout, session_folder: &Path, plan: &Plan) -> Option<Self> {
        let folders = layout.git.clone()?;
        let recorded = plan.actions.iter().filter_map(|action| match &action.change {
            Change::Git(git) => Some(Git { pack: None, ..git.clone() }),
            _ => None,
        });
        Some(Self {
            upper: Upper::new(layout.git_layer()),
            root: layout.root().to_owned(),
            baseline_folder: session_folder.join("baseline"),
            baseline: OnceCell::new(),
            recorded: recorded.collect(),
            stamps: Default::default(),
            folders,
        })
    }

    /// Takes note of the real repository, without starting git. Once the plan has changed the
    /// repository, the first note stays.
    pub fn take_baseline(&self) -> io::Result<()> {
        let (GitFolders { own, common, .. }, baseline) = (&self.folders, &self.baseline_folder);
        if !self.recorded.is_empty() {
            return Ok(());
        }
        dryrun_view::remove_store(baseline)?;
        for (name, _) in self.upper.entries(common)? {
            let place = self.upper.place_of(&common.join(name));
            fs::remove_file(&place).or_else(|_| dryrun_view::remove_store(&place))?;
        }
        fs::create_dir_all(baseline.join("logs/refs"))?;
        std::os::unix::fs::symlink(common.join("objects"), baseline.join("objects"))?;
        let shared = ["config", "packed-refs", "refs", "reftable"].map(|name| (common, name));
        for (folder, name) in shared.into_iter().chain([(own, "HEAD"), (own, "index")]) {
            link_all(&folder.join(name), &baseline.join(name))?;
        }
        // Unlike the others, this file is written in place.
        let _ = fs::copy(common.join("logs/refs/stash"), baseline.join("logs/refs/stash"));
        let parts = fs::read_dir(own)?
            .flatten()
            .filter(|it| it.file_name().as_encoded_bytes().starts_with(b"sharedindex."));
        parts
            .into_iter()
            .try_for_each(|part| link_all(&part.path(), &baseline.join(part.file_name())))
    }

    /// Whether git tracks anything in `folder`. If git cannot say, the plan errs towards more.
    pub fn tracks(&self, folder: &Path) -> bool {
        let folder = Target::new(&self.folders.top, folder);
        let is_inside = |path: &Target| path.as_path().starts_with(folder.as_path());
        self.baseline().map_or(true, |it| {
            it.index.range(&folder..).next().is_some_and(|(path, _)| is_inside(path))
        }) || self
            .recorded
            .iter()
            .any(|git| git.index.range(&folder..).next().is_some_and(|(path, _)| is_inside(path)))
    }

    /// What was done since the last time. `git status` rewrites the index, so a quick look goes by
    /// the refs alone.
    pub fn changes(&mut self, view: &View, depth: Depth) -> io::Result<Option<GitChange>> {
        let stamps = self.stamps_now();
        let compared = if depth == Depth::Quick { 1 } else { 2 };
        if stamps[..compared] == self.stamps[..compared] {
            return Ok(None);
        }
        let in_view = |arguments: &[&str], input: &[u8]| {
            let mut command = Command::new("git");
            view.confinement().confine(command.env(GIT_LOOKS_ABOVE, "1"), &self.root, false)?;
            git::run(command, arguments, input)
        };
        let (baseline, now) = (self.baseline()?, Repository::read(&in_view)?);
        let mut so_far = baseline.clone();
        self.recorded.iter().for_each(|git| so_far.update(git));
        let mut change = so_far.changes_to(&now);
        if !change.subjects().is_empty() {
            self.leave_out_real_changes(&mut change, &so_far)?;
        }
        if change.subjects().is_empty() {
            self.stamps = stamps;
            return Ok(None);
        }

        pin_branches(&mut change, &so_far, &now, &in_view);
        let known = exclusions(&so_far, &in_view)?;
        let wanted: String = change.objects().iter().map(|object| format!("{object}\n")).collect();
        let pack =
            in_view(&["pack-objects", "--revs", "--stdout", "-q"], (wanted + &known).as_bytes())?;
        if pack.len() > MAX_PACK_BYTES {
            return Err(io::Error::other("its new objects take more than 256 MiB"));
        }
        let moved =
            change.refs.values().filter(|it| it.before != it.after).flat_map(|it| &it.after);
        let tips: String =
            moved.filter(|it| !it.starts_with("ref:")).map(|tip| format!("{tip}\n")).collect();
        if !tips.is_empty() {
            let log = in_view(
                &["log", "--no-show-signature", "--format=%h %s", LOGGED_COMMITS, "--stdin"],
                (tips + &known).as_bytes(),
            )?;
            change.log = String::from_utf8_lossy(&log).lines().map(Into::into).collect();
        }
        change.distances = distances(&change, &so_far, &in_view);
        let (fetched, unstaged) = (["--not", "--remotes"], differing(&[], &in_view)?);
        let written = |known: &str, options| written(&now, known, options, &unstaged, &in_view);
        change.committed = written(&known, &fetched[..])?;
        change.committed.extend(only_staged(&change, &unstaged, &in_view)?);
        let mut put_away = paths_put_away(written(&known, &[])?);
        if !self.recorded.is_empty() {
            // A checkout takes away what earlier commits saved. A new commit of a path only builds on them.
            let earlier = written(&exclusions(baseline, &in_view)?, &[])?;
            put_away = paths_put_away(earlier).into_iter().chain(put_away).collect();
        }
        put_away.retain(|_, differs| *differs);
        let put_away = put_away.keys().map(|path| path.under(&self.folders.top)).collect();
        self.stamps = stamps;
        change.pack = (pack.get(OBJECT_COUNT) != Some(&[0; 4])).then(|| pack.into());
        Ok(Some(GitChange { git: change, put_away }))
    }

    /// The real files whose content is committed. If git cannot say, there are none.
    pub fn committed_files(&self) -> BTreeSet<PathBuf> {
        let git = |arguments: &[&str], input: &[u8]| {
            self.run_outside(&self.folders.own, arguments, input)
        };
        let paths = committed(&git).unwrap_or_default();
        paths.iter().map(|path| path.under(&self.folders.top)).collect()
    }

    /// Whether the view has begun a merge or the like, and not ended it.
    pub fn is_left_unfinished(&self) -> bool {
        IN_PROGRESS.iter().map(|(mark, _)| self.folders.own.join(mark)).any(|mark| {
            !mark.exists() && self.upper.metadata(&mark).is_some_and(|it| !is_whiteout(&it))
        })
    }

    /// The git command whose work was in progress for real, and which the view has ended.
    pub fn finished(&self) -> Option<&'static str> {
        let is_gone = |mark| {
            self.upper.metadata(&self.folders.own.join(mark)).is_some_and(|it| is_whiteout(&it))
        };
        IN_PROGRESS.iter().rfind(|(mark, _)| is_gone(mark)).map(|(_, command)| *command)
    }

    /// What the view has changed in the repositories of submodules and of other work trees.
    pub fn changes_to_others(&self) -> Vec<Leftover> {
        let GitFolders { own, common, .. } = &self.folders;
        let files = [own.join("modules"), common.join("worktrees")]
            .into_iter()
            .flat_map(|top| leftovers::files(&self.upper, &top));
        files.filter(|file| file.path != own.join("logs/HEAD")).collect()
    }

    /// Takes note that `change` is in the plan.
    pub fn note_recorded(&mut self, change: &Git) {
        self.recorded.push(Git { pack: None, ..change.clone() });
    }

    /// Makes the next look a real one, after this one's findings were not recorded.
    pub fn forget(&mut self) {
        self.stamps = Default::default();
    }

    /// The files that `change` adds to the index, as absolute paths.
    pub fn added_files(&self, change: &Git) -> Vec<PathBuf> {
        let added = change
            .index
            .iter()
            .filter(|(_, it)| it.before.is_empty() && !it.after[0].starts_with("160000"));
        added
            .map(|(path, _)| path.under(&self.folders.top))
            .filter(|path| path.starts_with(&self.root))
            .collect()
    }

    /// What was changed in `.git` that no action carries, from its top.
    pub fn flagged(&self) -> Vec<String> {
        let GitFolders { own, common, .. } = &self.folders;
        if self.upper.metadata(common).is_some_and(|it| !it.is_dir()) {
            return vec!["all of it, which was deleted".into()];
        }
        let places = FLAGGED.split(' ').flat_map(|name| [common.join(name), own.join(name)]);
        let changed = places.flat_map(|place| self.upper.walk(&place).collect::<Vec<_>>()).filter(
            |(path, found)| {
                let is_carried = own != common
                    && ["HEAD", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "index", "logs"]
                        .iter()
                        .any(|it| path.starts_with(own.join(it)));
                let differs = || {
                    is_whiteout(found)
                        || fs::read(self.upper.place_of(path)).ok() != fs::read(path).ok()
                };
                !found.is_dir() && !is_carried && !path.ends_with("index") && differs()
            },
        );
        let mut names: Vec<_> =
            changed.map(|(path, _)| Target::new(common, &path).escaped().into_owned()).collect();
        names.sort();
        names.dedup();
        names
    }

    fn baseline(&self) -> io::Result<&Repository> {
        if let Some(baseline) = self.baseline.get() {
            return Ok(baseline);
        }
        let read = self.read_outside(&self.baseline_folder)?;
        Ok(self.baseline.get_or_init(|| read))
    }

    fn read_outside(&self, git_folder: &Path) -> io::Result<Repository> {
        Repository::read(&|arguments, input| self.run_outside(git_folder, arguments, input))
    }

    fn run_outside(
        &self,
        git_folder: &Path,
        arguments: &[&str],
        input: &[u8],
    ) -> io::Result<Vec<u8>> {
        let (mut command, top) = (Command::new("git"), &self.folders.top);
        command.current_dir(top).env("GIT_DIR", git_folder).env("GIT_WORK_TREE", top);
        git::run(command, arguments, input)
    }

    /// A person's own commit shows through in the view, and is not the rehearsal's.
    fn leave_out_real_changes(&self, change: &mut Git, so_far: &Repository) -> io::Result<()> {
        let (baseline, real) = (self.baseline()?, self.read_outside(&self.folders.own)?);
        change.refs.retain(|name, it| {
            let is_real = so_far.refs.get(name) == baseline.refs.get(name)
                && real.refs.get(name) == it.after.as_ref();
            if is_real {
                it.before.clone_from(&it.after);
            }
            !is_real || name == "HEAD"
        });
        change.index.retain(|path, it| {
            so_far.index.get(path) != baseline.index.get(path)
                || real.index.get(path).map_or(&[][..], Vec::as_slice) != it.after
        });
        change.stash.take_if(|it| so_far.stash == baseline.stash && real.stash == it.after);
        Ok(())
    }

    fn stamps_now(&self) -> [Vec<(PathBuf, Stamp)>; 2] {
        let GitFolders { own, common, .. } = &self.folders;
        let refs =
            ["refs", "packed-refs", "reftable", "logs/refs/stash"].map(|name| common.join(name));
        let marks = IN_PROGRESS.map(|(mark, _)| own.join(mark));
        [&[&refs[..], &marks, &[own.join("HEAD")]].concat(), &vec![own.join("index")]].map(
            |places| {
                let files = places
                    .iter()
                    .flat_map(|place| self.upper.walk(place))
                    .filter(|(_, found)| !found.is_dir());
                files.map(|(path, found)| (path, stamp(&found))).collect()
            },
        )
    }
}

/// Git replaces these files and never writes into them, so a hard link is as good as a copy.
fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    match from.metadata() {
        Err(_) => Ok(()),
        Ok(found) if found.is_dir() => {
            fs::create_dir(to)?;
            fs::read_dir(from)?
                .flatten()
                .try_for_each(|entry| link_all(&entry.path(), &to.join(entry.file_name())))
        }
        Ok(_) => fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop)),
    }
}
