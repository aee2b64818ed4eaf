//! The state of one shell. A subshell works on a copy.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::plain::operand::as_bytes;
use crate::plain::{Doubt, Result, Start};

const MAX_VARIABLES: usize = 64;

/// Names that steer bash, zsh or the programs that we follow, or that do not keep their value.
const RESERVED: &str = "_ ARGC CDPATH COLUMNS DIRSTACK EGID ENV EUID EXECIGNORE FUNCNAME FUNCNEST \
    GID GLOBIGNORE GLOBSORT GROUPS HOME IFS KEYTIMEOUT LANG LANGUAGE LINENO LINES LISTMAX MAILCHECK \
    NULLCMD OLDPWD OPTIND PATH PIPESTATUS POSIXLY_CORRECT PPID PS4 PWD RANDOM READNULLCMD SAVEHIST \
    SECONDS SHELLOPTS SHLVL SRANDOM TMOUT TMPDIR TTYIDLE UID USERNAME aliases argv builtins cdpath \
    commands dirstack fignore fpath functions history mailpath manpath modules options parameters \
    path pipestatus prompt psvar signals status watch widgets";
const RESERVED_PREFIXES: [&str; 8] =
    ["BASH", "COMP_", "DYLD_", "EPOCH", "HIST", "LC_", "LD_", "ZSH"];

#[derive(Clone, Default, PartialEq)]
pub(super) struct Scope<'s> {
    /// Those that the script has set. Any other may come from the environment.
    variables: BTreeMap<&'s str, Value>,
    home: Option<Rc<[u8]>>,
    /// The working folder as `cd` spells it, links included.
    pub folder: Vec<u8>,
    pub previous_folder: Option<Vec<u8>>,
    pub options: Options,
    /// The status is tested, so `set -e` does not act.
    pub is_tested: bool,
    /// An `||` or an `if` takes care of a failure.
    pub has_fallback: bool,
    /// The command at hand hangs on an unknown status.
    pub may_be_skipped: bool,
    /// An `exit` or `set -e` may have ended this shell already.
    pub may_have_ended: bool,
}

/// Equal only to its own clones, so that comparing takes no time.
#[derive(Clone)]
struct Value(Rc<[u8]>);

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

/// What `set` has turned on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Options {
    pub errexit: bool,
    pub nounset: bool,
    pub pipefail: bool,
}

impl<'s> Scope<'s> {
    pub fn new(start: &Start) -> Self {
        let home = start.home.map(|home| as_bytes(home).into());
        Self { home, folder: as_bytes(start.folder).to_vec(), ..Self::default() }
    }

    /// Whether the command at hand may not run at all.
    pub fn is_unsure(&self) -> bool {
        self.may_be_skipped || self.may_have_ended
    }

    /// Refuses a change to the shell that may or may not happen.
    pub fn check_sure(&self) -> Result<()> {
        if self.may_be_skipped {
            Err(Doubt::new("it depends on the result of a program that is not followed"))
        } else {
            Ok(())
        }
    }

    pub fn get(&self, name: &str) -> Result<&[u8]> {
        let value = match name {
            "HOME" => self.home.as_deref(),
            "PWD" => Some(&self.folder[..]),
            "OLDPWD" => self.previous_folder.as_deref(),
            _ => self.variables.get(name).map(|value| &value.0[..]),
        };
        value.ok_or_else(|| Doubt::about(format!("${name}"), "has no known value"))
    }

    pub fn set(&mut self, name: &'s str, value: Vec<u8>) -> Result<()> {
        self.check_sure()?;
        if !self.variables.contains_key(name) {
            if is_reserved(name) {
                return Err(Doubt::about(name, "has a meaning of its own to some shells"));
            }
            if self.variables.len() == MAX_VARIABLES {
                return Err(Doubt::new("it sets too many variables"));
            }
        }
        self.variables.insert(name, Value(value.into()));
        Ok(())
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.variables.iter().map(|(name, value)| (*name, &value.0[..]))
    }

    pub fn forget(&mut self, name: &str) {
        self.variables.remove(name);
    }

    /// Forgets what was unknown in an `earlier` state.
    pub fn forget_all_but(&mut self, earlier: &Self) {
        self.variables.retain(|name, _| earlier.variables.contains_key(name));
        self.previous_folder.take_if(|_| earlier.previous_folder.is_none());
    }
}

fn is_reserved(name: &str) -> bool {
    RESERVED.split(' ').any(|reserved| reserved == name)
        || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
