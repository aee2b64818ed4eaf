//! Running a command on what a review accepts of a plan. All that it writes is thrown away.
//!
//! The view gets the actions that an apply would carry out, by the same choice.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use dryrun_engine::{Environment, Policy};
use dryrun_plan::apply::{self, Apply, Past, Ports, Refusal, stale_already};
use dryrun_plan::git::Repository;
use dryrun_plan::journal::Skip;
use dryrun_plan::review::ReviewFile;
use dryrun_plan::tree::{Disk, Tree, TreeMut};
use dryrun_plan::{ActionId, Change, Header, Kind, Plan, Project, Selection, Selector};
use dryrun_proxy::{Grant, Proxy};
use dryrun_view::{Inside, Spec, View};

use crate::changes::git_in;
use crate::layout::Layout;
use crate::{Error, Options, exit_code, is_inside, on_first_view, replay, session};

/// The argument that makes this program, in a view, wait until that is ready, and then become the command.
pub(crate) const WAIT_FIRST: &str = "wait-and-run";

/// What a trial's view shows of its plan.
#[derive(Debug, Default)]
pub struct Shown {
    /// The line that the view starts with, if any.
    pub greeting: Option<String>,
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
    before: impl FnOnce(Shown),
) -> Result<Trial, Error> {
    if is_inside() {
        return Err(Error::Nested);
    }
    let (plan, mut shown) = choose(project, path, through)?;
    let policy = Policy::load(&project.root, environment)?;
    let (_folder, layout, view, proxy) = on_first_view(environment, options, None, |kind| {
        let folder = Scratch::new(project)?;
        let layout = Layout::new(environment, project, &folder.path, (kind, options))?;
        replay::all(&plan, &layout)?;
        let inside = layout.site.inside();
        let proxy = Proxy::new(policy.readable_hosts(), &inside.level())?;
        let mut spec = Spec { keeps_changes: false, ..layout.spec(options) };
        // The view would say it while `before` speaks, on the same stream.
        shown.greeting = spec.greeting.take();
        spec.command.splice(..0, [inside.program().into(), WAIT_FIRST.into()]);
        (spec.inner_files, spec.publishes_ports) = (proxy.files(), !options.network);
        let view = layout.start(&spec)?;
        Ok((folder, layout, view, proxy))
    })?;

    let network = view.network();
    let proxy =
        proxy.serve(network.listener().try_clone()?, move |peer| network.program_at(peer))?;
    let text = options.command.join(" ".as_ref());
    let grant = Grant::new(&text.to_string_lossy(), false);
    let variables = if options.network { Vec::new() } else { proxy.admit(grant, false).1 };
    let status = thread::scope(|scope| {
        let waiter = scope.spawn(|| view.wait());
        let started = complete(&plan, &layout, &*view).and_then(|()| {
            before(shown);
            let Some(mut socket) = view.command_listener().incoming().next() else { return Ok(()) };
            socket.write_all(&serde_json::to_vec(&variables)?)
        });
        started.inspect_err(|_| view.stop()).and(waiter.join().expect("waiting does not panic"))
    })?;
    let mut unreached =
        Vec::from_iter(view.network().take_unreached().iter().map(ToString::to_string));
    unreached.extend(
        proxy.take_stopped().into_iter().map(|it| format!("{} with {}", it.host, it.method)),
    );
    Ok(Trial { code: exit_code(status), unreached })
}

/// The plan at `path`, with just the actions that an apply would carry out but for its held calls.
fn choose(project: &Project, path: &Path, through: ActionId) -> Result<(Plan, Shown), Error> {
    let mut plan = Plan::load(path)?;
    plan.truncate(through);
    let review = ReviewFile::beside(path).load()?.filter(|it| !it.is_empty());
    let held =
        plan.actions.iter().filter(|it| matches!(it.change.kind(), Kind::Command | Kind::Tool));
    let mut shown =
        Shown { is_reviewed: review.is_some(), held: held.clone().count(), ..Shown::default() };
    let done = Past::of_plan(&Disk, project, &plan, Some(path))?.done();
    let stale = stale_already(Ports::default(), &project.root, &plan, &done);
    let options = apply::Options {
        review,
        selection: Selection {
            except: Vec::from_iter(Selector::of_ids(stale.keys().copied())),
            without: Vec::from_iter(Selector::of_ids(held.map(|it| it.id))),
            ..Selection::default()
        },
        max_targets: usize::MAX,
        allow_outside: true,
        ..apply::Options::default()
    };
    for action in plan.actions.iter().filter(|it| it.is_undoable()) {
        let why = stale.get(&action.id).map(|why| Skip::Stale(why.clone()));
        shown.skipped.extend(why.map(|why| format!("{} ({why})", action.change.subject())));
    }
    let mut chosen = Plan { actions: Vec::new(), ..plan.clone() };
    match Apply::prepare(Ports::default(), project, &plan, options) {
        Err(Refusal::NothingToApply | Refusal::NothingAccepted) => {}
        Err(refusal) => return Err(io::Error::other(refusal).into()),
        Ok(apply) => {
            let skipped = apply.skipped().filter(|(_, why)| **why != Skip::NotSelected);
            shown
                .skipped
                .extend(skipped.map(|(it, why)| format!("{} ({why})", it.change.subject())));
            chosen.actions.extend(apply.pending().cloned());
        }
    }
    shown.applied = chosen.actions.len();
    // What was built from a source that is left out must not look newer than that.
    if chosen.actions.iter().any(|it| it.is_product()) {
        let ids = HashSet::<ActionId>::from_iter(chosen.actions.iter().map(|it| it.id));
        let left_out = plan.actions.iter().filter(|it| !it.is_ignored && !ids.contains(&it.id));
        let now = dryrun_plan::Timestamp::now().nanoseconds();
        chosen
            .touched
            .extend(left_out.flat_map(|it| it.change.touched()).map(|it| (it.clone(), now)));
    }
    Ok((chosen, shown))
}

/// Gives a view that has the files of `plan` its git work, and the times of the other files.
fn complete(plan: &Plan, layout: &Layout, view: &dyn View) -> io::Result<()> {
    for action in &plan.actions {
        if let (Change::Git(change), Some(folders)) = (&action.change, &layout.git)
            && change.other.is_none()
        {
            let git = git_in(view, layout, &folders.top);
            change.add_objects(&git)?;
            change.carry_out(&Repository::read(&git)?, &git, "dryrun try")?;
        }
    }
    for (target, time) in &plan.touched {
        let path = target.under(layout.root());
        if let Some((Ok(folder), name)) =
            path.parent().map(|it| view.open(it)).zip(path.file_name())
            && Disk.metadata(&folder.join(name))?.is_some_and(|it| it.mtime < *time)
        {
            let _ = Disk.set_mtime(&folder.join(name), Some(*time));
        }
    }
    Ok(())
}

/// The view's first step. It returns only if it has not become the command.
pub(crate) fn wait_and_run(
    inside: &Inside,
    mut arguments: impl Iterator<Item = OsString>,
) -> Option<u8> {
    let program = arguments.next()?;
    let wait = || -> io::Result<Vec<(String, String)>> {
        Ok(serde_json::from_str(&io::read_to_string(UnixStream::connect(
            inside.command_socket(),
        )?)?)?)
    };
    let Ok(variables) = wait() else { return Some(1) };
    let error = Command::new(&program).args(arguments).envs(variables).exec();
    eprintln!("Error: cannot run {program:?}: {error}");
    Some(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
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
