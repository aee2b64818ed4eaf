//! What of a command installs packages.

use dryrun_shell::{installing_part, without_environments};

#[test]
fn the_installing_part_keeps_what_prepares_it_and_nothing_else() {
    for (command, part) in [
        ("npm ci && npm test", Some("npm ci")),
        ("rm -r data; CI=1 pnpm install --silent > log", Some("CI=1 pnpm install --silent")),
        ("(cd web && yarn add x); cd api", Some("(cd web && yarn add x)")),
        ("bash -c 'uv sync; pytest'", Some("(uv sync)")),
        (
            "python3 -m venv .venv; . .venv/bin/activate; pip install -r 'a b.txt'; pytest",
            Some("python3 -m venv .venv && . .venv/bin/activate && pip install -r 'a b.txt'"),
        ),
        ("npm test", None),
        ("npm init -y", None),
        ("git clone https://example.com/x node_modules/x", None),
        ("npm ci || npm install", None),
        ("for it in a b; do npm install $it; done", None),
        ("npm install 'x", None),
    ] {
        assert_eq!(installing_part(command).as_deref(), part, "{command}");
    }
}

#[test]
fn only_pip_python_and_activate_of_an_environment_are_seen_through() {
    for (command, plain) in [
        ("source .venv/bin/activate && pip install x", Some("true && pip install x")),
        (
            "cd a; './my env/bin/python' -m pip install x | tail; . venv/bin/activate >log",
            Some("cd a; python -m pip install x | tail; true >log"),
        ),
        ("pip install x", None),
        (".venv/bin/pytest", None),
        ("tools/bin/pip install x", None),
        ("$(./run)env/bin/pip install x", None),
        ("source .venv/bin/other", None),
    ] {
        assert_eq!(without_environments(command).as_deref(), plain, "{command}");
    }
}
