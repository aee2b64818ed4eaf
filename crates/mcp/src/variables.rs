//! The environment variables, and the references to them in a client's settings.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use agent_dryrun::Client;

/// An environment, read once. The default is an empty one.
///
/// It has no `Debug`, since it may hold tokens.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<OsString, OsString>);

/// How a client refers to a variable.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// `${NAME}` and `${NAME:-default}`.
    Braces,
    /// Those, and `$NAME`.
    BracesOrBare,
}

/// A setting needs a variable that is not there.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("it needs the variable {0}, which is not set")]
pub(crate) struct Unset(String);

impl Variables {
    /// This process's environment.
    pub fn from_process() -> Self {
        std::env::vars_os().collect()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub(crate) fn text(&self, name: &str) -> Result<&str, Unset> {
        self.get(name).and_then(OsStr::to_str).ok_or_else(|| Unset(name.into()))
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub(crate) fn user_folder(&self, client: Client) -> Option<PathBuf> {
        client.user_folder(|name| self.path(name).map(Into::into))
    }

    /// `text` with each reference replaced. What only looks like one stays as it is.
    pub(crate) fn expand(&self, text: &str, syntax: Syntax) -> Result<String, Unset> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let Some((reference, after)) = split_reference(after, syntax) else {
                expanded.push('$');
                rest = after;
                continue;
            };
            expanded += match reference.split_once(":-") {
                Some((name, default)) => self.text(name).unwrap_or(default),
                None => self.text(reference)?,
            };
            rest = after;
        }
        Ok(expanded + rest)
    }
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Splits what follows a `$` into the reference and the rest.
fn split_reference(text: &str, syntax: Syntax) -> Option<(&str, &str)> {
    let (reference, rest) = match (text.strip_prefix('{'), syntax) {
        (Some(braced), _) => braced.split_once('}')?,
        (None, Syntax::Braces) => return None,
        (None, Syntax::BracesOrBare) => {
            let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            text.split_at(end.unwrap_or(text.len()))
        }
    };
    reference
        .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        .then_some((reference, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_replaced_once() {
        let variables = Variables::from_iter([("A", "${B}"), ("B", "b")]);
        for (text, syntax, expected) in [
            ("x${A}y${B:-no}${C:-c:-d}", Syntax::Braces, Ok("x${B}ybc:-d")),
            ("$B ${ ${} $", Syntax::Braces, Ok("$B ${ ${} $")),
            ("$B/$1$é", Syntax::BracesOrBare, Ok("b/$1$é")),
            ("${C}", Syntax::Braces, Err(Unset("C".into()))),
        ] {
            assert_eq!(variables.expand(text, syntax), expected.map(String::from), "{text}");
        }
    }
}
