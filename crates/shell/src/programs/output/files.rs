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
        let are_files = self.operands.iter().all(|it| it.has_extension());
        let lists_operands = !self.operands.is_empty() && (are_files || self.is_given("-d"));
        (lists_operands && self.only("-1 -t -r -S -d -a -A")).then(|| self.names())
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
        let (_pattern, files) = self.operands.split_first()?;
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
            (is_one_file && with("-n")).then(|| Stream::led_by(NUMBERS, ':'))
        } else {
            (files.is_empty() && self.only(MATCHING)).then(|| input.in_lines())
        }
    }

    /// Each name starts with the operand that it was found under.
    fn files_under(&self, paths: &[&Arg<'_>]) -> Option<Stream> {
        let may_search_here = self.program() == Some("rg") || self.has(&["r", "R"]);
        let is_there = |path: &&Arg<'_>| path.spread != Spread::Split || !may_search_here;
        let are_led = paths.iter().any(is_there) && self.is_fully_listed();
        (are_led && self.only_listed(CHOOSING)).then(|| Stream::of_kind(NAMES))
    }
}
