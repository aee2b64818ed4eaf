//! A view's folder in the project's store. It lasts as long as its plan is open.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use dryrun_engine::Environment;
use dryrun_plan::tree::{Disk, Tree, TreeMut};
use dryrun_plan::{ActionId, Hash, Header, Plan, Project, ReadError, Target};
use dryrun_view::Kind;
use serde::{Deserialize, Serialize};

use crate::changes::{Transfer, transfer};
use crate::layout::{LAYERS, Layout};
use crate::{Error, Options, free, on_first_view};

pub(crate) const RECORD: &str = "session.json";
pub(crate) const BLOBS: &str = "blobs";
pub(crate) const BASES: &str = "bases.json";
pub(crate) const KNOWN: &str = "known.json";

/// The folder, locked. Unless it is [kept](Self::keep), it goes when this is dropped.
pub(crate) struct Session {
    /// The plan's id.
    pub id: String,
    pub project: Project,
    pub folder: PathBuf,
    pub record: Record,
    is_kept: bool,
    /// The plan had content here before this view was made.
    has_earlier_content: bool,
    _lock: File,
}

/// What it takes to finish a run that was cut off, and to go on from one that was not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub plan: Target,
    /// The latest run's command line.
    pub command: String,
    /// Its working folder, and whether it started an agent.
    #[serde(default)]
    pub folder: Option<Target>,
    #[serde(default)]
    pub is_agent: bool,
    pub network: bool,
    /// The requests that the proxy did not let out.
    #[serde(default)]
    pub refused: BTreeSet<String>,
    pub include_ignored: bool,
    /// When the first run started, and when the view last caught up, by the clock of file times.
    pub first_started: i64,
    pub started: i64,
    /// The paths whose content in the view dates from before the latest run.
    pub inherited: Vec<Target>,
    /// What the view has written and the plan lacks so far, each with `started` as it was then.
    #[serde(default)]
    pub unrecorded: BTreeMap<Target, i64>,
    /// Whether the view may show another plan than this one.
    #[serde(default)]
    pub is_behind: bool,
    /// The last action that is complete, and keeps its id unless the plan is refreshed.
    pub earlier_actions: ActionId,
    /// The plan's digest once the latest run has been recorded whole.
    pub finished: Option<Hash>,
    pub boot: String,
    #[serde(default)]
    pub view: Kind,
    /// What the plan expects beside it, and may still be in the view.
    #[serde(default)]
    pub transfers: Vec<Transfer>,
}

impl Session {
    pub fn create(project: &Project, environment: &Environment) -> Result<Self, Error> {
        let id = Header::random_id();
        let plan = environment
            .plan_file
            .as_ref()
            .map_or_else(|| project.plan_path(&id), |path| project.root.join(path));
        match Plan::load(&plan) {
            Ok(Plan { sealed: None, .. }) => return Err(Error::PlanInUse(plan)),
            Ok(sealed) => fs::rename(
                &plan,
                dryrun_plan::record::PlanFile::new(plan.clone()).path_aside(&sealed.header.id),
            )?,
            Err(ReadError::Empty(_)) => {}
            Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
        Self::start(project, id, &plan)
    }

    /// The view of the automatic plan `id`, or a new one. It may show less than the plan has.
    pub fn of_automatic_plan(project: &Project, id: &str) -> Result<Self, Error> {
        if let Some(session) = Self::open(project, id)? {
            return Ok(session);
        }
        free::reset(project, id)?;
        Self::start(project, id.into(), &project.plan_path(id))
    }

    fn start(project: &Project, id: String, plan: &Path) -> Result<Self, Error> {
        let folder = project.view_folder(&id);
        let cannot = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot make {}: {error}", folder.display()))
        };
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(cannot)?;
        let lock = lock(&folder)?.ok_or_else(|| Error::Running(id.clone()))?;
        let record = Record {
            plan: Target::new("".as_ref(), plan),
            command: String::new(),
            folder: None,
            is_agent: false,
            network: false,
            refused: BTreeSet::new(),
            include_ignored: false,
            first_started: i64::MAX,
            started: i64::MAX,
            inherited: Vec::new(),
            unrecorded: BTreeMap::new(),
            is_behind: false,
            earlier_actions: 0,
            finished: None,
            boot: dryrun_view::boot_id(),
            view: Kind::default(),
            transfers: Vec::new(),
        };
        let (has_earlier_content, folder) = (folder.join(BLOBS).exists(), folder.canonicalize()?);
        Ok(Self {
            id,
            project: project.clone(),
            folder,
            record,
            is_kept: false,
            has_earlier_content,
            _lock: lock,
        })
    }

    /// The view of the open plan `id` as its last run left it, or a new one.
    pub fn reopen(project: &Project, id: &str) -> Result<Self, Error> {
        let cannot = |why| Error::CannotContinue(id.into(), why);
        if !project.view_folder(id).join(RECORD).exists() && !project.plan_path(id).exists() {
            return Err(cannot("it is no plan of this project's own"));
        }
        let mut session = Self::of_automatic_plan(project, id)?;
        let plan = Plan::load(session.record.plan.as_path())?;
        if plan.sealed.is_some() {
            return Err(cannot("it is sealed"));
        }
        session.record.is_behind |= session.record.finished != Some(plan.digest());
        Ok(session)
    }

