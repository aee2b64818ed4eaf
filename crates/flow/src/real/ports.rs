//! The real ports: the disk, workers, the review's file, MCP servers and git.

use std::cell::OnceCell;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use dryrun_engine::{Environment, Policy};
use dryrun_mcp::Servers;
use dryrun_plan::apply::{Bash, CallError, Options, Past, Shell};
use dryrun_plan::refresh::{self, Clash, Landing};
use dryrun_plan::review::{Review, ReviewFile};
use dryrun_plan::tree::{Disk, TreeMut};
use dryrun_plan::{Header, McpTool, Plan, Project, ReadError, ShellKind, Target, record};
use dryrun_view::remove_store;
use serde_json::Value;

use super::git::{GitBaseline, Repository};
use super::process::{self, Ended, Streams};
use super::threads::side_by_side;
use super::worker::{Job, JobDir};
use super::{Ask, file, report};
use crate::flow::{Agent, Check, CheckedFlow, StepKind};
use crate::journal::{Called, End, Ending, Refusal, Visit};
use crate::stop::Stop;
use crate::walk::{
    BranchWalk, Exit, GitCommit, Halt, Log, Outside, Ports, applies_of, ensure_approved,
};

pub(super) struct Real<'a> {
    pub project: &'a Project,
    /// The plan's id.
    pub id: String,
    pub policy: Policy,
    pub dryrun: PathBuf,
    pub ask: Option<Ask<'a>>,
    pub stop: &'a Stop,
    pub baseline: OnceCell<GitBaseline>,
}

impl Real<'_> {
    /// Finds out before a model is paid whether the checks and the git commit could work.
    pub fn ensure_fit_for(&self, flow: &CheckedFlow) -> Result<(), Halt> {
        let kinds = || flow.all_steps().map(|step| &step.kind);
        if kinds().any(|kind| matches!(kind, StepKind::Commit(Some(_)))) {
            GitBaseline::take(&Repository::of(&self.project.root)?)?
                .save(self.project, &self.id)?;
        }
        if kinds().any(|kind| matches!(kind, StepKind::Check(_))) {
            let nothing = Check { command: "true".into(), retries: 0, network: false };
            self.work(Job::Check(nothing), "", &Stop::default(), &|_| {})?;
        }
        Ok(())
    }

    /// Waits for the workers of a run that was killed, and completes the plan of their rehearsal.
    pub fn recover(&self) -> Result<(), Halt> {
        JobDir::clear_old(&file::folder(self.project), &self.id);
        if dryrun_rehearsal::views(self.project)?.contains(&self.id) {
            self.work(Job::Recover, "", &Stop::default(), &|_| {})?;
        }
        Ok(())
    }

    /// Has `branch` start over.
    pub fn discard_copy(&self, branch: &str) -> Result<(), Halt> {
        self.copy_of(branch)?;
        Ok(remove_store(&self.project.branch(&self.id, branch).store)?)
    }

    /// Frees the view, once nothing can be applied from it any more.
    pub fn tidy_up(mut self, end: &End) {
        if let Some(baseline) = self.baseline.take()
            && let Ok(repository) = Repository::of(&self.project.root)
        {
            let _ = baseline.left_off(&repository).save(self.project, &self.id);
        }
        if end.how == Ending::Done
            && let Ok(plan @ Plan { sealed: Some(_), .. }) = self.plan()
        {
            let _ = dryrun_rehearsal::free_after_apply(self.project, &plan);
        }
    }

    /// Takes note of a person's work in the repository, before this run first changes that.
    fn note_outset(&self, plan: &Plan) -> Result<&GitBaseline, Halt> {
        if let Some(baseline) = self.baseline.get() {
            return Ok(baseline);
        }
        let repository = Repository::of(&self.project.root)?;
        let now = GitBaseline::take(&repository)?;
        let is_applied = !Past::of_plan(&Disk, self.project, plan, None)?.done().is_empty();
        let baseline = match GitBaseline::load(self.project, &self.id)? {
            Some(GitBaseline { branch: Some(branch), .. })
                if Some(&branch) != now.branch.as_ref() =>
            {
                let why = format!("the run was on {branch}, which is no longer checked out");
                return Err(Halt::failed(why));
            }
            Some(earlier) if is_applied => earlier.resumed(now, &repository)?,
            _ => now,
        };
        baseline.save(self.project, &self.id)?;
        Ok(self.baseline.get_or_init(|| baseline))
    }

    /// What makes the ports for a branch's copy, on any thread.
    fn for_branches(&self) -> impl for<'b> Fn(&'b Project, &'b Stop) -> Real<'b> + Sync + use<> {
        let (id, policy, dryrun) = (self.id.clone(), self.policy.clone(), self.dryrun.clone());
        move |project, stop| {
            let (id, policy, dryrun) = (id.clone(), policy.clone(), dryrun.clone());
            Real { project, id, policy, dryrun, ask: None, stop, baseline: OnceCell::new() }
        }
    }

    fn plan_path(&self) -> PathBuf {
        self.project.plan_path(&self.id)
    }

    /// Has a worker do `job`. The exit code is the job's own.
    fn work(
        &self,
        job: Job,
        input: &str,
        stop: &Stop,
        on_call: &dyn Fn(Called),
    ) -> Result<Ended, Halt> {
        let (is_turn, is_held) = (matches!(job, Job::Turn(_)), matches!(job, Job::Command { .. }));
        let job_dir = JobDir::new(&file::make_folder(self.project)?, self.project, &self.id, job)?;
        let mut worker = job_dir.command(&self.dryrun);
        if is_turn {
            // A hook that the user has installed then records where the flow's own does.
            worker.env("AGENT_DRY_RUN_PLAN", self.plan_path());
        }
        let (mut calls, mut line) = (BufReader::new(job_dir.calls()?), Vec::new());
        let mut pass_calls_on = || {
            while calls.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
                serde_json::from_slice(&std::mem::take(&mut line)).into_iter().for_each(on_call);
            }
        };
        let streams = if is_turn { Streams::Apart } else { Streams::Merged };
        let ended = process::run(worker, input, streams, stop, &mut pass_calls_on)
            .map_err(|why| Halt::failed(format!("cannot run {}: {why}", self.dryrun.display())))?;

        let report = job_dir.report();
        if is_turn && report.is_none() {
            self.recover()?;
        }
        match (ended.stopped, report) {
            // A held command that got to its end all the same must not run again.
            (_, Some(Ok(0))) if is_held => Ok(Ended { code: 0, ..ended }),
            // An agent may well exit with 0 when it is asked to end.
            (Some(how), _) => Err(how.into()),
            (None, Some(code)) => Ok(Ended { code: code.map_err(Halt::failed)?, ..ended }),
            (None, None) => Err(Halt::failed(format!(
                "the step's worker exited with code {}: {}",
                ended.code,
                (ended.stdout + &ended.stderr).trim().lines().last().unwrap_or("it said nothing")
            ))),
        }
    }

    fn run_plain(&self, job: Job) -> Result<Exit, Halt> {
        let Ended { code, stdout, .. } = self.work(job, "", self.stop, &|_| {})?;
        Ok(Exit { code, output: stdout, ..Exit::default() })
    }
}

