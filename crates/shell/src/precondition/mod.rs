//! What must be so on disk for a part of a command to be a read.
//!
//! The walk only gathers preconditions. They are checked afterwards, against a [`Site`](crate::Site).

mod corepack;
mod fact;
mod glob;
mod look;
mod python;
mod sqlite;
mod trail;

use std::io;

use crate::judgement::{Effect, Finding, Judgement, Shown, Verdict};
use crate::syntax::Span;
pub(crate) use fact::{Fact, Marker};
pub(crate) use look::Look;
use look::unknowable;
pub(crate) use sqlite::Database;
pub(crate) use trail::Trail;

/// A judgement that stands if its preconditions hold.
pub(crate) struct Walked {
    pub judgement: Judgement,
    pub preconditions: Vec<Precondition>,
    /// Some glob was taken to match what may be a flag.
    pub doubts_globs: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Precondition {
    pub test: Test,
    /// How the shell got to where the part runs.
    pub trail: Trail,
    /// The program or the glob, for the reason.
    pub subject: String,
    pub span: Span,
    pub declaration: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Test {
    /// This fact of a rule's must not be so.
    Unless(Fact, Objection),
    /// Opening it leaves no trace.
    Opens(Database),
    /// No name that this glob matches starts with a dash.
    MatchesNoFlag(String),
}

/// Why a precondition does not hold.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Objection {
    pub effect: Effect,
    /// What the subject does.
    pub does: String,
}

impl Walked {
    pub fn settle(self, mut look: Option<&mut Look>) -> Judgement {
        let depends_on_files =
            self.judgement.depends_on_files || look.is_some() && !self.preconditions.is_empty();
        let objections = self
            .preconditions
            .iter()
            .filter_map(|precondition| precondition.check(look.as_deref_mut()));
        Judgement { depends_on_files, ..objections.fold(self.judgement, Judgement::with) }
    }

    /// Gives way to a walk that trusted the globs, if the disk bears that out.
    pub fn or_trusting(mut self, mut trusting: Self, look: &mut Look) -> Self {
        if trusting.judgement == self.judgement {
            return self;
        }
        (self.judgement.depends_on_files, trusting.judgement.depends_on_files) = (true, true);
        let is_glob = |it: &mut Precondition| matches!(it.test, Test::MatchesNoFlag(_));
        let failed =
            trusting.preconditions.extract_if(.., is_glob).find_map(|it| it.check(Some(look)));
        let Some(failed) = failed else { return trusting };
        if self.judgement.verdict == Verdict::Opaque
            && self.judgement.word == failed.span.map(Span::range)
        {
            self.judgement.reason = failed.reason;
        }
        self
    }
}

impl Precondition {
    /// What stands against the part, if anything. Without a look, nothing can be shown.
    fn check(&self, look: Option<&mut Look>) -> Option<Finding> {
        match look.ok_or_else(unknowable).and_then(|look| self.objection(look)) {
            Ok(objection) => objection.map(|it| self.finding(it)),
            Err(_) => Some(self.unchecked()),
        }
    }

    pub fn unchecked(&self) -> Finding {
        self.finding(Objection::new(Effect::Opaque, "depends on files that cannot be checked"))
    }

    fn objection(&self, look: &mut Look) -> io::Result<Option<Objection>> {
        for folder in self.trail.ends(look.site)? {
            let objection = match &self.test {
                Test::Unless(fact, objection) => {
                    fact.is_so(&folder, look)?.then(|| objection.clone())
                }
                Test::Opens(database) => database.trace(&folder, look)?,
                Test::MatchesNoFlag(glob) => glob::matched_flag(glob, &folder, look)?,
            };
            if objection.is_some() {
                return Ok(objection);
            }
        }
        Ok(None)
    }

    fn finding(&self, Objection { effect, does }: Objection) -> Finding {
        let reason = format!("`{}` {does}", Shown(&self.subject));
        let declaration = self.declaration.clone().filter(|_| effect == Effect::Opaque);
        Finding { declaration, ..Finding::new(effect, self.span, reason) }
    }
}

impl Objection {
    pub fn new(effect: Effect, does: impl Into<String>) -> Self {
        Self { effect, does: does.into() }
    }
}
