//! `docs/cli.md` is the binary's own help.

use crate::scratch::Scratch;

#[test]
fn the_reference_is_up_to_date() {
    let scratch = Scratch::new();
    let help = |verb: &str| scratch.run(&format!("{verb} --help")).exits(0).stdout;
    let overview = help("");
    let mut page = format!(
        "# Command line\n\nThis page is generated from `--help`.\n\n```text\n{overview}```\n"
    );
    for verb in verbs(&overview) {
        let own = help(verb);
        page += &format!("\n## dryrun {verb}\n\n```text\n{own}```\n");
        for inner in verbs(&own).map(|inner| format!("{verb} {inner}")) {
            page += &format!("\n### dryrun {inner}\n\n```text\n{}```\n", help(&inner));
        }
    }

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/cli.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|when| when == "always") {
        std::fs::write(path, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), page, "run with INSTA_UPDATE=always");
}

fn verbs(help: &str) -> impl Iterator<Item = &str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    listed.map_while(|line| line.split_whitespace().next())
}
