//! Where the person is: their environment, their project and the plan that they mean.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use dryrun_engine::{Environment, Policy};
use dryrun_mcp::Servers;
use dryrun_plan::apply::Ports;
use dryrun_plan::journal::RunFolder;
use dryrun_plan::text::count;
use dryrun_plan::tree::Disk;
use dryrun_plan::{ActionId, Export, Listed, Plan, Project, ReadError, State};
use dryrun_rehearsal::{Clones, Live};
use dryrun_review::{Rules, Sheet};

use crate::error::{Error, Result, note};

pub struct Context {
    pub environment: Environment,
    pub folder: PathBuf,
    has_said_where: Cell<bool>,
}

/// A plan, and the project that it is used in.
pub struct Chosen {
    pub plan: Plan,
    pub path: PathBuf,
    pub project: Project,
    /// Its rehearsal, if that runs. The plan is then as far as it was complete.
    pub live: Option<Live>,
}

/// What to do when no plan is named and several are open.
#[derive(Clone, Copy, PartialEq)]
pub enum AmongSeveral {
    TakeNewest,
    Refuse,
}

impl Context {
    pub fn new(folder: Option<&Path>) -> Result<Self> {
        let folder = folder.unwrap_or(Path::new("."));
        let cannot = |why| Error::message(format!("cannot work in {}: {why}", folder.display()));
        Ok(Self {
            environment: Environment::from_process(),
            has_said_where: Cell::new(false),
            folder: folder.canonicalize().map_err(cannot)?,
        })
    }

    pub fn state(&self) -> Result<State> {
        Ok(self.environment.state()?)
    }

    pub fn clones(&self) -> Result<Clones> {
        let state = self.state()?;
        Ok(Clones::of(&state.path().canonicalize().unwrap_or(state.path().into())))
    }

    /// The project whose runs the person means.
    pub fn project(&self) -> Result<Project> {
        self.project_with(|project| {
            RunFolder::all(&Disk, &project.store).is_ok_and(|runs| !runs.is_empty())
        })
    }

    /// The project whose plans the person means.
    pub fn project_of_plans(&self) -> Result<Project> {
        let state = self.state()?;
        for project in
            self.folder.ancestors().map(|root| state.project(root)).filter(Project::is_known)
        {
            for id in dryrun_rehearsal::recover(&self.environment, &project)
                .map_err(crate::commands::run::explain)?
            {
                note(&format!(
                    "The rehearsal of plan {id} was cut off. All that it had done is now in the plan."
                ));
            }
            // A command's plan has no file until somebody asks for it.
            for id in Live::all(&project).iter().filter(|id| !project.plan_path(id).exists()) {
                let _ = Live::open(&project, id);
            }
        }
        self.project_with(|project| {
            project.plans().is_ok_and(|plans| plans.iter().any(|plan| plan.is_open))
        })
    }

    /// An agent started in a folder of several repositories has that folder as its project. So a
    /// project without what is looked for gives way to one around it, though never to HOME.
    fn project_with(&self, has_it: impl Fn(&Project) -> bool) -> Result<Project> {
        let state = self.state()?;
        let nearest = state.project_at(&self.folder);
        let home = self.environment.home.as_ref().and_then(|home| home.canonicalize().ok());
        let around = nearest.root.ancestors().take_while(|above| Some(*above) != home.as_deref());
        let known: Vec<_> =
            around.map(|root| state.project(root)).filter(Project::is_known).collect();
        let found =
            known.iter().find(|project| has_it(project)).or(known.first()).unwrap_or(&nearest);
        if *found != nearest && !self.has_said_where.replace(true) {
            note(&format!("Working in the project around this one, {}.", found.root.display()));
        }
        Ok(found.clone())
    }

    pub fn policy(&self, root: &Path) -> Result<Policy> {
        Ok(Policy::load(root, &self.environment)?)
    }

    /// Reads the plan that `name` stands for.
    pub fn load(&self, name: Option<&Path>, several: AmongSeveral) -> Result<Chosen> {
        let (path, project) = self.locate(name, several)?;
        self.load_from(path, project)
    }

