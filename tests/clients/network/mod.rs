//! What a rehearsing agent's commands can fetch, and that nothing else reaches a server.

mod world;

use super::assert_results;
use super::model::Model;
use super::rehearsal::{bash, rehearse};
use crate::namespace::isolated;
use crate::scratch::{Outcome, Scratch};
use world::World;

/// Plays each command, and checks its result for the words beside it.
#[track_caller]
fn play(world: &World, steps: &[(&'static str, &str, &str)]) -> (Model, Outcome) {
    let model = Model::start(vec![("MAIN", steps.iter().map(|it| bash(it.0, it.1)).collect())]);
    let outcome = rehearse(&world.scratch, &model, &[]).exits(0);
    assert_results(&model, &Vec::from_iter(steps.iter().map(|it| (it.0, it.2))));
    (model, outcome)
}

fn with_npm() -> Scratch {
    Scratch::new().with("package.json", r#"{"name": "own", "version": "1.0.0"}"#).with(
        ".npmrc",
        "registry=https://registry.test\n//registry.test/:_authToken=x\nupdate-notifier=false",
    )
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn package_managers_work_whatever_starts_them() {
    isolated(|| {
        let scratch = with_npm()
            .with("pnpm/package.json", "{}")
            .with("py/pyproject.toml", "[project]\nname = 'own'\nversion = '1'\ndependencies = ['answer']")
            .with("rust/Cargo.toml", "[package]\nname = 'own'\n[dependencies]\nanswer = '1'")
            .with("rust/src/main.rs", r#"extern crate answer; fn main() { println!("RUST {}", answer::IT) }"#)
            .with(".cargo/config.toml", "source.crates-io.replace-with = 'own'\nsource.own.registry = 'sparse+https://registry.test/'")
            .with("go/go.mod", "module own")
            .with_variable("npm_config_registry", "https://registry.test")
            .with_variable("PIP_INDEX_URL", "https://registry.test/simple")
            .with_variable("UV_DEFAULT_INDEX", "https://registry.test/simple")
            .with_variable("GOPROXY", "https://registry.test")
            .with_variable("GOFLAGS", "-modcacherw")
            .with_variable("GONOSUMDB", "*")
            .with_variable("GH_HOST", "forge.test")
            .with_variable("GH_ENTERPRISE_TOKEN", "x")
            .with("clone.sh", "git clone -q https://forge.test/repo.git $TMPDIR/clone && ls $TMPDIR/clone");
        let world = World::around(scratch);
        let (model, _) = play(
            &world,
            &[
                ("npm", "npm install answer && node -r answer -e 0", "NODE 42"),
                ("pnpm", "(cd pnpm && pnpm add answer && node -r answer -e 0)", "NODE 42"),
                (
                    "pip",
                    "python3 -m pip install --target lib answer && python3 lib/answer.py",
                    "PYTHON 42",
                ),
                ("uv", "uv run --directory py python -m answer", "PYTHON 42"),
                ("cargo", "(cd rust && cargo run -q)", "RUST 42"),
                (
                    "go",
                    "(cd go && go get a.test/answer@v1.0.0 && go vet a.test/answer && cat go.mod)",
                    "require a.test/answer",
                ),
                ("git", "sh clone.sh", "package.json"),
                ("gh", "gh api user | python3 -c 'print(input().lower())'", "user"),
                (
                    "graph",
                    "gh api graphql -f query='{viewer}' | python3 -c 'print(input())'",
                    "GRAPH",
                ),
            ],
        );
        assert!(!model.heard("Refused"));
        assert_eq!(
            world.other_requests(),
            [
                "POST registry.test /-/npm/v1/security/advisories/bulk",
                "POST forge.test /repo.git/git-upload-pack",
                "POST forge.test /api/graphql",
            ]
        );
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_script_reads_only_where_it_may_and_changes_nothing() {
    isolated(|| {
        let scratch = with_npm()
            .with("dryrun.toml", "network.read = [' Listed.* ']")
            .with("get.sh", "curl -sSL https://$1.test/$2")
            .with("publish.sh", "npm publish")
            .with("push.sh", "git push https://forge.test/repo.git HEAD:new")
            .with(
                "mutate.sh",
                "curl -s -d '{\"query\": \"mutation{a}\"}' https://api.test/api/graphql",
            )
            .with("raw.py", "import socket; socket.create_connection(('10.9.9.9', 80))")
            .with_variable("npm_config_audit", "false");
        let world = World::around(scratch);
        let (model, outcome) = play(
            &world,
            &[
                ("install", "npm install noisy; cat node_modules/noisy/got", "BINARY"),
                ("publish", "sh publish.sh", "403"),
                ("push", "sh push.sh", "a rehearsal lets only reads out"),
                ("mutate", "sh mutate.sh", "a rehearsal lets only reads out"),
                ("unnamed", "sh get.sh api unsubscribe", "may not read from that host"),
                ("listed", "sh get.sh listed data", "DATA"),
                (
                    "named",
                    "curl -sSL https://api.test/moved | python3 -c 'print(input())'",
                    "BINARY",
                ),
                (
                    "plain",
                    "wget -qO- http://api.test/data https://api.test/binary | python3 -c 'print(input())'",
                    "DATABINARY",
                ),
                ("local", "curl -so file http://localhost/data; cat file", "DATA"),
                (
                    "impostor",
                    "curl -sk https://impostor.test/data | python3 -c 'print(input())'",
                    "not valid for name",
                ),
                ("raw", "python3 raw.py", "unreachable"),
                (
                    "key",
                    "grep -rl 'PRIVATE KEY' ${SSL_CERT_FILE%/*}{,/../shared}; sh -c 'env | grep -c PRIVATE'",
                    "0",
                ),
                ("hold", "sh mutate.sh # dryrun: hold", "Held and recorded"),
            ],
        );
        for words in [
            "lets only reads out: POST to api.test. If the command is meant to do that, send it again with `# dryrun: hold`",
            "[network] read",
            "could not reach 10.9.9.9:80",
        ] {
            assert!(model.heard(words), "{words}");
        }
        assert!(!model.result("key").contains('/'));
        assert_eq!(world.other_requests(), [""; 0]);
        assert!(!world.log().contains("unsubscribe") && !world.log().contains("impostor"));
        let note = "Refused in the rehearsal: GET to api.test, POST to api.test, PUT to registry.test, a push to forge.test.";
        outcome.says(note);
        world.scratch.run("show").says(note);

        let scratch = &world.scratch;
        scratch.put(
            "../home/.curlrc",
            format!("cacert = {}/outside/authority.pem", scratch.top.display()),
        );
        scratch.run("apply --yes").exits(0);
        assert_eq!(world.other_requests(), ["POST api.test /api/graphql"]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_users_own_proxy_is_used_and_an_unknown_authority_is_not_trusted() {
    isolated(|| {
        let scratch = Scratch::new()
            .with_variable("HTTPS_PROXY", "http://10.9.9.9:3128")
            .with_variable("NO_PROXY", "127.0.0.1")
            .with("../home/.profile", "export https_proxy=http://10.9.9.9:3128");
        let mut world = World::around(scratch);
        let fetch = "curl -sS https://hidden.test/data | python3 -c 'print(input())'";
        play(&world, &[("fetch", fetch, "DATA")]);
        assert!(world.log().contains("CONNECT hidden.test:443"));

        world.scratch.variables.retain(|(name, _)| name != "SSL_CERT_FILE");
        play(&world, &[("fetch", fetch, "UnknownIssuer")]);
        assert_eq!(world.log().matches("/data").count(), 1);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn git_fetches_over_ssh_and_cannot_push() {
    isolated(|| {
        let world =
            World::around(Scratch::new().with("push.sh", "git push origin HEAD:new")).with_ssh();
        world.scratch.shell("git remote add origin ssh://forge.test:2222/~/repo.git; git -C ../outside/repo.git branch theirs");
        let (_, outcome) = play(
            &world,
            &[
                ("fetch", "git fetch && sh -c 'git branch -r'", "origin/theirs"),
                ("push", "sh push.sh", "a rehearsal lets only reads out"),
            ],
        );
        outcome.says("Refused in the rehearsal: a push to forge.test.");
        assert_eq!(world.scratch.shell("git -C ../outside/repo.git branch --list new"), "");
    });
}