    /// The view of the plan `id`, if its last run is over and was not recorded to its end.
    pub fn if_cut_off(project: &Project, id: &str) -> Result<Option<Self>, Error> {
        match Self::open(project, id) {
            Err(Error::Running(_)) => Ok(None),
            opened => Ok(opened?
                .filter(|it| it.record.finished.is_none() || !it.record.transfers.is_empty())),
        }
    }

    fn open(project: &Project, id: &str) -> Result<Option<Self>, Error> {
        let folder = project.view_folder(id);
        if !folder.join(RECORD).exists() {
            return Ok(None);
        }
        let lock = lock(&folder)?.ok_or_else(|| Error::Running(id.into()))?;
        // It is not synced, and nor is the view, so a power cut that tore it has spoilt both.
        let Ok(record) = serde_json::from_slice(&Disk.read(&folder.join(RECORD))?) else {
            return Ok(None);
        };
        Ok(Some(Self {
            id: id.into(),
            project: project.clone(),
            folder: folder.canonicalize()?,
            record,
            is_kept: true,
            has_earlier_content: false,
            _lock: lock,
        }))
    }

    /// What `attempt` makes of this session, on the first kind of view that can be had.
    pub fn on_some_view<T>(
        &mut self,
        environment: &Environment,
        options: &Options,
        mut attempt: impl FnMut(&mut Self, Layout) -> Result<T, Error>,
    ) -> Result<T, Error> {
        on_first_view(environment, options, self.is_kept.then_some(self.record.view), |kind| {
            let layout = Layout::new(environment, &self.project, &self.folder, (kind, options))?;
            self.switch_to(kind)?;
            attempt(self, layout)
        })
    }

    /// The layers of one kind mean nothing to the other. The plan has all that they had for it.
    fn switch_to(&mut self, kind: Kind) -> Result<(), Error> {
        if std::mem::replace(&mut self.record.view, kind) != kind {
            dryrun_view::remove_store(&self.folder.join(LAYERS))?;
            Disk.remove_if_there(&self.folder.join(KNOWN))?;
            self.record.unrecorded.clear();
            self.record.is_behind |= self.is_kept;
            if self.is_kept {
                self.keep()?;
            }
        }
        Ok(())
    }

    /// Whether the view is as it was written. After a power cut it may hold anything.
    pub fn is_trustworthy(&self) -> bool {
        self.record.boot == dryrun_view::boot_id()
    }

    /// Writes the record, and lets the folder outlast this process.
    pub fn keep(&mut self) -> io::Result<()> {
        let (new, path) = (self.folder.join("session.new"), self.folder.join(RECORD));
        // It is not synced, since the view is not either.
        fs::write(&new, serde_json::to_vec(&self.record)?)?;
        fs::rename(new, path)?;
        self.is_kept = true;
        Ok(())
    }

    /// Says that `plan` is whole, and moves what it expects beside it out of the view.
    pub fn finish(&mut self, plan: &Plan, layout: &Layout) -> io::Result<()> {
        let sources = plan.actions.iter().filter_map(|action| action.change.copied());
        let expected = HashSet::<PathBuf>::from_iter(sources.map(|it| it.under(layout.root())));
        self.record.transfers.retain(|it| expected.contains(it.stored.as_path()));
        self.record.finished = Some(plan.digest());
        self.keep()?;
        if !self.record.transfers.is_empty() {
            transfer(layout.files(), &self.record.transfers)?;
            self.record.transfers.clear();
            self.keep()?;
        }
        Ok(())
    }

    /// Lets the view go with this process. What the plan has beside it stays.
    pub fn give_up_view(&mut self) {
        (self.is_kept, self.has_earlier_content) = (false, self.folder.join(BLOBS).exists());
    }

    pub fn abandon(&mut self) {
        self.is_kept = false;
    }

    /// The present, by the coarse clock that file times come from.
    pub fn now(&self) -> io::Result<i64> {
        let mark = self.folder.join("clock");
        fs::write(&mark, b".")?;
        Ok(Disk.metadata(&mark)?.map_or(0, |file| file.mtime))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = match (self.is_kept, self.has_earlier_content) {
            (true, _) => Ok(()),
            (false, true) => free::remove_all_but(&self.folder, &[BLOBS]),
            (false, false) => dryrun_view::remove_store(&self.folder),
        };
    }
}

/// The ids of the plans in `project` that have a view.
pub fn views(project: &Project) -> io::Result<Vec<String>> {
    let folder = project.store.join("views");
    let names = if folder.is_dir() { Disk.list(&folder)? } else { Vec::new() };
    Ok(names.into_iter().filter_map(|name| name.into_string().ok()).collect())
}

/// A second mount of one upper folder would succeed, and break the first.
pub(crate) fn lock(folder: &Path) -> io::Result<Option<File>> {
    let file = File::open(folder)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
