//! Awkward files, through hook, apply and undo, against real bash.

use std::fs;

use crate::scratch::Scratch;

/// `command` must become file actions, give what bash gives, and be undone.
#[track_caller]
fn check(setup: &str, command: &str) {
    let (held, direct) = (Scratch::new(), Scratch::new());
    held.shell(setup);
    direct.shell(&format!("{setup}\n{command}"));
    let before = held.snapshot();
    held.bash(command);
    assert!(!held.actions().iter().any(|it| it.starts_with("command")), "{command}");
    assert_eq!(held.snapshot(), before);
    held.run("show").exits(0);
    held.run("apply --yes").exits(0);
    assert_eq!(held.snapshot(), direct.snapshot());
    held.run("undo --yes").exits(0);
    assert_eq!(held.snapshot(), before);
}

#[test]
fn binary_empty_and_crlf() {
    check(
        r"printf '\0\377\1' > bin; : > empty; printf 'a\r\nb\r\n' > crlf",
        "cat bin crlf > both; echo x >> bin; cp empty e2; : > crlf; rm empty",
    );
}

#[test]
fn modes_and_read_only_files() {
    check(
        "echo a > ro; echo b > run; echo c > gone; chmod 444 ro gone; chmod 751 run",
        "cp ro copy; mv ro moved; echo new > run; rm -f gone; chmod 600 copy",
    );
}

#[test]
fn odd_names() {
    let setup = r#"mkdir d
        for n in 'a b' $'new\nline' -dash $'\xff\xfe' 'back\slash' '*' $(printf 'n%.0s' {1..255})
        do echo x > "d/$n"; done"#;
    check(setup, "cp -r d copy; mv d moved; rm copy/*");
}

#[test]
fn a_file_replaced_by_a_folder_and_back() {
    check(
        "echo a > x; mkdir y; echo b > y/f",
        "rm x; mkdir x; echo in > x/f; rm -r y; echo file > y",
    );
    check("echo a > x", "rm x; mkdir x; touch x/f; rm -r x; echo again > x");
}

#[test]
fn two_files_swapped() {
    check("echo a > a; echo b > b; chmod 700 a", "mv a t; mv b a; mv t b");
    check("echo same > a; echo same > b", "mv a b");
}

#[test]
fn links() {
    check(
        "mkdir d; echo a > d/f; ln -s d dl; ln -s d/f fl; ln -s nowhere dangling",
        "echo b >> fl; mv dangling dl/; rm dl; mkdir dl; touch dl/f; ln -sf other fl",
    );
}

#[test]
fn a_file_of_200_megabytes() {
    check("head -c 200000000 /dev/zero > big", "cp big copy; mv big moved; rm copy");
}

#[test]
fn a_very_large_file_is_known_by_size_and_time() {
    let scratch = Scratch::new();
    fs::File::create(scratch.root.join("huge")).unwrap().set_len(1 << 36).unwrap();
    scratch.bash("mv huge moved; rm moved");
    let apply = format!("apply {} --yes", scratch.plan_id());
    scratch.run(&apply).exits(0).says("64.0 GiB");
    scratch.run("undo --yes").exits(0);
    scratch.shell("touch -t 200101010000 huge");
    scratch.run(&apply).exits(3).says("huge has changed");
}
