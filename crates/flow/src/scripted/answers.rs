//! The answers to a flow: see `docs/flows.md`.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use dryrun_clients::Client;
use dryrun_engine::{Call, Policy, Verdict};
use dryrun_plan::project::POLICY_FILE;
use dryrun_plan::review::Choice;
use dryrun_plan::text::count;
use dryrun_plan::tree::{Memory, Tree};
use dryrun_plan::{McpTool, Mode};
use serde_json::Value;
use toml::de::DeValue;

use super::expect::Expected;
use super::files::{self, Files};
use crate::document::{self, Item, Table};
use crate::fault::{Faults, one_of, suggest};
use crate::flow::{Agent, Branch, CheckedFlow, Step, StepKind};

/// Where the project is, unless the answers say.
const ROOT: &str = "/project";

/// Answers that fit their flow.
pub(super) struct Answers {
    pub root: PathBuf,
    pub tree: Memory,
    pub policy: Policy,
    /// By a step's id, and then by attempt.
    pub steps: HashMap<String, Vec<Answer>>,
    pub expected: Expected,
}

/// What happens at one visit. Each kind of step has only some of these.
#[derive(Default)]
pub(super) struct Answer {
    /// Why the step cannot be done at all.
    pub fails: Option<String>,
    /// Whether its branch was still at work when another failed.
    pub is_cancelled: bool,
    pub exit: u8,
    pub output: String,
    pub calls: Vec<ScriptedCall>,
    /// What a rehearsed agent changes apart from its calls.
    pub writes: Files,
    /// What a reviewer chooses, and on what. `None` stands for all that is left.
    pub choices: Vec<(Choice, Option<String>)>,
    /// What changes between planning and commit.
    pub meanwhile: Files,
    pub held: Vec<HeldResult>,
}

pub(super) struct ScriptedCall {
    pub call: Call,
    /// The verdict that is expected.
    pub verdict: Option<Verdict>,
    /// What it changes if it runs in a view.
    pub writes: Option<Files>,
}

/// How a held command or tool call goes.
pub(super) struct HeldResult {
    /// The command, or the tool as `SERVER/TOOL`.
    pub what: String,
    pub exit: u8,
    pub output: String,
    pub writes: Files,
}

impl Answers {
    /// Without a `policy`, the tree's own counts.
    pub fn read(flow: &CheckedFlow, text: &str, policy: Option<Policy>) -> Result<Self, Faults> {
        document::read(text, |top| {
            let root = top.get("project").and_then(root).unwrap_or_else(|| ROOT.into());
            let umask = top.get("umask").and_then(files::mode).unwrap_or(Mode(0o022));
            let (tree, listed) = (Memory::with_umask(umask.0), top.get("tree"));
            Files::folder().put_in(&tree, &root);
            Files::read(listed).put_in(&tree, &root);

            let mut steps = HashMap::new();
            for item in top.get("step").into_iter().flat_map(Item::entries) {
                if let Some(branch) = flow.branches().find(|it| it.id == item.key.trim()) {
                    steps.extend(branch_attempts(branch, item, &root));
                } else if let Some(at) = step(flow, item.key, item, flow.branches()) {
                    let step = &flow.steps()[at];
                    let answers = attempts(flow, at, item, |table| answer(table, step, &root));
                    steps.insert(step.id.clone(), answers);
                }
            }
            let expected = Expected::read(top.get("expect"), flow, &tree, &root);
            let policy = policy.or_else(|| own_policy(listed?, &tree, &root)).unwrap_or_default();
            Self { root, tree, policy, steps, expected }
        })
    }
}

/// The position of the step `id`, which `item` names. One of `others` may have been meant too.
pub(super) fn step<'f>(
    flow: &'f CheckedFlow,
    id: &str,
    item: Item,
    others: impl IntoIterator<Item = &'f Branch>,
) -> Option<usize> {
    let at = flow.position(id.trim());
    if at.is_none() {
        let ids = flow.steps().iter().map(|step| &*step.id);
        let suggestion = suggest(id, ids.chain(others.into_iter().map(|it| &*it.id)));
        item.place.fault_with(format!("the flow has no step `{id}`"), suggestion);
    }
    at
}

fn root(item: Item) -> Option<PathBuf> {
    let path = Path::new(item.words()?);
    if path.is_relative()
        || path.parent().is_none()
        || path.components().any(|it| it == Component::ParentDir)
    {
        item.place.fault(format!("`project` takes a folder's absolute path, such as {ROOT}"));
        return None;
    }
    Some(path.components().collect())
}

fn own_policy(listed: Item, tree: &Memory, root: &Path) -> Option<Policy> {
    let text = tree.read(&root.join(POLICY_FILE)).ok()?;
    let entry = listed.entries().into_iter().find(|it| it.key.trim().ends_with(POLICY_FILE));
    let policy = Policy::parse(&String::from_utf8_lossy(&text));
    policy.map_err(|error| entry.unwrap_or(listed).place.fault(error.to_string())).ok()
}

fn attempts<T>(
    flow: &CheckedFlow,
    at: usize,
    item: Item,
    read: impl Fn(&mut Table) -> T,
) -> Vec<T> {
    let (items, most, step) = (item.each(), flow.attempts(at), &flow.steps()[at]);
    if let StepKind::Branches(branches) = &step.kind {
        let ids = Vec::from_iter(branches.each.iter().map(|it| &*it.id));
        let why = format!("`{}` is answered by its branches", step.id);
        item.place.fault_with(why, format!("expected {}", one_of(&ids)));
        return Vec::new();
    }
    if let Some(extra) = items.get(most) {
        let (answers, attempts) = (count(items.len(), "answer"), count(most, "attempt"));
        extra.place.fault(format!("`{}` has {answers}, and gets at most {attempts}", step.id));
    }
    items.into_iter().filter_map(|item| item.table(|table| read(table))).collect()
}

