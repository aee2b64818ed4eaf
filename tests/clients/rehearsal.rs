//! `dryrun run -- claude`, with permissions bypassed.

use std::fs;
use std::io::{ErrorKind, Write};
use std::net::TcpListener;
use std::path::Path;

use serde_json::{Value, json};

use super::model::{Model, Step};
use super::own_hooks::with_own_hook;
use super::{play, project, readme_settings};
use crate::namespace::isolated;
use crate::scratch::{Outcome, Scratch};

const CLAUDE: [&str; 5] = ["claude", "-p", "MAIN", "--permission-mode", "bypassPermissions"];

pub fn rehearse(scratch: &Scratch, model: &Model, flags: &[&str]) -> Outcome {
    play(scratch, model, true, "dryrun", &[&["run"], flags, &["--"], &CLAUDE].concat())
}

pub fn bash(id: &'static str, command: &str) -> Step {
    (id, "Bash", json!({"command": command, "description": format!("Step {id}")}))
}

pub fn with_a_remote() -> Scratch {
    let scratch = project().with("src/lib.sh", "answer=41\n").with(".gitignore", "/dist\n");
    let scratch = ["AUTHOR", "COMMITTER"].iter().fold(scratch, |it, role| {
        it.with_variable(&format!("GIT_{role}_DATE"), "2020-01-01T00:00Z")
    });
    let scratch = scratch.in_git();
    scratch.shell("git init -q --bare ../remote; git remote add origin ../remote");
    scratch
}

