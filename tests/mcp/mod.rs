//! The proxy, and held MCP calls at apply.
//!
//! `official` has the real servers and SDKs. The rest use a server in bash, for what those cannot
//! be made to do.

mod hints;
mod official;
mod proxy;
mod replay;
mod settings;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use crate::scratch::{DRYRUN, Outcome, Scratch, snapshot};

/// It keeps every line that it hears in `~/heard`, and tells `$WHO` and its folder in each result.
const SERVER: &str = r#"
say() { printf '{"jsonrpc":"2.0", "id":%s, %s}\n' "$id" "$1"; }
result() { say '"result":{'"$1"'}'; }
text() { result '"content":[{"type":"text","text":"'"$1"'"}],"isError":'"$2"; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"},"annotations":{%s}}' "$1" "${2:+\"readOnlyHint\":$2}"; }
peeks=true
while IFS= read -r line; do
    printf '%s\n' "$line" >> ~/heard
    [[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    case $1:$line in
        touchy:*server/discover*) exit 1 ;;
        *server/discover* | listless:*tools/list*) say '"error":{"code":-32601,"message":"no"}' ;;
        *'"initialize"'*) result '"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}' ;;
        *'"cursor":""'*) result "\"tools\":[$(tool peek $peeks),$(tool get_lock false),$(tool a.b),$(tool a_b),$(tool x-y.z)]" ;;
        *tools/list*) result "\"tools\":[$(tool save),$(tool list_all),$(tool fail),$(tool die),$(tool ask),$(tool lose)],\"nextCursor\":\"\"" ;;
        *'"change"'*) peeks=false; echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'; result ;;
        *'"quiet_change"'*) peeks=false; result ;;
        *'"ask"'*) result '"resultType":"input_required","requestState":"x"' ;;
        *'"lose"'*) say '"error":{"code":-32603,"message":"lost my own server"}' ;;
        *'"die"'*) echo 'out of luck' >&2; exit 7 ;;
        *'"fail"'*) [ -e ~/mended ] && text mended false || text "bad \\u001b[2J$WHO" true ;;
        *tools/call*) text "done by ${WHO-nobody} in ${PWD##*/}" false ;;
        *) result '"unheard_of": 1.50' ;;
    esac
done
"#;

fn project() -> Scratch {
    let scratch = Scratch::new().with("dryrun.toml", "");
    scratch.put("../server", SERVER);
    scratch
}

/// A setting for the server in bash.
fn server(who: &str) -> Value {
    json!({"command": "bash", "args": ["../server"], "env": {"WHO": who}})
}

/// The same with `dryrun mcp OPTIONS --` in front.
fn proxied(setting: &Value, options: &[&str]) -> Value {
    let server = [&setting["command"]].into_iter().chain(setting["args"].as_array().unwrap());
    let mut args: Vec<Value> =
        [&["mcp"], options, &["--"]].concat().into_iter().map(Into::into).collect();
    args.extend(server.cloned());
    json!({"command": DRYRUN, "args": args, "env": setting["env"]})
}

fn call(tool: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": {"n": 1}}})
}

impl Scratch {
    fn with_servers(self, servers: Value) -> Self {
        self.with(".mcp.json", json!({ "mcpServers": servers }).to_string())
    }

    /// Starts what `setting` says, as a client would.
    fn connect(&self, setting: &Value) -> Client<'_> {
        let mut command = self.command(setting["command"].as_str().unwrap());
        command.args(setting["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
        for (name, value) in setting["env"].as_object().unwrap() {
            command.env(name, value.as_str().unwrap());
        }
        let mut child = command.spawn().unwrap();
        Client { scratch: self, output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn heard(&self) -> String {
        self.read("../home/heard").unwrap_or_default()
    }

    /// The tools that the server in bash was really asked to run.
    fn called(&self) -> Vec<String> {
        let heard = self.heard();
        let messages = heard.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let calls = messages.filter(|message| message["method"] == "tools/call");
        calls.map(|call| call["params"]["name"].as_str().unwrap().into()).collect()
    }

    /// The folders, in the state folder, of the files that have `text` in them.
    fn state_with(&self, text: &str) -> Vec<String> {
        let state = self.top.join("state");
        let has_it = |path: &Path| fs::read_to_string(path).is_ok_and(|it| it.contains(text));
        let paths = snapshot(&state).into_keys().filter(|path| has_it(&state.join(path)));
        paths.map(|it| it.parent().unwrap().file_name().unwrap().display().to_string()).collect()
    }
}

struct Client<'a> {
    scratch: &'a Scratch,
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Client<'_> {
    fn exchange(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        self.next_line()
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    #[track_caller]
    fn ask(&mut self, message: Value) -> Value {
        serde_json::from_str(&self.exchange(&message.to_string())).unwrap()
    }

    #[track_caller]
    fn is_held(&mut self, call: Value) -> bool {
        let answer = self.ask(call);
        let text = answer["result"]["content"][0]["text"].as_str().unwrap();
        assert!(text.starts_with("[DRY-RUN] Held") || text.starts_with("done by"), "{answer}");
        assert_eq!(answer["result"]["isError"], false, "no tool here has an output schema");
        text.starts_with("[DRY-RUN]")
    }

    fn leave(mut self) -> Outcome {
        self.child.stdout = Some(self.output.into_inner());
        self.scratch.finish(self.child, b"")
    }
}
