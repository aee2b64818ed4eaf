//! However a secret gets into a plan, it leaves this machine only with consent.

use serde_json::json;

use crate::scratch::Scratch;

const DOT_ENV: &str = "PORT=3000\nTOKEN=hunter\n";

fn project() -> Scratch {
    Scratch::new().with(".env", DOT_ENV).with(".gitignore", ".env\n").with("a", "a\n").in_git()
}

#[track_caller]
fn assert_kept_back(scratch: &Scratch, case: &str) {
    for form in ["--markdown", "--html"] {
        assert!(!scratch.run(&format!("show {form}")).exits(0).stdout.contains("hunter"), "{case}");
    }
    let export = scratch.run("export --to ../export");
    let has_it = scratch.read("../export/plan.jsonl").is_some_and(|it| it.contains("hunter"));
    assert!(export.stderr.contains("--include-secrets") && !has_it, "{case}: {export}");
}

#[test]
fn what_becomes_a_secrets_file_is_one() {
    for command in
        ["mv draft .env.local", "cp draft .env.local", "cat draft >> .env", "mv draft .env~"]
    {
        let scratch = project();
        scratch.write("draft", "PIN=hunter\n");
        scratch.bash(command);
        assert_kept_back(&scratch, command);
    }
}

#[test]
fn a_call_that_changes_nothing_is_stored_all_the_same() {
    let scratch = project();
    scratch.write("b", "b\n");
    let write = scratch.payload("Write", json!({"file_path": ".env", "content": DOT_ENV}));
    scratch.feed("hook", write.to_string()).exits(0);
    assert_kept_back(&scratch, "a Write of what is there");
}

#[test]
fn a_pasted_line_counts_only_if_it_may_be_a_secret() {
    let scratch = project();
    scratch.write("README", "Set this:\nPORT=3000\n");
    scratch.run("show --markdown").says("+PORT=3000");
    scratch.write("notes", "Set this:\n  TOKEN=hunter\n");
    assert_kept_back(&scratch, "a pasted line");
}

