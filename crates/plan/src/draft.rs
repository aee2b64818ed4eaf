//! Turning what one call would do into actions.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::action::{Action, ActionId, CallId, Change, Command, McpTool, Move, Named, Put};
use crate::content::Content;
use crate::context::{Context, Rewrite, ShellKind, process_start};
use crate::fingerprint::{Fingerprint, LARGE_FILE_BYTES, Mode};
use crate::git::Git;
use crate::group::{Group, GroupKind, database_beside};
use crate::staged::{StageError, Staged};
use crate::target::Target;
use crate::time::Timestamp;
use crate::tree::FileType;
use crate::{project, spelling};

// A hook that is killed for slowness lets the call run, so the work for one call is bounded.
const MAX_ACTIONS: usize = 250_000;
const MAX_BYTES_READ: u64 = 2 << 30;

/// The largest file from outside the project that travels in the plan.
const MAX_CARRIED_BYTES: u64 = 1 << 20;

/// The actions of one call, each worked out on top of those before it. Nothing is written.
///
/// Paths are absolute and resolved.
pub struct Draft<'a> {
    staged: Staged<'a>,
    call: CallId,
    first_id: ActionId,
    changes: Vec<Change>,
    /// Files read since the last write, which that write may be made from.
    sources: Vec<Target>,
    bytes_read: u64,
    is_bounded: bool,
}

/// A command whose effect cannot be worked out, and what its text gives away.
#[derive(Clone, Debug)]
pub struct HeldCommand<'a> {
    /// The bash text.
    pub text: &'a str,
    /// The folder that it runs in.
    pub folder: &'a Path,
    /// Other folders that it works in.
    pub works_in: Vec<PathBuf>,
    /// The paths that it names, each with whether it may change it.
    pub names: BTreeMap<PathBuf, bool>,
    /// Whether it may delete files that nobody has counted.
    pub deletes_uncounted: bool,
    /// Whether one of its paths gets into the project from the top, as `~/project/f` does.
    pub names_checkout: bool,
    /// The shell that it is for.
    pub shell: ShellKind,
    /// The files that it rewrites without naming each.
    pub rewrites: Vec<Rewrite>,
    /// Whether it can drop or replace the commit that is checked out.
    pub rewrites_history: bool,
    /// The processes that it names by number.
    pub processes: Vec<u32>,
    /// The variables that the agent has.
    pub variables: crate::AgentVariables,
}

impl<'a> HeldCommand<'a> {
    /// Bash text that gives nothing away.
    pub fn new(text: &'a str, folder: &'a Path) -> Self {
        let (works_in, names, shell, rewrites, processes, variables) = Default::default();
        let (deletes_uncounted, names_checkout, rewrites_history) = (false, false, false);
        Self {
            text,
            folder,
            works_in,
            names,
            deletes_uncounted,
            names_checkout,
            shell,
            rewrites,
            rewrites_history,
            processes,
            variables,
        }
    }
}

impl<'a> Draft<'a> {
    /// Starts the actions of `call`, numbered from `first_id`.
    pub fn new(staged: Staged<'a>, call: CallId, first_id: ActionId) -> Self {
        Self {
            staged,
            call,
            first_id,
            changes: Vec::new(),
            sources: Vec::new(),
            bytes_read: 0,
            is_bounded: true,
        }
    }

    /// Lifts the bounds on the work for one call, where no client is waiting to kill a hook.
    pub fn unbounded(self) -> Self {
        Self { is_bounded: false, ..self }
    }

