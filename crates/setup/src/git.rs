//! Keeping a project's hook out of its commits.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use dryrun_clients::host::{SetupError, file};
use dryrun_plan::tree::Disk;
use dryrun_plan::{git, project};

/// Stands above each of our lines, to tell them from the user's.
const MARK: &str = "# dryrun install";

pub struct WorkTree {
    top: PathBuf,
    /// The repository's folder that all its work trees share.
    common: PathBuf,
}

impl WorkTree {
    pub fn around(root: &Path) -> Result<Option<Self>, SetupError> {
        let Some(top) = project::work_tree(&Disk, root) else { return Ok(None) };
        let common = ask(&top, &["rev-parse", "--git-common-dir"])?;
        Ok(Some(Self { common: top.join(OsStr::from_bytes(common.trim_ascii_end())), top }))
    }

    /// Whether a write to `path` would change a tracked file.
    pub fn tracks(&self, path: &Path) -> Result<bool, SetupError> {
        let Some(name) = self.name(&file::behind_links(path)) else { return Ok(false) };
        Ok(!ask(&self.top, &["ls-files", "--", &format!(":(literal){name}")])?.is_empty())
    }

    pub fn exclude(&self, path: &Path) -> Result<bool, SetupError> {
        let Some(lines) = self.lines(path) else { return Ok(false) };
        let mut text = file::read(&self.exclude_file())?.unwrap_or_default();
        if find(&text, &lines).is_some() {
            return Ok(false);
        }
        text.extend(text.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        text.extend(lines.as_bytes());
        file::write(&self.exclude_file(), &text)
    }

    pub fn stop_excluding(&self, path: &Path) -> Result<bool, SetupError> {
        // Another work tree may have the hook, and they all share the one list.
        let lines = self.lines(path).filter(|_| !self.common.join("worktrees").exists());
        let Some(lines) = lines else { return Ok(false) };
        let mut text = file::read(&self.exclude_file())?.unwrap_or_default();
        let Some(start) = find(&text, &lines) else { return Ok(false) };
        text.drain(start..start + lines.len());
        file::write(&self.exclude_file(), &text)
    }

    fn exclude_file(&self) -> PathBuf {
        self.common.join("info/exclude")
    }

    fn name(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.top).ok()?.to_string_lossy().into_owned())
    }

    fn lines(&self, path: &Path) -> Option<String> {
        let name = self.name(&file::behind_links(path)).or(self.name(path))?;
        let escape = |c| r"\*?[".contains(c).then_some('\\').into_iter().chain([c]);
        Some(format!("{MARK}\n/{}\n", name.chars().flat_map(escape).collect::<String>()))
    }
}

fn ask(top: &Path, arguments: &[&str]) -> Result<Vec<u8>, SetupError> {
    let mut command = Command::new("git");
    command.current_dir(top);
    git::run(command, arguments, b"").map_err(SetupError::cannot("ask git about", top))
}

fn find(text: &[u8], lines: &str) -> Option<usize> {
    text.windows(lines.len()).position(|window| window == lines.as_bytes())
}
