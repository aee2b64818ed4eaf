//! Changes to the project's repository: refs, `HEAD`, the index, the stash and the configuration.
//! These are never applied as files, which would hide a person's own commits.

mod config;
mod folders;
mod index_file;
mod marks;
pub mod objects;
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use itertools::EitherOrBoth::Both;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use sha2::Sha256;

pub use config::{Config, Setting};
pub use folders::RepositoryFolders;
pub(crate) use index_file::hash_index;
pub use index_file::{Stat, index_for_copy, stats_in_index};
pub use marks::{Mark, Marks};
pub use process::run;

use crate::target::Target;

/// Runs git with these arguments and this input, and returns its output or fails with its words.
pub type RunGit<'a> = &'a dyn Fn(&[&str], &[u8]) -> io::Result<Vec<u8>>;

/// The marks of work in progress, each with the command that it belongs to.
pub const IN_PROGRESS: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
];

/// How much of a commit's id is given to people.
pub const SHOWN_DIGITS: usize = 7;

/// What the configuration is called among the [subjects](Git::subjects) of an action.
pub const CONFIG: &str = ".git/config";

const STASH: &str = "refs/stash";
pub(crate) const SYMBOLIC: &str = "ref: ";

/// A `git` action. It is carried out whole or not at all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Git {
    /// The repository that it is about, if that is not the project's. Its changes then arrive as
    /// files, and this action only says what they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<OtherRepository>,
    /// Each ref's object, or `ref: ` and the ref that it stands for. `HEAD` is always among them.
    pub refs: BTreeMap<String, Update<Option<String>>>,
    /// Each path's index entries, as mode, object and stage. Paths start at the work tree's top.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub index: BTreeMap<Target, Update<Vec<String>>>,
    /// The marks of those paths that have any, before or after.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub marks: BTreeMap<Target, Update<Marks>>,
    /// The stash, oldest first, each as its commit and its message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stash: Option<Update<Vec<String>>>,
    /// The keys of the configuration that change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub config: Vec<Setting>,
    /// The new commits, newest first, each as the start of its id and its message. For people.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
    /// The commits and stashes that nothing leads to afterwards, likewise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
    /// What the new commits write, oldest first, unless a remote has them. For people too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub committed: Vec<Committed>,
    /// For each branch or tag that moves, how many commits of the old `HEAD` it then lacks, and
    /// how many others it has. Unlike its id, that does not depend on the time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub distances: BTreeMap<String, [u32; 2]>,
    /// The new objects. In a plan this is the action's `content`.
    #[serde(skip)]
    pub pack: Option<Arc<[u8]>>,
}

/// A submodule, another work tree, or any other repository whose files a plan changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OtherRepository {
    /// The top of its work tree.
    pub top: Target,
    /// Whether its objects are the project's, as another work tree's are. Only then is the pack
    /// applied. Otherwise it is there for the diffs.
    pub shares_objects: bool,
}

/// One commit's change to one file, or the index's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Committed {
    /// The start of the commit's id, unless the version is only staged.
    pub commit: Option<String>,
    /// The file, from the work tree's top.
    pub path: Target,
    /// Its object in the parent, if it has one.
    pub before: Option<String>,
    /// Its object in this commit, if it has one.
    pub after: Option<String>,
    /// Whether the work tree did not have it so when the call ended.
    pub is_put_away: bool,
}

/// Something as it must be, and as it becomes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update<T> {
    /// What it must be.
    pub before: T,
    /// What it becomes.
    pub after: T,
}

/// All of a repository that a `git` action can change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repository {
    /// `HEAD` and every ref but the stash.
    pub refs: BTreeMap<String, String>,
    /// The index.
    pub index: BTreeMap<Target, Vec<String>>,
    /// The marks of the paths in it that have any.
    pub marks: BTreeMap<Target, Marks>,
    /// The stash.
    pub stash: Vec<String>,
    /// The configuration.
    pub config: Config,
}

