//! Each tool's `readOnlyHint`, and whether it has an `outputSchema`.
//!
//! The proxy asks for the list itself. A client may have it from a cache, or stop at its first page.

use std::collections::{HashMap, HashSet};

use dryrun_clients::host::servers::read_only_hint;
use serde_json::{Value, json};

use super::message::ToolCall;

/// A list that takes more requests than this, new starts included, is taken to have no end.
const MAX_REQUESTS: usize = 1000;

#[derive(Default)]
pub(super) struct Hints {
    tools: HashMap<String, Option<bool>>,
    with_output_schema: HashSet<String>,
    /// Whether `tools` is the whole list, with no change announced since.
    is_current: bool,
    listing: Option<Listing>,
}

/// A walk through the pages of `tools/list`.
struct Listing {
    /// Random, so that it is none of the client's.
    id: Value,
    params: Value,
    requests: usize,
    is_outdated: bool,
}

impl Hints {
    /// Whether `call` can be decided without asking the server.
    ///
    /// In the stateless era only a subscriber hears of a change, so nothing is taken as known.
    pub fn suffice_for(&self, call: &ToolCall) -> bool {
        self.is_current && call.envelope.is_none() && self.tools.contains_key(&call.name)
    }

    /// The tool's hint. When the list could not be had, any tool may write.
    pub fn of(&self, tool: &str) -> Option<bool> {
        if self.is_current { self.tools.get(tool).copied().flatten() } else { Some(false) }
    }

    /// Whether the tool is known to have no schema that a result would have to match.
    pub fn takes_any_result(&self, tool: &str) -> bool {
        self.is_current && self.tools.contains_key(tool) && !self.with_output_schema.contains(tool)
    }

    pub fn outdate(&mut self) {
        self.is_current = false;
        if let Some(listing) = &mut self.listing {
            listing.is_outdated = true;
        }
    }

    /// The request for the first page, in the era of `call`, unless a listing is under way.
    pub fn ask(&mut self, call: &ToolCall) -> Option<Value> {
        if self.listing.is_some() {
            return None;
        }
        *self = Self::default();
        let params = call.envelope.as_ref().map_or(json!({}), |meta| json!({"_meta": meta}));
        let listing = Listing { id: Value::Null, params, requests: 0, is_outdated: false };
        Some(self.listing.insert(listing).request(None))
    }

    pub fn awaits(&self, id: &Value) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.id == *id)
    }

    /// Takes in the awaited `response`, and returns the next request if there is one to make.
    pub fn take_page(&mut self, response: &Value) -> Option<Value> {
        let mut listing = self.listing.take().filter(|it| it.requests < MAX_REQUESTS)?;
        for tool in response["result"]["tools"].as_array()? {
            let mark = |name| tool["annotations"][name].as_bool();
            let hint = read_only_hint(mark("readOnlyHint"), mark("destructiveHint"));
            if !tool["outputSchema"].is_null() {
                self.with_output_schema.insert(tool["name"].as_str()?.into());
            }
            let known = self.tools.entry(tool["name"].as_str()?.into()).or_insert(hint);
            if *known != hint {
                *known = Some(false);
            }
        }
        let cursor = match &response["result"]["nextCursor"] {
            _ if std::mem::take(&mut listing.is_outdated) => {
                self.tools.clear();
                self.with_output_schema.clear();
                None
            }
            Value::Null => {
                self.is_current = true;
                return None;
            }
            cursor => Some(cursor),
        };
        Some(self.listing.insert(listing).request(cursor))
    }
}

impl Listing {
    fn request(&mut self, cursor: Option<&Value>) -> Value {
        self.id = format!("dryrun-{:016x}", fastrand::u64(..)).into();
        self.requests += 1;
        let mut params = self.params.clone();
        if let Some(cursor) = cursor {
            params["cursor"] = cursor.clone();
        }
        json!({"jsonrpc": "2.0", "id": self.id, "method": "tools/list", "params": params})
    }
}
