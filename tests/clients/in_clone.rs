//! Claude Code in a clone, as in a container.

use serde_json::json;

use super::interactive::{self, END, prompt};
use super::model::Model;
use super::rehearsal::{bash, rehearse};
use super::{assert_results, memory_server, play, project};
use crate::namespace::isolated;
use crate::scratch::Scratch;

const TEST: &str = "import unittest, calc
class Calc(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 2), 4)";

fn python_project() -> Scratch {
    let scratch = Scratch::new()
        .on("clone")
        .with_variable("GIT_AUTHOR_DATE", "2020-01-01T00:00Z")
        .with_variable("GIT_COMMITTER_DATE", "2020-01-01T00:00Z")
        .with(".gitignore", ".venv\n*.egg-info\n__pycache__")
        .with("pyproject.toml", "[project]\nname = 'calc'\nversion = '1'")
        .with("src/calc/__init__.py", "def add(a, b):\n    return a - b\n")
        .with("tests/test_calc.py", TEST)
        .in_git();
    scratch.shell(
        "/usr/bin/python3 -m venv --system-site-packages --without-pip .venv
         .venv/bin/python -m pip install -q --no-build-isolation --no-index -e .",
    );
    scratch
}

#[test]
#[ignore = "needs the clients, Landlock and user namespaces"]
fn it_fixes_a_bug_under_an_editable_install_and_commits() {
    isolated(|| {
        let (scratch, direct) = (python_project(), python_project());
        let steps = |root: &std::path::Path| {
            let (file, test) = (
                root.join("src/calc/__init__.py"),
                "source .venv/bin/activate && python -m unittest discover tests",
            );
            vec![
                bash("red", test),
                ("read", "Read", json!({"file_path": file})),
                ("fix", "Edit", json!({"file_path": file, "old_string": "-", "new_string": "+"})),
                bash("green", test),
                bash("commit", "git commit -qam 'Add the numbers'"),
            ]
        };
        let arguments = ["-p", "MAIN", "--permission-mode", "bypassPermissions"];
        let model = Model::start(vec![("MAIN", steps(&direct.root))]);
        play(&direct, &model, false, "claude", &arguments).exits(0);

        let model = Model::start(vec![("MAIN", steps(&scratch.root_in_view()))]);
        let before = scratch.snapshot();
        // It has to find out for itself that no overlay can be had.
        let words = [&["AGENT_DRY_RUN_VIEW=", "dryrun", "run", "--", "claude"], &arguments[..]];
        play(&scratch, &model, true, "env", &words.concat()).exits(0).says("The view is a clone");
        assert_results(&model, &[("red", "FAILED (failures=1)"), ("green", "OK")]);
        assert_eq!(scratch.snapshot(), before);
        assert_eq!(scratch.actions()[0], "modify src/calc/__init__.py");
        scratch.run("apply --yes").exits(0);
        let report = "git log --format=%H; git status -s; .venv/bin/python -m unittest -q tests/test_calc.py";
        assert_eq!(scratch.shell(report), direct.shell(report));
    });
}

#[test]
#[ignore = "needs the clients, Landlock and user namespaces"]
fn it_hears_why_a_real_path_fails_and_what_is_held_has_the_real_ones() {
    isolated(|| {
        let scratch = project().on("clone");
        let (root, own) = (&scratch.root, scratch.root_in_view());
        scratch.put("old.sh", format!("cat {}/a.txt", root.display()));
        let steps = vec![
            ("tool", "Read", json!({"file_path": root.join("a.txt")})),
            bash("named", &format!("cat {}/a.txt", root.display())),
            bash("script", "sh old.sh"),
            bash("home", "sh -c 'echo x > ~/.claude.json; echo x > ~/notes'"),
            bash(
                "chain",
                &format!("echo Body > {0}/body && gh pr create -F {0}/body", own.display()),
            ),
            bash("temporary", "echo Text > $TMPDIR/text"),
            bash("held", &format!("gh issue create -F {}/../../text", own.display())),
        ];
        let model = Model::start(vec![("MAIN", steps)]);
        rehearse(&scratch, &model, &[]).exits(0);
        let turned_down = format!("which this rehearsal has at {}", own.display());
        assert_results(
            &model,
            &[("tool", &turned_down), ("named", &turned_down), ("home", "Permission denied")],
        );
        for words in ["The view is a clone", "Something still names", "only the project, $TMPDIR"] {
            assert!(model.heard(words), "{words}");
        }
        let command = format!("command gh pr create -F {}/body", root.display());
        assert_eq!(scratch.actions()[..2], ["create body", &command]);
        assert!(!scratch.plan().to_string().contains("clones/c-"), "{}", scratch.plan());
        assert!(scratch.read("../home/.claude.json").unwrap().contains("firstStartTime"));
    });
}

#[test]
#[ignore = "needs the clients, Landlock and user namespaces"]
fn the_users_rules_and_servers_for_the_real_path_count() {
    isolated(|| {
        let scratch = project().on("clone").with("secret", "SECRET");
        let (root, own) = (scratch.root.to_str().unwrap(), scratch.root_in_view());
        let deny = [format!("Read(/{root}/secret)"), format!("Edit(/{root}/lock*)")];
        scratch.put(
            "../home/.claude/settings.json",
            json!({"permissions": {"deny": deny}}).to_string(),
        );
        let [server, local] = [(); 2].map(|()| memory_server(&scratch));
        let settings = json!({"mcpServers": {"memory": server}, "projects": {root: {"mcpServers": {"local": local}}}});
        scratch.put("../home/.claude.json", settings.to_string());
        let entity = json!({"entities": [{"name": "New", "entityType": "t", "observations": []}]});
        let steps = vec![
            ("read", "Read", json!({"file_path": own.join("secret")})),
            ("write", "Write", json!({"file_path": own.join("locked.new"), "content": "y"})),
            ("user", "mcp__memory__read_graph", json!({})),
            ("local", "mcp__local__read_graph", json!({})),
            ("held", "mcp__local__create_entities", entity),
        ];
        let model = Model::start(vec![("MAIN", steps)]);
        rehearse(&scratch, &model, &[]).exits(0);
        assert_results(
            &model,
            &[
                ("read", "denied"),
                ("write", "denied"),
                ("user", "Remembered"),
                ("local", "Remembered"),
            ],
        );
        assert_eq!(scratch.actions(), ["tool mcp__local__create_entities"]);
        scratch.run("apply --yes").exits(0);
        assert!(scratch.read("memory.jsonl").unwrap().contains("New"));
    });
}

#[test]
#[ignore = "needs the clients, Landlock and user namespaces"]
fn it_asks_once_whether_to_trust_the_clone() {
    isolated(|| {
        let scratch = interactive::project(Scratch::new().on("overlay")).on("clone");
        for is_first in [true, false] {
            let model = Model::start(vec![("Hello", vec![END])]);
            let mut terminal =
                interactive::start(&scratch, &model, "dryrun", &["run", "--", "claude"]);
            if is_first {
                terminal
                    .shows("Trust this folder?")
                    .settled()
                    .press("\x1b[B")
                    .settled()
                    .press("\r");
            }
            prompt(terminal.shows("This is a rehearsal"), "/exit");
            assert_eq!(terminal.code(), 0);
        }
    });
}
