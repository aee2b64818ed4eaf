//! A plan as a program shows it to a person.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_engine::{Environment, Policy};
use dryrun_plan::apply::{Ports, Refusal, unfinished};
use dryrun_plan::text::Visible;
use dryrun_plan::tree::Disk;
use dryrun_plan::{ActionId, Export, Kind, Project, record};
use dryrun_review::forms::{self, text::Detail};
use dryrun_review::{Body, Row, Rules, Secrets, Sheet, Topic};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Apply, Error, Undo};

/// A plan's file as it was when it was loaded, which is all that [`Plan::apply`] carries out.
#[derive(Clone)]
pub struct Plan(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub plan: dryrun_plan::Plan,
    pub path: PathBuf,
    pub project: Project,
    pub policy: Policy,
    pub environment: Environment,
}

/// One row of a review: a file's net change, a folder's, a command or a tool call. Its strings are
/// safe to print.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its actions, for [`Apply::accept`].
    pub ids: Vec<ActionId>,
    /// Its kind. `None` for a file that ends up as it was.
    pub kind: Option<Kind>,
    /// Its path, the start of its command, or its tool's name.
    pub subject: String,
    /// One line to put beside a tick box.
    pub summary: String,
    /// The hunks of its diff.
    pub diff: Option<String>,
    /// All of a command, a tool's input, or git's commits.
    pub text: Option<String>,
    /// A tool call's arguments, as the agent gave them.
    pub input: Option<Arc<Value>>,
    /// The agent's reasons.
    pub reasons: Vec<String>,
    /// Why it deserves a look.
    pub warnings: Vec<String>,
    /// Whether all of it is applied.
    pub applied: bool,
}

/// Something that deserves a look before the rest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Concern {
    /// What it is about.
    pub topic: Topic,
    /// The same for people.
    pub headline: &'static str,
    /// Each case, on one line.
    pub instances: Vec<String>,
}

/// The forms of `dryrun show`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Form {
    /// Plain text, with diffs.
    Text,
    /// One line for each change.
    Stat,
    /// One JSON object.
    Json,
    /// The changes to files, for `git apply`.
    Patch,
    /// A comment for a pull request, without secrets.
    Markdown,
    /// One page, without secrets.
    Html,
}

