//! An engine's state: its project, its policy and its plan.

use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use dryrun_plan::record::{InMemory, OpenPlan};
use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Action, ActionMap, Change, Filtered, Key, Plan, Staged, project};
use futures_lite::FutureExt;
use once_cell::sync::OnceCell;
use serde_json::Value;

use crate::environment::resolve_folder;
use crate::place::Place;
use crate::{
    Call, Callback, ClientArguments, Destination, Environment, Judged, Mode, NoStateFolder,
    Options, Policy, PolicyError, Preview, Servers, Session,
};

/// Decides which tool calls run, and records the others. Clones share one plan.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    surroundings: Arc<Surroundings>,
}

struct Shared {
    options: Options,
    memory: Arc<InMemory>,
    /// Where the latest write went.
    latest: Mutex<Option<Place>>,
    /// Held from recording a call to the end of its callback, so both see the same order.
    turn: async_lock::Mutex<()>,
}

/// What may differ between the agents that share a plan.
struct Surroundings {
    environment: Environment,
    arguments: ClientArguments,
    servers: Option<Arc<dyn Servers>>,
    /// Fixed by the first call, so that a later `cd` cannot change the project or the policy.
    setting: OnceCell<Setting>,
}

struct Setting {
    root: PathBuf,
    policy: Result<Policy, PolicyError>,
}

/// A file as the plan so far leaves it.
pub struct StagedFile {
    /// Whether the plan changes it.
    pub is_held: bool,
    /// `None` if it does not exist.
    pub content: Option<Vec<u8>>,
}

/// A call that is in the plan.
pub struct Recorded {
    /// What it would do.
    pub preview: Preview,
    /// Whether it creates the file that was asked about.
    pub creates: bool,
}

impl Engine {
    /// An engine. A mistake in `dryrun.toml` shows at the first call, and holds every call.
    pub fn new(mut options: Options) -> Self {
        let environment = options.environment.take().unwrap_or_else(Environment::from_process);
        let surroundings = Surroundings::new(
            environment,
            std::mem::take(&mut options.arguments),
            options.servers.take(),
        );
        let (memory, latest, turn) = Default::default();
        Self { shared: Arc::new(Shared { options, memory, latest, turn }), surroundings }
    }

    /// The same plan and callback, for an agent with an environment, a client's command line and
    /// servers of its own.
    pub fn for_agent(
        &self,
        environment: Environment,
        arguments: Vec<String>,
        servers: Arc<dyn Servers>,
    ) -> Self {
        let surroundings =
            Surroundings::new(environment, ClientArguments::Given(arguments), Some(servers));
        Self { shared: self.shared.clone(), surroundings }
    }

    /// Judges a call where the files are as they are now, whatever the mode. Nothing is recorded.
    pub fn judge<'a>(&'a self, call: &'a Call) -> Result<Judged<'a>, PolicyError> {
        self.with_real_files(call, |files| self.judge_on(call, files))
    }

    /// What a call would do to the files as they are now, even if the policy is broken.
    pub fn preview(&self, call: &Call) -> Preview {
        let built_in = Policy::default();
        let policy = self.setting(call).policy.as_ref().unwrap_or(&built_in);
        self.with_real_files(call, |files| Judged::new(self, call, policy, files).preview_on(files))
    }

    /// Whether writes are held, as the options or `AGENT_DRY_RUN` say.
    pub fn mode(&self) -> Mode {
        self.set_mode().unwrap_or_default()
    }

    /// The mode in `call`'s project, where `dryrun off` counts too unless the mode is set.
    pub fn mode_for(&self, call: &Call) -> Mode {
        self.set_mode().unwrap_or_else(|| match self.environment().state() {
            Ok(state) if state.project(&self.setting(call).root).is_switched_off() => Mode::Execute,
            _ => Mode::DryRun,
        })
    }

    /// The changes held in memory. `None` before the first write, and if they go elsewhere.
    pub fn plan(&self) -> Option<Plan> {
        self.shared.memory.plan()
    }