impl Repository {
    /// Asks git.
    pub fn read(git: RunGit) -> io::Result<Self> {
        let text =
            |arguments: &[&str]| String::from_utf8(git(arguments, b"")?).map_err(io::Error::other);
        let mut repository = Self { config: Config::read(git)?, ..Self::default() };
        let format =
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let refs = text(&["for-each-ref", format])?;
        repository.refs.extend(
            refs.lines().filter_map(|it| it.split_once(' ')).map(|(a, b)| (a.into(), b.into())),
        );
        let head = text(&["symbolic-ref", "-q", "HEAD"]).map(|name| format!("{SYMBOLIC}{name}"));
        repository
            .refs
            .insert("HEAD".into(), head.or_else(|_| text(&["rev-parse", "HEAD"]))?.trim().into());
        // Git-annex moves this note to itself on any `git status`.
        repository.refs.remove("refs/annex/last-index");
        if repository.refs.remove(STASH).is_some() {
            let entries =
                text(&["log", "-g", "--no-show-signature", "--format=%H %gs", STASH, "--"])?;
            repository.stash = entries.lines().rev().map(Into::into).collect();
        }
        let listed = git(&["ls-files", "-z", "-v", "--stage", "--full-name", ":/"], b"")?;
        let mut index = Vec::<(Target, Vec<String>)>::new();
        for line in listed.split(|byte| *byte == 0) {
            if let [tag, b' ', line @ ..] = line
                && let Some(tab) = line.iter().position(|byte| *byte == b'\t')
            {
                let (entry, path) =
                    (String::from_utf8_lossy(&line[..tab]).into(), path_in(&line[tab + 1..]));
                for mark in Mark::of_tag(*tag) {
                    repository.marks.entry(path.clone()).or_default().insert(mark);
                }
                match index.last_mut() {
                    Some((last, stages)) if *last == path => stages.push(entry),
                    _ => index.push((path, vec![entry])),
                }
            }
        }
        repository.index = index.into_iter().collect();
        for path in marks::intended(&repository.index, git)? {
            repository.marks.entry(path).or_default().insert(Mark::IntentToAdd);
        }
        Ok(repository)
    }

    /// What it takes to get from this to `later`, without objects.
    pub fn changes_to(&self, later: &Self) -> Git {
        let mut git = Git { config: self.config.changes_to(&later.config), ..Git::default() };
        for name in BTreeSet::from_iter(self.refs.keys().chain(later.refs.keys())) {
            let [before, after] = [self, later].map(|it| it.refs.get(name).cloned());
            git.refs.extend(
                (before != after || name == "HEAD")
                    .then(|| (name.clone(), Update { before, after })),
            );
        }
        let paths =
            differing(&self.index, &later.index).chain(differing(&self.marks, &later.marks));
        for path in paths {
            let [before, after] =
                [self, later].map(|it| it.marks.get(path).cloned().unwrap_or_default());
            if !before.is_empty() || !after.is_empty() {
                git.marks.insert(path.clone(), Update { before, after });
            }
            let [before, after] =
                [self, later].map(|it| it.index.get(path).cloned().unwrap_or_default());
            git.index.insert(path.clone(), Update { before, after });
        }
        git.stash = (self.stash != later.stash)
            .then(|| Update { before: self.stash.clone(), after: later.stash.clone() });
        git
    }

    /// Makes the changes of `git` in this picture of a repository.
    pub fn update(&mut self, git: &Git) {
        for (name, Update { after, .. }) in &git.refs {
            self.refs.remove(name);
            self.refs.extend(after.clone().map(|value| (name.clone(), value)));
        }
        for (path, Update { after, .. }) in &git.index {
            self.index.remove(path);
            self.index.extend((!after.is_empty()).then(|| (path.clone(), after.clone())));
        }
        for (path, Update { after, .. }) in &git.marks {
            self.marks.remove(path);
            self.marks.extend((!after.is_empty()).then(|| (path.clone(), after.clone())));
        }
        for setting in &git.config {
            self.config.update(setting);
        }
        self.stash = git.stash.as_ref().map_or(&self.stash, |stash| &stash.after).clone();
    }

    /// The commit that is checked out, unless there is none yet.
    pub fn head(&self) -> Option<&String> {
        let head = self.refs.get("HEAD")?;
        head.strip_prefix(SYMBOLIC).map_or(Some(head), |branch| self.refs.get(branch))
    }

    /// The objects that its refs and its stash name.
    pub fn tips(&self) -> impl Iterator<Item = &str> {
        self.refs.values().chain(&self.stash).filter_map(|value| object_in(value))
    }
}

impl Git {
    /// What changes, in words: `refs/heads/main, index`.
    pub fn summary(&self) -> String {
        let subjects = Some(self.subjects().join(", ")).filter(|it| !it.is_empty());
        let subjects = subjects.unwrap_or_else(|| "objects".into());
        match &self.other {
            Some(other) => format!("{subjects} in {}", other.top.escaped()),
            None => subjects,
        }
    }

