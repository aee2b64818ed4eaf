//! The shape in which answers are written.

use dryrun_plan::{Change, Mode, Target};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::journal::Ran;
use crate::scripted::files::Files;

#[derive(Serialize)]
pub(super) struct Answers<'a> {
    pub project: String,
    pub umask: Option<Mode>,
    pub tree: Files,
    #[serde(serialize_with = "in_order")]
    pub step: Vec<(&'a str, Vec<Answer>)>,
    pub expect: Expect<'a>,
}

#[derive(Default, Serialize)]
pub(super) struct Answer {
    /// Whether it says just what a commit without an answer does.
    #[serde(skip)]
    pub is_needless: bool,
    pub fails: Option<String>,
    pub cancelled: Option<bool>,
    pub exit: Option<u8>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(skip_serializing_if = "Files::is_empty")]
    pub writes: Files,
    /// In a branch, the answer for the check that follows.
    pub check: Option<Box<Answer>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reject: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    pub rest: Option<&'static str>,
    #[serde(skip_serializing_if = "Files::is_empty")]
    pub meanwhile: Files,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Held>,
}

#[derive(Serialize)]
pub(super) struct Call {
    pub tool: String,
    pub folder: Option<Target>,
    pub mcp: Option<String>,
    pub verdict: String,
    pub input: Input,
    pub writes: Option<Files>,
}

/// A call's input: a table, or JSON text where it has what TOML lacks.
#[derive(Serialize)]
pub(super) struct Input(Value);

#[derive(Serialize)]
pub(super) struct Expect<'a> {
    pub end: &'static str,
    pub at: Option<&'a str>,
    pub plan: ExpectedPlan,
}

#[derive(Serialize)]
pub(super) struct ExpectedPlan {
    pub files: Files,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Held>,
}

/// A held command or tool call, in the expected plan or with its result.
#[derive(Default, Serialize)]
pub(super) struct Held {
    command: Option<String>,
    folder: Option<Target>,
    tool: Option<String>,
    input: Option<Input>,
    exit: Option<u8>,
    output: Option<String>,
}

impl Input {
    pub fn of(input: &Value) -> Self {
        let fits = toml::Table::try_from(input).is_ok();
        Self(if fits { input.clone() } else { input.to_string().into() })
    }
}

impl Held {
    pub fn of(change: &Change) -> Option<Self> {
        match change {
            Change::Command(command) => Some(Self {
                command: Some(command.text.clone()),
                folder: Some(command.folder.clone()).filter(|folder| !folder.is_root()),
                ..Self::default()
            }),
            Change::Tool { name, input, .. } => Some(Self {
                tool: Some(name.clone()),
                input: Some(Input::of(input)),
                ..Self::default()
            }),
            _ => None,
        }
    }

    pub fn result(ran: &Ran) -> Self {
        match ran.clone() {
            Ran::Command { command, exit, output } => {
                let output = Some(output).filter(|output| !output.is_empty());
                Self { command: Some(command), exit: Some(exit), output, ..Self::default() }
            }
            Ran::Tool { tool, ok } => {
                Self { tool: Some(tool), exit: Some((!ok).into()), ..Self::default() }
            }
        }
    }
}

fn in_order<S: Serializer>(
    steps: &[(&str, Vec<Answer>)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(steps.iter().map(|(id, answers)| (id, answers)))
}
