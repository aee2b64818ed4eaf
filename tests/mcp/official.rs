//! The official servers and TypeScript SDKs, from `.ci/install-clients`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Child;

use serde_json::{Value, json};

use super::{project, proxied};
use crate::scratch::Scratch;

const FIRST_ERA: &str = "
    const { Client } = require('@modelcontextprotocol/sdk/client/index.js');
    const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js');
    const options = {};";
const STATELESS_ERA: &str = "
    const { Client } = require('@modelcontextprotocol/client');
    const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio');
    const options = { versionNegotiation: { mode: { pin: '2026-07-28' } } };";
/// It lists the tools first, so that the SDK checks each result against its `outputSchema`.
const CLIENT: &str = "(async () => {
    const [server, calls] = JSON.parse(process.argv[1]);
    const client = new Client({ name: 'test', version: '1' }, options);
    await client.connect(new StdioClientTransport(server));
    await client.listTools();
    for (const [name, input] of calls)
        console.log(JSON.stringify(await client.callTool({ name, arguments: input })));
    await client.close();
})()";

/// `peek` reads. `save` adds to the file `saved`; so does `cut`, which then drops every connection.
const TOOLS: &str = "
    const make = () => {
        const server = new McpServer({ name: 'test', version: '1' });
        const text = text => ({ content: [{ type: 'text', text }] });
        server.registerTool('peek', { annotations: { readOnlyHint: true } }, () => text('seen'));
        server.registerTool('save', {}, () => (fs.appendFileSync('saved', 'x'), text('kept')));
        server.registerTool('cut', {}, () => (fs.appendFileSync('saved', '!'), cut(), text('')));
        return server;
    };";
const STATELESS_STDIO: &str = "
    const { McpServer } = require('@modelcontextprotocol/server');
    require('@modelcontextprotocol/server/stdio').serveStdio(make, { legacy: 'reject' });";
const FIRST_ERA_HTTP: &str = "
    const { McpServer } = require('@modelcontextprotocol/sdk/server/mcp.js');
    const sdk = require('@modelcontextprotocol/sdk/server/streamableHttp.js');
    const sessions = {};
    const handle = async (request, response) => {
        let transport = sessions[request.headers['mcp-session-id']];
        if (!transport) await make().connect(transport = new sdk.StreamableHTTPServerTransport({
            sessionIdGenerator: () => crypto.randomUUID(),
            onsessioninitialized: id => sessions[id] = transport,
        }));
        await transport.handleRequest(request, response);
    };";
const STATELESS_HTTP: &str = "
    const { McpServer, createMcpHandler } = require('@modelcontextprotocol/server');
    const handler = createMcpHandler(make, { legacy: 'reject' });
    const handle = async (request, response) => {
        const { method, headers } = request;
        const body = await require('stream/consumers').text(request) || null;
        const answer = await handler.fetch(new Request('http://127.0.0.1', { method, headers, body }));
        response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
    };";
const LISTEN: &str = "
    const listener = http.createServer((request, response) =>
        request.headers.authorization == 'Bearer s3cret'
            ? handle(request, response) : response.writeHead(401).end());
    const cut = () => listener.closeAllConnections();
    listener.listen(0, '127.0.0.1', () => console.log(listener.address().port));";

fn modules() -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/clients/node_modules");
    path.canonicalize().expect("run .ci/install-clients first")
}

fn official(server: &str) -> PathBuf {
    modules().join(format!("@modelcontextprotocol/server-{server}/dist/index.js"))
}

