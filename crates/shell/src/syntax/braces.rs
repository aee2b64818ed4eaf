//! Brace expansion: `a{b,c}` and `{1..3}`.

use std::borrow::Cow;

use super::{Part, Word};

/// The most words that one word may expand to.
const MAX_WORDS: usize = 1024;
/// The longest word that is expanded.
const MAX_BYTES: usize = 2048;

/// A word as brace expansion sees it: only unquoted characters matter.
#[derive(Clone, Copy)]
enum Atom<'w, 'a> {
    Bare(char),
    Inert(&'w Part<'a>),
}

impl<'a> Word<'a> {
    /// Whether [`Word::expand_braces`] could give anything but the word itself.
    pub fn has_braces(&self) -> bool {
        let has = |wanted: &str| self.bare_texts().any(|text| text.contains(wanted));
        has("{") && (has(",") || has(".."))
    }

    /// The words that bash makes of this one, in order. `None` if they are too many or unclear.
    pub fn expand_braces(&self) -> Option<Vec<Word<'a>>> {
        if self.span.range().len() > MAX_BYTES {
            return None;
        }
        let (mut pending, mut words) = (vec![self.atoms()], Vec::new());
        while let Some(atoms) = pending.pop() {
            match first_group(&atoms)? {
                None => words.push(self.with_atoms(&atoms)?),
                Some(group) => pending.extend(group.choices.iter().rev().map(|choice| {
                    [&atoms[..group.open], choice, &atoms[group.close + 1..]].concat()
                })),
            }
            if words.len() + pending.len() > MAX_WORDS {
                return None;
            }
        }
        Some(words)
    }

    fn bare_texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Text { text, quoted } if !quoted => Some(&**text),
            _ => None,
        })
    }

    fn atoms(&self) -> Vec<Atom<'_, 'a>> {
        let mut atoms = Vec::new();
        for part in &self.parts {
            match part {
                Part::Text { text, quoted } if !quoted => {
                    atoms.extend(text.chars().map(Atom::Bare))
                }
                _ => atoms.push(Atom::Inert(part)),
            }
        }
        atoms
    }

    /// `None` where the pieces join into a new expansion, as in `{$,}x`, `$a{b,c}` and `{~,x}`.
    fn with_atoms(&self, atoms: &[Atom<'_, 'a>]) -> Option<Word<'a>> {
        let mut parts = Vec::new();
        for atom in atoms {
            match (*atom, parts.last_mut()) {
                (Atom::Inert(part), _) => parts.push(part.clone()),
                (Atom::Bare('$'), _) | (Atom::Bare('~'), None) => return None,
                (Atom::Bare(c), Some(Part::Variable { quoted: false, .. }))
                    if c.is_ascii_alphanumeric() || c == '_' =>
                {
                    return None;
                }
                (Atom::Bare(c), Some(Part::Text { text, quoted })) if !*quoted => {
                    text.to_mut().push(c);
                }
                (Atom::Bare(c), _) => {
                    parts.push(Part::Text { text: Cow::Owned(c.into()), quoted: false })
                }
            }
        }
        let span = self.span;
        Some(Word { parts, span })
    }
}

struct Group<'w, 'a> {
    open: usize,
    close: usize,
    choices: Vec<Vec<Atom<'w, 'a>>>,
}

/// The leftmost pair of braces that expands, if there is one. `None` where that is unclear.
fn first_group<'w, 'a>(atoms: &[Atom<'w, 'a>]) -> Option<Option<Group<'w, 'a>>> {
    let (mut depth, mut bounds) = (0_usize, Vec::new());
    let mut passed_literal = false;
    for (at, atom) in atoms.iter().enumerate() {
        match (atom, depth) {
            (Atom::Bare('{'), 0) => (depth, bounds) = (1, vec![at]),
            (Atom::Bare('{'), _) => depth += 1,
            (Atom::Bare(','), 1) => bounds.push(at),
            // Bash reads `{a},b}` as one group.
            (Atom::Bare('}'), 0) if passed_literal => return None,
            (Atom::Bare('}'), 1) => {
                let (open, close) = (bounds[0], at);
                bounds.push(close);
                let between = |pair: &[usize]| atoms[pair[0] + 1..pair[1]].to_vec();
                let choices = match bounds.len() {
                    2 => sequence(&atoms[open + 1..close])?,
                    _ => bounds.windows(2).map(between).collect(),
                };
                if !choices.is_empty() {
                    return Some(Some(Group { open, close, choices }));
                }
                (depth, passed_literal) = (0, true);
            }
            (Atom::Bare('}'), 2..) => depth -= 1,
            _ => {}
        }
    }
    (depth == 0).then_some(None)
}

/// The items of `1..5` or `a..e`, and none for text that is no sequence. `None` where unclear.
fn sequence<'w, 'a>(inside: &[Atom<'w, 'a>]) -> Option<Vec<Vec<Atom<'w, 'a>>>> {
    let as_char = |atom: &Atom| match atom {
        Atom::Bare(c) => *c,
        Atom::Inert(_) => '"',
    };
    let text: String = inside.iter().map(as_char).collect();
    let Some((from, to)) = text.split_once("..") else {
        return (!text.contains('{')).then(Vec::new);
    };
    let items: Vec<String> = match (from.as_bytes(), to.as_bytes()) {
        (&[a @ b'a'..=b'z'], &[b @ b'a'..=b'z']) | (&[a @ b'A'..=b'Z'], &[b @ b'A'..=b'Z']) => {
            let letter = |code| char::from_u32(code).map(String::from);
            counting(a.into(), b.into())?.filter_map(letter).collect()
        }
        _ if text.contains('+') => return None,
        _ => {
            let is_padded = |number: &str| number.len() > 1 && number.starts_with('0');
            let width = if is_padded(from) || is_padded(to) { from.len().max(to.len()) } else { 0 };
            let numbers = counting(from.parse().ok()?, to.parse().ok()?)?;
            numbers.map(|number| format!("{number:0width$}")).collect()
        }
    };
    let as_atoms = |item: &String| item.chars().map(Atom::Bare).collect();
    Some(items.iter().map(as_atoms).collect())
}

/// Counts up or down, unless that takes too long.
fn counting(from: u32, to: u32) -> Option<impl Iterator<Item = u32>> {
    let steps = from.abs_diff(to);
    let nth = move |step| if from <= to { from + step } else { from - step };
    ((steps as usize) < MAX_WORDS).then(|| (0..=steps).map(nth))
}
