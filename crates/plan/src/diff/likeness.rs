//! Finding the text that another was made from, as after a move with an edit.

use std::collections::{BTreeMap, HashMap};

use crate::fingerprint::Hash;

/// A line that more texts have than this tells none of them apart.
const MAX_HOLDERS: usize = 8;

/// Texts by their lines, each under a key.
pub struct Originals<K> {
    /// With the bytes of each text's distinct lines.
    texts: Vec<(K, usize)>,
    holders: HashMap<Hash, Vec<usize>>,
}

impl<K> Originals<K> {
    /// The one that is most like `text`. Half of the longer of the two must be in the other.
    pub fn of(&self, text: &[u8]) -> Option<&K> {
        let (lines, mut shared) = (lines(text), BTreeMap::<usize, usize>::new());
        for (line, bytes) in &lines {
            let holders = self.holders.get(line).into_iter().flatten().take(MAX_HOLDERS);
            holders.for_each(|at| *shared.entry(*at).or_default() += bytes);
        }
        let own = lines.values().sum::<usize>();
        let alike =
            shared.into_iter().filter(|(at, bytes)| 2 * bytes >= own.max(self.texts[*at].1));
        alike.max_by_key(|(_, bytes)| *bytes).map(|(at, _)| &self.texts[at].0)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }
}

impl<K, T: AsRef<[u8]>> FromIterator<(K, T)> for Originals<K> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(texts: I) -> Self {
        let mut all = Self { texts: Vec::new(), holders: HashMap::new() };
        for (key, text) in texts {
            let lines = lines(text.as_ref());
            for line in lines.keys() {
                all.holders.entry(*line).or_default().push(all.texts.len());
            }
            all.texts.push((key, lines.values().sum()));
        }
        all
    }
}

fn lines(text: &[u8]) -> HashMap<Hash, usize> {
    trimmed_lines(text).map(|line| (Hash::of(line), line.len())).collect()
}

/// The lines of `text` that hold something, without the space around them.
pub fn trimmed_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}
