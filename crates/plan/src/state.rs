//! The state folder: each project's plans, journals and holdings.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::fingerprint::Hash;
use crate::journal::{Journal, RunFolder};
use crate::news::News;
use crate::originals::Originals;
use crate::plan::{Header, Plan};
use crate::shown::Shown;
use crate::time::Timestamp;
use crate::tree::{Disk, Tree, TreeMut, failed_to, remove_all};
use crate::{format, project};

const BRANCHES: &str = "branches";
const EARLIER: &str = "earlier";
const ORIGINALS: &str = "originals";
const SHOWN: &str = "shown";

/// The folder, outside any project, where dryrun keeps everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(PathBuf);

/// A checkout and its part of the state folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The checkout, with no link in its path.
    pub root: PathBuf,
    /// Where its plans and journals are.
    pub store: PathBuf,
}

impl State {
    /// The state folder at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The project of an agent that is started in `folder`: the nearest root above it, or itself.
    pub fn project_from(&self, folder: &Path) -> Project {
        self.project(project::root_from(&Disk, folder))
    }

    /// The project whose root is `root`.
    pub fn project(&self, root: &Path) -> Project {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        let hash = Hash::of(root.as_os_str().as_encoded_bytes()).short(16);
        Project { root: root.to_owned(), store: self.projects().join(format!("{name}-{hash}")) }
    }

    /// The project that holds `folder`: the nearest root above it, or the nearest folder that an
    /// agent has worked in. Failing both, `folder` itself.
    pub fn project_at(&self, folder: &Path) -> Project {
        let mut above = folder.ancestors().map(|root| self.project(root));
        let found = above.find(|p| project::is_root(&Disk, &p.root) || p.is_known());
        found.unwrap_or_else(|| self.project(folder))
    }

    /// The store of every project.
    pub fn stores(&self) -> io::Result<Vec<PathBuf>> {
        let folder = self.projects();
        let names = if folder.is_dir() { Disk.list(&folder)? } else { Vec::new() };
        Ok(names.iter().map(|name| folder.join(name)).collect())
    }

    /// Removes the plans from before a refresh, and what is kept beside all but open plans, that are
    /// older than `age`.
    pub fn clear_copies(&self, age: Duration) -> io::Result<()> {
        for store in self.stores()? {
            let project = Project { root: PathBuf::new(), store };
            let folders = [
                project.store.join(BRANCHES),
                project.store.join(EARLIER),
                project.store.join(ORIGINALS),
                project.store.join(SHOWN),
                project.news().of_plans(),
            ];
            for entry in folders.into_iter().flat_map(fs::read_dir).flatten() {
                let entry = entry?;
                let id = entry.file_name().to_string_lossy().into_owned();
                let plan = Listed::at(&id, &project.plan_path(&id)).ok().flatten();
                let is_old = entry.metadata()?.modified()?.elapsed().is_ok_and(|it| it > age);
                if is_old && !plan.is_some_and(|it| it.is_open) {
                    remove_all(&Disk, &entry.path())?;
                }
            }
        }
        Ok(())
    }

    fn projects(&self) -> PathBuf {
        self.0.join("projects")
    }
}

impl Project {
    /// Whether anything was ever held or applied here.
    pub fn is_known(&self) -> bool {
        self.store.is_dir()
    }

    /// Whether the person has switched the dry run off here.
    pub fn is_switched_off(&self) -> bool {
        self.store.join("off").exists()
    }

    /// Switches the dry run off or on again, from the next call on.
    pub fn set_switched_off(&self, is_off: bool) -> io::Result<()> {
        if !is_off {
            return Disk.remove_if_there(&self.store.join("off"));
        }
        crate::journal::make_private_folders(&Disk, &self.store)?;
        Disk.write_tail(&self.store.join("off"), 0, b"")
    }

    /// Where the automatic plan with this id is.
    pub fn plan_path(&self, id: &str) -> PathBuf {
        self.plans_folder().join(format!("{id}.jsonl"))
    }

    /// The folder of the view in which the plan `id` is rehearsed.
    pub fn view_folder(&self, id: &str) -> PathBuf {
        self.store.join("views").join(plain_name(id))
    }

    /// The folder of the content that is kept beside the plan `id`.
    pub fn stored_content(&self, id: &str) -> PathBuf {
        self.view_folder(id).join("blobs")
    }

