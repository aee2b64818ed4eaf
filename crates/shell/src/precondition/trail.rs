//! The folders in which a part of a command may run.

use std::io;
use std::path::Component::ParentDir;
use std::path::{Path, PathBuf};

use super::look::unknowable;
use crate::arg::{Arg, unknown};
use crate::site::{Found, Site};

const MAX_STEPS: usize = 16;
const MAX_FOLDERS: usize = 16;

/// The changes of folder since the command started.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Trail {
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
struct Step {
    /// `None` if it is not known.
    to: Option<String>,
    /// Otherwise it stands in a branch that may not have been taken.
    is_sure: bool,
}

impl Trail {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn enter(&mut self, folder: &Arg<'_>) {
        let to = (!folder.is_many()).then(|| folder.text.to_string());
        self.steps.push(Step { to, is_sure: true });
    }

    /// From here on, the folder could be any.
    pub fn lose(&mut self) {
        self.steps.push(Step { to: None, is_sure: true });
    }

    /// The steps after the first `count` may not have been taken.
    pub fn doubt_after(&mut self, count: usize) {
        self.steps[count..].iter_mut().for_each(|step| step.is_sure = false);
    }

    /// The steps after the first `count` were another process's.
    pub fn return_to(&mut self, count: usize) {
        self.steps.truncate(count);
    }

    /// A copy that costs little however long the trail is.
    pub fn so_far(&self) -> Self {
        if self.len() > MAX_STEPS {
            Self { steps: vec![Step { to: None, is_sure: true }] }
        } else {
            self.clone()
        }
    }

    /// Every folder that it may end in, without links. Some may be missing.
    pub(super) fn ends(&self, site: &dyn Site) -> io::Result<Vec<PathBuf>> {
        let start = site.folder();
        let mut folders = vec![site.locate(&start)?.0];
        let mut has_followed_link = folders[0] != start;
        for Step { to, is_sure } in &self.steps {
            let to = to.as_deref().ok_or_else(unknowable)?;
            let mut next = Vec::new();
            for from in folders {
                let written = absolute(to, &from, site)?;
                let (folder, found) = site.locate(&written)?;
                // After a link, `..` is one folder to `cd` and another to the kernel.
                has_followed_link |= folder != without_parent_steps(&written);
                // And after a name, it makes `cd` fail if that is missing.
                let mut parts = Path::new(to).components().skip_while(|it| *it == ParentDir);
                if has_followed_link && to.contains("..") || parts.any(|it| it == ParentDir) {
                    return Err(unknowable());
                }
                // Without the right to look inside, there is none to enter.
                site.locate(&folder.join("any"))?;
                next.push(folder);
                // A `cd` that fails leaves the shell where it was.
                next.extend((!is_sure || found != Found::Folder).then_some(from));
            }
            next.sort();
            next.dedup();
            if next.len() > MAX_FOLDERS {
                return Err(unknowable());
            }
            folders = next;
        }
        Ok(folders)
    }
}

/// The path that the text of an [`Arg`] names from `folder`.
pub(super) fn absolute(text: &str, folder: &Path, site: &dyn Site) -> io::Result<PathBuf> {
    let start;
    let (base, rest) = match text.split_once('/').unwrap_or((text, "")) {
        (first, rest) if first.chars().eq([unknown::HOME]) => {
            (site.home().ok_or_else(unknowable)?, rest.trim_start_matches('/'))
        }
        (first, rest) if first.chars().eq([unknown::HERE]) => {
            start = site.folder();
            (&*start, rest.trim_start_matches('/'))
        }
        _ => (folder, text),
    };
    match unknown::find(rest) {
        None if base.is_absolute() => Ok(base.join(rest)),
        _ => Err(unknowable()),
    }
}

fn without_parent_steps(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}
