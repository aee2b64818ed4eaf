//! The parts of a plan that may hold secrets.

use std::collections::HashSet;
use std::sync::Arc;

use dryrun_plan::{Action, ActionId, CallId, Change, Selector, Target};
use serde_json::Value;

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

/// Whether a form shows what may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    /// It does, as on the user's own terminal.
    Shown,
    /// It says that something is left out.
    LeftOut,
}

pub(crate) struct SecretParts {
    declared: Vec<Selector>,
    actions: HashSet<ActionId>,
    calls: HashSet<CallId>,
}

impl SecretParts {
    /// Follows each secrets file into its copies, and into what is made from it.
    pub fn of(actions: &[Arc<Action>], declared: &[String]) -> Self {
        let declared = declared.iter().map(|glob| Selector::glob(glob.trim())).collect();
        let mut parts = Self { declared, actions: HashSet::new(), calls: HashSet::new() };
        let (mut paths, mut hashes) = (HashSet::new(), HashSet::new());
        for action in actions {
            let change = &action.change;
            let states =
                || change.effects().flat_map(|it| [it.before, it.after]).filter(|it| it.size() > 0);
            let mut used = change.effects().map(|effect| effect.target).chain(change.sources());
            let is_secret = match change {
                Change::Command(command) => parts.may_spell_out(&command.text),
                Change::Tool { input, .. } => parts.is_named_in(input),
                _ => {
                    used.any(|path| paths.contains(path) || parts.is_file(path))
                        || states()
                            .any(|state| state.hash().is_some_and(|hash| hashes.contains(&hash)))
                }
            };
            if is_secret {
                paths.extend(change.effects().map(|effect| effect.target));
                hashes.extend(states().filter_map(|state| state.hash()));
                parts.actions.insert(action.id);
                parts.calls.insert(action.call);
            }
        }
        parts
    }

    /// Whether the content, the text or the input of `action` may hold a secret.
    pub fn are_in(&self, action: &Action) -> bool {
        self.actions.contains(&action.id)
    }

    /// Whether its reason may, which can quote the whole call.
    pub fn are_in_reason(&self, action: &Action) -> bool {
        self.calls.contains(&action.call) || self.may_spell_out(&action.reason)
    }

    /// Whether `text` names a secrets file, and has the means to put something into it.
    pub fn may_spell_out(&self, text: &str) -> bool {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`<>|;&()=,".contains(c));
        let looks_like_a_path = |word: &&str| word.contains(['.', '/', '_']);
        (text.contains(['=', '>', '<']) || text.contains("sed ") || text.contains("tee "))
            && words.filter(looks_like_a_path).any(|word| self.is_name(word))
    }

    pub fn is_file(&self, path: &Target) -> bool {
        let text = path.escaped().to_lowercase();
        let (folders, name) = text.rsplit_once('/').unwrap_or(("", &text));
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
            || self.declared.iter().any(|glob| glob.matches_path(path))
    }

    fn is_name(&self, word: &str) -> bool {
        Target::parse(word.trim_start_matches("./")).is_ok_and(|path| self.is_file(&path))
    }

    fn is_named_in(&self, input: &Value) -> bool {
        match input {
            Value::String(text) if text.contains(char::is_whitespace) => self.may_spell_out(text),
            Value::String(text) => self.is_name(text),
            Value::Array(items) => items.iter().any(|item| self.is_named_in(item)),
            Value::Object(fields) => fields.values().any(|field| self.is_named_in(field)),
            _ => false,
        }
    }
}
