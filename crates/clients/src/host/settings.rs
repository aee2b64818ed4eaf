//! Our entries in a client's settings file. All else in it stays as it was written.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use super::{SetupError, file, is_ours};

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

/// What a client puts up with in JSON.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub(crate) comments: bool,
    pub(crate) bom: bool,
}

/// A settings file, which need not exist.
pub struct Settings {
    /// Where it is.
    pub path: PathBuf,
    has_bom: bool,
    root: CstRootNode,
}

/// One of our hooks, as a file has it.
pub struct Entry {
    /// The event that it is under.
    pub event: String,
    /// Which tools its group is for.
    matcher: Value,
    /// Its fields.
    pub hook: Value,
    node: CstNode,
}

impl Entry {
    /// Its shell command.
    pub fn command(&self) -> &str {
        self.hook["command"].as_str().unwrap_or_default()
    }

    /// Whether nothing narrows it to some tools.
    pub fn is_for_every_tool(&self) -> bool {
        matches!(self.matcher.as_str(), None | Some("" | "*" | ".*")) && self.hook["if"].is_null()
    }
}

impl Settings {
    /// Reads the file. One that is missing is empty.
    pub fn load(path: &Path) -> Result<Self, SetupError> {
        let broken = |why: String| SetupError::Broken { path: path.into(), why };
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

    /// The file as it is to be written.
    pub fn text(&self) -> String {
        format!("{}{}", if self.has_bom { BOM } else { "" }, self.root)
    }

    /// Its settings.
    pub fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    /// What in it a client with this `syntax` cannot read.
    pub fn flaw(&self, syntax: Syntax) -> Option<&'static str> {
        let parses = |options| CstRootNode::parse(&self.root.to_string(), &options).is_ok();
        if !parses(ParseOptions { allow_trailing_commas: false, ..SYNTAX }) {
            Some("a trailing comma")
        } else if !syntax.comments && !parses(ParseOptions { allow_comments: false, ..SYNTAX }) {
            Some("a comment")
        } else {
            (!syntax.bom && self.has_bom).then_some("a byte-order mark")
        }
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

    /// Adds `groups`, whose hooks run `program`, in place of those of any other dryrun.
    pub fn add(&self, groups: &[(&str, Value)], program: &str) -> Result<(), SetupError> {
        let broken = |why| SetupError::Broken { path: self.path.clone(), why };
        let hooks = self.root.object_value_or_set().object_value_or_create("hooks");
        let hooks = hooks.ok_or_else(|| broken("`hooks` is not an object".into()))?;
        let mut old = self.entries(program);
        for (event, group) in groups {
            let wanted = &group["hooks"][0];
            let same_place = old.iter().position(|it| it.event == *event && it.is_for_every_tool());
            match same_place.map(|index| old.remove(index)) {
                Some(entry) if entry.hook == *wanted => {}
                // A client may trust a hook by its position, so the others must keep theirs.
                Some(entry) => _ = entry.node.as_object().map(|it| it.replace_with(input(wanted))),
                None => {
                    let groups = hooks.array_value_or_create(event);
                    let groups =
                        groups.ok_or_else(|| broken(format!("`hooks.{event}` is not a list")))?;
                    groups.append(input(group));
                }
            }
        }
        for entry in old {
            self.take_out(entry);
        }
        Ok(())
    }

    /// Takes our hooks out, and says whether there were any.
    pub fn remove(&self, program: &str) -> bool {
        let entries = self.entries(program);
        let had_some = !entries.is_empty();
        for entry in entries {
            self.take_out(entry);
        }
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

/// The value of the setting at `pointer`, and the last of `layers` that has one.
pub(crate) fn in_force<'a>(layers: &'a [Settings], pointer: &str) -> Option<(Value, &'a Path)> {
    layers.iter().rev().find_map(|it| Some((it.value().pointer(pointer)?.clone(), &*it.path)))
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