    /// The refs that move, and the words `index`, `stash` and [`CONFIG`] if those change.
    pub fn subjects(&self) -> Vec<&str> {
        let refs =
            self.refs.iter().filter(|(_, it)| it.before != it.after).map(|(name, _)| name.as_str());
        refs.chain((!self.index.is_empty()).then_some("index"))
            .chain(self.stash.as_ref().map(|_| "stash"))
            .chain(self.config.first().map(|_| CONFIG))
            .collect()
    }

    /// The objects that must exist afterwards. A submodule's commit is in another repository.
    pub fn objects(&self) -> BTreeSet<&str> {
        let refs = self.refs.values().filter(|it| it.before != it.after).flat_map(|it| &it.after);
        let tips =
            refs.chain(self.stash.iter().flat_map(|it| &it.after)).filter_map(|it| object_in(it));
        let entries =
            self.index.values().flat_map(|it| &it.after).filter(|it| !it.starts_with("160000"));
        tips.chain(entries.filter_map(|entry| entry.split(' ').nth(1))).collect()
    }

    /// The action that takes this one back. The objects stay.
    pub fn inverse(&self) -> Self {
        fn flip<T: Clone>(update: &Update<T>) -> Update<T> {
            Update { before: update.after.clone(), after: update.before.clone() }
        }
        Self {
            refs: self.refs.iter().map(|(name, update)| (name.clone(), flip(update))).collect(),
            index: self.index.iter().map(|(path, update)| (path.clone(), flip(update))).collect(),
            marks: self.marks.iter().map(|(path, update)| (path.clone(), flip(update))).collect(),
            stash: self.stash.as_ref().map(flip),
            config: self.config.iter().map(Setting::inverse).collect(),
            other: self.other.clone(),
            ..Self::default()
        }
    }

    /// The first thing in `now` that is neither as it must be nor as it becomes.
    ///
    /// A stash or a key is rebuilt entry by entry, so after a crash it `may_be_partial`.
    pub fn moved_in(&self, now: &Repository, may_be_partial: bool) -> Option<String> {
        let moved_ref = self
            .refs
            .iter()
            .find(|(name, it)| ![&it.before, &it.after].contains(&&now.refs.get(*name).cloned()));
        let staged = self.index.iter().find(|(path, it)| {
            ![&it.before, &it.after].contains(&&now.index.get(*path).cloned().unwrap_or_default())
        });
        let fits = |ends: [&Vec<String>; 2], now: &[String]| {
            ends.iter().any(|it| *it == now || (may_be_partial && it.starts_with(now)))
        };
        let stashed = self.stash.as_ref().filter(|it| !fits([&it.before, &it.after], &now.stash));
        let mut settings = self.config.iter();
        let set = settings.find(|it| !fits([&it.before, &it.after], &now.config.values(&it.key)));
        (moved_ref.map(|(name, _)| format!("{name} has moved")))
            .or(staged.map(|(path, _)| format!("{} has changed in the index", path.escaped())))
            .or(stashed.map(|_| "the stash has changed".into()))
            .or(set.map(|it| format!("{} has changed in {CONFIG}", it.key)))
    }

