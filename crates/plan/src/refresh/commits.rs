//! Making commits again, among objects of their own. The project's repository is only read.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use super::merge::cleanly;
use super::remainder::Versions;
use crate::git::{self, RepositoryFolders, path_in};
use crate::target::Target;

/// A path's mode and object in a tree or the index, if it is there.
pub(super) type Entry = Option<(String, String)>;

/// What has become of the plan's file actions, which its commits must follow.
pub(super) struct FileChanges {
    /// The files with a change that no commit is to have.
    pub versions: BTreeMap<Target, Versions>,
    /// The files that stay uncommitted until their conflict is resolved.
    pub conflicts: BTreeSet<Target>,
    /// From where to where, in the plan's order.
    pub moves: Vec<(Target, Target)>,
}

/// Git work cannot be made again.
pub(super) enum Failure {
    Conflict(String),
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A commit, as git stores it.
pub(super) struct Commit {
    pub parents: Vec<String>,
    /// The variables that give a new commit its author and its committer.
    people: Vec<(String, Vec<u8>)>,
    is_signed: bool,
    message: Vec<u8>,
}

/// A place for new objects, in which the repository's own can be read too.
pub(super) struct Objects {
    top: PathBuf,
    folder: TempDir,
}

impl FileChanges {
    /// The same with paths from the top of the work tree, as git has them.
    pub fn under(self, name: impl Fn(Target) -> Target) -> Self {
        Self {
            versions: self.versions.into_iter().map(|(path, it)| (name(path), it)).collect(),
            moves: self.moves.into_iter().map(|(from, to)| (name(from), name(to))).collect(),
            conflicts: self.conflicts.into_iter().map(name).collect(),
        }
    }

    /// Whether any change of `path` is left out.
    pub fn leaves_out(&self, path: &Target) -> bool {
        self.versions.contains_key(path) || self.has_all_of(path)
    }

    /// Each place that the file at `path` is moved to, in turn.
    fn places_after<'a>(&'a self, mut path: &'a Target) -> Vec<&'a Target> {
        let mut places = Vec::new();
        for (from, to) in &self.moves {
            if from == path {
                path = to;
                places.push(to);
            }
        }
        places
    }

    /// It may be in a tree, or be a submodule.
    fn has_all_of(&self, path: &Target) -> bool {
        let is_whole = |it: &Target| self.versions.get(it).is_some_and(Option::is_none);
        let mut below = self
            .versions
            .range(path..)
            .map(|it| it.0)
            .take_while(|it| it.as_path().starts_with(path.as_path()));
        is_whole(path)
            || path.ancestors().any(|it| is_whole(&it))
            || below.any(|it| it != path && it.as_path().iter().any(|it| it == ".git"))
    }
}

impl Objects {
    pub fn new(repository: &RepositoryFolders) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        for name in ["info", "pack"] {
            fs::create_dir(folder.path().join(name))?;
        }
        let real = repository.common.join("objects");
        fs::write(folder.path().join("info/alternates"), real.as_os_str().as_bytes())?;
        Ok(Self { top: repository.top.clone(), folder })
    }

    pub fn git(&self, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        git::run(self.command(), arguments, input)
    }

