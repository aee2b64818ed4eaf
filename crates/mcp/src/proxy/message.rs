//! What a client's line is.
//!
//! A line is forwarded as it came, so the server must not be able to read it in another way than
//! the proxy did. Whatever two JSON parsers could disagree on is refused.

use std::collections::HashSet;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const INTERNAL_ERROR: i32 = -32603;

/// In the protocol's stateless era, every request has this in its `_meta`.
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub(super) enum Message {
    Call(ToolCall),
    /// Any other request.
    Request {
        id: Value,
        method: String,
    },
    /// The client no longer wants the answer to this request.
    Cancelled(Value),
    /// A response, another notification, or a batch without a tool call.
    Other,
}

pub(super) struct ToolCall {
    pub id: Value,
    pub name: String,
    pub arguments: Value,
    /// What each request must carry, if the client speaks the stateless era.
    pub envelope: Option<Map<String, Value>>,
    /// Whether the client asks for a task's handle in place of a result.
    wants_task: bool,
}

/// A line that is not forwarded.
pub(super) struct Refused {
    code: i32,
    why: String,
}

impl Message {
    pub fn parse(line: &[u8]) -> Result<Self, Refused> {
        let unreadable =
            |error: serde_json::Error| Refused { code: PARSE_ERROR, why: error.to_string() };
        serde_json::from_slice::<UniqueKeys>(line).map_err(unreadable)?;
        if line.trim_ascii().contains(&b'\r') {
            return Err(invalid("it has a carriage return, which some servers take for its end"));
        }
        match serde_json::from_slice(line).map_err(unreadable)? {
            Value::Array(batch) => {
                for message in batch {
                    if let Self::Call(_) = Self::of(message)? {
                        return Err(invalid("a tool call cannot be part of a batch"));
                    }
                }
                Ok(Self::Other)
            }
            message => Self::of(message),
        }
    }

    fn of(mut message: Value) -> Result<Self, Refused> {
        check_spelling(&message, &["id", "method", "params"])?;
        let (id, mut params) = (message["id"].take(), message["params"].take());
        let method = match message["method"].take() {
            Value::Null => return Ok(Self::Other),
            Value::String(method) => method,
            _ => return Err(invalid("its method is not a string")),
        };
        if !method.trim().eq_ignore_ascii_case("tools/call") {
            return Ok(match (&*method, id) {
                ("notifications/cancelled", Value::Null) => {
                    Self::Cancelled(params["requestId"].clone())
                }
                (_, Value::Null) => Self::Other,
                (_, id) => Self::Request { id, method },
            });
        }

        check_spelling(&params, &["name", "arguments"])?;
        if !id.is_string() && !id.is_number() {
            return Err(invalid("a tool call needs an id"));
        }
        let Value::String(name) = params["name"].take() else {
            return Err(invalid("a tool call needs a name"));
        };
        let arguments = match params["arguments"].take() {
            Value::Null => json!({}),
            arguments @ Value::Object(_) => arguments,
            _ => return Err(invalid("a tool call's arguments must be an object")),
        };
        let meta = params["_meta"].as_object().filter(|meta| meta.contains_key(VERSION_KEY));
        let envelope = meta.cloned().map(|mut meta| {
            meta.retain(|key, _| key.starts_with("io.modelcontextprotocol/"));
            meta
        });
        let wants_task = !params["task"].is_null();
        Ok(Self::Call(ToolCall { id, name, arguments, envelope, wants_task }))
    }
}

impl ToolCall {
    /// The answer to a call that does not run.
    pub fn not_run(&self, text: &str, is_error: bool) -> Value {
        if self.wants_task {
            return error(&self.id, INTERNAL_ERROR, text);
        }
        let mut result = json!({"content": [{"type": "text", "text": text}], "isError": is_error});
        if self.envelope.is_some() {
            result["resultType"] = "complete".into();
        }
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }
}

impl Refused {
    /// The error for each request of `line`, as far as its id can still be made out.
    pub fn answer(&self, line: &[u8]) -> Value {
        #[derive(Deserialize)]
        struct Head {
            id: Option<Value>,
            method: Option<IgnoredAny>,
        }
        let text = format!("[DRY-RUN] Not passed on and not recorded: {}.", self.why);
        let answer = |id: Value| error(&id, self.code, &text);
        let request_id = |head: Head| head.method.and(head.id);
        let batch: Vec<Head> = serde_json::from_slice(line).unwrap_or_default();
        let answers: Vec<_> = batch.into_iter().filter_map(request_id).map(answer).collect();
        if answers.is_empty() {
            answer(serde_json::from_slice(line).ok().and_then(request_id).into())
        } else {
            answers.into()
        }
    }
}

pub(super) fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn invalid(why: impl Into<String>) -> Refused {
    Refused { code: INVALID_REQUEST, why: why.into() }
}

/// Some parsers, Go's among them, take `Method` for `method`.
fn check_spelling(object: &Value, known: &[&str]) -> Result<(), Refused> {
    let object = object.as_object().ok_or_else(|| invalid("an object was expected"))?;
    for key in object.keys() {
        let folded = key.to_uppercase().to_lowercase();
        if folded != *key && known.contains(&&*folded) {
            return Err(invalid(format!("`{key}` must be spelled `{folded}`")));
        }
    }
    Ok(())
}

/// Any JSON in which no object has a key twice.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_str(&str));
    accept!(visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::<String>::new();
        while let Some((key, Self)) = entries.next_entry()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` is there twice")));
            }
        }
        Ok(self)
    }
}
