//! How each client talks to its model.

use serde_json::{Value, json};

use super::model::Step;

#[derive(Clone, Copy)]
pub enum Protocol {
    Anthropic,
    OpenAi,
    Gemini,
}

impl Protocol {
    pub fn at(path: &str) -> Option<Self> {
        match path {
            "/v1/messages" => Some(Self::Anthropic),
            "/v1/responses" => Some(Self::OpenAi),
            _ => path.ends_with(":streamGenerateContent").then_some(Self::Gemini),
        }
    }

    /// What holds the prompt. Side requests, such as for a title, have no tools, and get `None`.
    pub fn opening(self, request: &Value) -> Option<String> {
        find(request, &|it| it["tools"].get(0))?;
        Some(match self {
            Self::Anthropic => request["messages"][0].to_string(),
            // A parent's own calls have its subagent's marker too.
            Self::OpenAi => {
                let items = request["input"].as_array()?.iter();
                items.filter(|it| it["call_id"].is_null()).map(Value::to_string).collect()
            }
            Self::Gemini => request["contents"].to_string(),
        })
    }

    /// The stream that makes this call, or that ends the turn.
    pub fn events(self, mut steps: Vec<Step>) -> Vec<Value> {
        match self {
            Self::Anthropic => anthropic(steps),
            Self::OpenAi => open_ai(steps.pop()).into(),
            Self::Gemini => vec![gemini(steps.pop())],
        }
    }
}

pub fn result_of<'a>(request: &'a Value, id: &str) -> Option<&'a Value> {
    find(request, &|it| {
        let response = &it["functionResponse"];
        if it["tool_use_id"] == id {
            it.get("content")
        } else if it["call_id"] == id {
            it.get("output")
        } else {
            // Gemini puts the tool's name before the id.
            (response["id"].as_str()?.rsplit("__").next() == Some(id))
                .then(|| &response["response"])
        }
    })
}

/// The names of the tools in a request, each with its namespace ahead of it, as a hook gets them.
pub fn tools_in(request: &Value) -> Vec<String> {
    let lists = [request].into_iter().chain(request["input"].as_array().into_iter().flatten());
    let mut pending = Vec::from_iter(lists.map(|it| ("", &it["tools"])));
    let mut names = Vec::new();
    while let Some((namespace, list)) = pending.pop() {
        for tool in list.as_array().into_iter().flatten() {
            match (tool["name"].as_str(), tool.get("tools").or(tool.get("functionDeclarations"))) {
                (Some("functions") | None, Some(inner)) => pending.push(("", inner)),
                (Some(name), Some(inner)) => pending.push((name, inner)),
                (name, None) => {
                    names.push(format!("{namespace}{}", name.or(tool["type"].as_str()).unwrap()))
                }
            }
            // Codex offers some only to the code that `exec` runs.
            let headings =
                tool["description"].as_str().unwrap_or_default().split("\n### `").skip(1);
            let nested =
                headings.filter(|_| tool["name"] == "exec").filter_map(|it| it.split('`').next());
            names.extend(nested.map(|name| name.replace("__", "")));
        }
    }
    names
}

fn find<'a>(node: &'a Value, pick: &impl Fn(&'a Value) -> Option<&'a Value>) -> Option<&'a Value> {
    match node {
        Value::Array(items) => items.iter().find_map(|it| find(it, pick)),
        Value::Object(fields) => {
            pick(node).or_else(|| fields.values().find_map(|it| find(it, pick)))
        }
        _ => None,
    }
}

fn anthropic(steps: Vec<Step>) -> Vec<Value> {
    let (id, stop) = steps.first().map_or(("end", "end_turn"), |step| (step.0, "tool_use"));
    let calls = steps.into_iter().map(|(id, name, input)| {
        (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        )
    });
    let text = (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "done"}));
    let blocks = calls.chain((id == "end").then_some(text));
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, delta)) in blocks.enumerate() {
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    events.push(json!({"type": "message_delta", "usage": usage, "delta": {"stop_reason": stop}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn open_ai(step: Option<Step>) -> [Value; 3] {
    let item = match step {
        Some((id, name, Value::String(text))) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": text})
        }
        Some((id, name, input)) => {
            let (namespace, name) =
                name.split_once('.').map_or((None, name), |it| (Some(it.0), it.1));
            json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string()})
        }
        None => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]})
        }
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    [
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ]
}

fn gemini(step: Option<Step>) -> Value {
    let part = match step {
        Some((id, name, input)) => json!({"functionCall": {"id": id, "name": name, "args": input}}),
        None => json!({"text": "done"}),
    };
    json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    })
}