    /// Runs git for one line of text.
    pub fn ask(&self, arguments: &[&str], input: &[u8]) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.git(arguments, input)?).trim_end().into())
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        older == newer || self.git(&["merge-base", "--is-ancestor", older, newer], b"").is_ok()
    }

    pub fn commit(&self, id: &str) -> io::Result<Commit> {
        let raw = self.git(&["cat-file", "commit", id], b"")?;
        let end = raw.windows(2).position(|it| it == b"\n\n").unwrap_or(raw.len());
        let message = raw.get(end + 2..).unwrap_or_default().into();
        let mut commit =
            Commit { parents: Vec::new(), people: Vec::new(), is_signed: false, message };
        for line in raw[..end].split(|byte| *byte == b'\n') {
            let mut parts = line.splitn(2, |byte| *byte == b' ');
            let (key, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            match key {
                b"parent" => commit.parents.push(String::from_utf8_lossy(value).into()),
                b"author" | b"committer" => {
                    let role = String::from_utf8_lossy(key).to_uppercase();
                    let fields =
                        value.splitn(3, |byte| b"<>".contains(byte)).map(<[u8]>::trim_ascii);
                    let names = ["NAME", "EMAIL", "DATE"].map(|it| format!("GIT_{role}_{it}"));
                    commit.people.extend(names.into_iter().zip(fields.map(Vec::from)));
                }
                _ => commit.is_signed |= key.starts_with(b"gpgsig"),
            }
        }
        Ok(commit)
    }

    /// Writes a commit with the people and the message of `like`. One that was signed is again.
    pub fn write_commit(
        &self,
        like: &Commit,
        tree: &str,
        parents: &[String],
    ) -> Result<String, Failure> {
        let mut command = self.command();
        command.envs(like.people.iter().map(|(name, value)| (name, OsStr::from_bytes(value))));
        let mut arguments =
            vec!["commit-tree", if like.is_signed { "-S" } else { "--no-gpg-sign" }];
        arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]).chain([tree]));
        let id = git::run(command, &arguments, &like.message)
            .map_err(|error| Failure::Conflict(error.to_string()))?;
        Ok(String::from_utf8_lossy(&id).trim_end().into())
    }

    /// The annotated tag `id` again, for what `new` makes of its object. `None` if that stays.
    pub fn retag(
        &self,
        id: &str,
        new: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<String>, Failure> {
        let Ok(tag) = self.git(&["cat-file", "tag", id], b"") else { return Ok(None) };
        let tag = String::from_utf8_lossy(&tag);
        let Some((old, rest)) = tag.strip_prefix("object ").and_then(|it| it.split_once('\n'))
        else {
            return Ok(None);
        };
        let Some(object) = new(old).filter(|it| it != old) else { return Ok(None) };
        if rest.contains(" SIGNATURE-----") {
            return Err(Failure::Conflict("a signed tag names a commit that is made again".into()));
        }
        Ok(Some(self.ask(&["mktag"], format!("object {object}\n{rest}").as_bytes())?))
    }

    /// Each path that differs between two commits or trees, with its entry in each.
    pub fn differences(
        &self,
        from: Option<&str>,
        to: &str,
    ) -> io::Result<BTreeMap<Target, [Entry; 2]>> {
        let from = match from {
            Some(from) => from.into(),
            None => self.ask(&["mktree"], b"")?,
        };
        let listed = self.git(&["diff-tree", "-r", "-z", "--no-renames", &from, to], b"")?;
        let fields = Vec::from_iter(listed.split(|byte| *byte == 0));
        let difference = |[modes, path]: &[&[u8]; 2]| {
            let modes = String::from_utf8_lossy(modes);
            let [old_mode, new_mode, old, new, ..] =
                Vec::from_iter(modes.trim_start_matches(':').split(' '))[..]
            else {
                return None;
            };
            let entry =
                |mode: &str, object: &str| (mode != "000000").then(|| (mode.into(), object.into()));
            Some((path_in(path), [entry(old_mode, old), entry(new_mode, new)]))
        };
        Ok(fields.as_chunks().0.iter().filter_map(difference).collect())
    }

    /// The tree of the commit `onto` with `entries`.
    pub fn write_tree(
        &self,
        onto: Option<&str>,
        entries: &BTreeMap<Target, [Entry; 2]>,
    ) -> Result<String, Failure> {
        self.git(&["read-tree", onto.unwrap_or("--empty")], b"")?;
        let mut script = Vec::new();
        // Removals go first, since a file can make way for a folder.
        for is_removal in [true, false] {
            for (path, [before, after]) in
                entries.iter().filter(|it| it.1[1].is_none() == is_removal)
            {
                let Some((mode, object)) = after.as_ref().or(before.as_ref()) else { continue };
                script
                    .extend(format!("{} {object}\t", if is_removal { "0" } else { mode }).bytes());
                script.extend(path.as_path().as_os_str().as_bytes().iter().chain(b"\0"));
            }
        }
        self.git(&["update-index", "-z", "--index-info"], &script)?;
        let tree = self.ask(&["write-tree"], b"")?;
        // Git makes room for an entry without a word.
        match self.differences(onto, &tree)?.keys().find(|path| !entries.contains_key(path)) {
            Some(path) => Err(Failure::Conflict(format!("{path} is in the way"))),
            None => Ok(tree),
        }
    }

    /// Makes each move among `changes` take along what its file is `now`.
    pub fn follow_moves(
        &self,
        changes: &mut BTreeMap<Target, [Entry; 2]>,
        now: impl Fn(&Target) -> Option<Entry>,
        files: &FileChanges,
    ) -> Result<(), Failure> {
        let gone = changes.iter().filter(|(path, it)| it[1].is_none() && !files.has_all_of(path));
        for (from, base) in Vec::from_iter(gone.map(|(path, it)| (path.clone(), it[0].clone()))) {
            let is_new = |to: &&Target| changes.get(to).is_some_and(|it| it[0].is_none());
            let Some(edited) = now(&from).filter(|it| it.is_some() && *it != base) else {
                continue;
            };
            let Some(to) = files.places_after(&from).into_iter().find(is_new) else { continue };
            let merged = self.merge(to, [base, changes[to][1].clone()], edited.clone(), files)?;
            changes.extend([(from.clone(), [edited, None]), (to.clone(), [None, merged])]);
        }
        Ok(())
    }

    /// What `path` becomes that is `now`, where the plan has made `planned` of `base`.
    pub fn merge(
        &self,
        path: &Target,
        [base, planned]: [Entry; 2],
        now: Entry,
        files: &FileChanges,
    ) -> Result<Entry, Failure> {
        let [mut base, mut planned] = [base, planned];
        let conflict = || Failure::Conflict(format!("its change to {path} overlaps with another"));
        if files.has_all_of(path) {
            return Ok(now);
        }
        if let Some(Some([with, without])) = files.versions.get(path) {
            let strip = |entry: &Entry| match self
                .text(entry)?
                .and_then(|it| cleanly(with, &it, without))
            {
                Some(content) => self.with_content(entry, &content).map(Some),
                None => Ok(None),
            };
            // An early version may overlap with what is rejected. A later commit has the last one.
            let Some(stripped) = strip(&planned)? else { return Ok(now) };
            (base, planned) = (strip(&base)?.unwrap_or(base), stripped);
        }
        if base == now {
            return Ok(planned);
        }
        if planned == now || planned == base {
            return Ok(now);
        }
        let mode = |entry: &Entry| entry.as_ref().map(|it| it.0.clone());
        let texts = [self.text(&base)?, self.text(&planned)?, self.text(&now)?];
        match texts {
            [Some(old), Some(ours), Some(theirs)]
                if let Some(content) = cleanly(&old, &ours, &theirs) =>
            {
                Ok(self.with_content(
                    if mode(&planned) == mode(&base) { &now } else { &planned },
                    &content,
                )?)
            }
            _ if files.conflicts.contains(path) => Ok(now),
            _ => Err(conflict()),
        }
    }

    /// The content of a regular file.
    fn text(&self, entry: &Entry) -> io::Result<Option<Vec<u8>>> {
        let file = entry.as_ref().filter(|(mode, _)| mode.starts_with("100"));
        file.map(|(_, object)| self.git(&["cat-file", "blob", object], b"")).transpose()
    }

    fn with_content(&self, entry: &Entry, content: &[u8]) -> io::Result<Entry> {
        let object = self.ask(&["hash-object", "-w", "--no-filters", "--stdin"], content)?;
        Ok(entry.as_ref().map(|(mode, _)| (mode.clone(), object)))
    }

    fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.top).args([
            "-c",
            "core.splitIndex=false",
            "-c",
            "index.sparse=false",
        ]);
        git.env("GIT_OBJECT_DIRECTORY", self.folder.path());
        git.env("GIT_INDEX_FILE", self.folder.path().join("index"));
        git
    }
}

impl Commit {
    /// The first line of its message.
    pub fn subject(&self) -> String {
        String::from_utf8_lossy(&self.message).lines().next().unwrap_or_default().into()
    }
}