    /// Gets from `now`, which [`Self::moved_in`] has passed, to the state after, once the new
    /// objects [are there](Self::add_objects). It can be cut off and run again.
    pub fn carry_out(&self, now: &Repository, git: RunGit, message: &str) -> io::Result<()> {
        self.config.iter().try_for_each(|setting| setting.carry_out(&now.config, git))?;
        // Deletes go first, since `a` can make way for `a/b`. Git checks each old value again.
        // It refuses to move `HEAD` and its branch in one go.
        let [mut deletes, mut updates, mut head] = [const { String::new() }; 3];
        let mut symbolic = Vec::new();
        for (name, Update { after, .. }) in
            self.refs.iter().filter(|it| now.refs.get(it.0) != it.1.after.as_ref())
        {
            let old = now.refs.get(name).map_or(Some(r#""""#), |value| object_in(value));
            let old = old.map(|old| format!(" {old}")).unwrap_or_default();
            match after.as_deref().map(|value| value.strip_prefix(SYMBOLIC).ok_or(value)) {
                None => deletes += &format!("delete {name}{old}\n"),
                Some(Err(object)) if name == "HEAD" => {
                    head = format!("update HEAD {object}{old}\n")
                }
                Some(Err(object)) => updates += &format!("update {name} {object}{old}\n"),
                Some(Ok(other)) => symbolic.push((name, other)),
            }
        }
        for script in [deletes, updates, head].iter().filter(|script| !script.is_empty()) {
            git(&["update-ref", "--no-deref", "-m", message, "--stdin"], script.as_bytes())?;
        }
        for (name, other) in symbolic {
            // `git switch -` goes by these words.
            let [from, to] = [now.refs.get(name).map_or("", |it| it), other]
                .map(|it| it.trim_start_matches(SYMBOLIC).trim_start_matches("refs/heads/"));
            let message = format!("checkout: moving from {from} to {to}");
            git(&["symbolic-ref", "-m", &message, "--", name, other], b"")?;
        }
        if !self.index.is_empty() {
            git(&["update-index", "-z", "--index-info"], &self.index_script())?;
            // An entry keeps the marks that it has, unless the action gives others.
            let entries = self.index.iter().filter(|(_, it)| !it.after.is_empty());
            let wanted = entries.filter_map(|(path, _)| {
                Some((path, self.marks.get(path).map(|it| &it.after).or(now.marks.get(path))?))
            });
            marks::set(&wanted.collect(), git)?;
        }
        self.stash.as_ref().map_or(Ok(()), |stash| restack(&now.stash, &stash.after, git))
    }

    /// Adds the new objects to the project's repository, if they belong there.
    pub fn add_objects(&self, git: RunGit) -> io::Result<()> {
        match &self.pack {
            Some(pack) if self.other.as_ref().is_none_or(|it| it.shares_objects) => {
                git(&["index-pack", "--stdin"], pack).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Mode 0 removes a path's entries, of all stages.
    fn index_script(&self) -> Vec<u8> {
        let line = |entry: &str, path: &Target| {
            [entry.as_bytes(), b"\t", path.as_path().as_os_str().as_bytes(), b"\0"].concat()
        };
        let removals = self.index.iter().filter_map(|(path, update)| {
            let object = update.before.iter().chain(&update.after).next()?.split(' ').nth(1)?;
            Some(line(&format!("0 {object} 0"), path))
        });
        let additions = self
            .index
            .iter()
            .flat_map(|(path, it)| it.after.iter().map(move |entry| line(entry, path)));
        removals.chain(additions).flatten().collect()
    }

    /// Whether every name and value is one that git could have given, and so is safe in a script.
    pub(crate) fn is_well_formed(&self) -> bool {
        let is_name = |name: &str| {
            (name == "HEAD" || name.starts_with("refs/"))
                && !name.contains(|c: char| c == ' ' || c.is_control())
        };
        let is_value = |value: &String| {
            value.strip_prefix(SYMBOLIC).map_or(object_in(value) == Some(value), is_name)
        };
        let stash = self.stash.iter().flat_map(|it| it.before.iter().chain(&it.after));
        self.refs
            .iter()
            .all(|(name, it)| is_name(name) && it.before.iter().chain(&it.after).all(is_value))
            && stash.into_iter().all(|entry| object_in(entry).is_some())
            && (self.committed.iter().flat_map(|it| it.before.iter().chain(&it.after)))
                .all(|object| object_in(object) == Some(object))
    }
}

fn restack(now: &[String], wanted: &[String], git: RunGit) -> io::Result<()> {
    let missing = match wanted.strip_prefix(now) {
        Some(missing) => missing,
        None => git(&["update-ref", "-d", STASH], b"").map(|_| wanted)?,
    };
    missing.iter().filter_map(|entry| entry.split_once(' ')).try_for_each(|(commit, message)| {
        git(&["update-ref", "--create-reflog", "-m", message, STASH, commit], b"").map(drop)
    })
}

/// The name that git gives a file with this content, before any filter.
pub fn blob_name(content: &[u8], uses_sha256: bool) -> String {
    let header = format!("blob {}\0", content.len());
    if uses_sha256 {
        format!("{:x}", Sha256::new().chain_update(header).chain_update(content).finalize())
    } else {
        format!("{:x}", Sha1::new().chain_update(header).chain_update(content).finalize())
    }
}

/// A path as git gives it, from the top of its work tree.
pub fn path_in(output: &[u8]) -> Target {
    Target::new("".as_ref(), Path::new(OsStr::from_bytes(output)))
}

/// The paths that only one of two maps has, or that they have different values for.
fn differing<'a, T: PartialEq>(
    a: &'a BTreeMap<Target, T>,
    b: &'a BTreeMap<Target, T>,
) -> impl Iterator<Item = &'a Target> {
    let pairs = a.iter().merge_join_by(b, |a, b| a.0.cmp(b.0));
    pairs.filter(|it| !matches!(it, Both(a, b) if a.1 == b.1)).map(|it| it.into_left().0)
}

pub(crate) fn object_in(value: &str) -> Option<&str> {
    value
        .split(' ')
        .next()
        .filter(|word| word.len() >= 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
