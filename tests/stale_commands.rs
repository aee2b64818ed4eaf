//! What a held command may overwrite, or name, is checked like a file action's target.

use serde_json::json;

use crate::scratch::Scratch;

fn project() -> Scratch {
    let mut scratch = Scratch::new().with(".gitignore", "*.log\n");
    for name in [
        "src/a.py",
        "src/b.rs",
        "x/a.py",
        "README.md",
        "pyproject.toml",
        "package.json",
        "Cargo.toml",
    ] {
        scratch = scratch.with(name, "old\n");
    }
    let scratch = scratch.in_git().with("src/b.rs", "edited before\n");
    scratch.shell("tar cf ../x.tar -C x .");
    scratch
}

#[test]
fn a_command_that_can_overwrite_a_later_edit_is_stale() {
    for (command, edited, is_stale) in [
        ("git checkout -- src", "src/a.py", true),
        ("git checkout -- src", "src/b.rs", true),
        ("git checkout -- src", "README.md", false),
        ("git checkout -- src", "src/new", false),
        ("git checkout src", "src/a.py", true),
        ("git checkout -qf", "README.md", true),
        ("cd src && git restore :/", "README.md", true),
        ("git restore '*.py'", "src/a.py", true),
        ("git restore --staged src", "src/a.py", false),
        ("git -C src reset -q --hard", "README.md", true),
        ("git reset -q --hard", "test.log", false),
        ("git reset -q", "README.md", false),
        ("git clean -qfd", "src/new", true),
        ("git clean -qfd", "src/a.py", false),
        ("cp -a x/. src/", "src/a.py", true),
        ("cp -a x/. src/", "README.md", false),
        ("cp -a x src/", "src/a.py", false),
        ("tar xf ../x.tar -C src", "src/a.py", true),
        ("rm -rf src $NONE", "src/new", true),
    ] {
        let scratch = project();
        scratch.bash(command);
        scratch.put(edited, "mine\n");
        let is_shown = scratch.run("show").stdout.contains("was edited after");
        let outcome = scratch.run("apply --yes --allow-uncounted-deletes");
        let found = (is_shown, outcome.code == Some(3), scratch.read(edited).unwrap());
        assert_eq!(found, (is_stale, is_stale, "mine\n".into()), "{command}, {edited}: {outcome}");
    }
}

#[test]
fn the_plans_own_changes_are_nobodys_edit_and_hide_none() {
    for is_edited in [false, true] {
        let scratch = project().with("format.sh", "echo formatted >> src/a.py");
        scratch.write("src/b.rs", "planned\n");
        scratch.bash("sh format.sh");
        scratch.bash("git checkout -- src");
        if is_edited {
            scratch.put("src/a.py", "mine\n");
        }
        scratch.run("apply --yes").exits(if is_edited { 3 } else { 0 });
        assert_eq!(scratch.read("src/a.py").unwrap().contains("mine"), is_edited);
    }
}

#[test]
fn a_command_that_rewrites_history_is_stale_after_a_persons_commit() {
    for (command, is_stale) in [
        ("git reset -q --hard HEAD~", true),
        ("git commit -q --amend -m Other", true),
        ("git tag v1", false),
    ] {
        let scratch = project();
        scratch.shell("git pack-refs --all");
        scratch.bash(command);
        scratch.shell("git commit -qam Mine");
        scratch.run("apply --yes").exits(if is_stale { 3 } else { 0 });
        assert_eq!(scratch.shell("git log --format=%s"), "Mine\nfirst\n", "{command}");
    }
    let scratch = project();
    scratch.bash("git commit -qam Own");
    scratch.bash("git commit -q --amend -m Better");
    scratch.run("apply --yes").exits(0);
}

#[test]
fn packages_that_an_earlier_command_installs_make_none_stale_and_stay_whole() {
    let scratch = project()
        .with("install.sh", "mkdir -p .venv/bin; echo true | tee .venv/bin/test > .venv/other");
    scratch.bash("sh install.sh");
    scratch.bash("sh .venv/bin/test .venv");
    scratch.run("apply --yes").exits(0);
    scratch.run("undo --yes").exits(3);
    assert_eq!(scratch.shell("cat .venv/bin/test .venv/other"), "true\ntrue\n");
}

#[test]
fn a_process_number_must_name_the_same_process() {
    for is_same in [true, false] {
        let scratch = Scratch::new();
        let mut sleeper = scratch.command("sleep").arg("20").spawn().unwrap();
        scratch.bash(&format!("kill -s TERM {}", sleeper.id()));
        let path = scratch.plan_path();
        if is_same {
            scratch.run("apply --yes").exits(0);
        } else {
            // The same number with another start is what a reused one looks like.
            let plan = std::fs::read_to_string(&path).unwrap();
            std::fs::write(
                &path,
                plan.replace(&format!("{}\":\"", sleeper.id()), &format!("{}\":\"1", sleeper.id())),
            )
            .unwrap();
            scratch.run("apply --yes").exits(3).says("is no longer the one that it was");
            assert!(sleeper.try_wait().unwrap().is_none());
            sleeper.kill().unwrap();
        }
        assert!(!sleeper.wait().unwrap().success());
    }
}

#[test]
fn an_edit_of_what_a_held_command_may_rewrite_is_turned_down() {
    for (command, edited, is_turned_down) in [
        ("uv add six", "pyproject.toml", true),
        ("uv add six", "src/a.py", false),
        ("uv sync", "pyproject.toml", false),
        ("npm install -D left-pad", "package.json", true),
        ("npm install", "package.json", false),
        ("cargo add serde", "Cargo.toml", true),
        ("cargo fmt", "src/b.rs", true),
        ("cargo fmt", "README.md", false),
        ("uv run black src", "src/a.py", true),
        ("python -m ruff check --fix", "x/a.py", true),
        ("black src", "x/a.py", false),
        ("npx prettier --write .", "README.md", true),
        ("git checkout -- src", "src/a.py", true),
        ("grep -rl old src | xargs sed -i s/old/new/", "src/a.py", true),
        ("find src -name '*.py' -exec perl -pi -e s/old/new/ {} +", "src/a.py", true),
        ("sed -i s/old/new/ x/*.py", "src/a.py", false),
        ("npm run format", "README.md", true),
        ("git pull", "README.md", true),
        ("git checkout -b feature", "README.md", false),
        ("pytest src", "src/a.py", false),
    ] {
        let scratch = project();
        scratch.bash(command);
        let edit = json!({"file_path": edited, "old_string": "\n", "new_string": "!\n"});
        let told = scratch.feed("hook", scratch.payload("Edit", edit).to_string()).denial();
        assert_eq!(told.contains("may rewrite"), is_turned_down, "{command}, {edited}: {told}");
        assert_eq!(scratch.actions().len(), if is_turned_down { 1 } else { 2 });
        scratch.write("src/new.py", "1");
        scratch.write("src/new.py", "2");
    }
}
