//! What a command prints, as far as that shows a substitution or a pipe to hold no flag.
//!
//! This is why `git show $(git rev-parse HEAD)` and `find . | xargs file` are reads, while
//! `sort $(cat list)` is not.

use super::Call;
use crate::arg::Arg;
use crate::arg::unknown::{self, ANY, HERE, NAMES, NUMBERS};

/// Text on its way between commands. It may hold [`unknown`] marks.
#[derive(Clone, Debug, Default)]
pub(crate) enum Stream {
    /// Nothing feeds it: it is whatever the shell was started with.
    #[default]
    Unfed,
    Unknown,
    /// Exactly this.
    Text(String),
    /// Any number of lines, each like this.
    Lines(String),
}

impl Stream {
    /// What is printed by two commands, of which either may not run.
    pub fn or(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            _ => Self::of_kind(self.kind().min(other.kind())),
        }
    }

    /// The same text for a reader that gets some of its lines.
    pub fn in_lines(&self) -> Self {
        match self {
            Self::Lines(_) => self.clone(),
            _ => Self::of_kind(self.kind()),
        }
    }

    /// The value of a substitution that prints this.
    pub fn into_value(self) -> String {
        match self {
            Self::Text(text) => text.trim_end_matches('\n').to_owned(),
            _ => self.kind().to_string(),
        }
    }

    /// What `read` gives to `count` variables.
    pub fn fields(&self, count: usize) -> Vec<String> {
        let mut kinds = vec![self.kind(); count];
        if let (Some(first), [kind, _, ..]) = (self.first_field(' '), &mut kinds[..]) {
            *kind = first;
        }
        kinds.into_iter().map(String::from).collect()
    }

    /// The kind of every word in it.
    pub fn kind(&self) -> char {
        match self {
            Self::Text(text) | Self::Lines(text) => unknown::kind_of(text),
            Self::Unfed | Self::Unknown => ANY,
        }
    }

    fn of_kind(kind: char) -> Self {
        match kind {
            ANY => Self::Unknown,
            _ => Self::Lines(kind.into()),
        }
    }

    /// Lines that start with something of this kind, and go on with anything after `separator`.
    fn led_by(kind: char, separator: char) -> Self {
        Self::Lines(String::from_iter([kind, separator, ANY]))
    }

    fn first_field(&self, separator: char) -> Option<char> {
        let Self::Lines(line) = self else { return None };
        line.split(separator).next().map(unknown::kind_of)
    }
}

