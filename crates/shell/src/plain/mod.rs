//! Works out, without running anything, what a plain file command would do to a tree.
//!
//! [`evaluate`] follows `rm`, `mv`, `cp`, `cat > f` and their kin, and the shell around them, and
//! hands each change to a [`Files`]. It is certain or it gives a [`Doubt`]: it never guesses at a
//! result that depends on the shell, the locale, the order of a folder or a race.
//!
//! | module | job |
//! |---|---|
//! | `shell` | follows the script: chains, loops, words, redirects and builtins |
//! | `programs` | what each program does with its arguments |
//! | `glob`, `pattern` | which names a pattern matches |
//! | `tree` | resolves paths as the kernel does, and guards every use of the [`Files`] |

mod files;
mod glob;
mod operand;
mod outcome;
mod pattern;
mod programs;
mod shell;
mod tree;

use std::path::{Path, PathBuf};

pub use files::{Entry, Files};

use crate::{MAX_COMMAND_BYTES, stack, syntax};
use shell::Shell;
use tree::Tree;

/// Gives `files` the changes that bash would make in running `command`.
///
/// After an error, `files` may have been given some of them: throw those away.
pub fn evaluate(command: &str, start: &Start, files: &mut dyn Files) -> Result<(), Doubt> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(Doubt::new("it is too long to follow"));
    }
    let script = stack::with_room(command, || syntax::parse(command))
        .ok_or_else(|| Doubt::new(stack::FAILED))?
        .map_err(|error| Doubt::new(error.reason))?;
    Shell::new(command, start, files).run(&script)
}

/// The absolute paths, not resolved, that a glob in the form of
/// [`Mention::path`](crate::Mention::path) matches from `folder`, in the order of their bytes.
///
/// The caller puts the home folder in the place of a leading `~`.
pub fn expand(pattern: &str, folder: &Path, files: &mut dyn Files) -> Result<Vec<PathBuf>, Doubt> {
    if pattern.starts_with("~/") {
        return Err(Doubt::new("the home folder is not known"));
    }
    let matches = glob::expand(pattern.as_bytes(), &mut Tree::new(files, folder))?;
    Ok(matches.iter().map(|found| folder.join(operand::as_path(found))).collect())
}

/// Where a command starts.
#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    /// The working folder: absolute, with its links resolved.
    pub folder: &'a Path,
    /// What `~` and `$HOME` stand for.
    pub home: Option<&'a Path>,
}

/// Why a command stays a command: one short clause for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Doubt(pub String);

impl Doubt {
    fn new(clause: impl Into<String>) -> Self {
        Self(clause.into())
    }

    /// A clause whose subject is a word of the command or a path.
    fn about(subject: impl AsRef<[u8]>, predicate: &str) -> Self {
        let subject = String::from_utf8_lossy(subject.as_ref());
        Self(format!("`{}` {predicate}", crate::judgement::Shown(&subject)))
    }
}

type Result<T, E = Doubt> = std::result::Result<T, E>;

/// Whether the programs are GNU's. What only they do is a doubt elsewhere.
const GNU: bool = cfg!(target_os = "linux");