    /// The files that the plan `id` changes, as they were before.
    pub fn originals(&self, id: &str) -> Originals {
        Originals(self.store.join(ORIGINALS).join(plain_name(id)))
    }

    /// How much of the plan `id` a person has been shown.
    pub fn shown(&self, id: &str) -> Shown {
        Shown(self.store.join(SHOWN).join(plain_name(id)))
    }

    /// The same checkout with a store of its own, in which a flow's `branch` has a copy of the plan `id`.
    pub fn branch(&self, id: &str, branch: &str) -> Self {
        let store = self.store.join(BRANCHES).join(plain_name(id)).join(branch);
        Self { root: self.root.clone(), store }
    }

    /// Where the copy `id` of a plan is kept, from before a refresh.
    pub(crate) fn earlier_plan(&self, id: &str) -> PathBuf {
        self.store.join(EARLIER).join(format!("{id}.jsonl"))
    }

    /// What agents are yet to be told about their plans.
    pub fn news(&self) -> News {
        News(self.store.join("news"))
    }

    /// Whether a rehearsal is adding to the plan `id` at this moment.
    pub fn is_rehearsing(&self, id: &str) -> bool {
        let attempt = File::open(self.view_folder(id)).map(|folder| folder.try_lock());
        matches!(attempt, Ok(Err(std::fs::TryLockError::WouldBlock)))
    }

    /// The automatic plans, those written to most recently first. None of them is parsed.
    pub fn plans(&self) -> io::Result<Vec<Listed>> {
        let folder = self.plans_folder();
        let names = if folder.is_dir() { Disk.list(&folder)? } else { Vec::new() };
        let mut plans = Vec::new();
        for id in names.iter().filter_map(|name| name.to_str()?.strip_suffix(".jsonl")) {
            let path = self.plan_path(id);
            plans.extend(Listed::at(id, &path).map_err(failed_to("read", &path))?);
        }
        plans.sort_by_key(|plan| std::cmp::Reverse(plan.updated));
        Ok(plans)
    }

    /// The last plan that was begun before `plan`: an automatic one, or a file that was applied.
    pub fn plan_before(&self, plan: &Header) -> Option<Plan> {
        let automatic = self.plans().unwrap_or_default().into_iter().map(|listed| listed.path);
        let runs = RunFolder::all(&Disk, &self.store).unwrap_or_default();
        let applied = runs
            .iter()
            .filter_map(|run| Journal::read_header(&Disk, run).ok()??.plan_path(&self.root));
        let headers =
            automatic.chain(applied).filter_map(|path| Some((Header::load(&path).ok()?, path)));
        let earlier = headers.filter(|(it, _)| it.id != plan.id && it.created <= plan.created);
        Plan::load(&earlier.max_by_key(|(it, _)| it.created)?.1).ok()
    }

    fn plans_folder(&self) -> PathBuf {
        self.store.join("plans")
    }

    /// The file that names a conversation's open plan.
    pub(crate) fn pointer(&self, conversation: &str) -> PathBuf {
        self.pointers().join(Hash::of(conversation.as_bytes()).short(32))
    }

    pub(crate) fn pointers(&self) -> PathBuf {
        self.store.join("conversations")
    }
}

/// An id comes from a plan file, so it is not trusted to be a plain name.
pub(crate) fn plain_name(id: &str) -> String {
    let name: String = id.chars().filter(char::is_ascii_alphanumeric).collect();
    if name.is_empty() { "-".into() } else { name }
}

/// An automatic plan's file.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The plan's short id.
    pub id: String,
    /// Its file.
    pub path: PathBuf,
    /// When it was last written to.
    pub updated: Timestamp,
    /// Whether it still takes calls.
    pub is_open: bool,
}

impl Listed {
    /// Nothing follows a seal, so it is within this much of the end.
    const TAIL_BYTES: u64 = 256;

    /// A file stays empty until its first call is recorded, and is no plan until then.
    fn at(id: &str, path: &Path) -> io::Result<Option<Self>> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut tail = vec![0; metadata.len().min(Self::TAIL_BYTES) as usize];
        file.read_exact_at(&mut tail, metadata.len().saturating_sub(Self::TAIL_BYTES))?;
        let last_line = tail.trim_ascii().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let (updated, is_open) = (Timestamp(metadata.modified()?), !format::is_seal(last_line));
        Ok((!tail.is_empty()).then(|| Self { id: id.into(), path: path.into(), updated, is_open }))
    }
}
