//! Making decisions on a plan's net changes.

use std::collections::BTreeSet;
use std::fmt;

use super::outcomes::{Graph, ReviewOutcomes};
use super::part::hunks_to_choose_from;
use super::{Choice, Decision, Part, Review, ReviewOutcome};
use crate::action::ActionId;
use crate::fingerprint::Hash;
use crate::net::{Contents, Entry, Net};
use crate::news::Comment;
use crate::plan::Plan;
use crate::selection::Selector;

/// A review under way. Entries are known by their positions in [`Reviewer::net`].
pub struct Reviewer<'a> {
    net: Net,
    contents: &'a Contents<'a>,
    graph: Graph<'a>,
    review: Review,
    done: BTreeSet<ActionId>,
    outcomes: ReviewOutcomes,
    through: ActionId,
    digest: Hash,
}

/// Where an entry stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nothing is decided.
    Undecided,
    /// It will be carried out.
    Accepted,
    /// It will be carried out although something that it builds on will not.
    Kept,
    /// Some of its hunks will be carried out.
    InPart,
    /// It will not be carried out.
    Rejected,
    /// It is accepted, and waits for a decision on this action, which it builds on.
    Waits(ActionId),
    /// It falls with this action, which is rejected in whole or in part.
    Falls(ActionId),
    /// An apply has carried it out, in whole or in part.
    Applied,
}

/// Entries counted by where they stand. Displays as `3 accepted, 1 undecided`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// To be carried out, in whole or in part.
    pub accepted: usize,
    /// Rejected.
    pub rejected: usize,
    /// Falling with something that is rejected.
    pub falling: usize,
    /// Accepted, and building on something that is undecided.
    pub waiting: usize,
    /// Undecided.
    pub undecided: usize,
    /// Carried out already.
    pub applied: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.applied, "applied"),
            (self.accepted, "accepted"),
            (self.waiting, "waiting"),
            (self.rejected, "rejected"),
            (self.falling, "falling"),
            (self.undecided, "undecided"),
        ];
        let words =
            counts.iter().filter(|it| it.0 > 0).map(|(number, what)| format!("{number} {what}"));
        f.write_str(&Vec::from_iter(words).join(", "))
    }
}

/// A choice cannot be made.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChoiceError {
    /// It names nothing, which is most likely a typing mistake.
    #[error("nothing in the plan matches `{0}`")]
    NoMatch(String),
    /// It names hunks, and not one file.
    #[error("`{0}` names hunks, so it must name just one file, or one change by its number")]
    NotOneFile(String),
    /// Accepting several leaves the rejected ones alone, and it names no others.
    #[error("all that `{0}` matches is rejected; accept it by its number, or skip it first")]
    AllRejected(String),
    /// The entry has no hunks to choose from.
    #[error("{0} can only be decided as a whole")]
    Indivisible(String),
    /// What was left of a file can no longer be told from the file as it is.
    #[error("some hunks of {0} are applied, and the others need a refresh or an undo first")]
    AppliedInPart(String),
    /// There is no such hunk.
    #[error("{0} has hunks 1 to {1}")]
    NoSuchHunk(String, usize),
}

impl<'a> Reviewer<'a> {
    /// Takes up `review`, which must [fit](Review::fits) the plan. `done` are the actions that
    /// have been applied.
    pub fn new(
        plan: &'a Plan,
        contents: &'a Contents<'a>,
        review: Review,
        done: BTreeSet<ActionId>,
    ) -> Self {
        let net = review.net(plan, &done);
        let graph = Graph::new(&plan.actions, &net);
        let (outcomes, through) =
            (graph.outcomes(&review, &done), plan.actions.last().map_or(0, |it| it.id));
        Self { net, contents, graph, review, done, outcomes, through, digest: plan.digest() }
    }

    /// What is under review.
    pub fn net(&self) -> &Net {
        &self.net
    }

    /// The decisions so far.
    pub fn review(&self) -> &Review {
        &self.review
    }

