//! Reviewing and applying a plan while its rehearsal runs.
//!
//! The run listens on a socket in the view's folder, which nothing in the view can reach. While a
//! reviewer has a share of a lock there, the run only adds to the plan, so what they read stays so.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use dryrun_engine::{Environment, news};
use dryrun_plan::refresh::{Refreshed, Summary, refresh};
use dryrun_plan::review::{Review, ReviewFile};
use dryrun_plan::tree::{Disk, TreeMut};
use dryrun_plan::{ActionId, Plan, Project, Target, Timestamp, record};
use dryrun_view::{Listener, View};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::plan_sync::PlanSync;
use crate::{Error, free, recover, session, views};

const SOCKET: &str = "control";
const LOCK: &str = "reviewing";
const MESSAGE_TIME: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
enum Request {
    Checkpoint,
    CatchUp,
    ApplyAs(String),
}

/// What has come of a refresh.
#[derive(Debug, Serialize, Deserialize)]
pub struct CaughtUp {
    /// The plan's id. What is left of a sealed plan has a new one.
    pub id: String,
    /// Whether it differs from the plan before.
    pub is_changed: bool,
    /// How.
    pub summary: Summary,
    /// A copy of the plan before, if work was dropped that no sealed plan has.
    pub backup: Option<PathBuf>,
    /// The counts line of what is left, unless that is nothing.
    pub counts: Option<String>,
}

/// A running rehearsal, as a reviewer has it. Its plan is not refreshed until this is dropped.
pub struct Live {
    project: Project,
    id: String,
    /// The plan's own file.
    pub path: PathBuf,
    /// The last action that was complete when this was opened.
    pub through: ActionId,
    lock: File,
}

/// The run's end of the socket.
pub(crate) struct Control {
    listener: Listener,
    folder: PathBuf,
}

impl Live {
    /// The ids of the plans in `project` whose rehearsals run and can be asked.
    pub fn all(project: &Project) -> Vec<String> {
        let mut ids = views(project).unwrap_or_default();
        ids.retain(|id| project.view_folder(id).join(SOCKET).exists() && project.is_rehearsing(id));
        ids
    }

    /// Has the rehearsal of the plan `id` complete that plan so far.
    pub fn open(project: &Project, id: &str) -> Result<Self, Error> {
        let lock = File::create(project.view_folder(id).join(LOCK))?;
        lock.lock_shared()?;
        let (through, path): (_, Target) = ask(project, id, &Request::Checkpoint)?;
        let path = path.as_path().canonicalize().unwrap_or(path.as_path().into());
        Ok(Self { project: project.clone(), id: id.into(), path, through, lock })
    }

    /// Has it refresh its plan and its view. That is refused while anybody has it open.
    pub fn catch_up(project: &Project, id: &str) -> Result<CaughtUp, Error> {
        ask(project, id, &Request::CatchUp)
    }

    /// Lets the rehearsal refresh its plan again.
    pub fn release(&self) {
        let _ = self.lock.unlock();
    }

    /// Saves `copy`, the start of the plan, so that it can be applied while that grows.
    pub fn set_aside(&self, copy: &Plan, review: Option<&Review>) -> Result<(), Error> {
        let (id, copy_path) = (&copy.header.id, self.project.plan_path(&copy.header.id));
        if let Some(review) = review {
            ReviewFile::beside(&copy_path).replace(review.decisions())?;
        }
        // Open, it would be taken for a plan of its own if this were cut off.
        record::replace(&copy_path, &Plan { sealed: Some(Timestamp::now()), ..copy.clone() })?;
        self.project.news().share(&self.id, id);
        if let Err(error) = ask::<()>(&self.project, &self.id, &Request::ApplyAs(id.clone())) {
            if !matches!(error, Error::Running(_)) {
                return Err(error);
            }
            // The run has ended meanwhile, and may still be writing its plan.
            let folder = File::open(self.project.view_folder(&self.id))?;
            folder.lock()?;
            record::note_applied_as(&self.path, id)?;
        }
        Ok(self.project.shown(&self.id).forget()?)
    }
}

