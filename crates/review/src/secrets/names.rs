//! Which files hold secrets, going by their names.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::tree::Tree;
use dryrun_plan::{Action, Selector, Staged, Target};

const NAMES: &[&str] = &[
    ".env",
    ".envrc",
    ".dev.vars",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".htpasswd",
    ".git-credentials",
    ".vault-token",
    "credentials",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "kubeconfig",
    "auth.json",
];
const EXTENSIONS: &[&str] =
    &["env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "tfvars", "tfstate"];
const FOLDERS: &[&str] = &[".ssh", ".aws", ".gnupg", ".kube", ".docker", ".secrets"];
/// Folders that are full of sample keys.
const PACKAGES: &[&str] = &["node_modules", "venv", "vendor", "target"];
/// Words that mark a file of data, though not one of source code.
const WORDS: &[&str] = &["secret", "credential", "service-account", "service_account"];
const DATA: &[&str] =
    &["json", "yml", "yaml", "toml", "ini", "txt", "conf", "cfg", "properties", "xml"];
/// Files that are made to be shared.
const PUBLIC: &[&str] = &["example", "sample", "template", "dist", "pub"];

/// Programs that take what to write from their command line.
const EDITORS: &[&str] = &[
    "sed", "tee", "perl", "awk", "dd", "sponge", "yq", "dotenv", "dotenvx", "python", "python3",
    "node", "ruby",
];
/// The file that follows one of these is only read.
const READERS: &[&str] = &["source", ".", "cat", "--env-file", "-e"];

/// The well-known names, and the user's own.
pub(super) struct Names {
    declared: Vec<Selector>,
    /// The files that a secrets file is a link to.
    linked: HashSet<Target>,
    /// The files in the project and in the plan. `process.env` only looks like one.
    present: HashSet<Target>,
}

impl Names {
    /// `files` are some of the project's, from [`files_near_the_top`].
    pub fn new(
        declared: &[String],
        actions: &[Arc<Action>],
        files: &[Target],
        on_disk: &Staged,
    ) -> Self {
        let declared = declared.iter().map(|glob| Selector::glob(glob.trim())).collect();
        let mut names = Self { declared, linked: HashSet::new(), present: HashSet::new() };
        let changed = actions.iter().flat_map(|it| it.change.effects()).map(|it| it.target);
        names.present =
            files.iter().chain(changed).filter(|path| names.has(path)).cloned().collect();
        let ends = names
            .present
            .iter()
            .filter_map(|it| on_disk.resolve_fully(&it.under(on_disk.root())).ok());
        names.linked =
            ends.map(|path| on_disk.target(&path)).filter(|it| !is_template(it)).collect();
        names
    }

    pub fn has(&self, path: &Target) -> bool {
        let text = path.escaped().to_lowercase();
        let (folders, name) = text.rsplit_once('/').unwrap_or(("", &text));
        // An editor's backup.
        let name = name.trim_matches(['~', '#']);
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_data = DATA.contains(&extension) || extension.is_empty();
        let is_known = NAMES.contains(&name)
            || name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_']))
            || EXTENSIONS.contains(&extension)
            || folders
                .split('/')
                .any(|folder| FOLDERS.contains(&folder) || (folder == "secrets" && is_data))
            || (is_data
                && !text.starts_with(".github/")
                && WORDS.iter().any(|word| name.contains(word)));
        (is_known && !PUBLIC.contains(&extension))
            || self.linked.contains(path)
            || self.declared.iter().any(|glob| glob.matches_path(path))
    }

    /// The secrets file that `word` names.
    pub fn of_word(&self, word: &str) -> Option<Target> {
        Target::parse(word.trim_start_matches("./")).ok().filter(|path| self.has(path))
    }

    /// The secrets files that `text` names.
    pub fn in_text(&self, text: &str) -> impl Iterator<Item = Target> {
        words(text).filter_map(|word| self.of_mention(word.trim_end_matches('>')))
    }

    /// Whether `text` names a secrets file, and has the means to put something into it.
    pub fn are_written_by(&self, text: &str) -> bool {
        let has_editor =
            || words(text).any(|it| EDITORS.contains(&it.rsplit('/').next().unwrap_or(it)));
        let mut mentions = [""].into_iter().chain(words(text)).zip(words(text));
        mentions.any(|(before, word)| match word.trim_end_matches('>') {
            word if self.of_mention(word).is_none() => false,
            _ if before.ends_with('>') => true,
            word => !READERS.contains(&before) && self.is_surely_a_file(word) && has_editor(),
        })
    }

    fn of_mention(&self, word: &str) -> Option<Target> {
        word.contains(['.', '/', '_']).then(|| self.of_word(word)).flatten()
    }

    fn is_surely_a_file(&self, word: &str) -> bool {
        word.starts_with('.')
            || word.contains('/')
            || self.of_word(word).is_some_and(|path| self.present.contains(&path))
    }
}

/// What is in the project at `root`, breadth first, as far as a person keeps settings.
pub(super) fn files_near_the_top(tree: &dyn Tree, root: &Path) -> Vec<Target> {
    const MAX_DEPTH: usize = 3;
    const MAX_FILES: usize = 5000;
    let (mut files, mut folders) = (Vec::new(), VecDeque::from([(root.to_owned(), 0)]));
    while let Some((folder, depth)) = folders.pop_front().filter(|_| files.len() < MAX_FILES) {
        for name in tree.list(&folder).unwrap_or_default() {
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            let may_hold_some =
                FOLDERS.contains(&&*name) || !(name.contains('.') || PACKAGES.contains(&&*name));
            files.push(Target::new(root, &path));
            folders.extend((may_hold_some && depth < MAX_DEPTH).then_some((path, depth + 1)));
        }
    }
    files
}

/// Whether `path` is like `.env.example`.
pub(super) fn is_template(path: &Target) -> bool {
    path.as_path().extension().is_some_and(|end| PUBLIC.iter().any(|it| end == *it))
}

/// A redirect's `>` stays at the end of the word before its file.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`<|;&()=,".contains(c));
    words.flat_map(|word| word.split_inclusive('>')).filter(|word| !word.is_empty())
}