    /// Makes a choice on what `text` names: ids, a kind, a glob, or a file's hunks as `a.rs:1,3`.
    pub fn choose(&mut self, text: &str, choice: Choice) -> Result<(), ChoiceError> {
        let (entries, hunks) = self.find(text)?;
        match (&entries[..], hunks) {
            (&[file], Some(hunks)) => self.choose_hunks(file, &hunks, choice),
            (&[at], _) if self.is_applied_in_part(at) => {
                Err(ChoiceError::AppliedInPart(self.net.entries[at].subject()))
            }
            (entries, _) => {
                let is_named = |entry: &Entry| {
                    text.parse().is_ok_and(|it: Selector| it.names(entry, entries.len()))
                };
                if !choice.accepts() || is_named(&self.net.entries[entries[0]]) {
                    self.choose_entries(entries.iter().copied(), choice);
                } else if self.are_all_rejected(entries) {
                    return Err(ChoiceError::AllRejected(text.into()));
                } else {
                    self.accept_together(entries, choice);
                }
                Ok(())
            }
        }
    }

    /// The entries that `text` names, or the one file and its hunks, counted from 0.
    fn find(&self, text: &str) -> Result<(Vec<usize>, Option<Vec<usize>>), ChoiceError> {
        let find = |text: &str| {
            let selector: Option<Selector> = text.parse().ok();
            let fits = |at: &usize| {
                selector.as_ref().is_some_and(|it| it.matches_entry(&self.net.entries[*at]))
            };
            Vec::from_iter((0..self.net.entries.len()).filter(fits))
        };
        let hunks = text.rsplit_once(':').and_then(|(file, numbers)| {
            let numbers =
                numbers.split(',').map(|it| Some(it.trim().parse::<usize>().ok()?.wrapping_sub(1)));
            Some((find(file), numbers.collect::<Option<Vec<_>>>()?))
        });
        match (find(text), hunks) {
            (entries, _) if !entries.is_empty() => Ok((entries, None)),
            (_, Some((files, hunks))) if files.len() == 1 => Ok((files, Some(hunks))),
            (_, Some((files, _))) if !files.is_empty() => Err(ChoiceError::NotOneFile(text.into())),
            _ => Err(ChoiceError::NoMatch(text.into())),
        }
    }

    /// A comment on what `what` names, as [`Self::choose`] reads that.
    pub fn comment(&self, what: &str, text: &str) -> Result<Comment, ChoiceError> {
        let (entries, hunks) = self.find(what)?;
        self.comment_on(&entries, &hunks.unwrap_or_default(), text)
    }

    /// A comment on `entries`, or on some `hunks` of the first.
    pub fn comment_on(
        &self,
        entries: &[usize],
        hunks: &[usize],
        text: &str,
    ) -> Result<Comment, ChoiceError> {
        const NAMED: usize = 5;
        let mut all = Vec::from_iter(entries.iter().map(|at| &self.net.entries[*at]));
        if all.iter().any(|it| !it.is_implied()) {
            all.retain(|it| !it.is_implied());
        }
        let more = (all.len() > NAMED).then(|| format!("and {} more", all.len() - NAMED));
        let subject =
            Vec::from_iter(all.iter().take(NAMED).map(|it| it.subject()).chain(more)).join(", ");
        let diff = all
            .first()
            .and_then(|it| self.contents.of_change(it.path().filter(|_| !hunks.is_empty())?));
        let diff = diff.map(|it| it.hunks).unwrap_or_default();
        let hunk = |number: &usize| match diff.get(*number) {
            Some(hunk) => Ok(hunk.to_string()),
            None if diff.is_empty() => Err(ChoiceError::Indivisible(subject.clone())),
            None => Err(ChoiceError::NoSuchHunk(subject.clone(), diff.len())),
        };
        let hunk = Some(hunks.iter().map(hunk).collect::<Result<String, _>>()?)
            .filter(|it| !it.is_empty());
        Ok(Comment { subject, hunk, text: text.trim().into() })
    }

    /// What stands so, by name. A file stands as rejected if a part of it does.
    pub fn subjects(&self, wanted: impl Fn(Standing) -> bool) -> Vec<String> {
        let entries = self.net.entries.iter().enumerate().filter(|(_, it)| !it.is_implied());
        let subject = |(at, entry): (usize, &Entry)| match self.standing(at) {
            standing if wanted(standing) => Some(entry.subject()),
            _ => (self.has_rejection(at) && wanted(Standing::Rejected))
                .then(|| format!("part of {}", entry.subject())),
        };
        entries.filter_map(subject).collect()
    }

    /// Whether each of `entries` is rejected whole.
    pub fn are_all_rejected(&self, entries: &[usize]) -> bool {
        let counted = entries.iter().filter(|at| !self.net.entries[**at].is_implied());
        let mut standings = counted.map(|at| self.standing(*at)).peekable();
        standings.peek().is_some() && standings.all(|it| it == Standing::Rejected)
    }

