//! Our entries in a client's settings file. All else in it stays as it was written.

use std::path::{Path, PathBuf};

use agent_dryrun::Client;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use crate::{Error, file};

const BOM: &str = "\u{feff}";

/// What editors put up with. No client takes more.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A settings file, which need not exist.
pub struct Settings {
    pub path: PathBuf,
    has_bom: bool,
    root: CstRootNode,
}

/// One of our hooks, as a file has it.
pub struct Entry {
    pub event: String,
    /// Which tools its group is for.
    pub matcher: Value,
    pub hook: Value,
    node: CstNode,
}

impl Entry {
    pub fn command(&self) -> &str {
        self.hook["command"].as_str().unwrap_or_default()
    }

    pub fn is_for_every_tool(&self) -> bool {
        matches!(self.matcher.as_str(), None | Some("" | "*" | ".*")) && self.hook["if"].is_null()
    }
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let broken = |why: String| Error::Broken { path: path.into(), why };
        let text = String::from_utf8(file::read(path)?.unwrap_or_default())
            .map_err(|_| broken("it is not UTF-8".into()))?;
        let json = text.strip_prefix(BOM).unwrap_or(&text);
        let root = CstRootNode::parse(if json.trim().is_empty() { "{}\n" } else { json }, &SYNTAX)
            .map_err(|why| broken(format!("it is not valid JSON: {why}")))?;
        let object = root
            .object_value_or_create()
            .ok_or_else(|| broken("it is not a JSON object".into()))?;
        // A client obeys the last of two, and an edit would go to the first.
        let names = object.properties().into_iter().filter_map(|it| it.decoded_name());
        if names.filter(|name| name == "hooks").count() > 1 {
            return Err(broken("it has `hooks` twice".into()));
        }
        Ok(Self { path: path.into(), has_bom: text.starts_with(BOM), root })
    }

    pub fn text(&self) -> String {
        format!("{}{}", if self.has_bom { BOM } else { "" }, self.root)
    }

    pub fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    /// Why the client would not read this file, if that is for its syntax.
    pub fn unreadable_by(&self, client: Client) -> Option<String> {
        let parses = |syntax| CstRootNode::parse(&self.root.to_string(), &syntax).is_ok();
        let flaw = if !parses(ParseOptions { allow_trailing_commas: false, ..SYNTAX }) {
            "a trailing comma"
        } else if client != Client::Gemini
            && !parses(ParseOptions { allow_comments: false, ..SYNTAX })
        {
            "a comment"
        } else if client != Client::Claude && self.has_bom {
            "a byte-order mark"
        } else {
            return None;
        };
        Some(format!("{client} cannot read {}, which has {flaw}", self.path.display()))
    }

    /// Whether it has neither a setting nor a comment.
    pub fn is_empty(&self) -> bool {
        self.root.to_string().split_whitespace().collect::<String>() == "{}"
    }

    /// The hooks that run `program`, or a dryrun anywhere else.
    pub fn entries(&self, program: &str) -> Vec<Entry> {
        let mut entries = Vec::new();
        let hooks = self.root.object_value().and_then(|it| it.object_value("hooks"));
        for event in hooks.iter().flat_map(|hooks| hooks.properties()) {
            let groups = event.array_value().map(|it| it.elements()).unwrap_or_default();
            for group in groups.iter().filter_map(CstNode::as_object) {
                for node in group.array_value("hooks").iter().flat_map(CstArray::elements) {
                    entries.push(Entry {
                        event: event.decoded_name().unwrap_or_default(),
                        matcher: group.to_serde_value().unwrap_or_default()["matcher"].take(),
                        hook: node.to_serde_value().unwrap_or_default(),
                        node,
                    });
                }
            }
        }
        entries.retain(|entry| is_ours(entry.command(), program));
        entries
    }

    /// Makes `program` the client's hook, in place of any other dryrun.
    pub fn add(&self, client: Client, program: &str) -> Result<(), Error> {
        let broken = |why| Error::Broken { path: self.path.clone(), why };
        let hooks = self.root.object_value_or_set().object_value_or_create("hooks");
        let hooks = hooks.ok_or_else(|| broken("`hooks` is not an object".into()))?;
        let mut old = self.entries(program);
        for (event, group) in client.hook_settings(&command(client, program), false) {
            let wanted = &group["hooks"][0];
            let same_place = old.iter().position(|it| it.event == event && it.is_for_every_tool());
            match same_place.map(|index| old.remove(index)) {
                Some(entry) if entry.hook == *wanted => {}
                // Codex trusts a hook by its position, so the others must keep theirs.
                Some(entry) => _ = entry.node.as_object().map(|it| it.replace_with(input(wanted))),
                None => {
                    let groups = hooks.array_value_or_create(event);
                    let groups =
                        groups.ok_or_else(|| broken(format!("`hooks.{event}` is not a list")))?;
                    groups.append(input(&group));
                }
            }
        }
        old.into_iter().for_each(|entry| self.take_out(entry));
        Ok(())
    }

    /// Takes our hooks out, and says whether there were any.
    pub fn remove(&self, program: &str) -> bool {
        let entries = self.entries(program);
        let had_some = !entries.is_empty();
        entries.into_iter().for_each(|entry| self.take_out(entry));
        had_some
    }

    /// Removes the hook, and whatever held only it: its group, its event, `hooks`.
    fn take_out(&self, entry: Entry) {
        let Some(list) = entry.node.parent().and_then(|it| it.as_array()) else { return };
        entry.node.remove();
        let group = list.parent().and_then(|property| property.parent());
        let Some(group) = group.filter(|_| list.elements().is_empty()) else { return };
        group.remove();
        let object = self.root.object_value_or_set();
        let Some(hooks) = object.object_value("hooks") else { return };
        let is_bare = |text: String| text.chars().all(|c| c.is_whitespace() || "[]{}".contains(c));
        if hooks.array_value(&entry.event).is_some_and(|groups| is_bare(groups.to_string())) {
            hooks.get(&entry.event).into_iter().for_each(|event| event.remove());
        }
        if is_bare(hooks.to_string()) {
            object.get("hooks").into_iter().for_each(|hooks| hooks.remove());
        }
    }
}

fn command(client: Client, program: &str) -> String {
    match client {
        Client::Claude => shell_words::join([program, "hook"]),
        _ => shell_words::join([program, "hook", "--agent", client.name()]),
    }
}

pub fn is_ours(command: &str, program: &str) -> bool {
    let words = shell_words::split(command).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).take_while(|word| *word != "||").collect();
    match words[..] {
        [path, "hook"] | [path, "hook", "--agent", _] => {
            path == program || path.rsplit('/').next() == Some("dryrun")
        }
        _ => false,
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(it) => CstInputValue::Bool(*it),
        Value::Number(it) => CstInputValue::Number(it.to_string()),
        Value::String(it) => CstInputValue::String(it.clone()),
        Value::Array(it) => CstInputValue::Array(it.iter().map(input).collect()),
        Value::Object(it) => {
            CstInputValue::Object(it.iter().map(|(name, it)| (name.clone(), input(it))).collect())
        }
    }
}
