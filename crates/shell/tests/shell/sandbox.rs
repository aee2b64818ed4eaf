//! Runs a command where it can change only a scratch folder, and tells what it changed.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::fixture;
use crate::scratch::Scratch;

/// Leaves only the scratch folder writable, runs the command, and waits for whatever it started.
const CONFINE: &str = r#"
    mount --bind "$SCRATCH" "$SCRATCH" && mount -o remount,bind,ro / || exit
    cd "$SCRATCH/project" || exit
    bash -c "$1" 2>&1 | head -c 1000000 > /dev/null
    exit "${PIPESTATUS[0]}"
"#;

/// A project and a home folder, in which commands run without a network.
pub struct Sandbox {
    pub scratch: Scratch,
    script: String,
    state: State,
    index: Index,
}

pub struct Outcome {
    pub succeeded: bool,
    pub changed: Option<PathBuf>,
}

/// The mode, time and content of each path.
type State = BTreeMap<PathBuf, (u32, i64, Vec<u8>)>;

/// Git's index, as bytes and as the entries in it. Only a change to the entries counts.
#[derive(Default)]
struct Index {
    bytes: Vec<u8>,
    entries: Vec<u8>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with(&fixture("project.sh"))
    }

    pub fn with(script: &str) -> Self {
        let scratch = Scratch::made_by(script);
        let mut sandbox =
            Self { scratch, script: script.into(), state: State::new(), index: Index::default() };
        sandbox.state = sandbox.look();
        sandbox
    }

    pub fn run(&mut self, command: &str) -> Outcome {
        let succeeded = self.confine(command);
        let now = self.look();
        let mut paths = now.keys().chain(self.state.keys());
        let changed = paths.find(|path| now.get(*path) != self.state.get(*path)).cloned();
        if changed.is_some() {
            *self = Self::with(&self.script);
        }
        Outcome { succeeded, changed }
    }

    /// Runs the command, and says whether it succeeded.
    pub fn confine(&self, command: &str) -> bool {
        let mut confined = self.scratch.command("timeout");
        confined.args(["-s", "KILL", "2", "unshare", "--map-root-user", "--net", "--mount"]);
        confined.args(["--pid", "--kill-child", "bash", "-c", CONFINE, "confine", command]);
        let output = confined.output().unwrap();
        assert!(output.stderr.is_empty(), "no sandbox: {output:?}");
        output.status.success()
    }

    /// The bytes of each file. Those of SQLite's shared memory are no data.
    pub fn contents(&mut self) -> Vec<(PathBuf, Vec<u8>)> {
        let content = |(path, (_, _, bytes)): (PathBuf, _)| {
            if path.ends_with("a.db-shm") { (path, Vec::new()) } else { (path, bytes) }
        };
        self.look().into_iter().map(content).collect()
    }

    fn look(&mut self) -> State {
        let mut state = State::new();
        let mut pending = ["project", "home"].map(PathBuf::from).to_vec();
        while let Some(name) = pending.pop() {
            let path = self.scratch.top.join(&name);
            let metadata = fs::symlink_metadata(&path).unwrap();
            let mut content = Vec::new();
            if metadata.is_dir() {
                let entries = fs::read_dir(&path).unwrap();
                pending.extend(entries.map(|entry| name.join(entry.unwrap().file_name())));
            } else if name.ends_with(".git/index") {
                content = self.index_entries(&path);
            } else if metadata.is_file() {
                content = fs::read(&path).unwrap();
            }
            let is_gits = name.starts_with("project/.git");
            let time = if is_gits { 0 } else { metadata.mtime() ^ metadata.mtime_nsec() };
            state.insert(name, (metadata.mode(), time, content));
        }
        state
    }

    fn index_entries(&mut self, path: &Path) -> Vec<u8> {
        let bytes = fs::read(path).unwrap();
        if bytes != self.index.bytes {
            let entries =
                self.scratch.command("git").args(["ls-files", "-sv"]).output().unwrap().stdout;
            self.index = Index { bytes, entries };
        }
        self.index.entries.clone()
    }
}
