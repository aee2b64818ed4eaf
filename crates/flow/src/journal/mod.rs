//! What a run of a flow did, one line per fact: see `docs/formats.md`.

mod event;
mod mark;
mod resume_point;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use dryrun_plan::tree::failed_to;
use dryrun_plan::{Hash, Lines, ReadError, Target, Timestamp, write_line};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

pub use event::{
    Applied, Called, Conflict, Copied, Decided, End, Ending, Event, InBranch, Landed, Ran,
    Refreshed, Skipped, StepEnd, Visit, Visited,
};
pub use mark::Mark;
pub(crate) use resume_point::{BranchPoint, ResumePoint};

use crate::flow::CheckedFlow;

const VERSION: u64 = 2;

/// The record of one run, over all its resumes. It serializes as the list of its lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Journal {
    /// Its first line.
    pub header: Header,
    /// The facts, in the order in which they happened.
    pub events: Vec<Event>,
}

/// The first line of a flow's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The id of the run's one plan, by which the run is known too.
    pub plan: String,
    /// When it started.
    pub started: Timestamp,
    /// The checkout that it works on, as an absolute path.
    pub project: Target,
    /// The flow's digest.
    pub flow: Hash,
    /// The input text.
    pub input: String,
}

#[derive(Serialize)]
struct HeaderLine<'a> {
    dryrun_flow_journal: u64,
    #[serde(flatten)]
    header: &'a Header,
}

impl Journal {
    /// The journal of a run that starts now.
    pub(crate) fn new(flow: &CheckedFlow, input: &str, plan: String, root: &Path) -> Self {
        let (started, project) = (Timestamp::now(), Target::new("".as_ref(), root));
        let header = Header { plan, started, project, flow: flow.digest(), input: input.into() };
        Self { header, events: Vec::new() }
    }

    /// Reads a journal's file. A torn last line does not count.
    pub fn load(path: &Path) -> Result<Self, ReadError> {
        let file = File::open(path).map_err(failed_to("read the journal", path))?;
        Self::read(&mut Lines::new(BufReader::new(file), path))
    }

    pub(crate) fn read(lines: &mut Lines<impl BufRead>) -> Result<Self, ReadError> {
        let header = lines.header("dryrun_flow_journal", VERSION)?;
        let mut events = Vec::new();
        while lines.advance()? {
            events.push(lines.parse()?);
        }
        Ok(Self { header, events })
    }

    /// Writes it as its file has it.
    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        write_line(out, &self.header_line())?;
        self.events.iter().try_for_each(|event| write_line(out, event))
    }

    /// How the run stopped, unless it is under way or was cut off.
    pub fn end(&self) -> Option<&End> {
        let last = self.events.iter().rfind(|it| !matches!(it, Event::Refreshed(_)));
        if let Some(Event::End(end)) = last { Some(end) } else { None }
    }

    /// Each visit to a step, with the events that follow its `begin`.
    pub(crate) fn visits(&self) -> impl Iterator<Item = (&Visit, &[Event])> {
        let chunks = self.events.chunk_by(|_, next| !matches!(next, Event::Begin(_)));
        chunks.filter_map(|chunk| match chunk {
            [Event::Begin(visit), events @ ..] => Some((visit, events)),
            _ => None,
        })
    }

    /// That of the branch `id` alone, from where it last started afresh.
    pub(crate) fn of_branch(&self, id: &str) -> Self {
        let facts = self.events.iter().filter_map(|event| match event {
            Event::Branch(it) if it.id == id => Some(&*it.fact),
            _ => None,
        });
        let mut events = Vec::from_iter(facts.cloned());
        let first = Event::Begin(Visit { step: id.into(), attempt: 1 });
        events.drain(..events.iter().rposition(|it| *it == first).unwrap_or(0));
        Self { header: self.header.clone(), events }
    }

    fn header_line(&self) -> HeaderLine<'_> {
        HeaderLine { dryrun_flow_journal: VERSION, header: &self.header }
    }
}

impl Serialize for Journal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut lines = serializer.serialize_seq(Some(1 + self.events.len()))?;
        lines.serialize_element(&self.header_line())?;
        self.events.iter().try_for_each(|event| lines.serialize_element(event))?;
        lines.end()
    }
}

/// A run cannot be resumed, and nothing was done.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The journal cannot be read.
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    /// The flow has other steps than the journal's.
    #[error("the flow has changed since this run started")]
    FlowChanged,
    /// The run was started with another input text.
    #[error("this run was started with another input")]
    InputChanged,
    /// The run worked on another checkout.
    #[error("this run worked on another project, {0}")]
    WrongProject(Target),
    /// No run of this flow could have written the fact with this number, counted from 1.
    #[error("fact {0} of the journal cannot follow those before it")]
    OutOfOrder(usize),
    /// The run came to its end.
    #[error("this run is done, and has nothing left to resume")]
    Done,
    /// The plan is not what the finished steps left.
    #[error("the plan is no longer as the run left it")]
    PlanChanged,
    /// The plan was applied ahead of the flow's commit.
    #[error("the plan has been applied outside the flow")]
    PlanSealed,
    /// Another process is at work on this run.
    #[error("this run is still under way")]
    Running,
}
