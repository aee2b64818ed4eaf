//! The JSON that a client sends to a command hook, and the answers that it obeys.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use dryrun_engine::{
    Call, ClientArguments, Decision, Engine, Environment, Event, Hold, Options, Variables,
    Workspace, notice,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Client, Protocol};

/// The largest payload that is looked at. A larger one is held and not recorded.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// The event with which a plugin announces a call whose hooks it is about to wait for.
pub const ANNOUNCEMENT: &str = "Awaits";

/// The variable with the ids of such calls, where the hook keeps nothing between events.
const ANNOUNCED: &str = "DRYRUN_PLUGIN_CALLS";

/// The event with which the plugin asks about one that the other hooks have let pass, as they left it.
pub const AFTER_HOOKS: &str = "AfterHooks";

/// Reads a payload from standard input. Of one that is too large, it keeps enough to tell.
pub fn read_payload() -> io::Result<Vec<u8>> {
    let mut payload = Vec::with_capacity(8192);
    if io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut payload)? > MAX_PAYLOAD_BYTES
    {
        // A client whose write fails may take the hook for broken, and run the call.
        let _ = io::copy(&mut io::stdin().take(16 * MAX_PAYLOAD_BYTES as u64), &mut io::sink());
    }
    Ok(payload)
}

/// Answers each of a plugin's lines on standard input with one. Silence is `null`, and a block ends it.
/// So does a line that is larger than a payload may be.
pub fn answer_lines(answer: impl Fn(&[u8]) -> Answer) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        io::stdin().lock().take(MAX_PAYLOAD_BYTES as u64).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        let json = match answer(&line) {
            Answer::Silence => Value::Null,
            Answer::Json(json) => json,
            Answer::Block(why) => return Err(io::Error::other(why)),
        };
        io::stdout().write_all(format!("{json}\n").as_bytes())?;
    }
}

/// What a command hook answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub enum Answer {
    /// Print nothing and exit 0.
    Silence,
    /// Print this and exit 0.
    Json(Value),
    /// Print this to stderr and exit 2. Every client then holds the call, whatever the event.
    Block(String),
}

/// The fields that all clients send, and the rest.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
pub struct Payload {
    pub(crate) hook_event_name: String,
    pub(crate) tool_name: Option<String>,
    pub(crate) tool_input: Option<Value>,
    pub(crate) tool_use_id: Option<String>,
    pub(crate) session_id: Option<String>,
    pub(crate) agent_id: Option<String>,
    pub(crate) cwd: Option<PathBuf>,
    #[serde(default)]
    pub(crate) tool_response: Value,
    #[serde(default)]
    pub(crate) error: Value,
    #[serde(flatten)]
    pub(crate) rest: Map<String, Value>,
}

/// One payload, understood.
#[derive(Clone, Debug)]
pub struct Request {
    /// What it is about.
    pub event: Event,
    /// The client's name for that.
    pub name: String,
    /// Who has sent it.
    pub client: Client,
}

impl Request {
    /// Reads a payload that has come to `client`'s hook, or gives the answer that holds it.
    pub fn parse(client: Client, bytes: &[u8], environment: &Environment) -> Result<Self, Answer> {
        let request = Payload::parse(bytes).and_then(|payload| {
            let has_sent = |it: &Client| it.protocol().has_sent(&payload, &environment.variables);
            let client = Client::ALL.into_iter().find(has_sent).unwrap_or(client);
            let name = payload.hook_event_name.clone();
            Ok(Self { event: client.protocol().parse(payload, environment)?, name, client })
        });
        request.map_err(|why| Answer::failed(&why))
    }

    /// The options of an engine in a process that the client has started as its hook.
    pub fn hook_options(&self, environment: Environment) -> Options {
        Options {
            project: self.client.protocol().start_folder(&self.event, &environment),
            environment: Some(environment),
            arguments: ClientArguments::Found(crate::arguments::of_parent),
            ..Options::default()
        }
    }

    /// The answer that leaves its call to a plugin, if `is_announced` says so of that call's id.
    pub fn deferral(
        &self,
        variables: &Variables,
        is_announced: impl FnOnce(&str) -> bool,
    ) -> Option<Answer> {
        let protocol = self.client.protocol();
        let call = self.event.call().filter(|_| self.name == protocol.events().before[0])?;
        is_announced(call.id.as_deref()?).then(|| protocol.deferral(call, variables))?
    }

    /// The same for a hook that the client has started with these `variables`.
    pub fn deferral_by(&self, variables: &Variables) -> Option<Answer> {
        let ids = variables.text(ANNOUNCED)?;
        self.deferral(variables, |id| ids.split_whitespace().any(|it| it == id))
    }

    /// Has `engine` handle it in `workspace`.
    pub fn answer(&self, engine: &Engine, workspace: &mut impl Workspace) -> Answer {
        self.client.protocol().encode(self, engine.handle_now(&self.event, workspace).decision)
    }