    pub fn load_from(&self, path: PathBuf, project: Project) -> Result<Chosen> {
        let plan = Plan::load(&path).map_err(|error| match error {
            ReadError::UnknownVersion { .. } => {
                Error::from(error).hint("a newer dryrun can read it")
            }
            _ => error.into(),
        })?;
        // A plan from elsewhere is for the very checkout that the person is in, not one around it.
        let project = if plan.header.project == project.root {
            project
        } else {
            self.state()?.project_at(&self.folder)
        };
        // Nothing marks a project without git that only an SDK's hooks have worked in.
        let is_inside = self.folder.starts_with(&plan.header.project);
        let is_marked = project.is_known() || dryrun_plan::project::is_root(&Disk, &project.root);
        let is_nested = is_marked && project.root.starts_with(&plan.header.project);
        let project = if is_inside && !is_nested {
            self.state()?.project(&plan.header.project)
        } else {
            project
        };
        Chosen { plan, path, project, live: None }.with_rehearsal()
    }

    /// The file that `name` stands for: a path, or the start of an id. Without a name it is
    /// `AGENT_DRY_RUN_PLAN`, or else the project's newest open plan.
    pub fn locate(&self, name: Option<&Path>, several: AmongSeveral) -> Result<(PathBuf, Project)> {
        let project = self.project_of_plans()?;
        let path = match (name, &self.environment.plan_file) {
            (Some(name), _) if let Some(export) = Export::find(&Disk, &self.folder.join(name)) => {
                export.plan()
            }
            (Some(name), _) if self.folder.join(name).is_file() => self.folder.join(name),
            (Some(name), _) => by_id(&project, name)?,
            (None, Some(path)) => project.root.join(path),
            (None, None) => newest_open(&project, several)?,
        };
        Ok((path.canonicalize().unwrap_or(path), project))
    }
}

impl Chosen {
    /// The plan as a person reads it.
    pub fn sheet(&self, policy: &Policy) -> Result<Sheet<'_>> {
        let Self { project, plan, path, .. } = self;
        let sheet = Sheet::new(Ports::default(), project, plan, Some(path), &rules(policy))?;
        let servers = Servers::new(project, Environment::from_process()).for_plan(plan);
        Ok(sheet.with_servers(project, &rules(policy), |tool| servers.obstacle(tool)))
    }

    fn with_rehearsal(mut self) -> Result<Self> {
        if Live::all(&self.project).contains(&self.plan.header.id) {
            self.live = match Live::open(&self.project, &self.plan.header.id) {
                // It is just ending.
                Err(dryrun_rehearsal::Error::Running(_)) => None,
                live => Some(live?).filter(|it| it.path == self.path),
            };
        }
        if let Some(live) = &self.live {
            if live.through > 0 {
                self.plan = Plan::load(&self.path)?;
            }
            self.plan.truncate(live.through);
        }
        Ok(self)
    }

    /// Notes that the person is shown all of the plan.
    pub fn note_shown(&self) -> Result<()> {
        if !self.can_grow() {
            return Ok(());
        }
        let noted = self.project.shown(&self.plan.header.id).note(&self.plan);
        // A held agent cannot add to a plan where nothing can be written. A running view still grows.
        if self.live.is_some() { Ok(noted?) } else { Ok(()) }
    }

    /// Refuses a plan that was shown, and that an agent has added to since.
    pub fn ensure_all_was_shown(&self) -> Result<()> {
        let Some(growth) = self.last_shown()?.and_then(|last| self.growth_since(last)) else {
            return Ok(());
        };
        Err(self.look_again(format!("the plan has grown by {growth} since it was shown")))
    }

    /// The last action that the person has been shown of a plan that can grow, if they have any.
    fn last_shown(&self) -> Result<Option<ActionId>> {
        if !self.can_grow() {
            return Ok(None);
        }
        let last = self.project.shown(&self.plan.header.id).last(&self.plan);
        last.map_err(|why| self.look_again(why.to_string()))
    }

    /// An error on a plan that is not as it was shown.
    fn look_again(&self, why: String) -> Error {
        Error::message(why).hint(format!("look at it again: `dryrun show {}`", self.name()))
    }

    /// Leaves out what the plan has grown by since it was shown, and since the action `decided`.
    pub fn keep_to_what_was_shown(&mut self, decided: ActionId) -> Result<()> {
        if let Some(last) = self.last_shown()? {
            self.keep_to(last.max(decided));
        }
        Ok(())
    }

    /// How many actions follow `last`, in words, if any do.
    fn growth_since(&self, last: ActionId) -> Option<String> {
        let later = self.plan.actions.iter().filter(|it| it.id > last).count();
        (later > 0).then(|| count(later, "action"))
    }

    fn can_grow(&self) -> bool {
        let is_from_here = self.plan.header.project == self.project.root;
        is_from_here && self.plan.sealed.is_none() && Export::find(&Disk, &self.path).is_none()
    }

    /// Leaves out the actions after `last`, and says so.
    pub fn keep_to(&mut self, last: ActionId) {
        if let Some(growth) = self.growth_since(last) {
            note(&format!(
                "The plan has grown by {growth} since it was shown. That stays for later."
            ));
        }
        self.plan.truncate(last);
    }

    /// Refuses a plan that a rehearsal will still rewrite, as that of a flow or a program does.
    pub fn ensure_finished(&self) -> Result<()> {
        let id = &self.plan.header.id;
        if self.live.is_none() && self.project.is_rehearsing(id) {
            Err(crate::commands::run::explain(dryrun_rehearsal::Error::Running(id.clone())))
        } else {
            Ok(())
        }
    }

    /// How to name this plan in a command to type.
    pub fn name(&self) -> String {
        name_of(&self.project, &self.plan.header.id, &self.path)
    }
}

