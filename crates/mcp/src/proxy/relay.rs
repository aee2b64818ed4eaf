//! Where each line goes. It touches no pipe: a line comes in, and lines come out.

use serde::Deserialize;
use serde_json::Value;

use super::gate::Gate;
use super::hints::Hints;
use super::message::{self, INTERNAL_ERROR, Message, ToolCall};

/// A line to send, without its line feed.
pub(super) enum Line {
    ToClient(Vec<u8>),
    ToServer(Vec<u8>),
}

pub(super) struct Relay {
    gate: Gate,
    hints: Hints,
    /// The calls that wait for the tool list, in order, each with its line.
    waiting: Vec<(ToolCall, Vec<u8>)>,
    /// The ids of the client's requests that the server has yet to answer.
    open: Vec<Value>,
}

/// As much of a server's message as tells what it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    id: Value,
    method: Option<String>,
}

impl Relay {
    pub fn new(gate: Gate) -> Self {
        Self { gate, hints: Hints::default(), waiting: Vec::new(), open: Vec::new() }
    }

    pub fn hear_client(&mut self, line: Vec<u8>) -> Vec<Line> {
        if line.trim_ascii().is_empty() {
            return Vec::new();
        }
        match Message::parse(&line) {
            Err(_) if self.gate.is_open() => {}
            Err(refused) => return vec![Line::ToClient(bytes(&refused.answer(&line)))],
            Ok(Message::Call(call)) if self.gate.is_open() => self.open.push(call.id),
            Ok(Message::Call(call)) if self.waiting.is_empty() && self.hints.suffice_for(&call) => {
                return vec![self.decide(call, line)];
            }
            Ok(Message::Call(call)) => {
                let request = self.hints.ask(&call);
                self.waiting.push((call, line));
                return request.iter().map(bytes).map(Line::ToServer).collect();
            }
            Ok(Message::Request { id, method }) => {
                // What the client is about to learn may be newer than what the proxy knows.
                if method == "tools/list" && self.waiting.is_empty() {
                    self.hints.outdate();
                }
                // A subscription is never answered while all is well.
                self.open.extend((method != "subscriptions/listen").then_some(id));
            }
            Ok(Message::Cancelled(id)) => {
                self.waiting.retain(|(call, _)| call.id != id);
                self.open.retain(|open| *open != id);
            }
            Ok(Message::Other) => {}
        }
        vec![Line::ToServer(line)]
    }

    pub fn hear_server(&mut self, line: Vec<u8>) -> Vec<Line> {
        let Head { id, method } = serde_json::from_slice(&line).unwrap_or_default();
        match method.as_deref() {
            Some("notifications/tools/list_changed") => self.hints.outdate(),
            Some(_) => {}
            None if self.hints.awaits(&id) => return self.take_page(&line),
            None => self.open.retain(|open| *open != id),
        }
        vec![Line::ToClient(line)]
    }

    pub fn has_waiting_calls(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn has_open_requests(&self) -> bool {
        self.has_waiting_calls() || !self.open.is_empty()
    }

    /// An error for each request that will now never be answered.
    pub fn abandon(self, why: &str) -> impl Iterator<Item = Vec<u8>> {
        let ids = self.open.into_iter().chain(self.waiting.into_iter().map(|(call, _)| call.id));
        ids.map(move |id| bytes(&message::error(&id, INTERNAL_ERROR, why)))
    }

    fn take_page(&mut self, line: &[u8]) -> Vec<Line> {
        if let Some(next) = self.hints.take_page(&serde_json::from_slice(line).unwrap_or_default())
        {
            return vec![Line::ToServer(bytes(&next))];
        }
        let waiting = std::mem::take(&mut self.waiting);
        waiting.into_iter().map(|(call, line)| self.decide(call, line)).collect()
    }

    fn decide(&mut self, call: ToolCall, line: Vec<u8>) -> Line {
        let decision = self.gate.decide(&call, self.hints.of(&call.name));
        if decision.runs() {
            self.open.push(call.id);
            return Line::ToServer(line);
        }
        // Some clients give up after two errors, but a success must match any `outputSchema`.
        let is_error = decision.preview().is_none() || !self.hints.takes_any_result(&call.name);
        Line::ToClient(bytes(&call.not_run(decision.message().unwrap_or_default(), is_error)))
    }
}

fn bytes(message: &Value) -> Vec<u8> {
    message.to_string().into_bytes()
}
