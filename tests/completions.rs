//! `dryrun completions`, in the shells themselves.

use std::path::Path;

use crate::scratch::{DRYRUN, Scratch};

/// What `shell` offers for the end of `line`.
fn offers(shell: &str, line: &str) -> String {
    let script = match shell {
        "bash" => {
            r#"source <(dryrun completions bash)
            read -ra COMP_WORDS <<<"$TYPED"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _dryrun dryrun "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#
        }
        "fish" => "dryrun completions fish | source; complete --do-complete $TYPED | cut -f1",
        // It completes only in its line editor, which then hands the line to a `dryrun` that prints.
        _ => {
            r#"zmodload zsh/zpty; zpty shell zsh -f
            zpty -w shell 'autoload compinit; compinit -u -D; source <(dryrun completions zsh)'
            zpty -w shell 'dryrun() { print -r -- "GOT:$@[-1]:"; exit }; print READY$((1 + 1))'
            zpty -r shell screen '*READY2*'
            zpty -w shell "$TYPED"$'\t'
            zpty -r shell screen '*GOT:[a-z-]*:*'; print -r -- ${${screen##*GOT:}%%:*}"#
        }
    };
    let scratch = Scratch::new();
    let folder = Path::new(DRYRUN).parent().unwrap().display();
    let mut command = scratch.command("timeout");
    command.args(["60", shell, "-c", script]).env("TYPED", line).env("TERM", "xterm");
    command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    scratch.finish(command.spawn().unwrap(), b"").exits(0).stdout.trim().into()
}

fn completes_verbs_and_flags(shell: &str) {
    assert_eq!(offers(shell, "dryrun app"), "apply");
    assert_eq!(offers(shell, "dryrun apply --max-a").trim_end_matches('='), "--max-actions");
}

#[test]
fn bash() {
    completes_verbs_and_flags("bash");
    assert_eq!(offers("bash", "dryrun sd"), "");
}

#[test]
#[ignore = "needs zsh"]
fn zsh() {
    completes_verbs_and_flags("zsh");
}

#[test]
#[ignore = "needs fish"]
fn fish() {
    completes_verbs_and_flags("fish");
}