impl Plan {
    /// Reads a plan's file or exported folder, for the project that it was made in.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path.as_ref(), None, Environment::from_process())
    }

    /// The same for another checkout of that project, or in another environment.
    pub fn load_with(
        path: &Path,
        project: Option<&Path>,
        environment: Environment,
    ) -> Result<Self, Error> {
        let path = Export::find(&Disk, path).map_or(path.into(), |export| export.plan());
        let (plan, state) = (dryrun_plan::Plan::load(&path)?, environment.state()?);
        let project = match project {
            Some(folder) => state.project_from(&folder.canonicalize()?),
            None => state.project(&plan.header.project),
        };
        let (path, policy) = (path.canonicalize()?, Policy::load(&project.root, &environment)?);
        Ok(Self(Arc::new(Loaded { plan, path, project, policy, environment })))
    }

    /// The files of the plans that the state folder has for `project`, the newest first.
    pub fn paths_in(project: impl AsRef<Path>) -> Result<Vec<PathBuf>, Error> {
        let state = Environment::from_process().state()?;
        let plans = state.project_from(&project.as_ref().canonicalize()?).plans()?;
        Ok(plans.into_iter().map(|plan| plan.path).collect())
    }

    /// Its short id.
    pub fn id(&self) -> &str {
        &self.0.plan.header.id
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The root of the checkout that it is applied to.
    pub fn project(&self) -> &Path {
        &self.0.project.root
    }

    /// A hash of all its actions, for [`Apply::expect`].
    pub fn digest(&self) -> String {
        self.0.plan.digest().to_string()
    }

    /// Whether it still takes calls. The first apply ends that.
    pub fn is_open(&self) -> bool {
        self.0.plan.sealed.is_none()
    }

    /// What it would change, in the order of `dryrun show`.
    pub fn changes(&self) -> Result<Vec<Change>, Error> {
        Ok(changes(&self.sheet()?))
    }

    /// What deserves a look, the gravest first.
    pub fn concerns(&self) -> Result<Vec<Concern>, Error> {
        Ok(concerns(&self.sheet()?))
    }

    /// Both of those, for the price of one.
    pub fn review(&self) -> Result<(Vec<Change>, Vec<Concern>), Error> {
        self.sheet().map(|sheet| (changes(&sheet), concerns(&sheet)))
    }

    /// The plan in one of the forms of `dryrun show`. Only a patch can be anything but UTF-8.
    pub fn show(&self, form: Form) -> Result<Vec<u8>, Error> {
        use std::io::Write;
        let (sheet, mut out) = (self.sheet()?, Vec::new());
        match form {
            Form::Json => _ = forms::json(&sheet, self.path(), &mut out)?,
            Form::Patch => _ = forms::patch(&sheet, &mut out)?,
            Form::Markdown => out = forms::markdown(&sheet, Secrets::LeftOut).into(),
            Form::Html => forms::html(&sheet, Secrets::LeftOut, &mut out)?,
            Form::Text | Form::Stat => {
                let detail = if form == Form::Stat { Detail::Stat } else { Detail::Full };
                forms::text::plan(&sheet, detail, &mut |paragraph| {
                    paragraph.lines(None).iter().try_for_each(|line| writeln!(out, "{line}"))
                })?;
            }
        }
        Ok(out)
    }

    /// Sets up an apply of all of it.
    pub fn apply(&self) -> Apply {
        Apply::new(self.clone())
    }

    /// Sets up an undo of its last apply that is not undone yet.
    pub fn undo(&self) -> Undo {
        Undo::new(self.clone())
    }

    /// Removes its file. What was applied stays, and `dryrun undo` can still take that back.
    pub fn discard(self) -> Result<(), Error> {
        self.ensure_finished()?;
        let mut runs = unfinished(&Disk, &self.0.project)?.into_iter();
        if runs.any(|it| it.header.plan == self.id() && it.standing().ending.is_none()) {
            return Err(Refusal::Busy.into());
        }
        Ok(record::discard(self.path())?)
    }

    pub(crate) fn ensure_finished(&self) -> Result<(), Error> {
        if self.0.project.is_rehearsing(self.id()) { Err(Error::Rehearsing) } else { Ok(()) }
    }

    fn sheet(&self) -> Result<Sheet<'_>, Error> {
        let Loaded { plan, path, project, policy, .. } = &*self.0;
        let rules = Rules { expected: policy.expected_folders(), secrets: policy.secrets() };
        Ok(Sheet::new(Ports::default(), project, plan, Some(path), &rules)?)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(&self.path()).finish()
    }
}

fn concerns(sheet: &Sheet) -> Vec<Concern> {
    let concerns = sheet.concerns().iter().map(|it| Concern {
        topic: it.topic,
        headline: it.topic.headline(),
        instances: sheet.instances(it, Secrets::Shown),
    });
    concerns.collect()
}

fn changes(sheet: &Sheet) -> Vec<Change> {
    let done = sheet.past.done();
    sheet.rows().iter().map(|row| change(sheet, row, &done)).collect()
}

fn change(sheet: &Sheet, row: &Row, done: &BTreeSet<ActionId>) -> Change {
    let item = sheet.item(row, Secrets::Shown);
    let actions = row.entries().flat_map(|at| sheet.net.entries[at].actions());
    let ids = BTreeSet::from_iter(actions.map(|action| action.id));
    let first = &sheet.net.entries[row.entry].actions()[0];
    let (summary, input) = match &first.change {
        dryrun_plan::Change::Tool { input, .. } => {
            (Visible::line(&first.reason).to_string(), Some(input.clone()))
        }
        _ => (format!("{} {}", item.verb().0, item.subject), None),
    };
    let (diff, text) = match item.body {
        Body::Hunks(hunks) => (Some(hunks.iter().map(ToString::to_string).collect()), item.commits),
        Body::Text(text) => (None, Some(text)),
        Body::None => (None, item.commits.or(first.change.command().map(|it| it.text.clone()))),
    };
    let visible = |text: String| Visible::block(&text).to_string();
    Change {
        applied: ids.is_subset(done),
        ids: ids.into_iter().collect(),
        kind: item.kind,
        subject: item.subject,
        summary,
        diff: diff.map(visible),
        text: text.map(visible),
        input,
        reasons: item.reasons,
        warnings: item.warnings,
    }
}
