//! Commands that do local work and change the outside, and those that signal processes.

use super::model::{Model, Step};
use super::rehearsal::{bash, rehearse, with_a_remote};
use super::{assert_results, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

const SERVE: &str = r#"node -e "require('http').createServer((q, r) => r.end('OWN ' + q.method)).listen(8123)" >/dev/null 2>&1 &
until curl -s localhost:8123; do sleep 0.1; done"#;

/// A project whose `gh` adds its arguments, and the file that the last names, to `../sent`.
fn with_gh() -> Scratch {
    let scratch = with_a_remote();
    let gh = format!(
        "#!/bin/bash\n[ $2 = create ] && {{ echo ${{PWD##*/}} $1 $2 $TEAM; cat \"${{!#}}\"; }} >> {}/sent",
        scratch.top.display()
    );
    scratch.put("../bin/gh", gh);
    scratch.shell("chmod +x ../bin/gh");
    let path = format!("{}/bin:/usr/bin:/bin", scratch.top.display());
    scratch.with_variable("PATH", path)
}

fn work() -> Vec<Step> {
    vec![
        bash(
            "ship",
            "echo it\\'s > new && git add -A && git commit -qm 'New!' && git push -q origin main 2>&1 | tail -1 && gh pr create -F new",
        ),
        bash("unreached", "touch a && false && git push -q origin main:never; touch b"),
        bash(
            "fallback",
            "touch c; false && git push -q origin main:never || git push -q origin main:fallback",
        ),
        bash(
            "temporary",
            "export TEAM=ours; f=$(mktemp); cat > $f <<'E' && cd src && gh issue create -F \"$f\"\nBody $x\nE",
        ),
        bash("pwd", "pwd; cd .."),
        bash(
            "release",
            "v=$(node -p '`1.${2}.0`'); if test -e new; then git tag v$v && git push -q origin v$v; fi",
        ),
    ]
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_chain_runs_until_it_would_change_the_outside_and_apply_does_the_rest() {
    isolated(|| {
        let direct = with_gh();
        let claude = ["-p", "MAIN", "--permission-mode", "bypassPermissions"];
        play(&direct, &Model::start(vec![("MAIN", work())]), false, "claude", &claude).exits(0);
        let report =
            "git status -s; git log --format=%H; git -C ../remote for-each-ref; cat ../sent";

        for flags in [&[][..], &["--network"]] {
            let (scratch, model) = (with_gh(), Model::start(vec![("MAIN", work())]));
            rehearse(&scratch, &model, flags).exits(0);
            assert_results(
                &model,
                &[("ship", "Held and recorded"), ("ship", "create new"), ("pwd", "/src")],
            );
            assert!(!model.result("unreached").contains("Held"));
            assert_eq!(
                (scratch.shell("git -C ../remote for-each-ref"), scratch.read("../sent")),
                (String::new(), None)
            );
            scratch.run("apply --yes --allow-outside").exits(0);
            assert_eq!(scratch.shell(report), direct.shell(report));
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_agent_can_use_and_stop_its_own_server_and_no_signal_is_held() {
    isolated(|| {
        let scratch = with_a_remote();
        let mut outside = scratch.command("sleep").arg("987").spawn().unwrap();
        let steps = vec![
            bash(
                "job",
                &format!("{SERVE}; curl -s -d x localhost:8123; kill %1; wait; echo ENDED"),
            ),
            bash("serve", SERVE),
            bash("both", "curl -s -d x localhost:8123 && git push -q origin main"),
            bash(
                "stop",
                "pkill -f 'listen[(]8123'; pkill -x sleep; sleep 0.5; curl -s localhost:8123 || echo GONE",
            ),
            bash(
                "number",
                &format!("sleep 99 & kill $! && echo KILLED; kill {}", outside.id() + 100_000),
            ),
            bash("port", &format!("{SERVE}; pkill -f nothing-like-this; echo ALIVE")),
            bash(
                "by_port",
                "kill $(ss -Hltnp sport 8123 | grep -oP 'pid=\\K\\d+') && sleep 0.5; curl -sS -d x localhost:8123",
            ),
            bash(
                "early",
                &format!(
                    "{}\np=$!; until curl -s -d x localhost:8123; do sleep 0.1; done; kill $p",
                    SERVE.lines().next().unwrap()
                ),
            ),
            bash("after", "git push -q origin main && kill 44"),
            bash("root", "sudo kill 44"),
            bash("value", "tag=$(node -p '`s3cr${3}t`'); git push origin $tag"),
        ];
        let model = Model::start(vec![("MAIN", steps)]);
        rehearse(&scratch, &model, &[]).exits(0);
        assert_results(
            &model,
            &[
                ("job", "OWN POSTENDED"),
                ("both", "OWN POST"),
                ("stop", "GONE"),
                ("number", "KILLED"),
                ("port", "ALIVE"),
                ("by_port", "Failed to connect"),
                ("early", "OWN POST"),
                ("after", "signals a process"),
                ("root", "not recorded"),
                ("value", "value of `tag`"),
            ],
        );
        assert_eq!(scratch.actions(), ["command git push -q origin main"]);
        assert!(outside.try_wait().unwrap().is_none());
        outside.kill().and_then(|()| outside.wait()).unwrap();
    });
}
