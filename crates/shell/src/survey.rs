//! What a command names.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem;

use crate::arg::{Arg, Spread, unknown};

/// Longer than any path that a system takes.
const MAX_PATH_BYTES: usize = 4096;

/// What a command names, and some things that it may do besides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// Every known word that could be a path, once each, in the order met. Many are not paths, so
    /// check them against the disk. A recursive reader without an operand, such as `ls`, names `.`.
    pub mentions: Vec<Mention>,
    /// The folders that it enters, in the form of [`Mention::path`], each with whether a part that
    /// is not a read runs there.
    pub folders: BTreeMap<String, bool>,
    /// It holds a `cd`, `pushd` or `popd` outside any subshell or pipeline.
    pub moves_shell: bool,
    /// It may delete more files than it names, as `rm -r`, `rm *.o` and `git clean` do.
    pub deletes_uncounted: bool,
    /// The patterns by which `find` picks names and paths.
    pub searched_for: BTreeSet<String>,
    /// The variables that it takes from the environment.
    pub variables: BTreeSet<String>,
    /// The words of each command that it runs, wrappers and what they run alike. What is not known
    /// in advance is U+FFFD.
    pub commands: Vec<Vec<String>>,
    /// The files that it is known to rewrite without naming each.
    pub rewrites: Vec<Rewrite>,
    /// The processes that it names by number.
    pub processes: BTreeSet<u32>,
    /// Whether it makes a git commit.
    pub commits: bool,
    /// Whether it can drop or replace the commit that is checked out where it starts.
    pub rewrites_history: bool,
}

/// Files that a command may give other content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// A file or a folder, in the form of [`Mention::path`].
    pub path: String,
    /// Whether it is all of the work tree that `path` is in.
    pub is_whole_tree: bool,
    /// How their paths end, apart by spaces. Empty for any file.
    pub endings: &'static str,
    /// The work that is lost by that. A formatter loses none.
    pub discards: Option<Discards>,
}

/// A sort of uncommitted work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discards {
    /// Changes to the files that git tracks.
    Tracked,
    /// The files that it does not.
    Untracked,
    /// Both.
    All,
}

/// A word that could be a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mention {
    /// The word with the known `cd`s before it joined on: relative to the starting folder,
    /// absolute, or starting with `~/`.
    pub path: String,
    /// The path is a glob pattern, with a backslash before each literal `*?[]\`.
    pub glob: bool,
    /// False if only reads name it, or writes that are known to leave it alone, as `git add` does.
    pub may_change: bool,
}

/// Gathers a [`Survey`] during a walk.
#[derive(Default)]
pub(crate) struct Surveyor {
    pub survey: Survey,
    /// Where the shell stands. Empty for the starting folder.
    pub folder: String,
    /// Where it stood before the last `cd`.
    previous: String,
    positions: HashMap<(String, bool), usize>,
    /// The variables that the command sets itself.
    pub assigned: HashSet<String>,
}

impl Surveyor {
    pub fn mention(&mut self, word: &Arg<'_>, may_change: bool) {
        let glob = word.spread == Spread::Glob;
        let folder = if glob { &escape_glob(&self.folder) } else { &self.folder };
        let Some(path) = resolve(folder, word).filter(|path| !path.starts_with("/dev/")) else {
            return;
        };
        let mentions = &mut self.survey.mentions;
        let position = *self.positions.entry((path.clone(), glob)).or_insert_with(|| {
            mentions.push(Mention { path, glob, may_change });
            mentions.len() - 1
        });
        mentions[position].may_change |= may_change;
    }

    /// Takes note of a rewrite at `word`. One that is not known stands for the whole folder, and
    /// none for the whole work tree.
    pub fn rewrite(
        &mut self,
        word: Option<&Arg<'_>>,
        endings: &'static str,
        discards: Option<Discards>,
    ) {
        let here = || if self.folder.is_empty() { ".".to_owned() } else { self.folder.clone() };
        let path = word.and_then(|word| resolve(&self.folder, word)).unwrap_or_else(here);
        // A pattern may match anything in the folder where it starts.
        let path = match path.find(['*', '?']) {
            Some(at) => path[..at].rsplit_once('/').map_or(".", |it| it.0).to_owned(),
            None => path,
        };
        self.survey.rewrites.push(Rewrite {
            path,
            is_whole_tree: word.is_none(),
            endings,
            discards,
        });
    }

