//! Runs one script twice, through `evaluate` and through bash, and compares the trees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt::Write as _};

use dryrun_shell::plain::{Doubt, Start, evaluate};

use super::disk::Disk;
use super::generate::{Scenario, WORK};

/// Each path with its type, its mode and its content or target, in words.
type Snapshot = BTreeMap<PathBuf, String>;

/// The changes that the script makes, as `-removed` and `+path mode content`.
///
/// Both runs use the same folder in turn, so that absolute paths are the same. Bash runs only what
/// was followed.
pub fn compare(scenario: &Scenario, label: &str) -> Result<Vec<String>, Doubt> {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    let work = root.join(WORK);
    let Scenario { script, umask, tree } = scenario;

    scenario.plant(&root).unwrap();
    let mut disk = Disk { root: root.clone(), umask: *umask };
    let result = evaluate(script, &Start { folder: &work, home: Some(&work) }, &mut disk);
    let ours = harvest(&root);
    result?;

    scenario.plant(&root).unwrap();
    run_shell(script, *umask, &work);
    let differences = changes(&ours, &harvest(&root));
    assert!(
        differences.is_empty(),
        "{label}:\n{script}\nthe shell differs by {differences:#?}\n{}",
        {
            tree.iter().fold(String::new(), |mut all, (path, node)| {
                writeln!(all, "{} {node:?}", path.escape_ascii()).unwrap();
                all
            })
        }
    );

    scenario.plant(&root).unwrap();
    Ok(changes(&harvest(&root), &ours))
}

/// `PLAIN_SHELL` and `PLAIN_LOCALE` choose another shell and another locale.
fn run_shell(script: &str, umask: u32, folder: &Path) {
    Command::new(env::var_os("PLAIN_SHELL").unwrap_or_else(|| "bash".into()))
        .args(["-c", &format!("umask {umask:o}\n{script}")])
        .current_dir(folder)
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", folder)
        .env("LC_ALL", env::var_os("PLAIN_LOCALE").unwrap_or_else(|| "C".into()))
        .stdin(Stdio::null())
        .output()
        .expect("the shell starts");
}

/// Describes what is in `root`, and empties it.
fn harvest(root: &Path) -> Snapshot {
    let (mut snapshot, mut pending) = (Snapshot::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let mode = metadata.permissions().mode() & 0o7777;
        if !metadata.is_symlink() {
            fs::set_permissions(&path, Permissions::from_mode(0o700)).unwrap();
        }
        let description = if metadata.is_symlink() {
            format!(" -> {}", path.read_link().unwrap().display())
        } else if metadata.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            format!("/ {mode:o}")
        } else {
            format!(" {mode:o} {}", fs::read(&path).unwrap().escape_ascii())
        };
        snapshot.insert(path.strip_prefix(root).unwrap().to_owned(), description);
    }
    fs::remove_dir_all(root).unwrap();
    fs::create_dir(root).unwrap();
    snapshot.remove(Path::new(""));
    snapshot
}

fn changes(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let describe = |path: &PathBuf| {
        let shown = path.strip_prefix(WORK).unwrap_or(path).as_os_str().as_bytes().escape_ascii();
        match after.get(path) {
            Some(now) => format!("+{shown}{}", now.trim_end()),
            None => format!("-{shown}"),
        }
    };
    paths.into_iter().filter(|path| before.get(*path) != after.get(*path)).map(describe).collect()
}