impl Call<'_> {
    pub fn prints(&self, input: &Stream) -> Stream {
        let printed = self.program().and_then(|it| self.known_output(it, input));
        printed.unwrap_or(Stream::Unknown)
    }

    fn known_output(&self, program: &str, input: &Stream) -> Option<Stream> {
        let numbers = || Stream::of_kind(NUMBERS);
        let names = || Stream::of_kind(NAMES);
        let operands = &self.operands[..];
        match program {
            "echo" => self.echoed(),
            "cat" if self.arguments().is_empty() && matches!(input, Stream::Text(_)) => {
                Some(input.clone())
            }
            "cd" if !self.arguments().iter().any(Arg::may_be_flag) => Some(numbers()),
            "true" | ":" => Some(numbers()),
            "pwd" if self.only("-P -L") => Some(Stream::Text(format!("{HERE}\n"))),
            "nproc" | "seq" | "pgrep" if self.only("-f -x -n -o -w") && !self.has_dots() => {
                Some(numbers())
            }
            "which" | "realpath" | "whoami" | "hostname" | "uname" if self.only("-s -m -r") => {
                Some(names())
            }
            "dirname" if self.only("") => Some(names()),
            "date" => self.dated(),
            "wc" if self.only("-l -c -w -m") => match operands {
                [] => Some(numbers()),
                _ => Some(Stream::led_by(NUMBERS, ' ')),
            },
            "head" | "tail" if self.only("-n -NUM") && self.options_are_lines() => {
                Some(input.in_lines())
            }
            "sort" | "uniq" | "tac" if operands.is_empty() && self.only("-u -r -n -V -h -z") => {
                Some(input.in_lines())
            }
            "tr" if matches!(self.arguments(), [d, set] if d.is("-d") && is_blanks(set)) => {
                (input.kind() == NUMBERS).then(numbers)
            }
            "cut" => self.first_field_cut(input),
            "awk" if matches!(self.arguments(), [it] if prints_first_field(it)) => {
                input.first_field(' ').map(Stream::of_kind)
            }
            "grep" | "egrep" | "rg" => self.searched(input),
            "find" => {
                let prints_more = |it: &Arg<'_>| {
                    ["-printf", "-ls", "-files0-from", "-help", "--help"]
                        .iter()
                        .any(|flag| it.may_match(flag) && it.may_be_flag())
                };
                (!self.arguments().iter().any(prints_more)).then(names)
            }
            "ls" if self.only("-1 -t -r -S -d") && self.lists_paths() => Some(names()),
            "git" => self.git_output(),
            "gh" | "jq" => self.queried(program),
            "go" if self.name() == "go env" && self.only("") => {
                let is_path = |it: &&Arg<'_>| {
                    ["GOPATH", "GOROOT", "GOMODCACHE", "GOCACHE"]
                        .iter()
                        .any(|name| it.is(name))
                };
                (operands.len() == 1 && operands.iter().all(is_path)).then(names)
            }
            "npm" | "brew" | "rustc" => {
                let asks = |words: &[&str]| {
                    self.words[1..]
                        .iter()
                        .map(|it| &*it.text)
                        .eq(words.iter().copied())
                };
                (asks(&["root"])
                    || asks(&["root", "-g"])
                    || asks(&["--prefix"])
                    || asks(&["--print", "sysroot"]))
                .then(names)
            }
            _ => None,
        }
    }

    /// Whether each word that could be a flag is one of `allowed`, or a cluster of them.
    fn only(&self, allowed: &str) -> bool {
        let is_listed = |flag: &str| allowed.split(' ').any(|it| it == flag);
        let is_allowed = |text: &str| {
            is_listed(text)
                || text.len() > 1
                    && text[1..].chars().all(|letter| match letter {
                        '0'..='9' if is_listed("-NUM") => true,
                        _ => is_listed(&format!("-{letter}")),
                    })
        };
        let mut flags = self.arguments().iter().filter(|it| it.may_be_flag());
        flags.all(|flag| flag.known().is_some_and(is_allowed))
    }

    fn has_dots(&self) -> bool {
        self.program() == Some("seq")
            && self
                .operands
                .iter()
                .any(|it| unknown::kind_of(&it.text) != NUMBERS)
    }

    /// Whether `head` or `tail` is given counts and no files.
    fn options_are_lines(&self) -> bool {
        self.operands.is_empty()
    }

    fn echoed(&self) -> Option<Stream> {
        let words = self.arguments();
        let is_plain = |it: &Arg<'_>| !it.is_many() && !it.text.contains('\\');
        let may_be_option = words.first().is_some_and(|it| {
            it.may_be_flag() && ["-n*", "-e*", "-E*"].iter().any(|flag| it.may_match(flag))
        });
        if may_be_option || words.iter().any(|it| it.text.contains('\\')) {
            return None;
        }
        let values: Vec<_> = words.iter().map(Arg::as_value).collect();
        let text = values.join(" ") + "\n";
        Some(match words.iter().all(is_plain) {
            true => Stream::Text(text),
            false => Stream::of_kind(unknown::kind_of(&text)),
        })
    }

    fn dated(&self) -> Option<Stream> {
        let format = self.operands.first()?.known()?.strip_prefix('+')?;
        let mut conversions = format.split('%');
        let mut shape = conversions.next()?.to_owned();
        for conversion in conversions {
            match conversion.chars().next()? {
                's' | 'Y' | 'y' | 'm' | 'd' | 'H' | 'M' | 'S' | 'j' | 'u' => shape.push('0'),
                'F' | 'T' => shape.push('x'),
                _ => return None,
            }
            shape.push_str(&conversion[1..]);
        }
        // A date is one word, so it cannot shift the words after it.
        match unknown::kind_of(&shape) {
            ANY => None,
            kind => Some(Stream::of_kind(kind)),
        }
    }

    fn first_field_cut(&self, input: &Stream) -> Option<Stream> {
        let [delimiter, field] =
            [["d"], ["f"]].map(|name| self.values(&name).last().and_then(Arg::known));
        let separator = delimiter?.parse().ok()?;
        let is_plain = field == Some("1")
            && self.operands.is_empty()
            && self.options.len() == 2
            && self.is_fully_listed();
        input
            .first_field(separator)
            .filter(|_| is_plain)
            .map(Stream::of_kind)
    }

    fn searched(&self, input: &Stream) -> Option<Stream> {
        let (_pattern, files) = self.operands.split_first()?;
        let is_one_file = match files {
            [] => !matches!(input, Stream::Unfed),
            [file] => !file.is_many(),
            _ => false,
        };
        let with = |flags: &str| self.only(&format!("{flags} -i -v -w -x -s -E -F -P -m -NUM"));
        if self.has(&["c"]) && is_one_file && with("-c") {
            Some(Stream::of_kind(NUMBERS))
        } else if self.has(&["n"]) && is_one_file && with("-n") {
            Some(Stream::led_by(NUMBERS, ':'))
        } else if self.has(&["l"]) && !files.is_empty() {
            // Each name starts with the operand that it was found under.
            let shows_names = |it: &super::Opt<'_>| {
                it.is(&[
                    "l",
                    "r",
                    "R",
                    "i",
                    "w",
                    "E",
                    "F",
                    "s",
                    "I",
                    "include",
                    "exclude",
                    "exclude-dir",
                    "g",
                    "glob",
                    "t",
                    "type",
                ])
            };
            (self.options.iter().all(shows_names) && self.is_fully_listed())
                .then(|| Stream::of_kind(NAMES))
        } else {
            (files.is_empty() && with("")).then(|| input.in_lines())
        }
    }

    /// Whether `ls` prints its operands, rather than the bare names inside folders.
    fn lists_paths(&self) -> bool {
        !self.operands.is_empty()
            && self
                .arguments()
                .iter()
                .any(|it| it.may_be_flag() && it.text.contains('d'))
    }

    fn git_output(&self) -> Option<Stream> {
        let [subcommand] = self.subcommands[..] else {
            return None;
        };
        let names = Stream::of_kind(NAMES);
        match &*self.words[subcommand].text {
            "rev-parse" if matches!(self.arguments(), [it] if it.is("--show-toplevel")) => {
                Some(Stream::Text(format!("/{NAMES}\n")))
            }
            "rev-parse" => self.only("--short --verify --abbrev-ref --symbolic-full-name --git-dir --git-common-dir -q --quiet").then_some(names),
            "merge-base" | "symbolic-ref" | "hash-object" => Some(names),
            "describe" => self.only("--tags --always --long --abbrev=0").then_some(names),
            "branch" if self.has(&["show-current"]) => Some(names),
            "rev-list" | "log" => self.git_log_output(&self.words[subcommand].text),
            _ => None,
        }
    }

    fn git_log_output(&self, subcommand: &str) -> Option<Stream> {
        const SELECTING: &str = "n max-count skip all branches tags remotes reverse first-parent \
            merges no-merges max-parents grep author since until after before follow diff-filter S G \
            C no-pager";
        const FORMATTING: [&str; 4] = ["format", "pretty", "oneline", "count"];
        let selects = |name: &str| SELECTING.split_ascii_whitespace().any(|it| it == name);
        let mut formats = self.options.iter().filter(|it| !selects(it.name));
        let (format, None, None) = (formats.next(), formats.next(), self.doubt) else {
            return None;
        };
        let Some(format) = format else {
            return (subcommand == "rev-list").then(|| Stream::of_kind(NAMES));
        };
        if !format.is(&FORMATTING) {
            return None;
        }
        let text = match (format.name, &format.value) {
            ("count", _) if subcommand == "rev-list" => return Some(Stream::of_kind(NUMBERS)),
            ("oneline", _) => "%h %s",
            (_, value) => value.as_ref()?.known()?,
        };
        match text
            .trim_start_matches("tformat:")
            .trim_start_matches("format:")
        {
            "%H" | "%h" => Some(Stream::of_kind(NAMES)),
            "%H %s" | "%h %s" => Some(Stream::led_by(NAMES, ' ')),
            _ => None,
        }
    }

    /// A `jq` filter that picks a count, or a field of GitHub's that is a number or a name.
    fn queried(&self, program: &str) -> Option<Stream> {
        let filter = match program {
            "gh" => self.values(&["q", "jq"]).last()?,
            _ => self.operands.first().filter(|_| self.only("-r"))?,
        };
        let last_step = filter.known()?.rsplit('|').next()?.trim();
        if last_step == "length" && !filter.text.contains([',', '#', '/']) {
            return Some(Stream::of_kind(NUMBERS));
        }
        let is_path = filter
            .text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._[]".contains(c));
        if program != "gh" || !is_path || self.has(&["i", "include", "verbose"]) {
            return None;
        }
        match last_step.rsplit('.').next()? {
            "number" | "databaseId" => Some(Stream::of_kind(NUMBERS)),
            "id" | "sha" | "oid" | "headRefOid" | "headSha" | "nameWithOwner" | "login" => {
                Some(Stream::of_kind(NAMES))
            }
            _ => None,
        }
    }
}

fn is_blanks(set: &Arg<'_>) -> bool {
    [" ", "\\n", " \\n", "[:space:]"]
        .iter()
        .any(|it| set.is(it))
}

fn prints_first_field(program: &Arg<'_>) -> bool {
    program
        .text
        .chars()
        .filter(|c| *c != ' ')
        .eq("{print$1}".chars())
}
