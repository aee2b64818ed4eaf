//! The plan file: see `docs/formats.md`.

mod lines;
mod wire;

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use lines::{Lines, ReadError, write_line};
pub use wire::ActionLine;
pub(crate) use wire::journalled;

use crate::action::{Action, ActionId, Change, HeldCall};
use crate::plan::Header;
use crate::target::Target;
use crate::time::Timestamp;

const VERSION: u64 = 2;

/// Well inside the nesting that the JSON parser reads back.
const MAX_INPUT_DEPTH: usize = 100;

/// A line after the header.
pub(crate) enum Entry {
    Call(Arc<HeldCall>),
    Action(Arc<Action>),
    Note(String),
    Touched(BTreeMap<Target, i64>),
    AppliedAs(String),
    Seal(Timestamp),
}

/// Reads a plan file from the top, checking each line against those before it.
pub(crate) struct Reader<R> {
    pub header: Header,
    lines: Lines<R>,
    call: Option<Arc<HeldCall>>,
    last_action: ActionId,
}

impl<R: BufRead> Reader<R> {
    pub fn new(source: R, path: &Path) -> Result<Self, ReadError> {
        let mut lines = Lines::new(source, path);
        let header = lines.header("dryrun_plan", VERSION)?;
        Ok(Self { header, lines, call: None, last_action: 0 })
    }

    /// Hands over each entry with the offset of its line, and returns where the last one ends.
    ///
    /// A call that a crash cut short is left out whole: its agent was never told that it was held.
    pub fn read_all(&mut self, mut take: impl FnMut(u64, Entry)) -> Result<u64, ReadError> {
        let mut call = Vec::new();
        while self.lines.advance()? {
            let entry = self.read_entry()?;
            if !matches!(entry, Entry::Action(_)) {
                call.drain(..).for_each(|(offset, entry)| take(offset, entry));
            }
            call.push((self.lines.start, entry));
        }
        if let [(start, Entry::Call(last)), actions @ ..] = &call[..]
            && self.lines.was_torn
            && actions.len() < last.actions
        {
            return Ok(*start);
        }
        for (offset, entry) in call {
            take(offset, entry);
        }
        Ok(self.lines.end)
    }

    fn read_entry(&mut self) -> Result<Entry, ReadError> {
        /// The key that tells each sort of line.
        #[derive(Deserialize)]
        struct Keys {
            tool: Option<IgnoredAny>,
            note: Option<String>,
            touched: Option<BTreeMap<Target, i64>>,
            applied_as: Option<String>,
            sealed: Option<Timestamp>,
        }

        Ok(match self.lines.parse()? {
            Keys { sealed: Some(time), .. } => Entry::Seal(time),
            Keys { note: Some(note), .. } => Entry::Note(note),
            Keys { touched: Some(files), .. } => Entry::Touched(files),
            Keys { applied_as: Some(copy), .. } => Entry::AppliedAs(copy),
            Keys { tool: Some(_), .. } => Entry::Call(self.read_call()?),
            Keys { .. } => Entry::Action(self.read_action()?),
        })
    }

    fn read_call(&mut self) -> Result<Arc<HeldCall>, ReadError> {
        let call: Arc<HeldCall> = self.lines.parse()?;
        if let Some(last) = self.call.replace(call.clone()).filter(|last| last.id >= call.id) {
            return Err(self.lines.damaged(format!("call {} follows call {}", call.id, last.id)));
        }
        Ok(call)
    }

    fn read_action(&mut self) -> Result<Arc<Action>, ReadError> {
        let line: ActionLine = self.lines.parse()?;
        let damaged = |why| self.lines.damaged(why);
        if line.id <= self.last_action {
            return Err(damaged(format!("action {} follows action {}", line.id, self.last_action)));
        }
        let Some(call) = self.call.as_ref().filter(|call| call.id == line.call) else {
            return Err(damaged(format!(
                "action {} is not under its call, {}",
                line.id, line.call
            )));
        };
        let action = line.into_planned(call).map_err(damaged)?;
        self.last_action = action.id;
        Ok(Arc::new(action))
    }
}

pub(crate) fn write_header(out: &mut impl Write, header: &Header) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a> {
        dryrun_plan: u64,
        #[serde(flatten)]
        header: &'a Header,
    }
    write_line(out, &Line { dryrun_plan: VERSION, header })
}

pub(crate) fn write_call(out: &mut impl Write, call: &HeldCall) -> io::Result<()> {
    if is_deeper(&call.input, MAX_INPUT_DEPTH) {
        let why = format!("the input is nested more than {MAX_INPUT_DEPTH} deep");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    }
    write_line(out, call)
}

pub(crate) fn write_action(
    out: &mut impl Write,
    action: &Action,
    call: &HeldCall,
) -> io::Result<()> {
    write_line(out, &ActionLine::with_content(action, &call.input))
}

pub(crate) fn write_note(out: &mut impl Write, note: &str) -> io::Result<()> {
    write_line(out, &serde_json::json!({ "note": note }))
}

pub(crate) fn write_touched(out: &mut impl Write, files: &BTreeMap<Target, i64>) -> io::Result<()> {
    write_line(out, &serde_json::json!({ "touched": files }))
}

pub(crate) fn write_applied_as(out: &mut impl Write, copy: &str) -> io::Result<()> {
    write_line(out, &serde_json::json!({ "applied_as": copy }))
}

pub(crate) fn write_seal(out: &mut impl Write, time: Timestamp) -> io::Result<()> {
    write_line(out, &serde_json::json!({ "sealed": time }))
}

pub(crate) fn is_seal(line: &[u8]) -> bool {
    serde_json::from_slice::<Value>(line).is_ok_and(|line| line["sealed"].is_string())
}

/// Writes all that decides what an action does, with nothing left to look up in its call.
pub(crate) fn write_canonical(out: &mut impl Write, action: &Action) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &ActionLine::with_content(action, &Value::Null))?;
    if let Change::Tool { input, .. } = &action.change {
        serde_json::to_writer(out, input)?;
    }
    Ok(())
}

fn is_deeper(value: &Value, limit: usize) -> bool {
    let is_too_deep = |inner| limit == 0 || is_deeper(inner, limit - 1);
    match value {
        Value::Array(items) => items.iter().any(is_too_deep),
        Value::Object(fields) => fields.values().any(is_too_deep),
        _ => false,
    }
}

/// Stores each type as the string that it displays as and parses from.
macro_rules! serde_as_text {
    ($($name:ty),+) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text: String = serde::Deserialize::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}
pub(crate) use serde_as_text;
