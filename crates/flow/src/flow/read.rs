//! A flow's file, and the rules on the order of its steps.

use std::collections::HashSet;

use dryrun_clients::Client;
use toml::de::DeValue;

use super::{Agent, Branch, Branches, Check, CheckedFlow, Step, StepKind};
use crate::document::{Item, Place, Table};
use crate::fault::one_of;

const KINDS: [&str; 5] = ["agent", "check", "ask", "commit", "branch"];

/// What people write where they expect the input to be filled in.
const PLACEHOLDERS: [&str; 3] = ["{input}", "{{ input }}", "$INPUT"];

/// As much of a step as could be read, so that a fault in it hides none in the order.
struct Written<'a> {
    place: Place<'a>,
    id: Option<(Place<'a>, &'a str)>,
    /// One of [`KINDS`].
    key: Option<&'a str>,
    kind: Option<StepKind>,
    retries: Option<Place<'a>>,
    /// The ids of its branches.
    branches: Vec<(Place<'a>, &'a str)>,
}

pub(super) fn steps(top: &mut Table) -> Vec<Step> {
    let items = top.require("step");
    if let Some(empty) = items.filter(|items| items.each().is_empty()) {
        empty.place.fault("the flow has no steps");
    }
    let items = items.into_iter().flat_map(Item::each);
    let written: Vec<_> = items.filter_map(|item| item.table(step)).collect();
    check_ids(&written);
    (0..written.len()).for_each(|at| check_order(&written, at));
    written
        .into_iter()
        .filter_map(|it| Some(Step { id: it.id?.1.into(), kind: it.kind? }))
        .collect()
}

fn step<'a>(table: &mut Table<'a>) -> Written<'a> {
    let id = table.require("id").and_then(|item| Some((item.place, id(item)?)));
    let place = table.place;
    let mut step =
        Written { place, id, key: None, kind: None, retries: None, branches: Vec::new() };
    let kinds: Vec<_> = KINDS.into_iter().filter_map(|key| table.get(key)).collect();
    let [item] = kinds[..] else {
        let keys: Vec<_> = kinds.iter().map(|item| item.key).collect();
        match keys[..] {
            [] => table.place.fault(format!("the step needs one of {}", one_of(&KINDS))),
            _ => table.place.fault_with(
                format!("a step is just one of {}", one_of(&keys)),
                "give each its own `[[step]]`",
            ),
        }
        // Whether these belong here depends on the kind.
        for key in ["mode", "client", "network", "retries", "copies", "limit", "keep_going"] {
            _ = table.get(key)
        }
        return step;
    };
    step.key = Some(item.key);
    step.kind = match item.key {
        "agent" => agent(item, table).map(StepKind::Agent),
        "check" => {
            step.retries = retries(table).map(|(place, _)| place);
            check(item, table).map(StepKind::Check)
        }
        "branch" => Some(StepKind::Branches(branches(item, table, &mut step.branches))),
        "ask" => item.words().map(|question| StepKind::Ask(question.into())),
        _ => match item.value {
            DeValue::Boolean(true) => Some(StepKind::Commit(None)),
            DeValue::String(text) if text.trim().eq_ignore_ascii_case("true") => {
                item.place.fault_with(
                    "in quotes, this would be a git commit's message",
                    "write `commit = true`",
                );
                None
            }
            DeValue::String(_) => {
                item.words().map(|message| StepKind::Commit(Some(message.into())))
            }
            _ => item.wrong("true, or a git commit's message"),
        },
    };
    step
}

fn check(item: Item, table: &mut Table) -> Option<Check> {
    let (retries, network) = (retries(table).map_or(0, |it| it.1), network(table).is_some());
    Some(Check { command: item.words()?.into(), retries, network })
}

fn retries<'a>(table: &mut Table<'a>) -> Option<(Place<'a>, u8)> {
    let item = table.get("retries")?;
    item.small_number().filter(|number| *number > 0).map(|number| (item.place, number))
}

fn branches<'a>(
    item: Item<'a>,
    table: &mut Table,
    ids: &mut Vec<(Place<'a>, &'a str)>,
) -> Branches {
    if item.each().is_empty() {
        item.place.fault("the step has no branches");
    }
    let each = item.each().into_iter().filter_map(|it| it.table(|table| branch(table, ids))?);
    let each = Vec::from_iter(each);
    let [copies, keep_going] =
        ["copies", "keep_going"].map(|key| table.get(key).and_then(Item::flag).unwrap_or(false));
    let limit = table.get("limit").and_then(|item| {
        match item.small_number()? {
            0 => item.place.fault("`limit` is how many branches work at once, so at least 1"),
            _ if !copies => item.place.fault_with(
                "without copies, the branches take turns",
                "write `copies = true` to have them work at the same time",
            ),
            limit => return Some(limit.into()),
        }
        None
    });
    Branches { limit: limit.unwrap_or(each.len()), each, copies, keep_going }
}