/// Refreshes the plan `id` at `path`, with its view if its rehearsal runs, and lets its agent know.
pub fn catch_up(
    environment: &Environment,
    project: &Project,
    id: &str,
    path: &Path,
) -> Result<CaughtUp, Error> {
    if project.is_rehearsing(id) {
        return Live::catch_up(project, id);
    }
    // Its rehearsal may just have been cut off, with a view that the plan must first have all of.
    recover(environment, project)?;
    let lock = session::lock(&project.view_folder(id))
        .ok()
        .map(|it| it.ok_or_else(|| Error::Running(id.into())));
    let lock = lock.transpose()?;
    let refreshed = refresh(project, path)?;
    drop(lock);
    if let Some(item) = news::refreshed(&refreshed.summary) {
        project.news().post(&refreshed.plan.header.id, &item)?;
    }
    if refreshed.plan.actions.is_empty() && refreshed.plan.header.id == id {
        free::free_before_discard(project, id, path)?;
    }
    Ok(refreshed.into())
}

impl From<Refreshed> for CaughtUp {
    fn from(Refreshed { plan, is_changed, summary, backup, .. }: Refreshed) -> Self {
        let counts = (!plan.actions.is_empty()).then(|| plan.counts().to_string());
        Self { id: plan.header.id, is_changed, summary, backup, counts }
    }
}

fn ask<T: DeserializeOwned>(project: &Project, id: &str, request: &Request) -> Result<T, Error> {
    let exchange = || {
        let mut socket = with_socket(&project.view_folder(id), UnixStream::connect)?;
        socket.write_all(&serde_json::to_vec(request)?)?;
        socket.shutdown(Shutdown::Write)?;
        io::Result::Ok(serde_json::from_str::<Result<T, String>>(&io::read_to_string(socket)?)?)
    };
    exchange().map_err(|_| Error::Running(id.into()))?.map_err(|why| io::Error::other(why).into())
}

/// The path of a socket must be short, and that of a state folder need not be.
fn with_socket<T>(folder: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let short = tempfile::tempdir_in("/tmp")?;
    std::os::unix::fs::symlink(folder.canonicalize()?, short.path().join("view"))?;
    open(short.path().join("view").join(SOCKET))
}

impl Control {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Disk.remove_if_there(&folder.join(SOCKET))?;
        let listener = Listener::new(with_socket(folder, UnixListener::bind)?)?;
        Ok(Self { listener, folder: folder.into() })
    }

    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    pub fn close(&self) {
        self.listener.close();
    }

    /// Answers one request, and returns whether the view has caught up.
    pub fn serve(
        &self,
        mut socket: UnixStream,
        sync: &mut PlanSync,
        view: &dyn View,
    ) -> io::Result<bool> {
        fn reply(result: Result<impl Serialize, Error>) -> serde_json::Result<Vec<u8>> {
            serde_json::to_vec(&result.map_err(|why| why.to_string()))
        }
        socket.set_read_timeout(Some(MESSAGE_TIME))?;
        let mut has_caught_up = false;
        let answer = match serde_json::from_str(&io::read_to_string(&socket)?)? {
            Request::Checkpoint => reply(
                sync.checkpoint(view)
                    .map(|last| (last, Target::new("".as_ref(), sync.plan_path()))),
            ),
            Request::CatchUp => reply(
                self.catch_up(sync, view).inspect(|_| has_caught_up = true).map(CaughtUp::from),
            ),
            Request::ApplyAs(copy) => {
                reply(record::note_applied_as(sync.plan_path(), &copy).map_err(Into::into))
            }
        };
        socket.write_all(&answer?).map(|()| has_caught_up)
    }

    /// Catches up, unless a reviewer has the plan open.
    pub fn catch_up(&self, sync: &mut PlanSync, view: &dyn View) -> Result<Refreshed, Error> {
        let lock = File::create(self.folder.join(LOCK))?;
        lock.try_lock().map_err(|_| Error::UnderReview(sync.id().into()))?;
        sync.catch_up(view)
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(SOCKET));
    }
}