    /// Accepts or keeps several entries, as a folder's, but no file or hunk that is rejected.
    /// Returns how many had such a one.
    pub fn accept_together(&mut self, entries: &[usize], choice: Choice) -> usize {
        let (spared, mut others): (Vec<usize>, Vec<usize>) =
            entries.iter().partition(|at| self.has_rejection(**at));
        others.retain(|at| spared.is_empty() || !self.net.entries[*at].is_implied());
        self.choose_entries(others, choice);
        for at in &spared {
            self.choose_open_hunks(*at, choice);
        }
        spared.len()
    }

    /// Makes a choice on whole entries. Those that are applied stay as they are, and among others
    /// a folder is left to follow the changes inside it.
    pub fn choose_entries(&mut self, entries: impl IntoIterator<Item = usize>, choice: Choice) {
        let open = entries.into_iter().filter(|at| self.standing(*at) != Standing::Applied);
        let (implied, explicit): (Vec<_>, _) =
            open.partition(|at| self.net.entries[*at].is_implied());
        let mut whole = Vec::new();
        for at in if explicit.is_empty() { implied } else { explicit } {
            let entry = &self.net.entries[at];
            match self
                .decision_on(entry)
                .filter(|it| it.choice.accepts())
                .and_then(|it| it.part.clone())
            {
                // To keep a file is not to take back the choices on its hunks.
                Some(part) if choice == Choice::Keep => {
                    self.decide(choice, vec![ids(entry)], Some(part))
                }
                _ => whole.push(ids(entry)),
            }
        }
        whole.sort_unstable();
        whole.dedup();
        self.decide(choice, whole, None);
    }

    /// Makes a choice on every entry and every hunk that has none, and does not fall anyway.
    pub fn choose_rest(&mut self, choice: Choice) {
        let mut whole = Vec::new();
        for at in 0..self.net.entries.len() {
            let entry = &self.net.entries[at];
            match (self.part(at), self.standing(at)) {
                (Some(_), _) => self.choose_open_hunks(at, choice),
                (None, Standing::Undecided) if !entry.is_implied() => whole.push(at),
                _ => {}
            }
        }
        self.choose_entries(whole, choice);
    }

    fn choose_open_hunks(&mut self, at: usize, choice: Choice) {
        let hunks = self.part(at).unwrap_or_default();
        let open = Vec::from_iter((0..hunks.len()).filter(|hunk| hunks[*hunk] == Choice::Skip));
        if !open.is_empty() {
            // A file that has changed meanwhile stays as it was decided.
            let _ = self.choose_hunks(at, &open, choice);
        }
    }

    /// Makes a choice on some of a file's hunks, counted from 0.
    pub fn choose_hunks(
        &mut self,
        at: usize,
        numbers: &[usize],
        choice: Choice,
    ) -> Result<(), ChoiceError> {
        let entry = &self.net.entries[at];
        let indivisible = || ChoiceError::Indivisible(entry.subject());
        if self.is_applied_in_part(at) {
            return Err(ChoiceError::AppliedInPart(entry.subject()));
        }
        let change = entry
            .path()
            .filter(|_| self.standing(at) != Standing::Applied)
            .ok_or_else(indivisible)?;
        let Some(hunks) = hunks_to_choose_from(change, self.contents) else {
            let is_whole = numbers == [0]
                && self.contents.of_change(change).is_some_and(|it| it.hunks.len() == 1);
            return is_whole
                .then_some(())
                .ok_or_else(indivisible)
                .map(|()| self.choose_entries([at], choice));
        };
        let mut choices = self.hunk_choices(at, hunks.len());
        for number in numbers {
            let no_such = || ChoiceError::NoSuchHunk(entry.subject(), hunks.len());
            *choices.get_mut(*number).ok_or_else(no_such)? = choice;
        }
        let whole = [Choice::Keep, Choice::Accept, Choice::Skip]
            .into_iter()
            .find(|it| choices.contains(it));
        let is_uniform =
            choices.iter().all(|it| it.accepts()) || choices.iter().all(|it| *it == choices[0]);
        let part = if is_uniform {
            None
        } else {
            Some(Part::new(change, &hunks, choices, self.contents).ok_or_else(indivisible)?)
        };
        self.decide(whole.unwrap_or(Choice::Reject), vec![ids(entry)], part);
        Ok(())
    }