/// How to name the plan `id`, whose file is at `path`, in a command to type.
pub fn name_of(project: &Project, id: &str, path: &Path) -> String {
    match project.plan_path(id).canonicalize() {
        Ok(automatic) if automatic == path => id.into(),
        _ => shell_words::quote(&path.to_string_lossy()).into(),
    }
}

pub fn rules(policy: &Policy) -> Rules<'_> {
    Rules { expected: policy.expected_folders(), secrets: policy.secrets() }
}

fn by_id(project: &Project, name: &Path) -> Result<PathBuf> {
    let start = name.to_string_lossy().trim().to_lowercase();
    let mut plans = project.plans()?;
    plans.retain(|plan| !start.is_empty() && plan.id.starts_with(&start));
    match &plans[..] {
        [plan] => Ok(plan.path.clone()),
        [] => Err(Error::message(format!(
            "{} is neither a file nor the id of a plan of this project",
            name.display()
        ))),
        several => Err(Error::message(format!("{start} could be any of {}", ids(several)))),
    }
    .map_err(|error| error.hint("`dryrun plans` lists them"))
}

fn newest_open(project: &Project, several: AmongSeveral) -> Result<PathBuf> {
    let (open, applied): (Vec<_>, Vec<_>) =
        project.plans()?.into_iter().partition(|plan| plan.is_open);
    match &open[..] {
        [only] => Ok(only.path.clone()),
        [newest, others @ ..] if several == AmongSeveral::TakeNewest => {
            note(&format!(
                "This is the newest open plan, {}. Also open: {}.",
                newest.id,
                ids(others)
            ));
            Ok(newest.path.clone())
        }
        [_, ..] => Err(Error::message(format!("several plans are open: {}", ids(&open)))
            .hint(format!("add the id of the one that you mean, such as {}", open[0].id))),
        [] => {
            let error =
                Error::message(format!("there is no open plan in {}", project.root.display()));
            Err(error.hint(match applied.first() {
                Some(last) => {
                    format!("the last one is sealed; name it to go on with it: {}", last.id)
                }
                None => {
                    "a plan starts with an agent's first held write; `dryrun demo` shows one".into()
                }
            }))
        }
    }
}

fn ids(plans: &[Listed]) -> String {
    plans.iter().map(|plan| plan.id.as_str()).collect::<Vec<_>>().join(", ")
}
