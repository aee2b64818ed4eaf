//! A scratch project, and the binary run in it with a pinned environment.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fmt, fs};

use serde_json::{Value, json};

use crate::pty::Terminal;

pub const DRYRUN: &str = env!("CARGO_BIN_EXE_dryrun");

/// With `clone` in it, the tests of views run on that kind.
const VIEW: &str = "AGENT_DRY_RUN_VIEW";

/// Each path's type, mode and content or link target.
pub type Snapshot = BTreeMap<PathBuf, String>;

pub struct Scratch {
    /// Holds `project`, `home` and `state`.
    pub top: PathBuf,
    pub root: PathBuf,
    pub variables: Vec<(String, String)>,
    _folder: tempfile::TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        Self::in_folder(tempfile::tempdir().unwrap())
    }

    pub fn in_folder(folder: tempfile::TempDir) -> Self {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
        let top = folder.path().canonicalize().unwrap();
        for name in ["project", "home"] {
            fs::create_dir(top.join(name)).unwrap();
        }
        Self { root: top.join("project"), top, variables: Vec::new(), _folder: folder }
    }

    pub fn with(self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Self {
        self.put(name, content);
        self
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().to_str().unwrap().into()));
        self
    }

    /// For a test of what only one kind of view does.
    pub fn on(self, view: &str) -> Self {
        self.with_variable(VIEW, view)
    }

    pub fn is_on_clone(&self) -> bool {
        let own = self.variables.iter().rfind(|it| it.0 == VIEW).map(|it| it.1.clone());
        own.or(std::env::var(VIEW).ok()).is_some_and(|it| it == "clone")
    }

    /// The project's path as a rehearsing agent has it.
    pub fn root_in_view(&self) -> PathBuf {
        if !self.is_on_clone() {
            return self.root.clone();
        }
        self.run("run -- pwd").exits(0).stdout.trim_end().into()
    }

    /// What the kernel says of a write to the rest of the machine.
    pub fn refusal(&self) -> &'static str {
        match self.is_on_clone() {
            true if cfg!(target_os = "macos") => "Operation not permitted",
            true => "Permission denied",
            false => "Read-only",
        }
    }

    /// Commits what is there to a new repository.
    pub fn in_git(self) -> Self {
        self.shell("git init -q -b main && git add -A && git commit -q --allow-empty -m first");
        self
    }

    pub fn put(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Option<String> {
        fs::read_to_string(self.root.join(name)).ok()
    }

    pub fn snapshot(&self) -> Snapshot {
        snapshot(&self.root)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let no_clients = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/no-clients");
        command
            .env_clear()
            .current_dir(&self.root)
            .env("PATH", format!("{no_clients}:{}", std::env::var("PATH").unwrap()));
        command
            .env("HOME", self.top.join("home"))
            .env("AGENT_DRY_RUN_HOME", self.top.join("state"));
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
            .envs(std::env::var_os(VIEW).map(|it| (VIEW, it)))
            .envs(self.variables.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Really runs `script`, as the person would.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.finish(self.command("bash").args(["-ec", script]).spawn().unwrap(), b"")
            .exits(0)
            .stdout
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.feed(arguments, b"")
    }

    pub fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
        self.finish(self.start(arguments), input.as_ref())
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.command(DRYRUN).args(shell_words::split(arguments).unwrap()).spawn().unwrap()
    }

    pub fn on_terminal(&self, arguments: &str) -> Terminal {
        Terminal::start(self.command(DRYRUN).args(shell_words::split(arguments).unwrap()), 100, 26)
    }

    pub fn finish(&self, mut child: Child, input: &[u8]) -> Outcome {
        let output = std::thread::scope(|scope| {
            let stdin = child.stdin.take();
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Outcome {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
            top: self.top.clone(),
        }
    }

    pub fn payload(&self, tool: &str, input: Value) -> Value {
        json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": self.root, "tool_name": tool, "tool_input": input})
    }

    /// Sends a write to the hook, and returns what the agent is told.
    #[track_caller]
    pub fn hold(&self, tool: &str, input: Value) -> String {
        let message = self.feed("hook", self.payload(tool, input).to_string()).denial();
        assert!(message.contains("recorded") && !message.contains("Not run"), "{message}");
        message
    }

    #[track_caller]
    pub fn bash(&self, command: &str) -> String {
        self.hold("Bash", json!({ "command": command }))
    }

    #[track_caller]
    pub fn write(&self, path: &str, content: &str) -> String {
        self.hold("Write", json!({ "file_path": path, "content": content }))
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> String {
        self.hold("Edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
    }

    /// What the agent is told along with a prompt.
    pub fn next_turn(&self) -> String {
        let payload =
            json!({"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": self.root});
        let answer = self.feed("hook", payload.to_string()).exits(0).stdout;
        let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
        answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
    }

    /// The open plan, as `show --json` gives it.
    #[track_caller]
    pub fn plan(&self) -> Value {
        serde_json::from_str(&self.run("show --json").exits(0).stdout).unwrap()
    }

    pub fn plan_path(&self) -> PathBuf {
        self.plan()["path"].as_str().unwrap().into()
    }

    pub fn plan_id(&self) -> String {
        self.plan()["id"].as_str().unwrap().into()
    }

    /// The open plan's actions, as `kind target`.
    #[track_caller]
    pub fn actions(&self) -> Vec<String> {
        let line = |it: &Value| {
            format!("{} {}", it["kind"].as_str().unwrap(), it["target"].as_str().unwrap())
        };
        self.plan()["actions"].as_array().unwrap().iter().map(line).collect()
    }

    /// The text of every file in every holding area.
    pub fn holdings(&self) -> Vec<String> {
        let files = snapshot(&self.top.join("state")).into_keys();
        let held =
            files.filter(|path| path.parent().is_some_and(|folder| folder.ends_with("holding")));
        held.map(|path| fs::read_to_string(self.top.join("state").join(path)).unwrap()).collect()
    }
}

pub fn snapshot(root: &Path) -> Snapshot {
    let (mut found, mut folders) = (Snapshot::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        // What its owner may not look into still shows, by its mode.
        for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            let mode = metadata.permissions().mode();
            let state = match metadata.file_type() {
                _ if path.ends_with(".git/index") => continue,
                kind if kind.is_symlink() => format!("-> {:?}", path.read_link().unwrap()),
                kind if kind.is_file() && metadata.len() > 4096 => {
                    format!("{mode:o} {}", dryrun_plan::Hash::of(&fs::read(&path).unwrap()))
                }
                kind if kind.is_file() => {
                    format!("{mode:o} {}", fs::read(&path).unwrap().escape_ascii())
                }
                _ => format!("{mode:o}"),
            };
            folders.extend(metadata.is_dir().then(|| path.clone()));
            found.insert(path.strip_prefix(root).unwrap().into(), state);
        }
    }
    found
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    top: PathBuf,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in\n{self}"
        );
        self
    }

    /// The reason of a hook's `deny`.
    #[track_caller]
    pub fn denial(self) -> String {
        let answer: Value = serde_json::from_str(&self.exits(0).stdout).expect("an answer");
        let answer = &answer["hookSpecificOutput"];
        assert_eq!(
            [&answer["hookEventName"], &answer["permissionDecision"]],
            ["PreToolUse", "deny"]
        );
        answer["permissionDecisionReason"].as_str().unwrap().into()
    }
}

/// All of it, with what differs from run to run taken out.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!(
            "exit: {}\n--- stdout\n{}--- stderr\n{}",
            self.code.unwrap_or(-1),
            self.stdout,
            self.stderr
        );
        let text = text.replace(self.top.to_str().unwrap(), "[top]");
        text.split_inclusive([' ', '\n', ',', ':', '/', '`', '-']).try_for_each(|piece| {
            let (word, end) = piece.split_at(piece.floor_char_boundary(piece.len() - 1));
            let is_random =
                [8, 16].contains(&word.len()) && word.bytes().all(|b| b.is_ascii_hexdigit());
            if is_random { write!(f, "[hex]{end}") } else { f.write_str(piece) }
        })
    }
}