    /// Has `engine` handle it in hold mode.
    pub fn answer_held(&self, engine: &Engine) -> Answer {
        let special = self.client.protocol().answer_held(engine, self);
        special.unwrap_or_else(|| self.answer(engine, &mut Hold))
    }

    /// `answer` with `words` for the user, if the client shows such.
    pub fn with_words_for_user(&self, answer: Answer, words: String) -> Answer {
        let (key, mut json) = match (self.client.protocol().key_for_user(), answer) {
            (Some(key), Answer::Silence) => (key, json!({})),
            (Some(key), Answer::Json(json)) => (key, json),
            (_, answer) => return answer,
        };
        json[key] = words.into();
        Answer::Json(json)
    }

    /// Whether it is about a call that is yet to run.
    pub fn is_before(&self) -> bool {
        matches!(self.event, Event::Before { .. })
    }

    /// `decision` under `hookSpecificOutput`, which is the form that most clients take.
    pub(crate) fn specific_output(&self, decision: &Decision) -> Answer {
        let Some(message) = decision.message() else { return Answer::Silence };
        let mut fields = if self.is_before() && !decision.runs() {
            json!({ "permissionDecision": "deny", "permissionDecisionReason": message })
        } else {
            json!({ "additionalContext": message })
        };
        fields["hookEventName"] = self.name.as_str().into();
        Answer::Json(json!({ "hookSpecificOutput": fields }))
    }
}

impl Answer {
    /// Prints the answer, and returns the exit code that goes with it.
    pub fn give(self) -> u8 {
        let why = match self {
            Self::Silence => return 0,
            Self::Block(why) => why,
            Self::Json(json) => match io::stdout().write_all(format!("{json}\n").as_bytes()) {
                Ok(()) => return 0,
                Err(error) => {
                    format!("[DRY-RUN] Not run: dryrun could not give its answer: {error}")
                }
            },
        };
        let _ = writeln!(io::stderr(), "{why}");
        // With any other failing code, the client runs the call.
        2
    }

    /// Holds a call that could not even be looked at.
    pub fn failed(why: &str) -> Self {
        tracing::error!(why, "held a payload that could not be used");
        Self::Block(notice::failed(&why))
    }
}

impl Payload {
    fn parse(bytes: &[u8]) -> Result<Self, String> {
        match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii() {
            _ if bytes.len() > MAX_PAYLOAD_BYTES => {
                Err("the hook's payload is over the limit of 64 MiB".into())
            }
            [] => Err("the hook's payload is empty".into()),
            json @ [b'{', ..] => serde_json::from_slice(json)
                .map_err(|why| format!("the hook's payload is not valid: {why}")),
            _ => Err("the hook's payload is not a JSON object".into()),
        }
    }

    /// The event that it tells `client`'s hook of. `complete` adds what only that client knows.
    pub(crate) fn into_event(
        mut self,
        client: &'static dyn Protocol,
        complete: impl FnOnce(Call) -> Call,
    ) -> Result<Event, String> {
        let (name, events) = (&*std::mem::take(&mut self.hook_event_name), client.events());
        if events.before.contains(&name) {
            Ok(Event::before(complete(self.into_call(client)?)))
        } else if events.start.contains(&name) {
            Ok(Event::Start(self.into_place()))
        } else if name == events.turn_start {
            Ok(Event::TurnStart(self.into_place()))
        } else if name == events.turn_end {
            Ok(Event::TurnEnd(self.into_place()))
        } else if events.after.contains(&name) {
            let response = &self.tool_response;
            let output = [response, &response["stdout"], &response["stderr"], &self.error];
            let output = output.into_iter().filter_map(Value::as_str).collect();
            let call = self.into_call(client).map(complete);
            Ok(call.map_or(Event::Other, |call| Event::After { call, output }))
        } else if name.starts_with("Permission")
            || self.tool_name.is_none() && self.tool_input.is_none()
        {
            Ok(Event::Other)
        } else {
            // It may be another client's word for "about to run".
            Err(format!("the hook event `{name}` is not one of {}'s", client.title()))
        }
    }

    fn into_place(self) -> Call {
        let conversation = self.session_id.unwrap_or_default();
        Call { conversation, agent: self.agent_id, ..Call::at(self.cwd) }
    }

    fn into_call(self, client: &'static dyn Protocol) -> Result<Call, String> {
        let missing = |field| format!("the hook's payload has no `{field}`");
        let tool =
            self.tool_name.filter(|name| !name.is_empty()).ok_or_else(|| missing("tool_name"))?;
        Ok(Call {
            id: self.tool_use_id.filter(|id| !id.is_empty()),
            folder: self.cwd,
            agent: self.agent_id,
            conversation: self.session_id.unwrap_or_default(),
            details: self.rest.into(),
            ..Call::new(client, tool, self.tool_input.ok_or_else(|| missing("tool_input"))?)
        })
    }
}
