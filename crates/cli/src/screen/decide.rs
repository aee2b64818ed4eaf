//! Making a decision, and saying what it brings with it.

use dryrun_plan::review::{Choice, Standing};
use dryrun_review::{Tone, describe_standing};

use super::state::{Mode, State};

/// How many of the entries that fall are named. The list marks them all.
const NAMED_FALLS: usize = 4;

impl State<'_, '_> {
    /// Decides the current hunk, or else the current node, and moves on.
    pub fn decide(&mut self, choice: Choice) {
        let (entry, height) = (self.entry(), self.pane_size.1);
        if let Some((entry, hunk)) = entry.zip(self.hunk()) {
            if let Err(why) = self.reviewer.choose_hunks(entry, &[hunk], choice) {
                return self.say(Tone::Warning, &why.to_string());
            }
            self.report_consequences();
            if self.pane().go_to_hunk(hunk + 1, height) {
                return;
            }
        } else {
            self.decide_node(choice);
            self.report_consequences();
        }
        if let Some(standing @ (Standing::Falls(_) | Standing::Waits(_))) =
            entry.map(|it| self.standings[it])
            && choice.accepts()
        {
            let way_on = match choice {
                Choice::Keep => "Nothing can be kept that may contain what is left out.",
                _ => "K keeps it on purpose.",
            };
            self.say(Tone::Warning, &format!("That: {}. {way_on}", describe_standing(standing)));
            if matches!(standing, Standing::Falls(_)) {
                return;
            }
        }
        self.mode = Mode::List;
        self.node = Some(self.list.subtree(self.node).end)
            .filter(|next| *next < self.list.nodes.len())
            .unwrap_or(self.node);
    }

    pub fn begin_comment(&mut self) {
        if self.tell.is_none() {
            self.say(Tone::Warning, "No agent of a flow takes comments.");
        } else if self.list.entries(self.node).next().is_none() {
            self.say(Tone::Warning, "Go to a file, a hunk or a command first.");
        } else {
            self.mode = Mode::Comment(self.hunk());
        }
    }

    pub fn send_comment(&mut self, hunk: Option<usize>, text: &str) {
        let entries = Vec::from_iter(self.list.entries(self.node));
        let comment = self.reviewer.comment_on(&entries, hunk.as_slice(), text);
        match comment
            .map_err(std::io::Error::other)
            .and_then(|it| self.tell.map_or(Ok(()), |tell| tell(it)))
        {
            Ok(()) => self.say(Tone::Plain, "The agent gets that at its next turn."),
            Err(why) => self.say(Tone::Warning, &format!("The comment was not saved: {why}")),
        }
    }

    /// The hunk that the keys are at, if they are in a diff.
    fn hunk(&mut self) -> Option<usize> {
        (self.mode == Mode::Pane).then(|| self.pane()).and_then(|pane| pane.hunk_at(pane.cursor))
    }

    pub fn accept_rest(&mut self) {
        self.reviewer.choose_rest(Choice::Accept);
        self.report_consequences();
    }

    fn decide_node(&mut self, choice: Choice) {
        let entries = Vec::from_iter(self.list.entries(self.node));
        let is_one = self.entry().is_some() && entries.len() == 1;
        if !choice.accepts() || is_one || self.reviewer.are_all_rejected(&entries) {
            self.reviewer.choose_entries(entries, choice);
        } else if let spared @ 1.. = self.reviewer.accept_together(&entries, choice) {
            self.say(Tone::Plain, &format!("What you rejected in this folder stays so: {spared}."));
        }
    }

    fn report_consequences(&mut self) {
        let before = std::mem::take(&mut self.standings);
        self.refresh();
        let falls = |standing: Standing| matches!(standing, Standing::Falls(_));
        let fallen =
            (0..before.len()).filter(|at| falls(self.standings[*at]) && !falls(before[*at]));
        let fallen = Vec::from_iter(
            fallen.map(|at| &self.sheet.net.entries[at]).filter(|it| !it.is_implied()),
        );
        if !fallen.is_empty() {
            self.say(
                Tone::Warning,
                &format!("Falling with it, unless K keeps them: {}", fallen.len()),
            );
        }
        for entry in fallen.iter().take(NAMED_FALLS) {
            let kind = entry.kind().map_or("same", |kind| kind.name());
            self.say(
                Tone::Plain,
                &format!("{:>4} {kind:7} {}", entry.actions()[0].id, entry.subject()),
            );
        }
    }
}
