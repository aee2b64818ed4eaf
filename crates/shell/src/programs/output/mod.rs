//! What a command prints, as far as that shows a substitution or a pipe to hold no flag.
//!
//! This is why `git show $(git rev-parse HEAD)` and `find . | xargs file` are reads, while
//! `sort $(cat list)` is not. Any flag that is not named here makes the output unknown.

mod files;
mod git;

use super::{Call, Stream};
use crate::arg::Arg;
use crate::arg::unknown::{self, ANY, NAMES, NUMBERS, PATH};
use crate::word_list;

/// Commands that print one absolute path.
const PRINT_A_PATH: [&str; 10] = [
    "git rev-parse --show-toplevel",
    "git rev-parse --absolute-git-dir",
    "go env GOMODCACHE",
    "go env GOPATH",
    "go env GOROOT",
    "npm root",
    "npm root -g",
    "npm prefix -g",
    "brew --prefix",
    "rustc --print sysroot",
];

impl Call<'_> {
    pub fn prints(&self, input: &Stream) -> Stream {
        if PRINT_A_PATH.iter().any(|command| self.is_exactly(command)) {
            return Stream::line(&PATH.to_string());
        }
        let printed = self.program().and_then(|it| self.output_of(it, input));
        printed.unwrap_or(Stream::Unknown)
    }

    /// What it prints if the command that it runs, any number of times, prints `inner`.
    pub fn passes_on(&self, inner: Stream) -> Stream {
        match self.program() {
            // Commands that run side by side may cut into each other's lines.
            Some("xargs") if self.only_listed_flags("0 r n I d") => inner.in_lines(),
            Some("find") if self.finds_only_paths() => inner.or(Stream::of_kind(NAMES)),
            _ => Stream::Unknown,
        }
    }

    fn output_of(&self, program: &str, input: &Stream) -> Option<Stream> {
        let is_filter = self.operands.is_empty() && !self.may_have_more_operands;
        let kind = match program {
            "echo" => return self.echoed(),
            "cat" if self.arguments().is_empty() && matches!(input, Stream::Text(_)) => {
                return Some(input.clone());
            }
            "head" | "tail" if is_filter && self.only("-n -NUM") => return Some(input.in_lines()),
            "sort" | "uniq" | "tac" if is_filter && self.only("-u -r -n -V -h -z") => {
                return Some(input.in_lines());
            }
            "sed" if self.picks_lines() => return Some(input.in_lines()),
            "xargs" if self.arguments().is_empty() => input.kind(),
            "grep" | "egrep" | "rg" => return self.searched(input),
            "git" => return self.git_output(),
            "wc" if !is_filter && self.only("-l -c -w -m") => {
                return Some(Stream::led_by(NUMBERS, ' '));
            }
            "wc" if self.only("-l -c -w -m") => NUMBERS,
            // Nothing at all counts as numbers too.
            "nproc" | "cd" | "true" if self.only("") => NUMBERS,
            "pgrep" if self.only("-f -x -n -o") => NUMBERS,
            "stat" if self.asks_for_size_or_time() => NUMBERS,
            "seq" if self.only("-w") => self.kind_of_operands(),
            "tr" if self.deletes_blanks() && input.kind() == NUMBERS => NUMBERS,
            "cut" => input.first_field(self.first_field_separator()?),
            "awk" if self.prints_line_numbers() => NUMBERS,
            "awk" => input.first_field(self.separator_of_printed_field()?),
            "date" => self.kind_of_date()?,
            "which" | "realpath" | "dirname" | "whoami" | "uname" if self.only("-s -m -r") => {
                self.names()
            }
            "readlink" if self.is_given("-f") && self.only("-f") => NAMES,
            "command" if self.only("-v") => self.names(),
            "go" if self.asks_for_folders() => NAMES,
            "find" if self.finds_only_paths() => NAMES,
            "ls" => self.listed()?,
            "jq" if self.only("-r") => {
                counts(self.operands.first()?.known()?).then_some(NUMBERS)?
            }
            "gh" => self.kind_of_github_field()?,
            "kubectl" if self.name() == "kubectl get" && self.asks_for_names() => NAMES,
            "kubectl" if self.name() == "kubectl get" && self.only_listed("n l A no-headers") => {
                return Some(Stream::led_by(NAMES, ' '));
            }
            "docker" if self.name() == "docker ps" && self.only("-q -a") && self.is_quiet() => {
                NAMES
            }
            "du" if self.only("-s -k -m -b") => return Some(Stream::led_by(NUMBERS, '\t')),
            "lsof" if self.has(&["t"]) && self.only_listed("t i n P s") => NUMBERS,
            _ => return None,
        };
        Some(Stream::of_kind(kind))
    }

    /// Whether each word that could be a flag is one of `allowed`, or a cluster of them.
    fn only(&self, allowed: &str) -> bool {
        let is_listed = |flag: &str| word_list::has(allowed, flag);
        let is_in_cluster = |letter: char| match letter {
            '0'..='9' if is_listed("-NUM") => true,
            _ => is_listed(&format!("-{letter}")),
        };
        let is_allowed =
            |it: &str| is_listed(it) || it.len() > 1 && it[1..].chars().all(is_in_cluster);
        let mut flags = self.arguments().iter().filter(|it| it.may_be_flag());
        flags.all(|flag| flag.known().is_some_and(is_allowed))
    }

    /// Whether its rule lists each flag, by one of these `names`.
    fn only_listed(&self, names: &str) -> bool {
        self.only_listed_flags(names) && self.operands.iter().all(|it| !it.may_be_flag())
    }

    /// The same, where the operands are another command's.
    fn only_listed_flags(&self, names: &str) -> bool {
        self.doubt.is_none()
            && self.unlisted.is_empty()
            && self.options.iter().all(|option| word_list::has(names, option.name))
    }

    fn is_exactly(&self, command: &str) -> bool {
        let words = self.words.iter().map(Arg::known);
        words.eq(command.split(' ').map(Some))
    }

    fn is_given(&self, word: &str) -> bool {
        self.arguments().iter().any(|it| it.is(word))
    }

    fn kind_of_operands(&self) -> char {
        unknown::kind_of_all(self.operands.iter().map(|it| it.as_value()))
    }

    /// Names, among which may be the operands themselves.
    fn names(&self) -> char {
        unknown::wider(self.kind_of_operands(), NAMES)
    }

    fn echoed(&self) -> Option<Stream> {
        let words = self.arguments();
        let may_be_option = |word: &Arg<'_>| {
            word.may_be_flag() && ["-n*", "-e*", "-E*"].iter().any(|it| word.may_match(it))
        };
        // Some shells decode backslashes unasked.
        if words.first().is_some_and(may_be_option) || words.iter().any(|it| it.text.contains('\\'))
        {
            return None;
        }
        let values: Vec<_> = words.iter().map(Arg::as_value).collect();
        let line = Stream::line(&values.join(" "));
        Some(if words.iter().any(Arg::is_many) { line.in_lines() } else { line })
    }

    fn asks_for_names(&self) -> bool {
        let formats =
            ["name", "jsonpath={.items[0].metadata.name}", "jsonpath={.items[*].metadata.name}"];
        let format = self.values(&["o", "output"]).last();
        format.is_some_and(|format| formats.iter().any(|it| format.is(it)))
    }

    fn is_quiet(&self) -> bool {
        self.arguments().iter().any(|it| it.text.starts_with('-') && it.text.contains('q'))
    }

    fn asks_for_folders(&self) -> bool {
        let format = self.values(&["f"]).last();
        self.only_listed("m f") && format.is_some_and(|format| format.is("{{.Dir}}"))
    }

    fn asks_for_size_or_time(&self) -> bool {
        let is_one_of =
            |word: &Arg<'_>, texts| word.known().is_some_and(|it| word_list::has(texts, it));
        match self.arguments() {
            [flag, _] if is_one_of(flag, "-f%z -f%m") => true,
            [.., file] if file.may_be_flag() => false,
            [flag, _] => is_one_of(flag, "-c%s -c%Y"),
            [flag, format, _] => flag.is("-c") && is_one_of(format, "%s %Y"),
            _ => false,
        }
    }

    fn deletes_blanks(&self) -> bool {
        let is_blanks = |set: &Arg<'_>| [" ", "\\n", "[:space:]"].iter().any(|it| set.is(it));
        matches!(self.arguments(), [flag, set] if flag.is("-d") && is_blanks(set))
    }

    /// The `X` of `cut -dX -f1`.
    fn first_field_separator(&self) -> Option<char> {
        let separator = match (self.options.len(), self.values(&["d"]).next()) {
            (1, None) => '\t',
            (2, Some(delimiter)) => delimiter.known()?.parse().ok()?,
            _ => return None,
        };
        let is_plain = self.operands.is_empty() && self.is_fully_listed();
        (is_plain && self.values(&["f"]).next()?.is("1")).then_some(separator)
    }

    /// As in `sed -n 1,20p`.
    fn picks_lines(&self) -> bool {
        let is_range = |it: &str| it.chars().all(|c| c.is_ascii_digit() || c == ',');
        matches!(self.arguments(), [flag, script]
            if flag.is("-n") && script.text.strip_suffix('p').is_some_and(is_range))
    }

    /// The `X` of `awk -FX '{print $1}'`, or a blank.
    fn separator_of_printed_field(&self) -> Option<char> {
        let separator = match &self.options[..] {
            [] => ' ',
            [only] if only.is(&["F"]) && only.value.as_ref()?.is(":") => ':',
            _ => return None,
        };
        matches!(self.operands[..], [program] if program.text.replace(' ', "") == "{print$1}")
            .then_some(separator)
    }

    /// As in `awk '/pattern/ {print NR}' file`.
    fn prints_line_numbers(&self) -> bool {
        let Some((program, files)) = self.arguments().split_first() else {
            return false;
        };
        // An operand can assign to `ORS`.
        let is_file = |it: &Arg<'_>| it.known().is_some_and(|it| !it.contains('='));
        let prints =
            |action: &str| matches!(&*action.replace(' ', ""), "{printNR}" | "{printNR;exit}");
        let rule = program.known().and_then(|it| it.strip_prefix('/')?.split_once('/'));
        rule.is_some_and(|(_, action)| prints(action)) && files.iter().all(is_file)
    }

    fn kind_of_date(&self) -> Option<char> {
        let format = self.operands.first()?.known()?.strip_prefix('+')?;
        let mut conversions = format.split('%');
        let mut example = conversions.next()?.to_owned();
        for conversion in conversions {
            example.push_str(match conversion.chars().next()? {
                's' | 'Y' | 'y' | 'm' | 'd' | 'H' | 'M' | 'S' | 'j' | 'u' => "1",
                'F' | 'T' => "1-1",
                _ => return None,
            });
            example.push_str(&conversion[1..]);
        }
        Some(unknown::kind_of(&example))
    }

    /// What `gh … --jq .field` prints, for the fields whose form GitHub fixes.
    fn kind_of_github_field(&self) -> Option<char> {
        let filter = self.values(&["q", "jq"]).last()?.known()?;
        let is_path = filter.chars().all(|c| c.is_ascii_alphanumeric() || "._[]".contains(c));
        Some(match filter.rsplit('.').next()? {
            _ if self.has(&["i", "include", "verbose"]) => ANY,
            _ if counts(filter) => NUMBERS,
            "number" | "databaseId" if is_path => NUMBERS,
            "id" | "sha" | "oid" | "headRefOid" | "nameWithOwner" | "login" if is_path => NAMES,
            _ => ANY,
        })
    }
}

/// Whether a `jq` filter ends in `length`, with no other branch and no definition.
fn counts(filter: &str) -> bool {
    filter.rsplit('|').next().map(str::trim) == Some("length") && !filter.contains([',', '#', ';'])
}