impl Ports for Real<'_> {
    fn project(&self) -> &Project {
        self.project
    }

    fn tree(&self) -> &dyn TreeMut {
        &Disk
    }

    fn plan(&self) -> Result<Plan, Halt> {
        match load_plan(self.project, &self.id)? {
            plan if plan.header.id == self.id => Ok(plan),
            // A hook has moved the sealed plan aside, and started another.
            _ => Err(Refusal::PlanSealed.into()),
        }
    }

    fn turn(
        &self,
        _: &Visit,
        agent: &Agent,
        told: &str,
        on_call: &dyn Fn(Called),
    ) -> Result<Exit, Halt> {
        let ended = self.work(Job::Turn(agent.clone()), told, self.stop, on_call)?;
        let (mut output, usage) = report::read(agent.client, &ended.stdout);
        if ended.code != 0 {
            output = format!("{output}\n{}", ended.stderr).trim().into();
        }
        Ok(Exit { code: ended.code, output, usage })
    }

    fn rewind(&self, plan: &Plan, to: &Plan, is_in_view: bool) -> Result<(), Halt> {
        let copy = file::make_folder(self.project)?.join(format!("{}.unfinished", self.id));
        record::replace(&copy, plan)?;
        // The next turn or check makes the view again, from the plan.
        is_in_view.then(|| dryrun_rehearsal::reset(self.project, &self.id)).transpose()?;
        Ok(put_plan(&self.plan_path(), to)?)
    }

    fn copy(&self, branch: &str, plan: &Plan) -> Result<(), Halt> {
        let own = self.project.branch(&self.id, branch);
        remove_store(&own.store)?;
        file::make_folder(&own)?;
        Ok(put_plan(&own.plan_path(&self.id), plan)?)
    }

    fn copy_of(&self, branch: &str) -> Result<Plan, Halt> {
        let own = self.project.branch(&self.id, branch);
        let ports = self.for_branches()(&own, self.stop);
        ports.recover().and_then(|()| ports.plan())
    }

    fn walk_copies(&self, walks: Vec<BranchWalk>, limit: usize, log: &Log) {
        let (project, id, ports_on) = (self.project, &self.id, self.for_branches());
        side_by_side(walks, limit, &|fact| log.store(fact), |walk, store| {
            let (own, stop) = (project.branch(id, &walk.id), walk.stop.clone());
            walk.run(&ports_on(&own, &stop), store);
        });
    }

    fn land(&self, branch: &str, shared: usize) -> Result<Result<Landing, Vec<Clash>>, Halt> {
        let (project, own) = (self.project, self.project.branch(&self.id, branch));
        let mut copy = load_plan(&own, &self.id)?;
        refresh::take_over(project, &own, &mut copy)?;
        // The copy stays, for `flow save`.
        remove_store(&own.view_folder(&self.id))?;
        let originals = project.originals(&self.id);
        let landing =
            refresh::land((&project.root, &Disk), &self.plan()?, &copy, shared, Some(&originals))?;
        if let Ok(landing) = &landing {
            put_plan(&self.plan_path(), &landing.plan)?;
        }
        Ok(landing)
    }

    fn check(&self, _: &Visit, check: &Check) -> Result<Exit, Halt> {
        self.run_plain(Job::Check(check.clone()))
    }

    fn review(&self, _: &Visit, question: &str, plan: &Plan) -> Result<Review, Halt> {
        let path = self.plan_path();
        let so_far = || ReviewFile::beside(&path).load().map(Option::unwrap_or_default);
        // Whoever has been through it with `dryrun review` is not asked again.
        if let (Some(ask), Err(_)) = (self.ask, ensure_approved(self, plan, so_far()?)) {
            ask(question, &path)?;
        }
        Ok(so_far()?)
    }

    fn prepare_commit<'a>(
        &'a self,
        _: &Visit,
        plan: &'a Plan,
        with_git: bool,
    ) -> Result<(Options, Box<dyn Outside + 'a>), Halt> {
        with_git.then(|| self.note_outset(plan)).transpose()?;
        let path = self.plan_path();
        let review = ReviewFile::beside(&path).load()?;
        let options = Options { plan_file: Some(path), review, ..self.policy.apply_options() };
        let servers = Servers::new(self.project, Environment::from_process()).for_plan(plan);
        Ok((options, Box::new(World { ports: self, servers })))
    }

    fn git_commit(&self, plan: &Plan, message: &str) -> Result<GitCommit, Halt> {
        let applies = applies_of(&Disk, self.project, plan)?;
        let made = self.note_outset(plan).and_then(|baseline| {
            Ok(Repository::of(&self.project.root)?.commit(plan, &applies, baseline, message)?)
        });
        made.map_err(|halt| {
            let why = halt.why.unwrap_or_default();
            Halt::failed(format!("the plan is applied, but not committed: {why}"))
        })
    }
}

