//! A git commit of what a flow applied, and of nothing else.
//!
//! `git commit PATHS` would take each file whole, with whatever a person had changed in it and not
//! yet committed. So each change is carried over to `HEAD`'s version of its file, and to the
//! index's, and the commit is made with plumbing.

mod baseline;
mod carry;
mod copies;
mod renames;
mod updates;

use std::collections::{BTreeSet, HashMap, HashSet};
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
pub(super) use baseline::GitBaseline;
use carry::Carrier;
use updates::{Ground, Script, Updates};

/// The trailer by which a flow's commit is found again.
const TRAILER: &str = "Dryrun-Plan";

/// How far back from `HEAD` it is looked for.
const RECENT_COMMITS: &str = "--max-count=1000";

const UPDATE_INDEX: [&str; 4] = ["update-index", "-z", "--replace", "--index-info"];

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
type Entries = HashMap<PathBuf, Entry>;

impl<'a> Repository<'a> {
    /// The repository of the project at `root`.
    pub fn of(root: &'a Path) -> io::Result<Self> {
        let cannot = |why: &str| io::Error::other(format!("no git commit can be made: {why}"));
        let top = project::work_tree(&Disk, root);
        let top = top.ok_or_else(|| cannot("the project is not in a repository"))?;
        let own = project::git_folder(&Disk, &top).unwrap_or_default();
        if git::IN_PROGRESS.iter().any(|(mark, _)| own.join(mark).exists()) {
            return Err(cannot("a merge, a rebase or their like is in progress"));
        }
        let repository = Self { root, top };
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            repository.ask(&["var", role], b"").map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => cannot("git is not installed"),
                _ => cannot(error.to_string().lines().last().unwrap_or_default()),
            })?;
        }
        if repository.ask(&["ls-files", "--unmerged"], b"")?.is_empty() {
            Ok(repository)
        } else {
            Err(cannot("the index has a conflict that is not resolved"))
        }
    }

    /// Commits what `applies` did. It can be cut off and run again.
    pub fn commit(
        &self,
        plan: &Plan,
        applies: &[Journal],
        baseline: &GitBaseline,
        message: &str,
    ) -> io::Result<GitCommit> {
        let head = self.head();
        if head.is_some() && self.has_commit_of(plan)? {
            return Ok(GitCommit { is_made: true, notes: Vec::new() });
        }
        let (committed, staged) = (&self.entries_of(head.as_deref())?, &self.staged()?);
        let first = if baseline.head == head {
            committed
        } else {
            &self.entries_of(baseline.head.as_deref())?
        };
        let (scratch, contents) =
            (tempfile::tempdir()?, contents_after(plan, self.root, &Disk, applies));
        let carrier = &Carrier { repository: self, contents: &contents, scratch: scratch.path() };
        let mut files = changed_files(applies);
        renames::follow(&mut files, &contents, |it| carrier.known_before(it, first).is_none());
        let Updates { to_commit, to_stage, left_out, overtaken, copies, .. } =
            Ground { carrier, baseline, first, committed, staged }.updates(&files, applies)?;
        let notes = [
            note_on(&left_out, "which no commit had before, or git ignores"),
            note_on(&overtaken, "which somebody has changed since the apply"),
        ];
        let copies = copies.iter().map(|(source, files)| {
            note_on(
                files,
                &format!("for lines that you have not committed in {}", source.escaped()),
            )
        });
        let notes = Vec::from_iter(notes.into_iter().chain(copies).flatten());
        if to_commit.is_empty() {
            return self.stage(&to_stage, staged).map(|()| GitCommit { is_made: false, notes });
        }

        let own_index = scratch.path().join("index");
        let in_own_index =
            |arguments: &[&str], input: &[u8]| self.run(Some(&own_index), arguments, input);
        in_own_index(&["read-tree", head.as_deref().unwrap_or("--empty")], b"")?;
        in_own_index(&UPDATE_INDEX, &self.index_script(&to_commit, committed))?;
        let tree = line(in_own_index(&["write-tree"], b"")?);
        let commit = self.commit_tree(&tree, head.as_deref(), message, plan)?;
        // The ref moves last, since that is what says that all of this is done.
        self.stage(&to_stage, staged)?;
        let old = head.unwrap_or_default();
        self.run(None, &["update-ref", "-m", "dryrun flow", "HEAD", &commit, &old], b"")?;
        Ok(GitCommit { is_made: true, notes })
    }

    /// Updates the index. A new entry has lost the marks by which a person hides local edits.
    fn stage(&self, updates: &Script, now: &Entries) -> io::Result<()> {
        if updates.is_empty() {
            return Ok(());
        }
        let marked = self.run(None, &["ls-files", "-z", "-v"], b"")?;
        self.run(None, &UPDATE_INDEX, &self.index_script(updates, now))?;
        let kept = HashSet::<&Path>::from_iter(
            updates.iter().filter(|it| it.1.is_some()).map(|it| &*it.0),
        );
        for (flag, tags) in [("--skip-worktree", b"Ss"), ("--assume-unchanged", b"hs")] {
            let lines = marked.split(|byte| *byte == 0).filter_map(|line| line.split_at_checked(2));
            let names = lines.filter(|(tag, _)| tags.contains(&tag[0])).map(|(_, name)| name);
            let names =
                names.filter(|name| kept.contains(&*self.top.join(OsStr::from_bytes(name))));
            let names = Vec::from_iter(names.flat_map(|name| [name, b"\0"])).concat();
            self.run(None, &["update-index", "-z", flag, "--stdin"], &names)?;
        }
        let _ = self.run(None, &["update-index", "-q", "--refresh"], b"");
        Ok(())
    }

    fn head(&self) -> Option<String> {
        self.ask(&["rev-parse", "--verify", "--quiet", "HEAD"], b"").ok()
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
        let ignored =
            self.search(&["check-ignore", "-z", "--no-index", "--stdin"], &names.concat())?;
        foreign.extend(ignored.split(|byte| *byte == 0).map(|it| OsStr::from_bytes(it).into()));
        Ok(foreign)
    }

    /// The index's entries.
    fn staged(&self) -> io::Result<Entries> {
        self.listed(&["ls-files", "-z", "--stage"], 1)
    }

    /// A commit's entries. Before the first commit there are none.
    fn entries_of(&self, commit: Option<&str>) -> io::Result<Entries> {
        commit.map_or(Ok(Entries::new()), |it| self.listed(&["ls-tree", "-r", "-z", it], 2))
    }

    /// The paths, from the top, that the `diff` command finds with `commits`. No commit has no files.
    fn differing(&self, diff: [&str; 2], commits: &[Option<&str>]) -> io::Result<BTreeSet<Target>> {
        let nothing = self.ask(&["hash-object", "-t", "tree", "--stdin"], b"")?;
        let mut arguments =
            [&diff[..], &["-z", "--name-only", "--ignore-submodules=none"]].concat();
        arguments.extend(commits.iter().map(|it| it.unwrap_or(&nothing)).chain(["--"]));
        let names = self.run(None, &arguments, b"")?;
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|it| Target::new(&self.top, &self.top.join(OsStr::from_bytes(it)))).collect())
    }

    /// Each line has a mode, an object as its field `object_at`, and a name after a tab.
    fn listed(&self, arguments: &[&str], object_at: usize) -> io::Result<Entries> {
        let entry = |line: &[u8]| {
            let (fields, name) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            let field = |at| Some(str::from_utf8(fields).ok()?.split(' ').nth(at)?.into());
            let entry = Entry { mode: field(0)?, object: field(object_at)? };
            Some((self.top.join(OsStr::from_bytes(&name[1..])), entry))
        };
        Ok(self.run(None, arguments, b"")?.split(|byte| *byte == 0).filter_map(entry).collect())
    }

    /// Mode 0 removes an entry.
    fn index_script(&self, updates: &Script, now: &Entries) -> Vec<u8> {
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

    /// The files that differ from the index or are hidden from it, and the untracked ones, but for
    /// those in an ignored folder.
    fn unstaged(&self) -> io::Result<Vec<Target>> {
        let list = ["ls-files", "-z", "-v", "--others", "--exclude-standard"];
        let mut found = Vec::new();
        for more in [["--cached", "--modified"], ["--ignored", "--directory"]] {
            let lines = self.run(None, &[&list[..], &more].concat(), b"")?;
            for line in lines.split(|byte| *byte == 0).filter(|it| !it.starts_with(b"H")) {
                let path = line.get(2..).map(|name| self.top.join(OsStr::from_bytes(name)));
                found.extend(path.map(|it| Target::new(&self.top, &it)));
            }
        }
        Ok(found)
    }

    /// Runs a command that also fails when it finds nothing, but then without a word.
    fn search(&self, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        self.run(None, arguments, input).or_else(|error| {
            let is_silent = error.to_string().trim_end() == format!("git {}:", arguments[0]);
            if is_silent { Ok(Vec::new()) } else { Err(error) }
        })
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

fn note_on(left_out: &[Target], why: &str) -> Option<String> {
    const NAMED: usize = 20;
    let mut names = Vec::from_iter(left_out.iter().take(NAMED).map(|it| it.escaped().to_string()));
    if left_out.len() > NAMED {
        names.push(format!("and {}", count(left_out.len() - NAMED, "other file")));
    }
    (!names.is_empty()).then(|| format!("The git commit leaves out {}, {why}.", names.join(", ")))
}
