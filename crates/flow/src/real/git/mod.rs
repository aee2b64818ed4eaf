//! A git commit of what a flow applied, and of nothing else.
//!
//! `git commit PATHS` would take each file whole, with whatever a person had changed in it and not
//! yet committed. So each change is carried over to `HEAD`'s version of its file, and to the
//! index's, and the commit is made with plumbing.

mod carry;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use dryrun_plan::journal::Journal;
use dryrun_plan::text::count;
use dryrun_plan::tree::Disk;
use dryrun_plan::{Plan, Target, git, project};

use crate::walk::{GitCommit, changed_files, contents_after};
use carry::{Carried, Carrier};

/// The trailer by which a flow's commit is found again.
const TRAILER: &str = "Dryrun-Plan";

/// How far back from `HEAD` it is looked for.
const RECENT_COMMITS: &str = "--max-count=1000";

/// A repository that can take a commit.
pub(super) struct Repository<'a> {
    root: &'a Path,
    top: PathBuf,
}

/// A file or a link as git has it.
#[derive(Clone, Debug, PartialEq)]
struct Entry {
    mode: String,
    object: String,
}

/// Entries by their absolute paths.
type Entries = BTreeMap<PathBuf, Entry>;

impl<'a> Repository<'a> {
    /// The repository of the project at `root`.
    pub fn of(root: &'a Path) -> io::Result<Self> {
        let cannot = |why: &str| io::Error::other(format!("no git commit can be made: {why}"));
        let top = project::work_tree(&Disk, root);
        let top = top.ok_or_else(|| cannot("the project is not in a repository"))?;
        let own = project::git_folder(&Disk, &top).unwrap_or_default();
        let marks =
            ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
        if marks.iter().any(|mark| own.join(mark).exists()) {
            return Err(cannot("a merge, a rebase or their like is in progress"));
        }
        let repository = Self { root, top };
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            repository.ask(&["var", role], b"").map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => cannot("git is not installed"),
                _ => cannot(error.to_string().lines().last().unwrap_or_default()),
            })?;
        }
        Ok(repository)
    }

    /// Commits what `applies` did. It can be cut off and run again.
    pub fn commit(&self, plan: &Plan, applies: &[Journal], message: &str) -> io::Result<GitCommit> {
        let head = self.ask(&["rev-parse", "--verify", "--quiet", "HEAD"], b"").ok();
        if head.is_some() && self.has_commit_of(plan)? {
            return Ok(GitCommit { is_made: true, notes: Vec::new() });
        }
        let scratch = tempfile::tempdir()?;
        let own_index = scratch.path().join("index");
        let in_own_index =
            |arguments: &[&str], input: &[u8]| self.run(Some(&own_index), arguments, input);
        in_own_index(&["read-tree", head.as_deref().unwrap_or("--empty")], b"")?;
        let (committed, staged) = (self.entries(Some(&own_index))?, self.entries(None)?);

        let files = changed_files(applies);
        let contents = contents_after(plan, self.root, &Disk, applies);
        let carrier = Carrier { repository: self, contents: &contents, scratch: scratch.path() };
        let foreign = self.foreign(files.keys(), &committed)?;
        let (mut to_commit, mut to_stage, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for (target, change) in &files {
            let path = target.under(self.root);
            if foreign.contains(&path) {
                left_out.extend(change.after.file_type().map(|_| target));
                continue;
            }
            let versions = carrier.versions(target, change)?;
            match carrier.carry(&versions, &committed)? {
                Carried::To(entry) if entry.as_ref() == committed.get(&path) => {}
                Carried::To(entry) => {
                    to_commit.push((path.clone(), entry));
                    // A version that only the index has is a person's, and is not dropped.
                    let is_only_staged = ![committed.get(&path), versions.before.as_ref()]
                        .contains(&staged.get(&path));
                    if let Carried::To(entry) = carrier.carry(&versions, &staged)?
                        && (entry.is_some() || !is_only_staged)
                    {
                        to_stage.push((path, entry));
                    }
                }
                Carried::Untracked => left_out.push(target),
                Carried::Conflict => {
                    let why = format!(
                        "the change to {target} cannot be told from uncommitted work in it"
                    );
                    return Err(io::Error::other(why));
                }
            }
        }
        let notes = Vec::from_iter(note_on(&left_out));
        if to_commit.is_empty() {
            return Ok(GitCommit { is_made: false, notes });
        }

        let update = ["update-index", "-z", "--replace", "--index-info"];
        in_own_index(&update, &self.index_script(&to_commit, &committed))?;
        let tree = line(in_own_index(&["write-tree"], b"")?);
        let commit = self.commit_tree(&tree, head.as_deref(), message, plan)?;
        // The ref moves last, since that is what says that all of this is done.
        self.run(None, &update, &self.index_script(&to_stage, &staged))?;
        let old = head.unwrap_or_default();
        self.run(None, &["update-ref", "-m", "dryrun flow", "HEAD", &commit, &old], b"")?;
        let _ = self.run(None, &["update-index", "-q", "--refresh"], b"");
        Ok(GitCommit { is_made: true, notes })
    }

    fn has_commit_of(&self, plan: &Plan) -> io::Result<bool> {
        let format = format!("--format=%(trailers:key={TRAILER},valueonly)");
        let ids = self.ask(&["rev-list", RECENT_COMMITS, &format, "HEAD", "--"], b"")?;
        Ok(ids.lines().any(|id| id == plan.header.id))
    }

    fn commit_tree(
        &self,
        tree: &str,
        parent: Option<&str>,
        message: &str,
        plan: &Plan,
    ) -> io::Result<String> {
        let mut arguments = vec!["commit-tree", tree];
        arguments.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        let signs = self.ask(&["config", "--type=bool", "commit.gpgSign"], b"");
        arguments.extend(signs.is_ok_and(|it| it == "true").then_some("-S"));
        self.ask(&arguments, format!("{message}\n\n{TRAILER}: {}\n", plan.header.id).as_bytes())
    }

    /// Those of `targets` that are ignored and not tracked, or in `.git` or another repository.
    fn foreign<'t>(
        &self,
        targets: impl Iterator<Item = &'t Target>,
        committed: &Entries,
    ) -> io::Result<HashSet<PathBuf>> {
        let paths = targets.map(|it| it.under(self.root)).filter(|it| !committed.contains_key(it));
        let (mut foreign, own): (HashSet<_>, HashSet<_>) = paths.partition(|path| {
            path.strip_prefix(&self.top).map_or(true, |it| it.iter().any(|name| name == ".git"))
                || project::work_tree(&Disk, path).as_ref() != Some(&self.top)
        });
        let names: Vec<_> =
            own.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).collect();
        // It also fails when it finds none, but then without a word.
        let ignored =
            match self.run(None, &["check-ignore", "-z", "--no-index", "--stdin"], &names.concat())
            {
                Err(error) if error.to_string().trim_end().ends_with("check-ignore:") => Vec::new(),
                found => found?,
            };
        foreign.extend(ignored.split(|byte| *byte == 0).map(|it| OsStr::from_bytes(it).into()));
        Ok(foreign)
    }

    fn entries(&self, index: Option<&Path>) -> io::Result<Entries> {
        let listing = self.run(index, &["ls-files", "-z", "--stage"], b"")?;
        let entry = |line: &[u8]| {
            let (fields, name) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            let mut fields = str::from_utf8(fields).ok()?.split(' ').map(String::from);
            let entry = Entry { mode: fields.next()?, object: fields.next()? };
            Some((self.top.join(OsStr::from_bytes(&name[1..])), entry))
        };
        Ok(listing.split(|byte| *byte == 0).filter_map(entry).collect())
    }

    /// Mode 0 removes an entry.
    fn index_script(&self, updates: &[(PathBuf, Option<Entry>)], now: &Entries) -> Vec<u8> {
        let line = |(path, entry): &(PathBuf, Option<Entry>)| {
            let mode = entry.as_ref().map_or("0", |entry| &entry.mode);
            let fields = format!("{mode} {}\t", entry.as_ref().or(now.get(path))?.object);
            Some(
                [
                    fields.as_bytes(),
                    path.strip_prefix(&self.top).ok()?.as_os_str().as_bytes(),
                    b"\0",
                ]
                .concat(),
            )
        };
        updates.iter().filter_map(line).flatten().collect()
    }

    /// What git answers, as text.
    fn ask(&self, arguments: &[&str], input: &[u8]) -> io::Result<String> {
        self.run(None, arguments, input).map(line)
    }

    fn run(&self, index: Option<&Path>, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut command = Command::new("git");
        command.current_dir(&self.top).envs(index.map(|index| ("GIT_INDEX_FILE", index)));
        git::run(command, arguments, input)
    }
}

fn line(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().into()
}

fn note_on(left_out: &[&Target]) -> Option<String> {
    let (first, others) = left_out.split_first()?;
    let others = match others.len() {
        0 => String::new(),
        more => format!(" and {}", count(more, "other file")),
    };
    Some(format!(
        "The git commit leaves out {}{others}, which git does not track.",
        first.escaped()
    ))
}
