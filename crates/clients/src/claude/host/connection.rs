//! A server as Claude Code reaches it. The client takes requests of its SDK on its standard input,
//! and makes a tool call for one without asking any model.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use dryrun_engine::Session;
use dryrun_plan::apply::CallError;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::claude::CLAUDE;
use crate::host::process::JsonLines;
use crate::host::servers::{Connection, Listing, Setting, identity, read_only_hint, strip_name};

const START_TIME: Duration = Duration::from_secs(60);
const CALL_TIME: Duration = Duration::from_secs(600);

/// The variables that would make the client take itself for a part of the session that has a hook.
const OF_A_SESSION: [&str; 4] =
    ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_ENTRYPOINT"];

pub(super) struct ThroughClient {
    client: JsonLines,
    /// The server's name as it is in the names of its tools.
    server: String,
    listing: Listing,
    requests: u64,
    _setting: NamedTempFile,
}

impl ThroughClient {
    /// With `setting`, the client starts only that server. Without, it starts all that the user has
    /// but those of a `.mcp.json`, which it would not ask about first.
    pub fn open(
        server: &str,
        setting: Option<&Setting>,
        session: &Session,
    ) -> Result<Self, String> {
        let variables = &session.environment.variables;
        variables.get("PATH").ok_or("there is no PATH to find `claude` on")?;
        let shared = super::servers::shared(session).map_err(|why| why.to_string())?;
        let shared = Vec::from_iter(shared.into_iter().map(|it| it.name));
        let settings = json!({ "disableAllHooks": true, "disabledMcpjsonServers": shared });
        let mut command = Command::new("claude");
        command.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json"]);
        command.args([
            "--verbose",
            "--no-session-persistence",
            "--settings",
            &settings.to_string(),
        ]);
        command
            .env_clear()
            .envs(variables.iter().filter(|(it, _)| !OF_A_SESSION.iter().any(|own| it == own)));
        command.current_dir(session.root).stderr(Stdio::null());

        let mut start = || {
            // A setting may hold a token, and a command line is not secret.
            let mut file = NamedTempFile::with_suffix(".json")?;
            if let Some(Setting { name, entry, .. }) = setting {
                write!(file, "{}", json!({ "mcpServers": { name: entry } }))?;
                command.args(["--strict-mcp-config", "--mcp-config"]).arg(file.path());
            }
            std::io::Result::Ok((JsonLines::start(&mut command)?, file))
        };
        let (client, _setting) = start().map_err(|why| format!("cannot start `claude`: {why}"))?;
        let listing = Listing { identity: None, tools: Default::default() };
        let mut connection = Self { client, server: server.into(), listing, requests: 0, _setting };
        let status = connection.await_server()?;
        connection.listing = listing_in(&status, setting.is_none());
        let name = status["name"].as_str().unwrap_or_default();
        connection.server = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        Ok(connection)
    }

    /// What the client says of the server, once it has connected.
    fn await_server(&mut self) -> Result<Value, String> {
        let since = Instant::now();
        while since.elapsed() < START_TIME {
            let answer = self.ask(json!({ "subtype": "mcp_status" }), START_TIME);
            let answer = answer.ok_or("`claude` gave no list of its servers")?;
            let is_meant = |it: &&Value| {
                strip_name(&CLAUDE, &self.server, it["name"].as_str().unwrap_or_default())
                    == Some("")
            };
            let all = answer["response"]["mcpServers"].as_array();
            let status =
                all.into_iter().flatten().find(is_meant).ok_or("`claude` has no such server")?;
            match status["status"].as_str().unwrap_or_default() {
                "connected" => return Ok(status.clone()),
                "pending" => sleep(Duration::from_millis(30)),
                "needs-auth" => return Err("it needs a login: use /mcp in Claude Code".into()),
                other => return Err(format!("`claude` has it as {other}")),
            }
        }
        Err("`claude` did not connect to it in time".into())
    }

    fn ask(&mut self, request: Value, patience: Duration) -> Option<Value> {
        self.requests += 1;
        let id = self.requests.to_string();
        self.client
            .send(&json!({ "type": "control_request", "request_id": id, "request": request }));
        let answer = self.client.receive(patience, |it| it["response"]["request_id"] == id);
        answer.map(|mut it| it["response"].take())
    }
}

impl Connection for ThroughClient {
    fn listing(&self) -> &Listing {
        &self.listing
    }

    fn call(&mut self, tool: &str, input: &Value) -> Result<String, CallError> {
        let tool = format!("mcp__{}__{tool}", self.server);
        let request = json!({ "subtype": "mcp_call", "tool": tool, "arguments": input });
        let answer = self.ask(request, CALL_TIME);
        let answer = answer.ok_or_else(|| CallError::InDoubt("`claude` gave no answer".into()))?;
        let why = answer["error"].as_str().unwrap_or_default().into();
        if answer["error_code"] == "mcp_server_not_connected" {
            return Err(CallError::Failed(why));
        }
        // The client does not tell the tool's own error from a lost connection.
        if answer["subtype"] != "success" {
            return Err(CallError::InDoubt(why));
        }
        let content = &answer["response"]["content"];
        let blocks = content.as_array().into_iter().flatten().map(|block| &block["text"]);
        Ok(Vec::from_iter(blocks.chain([content]).filter_map(Value::as_str)).join("\n"))
    }
}

fn listing_in(status: &Value, has_own_identity: bool) -> Listing {
    let hint = |tool: &Value| {
        let marks = &tool["annotations"];
        read_only_hint(marks["readOnly"].as_bool(), marks["destructive"].as_bool())
    };
    let tools = || status["tools"].as_array().into_iter().flatten();
    // The client drops a hint that is false. So where a server marks any tool, the others write.
    let unmarked = tools().any(|tool| hint(tool).is_some()).then_some(false);
    let named = |tool: &Value| Some((tool["name"].as_str()?.into(), hint(tool).or(unmarked)));
    Listing {
        identity: has_own_identity.then(|| identity(&status["config"], &Default::default())),
        tools: tools().filter_map(named).collect(),
    }
}
