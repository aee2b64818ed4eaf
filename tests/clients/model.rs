//! A scripted model behind the Anthropic Messages, OpenAI Responses and Gemini protocols.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::protocol::{Protocol, result_of, tools_in};

/// A call's id, its tool and its input. Each takes one turn.
/// `@PLAN@` in an input is the plan file that the client has named.
/// One without a tool ends the agent's answer.
/// For Claude Code, one whose id starts with `and_` goes in the same turn as the one before.
pub type Step = (&'static str, &'static str, Value);

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    /// A conversation plays the script with the longest marker that its first message holds.
    scripts: HashMap<&'static str, VecDeque<Step>>,
    requests: Vec<Value>,
    /// When each had come in, and when its answer was ready.
    times: Vec<[Instant; 2]>,
}

impl Model {
    pub fn start(scripts: Vec<(&'static str, Vec<Step>)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let scripts = scripts.into_iter().map(|(marker, steps)| (marker, steps.into())).collect();
        let state =
            Arc::new(Mutex::new(State { scripts, requests: Vec::new(), times: Vec::new() }));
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
        let result = state.requests.iter().find_map(|request| result_of(request, id));
        result.unwrap_or_else(|| panic!("the call `{id}` has no result")).to_string()
    }

    /// How long the client took between each answer and its next request.
    #[allow(dead_code, reason = "only a benchmark asks")]
    pub fn waits(&self) -> Vec<Duration> {
        self.state.lock().unwrap().times.windows(2).map(|it| it[1][0] - it[0][1]).collect()
    }

    /// The names of all tools that the model was offered.
    pub fn tools(&self) -> BTreeSet<String> {
        self.state.lock().unwrap().requests.iter().flat_map(tools_in).collect()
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

fn plan_file(request: &str) -> String {
    let mut words = request.split(|c: char| c.is_whitespace() || "`\"\\".contains(c));
    let file = words
        .find(|word| word.starts_with('/') && word.contains("/plans/") && word.contains(".md"));
    file.unwrap_or_default().trim_end_matches('.').into()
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
    let came = Instant::now();
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1));
    let Some(protocol) = path.and_then(Protocol::at) else {
        return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n");
    };

    let request: Value = serde_json::from_slice(&body)?;
    let mut state = state.lock().unwrap();
    let opening = protocol.opening(&request).unwrap_or_default();
    let scripts = state.scripts.iter_mut().filter(|(marker, _)| opening.contains(**marker));
    let script = scripts.max_by_key(|(marker, _)| marker.len());
    let turn = script.map_or(Vec::new(), |(_, steps)| {
        let along = steps.iter().skip(1).take_while(|step| step.0.starts_with("and_")).count();
        steps.drain(..steps.len().min(1 + along)).collect()
    });
    let turn =
        turn.into_iter().filter(|step: &Step| !step.1.is_empty()).map(|(id, tool, input): Step| {
            let input = input.to_string().replace("@PLAN@", &plan_file(&request.to_string()));
            (id, tool, serde_json::from_str(&input).unwrap())
        });
    let turn = turn.collect();
    state.requests.push(request);
    state.times.push([came, Instant::now()]);
    stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")?;
    protocol.events(turn).iter().try_for_each(|event| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        write!(stream, "{}data: {event}\n\n", name.unwrap_or_default())
    })
}