/// The automatic plan `id`. It has no file while it is empty.
pub(crate) fn load_plan(project: &Project, id: &str) -> Result<Plan, ReadError> {
    match Plan::load(&project.plan_path(id)) {
        Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => {}
        Err(ReadError::Empty(_)) => {}
        loaded => return loaded,
    }
    Ok(Plan::new(Header::new(id.into(), &project.root, &Disk)))
}

fn put_plan(path: &Path, plan: &Plan) -> io::Result<()> {
    if plan.actions.is_empty() {
        path.exists().then(|| record::discard(path)).transpose().map(drop)
    } else {
        record::replace(path, plan)
    }
}

struct World<'a> {
    ports: &'a Real<'a>,
    servers: Servers<'a>,
}

impl Outside for World<'_> {
    fn run(&self, text: &str, shell: ShellKind, folder: &Path) -> Result<Exit, Halt> {
        let folder = Target::new("".as_ref(), folder);
        self.ports.run_plain(Job::Command { text: text.into(), shell, folder })
    }

    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        Bash.git(folder, arguments, input)
    }

    fn prepare(&self, tool: &McpTool, input: &Value) -> Result<(), String> {
        self.servers.prepare_call(tool, input)
    }

    fn call(&self, tool: &McpTool, input: &Value) -> Result<Result<String, CallError>, Halt> {
        Ok(self.servers.make_call(tool, input))
    }
}