    /// Takes note of a variable whose value is used.
    pub fn use_variable(&mut self, name: &str) {
        let is_the_shells = matches!(
            name,
            "_" | "PWD" | "OLDPWD" | "RANDOM" | "SECONDS" | "LINENO" | "REPLY" | "PIPESTATUS"
        ) || name.starts_with("BASH")
            || !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        if !is_the_shells && !self.assigned.contains(name) {
            self.survey.variables.insert(name.to_owned());
        }
    }

    /// Follows a `cd` or a `pushd`.
    pub fn change_folder(&mut self, target: &Arg<'_>) {
        self.previous.clone_from(&self.folder);
        self.enter(target);
        self.note_folder(false);
    }

    /// Takes note of where the shell stands, unless that is the starting folder.
    pub fn note_folder(&mut self, changes: bool) {
        if !self.folder.is_empty() {
            *self.survey.folders.entry(self.folder.clone()).or_default() |= changes;
        }
    }

    /// Follows a `cd -` or a `popd`.
    pub fn go_back(&mut self) {
        mem::swap(&mut self.folder, &mut self.previous);
    }

    /// Where the target is unknown, the last known folder is the best guess.
    pub fn enter(&mut self, target: &Arg<'_>) {
        let Some(path) = resolve(&self.folder, target).filter(|_| !target.is_many()) else {
            return;
        };
        // Unlike other programs, `cd` takes `..` to undo the step before it.
        let mut steps = Vec::new();
        for step in path.split('/') {
            match (step, steps.last()) {
                ("..", Some(&last)) if !matches!(last, ".." | "" | "~" | ".") => drop(steps.pop()),
                _ => steps.push(step),
            }
        }
        self.folder = match steps[..] {
            [""] => "/".to_owned(),
            ["."] => String::new(),
            _ => steps.join("/"),
        };
    }

    /// The value of `$PWD`, in a form that still names this folder after another `cd`.
    pub fn absolute_folder(&self) -> String {
        match self.folder.strip_prefix('~') {
            Some(rest) => format!("{}{rest}", unknown::HOME),
            None if self.folder.starts_with('/') => self.folder.clone(),
            None if self.folder.is_empty() => unknown::HERE.into(),
            None => format!("{}/{}", unknown::HERE, self.folder),
        }
    }

    /// Makes do with text that could not be parsed: any of its words may be a path that changes.
    pub fn guess(&mut self, text: &str) {
        let commands = text.split([';', '&', '|', '\n', '(', '`']).map(str::split_whitespace);
        let commands = commands.map(|words| Vec::from_iter(words.map(String::from)));
        self.survey.commands.extend(commands.filter(|words| !words.is_empty()));
        let separates = |c: char| c.is_whitespace() || ";&|()<>'\"`=".contains(c);
        for word in text.split(separates) {
            self.survey.deletes_uncounted |= matches!(word, "rm" | "-delete");
            if !word.starts_with(['-', '$']) {
                let mut word = Arg::new(word, Default::default());
                if word.text.contains(['*', '?']) {
                    word.spread = Spread::Glob;
                }
                self.mention(&word, true);
            }
        }
    }

    pub fn note_command(&mut self, words: &[Arg<'_>]) {
        let spelled = |word| crate::declared::spelling(word).replace(unknown::is_mark, "\u{fffd}");
        self.survey.commands.push(words.iter().map(spelled).collect());
    }

    pub fn finish(self) -> Survey {
        self.survey
    }
}

/// The path that `word` names from `folder`, without needless `.` and `/`, if it is known.
fn resolve(folder: &str, word: &Arg<'_>) -> Option<String> {
    let text = &*word.text;
    let (base, rest) = match text.chars().next()? {
        unknown::HOME => ("~", &text[unknown::HOME.len_utf8()..]),
        unknown::HERE => ("", &text[unknown::HERE.len_utf8()..]),
        '/' => ("/", text),
        '~' if folder.is_empty() => (".", text),
        _ => (folder, text),
    };
    let is_glued_on = rest.len() < text.len() && !rest.is_empty() && !rest.starts_with('/');
    let is_too_long = base.len() + rest.len() > MAX_PATH_BYTES;
    if is_glued_on || is_too_long || unknown::find(rest).is_some() || rest.contains('\n') {
        return None;
    }
    let mut path = base.to_owned();
    for step in rest.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if !path.is_empty() && !path.ends_with('/') {
            path.push('/');
        }
        path.push_str(step);
    }
    Some(match &*path {
        "" => ".".to_owned(),
        "~" => "~/".to_owned(),
        _ => path,
    })
}

/// A glob pattern that matches only `text`.
pub(crate) fn escape_glob(text: &str) -> String {
    let mut pattern = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, '*' | '?' | '[' | ']' | '\\') {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}