    /// The tree with the changes so far.
    pub fn staged(&self) -> &Staged<'a> {
        &self.staged
    }

    /// The changes so far.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The finished actions.
    pub fn finish(self, reason: &str) -> Vec<Arc<Action>> {
        let reason = Arc::<str>::from(reason);
        let action = |(change, id)| Action::new(id, self.call, reason.clone(), change);
        let mut actions = Vec::from_iter(self.changes.into_iter().zip(self.first_id..).map(action));
        group_databases(&mut actions);
        actions.into_iter().map(Arc::new).collect()
    }

    /// Reads a file whose content may go into the next one written.
    pub fn read_source(&mut self, path: &Path) -> Result<Vec<u8>, StageError> {
        self.staged.ensure_not_rewritten(path)?;
        let content = self.staged.read(path)?;
        self.spend(content.len() as u64)?;
        self.sources.push(self.staged.target(path));
        Ok(content)
    }

    /// Gives a file new content. It keeps its mode; a new one gets the usual mode and its parents.
    pub fn write(&mut self, path: &Path, content: &[u8]) -> Result<(), StageError> {
        self.write_with_mode(path, content, None)
    }

    /// The same, with a mode of its own if one is given.
    pub fn write_with_mode(
        &mut self,
        path: &Path,
        content: &[u8],
        mode: Option<Mode>,
    ) -> Result<(), StageError> {
        self.spend(content.len() as u64)?;
        let before = self.file_or_nothing(path)?;
        let mode =
            mode.or(before.mode()).unwrap_or_else(|| Mode(0o666 & !self.staged.mask_at(path)));
        let after = Fingerprint::of_content(content, mode);
        let is_base = |old: &Vec<u8>| before.same_content(&Fingerprint::of_content(old, mode));
        let content = (!before.same_content(&after)).then(|| {
            match self.staged.read(path).ok().filter(is_base) {
                Some(old) => Content::between(&old, content),
                None => Content::Whole(content.into()),
            }
        });
        self.put(path, before, after, content)
    }

    /// Makes `to` a file with the content of `from` and the given mode.
    pub fn copy(&mut self, from: &Path, to: &Path, mode: Mode) -> Result<(), StageError> {
        let source = self.fingerprint(from)?;
        if !source.is_file() {
            return Err(StageError::NotAFile(self.staged.target(from)));
        }
        let before = self.file_or_nothing(to)?;
        let content = match before.same_content(&source) {
            true if source.size() > LARGE_FILE_BYTES => {
                return Err(StageError::Inexact("two very large files cannot be told apart"));
            }
            true => None,
            // Another machine need not have what is outside the project.
            false
                if self.staged.target(from).is_outside() && source.size() <= MAX_CARRIED_BYTES =>
            {
                Some(Content::Whole(self.read_source(from)?.into()))
            }
            false => Some(Content::Copy(self.staged.target(from))),
        };
        self.put(to, before, source.with_mode(mode), content)
    }

    /// Makes a folder where nothing is.
    pub fn make_folder(&mut self, path: &Path, mode: Mode) -> Result<(), StageError> {
        match self.fingerprint(path)? {
            Fingerprint::Absent => {
                self.put(path, Fingerprint::Absent, Fingerprint::Folder { mode }, None)
            }
            _ => Err(StageError::Inexact("a folder cannot take the place of something else")),
        }
    }

    /// Makes a link, in the place of a file or a link if there is one.
    pub fn make_link(&mut self, path: &Path, to: &Path) -> Result<(), StageError> {
        let before = self.anything_but_a_folder(path)?;
        self.put(path, before, Fingerprint::Link { to: to.to_owned() }, None)
    }

    /// Changes the mode of a file or a folder. With the mode that it has, only its mtime changes.
    pub fn set_mode(&mut self, path: &Path, mode: Mode) -> Result<(), StageError> {
        let before = self.fingerprint(path)?;
        let after = before.clone().with_mode(mode);
        match before {
            _ if before.mode().is_none() => Err(StageError::NotAFile(self.staged.target(path))),
            Fingerprint::LargeFile { .. } if before == after => {
                Err(StageError::Inexact("a very large file is known by its mtime"))
            }
            _ => self.put(path, before, after, None),
        }
    }

    /// Deletes a file, a link or an empty folder.
    pub fn delete(&mut self, path: &Path) -> Result<(), StageError> {
        let before = self.fingerprint(path)?;
        if before == Fingerprint::Absent {
            return Err(StageError::NotAFile(self.staged.target(path)));
        }
        if before.is_folder() && !self.staged.list(path)?.is_empty() {
            return Err(StageError::Inexact("the folder is not empty"));
        }
        self.delete_known(path, before)
    }

    /// Deletes what the caller has found to be `before`.
    pub fn delete_known(&mut self, path: &Path, before: Fingerprint) -> Result<(), StageError> {
        self.push(Change::Delete { target: self.changeable(path)?, before })
    }

    /// Moves a file or a link, in the place of one if there is one.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<(), StageError> {
        let moved = self.anything_but_a_folder(from)?;
        self.rename_known(from, to, moved)
    }

    /// The same for one whose fingerprint has been taken.
    pub fn rename_known(
        &mut self,
        from: &Path,
        to: &Path,
        moved: Fingerprint,
    ) -> Result<(), StageError> {
        // A disk that ignores case takes both for one name, so the way leads over a third.
        if from != to
            && spelling::key(from) == spelling::key(to)
            && self.is_free_but_for(to, from)?
        {
            let id = self.first_id + self.changes.len() as ActionId;
            let between = from.with_file_name(format!(".dryrun-rename-{id}"));
            return self
                .rename_known(from, &between, moved)
                .and_then(|()| self.rename(&between, to));
        }
        let replaces = self.anything_but_a_folder(to)?;
        if moved == Fingerprint::Absent || from == to {
            return Err(StageError::NotAFile(self.staged.target(from)));
        }
        let identity = |path| self.staged.disk().metadata(path).map(|m| m.map(|m| m.identity));
        if replaces != Fingerprint::Absent
            && identity(from)?.is_some()
            && identity(from)? == identity(to)?
        {
            return Err(StageError::Inexact("both paths name the same file"));
        }
        let (from, to) = (self.changeable(from)?, self.changeable(to)?);
        self.push(Change::Move(Move { from, to, moved, replaces }))
    }

    fn is_free_but_for(&self, path: &Path, other: &Path) -> Result<bool, StageError> {
        Ok(self.staged.file_type(path)?.is_none() || self.staged.resolve(path)? == other)
    }

    /// Changes the repository.
    pub fn change_repository(&mut self, git: Git) -> Result<(), StageError> {
        self.push(Change::Git(git))
    }

    /// Holds a tool call.
    pub fn call_tool(
        &mut self,
        name: &str,
        input: Arc<Value>,
        mcp: Option<McpTool>,
    ) -> Result<(), StageError> {
        if may_be_rounded(&input) {
            return Err(StageError::Inexact("a number past 64 bits must be passed as a string"));
        }
        self.push(Change::Tool { name: name.to_owned(), input, mcp })
    }

    /// Holds a command, with the fingerprints of the paths that it names.
    pub fn run_command(&mut self, command: HeldCommand) -> Result<(), StageError> {
        let HeldCommand { text, folder, works_in, deletes_uncounted, shell, rewrites, .. } =
            command;
        let root = self.staged.root();
        let mut names = Vec::new();
        for (path, may_change) in command.names {
            let before = match self.last_known(&path) {
                Err(error @ StageError::Plan(_)) => return Err(error),
                Ok(Fingerprint::Absent) if !may_change => continue,
                // Its entries are no more the command's business than those of any other folder.
                Ok(Fingerprint::Tree { mode, .. }) => Some(Fingerprint::Folder { mode }),
                Ok(Fingerprint::GitIndex { .. }) => None,
                found => found.ok(),
            };
            if let (false, Some(file)) = (may_change, &before) {
                self.carry(&path, file)?;
            }
            names.push(Named { target: self.staged.target(&path), before, may_change });
        }
        let held_at = rewrites
            .iter()
            .any(Rewrite::discards)
            .then(|| Timestamp::before_any_write().nanoseconds());
        let head =
            command.rewrites_history.then(|| project::head(self.staged.disk(), root)).flatten();
        let numbers = command.processes.iter().map(u32::to_string);
        let processes = numbers.map(|it| (it.clone(), process_start(&it))).collect();
        self.push(Change::Command(Command {
            text: text.to_owned(),
            folder: self.staged.target(folder),
            works_in: works_in.iter().map(|folder| self.staged.target(folder)).collect(),
            branch: project::branch(self.staged.disk(), root),
            names,
            deletes_uncounted,
            names_checkout: command.names_checkout || project::is_named_in(root, text),
            context: Context {
                shell,
                rewrites,
                held_at,
                head,
                processes,
                variables: command.variables,
            },
        }))
    }

    /// Copies a temporary file into the plan, since it may be gone when the command runs.
    fn carry(&mut self, path: &Path, file: &Fingerprint) -> Result<(), StageError> {
        let is_on_disk = self.staged.planned(path)?.is_none();
        let is_small = file.is_file() && file.size() <= MAX_CARRIED_BYTES;
        if !(is_on_disk && is_small && project::is_temporary(&self.staged.target(path))) {
            return Ok(());
        }
        let content = self.staged.read(path)?;
        let after = Fingerprint::of_content(&content, file.mode().unwrap_or(Mode(0o600)));
        self.put(path, Fingerprint::Absent, after, Some(Content::Whole(content.into())))
    }

    /// Makes `path`, which the caller has found to be `before`, into `after`.
    pub fn put(
        &mut self,
        path: &Path,
        before: Fingerprint,
        after: Fingerprint,
        content: Option<Content>,
    ) -> Result<(), StageError> {
        let mut put = Put::new(self.changeable(path)?, before, after, content);
        for above in path.ancestors().skip(1) {
            match self.staged.file_type(above)? {
                None => put.parents.insert(0, self.staged.target(above)),
                Some(FileType::Folder) => break,
                Some(_) => return Err(StageError::NotAFolder(self.staged.target(above))),
            }
        }
        if put.content.is_some() {
            put.sources = mem::take(&mut self.sources);
            put.sources.retain(|source| *source != put.target);
        }
        self.push(Change::Put(put))
    }

    fn push(&mut self, change: Change) -> Result<(), StageError> {
        if self.is_bounded && self.changes.len() == MAX_ACTIONS {
            return Err(StageError::Inexact("one call would make more than 250,000 actions"));
        }
        let id = self.first_id + self.changes.len() as ActionId;
        let action = Action::new(id, self.call, "".into(), change.clone());
        self.staged.push(Arc::new(action));
        self.changes.push(change);
        Ok(())
    }

    fn changeable(&self, path: &Path) -> Result<Target, StageError> {
        if self.staged.root().starts_with(path) {
            Err(StageError::Inexact("the project's own folder would change"))
        } else {
            Ok(self.staged.target(path))
        }
    }

    fn file_or_nothing(&mut self, path: &Path) -> Result<Fingerprint, StageError> {
        match self.fingerprint(path)? {
            found if found.is_file() || found == Fingerprint::Absent => Ok(found),
            _ => Err(StageError::NotAFile(self.staged.target(path))),
        }
    }

    fn anything_but_a_folder(&mut self, path: &Path) -> Result<Fingerprint, StageError> {
        match self.fingerprint(path)? {
            Fingerprint::Folder { .. } => Err(StageError::NotAFile(self.staged.target(path))),
            found => Ok(found),
        }
    }

    fn fingerprint(&mut self, path: &Path) -> Result<Fingerprint, StageError> {
        let found = self.last_known(path)?;
        // A rehearsal records what has happened, whatever is held.
        if found.is_file() && self.is_bounded {
            self.staged.ensure_not_rewritten(path)?;
        }
        Ok(found)
    }

    /// The same, although a held command may rewrite it.
    fn last_known(&mut self, path: &Path) -> Result<Fingerprint, StageError> {
        self.spend(0)?;
        let found = self.staged.fingerprint(path)?;
        match found {
            Fingerprint::Special => return Err(StageError::NotAFile(self.staged.target(path))),
            Fingerprint::File { size, .. } => self.spend(size)?,
            _ => {}
        }
        Ok(found)
    }

    fn spend(&mut self, bytes: u64) -> Result<(), StageError> {
        self.bytes_read += bytes;
        if self.is_bounded && self.bytes_read > MAX_BYTES_READ {
            Err(StageError::Inexact("one call would read more than 2 GiB"))
        } else {
            Ok(())
        }
    }
}

/// Makes one group of the actions on a database and on the files that SQLite keeps beside it.
fn group_databases(actions: &mut [Action]) {
    // Of a move, this is where it comes from.
    let path_of = |action: &Action| Some(action.change.effects().last()?.target.clone());
    let main_of = |it: &Target| Some(Target::new("".as_ref(), database_beside(it.as_path())?));
    let paths = || actions.iter().filter_map(path_of);
    let named = HashSet::<Target>::from_iter(paths().filter_map(|it| main_of(&it)));
    let mains = HashSet::<Target>::from_iter(paths().filter(|it| named.contains(it)));
    for action in actions.iter_mut().filter(|_| !mains.is_empty()) {
        let target = path_of(action).map(|it| main_of(&it).unwrap_or(it));
        if let Some(target) = target.filter(|it| mains.contains(it)) {
            action.group = Some(Group { kind: GroupKind::Database, target });
        }
    }
}

/// Whether `value` has a number that may have been a whole one, too large to be read exactly.
fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Number(number) if number.is_f64() => {
            number.as_f64().is_some_and(|it| it <= i64::MIN as f64 || it >= u64::MAX as f64)
        }
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(fields) => fields.values().any(may_be_rounded),
        _ => false,
    }
}
