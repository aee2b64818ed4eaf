//! The hook runs before every tool call, and most of its time goes to loading the program. With the
//! unwinder linked in, there is one library less to load.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