/// Has the SDK's client make `calls` through a proxy, and returns the text of each result.
fn through_proxy(scratch: &Scratch, era: &str, server: &Value, calls: Value) -> Vec<String> {
    let mut proxy = proxied(server, &[]);
    scratch.put(".mcp.json", json!({"mcpServers": {"it": proxy}}).to_string());
    proxy["env"]["AGENT_DRY_RUN_HOME"] = json!(scratch.top.join("state"));
    let before = scratch.snapshot();
    let mut node = scratch.command("node");
    node.env("NODE_PATH", modules()).args(["-e", &[era, CLIENT].concat()]);
    let said = scratch.finish(node.arg(json!([proxy, calls]).to_string()).spawn().unwrap(), b"");
    assert_eq!(scratch.snapshot(), before);
    let text = |line| serde_json::from_str::<Value>(line).unwrap()["content"][0]["text"].take();
    said.exits(0).stdout.lines().map(|line| text(line).as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "needs the packages of .ci/install-clients"]
fn the_filesystem_server_reads_now_and_writes_at_apply() {
    let scratch = project().with("a.txt", "one\n");
    let server = json!({"command": "node", "args": [official("filesystem"), "."], "env": {}});
    let at = |name| scratch.root.join(name);
    let calls = json!([
        ["read_text_file", {"path": at("a.txt")}],
        ["directory_tree", {"path": at("")}],
        ["write_file", {"path": at("b.txt"), "content": "twö\n"}],
        ["move_file", {"source": at("b.txt"), "destination": at("c.txt")}],
        ["write_file", {"path": at("../home/outside"), "content": ""}],
    ]);
    let texts = through_proxy(&scratch, FIRST_ERA, &server, calls);
    assert_eq!(texts[0], "one\n");
    let held: Vec<_> = texts.iter().map(|text| text.starts_with("[DRY-RUN] Held")).collect();
    assert_eq!(held, [false, false, true, true, true]);

    scratch.run("apply --yes").exits(3).says("Access denied").says("Applied 2 actions");
    assert_eq!((scratch.read("b.txt"), scratch.read("c.txt")), (None, Some("twö\n".into())));
}

#[test]
#[ignore = "needs the packages of .ci/install-clients"]
fn the_memory_server_gets_the_proxys_calls_and_the_hooks() {
    let scratch = project();
    let variables = json!({"MEMORY_FILE_PATH": scratch.root.join("memory.jsonl")});
    let server = json!({"command": "node", "args": [official("memory")], "env": variables});
    let entity =
        |name| json!({"entities": [{"name": name, "entityType": "t", "observations": []}]});
    let calls =
        json!([["create_entities", entity("Proxied")], ["open_nodes", {"names": ["Proxied"]}]]);
    let texts = through_proxy(&scratch, FIRST_ERA, &server, calls);
    assert!(texts[0].starts_with("[DRY-RUN] Held") && !texts[1].contains("Proxied"), "{texts:?}");
    scratch.run("apply --yes").exits(0);

    scratch.hold("mcp__it__create_entities", entity("Hooked"));
    scratch.run("apply --yes").exits(0);
    let memory = scratch.read("memory.jsonl").unwrap();
    assert!(memory.contains("Proxied") && memory.contains("Hooked"), "{memory}");
    assert!(scratch.state_with("/memory.jsonl").is_empty());
}

#[test]
#[ignore = "needs the packages of .ci/install-clients"]
fn the_stateless_era_works_from_end_to_end() {
    let scratch = project();
    let script = [TOOLS, STATELESS_STDIO].concat();
    let server =
        json!({"command": "node", "args": ["-e", script], "env": {"NODE_PATH": modules()}});
    let texts =
        through_proxy(&scratch, STATELESS_ERA, &server, json!([["peek", {}], ["save", {}]]));
    assert!(texts[0] == "seen" && texts[1].starts_with("[DRY-RUN] Held"), "{texts:?}");
    scratch.run("apply --yes").exits(0).says("kept");
    assert_eq!(scratch.read("saved").unwrap(), "x");
}

#[test]
#[ignore = "needs the packages of .ci/install-clients"]
fn a_server_is_found_where_each_real_client_puts_it() {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let claude = format!("@anthropic-ai/claude-code-linux-{arch}/claude");
    for (via, program, arguments) in [
        ("claude", &*claude, "db -s local -e WHO=me -- bash ../server"),
        ("claude", &claude, "db -s project -e WHO=me -- bash ../server"),
        ("claude", &claude, "db -s user -e WHO=me -- bash ../server"),
        ("codex", ".bin/codex", "db --env WHO=me -- bash ../server"),
        ("gemini", ".bin/gemini", "-s project -e WHO=me db bash ../server"),
        ("gemini", ".bin/gemini", "-s user -e WHO=me db bash ../server"),
    ] {
        let scratch = project().with_variable("GEMINI_CLI_TRUST_WORKSPACE", "true");
        let mut client = scratch.command(modules().join(program));
        client.args(["mcp", "add"]).args(arguments.split(' '));
        scratch.finish(client.spawn().unwrap(), b"").exits(0);
        scratch.replay(via, "db", "save").exits(0).says("done by me in project");
    }
}

/// A server on loopback, which ends with the test.
struct Listening(Child);

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs the packages of .ci/install-clients"]
fn http_works_in_both_eras_with_each_clients_token() {
    for era in [FIRST_ERA_HTTP, STATELESS_HTTP] {
        let scratch = project();
        let mut node = scratch.command("node");
        node.env("NODE_PATH", modules()).args(["-e", &[TOOLS, era, LISTEN].concat()]);
        let mut server = Listening(node.spawn().unwrap());
        let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = format!("http://127.0.0.1:{port}/mcp?key=k3y");

        let headers = json!({"Authorization": "Bearer ${TOKEN}"});
        let gemini = json!({"mcpServers": {"web": {"httpUrl": url, "headers": headers}}});
        let codex = format!("mcp_servers.web = {{url = '{url}', bearer_token_env_var = 'TOKEN'}}");
        let scratch = scratch
            .with_servers(json!({"web": {"type": "http", "url": url, "headers": headers}}))
            .with(".gemini/settings.json", gemini.to_string())
            .with("../home/.codex/config.toml", codex)
            .with_variable("TOKEN", "wrong");
        scratch.replay("claude", "web", "save").exits(3).says("cannot reach").says("401");

        let scratch = scratch.with_variable("TOKEN", "s3cret");
        for via in ["claude", "codex", "gemini"] {
            scratch.replay(via, "web", "save").exits(0).says("kept");
        }
        scratch.replay("claude", "web", "cut").exits(1).says("may or may not have been made");
        assert_eq!(scratch.read("saved").unwrap(), "xxx!");
        assert!(scratch.state_with("s3cret").is_empty() && scratch.state_with("k3y").is_empty());

        drop(server);
        let said = scratch.replay("claude", "web", "save").exits(3).says("Connection refused");
        assert!(!said.stdout.contains("k3y"), "{said}");
    }
}
