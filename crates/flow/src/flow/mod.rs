//! A flow: a list of steps that has been checked whole.

mod read;

use std::str::FromStr;

use dryrun_clients::Client;
use dryrun_plan::Hash;
use serde::{Deserialize, Serialize};

use crate::fault::Faults;

/// A flow without faults. It is the only thing that can run, and comes from parsing a flow's TOML.
///
/// ```
/// use dryrun_flow::CheckedFlow;
///
/// let faults = "[[step]]\nid = 'test'\ncheck = 'make'\nretry = 2".parse::<CheckedFlow>().unwrap_err();
/// assert_eq!(faults.0[0].to_string(), "4:1: `retry` has no meaning here; did you mean `retries`?");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CheckedFlow {
    steps: Vec<Step>,
}

/// One `[[step]]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    /// Its name in journals and answers.
    pub id: String,
    /// What it does.
    pub kind: StepKind,
}

/// The kinds of step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// A turn of an agent, which adds to the flow's plan.
    Agent(Agent),
    /// A command that must succeed on a view of the plan so far.
    Check(Check),
    /// A review of the plan, under this question.
    Ask(String),
    /// The apply of the plan and, with a message, a git commit.
    Commit(Option<String>),
    /// Several agents' turns, which all add to the plan.
    Branches(Branches),
}

/// A step with `[[step.branch]]` tables.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Branches {
    /// In the order in which they start and land.
    pub each: Vec<Branch>,
    /// Whether each works on its own copy of the plan. If not, they take turns on the plan itself.
    pub copies: bool,
    /// How many work at the same time, at most.
    pub limit: usize,
    /// Whether the others go on when one fails.
    pub keep_going: bool,
}

/// One `[[step.branch]]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Branch {
    /// Its name in journals and answers.
    pub id: String,
    /// Its agent, as a step of that name, and then its check, if it has one, as `ID.check`.
    pub flow: CheckedFlow,
}

/// An `agent` step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The client that it starts. With none, it is rehearsed as a plain command.
    #[serde(with = "client_name")]
    pub client: Option<Client>,
    /// Whether its writes are held. If not, it is rehearsed.
    pub is_held: bool,
    /// Whether all its commands have the network in a rehearsal.
    pub network: bool,
}

/// A `check` step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The bash text.
    pub command: String,
    /// How many of its failures go back to the agent before it.
    pub retries: u8,
    /// Whether it has the network.
    pub network: bool,
}

impl CheckedFlow {
    /// The steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// A hash of the parsed steps. Comments and layout do not count.
    pub fn digest(&self) -> Hash {
        Hash::of(&serde_json::to_vec(&self.steps).expect("steps always serialize"))
    }

    /// The step with this id, which may be a branch's.
    pub fn step(&self, id: &str) -> Option<&Step> {
        self.all_steps().find(|step| step.id == id)
    }

    /// Its own steps, and then those of its branches.
    pub(crate) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().chain(self.branches().flat_map(|branch| &branch.flow.steps))
    }

    /// Those of all its steps.
    pub(crate) fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.steps.iter().flat_map(|step| match &step.kind {
            StepKind::Branches(branches) => &branches.each[..],
            _ => &[],
        })
    }

    /// The position of the step with this id.
    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.steps.iter().position(|step| step.id == id)
    }

    /// The position of the last agent before the step at `at`.
    pub(crate) fn agent_before(&self, at: usize) -> Option<usize> {
        self.steps[..at].iter().rposition(|step| matches!(step.kind, StepKind::Agent(_)))
    }

    /// How often the step at `at` can be attempted: once, and again for each retry that passes it.
    pub(crate) fn attempts(&self, at: usize) -> usize {
        let retries =
            self.steps.iter().enumerate().skip(at).map(|(later, step)| match &step.kind {
                StepKind::Check(check) if self.agent_before(later) <= Some(at) => {
                    check.retries.into()
                }
                _ => 0,
            });
        1 + retries.sum::<usize>()
    }
}

impl FromStr for CheckedFlow {
    type Err = Faults;

    fn from_str(text: &str) -> Result<Self, Faults> {
        crate::document::read(text, read::steps).map(|steps| Self { steps })
    }
}

mod client_name {
    use serde::{Deserializer, Serializer, de};

    use super::*;

    pub fn serialize<S: Serializer>(client: &Option<Client>, to: S) -> Result<S::Ok, S::Error> {
        client.map(Client::name).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Client>, D::Error> {
        let name = Option::<String>::deserialize(from)?;
        name.map(|name| name.parse()).transpose().map_err(de::Error::custom)
    }
}
