//! How a plan spells a file's new content.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diff::changed_lines;
use crate::target::Target;

/// Where the new content of a file comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// All of it.
    Whole(Arc<[u8]>),
    /// Replacements in the fingerprinted content, in order and without overlap.
    Splices(Vec<Splice>),
    /// Another file, as it is when the action's turn comes.
    Copy(Target),
}

/// Whole lines replaced by others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Splice {
    /// The first line replaced, counted from 1 in the old content.
    pub line: usize,
    /// The lines that go.
    pub old: String,
    /// The lines that come.
    pub new: String,
}

impl Content {
    /// The shorter way to get from `old` to `new`.
    pub fn between(old: &[u8], new: &[u8]) -> Self {
        if let (Ok(old), Ok(new)) = (str::from_utf8(old), str::from_utf8(new)) {
            let splices = splices(old, new);
            if splices.iter().map(Splice::stored_size).sum::<usize>() < new.len() {
                return Self::Splices(splices);
            }
        }
        Self::Whole(new.into())
    }
}

impl Splice {
    fn stored_size(&self) -> usize {
        r#"{"line":1,"old":"","new":""},"#.len() + self.old.len() + self.new.len()
    }
}

/// The runs of lines that lead from `old` to `new`.
pub fn splices(old: &str, new: &str) -> Vec<Splice> {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    changed_lines(&old, &new)
        .into_iter()
        .map(|(from, to)| Splice {
            line: from.start + 1,
            old: old[from].concat(),
            new: new[to].concat(),
        })
        .collect()
}

/// Makes the replacements, unless one does not fit.
pub(crate) fn spliced(old: &[u8], splices: &[Splice]) -> Option<Vec<u8>> {
    let mut new = Vec::with_capacity(old.len());
    let (mut rest, mut line) = (old, 1);
    for splice in splices {
        let lines = rest.split_inclusive(|byte| *byte == b'\n');
        let kept = lines.take(splice.line.checked_sub(line)?).map(<[u8]>::len).sum();
        new.extend_from_slice(&rest[..kept]);
        new.extend_from_slice(splice.new.as_bytes());
        rest = rest[kept..].strip_prefix(splice.old.as_bytes())?;
        line = splice.line.checked_add(splice.old.matches('\n').count())?;
    }
    new.extend_from_slice(rest);
    Some(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splices_rebuild_any_text() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut text = || -> String {
            let pieces = ["a\n", "b\n", "c\r\n", "\n", "é", "\r"];
            (0..rng.usize(..12)).map(|_| rng.choice(pieces).unwrap()).collect()
        };
        for _ in 0..5000 {
            let (old, new) = (text(), text());
            let rebuilt = spliced(old.as_bytes(), &splices(&old, &new));
            assert_eq!(rebuilt.as_deref(), Some(new.as_bytes()), "from {old:?}");
        }
    }

    #[test]
    fn a_small_edit_is_stored_small() {
        let old = "line\n".repeat(100) + "one\n";
        let content = Content::between(old.as_bytes(), old.replace("one", "two").as_bytes());
        let splice = Splice { line: 101, old: "one\n".into(), new: "two\n".into() };
        assert_eq!(content, Content::Splices(vec![splice]));
    }
}
