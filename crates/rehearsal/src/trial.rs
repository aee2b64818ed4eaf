//! Running a command on what a review accepts of a plan. All that it writes is thrown away.
//!
//! The view's first step is a real apply, so the command sees just what a real one would leave.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use dryrun_engine::{Environment, Policy};
use dryrun_plan::apply::{self, Apply, Ports, Refusal};
use dryrun_plan::journal::Skip;
use dryrun_plan::review::ReviewFile;
use dryrun_plan::{ActionId, Header, Kind, Plan, Project, Selection, Selector};
use dryrun_proxy::{Grant, Proxy};
use dryrun_view::{COMMAND_SOCKET, LEVEL, PROGRAM, View};
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::{Error, Options, exit_code, is_inside, session};

/// The argument that makes this program, in a view, that first step.
pub(crate) const APPLY_FIRST: &str = "apply-and-run";

/// What a trial's view shows of its plan.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Shown {
    /// How many actions are carried out in it.
    pub applied: usize,
    /// Whether a review has chosen them.
    pub is_reviewed: bool,
    /// How many commands and tool calls the plan has. None of them is made.
    pub held: usize,
    /// Each action that an apply would skip, with why.
    pub skipped: Vec<String>,
}

/// How a trial went.
#[derive(Debug)]
pub struct Trial {
    /// The command's exit code.
    pub code: u8,
    /// What it has tried to reach, and could not.
    pub unreached: Vec<String>,
}

/// Runs the command of `options` on a view of the plan at `path`, up to its action `through`.
/// `before` hears what that view shows, before the command starts.
pub fn try_plan(
    environment: &Environment,
    project: &Project,
    (path, through): (&Path, ActionId),
    options: &Options,
    before: impl FnOnce(Shown) + Send,
) -> Result<Trial, Error> {
    if is_inside() {
        return Err(Error::Nested);
    }
    let folder = Scratch::new(project)?;
    let layout = Layout::new(environment, project, &folder.path)?;
    let proxy =
        Proxy::new(Policy::load(&project.root, environment)?.readable_hosts(), LEVEL.as_ref())?;
    let mut spec = layout.spec_with_state(options, folder.path.join("state"));
    spec.command.splice(
        ..0,
        [
            PROGRAM.into(),
            APPLY_FIRST.into(),
            path.into(),
            through.to_string().into(),
            project.root.clone().into(),
        ],
    );
    (spec.inner_files, spec.publishes_ports) = (proxy.files(), !options.network);

    let view = layout.start(&spec, |_| {})?;
    let network = Arc::clone(view.network());
    let proxy =
        proxy.serve(network.listener().try_clone()?, move |peer| network.program_at(peer))?;
    let text = options.command.join(" ".as_ref());
    let grant = Grant::new(&text.to_string_lossy(), false);
    let variables = if options.network { Vec::new() } else { proxy.admit(grant, false).1 };
    let (status, applied) = thread::scope(|scope| {
        let first_step = scope.spawn(|| hear_first_step(&view, &variables, before));
        (view.wait(), first_step.join().expect("it does not panic"))
    });
    applied?;
    let mut unreached =
        Vec::from_iter(view.network().take_unreached().iter().map(ToString::to_string));
    unreached.extend(
        proxy.take_stopped().into_iter().map(|it| format!("{} with {}", it.host, it.method)),
    );
    Ok(Trial { code: exit_code(status?), unreached })
}

fn hear_first_step(
    view: &View,
    variables: &[(String, String)],
    before: impl FnOnce(Shown),
) -> io::Result<()> {
    let (mut socket, _) = view.command_listener().accept()?;
    let mut line = String::new();
    BufReader::new(&socket).read_line(&mut line)?;
    before(serde_json::from_str::<Result<Shown, String>>(&line)?.map_err(io::Error::other)?);
    socket.write_all(&serde_json::to_vec(variables)?)
}

/// The first step. It returns only if it has not become the command.
pub(crate) fn apply_and_run(mut arguments: impl Iterator<Item = OsString>) -> Option<u8> {
    let (plan, through) = (arguments.next()?, arguments.next()?.to_str()?.parse().ok()?);
    let (root, program) = (arguments.next()?, arguments.next()?);
    let shown =
        apply_in_view(plan.as_ref(), through, root.as_ref()).map_err(|error| error.to_string());
    let tell = || -> io::Result<Vec<(String, String)>> {
        let mut socket = UnixStream::connect(COMMAND_SOCKET)?;
        dryrun_plan::write_line(&mut socket, &shown)?;
        Ok(serde_json::from_str(&io::read_to_string(socket)?)?)
    };
    let Ok(variables) = tell() else { return Some(1) };
    let error = Command::new(&program).args(arguments).envs(variables).exec();
    eprintln!("Error: cannot run {program:?}: {error}");
    Some(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

fn apply_in_view(
    path: &Path,
    through: ActionId,
    root: &Path,
) -> Result<Shown, Box<dyn std::error::Error>> {
    let (mut plan, project) =
        (Plan::load(path)?, Environment::from_process().state()?.project(root));
    plan.truncate(through);
    let review = ReviewFile::beside(path).load()?.filter(|it| !it.is_empty());
    let held =
        plan.actions.iter().filter(|it| matches!(it.change.kind(), Kind::Command | Kind::Tool));
    let mut shown =
        Shown { is_reviewed: review.is_some(), held: held.clone().count(), ..Shown::default() };
    let options = apply::Options {
        review,
        selection: Selection {
            without: Vec::from_iter(Selector::of_ids(held.map(|it| it.id))),
            ..Selection::default()
        },
        max_targets: usize::MAX,
        allow_outside: true,
        ..apply::Options::default()
    };
    let report = match Apply::prepare(Ports::default(), &project, &plan, options) {
        Err(Refusal::NothingToApply | Refusal::NothingAccepted) => return Ok(shown),
        apply => apply?.run(&mut |_| {})?,
    };
    if let Some(failure) = report.failure {
        let subject = failure.action.map(|it| it.change.subject() + ": ").unwrap_or_default();
        return Err(
            format!("the plan cannot be carried out in a view: {subject}{}", failure.why).into()
        );
    }
    let skipped = report.skipped.iter().filter(|(_, why)| *why != Skip::NotSelected);
    shown.skipped =
        skipped.map(|(action, why)| format!("{} ({why})", action.change.subject())).collect();
    Ok(Shown { applied: report.done.len(), ..shown })
}

/// A trial's own folder in the project's store.
struct Scratch {
    path: PathBuf,
    _lock: fs::File,
}

impl Scratch {
    /// Also removes those of trials that were killed.
    fn new(project: &Project) -> io::Result<Self> {
        let all = project.store.join("trials");
        DirBuilder::new().recursive(true).mode(0o700).create(&all)?;
        // Another trial must not find this one's folder before it is locked.
        let turn = fs::File::open(&all)?;
        turn.lock()?;
        for left in fs::read_dir(&all)?.flatten().map(|it| it.path()) {
            if let Ok(Some(_lock)) = session::lock(&left) {
                dryrun_view::remove_store(&left)?;
            }
        }
        let path = all.canonicalize()?.join(Header::random_id());
        fs::create_dir(&path)?;
        Ok(Self { _lock: session::lock(&path)?.ok_or(io::ErrorKind::WouldBlock)?, path })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = dryrun_view::remove_store(&self.path);
    }
}
