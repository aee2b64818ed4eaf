//! Lists of tool names.

use once_cell::sync::OnceCell;
use regex::bytes::{Regex, RegexBuilder};

/// Tool names, in any letter case, with `*` as a wildcard.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    exact: Vec<String>,
    /// Compiled on first use, which most calls never get to.
    wild: Vec<(String, OnceCell<Regex>)>,
}

impl Names {
    pub fn of(pattern: &str) -> Self {
        let mut names = Self::default();
        names.add(pattern);
        names
    }

    pub fn add(&mut self, pattern: &str) {
        match pattern.trim().to_lowercase() {
            wild if wild.contains('*') => self.wild.push((wild, OnceCell::new())),
            exact => self.exact.push(exact),
        }
    }

    pub fn extend<'p>(&mut self, patterns: impl IntoIterator<Item = &'p String>) {
        for pattern in patterns {
            self.add(pattern);
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.exact.contains(&name)
            || self.wild.iter().any(|(pattern, regex)| {
                regex.get_or_init(|| compile(pattern)).is_match(name.as_bytes())
            })
    }
}

fn compile(pattern: &str) -> Regex {
    let pieces: Vec<_> = pattern.split('*').map(regex::escape).collect();
    let mut builder = RegexBuilder::new(&format!("^{}$", pieces.join("(?s-u:.*)")));
    builder.size_limit(usize::MAX).build().expect("escaped text is a valid pattern")
}