#[test]
fn a_value_is_known_wherever_it_turns_up() {
    let (key, line) = ("hunter2hunter2", "API_KEY=hunter2hunter2\n");
    let commands = [format!("curl -d {key} example.com"), format!("echo 'k = \"{key}\"' > b")];
    for command in commands {
        let scratch = project();
        scratch.write(".env.local", line);
        scratch.bash(&command);
        assert_kept_back(&scratch, &command);
    }
    let files = [
        (".env", format!("API_KEY={key} # live")),
        (".npmrc", format!("//example.com/:_authToken={key}")),
        ("credentials.json", format!(r#"{{"api_key":"{key}"}}"#)),
    ];
    for (name, content) in files {
        let scratch = project().with(name, content);
        scratch.write("b", key);
        assert_kept_back(&scratch, name);
    }
    for command in ["perl -pi -e s/3000/hunter/ .env", "npx dotenv set PIN hunter -f .env"] {
        let scratch = project();
        scratch.bash(command);
        assert_kept_back(&scratch, command);
    }
    let scratch = project().with("gone", DOT_ENV.repeat(2)).with("near", DOT_ENV.repeat(2));
    scratch.bash("rm gone; echo more >> near");
    assert!(!scratch.run("show --html").exits(0).stdout.contains("hunter"));
}

#[test]
fn what_only_speaks_of_secrets_is_shown() {
    let template = "TOKEN=changeme\n";
    let scratch = project().with(".env", template).with(".env.example", template);
    scratch.write(".github/workflows/secret-scan.yml", "on: push\n");
    scratch.bash("echo PORT=1 >> .env.example; echo .env >> .gitignore");
    scratch.bash("source .env && curl -X DELETE 'example.com/?all=1'");
    scratch.bash("node -e 'x=process.env' && make clean");
    let shown = scratch.run("show --markdown").says("+on: push").says("+PORT=1");
    shown.says("?all=1").says("make clean");
    scratch.run("export --to ../export").exits(0);
}

#[test]
fn a_command_that_is_left_out_still_names_its_programs() {
    let scratch = project();
    scratch.bash("./deploy.sh --all; echo KEY=hunter >> .env");
    scratch.run("show --markdown").says("./deploy.sh, echo with .env");
    assert_kept_back(&scratch, "a command");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_rehearsal_does_not_launder_them() {
    let scripts = [
        "cp .env b",
        "mv .env b; echo C=1 >> b",
        "git add -f .env; git commit -qm x",
        "cp .env b; git add b; git commit -qm x; git rm -q b; git commit -qm y",
        "cp .env b; git add b; rm b",
    ];
    for script in scripts {
        let scratch = project();
        scratch.run(&format!("run -- bash -c '{script}'")).exits(0);
        assert_kept_back(&scratch, script);
    }
}

/// Each is a file's name, a line of it, and the part of that which turns up elsewhere.
const VALUES: [(&str, &str, &str); 14] = [
    (".env", "URL=postgres://app:a%40hunter1@db/app", "a@hunter1"),
    (".env", r#"PEM="-----BEGIN-----\nMIIhunter\n-----END-----""#, "MIIhunter"),
    (".env", "STRIPE_SK=sk_live_hunter", "sk_live_hunter"),
    (".env", "\u{feff}export A = 'correcthorsehunter' # mine\r", "correcthorsehunter"),
    (".env", "PHRASE=\"good old hunter\"", "good old hunter"),
    (".env", "HOOK=https://example.com/services/T01/hunter9x", "hunter9x"),
    (".env", "URL=postgres://app:hunter2@localhost/app", "hunter2"),
    (".env", "PIN=p@$$/hunter!", "p@$$/hunter!"),
    (".env", "# OLD=hunter2hunter2", "hunter2hunter2"),
    ("apps/web/.env.local", "X=hunterHunter", "hunterHunter"),
    ("secrets.json", r#"{"a":"hunter_two","b":1}"#, "hunter_two"),
    ("config/secrets.yml", "  slack: xoxb-hunter", "xoxb-hunter"),
    (".netrc", "machine example.com login me password hunter22", "hunter22"),
    ("site.pem", "-----BEGIN KEY-----\nMIIhunterQ==\n-----END KEY-----", "MIIhunterQ"),
];

#[test]
fn every_value_of_a_secrets_file_is_secret_and_no_label_repeats_one() {
    for (name, line, value) in VALUES {
        let scratch = Scratch::new().with(name, line).with("old", format!("x\n{value}\n"));
        scratch.bash(&format!("curl -d '{value}' example.com"));
        scratch.bash(&format!("echo '{}{value}' > padded", "-".repeat(85)));
        scratch.bash(&format!("ln -s 'to {value}' link; rm old"));
        scratch.bash(&format!("'{value}' --go"));
        scratch.write(&format!("named {value}"), "");
        assert_kept_back(&scratch, line);
        for form in ["--patch", "--json"] {
            scratch.run(&format!("show {form}")).says("what may be secrets");
        }
    }
}

#[test]
fn what_is_plainly_harmless_is_shown() {
    let harmless =
        "MODE=production\nPORT=3000\nURL=http://localhost:3000\nAPI_KEY=\nREGION=eu-west-1\n";
    let scratch = Scratch::new().with(".env", harmless).with(".env.example", "ZONE=eu-west-1\n");
    let text = "production on http://localhost:3000 in eu-west-1, with API_KEY";
    scratch.write("README", text);
    scratch.run("show --markdown").says(text);
    for form in ["--patch", "--json"] {
        assert_eq!(scratch.run(&format!("show {form}")).stderr, "");
    }
}

#[test]
fn the_file_behind_a_link_is_a_secrets_file_too() {
    let scratch = Scratch::new().with("../real", "A=hunter2hunter\n").with("settings", "B=1\n");
    scratch.shell("ln -s ../real .env; ln -s settings .env.local");
    scratch.write("code.js", "k = 'hunter2hunter'");
    scratch.write("settings", "B=hunter\n");
    assert_kept_back(&scratch, "links");
}

#[test]
fn a_patch_warns_of_a_deleted_secrets_file() {
    let scratch = project();
    scratch.bash("rm .env");
    scratch.run("show --patch").says("what may be secrets: .env");
}
