//! The page, in a real browser.

use std::fs;

use super::{lines, with_hostile_text};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[test]
#[ignore = "needs Chromium and .ci/install-clients"]
fn it_stands_alone_has_both_themes_and_keeps_text_as_text() {
    let scratch = with_hostile_text().with("long", lines(&[]));
    scratch.write("filler.py", &"return 'line'  # why\n".repeat(200));
    scratch.write("long", &lines(&[15]));
    let page = scratch.top.join("plan.html");
    fs::write(&page, scratch.run("show --html").exits(0).stdout).unwrap();
    let mut node = scratch.command("node");
    node.env("NODE_PATH", format!("{TOP}/target/clients/node_modules"));
    node.arg(format!("{TOP}/tests/review/page.cjs")).arg(page);
    scratch.finish(node.spawn().unwrap(), b"").exits(0).says("checked");
}