    /// How many hunks of an entry can be decided one by one: none, or at least two.
    pub fn hunks(&self, at: usize) -> usize {
        let change = self.net.entries[at].path();
        change.and_then(|it| hunks_to_choose_from(it, self.contents)).map_or(0, |hunks| hunks.len())
    }

    /// The choice on each of an entry's `count` hunks.
    pub fn hunk_choices(&self, at: usize, count: usize) -> Vec<Choice> {
        match self.decision_on(&self.net.entries[at]) {
            Some(Decision { part: Some(part), .. }) if part.hunks.len() == count => {
                part.hunks.clone()
            }
            Some(Decision { part: None, choice, .. }) => vec![*choice; count],
            _ => vec![Choice::Skip; count],
        }
    }

    /// The choice on each hunk of an entry, if they are not all the same.
    pub fn part(&self, at: usize) -> Option<&[Choice]> {
        Some(&self.decision_on(&self.net.entries[at])?.part.as_ref()?.hunks)
    }

    fn is_applied_in_part(&self, at: usize) -> bool {
        self.part(at).is_some() && self.standing(at) == Standing::Applied
    }

    /// Whether an entry is rejected, in whole or in part.
    fn has_rejection(&self, at: usize) -> bool {
        self.standing(at) == Standing::Rejected
            || self.part(at).is_some_and(|hunks| hunks.contains(&Choice::Reject))
    }

    /// Where an entry stands.
    pub fn standing(&self, at: usize) -> Standing {
        let entry = &self.net.entries[at];
        let positions = || entry.actions().iter().filter_map(|it| self.graph.position(it.id));
        let is_own = |id: &ActionId| entry.actions().binary_search_by_key(id, |it| it.id).is_ok();
        let rejected_base =
            positions().find_map(|at| self.outcomes.rejected_bases[at].filter(|id| !is_own(id)));
        let fall = positions().find_map(|at| match self.outcomes.outcomes[at] {
            ReviewOutcome::Falls(cause) => Some(cause),
            _ => None,
        });
        let decision = self.decision_on(entry);
        match (decision.map_or(Choice::Skip, |it| it.choice), rejected_base, fall) {
            _ if entry.actions().iter().any(|it| self.done.contains(&it.id)) => Standing::Applied,
            (Choice::Reject, ..) => Standing::Rejected,
            // A folder that comes or goes with what is accepted inside it.
            (Choice::Skip, ..)
                if positions().all(|at| self.outcomes.outcomes[at] == ReviewOutcome::Goes) =>
            {
                Standing::Accepted
            }
            (Choice::Skip, Some(base), _) | (_, Some(base), Some(_)) => Standing::Falls(base),
            (Choice::Skip, None, _) => Standing::Undecided,
            (_, None, Some(cause)) if is_own(&cause) => Standing::Falls(cause),
            (_, None, Some(cause)) => Standing::Waits(cause),
            _ if decision.is_some_and(|it| it.part.is_some()) => Standing::InPart,
            (Choice::Keep, ..) => Standing::Kept,
            (Choice::Accept, ..) => Standing::Accepted,
        }
    }

    /// How many entries stand where. Folders that other changes imply are not counted.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for at in (0..self.net.entries.len()).filter(|at| !self.net.entries[*at].is_implied()) {
            *match self.standing(at) {
                Standing::Accepted | Standing::Kept | Standing::InPart => &mut tally.accepted,
                Standing::Rejected => &mut tally.rejected,
                Standing::Falls(_) => &mut tally.falling,
                Standing::Waits(_) => &mut tally.waiting,
                Standing::Undecided => &mut tally.undecided,
                Standing::Applied => &mut tally.applied,
            } += 1;
        }
        tally
    }

    /// The decision that was made on just this entry's actions.
    fn decision_on(&self, entry: &Entry) -> Option<&Decision> {
        let (decision, together) = self.review.on(entry.actions()[0].id)?;
        together.iter().eq(entry.actions().iter().map(|action| &action.id)).then_some(decision)
    }

    fn decide(&mut self, choice: Choice, entries: Vec<Vec<ActionId>>, part: Option<Part>) {
        if !entries.is_empty() {
            let (through, digest) = (self.through, self.digest);
            self.review.push(Decision { choice, entries, part, through, digest });
            self.outcomes = self.graph.outcomes(&self.review, &self.done);
        }
    }
}

fn ids(entry: &Entry) -> Vec<ActionId> {
    entry.actions().iter().map(|action| action.id).collect()
}
