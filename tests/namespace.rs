//! Running a test in namespaces of its own, where it can mount and has only loopback.

use std::process::Command;

const INSIDE: &str = "DRYRUN_TEST_IN_NAMESPACE";

/// Starts the calling test again inside the namespaces, and runs `test` there.
pub fn isolated(test: impl FnOnce()) {
    if is_inside() {
        assert!(Command::new("ip").args(["link", "set", "lo", "up"]).status().unwrap().success());
        return test();
    }
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "--mount"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--include-ignored"])
        .env(INSIDE, "1")
        .output()
        .expect("this test needs `unshare`");
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
}

pub fn is_inside() -> bool {
    std::env::var_os(INSIDE).is_some()
}
