//! The little languages that stand inside an argument.
//!
//! Each reader proves that a text only reads, or objects. Text that it cannot follow is an
//! objection too, so dialects that differ are held rather than guessed at.

pub(crate) mod awk;
mod cursor;
pub(crate) mod graphql;
pub(crate) mod sed;
pub(crate) mod sql;
pub(crate) mod zsh;

use crate::arg::unknown;
use crate::judgement::Effect;

/// Why a text is not shown to only read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Objection {
    pub effect: Effect,
    pub reason: &'static str,
    /// The file that it writes, where it names one.
    pub file: Option<String>,
}

impl Objection {
    const fn new(effect: Effect, reason: &'static str) -> Self {
        let file = None;
        Self { effect, reason, file }
    }

    const fn opaque(reason: &'static str) -> Self {
        Self::new(Effect::Opaque, reason)
    }

    /// Whether the text is known to write, rather than just not understood.
    pub fn is_certain(&self) -> bool {
        self.effect > Effect::Opaque
    }
}

/// Whether a backslash stands before a number that is not known. That may be nothing, and then the
/// backslash escapes what follows it.
fn escapes_unknown(text: &str) -> bool {
    let mut before_each = text.split(unknown::NUMBERS).rev().skip(1);
    before_each.any(|text| text.ends_with('\\'))
}
