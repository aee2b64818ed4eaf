//! Which of a call's words could be paths, and whether it may change them.

use std::slice;

use super::ruling::operand_clause;
use super::table::{Reader, Role, Rule, Trait};
use super::{Call, Ruling, Stream};
use crate::arg::{Arg, unknown};
use crate::judgement::Effect;
use crate::survey::Surveyor;

impl Call<'_> {
    /// `effect` is that of the call together with what it runs.
    pub fn survey(&self, ruling: &Ruling, effect: Effect, input: &Stream, surveyor: &mut Surveyor) {
        let changes = effect > Effect::Read;
        if self.words[0].text.contains('/') {
            surveyor.mention(&self.words[0], false);
        }
        for file in &ruling.writes {
            surveyor.mention(file, true);
        }
        let Some(rule) = self.rule else {
            surveyor.note_folder(changes);
            self.survey_rewrites(surveyor);
            return mention_words(self.arguments(), changes, surveyor);
        };
        surveyor.survey.deletes_uncounted |=
            ruling.deletes_uncounted || changes && self.deletes_uncounted();

        let outer = surveyor.folder.clone();
        self.enter_folder(surveyor);
        surveyor.note_folder(changes);
        if changes && ruling.runs.is_empty() {
            self.survey_rewrites(surveyor);
            self.survey_processes(surveyor);
        }
        if effect == Effect::Opaque && ruling.runs.is_empty() {
            mention_words(self.arguments(), true, surveyor);
        } else if rule.reader == Some(Reader::Find) {
            self.mention_starting_points(changes, surveyor);
        } else if !rule.is(Trait::Textual) {
            let changes = changes && !rule.is(Trait::Keeps);
            self.mention_values(changes, surveyor);
            // A wrapper's operands are the inner command's to mention.
            if ruling.runs.is_empty() || rule.reader == Some(Reader::Fd) {
                self.mention_operands(rule, changes, input, surveyor);
            }
        }
        surveyor.folder = outer;
    }

    pub fn enter_folder(&self, surveyor: &mut Surveyor) {
        self.folders_entered().for_each(|folder| surveyor.enter(folder));
    }

    fn survey_processes(&self, surveyor: &mut Surveyor) {
        let arguments = match (self.program(), self.arguments()) {
            (Some("kill" | "renice"), [flag, _, rest @ ..]) if flag.is("-s") || flag.is("-n") => {
                rest
            }
            (Some("kill"), [signal, rest @ ..]) if signal.text.starts_with('-') => rest,
            (Some("kill"), all) | (Some("renice"), [_, all @ ..]) => all,
            _ => return,
        };
        // A group has the number of the process that leads it.
        let numbers =
            arguments.iter().filter_map(|it| it.text.trim_start_matches('-').parse::<u32>().ok());
        surveyor.survey.processes.extend(numbers);
    }

    fn deletes_uncounted(&self) -> bool {
        let is_unknown = |operand: &&Arg<'_>| {
            let rest = operand.text.trim_start_matches(unknown::ABSOLUTE);
            operand.is_many() || unknown::find(rest).is_some()
        };
        // One that is not listed may be `--recursive`, abbreviated.
        let has_other_flag = self.unlisted.iter().any(|it| it.text.starts_with("--"));
        self.is(Trait::Uncounted)
            || self.has_role(Role::Uncounted)
            || self.is(Trait::Deletes) && (has_other_flag || self.operands.iter().any(is_unknown))
    }

    fn mention_values(&self, changes: bool, surveyor: &mut Surveyor) {
        for option in &self.options {
            let may_change = match option.clause.role {
                Role::Text | Role::Pattern | Role::Chdir => continue,
                Role::Keep => false,
                role => changes || role.holds(),
            };
            if let Some(value) = &option.value {
                mention_with_parts(value, may_change, surveyor);
            }
        }
        for word in &self.unlisted {
            mention_words(slice::from_ref(word), changes, surveyor);
        }
    }

    fn mention_operands(
        &self,
        rule: &Rule,
        changes: bool,
        input: &Stream,
        surveyor: &mut Surveyor,
    ) {
        let has_pattern = rule.is(Trait::Searches) && !self.has_role(Role::Pattern);
        let is_path =
            |it: &&&Arg<'_>| operand_clause(rule, it).is_none_or(|it| it.role != Role::Text);
        let operands = self.operands.iter().skip(usize::from(has_pattern));
        let paths: Vec<_> = operands.filter(is_path).collect();
        let has_target = self.has_role(Role::Target);
        let is_copy = rule.is(Trait::Copies) && !self.has_role(Role::Uncounted);
        for (index, path) in paths.iter().enumerate() {
            let is_source = is_copy && (has_target || index + 1 < paths.len());
            mention_with_parts(path, changes && !is_source, surveyor);
        }

        let is_filter = rule.is(Trait::Searches) && !matches!(input, Stream::Unfed);
        let lists = rule.is(Trait::Lists) && !is_filter || self.has_role(Role::Recursive);
        if lists && paths.is_empty() {
            surveyor.mention(&Arg::new(".", self.name_span()), changes);
        }
    }

    fn mention_starting_points(&self, changes: bool, surveyor: &mut Surveyor) {
        let is_option = |it: &&Arg<'_>| ["-H", "-L", "-P", "-E"].iter().any(|flag| it.is(flag));
        let is_path = |it: &&Arg<'_>| !it.text.starts_with(['-', '(', '!']);
        let words = self.arguments().iter().skip_while(is_option);
        let mut starts = words.take_while(is_path).peekable();
        if starts.peek().is_none() {
            surveyor.mention(&Arg::new(".", self.name_span()), changes);
        }
        starts.for_each(|start| surveyor.mention(start, changes));
        for pair in self.arguments().windows(2) {
            if pair[0].text.starts_with("-fprint") || pair[0].is("-fls") {
                surveyor.mention(&pair[1], true);
            }
            if ["-name", "-iname", "-path", "-ipath"].iter().any(|test| pair[0].is(test)) {
                surveyor.survey.searched_for.extend(pair[1].known().map(String::from));
            }
        }
    }
}

/// For words that no rule sorts: each that is no flag, and the value of each `--flag=value`.
fn mention_words(words: &[Arg<'_>], may_change: bool, surveyor: &mut Surveyor) {
    for word in words {
        match word.text.find('=') {
            _ if !word.text.starts_with('-') => mention_with_parts(word, may_change, surveyor),
            Some(at) => mention_with_parts(&word.after(at + 1), may_change, surveyor),
            None => {}
        }
    }
}

/// Also mentions the path in `of=path`, `@path` and `body=@path`.
fn mention_with_parts(word: &Arg<'_>, may_change: bool, surveyor: &mut Surveyor) {
    surveyor.mention(word, may_change);
    let value = word.text.find('=').map_or(0, |at| at + 1);
    let start = value + usize::from(word.text[value..].starts_with('@'));
    if start > 0 {
        surveyor.mention(&word.after(start), may_change);
    }
}
