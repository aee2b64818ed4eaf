//! The hook runs before every tool call, and most of its time goes to loading the program.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=hook.ld");
    let is = |name, value| variable(name) == value;
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is("CARGO_CFG_TARGET_OS", "linux") || !is("CARGO_CFG_TARGET_ENV", "gnu") || is_static {
        return;
    }
    // At a fixed address, the program has no ten thousand pointers to patch at each start.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // With the unwinder linked in, there is one library less to load.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // Side by side, the hook's functions take a fraction of the page faults.
    let script = format!("-T{}/hook.ld", variable("CARGO_MANIFEST_DIR"));
    if is("PROFILE", "release") && links_with(&script) {
        println!("cargo::rustc-link-arg-bins={script}");
    }
}

/// Not every linker takes a script: gold and mold do not.
fn links_with(argument: &str) -> bool {
    let source = Path::new(&variable("OUT_DIR")).join("probe.rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).args(["--out-dir", &variable("OUT_DIR"), "--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}"));
    let linked = std::fs::write(&source, "fn main() {}").and_then(|()| rustc.output());
    linked.is_ok_and(|output| output.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