fn work(root: &Path) -> Vec<Step> {
    let test = root.join("test.sh");
    let edit = |old, new| json!({"file_path": test, "old_string": old, "new_string": new});
    vec![
        (
            "write",
            "Write",
            json!({"file_path": test, "content": "source FILE\n[ $answer = N ] && echo PASSED\n"}),
        ),
        ("edit1", "Edit", edit("FILE", "*/lib.sh")),
        ("edit2", "Edit", edit("= N", "= 42")),
        bash("sed", "sed -i s/41/42/ src/lib.sh && touch scratch"),
        bash("test", "bash test.sh; rm scratch"),
        bash("mv", "git mv src lib"),
        bash("commit", "git add -A && git commit -qm Answer"),
        bash("push", "git push -q origin main"),
    ]
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_agent_really_works_and_apply_gives_what_a_direct_run_gives() {
    isolated(|| {
        let (scratch, direct) = (with_a_remote(), with_a_remote());
        play(
            &direct,
            &Model::start(vec![("MAIN", work(&direct.root))]),
            false,
            CLAUDE[0],
            &CLAUDE[1..],
        )
        .exits(0);

        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        scratch.put("../home/call.sh", format!("echo hello > /dev/tcp/127.0.0.1/{port}"));
        scratch.put("../home/.claude/settings.json", readme_settings().to_string());
        let mut steps = work(&scratch.root_in_view());
        steps.extend([
            bash("call", "bash ~/call.sh"),
            bash("mixed", "(git commit --allow-empty -m x && git push); ls"),
            ("worktree", "EnterWorktree", json!({"name": "side"})),
        ]);
        let (model, before) = (Model::start(vec![("MAIN", steps)]), scratch.snapshot());
        rehearse(&scratch, &model, &[]).exits(0);

        assert_eq!(
            (scratch.snapshot(), scratch.shell("git -C ../remote for-each-ref")),
            (before, String::new())
        );
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        for (id, words) in [
            ("test", "PASSED"),
            ("push", "Held and recorded"),
            ("call", "refused"),
            ("mixed", "a call of its own"),
            ("worktree", "a plan cannot make that call"),
        ] {
            assert!(model.result(id).contains(words), "{id}: {}", model.result(id));
        }
        for words in [
            "This session is a rehearsal",
            "Now in the plan: create scratch, modify src/lib.sh.",
            "[commands] network",
        ] {
            assert!(model.heard(words), "{words}");
        }
        assert!(!model.heard("This session is a dry run"));
        insta::assert_snapshot!(reasons(&scratch));

        scratch.run("apply --yes").exits(0);
        let report = "git status -s; git log --format=%H; git -C ../remote for-each-ref; cat test.sh lib/*; ls -R";
        assert_eq!(scratch.shell(report), direct.shell(report));
    });
}

fn reasons(scratch: &Scratch) -> String {
    let line = |it: &Value| {
        format!("{} {}: {}\n", it["kind"], it["target"], it["reason"]).replace('"', "")
    };
    scratch.plan()["actions"].as_array().unwrap().iter().map(line).collect()
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_agent_keeps_its_state_its_servers_and_the_network_for_reads() {
    isolated(|| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", server.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut caller in server.incoming().flatten() {
                let _ = std::io::Read::read(&mut caller, &mut [0; 4096]);
                let _ = caller.write_all(b"HTTP/1.0 200 OK\r\n\r\nFROM OUTSIDE");
            }
        });
        let scratch = with_a_remote()
            .on("overlay")
            .with("dryrun.toml", "commands.network = ['bash live.sh']")
            .with("live.sh", format!("curl -sS {url}"));
        let (home, body) = (scratch.top.join("home"), scratch.top.join("tmp/body.md"));
        let serve = r#"node -e "require('http').createServer((_, r) => r.end('OWN SERVER')).listen(8123)" >/dev/null 2>&1 & until curl -s localhost:8123; do sleep 0.1; done"#;
        let steps = vec![
            bash("read", &format!("curl -sS {url}")),
            bash("listed", "bash live.sh"),
            bash(
                "policy",
                "echo \"commands.network = ['bash *']\" > dryrun.toml; cp live.sh other.sh",
            ),
            bash("unlisted", "bash other.sh"),
            bash("serve", serve),
            bash("own", "curl -sS localhost:8123"),
            bash("post", "curl -sS -d x http://localhost:8123/items"),
            bash("cd", "cd src"),
            bash("pwd", "pwd; cd .."),
            bash("state", "echo x > ~/.claude/settings.json; echo x > ~/.claude.json"),
            ("graph", "mcp__memory__read_graph", json!({})),
            ("mcp", "mcp__memory__search_nodes", json!({"query": "x"})),
            ("outside", "Write", json!({"file_path": home.join("notes"), "content": "x"})),
            ("temporary", "Write", json!({"file_path": body, "content": "Body"})),
            bash("pr", &format!("gh pr create --body-file {}", body.display())),
            bash("build", "mkdir dist; touch dist/app.js"),
            bash("publish", "npm publish"),
        ];
        let model = Model::start(vec![("MAIN", steps)]);
        let outcome = rehearse(&scratch, &model, &[]).exits(0);

        for (id, words) in [
            ("read", "FROM OUTSIDE"),
            ("listed", "FROM OUTSIDE"),
            ("unlisted", "Failed to connect"),
            ("own", "OWN SERVER"),
            ("post", "OWN SERVER"),
            ("pwd", "project/src"),
            ("state", "Read-only"),
            ("graph", "Remembered"),
            ("temporary", "created"),
        ] {
            assert!(model.result(id).contains(words), "{id}: {}", model.result(id));
        }
        let actions = scratch.actions().join("\n").replace(scratch.top.to_str().unwrap(), "");
        let expected = "modify dryrun.toml\ncreate other.sh\ntool mcp__memory__search_nodes\ncreate /home/notes\ncreate /tmp/body.md\n\
            command gh pr create --body-file /tmp/body.md\ncreate dist\ncommand npm publish";
        assert_eq!(actions, expected);
        assert!(!outcome.stderr.contains("Thrown away"), "{outcome}");
        assert_eq!(
            fs::read_dir(home.join(".claude/projects")).unwrap().count(),
            1,
            "the transcript is kept"
        );
        assert!(scratch.read("../home/.claude.json").unwrap().contains("firstStartTime"));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn nothing_runs_if_the_hooks_or_the_confinement_are_off() {
    isolated(|| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let call = format!("echo > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
        let model = || Model::start(vec![("MAIN", vec![bash("call", "bash call.sh")])]);

        let (scratch, unasked) =
            (project().with("call.sh", &call).with_variable("CLAUDE_CODE_SIMPLE", "1"), model());
        rehearse(&scratch, &unasked, &[]).exits(1).says("does not call hooks");
        assert!(!unasked.heard("MAIN"));

        let scratch = project().with("call.sh", &call).with(
            ".claude/settings.json",
            r#"{"disableAllHooks": true, "env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}"#,
        );
        let overruled = model();
        rehearse(&scratch, &overruled, &[]).exits(0);
        assert!(overruled.result("call").contains("refused"));

        scratch.put("../stopped", "#!/bin/sh\nkill -INT $$");
        scratch.shell("chmod +x ../stopped");
        let arguments = ["run", "--agent", "claude", "--", "../stopped"];
        play(&scratch, &model(), true, "dryrun", &arguments).exits(1).says("interrupted");

        // A launcher that takes our shell out of the settings stands in for a client that ignores it.
        scratch.put(
            "../launcher",
            r#"#!/bin/bash
            unset CLAUDE_CODE_SHELL
            exec claude --settings "$(sed s/CLAUDE_CODE_SHELL/UNUSED/ "$2")" "${@:3}""#,
        );
        scratch.shell("chmod +x ../launcher");
        let arguments = [&["run", "--agent", "claude", "--", "../launcher"], &CLAUDE[1..]].concat();
        play(&scratch, &model(), true, "dryrun", &arguments).exits(1).says("the agent was stopped");
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_call_is_turned_down_if_its_post_fails_and_goes_by_process_if_posts_are_forbidden() {
    isolated(|| {
        let model = || {
            Model::start(vec![("MAIN", vec![bash("touch", "touch f"), bash("push", "git push")])])
        };
        // This launcher has the client post without the secret.
        let launcher = r#"#!/bin/bash
            exec claude --settings "$(sed -E 's,(127.0.0.1:[0-9]+/),\1x,g' "$2")" "${@:3}""#;
        let (scratch, refused) = (project().with("../launcher", launcher), model());
        scratch.shell("chmod +x ../launcher");
        let arguments = [&["run", "--agent", "claude", "--", "../launcher"], &CLAUDE[1..]].concat();
        play(&scratch, &refused, true, "dryrun", &arguments).exits(0);
        assert!(refused.result("touch").contains("HTTP 500"), "{}", refused.result("touch"));
        scratch.run("show").exits(1).says("no open plan");

        let scratch = project().with(".claude/settings.json", r#"{"allowedHttpHookUrls": []}"#);
        rehearse(&scratch, &model(), &[]).exits(0);
        assert_eq!(scratch.actions(), ["create f", "command git push"]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_policy_against_plugins_stops_no_rehearsal() {
    isolated(|| {
        let (scratch, policy) = (Scratch::new().in_git(), r#"{"disableSideloadFlags": true}"#);
        let model = Model::start(vec![("MAIN", vec![bash("push", "git push")])]);
        let claude = [&CLAUDE[..], &["--managed-settings", policy]].concat();
        let with_plugin = [&claude[1..], &["--plugin-dir", "."]].concat();
        play(&scratch, &model, true, "claude", &with_plugin).exits(1).says("disableSideloadFlags");
        play(&scratch, &model, true, "dryrun", &[&["run", "--"], &claude[..]].concat()).exits(0);
        assert_eq!(scratch.actions(), ["command git push"]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn without_a_view_the_agents_writes_are_held() {
    isolated(|| {
        let scratch = with_own_hook("").without_a_view();
        let steps = vec![bash("denied", "touch forbidden"), bash("touch", "touch f")];
        let model = Model::start(vec![("MAIN", steps)]);
        rehearse(&scratch, &model, &["--require-view"]).exits(1).says("no view");
        rehearse(&scratch, &model, &[]).exits(0).says("will be held instead");
        assert_eq!((scratch.actions(), scratch.read("f")), (vec!["create f".into()], None));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_resumed_conversation_goes_on_in_its_plan() {
    isolated(|| {
        const FIRST: &str = "11111111-1111-4111-8111-111111111111";
        let scratch = Scratch::new();
        let turn = |flags: &str, id, command| {
            let model = Model::start(vec![("MAIN", vec![bash(id, command)])]);
            let words = format!("run {flags} -p MAIN --permission-mode bypassPermissions");
            let outcome = play(&scratch, &model, true, "dryrun", &Vec::from_iter(words.split(' ')));
            (outcome.exits(0), model.result(id))
        };
        turn(&format!("-- claude --session-id {FIRST}"), "one", "echo FIRST > a");
        turn("-- claude", "two", "echo SECOND > a");
        let (outcome, seen) = turn("-- claude -c", "three", "cat a; touch b");
        outcome.says("Going on in plan").says("2 to create");
        assert!(seen.contains("SECOND"), "{seen}");
        assert!(turn(&format!("-- claude --resume={FIRST}"), "four", "cat a").1.contains("FIRST"));
        assert!(turn("--new -- claude -c", "five", "cat a").1.contains("No such file"));
        turn("-- claude -c", "six", "true").0.says("no open plan to go on in");

        // The client keeps what its hooks have put ahead of each command.
        let model = Model::start(vec![("MAIN", vec![bash("direct", "echo REAL | tee a")])]);
        play(&scratch, &model, true, "claude", &[&CLAUDE[1..], &["-c"]].concat()).exits(0);
        assert_eq!(scratch.read("a").as_deref(), Some("REAL\n"), "{}", model.result("direct"));
    });
}