fn branch<'a>(table: &mut Table<'a>, ids: &mut Vec<(Place<'a>, &'a str)>) -> Option<Branch> {
    let id = table.require("id").and_then(|item| Some((item.place, id(item)?)));
    ids.extend(id);
    let agent = table.require("agent").and_then(|item| agent(item, table));
    for key in ["mode", "client", "network"] {
        _ = table.get(key)
    }
    let command = table.get("check");
    if let (Some((place, _)), None) = (retries(table), command) {
        place.fault("`retries` counts the failures of a `check`, and this branch has none");
    }
    let (check, id) = (command.and_then(|item| check(item, table)), id?.1);
    let mut steps = vec![Step { id: id.into(), kind: StepKind::Agent(agent?) }];
    steps.extend(check.map(|it| Step { id: format!("{id}.check"), kind: StepKind::Check(it) }));
    Some(Branch { id: id.into(), flow: CheckedFlow { steps } })
}

fn id<'a>(item: Item<'a>) -> Option<&'a str> {
    let id = item.words()?;
    if !id.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        item.place
            .fault_with(format!("`{id}` cannot be an id"), "use letters, digits, `-` and `_`");
    }
    Some(id)
}

fn agent(item: Item, table: &mut Table) -> Option<Agent> {
    let clients = Client::ALL.map(|client| (client.name(), client));
    let named = table.get("client").map(|item| item.choice(&clients));
    let mode = table.get("mode");
    let is_held = mode.and_then(|mode| mode.choice(&[("rehearse", false), ("hold", true)]));
    let network = network(table);

    let command = command(item)?;
    let known = || dryrun_rehearsal::Agent::of(command[0].as_ref()).map(|agent| agent.0);
    let client = named.unwrap_or_else(known);
    if let (Some(mode), Some(true), None, None) = (mode, is_held, named, client) {
        mode.place.fault_with(
            format!("`{}` is no known client, so its writes could not be held", command[0]),
            "name the one that it starts with `client`, or rehearse it",
        );
    }
    if let (Some(place), Some(true)) = (network, is_held) {
        place.fault("`network` is for a rehearsal, and this agent is held");
    }
    let is_held = is_held.unwrap_or(!cfg!(target_os = "linux") && client.is_some());
    Some(Agent { command, client, is_held, network: network.is_some() })
}

fn command(item: Item) -> Option<Vec<String>> {
    if let Some(words) = item.value.as_str().and_then(|line| shell_words::split(line).ok()) {
        let why = "`agent` takes a list of a program and its arguments, not a string";
        item.place.fault_with(why, format!("write {words:?}"));
        return None;
    }
    let argument = |word: Item| {
        let text = word.text()?;
        if let Some(placeholder) = PLACEHOLDERS.iter().find(|it| text.contains(**it)) {
            word.place.fault_with(
                format!("`{placeholder}` would not be filled in"),
                "the agent gets the input on its standard input",
            );
        } else if text.contains('\0') {
            word.place.fault("an argument cannot hold a NUL character");
        }
        Some(text.to_owned())
    };
    let words = item.each();
    let Some((program, arguments)) = words.split_first() else {
        item.place.fault("`agent` names no program");
        return None;
    };
    let program = program.words().map(String::from);
    let arguments: Vec<_> = arguments.iter().copied().filter_map(argument).collect();
    Some([program?].into_iter().chain(arguments).collect())
}

/// Where the step asks for the network, if it does.
fn network<'a>(table: &mut Table<'a>) -> Option<Place<'a>> {
    table.get("network").filter(|item| item.flag() == Some(true)).map(|item| item.place)
}

fn check_ids(steps: &[Written]) {
    let (mut seen, mut folders) = (HashSet::new(), HashSet::new());
    for step in steps {
        if let Some((place, id)) = step.id.filter(|(_, id)| !seen.insert(*id)) {
            place.fault(format!("an earlier step has the id `{id}` too"));
        }
        for (place, id) in &step.branches {
            // Each names a folder, and some disks ignore the case of letters.
            if !seen.insert(id) || !folders.insert(id.to_lowercase()) {
                place.fault(format!("an earlier step or branch has the id `{id}` too"));
            }
        }
    }
}

fn check_order(steps: &[Written], at: usize) {
    let (before, step, after) = (&steps[..at], &steps[at], &steps[at + 1..]);
    let has = |steps: &[Written], key| steps.iter().any(|step| step.key == Some(key));
    // A step of no known kind may be meant as the agent.
    let last_agent =
        before.iter().rposition(|step| matches!(step.key, Some("agent" | "branch") | None));
    let is_reviewed = has(&before[last_agent.unwrap_or(0)..], "ask");

    if has(before, "commit") {
        step.place.fault("no step can follow the commit, which seals the flow's one plan");
    }
    match (step.retries, last_agent) {
        (Some(place), None) => place.fault("there is no agent before this check to go back to"),
        (Some(place), Some(at)) if before[at].key == Some("branch") => place.fault_with(
            "a retry goes back to one agent, and branches come before this check",
            "give them their own `check`, or put an agent in between",
        ),
        (Some(place), _) if is_reviewed => place.fault_with(
            "a retry would change the plan after its review",
            "move the check ahead of the `ask`",
        ),
        _ => {}
    }
    match step.key {
        Some(key @ ("ask" | "commit")) if last_agent.is_none() => {
            step.place.fault(format!("no agent comes before this `{key}`, so there is no plan yet"))
        }
        Some("ask") if is_reviewed => {
            step.place.fault("the plan has not changed since the last `ask`")
        }
        Some("agent" | "branch")
            if has(before, "ask") && !has(after, "ask") && has(after, "commit") =>
        {
            step.place.fault_with(
                "this agent would add to the plan after its last review",
                "put an `ask` between it and the commit",
            )
        }
        _ => {}
    }
}