    /// The plan file that the latest write went to.
    pub fn plan_path(&self) -> Option<PathBuf> {
        self.shared.latest.lock().unwrap_or_else(PoisonError::into_inner).as_ref()?.path()
    }

    /// Notes that another process has recorded the latest write, in the plan at `path`.
    pub fn set_plan_path(&self, path: PathBuf) {
        self.note_write_to(Place::File(path));
    }

    /// The agent's environment.
    pub fn environment(&self) -> &Environment {
        &self.surroundings.environment
    }

    /// What it was set up with.
    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    /// The session that `call` is made in.
    pub fn session(&self, call: &Call) -> Session<'_> {
        let (environment, arguments) = (self.environment(), &self.surroundings.arguments);
        Session { root: &self.setting(call).root, environment, arguments }
    }

    /// The call in the plan that has the id of `call`, and what it does to `file`.
    pub fn recorded(&self, call: &Call, file: Option<&Path>) -> Option<Recorded> {
        self.with_plan(call, |plan| {
            let held = plan.calls_known_as(call.id.as_deref()?).ok()?.pop()?;
            let staged = Staged::new(plan.root(), self.tree(), plan);
            let target = file.and_then(|it| staged.resolve(it).ok()).map(|it| staged.target(&it));
            let own = target.as_ref().and_then(|target| {
                plan.find(Key::At(target)).flatten().find(|action| action.call == held.id)
            });
            let creates = own
                .is_some_and(|it| matches!(&it.change, Change::Put(put) if !put.before.is_file()));
            Some(Recorded { preview: Preview::new(&held.summary), creates })
        })
    }

    /// Takes `call` out of its plan's file, unless a later one follows it, which may build on it.
    pub fn withdraw(&self, call: &Call) {
        if let Some((path, id)) =
            self.place(call).ok().and_then(|it| it.path()).zip(call.id.as_ref())
            && let Err(error) = dryrun_plan::record::withdraw(&path, id)
        {
            tracing::error!(tool = call.tool, %error, "cannot take a denied call out of the plan");
        }
    }

    /// The file at `path` as the plan so far leaves it, if that can be told.
    pub fn staged_file(&self, call: &Call, path: &Path) -> Option<StagedFile> {
        let look = |staged: &Staged| {
            let path = staged.resolve_fully(path).ok()?;
            let content = staged.file_type(&path).ok()?.map(|_| staged.read(&path));
            let is_held = staged.planned(&path).ok()?.is_some();
            Some(StagedFile { is_held, content: content.transpose().ok()? })
        };
        self.with_staged_files(call, look)
    }

    /// Shows `look` the files as the plan's file actions leave them, if that plan can be opened.
    /// Like the disk, they lack what held commands will do.
    pub fn with_staged_files<T>(
        &self,
        call: &Call,
        look: impl FnOnce(&Staged) -> Option<T>,
    ) -> Option<T> {
        let recorder = self.place(call).ok()?.recorder();
        match recorder.peek(&self.setting(call).root, &call.conversation).ok()? {
            Some(plan) => {
                let keeps = |action: &Action| action.change.is_file_action();
                look(&Staged::new(plan.root(), self.tree(), &Filtered { history: &*plan, keeps }))
            }
            None => self.with_real_files(call, look),
        }
    }

    /// Calls the callback, and returns whether it came back.
    pub async fn report(&self, tool: &str, input: &Value, preview: &Preview) -> bool {
        let reported = async {
            match &self.options().callback {
                Callback::None => {}
                Callback::Stderr => _ = writeln!(io::stderr(), "[DRY-RUN] {preview}"),
                Callback::Sync(callback) => callback(tool, input, preview),
                Callback::Async(callback) => {
                    callback(tool.into(), input.clone(), preview.clone()).await;
                }
            }
        };
        let result = AssertUnwindSafe(reported).catch_unwind().await;
        result.inspect_err(|_| tracing::error!(tool, "the callback panicked")).is_ok()
    }

    /// `call` with what is known of its MCP server, if it is for one.
    pub fn with_server(&self, call: &Call) -> Option<Call> {
        let (servers, options) = (self.surroundings.servers.as_ref()?, self.options());
        let session = self.session(call);
        let mut described = servers.describe(call, &session)?;
        let start = options.start_folder.as_ref().or(options.project.as_ref());
        let start = start.map_or_else(|| call.resolved_folder(), |it| resolve_folder(it));
        let below = start.strip_prefix(session.root).ok().filter(|it| *it != Path::new(""));
        described.mcp.as_mut()?.folder = below.map(|it| it.to_string_lossy().into());
        Some(described)
    }

    pub(crate) fn judge_on<'a>(
        &'a self,
        call: &'a Call,
        files: &Staged,
    ) -> Result<Judged<'a>, PolicyError> {
        let policy = self.setting(call).policy.as_ref().map_err(Clone::clone)?;
        Ok(Judged::new(self, call, policy, files))
    }

    /// Shows `look` the conversation's open plan, if there is one that can be opened.
    pub(crate) fn with_plan<T>(
        &self,
        call: &Call,
        look: impl FnOnce(&dyn OpenPlan) -> Option<T>,
    ) -> Option<T> {
        let recorder = self.place(call).ok()?.recorder();
        look(&*recorder.peek(&self.setting(call).root, &call.conversation).ok()??)
    }

    /// Shows `look` the project without any plan.
    pub(crate) fn with_real_files<T>(&self, call: &Call, look: impl FnOnce(&Staged) -> T) -> T {
        look(&Staged::new(&self.setting(call).root, self.tree(), &ActionMap::default()))
    }

    pub(crate) fn tree(&self) -> &(dyn Tree + Sync) {
        self.options().tree.as_deref().map_or(&Disk, |tree| tree)
    }

    pub(crate) fn turn(&self) -> &async_lock::Mutex<()> {
        &self.shared.turn
    }

    pub(crate) fn note_write_to(&self, place: Place) {
        *self.shared.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(place);
    }

    pub(crate) fn place(&self, call: &Call) -> Result<Place, NoStateFolder> {
        let (root, environment) = (&self.setting(call).root, self.environment());
        Ok(match (&self.options().destination, &environment.plan_file) {
            (Destination::Custom(recorder), _) => Place::Elsewhere(recorder.clone()),
            (Destination::File(path), _) | (_, Some(path)) => Place::File(root.join(path)),
            (Destination::Automatic, None) => Place::Automatic {
                state: environment.state()?,
                root: root.clone(),
                conversation: call.conversation.clone(),
            },
            (Destination::Memory, None) => Place::Elsewhere(self.shared.memory.clone()),
        })
    }

    fn set_mode(&self) -> Option<Mode> {
        self.options().mode.or(self.environment().mode)
    }

    fn setting(&self, first_call: &Call) -> &Setting {
        let (options, Surroundings { environment, setting, .. }) =
            (self.options(), &*self.surroundings);
        setting.get_or_init(|| {
            let root = match (&options.project, environment.state()) {
                (Some(root), _) if options.tree.is_some() => root.clone(),
                (Some(named), _) => project::root_from(&Disk, &resolve_folder(named)).into(),
                (None, Ok(state)) => state.project_at(&first_call.resolved_folder()).root,
                (None, Err(_)) => project::root_from(&Disk, &first_call.resolved_folder()).into(),
            };
            let policy =
                options.policy.clone().map_or_else(|| Policy::load(&root, environment), Ok);
            Setting { policy: policy.map(|policy| policy.with_lists_of(environment)), root }
        })
    }
}

impl Surroundings {
    fn new(
        environment: Environment,
        arguments: ClientArguments,
        servers: Option<Arc<dyn Servers>>,
    ) -> Arc<Self> {
        Arc::new(Self { environment, arguments, servers, setting: OnceCell::new() })
    }
}
