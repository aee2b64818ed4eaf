//! The patch and the comment.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use super::{lines, with_a_plan, with_hostile_text};
use crate::scratch::{DRYRUN, Scratch};

#[test]
fn git_apply_gives_the_tree_that_apply_gives() {
    for hash in ["sha1", "sha256"] {
        let trees = ["{} show --patch | git apply", "{} apply --yes"].map(|way| {
            let scratch = Scratch::new().with("../project/dryrun.toml", "").with("long", lines(&[]));
            scratch.shell(&format!(
                r"git init -q --object-format={hash} ..; printf '\0\1' > bin; printf 'a\r\n' > crlf
                mkdir old; echo x > old/x; echo s > s; ln -s long link"
            ));
            scratch.bash(r"mv long 'lö ng'; cat bin bin > twice; echo >> bin; chmod +x s; rm -r old; ln -sf s link; touch empty");
            scratch.edit("lö ng", "line 7\n", "seven\n");
            scratch.edit("crlf", "a", "b");
            scratch.shell(&way.replace("{}", &format!("'{DRYRUN}'")));
            scratch.snapshot()
        });
        assert_eq!(trees[0], trees[1]);
    }
}

#[test]
fn a_patch_warns_of_what_it_cannot_carry() {
    let scratch = Scratch::new().with("stale", "1").with("kept/only", "");
    scratch
        .bash("mkdir empty; touch private; chmod 600 private; rm kept/only; echo x > ../outside");
    scratch.write("stale", "2");
    scratch.write(".env", "KEY=1");
    scratch.bash("make");
    scratch.put("stale", "mine");
    insta::assert_snapshot!(scratch.run("show --patch").exits(3));
}

#[test]
fn a_patch_follows_the_review() {
    let scratch = with_a_plan();
    scratch.run("review --accept long:2").exits(0);
    scratch.shell(&format!("'{DRYRUN}' show --patch | git apply"));
    assert_eq!([scratch.read("long"), scratch.read("docs/a")], [Some(lines(&[15])), None]);
}

#[test]
fn a_folder_that_moves_is_one_row_beside_what_is_deleted_from_it() {
    let scratch = ["a", "b", "c"]
        .iter()
        .fold(Scratch::new(), |it, name| it.with(format!("old/{name}"), name));
    scratch.bash("mv old new; rm new/c");
    let shown = scratch.run("show --stat").exits(0).stdout;
    let rows = Vec::from_iter(
        shown.lines().filter(|it| it.contains(" move  ") || it.contains(" delete  ")),
    );
    assert!(
        matches!(rows[..], [a, b] if a.contains("old/ -> new/") && b.contains("delete  old/c")),
        "{shown}"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_large_commits_paths_are_all_listed_only_beside_the_diffs() {
    let scratch = Scratch::new().in_git();
    scratch.run("run -- sh -c 'touch $(seq 101 150); git add .; git commit -qm Many'").exits(0);
    scratch.run("show").exits(0).says("adds 150");
    for brief in ["show --stat", "apply --yes"] {
        let outcome = scratch.run(brief).exits(0).says("adds 120").says("and 30 more paths");
        assert!(!outcome.to_string().contains("adds 121"));
    }
}

#[test]
fn a_comment() {
    insta::assert_snapshot!(with_a_plan().run("show --markdown"));
}

#[test]
fn the_agents_text_is_only_ever_code() {
    let scratch = with_hostile_text();
    let comment = scratch.run("show --markdown").exits(0).stdout;
    let mut is_in_block = false;
    for event in Parser::new_ext(&comment, Options::all()) {
        match event {
            Event::Start(tag) => {
                assert!(!matches!(tag, Tag::Link { .. } | Tag::Image { .. }), "{comment}");
                is_in_block = matches!(tag, Tag::CodeBlock(_));
            }
            Event::Text(text) if !is_in_block => {
                assert!(!text.contains(['@', '`', '<']) && !text.contains("Fake"), "{text}")
            }
            Event::Html(html) | Event::InlineHtml(html) => {
                assert!(!html.contains("<img") && !html.contains("<script"), "{html}")
            }
            _ => {}
        }
    }
    for form in ["", "--stat", "--steps", "--json", "--markdown", "--html", "--patch"] {
        let shown = scratch.run(&format!("show {form}")).exits(0).to_string();
        assert!(!shown.contains(['\x1b', '\r', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn a_large_plan_fits_a_comment_and_says_what_does_not() {
    let scratch = Scratch::new();
    (0..2000).for_each(|n| scratch.put(format!("a-file-with-a-long-name-{n}"), ""));
    scratch.write("large", &"line\n".repeat(50_000));
    scratch.bash("chmod +x a-*");
    scratch.bash("git push --force");
    let comment = scratch.run("show --markdown").exits(0).says("**command** `git push --force`");
    let comment = comment.says("lack of room: 1 diff").says(" changes.**").stdout;
    assert!(comment.len() < 65_536, "{}", comment.len());
}

#[test]
fn secrets_are_left_out_unless_asked_for() {
    let scratch = Scratch::new()
        .with(".env", "A=hunter1\n")
        .with("notes", "")
        .with("id_rsa", "hunter2\n")
        .with("server.key", "hunter3\n");
    scratch.edit(".env", "A=", "B=");
    scratch.bash("echo C=hunter4 >> .env; cat .env > notes");
    scratch.bash("mv id_rsa harmless; rm server.key");
    scratch.edit("harmless", "2", "2 more");
    scratch.bash("sed -i s/x/hunter5/ .env.local");
    scratch.hold("mcp__files__write", json!({"path": "app/.env", "content": "hunter6"}));
    for form in ["--markdown", "--html", "--markdown --steps"] {
        let shown = scratch.run(&format!("show {form}")).exits(0).says("left out").stdout;
        assert!(!shown.contains("hunter"), "{shown}");
    }
    let shown = scratch.run("show --html --include-secrets").stdout;
    assert!((1..=6).all(|n| shown.contains(&format!("hunter{n}"))), "{shown}");
}
