//! A scripted model behind the Anthropic Messages protocol.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

/// A call's id, its tool and its input. Each takes one turn.
pub type Step = (&'static str, &'static str, Value);

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    /// A conversation plays the script whose marker its first message holds.
    scripts: HashMap<&'static str, VecDeque<Step>>,
    requests: Vec<Value>,
}

impl Model {
    pub fn start(scripts: Vec<(&'static str, Vec<Step>)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let scripts = scripts.into_iter().map(|(marker, steps)| (marker, steps.into())).collect();
        let state = Arc::new(Mutex::new(State { scripts, requests: Vec::new() }));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        Self { url, state }
    }

    /// What the client gave back for a call.
    #[track_caller]
    pub fn result(&self, id: &str) -> String {
        let state = self.state.lock().unwrap();
        let messages = state.requests.iter().flat_map(|request| items(&request["messages"]));
        let result =
            messages.flat_map(|it| items(&it["content"])).find(|it| it["tool_use_id"] == id);
        result.expect("the call has a result")["content"].to_string()
    }

    /// Whether the model was sent these words.
    pub fn heard(&self, words: &str) -> bool {
        self.state
            .lock()
            .unwrap()
            .requests
            .iter()
            .any(|request| request.to_string().contains(words))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    if head.first().and_then(|line| line.split([' ', '?']).nth(1)) != Some("/v1/messages") {
        return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n");
    }

    let request: Value = serde_json::from_slice(&body)?;
    let mut state = state.lock().unwrap();
    let opening = request["messages"][0].to_string();
    // Side requests, such as for a title, have no tools.
    let script = state.scripts.iter_mut().find(|(marker, _)| opening.contains(**marker));
    let step = script
        .filter(|_| items(&request["tools"]).next().is_some())
        .and_then(|it| it.1.pop_front());
    state.requests.push(request);
    stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")?;
    events(step).iter().try_for_each(|event| {
        write!(stream, "event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
    })
}

fn events(step: Option<Step>) -> [Value; 6] {
    let (id, block, delta, stop) = match step {
        Some((id, name, input)) => (
            id,
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (
            "end",
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "done"}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
    [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "usage": usage, "delta": {"stop_reason": stop}}),
        json!({"type": "message_stop"}),
    ]
}
