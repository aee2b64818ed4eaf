//! What the programs that list and search files print.

use crate::arg::unknown::{NAMES, NUMBERS};
use crate::arg::{Arg, Spread};
use crate::programs::{Call, Stream};

/// Flags of a search that leave each line as it is.
const MATCHING: &str = "-i -v -w -x -s -E -F -P -m -NUM";

/// Flags of a search for file names that only choose among them.
const CHOOSING: &str = "l files files-with-matches r R i w E F S s I u 0 null include exclude \
    exclude-dir g glob t type hidden no-ignore";

impl Call<'_> {
    /// Of a folder, `ls` prints the bare names inside instead of the operand.
    pub(super) fn listed(&self) -> Option<char> {
        let is_file = |it: &&Arg<'_>| it.spread != Spread::Split && it.has_extension();
        let are_files = self.operands.iter().all(is_file);
        let lists_operands = !self.operands.is_empty() && (are_files || self.is_given("-d"));
        (lists_operands && self.only("-1 -t -r -S -d -a -A")).then(|| self.names())
    }

    /// Whether it prints only paths from the current folder, without a `./` before them.
    pub fn lists_its_folder(&self) -> bool {
        let has_operands = |count| {
            self.operands.len() == count
                && !self.may_have_more_operands
                && !self.operands.iter().any(|it| it.is_many())
        };
        let lists = || self.has(&["l", "files-with-matches"]);
        match self.program() {
            Some("ls") => self.operands.is_empty() && self.only("-1 -t -r -S -a -A"),
            Some("rg") if self.has(&["files"]) => has_operands(0) && self.only_listed(CHOOSING),
            Some("rg" | "grep") => lists() && has_operands(1) && self.only_listed(CHOOSING),
            Some("fd" | "fdfind") => {
                (has_operands(0) || has_operands(1)) && self.only_listed("e t H I d E g 1 0")
            }
            _ => false,
        }
    }

    pub(super) fn finds_only_paths(&self) -> bool {
        let others = ["-printf", "-ls", "-files0-from", "-help", "--help"];
        let may_be_other = |word: &Arg<'_>| others.iter().any(|it| word.may_match(it));
        let mut flags = self.arguments().iter().filter(|it| it.may_be_flag());
        flags.all(|flag| (flag.has_extension() && !flag.may_be_anything()) || !may_be_other(flag))
    }

    pub(super) fn searched(&self, input: &Stream) -> Option<Stream> {
        if self.has(&["files"]) {
            return self.files_under(&self.operands);
        }
        let (pattern, files) = self.operands.split_first()?;
        if pattern.is_many() || self.may_have_more_operands || self.asks_for_context() {
            return None;
        }
        if files.is_empty() && self.program() == Some("rg") && !input.is_piped() {
            // It may search the current folder instead.
            return None;
        }
        // In a folder, or in several files, each line starts with a file's name.
        let is_one_file = match files {
            [] => !matches!(input, Stream::Unfed),
            [file] => !file.is_many() && file.has_extension(),
            _ => false,
        };
        let with = |flag: &str| self.only(&format!("{MATCHING} {flag}"));
        if self.has(&["c"]) {
            (is_one_file && with("-c")).then(|| Stream::of_kind(NUMBERS))
        } else if self.has(&["l", "files-with-matches"]) {
            self.files_under(files)
        } else if self.has(&["n"]) {
            // To `rg`, `-r` is what to print in the place of a match.
            let recursing = if self.program() == Some("rg") { "-n" } else { "-n -r -R" };
            let are_named = !files.is_empty() && files.iter().all(|it| it.known().is_some());
            if is_one_file && with("-n") {
                Some(Stream::led_by(NUMBERS, ':'))
            } else {
                // A line starts with its number, or with a name that starts with an operand.
                (are_named && with(recursing)).then(|| Stream::led_by(NAMES, ':'))
            }
        } else {
            (files.is_empty() && self.only(MATCHING)).then(|| input.in_lines())
        }
    }

    /// As `-2` does, though not `-m2`.
    fn asks_for_context(&self) -> bool {
        let flags = self.arguments().iter().filter_map(|it| it.text.strip_prefix('-'));
        let mut clusters =
            flags.filter(|it| !it.starts_with('-')).filter_map(|it| it.split('m').next());
        clusters.any(|letters| letters.contains(|c: char| c.is_ascii_digit()))
    }

    /// Each name starts with the operand that it was found under.
    fn files_under(&self, paths: &[&Arg<'_>]) -> Option<Stream> {
        let may_search_here = self.program() == Some("rg") || self.has(&["r", "R"]);
        let is_there = |path: &&Arg<'_>| path.spread != Spread::Split || !may_search_here;
        let are_led = paths.iter().any(is_there) && self.is_fully_listed();
        (are_led && self.only_listed(CHOOSING)).then(|| Stream::of_kind(NAMES))
    }
}
