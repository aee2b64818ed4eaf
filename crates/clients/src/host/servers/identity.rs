//! What tells a server from another of the same name.

use dryrun_engine::Variables;
use dryrun_plan::Hash;
use dryrun_plan::credentials::{is_credential, without_credentials};
use serde_json::Value;

use super::references::{Syntax, expand};

/// The fields of a setting that say which server it is, in any client. Timeouts and the like do not.
const FIELDS: &str = "command args cwd env environment env_vars url httpUrl headers http_headers \
    env_http_headers";

/// A hash of a server's setting, with its variables filled in and without its credentials.
pub(crate) fn identity(entry: &Value, variables: &Variables) -> String {
    let mut parts = Vec::new();
    let mut add = |name: &str, value: &Value| {
        let Some(text) = value.as_str().or(value["name"].as_str()) else { return };
        let text = expand(text, variables, Syntax::BracesOrBare).unwrap_or(text.into());
        if !is_credential(name) {
            parts.push(without_credentials(&text));
        }
    };
    for field in FIELDS.split_whitespace() {
        match &entry[field] {
            Value::Array(words) => {
                let flags = words.iter().map(|it| it.as_str().filter(|it| is_bare_flag(it)));
                for (flag, word) in [None].into_iter().chain(flags).zip(words) {
                    add(flag.unwrap_or_default(), word);
                    if field == "env_vars" {
                        let name = word.as_str().unwrap_or_default();
                        add(name, &variables.text(name).into());
                    }
                }
            }
            Value::Object(table) => {
                let mut table = table.clone();
                table.sort_keys();
                for (name, value) in &table {
                    add(name, &name.as_str().into());
                    add(name, value);
                }
            }
            value => add("", value),
        }
    }
    Hash::of(parts.join("\0").as_bytes()).short(16)
}

fn is_bare_flag(word: &str) -> bool {
    word.starts_with('-') && !word.contains('=')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_another_server_has_another_identity() {
        let of = |database: &str, secret: &str| {
            let entry = json!({
                "args": ["--token", secret, format!("--api-key={secret}"), "${DB}"],
                "env": {"GH_TOKEN": secret, "URL": format!("pg://me:{secret}@host/db?key={secret}")},
                "headers": {"Authorization": format!("Bearer {secret}")},
                "timeout": secret.len(),
            });
            identity(&entry, &Variables::from_iter([("DB", database)]))
        };
        assert_eq!(of("test", "a"), of("test", "bb"));
        assert_ne!(of("test", "a"), of("live", "a"));
    }
}
