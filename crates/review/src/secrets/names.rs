//! Which files hold secrets, going by their names.

use dryrun_plan::{Selector, Target};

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
/// Words that mark a file of data, though not one of source code.
const WORDS: &[&str] = &["secret", "credential", "service-account", "service_account"];
const DATA: &[&str] =
    &["json", "yml", "yaml", "toml", "ini", "txt", "conf", "cfg", "properties", "xml"];
/// Files that are made to be shared.
const PUBLIC: &[&str] = &["example", "sample", "template", "dist", "pub"];

/// The well-known names, and the user's own.
pub(super) struct Names(Vec<Selector>);

impl Names {
    pub fn new(declared: &[String]) -> Self {
        Self(declared.iter().map(|glob| Selector::glob(glob.trim())).collect())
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
            || (is_data && WORDS.iter().any(|word| name.contains(word)));
        (is_known && !PUBLIC.contains(&extension))
            || self.0.iter().any(|glob| glob.matches_path(path))
    }

    /// The secrets file that `word` names.
    pub fn of_word(&self, word: &str) -> Option<Target> {
        Target::parse(word.trim_start_matches("./")).ok().filter(|path| self.has(path))
    }

    /// The secrets files that `text` names.
    pub fn in_text(&self, text: &str) -> impl Iterator<Item = Target> {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`<>|;&()=,".contains(c));
        words.filter(|word| word.contains(['.', '/', '_'])).filter_map(|word| self.of_word(word))
    }
}