/// The answers for each of its steps. That for an attempt at its check is part of the agent's.
fn branch_attempts(branch: &Branch, item: Item, root: &Path) -> Vec<(String, Vec<Answer>)> {
    let steps = branch.flow.steps();
    let both = attempts(&branch.flow, 0, item, |table| {
        let is_cancelled = table.get("cancelled").and_then(Item::flag).unwrap_or(false);
        let check = |step| table.get("check")?.table(|table| answer(table, step, root));
        let check = steps.get(1).and_then(check);
        (Answer { is_cancelled, ..answer(table, &steps[0], root) }, check)
    });
    let (turns, checks): (_, Vec<_>) = both.into_iter().unzip();
    let checks = checks.into_iter().map_while(|it| it).collect();
    steps.iter().map(|step| step.id.clone()).zip([turns, checks]).collect()
}

fn answer(table: &mut Table, step: &Step, root: &Path) -> Answer {
    let answer = match &step.kind {
        StepKind::Agent(agent) => turn(table, agent, root),
        StepKind::Check(_) => check(table),
        StepKind::Ask(_) => review(table),
        StepKind::Commit(_) => commit(table),
        StepKind::Branches(_) => Answer::default(),
    };
    Answer { fails: table.get("fails").and_then(Item::words).map(Into::into), ..answer }
}

fn turn(table: &mut Table, agent: &Agent, root: &Path) -> Answer {
    let calls = table.get("calls").into_iter().flat_map(Item::each);
    let calls = calls.filter_map(|item| item.table(|table| call(table, agent, root))?).collect();
    Answer { calls, writes: writes(table, agent).unwrap_or_default(), ..check(table) }
}

fn call(table: &mut Table, agent: &Agent, root: &Path) -> Option<ScriptedCall> {
    let tool = table.require("tool").and_then(Item::words);
    let input = table.require("input").and_then(input);
    let folder = table.get("folder").and_then(|item| files::path(item.words()?, item));
    let verdicts =
        [("read", Verdict::Read), ("write", Verdict::Write), ("opaque", Verdict::Opaque)];
    let verdict = table.get("verdict").and_then(|item| item.choice(&verdicts));
    let (client, writes) = (agent.client.unwrap_or_default(), writes(table, agent));
    let mcp = table.get("mcp").and_then(|item| mcp_tool(item, client));

    let folder = folder.map_or(root.into(), |folder| folder.under(root));
    let call = Call { mcp, is_off_disk: true, ..Call::new(client.protocol(), tool?, input?) };
    let call = call.in_folder(folder);
    Some(ScriptedCall { call, verdict, writes })
}

/// A call's input. TOML has no null, so it can be given as JSON text too.
pub(super) fn input(item: Item) -> Option<Value> {
    match item.value {
        DeValue::Table(_) => item.json(),
        DeValue::String(text) if let Ok(json @ Value::Object(_)) = serde_json::from_str(text) => {
            Some(json)
        }
        _ => item.wrong("a table or the text of a JSON object"),
    }
}

fn mcp_tool(item: Item, client: Client) -> Option<McpTool> {
    let Some((server, tool)) = item.words()?.split_once('/') else {
        item.place.fault("`mcp` takes a server and its tool, as `SERVER/TOOL`");
        return None;
    };
    Some(McpTool::new(client.name(), server, tool))
}

fn writes(table: &mut Table, agent: &Agent) -> Option<Files> {
    let item = table.get("writes")?;
    if agent.is_held {
        item.place.fault("`writes` is what happens in a view, and this agent is held");
    }
    Some(Files::read(Some(item)))
}

fn check(table: &mut Table) -> Answer {
    Answer {
        exit: table.get("exit").and_then(Item::small_number).unwrap_or(0),
        output: table.get("output").and_then(Item::text).unwrap_or_default().into(),
        ..Answer::default()
    }
}

fn review(table: &mut Table) -> Answer {
    let mut choices = Vec::new();
    for (key, choice) in
        [("accept", Choice::Accept), ("reject", Choice::Reject), ("keep", Choice::Keep)]
    {
        for item in table.get(key).into_iter().flat_map(Item::each) {
            let what = match item.value {
                DeValue::Integer(id) => Some(id.to_string()),
                DeValue::Boolean(_) => {
                    let why = format!("`{key}` takes paths, kinds, commands or ids");
                    item.place.fault_with(why, "`rest = \"accept\"` accepts all that is not named");
                    None
                }
                _ => item.words().map(Into::into),
            };
            choices.extend(what.map(|what| (choice, Some(what))));
        }
    }
    let rest = [("accept", Choice::Accept), ("reject", Choice::Reject)];
    choices.extend(table.get("rest").and_then(|item| item.choice(&rest)).map(|it| (it, None)));
    Answer { choices, ..Answer::default() }
}

fn commit(table: &mut Table) -> Answer {
    let result = |table: &mut Table| {
        let what = match (table.get("command"), table.get("tool")) {
            (Some(what), None) | (None, Some(what)) => what.words(),
            _ => {
                table.place.fault("a result is that of either a `command` or a `tool`");
                None
            }
        };
        let (Answer { exit, output, .. }, writes) =
            (check(table), Files::read(table.get("writes")));
        Some(HeldResult { what: what?.into(), exit, output, writes })
    };
    let held = table.get("held").into_iter().flat_map(Item::each);
    let held = held.filter_map(|item| item.table(result)?).collect();
    Answer { meanwhile: Files::read(table.get("meanwhile")), held, ..Answer::default() }
}
