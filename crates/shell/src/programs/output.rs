//! What a command prints, as far as that shows a substitution or a pipe to hold no flag.
//!
//! This is why `git show $(git rev-parse HEAD)` and `find . | xargs file` are reads, while
//! `sort $(cat list)` is not. Any flag that is not named here makes the output unknown.

use super::{Call, Stream};
use crate::arg::Arg;
use crate::arg::unknown::{self, ANY, NAMES, NUMBERS, PATH};
use crate::word_list;

/// Flags of `git log` that choose commits, and add nothing to what is printed of each.
const SELECTING: &str = "C no-pager n max-count skip all branches tags remotes reverse \
    first-parent merges no-merges max-parents grep author since until after before follow \
    diff-filter S G";

/// Flags of a search that leave each line as it is.
const MATCHING: &str = "-i -v -w -x -s -E -F -P -m -NUM";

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

    fn output_of(&self, program: &str, input: &Stream) -> Option<Stream> {
        let is_filter = self.operands.is_empty();
        let kind = match program {
            "echo" => return self.echoed(),
            "cat" if self.arguments().is_empty() && matches!(input, Stream::Text(_)) => {
                return Some(input.clone());
            }
            "head" | "tail" if is_filter && self.only("-n -NUM") => return Some(input.in_lines()),
            "sort" | "uniq" | "tac" if is_filter && self.only("-u -r -n -V -h -z") => {
                return Some(input.in_lines());
            }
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
            "awk" if self.prints_first_field() => input.first_field(' '),
            "date" => self.kind_of_date()?,
            "which" | "realpath" | "dirname" | "whoami" | "uname" if self.only("-s -m -r") => {
                self.names()
            }
            "find" if self.finds_only_paths() => NAMES,
            "ls" if self.only("-1 -t -r -S -d") && self.lists_its_operands() => self.names(),
            "jq" if self.only("-r") => {
                counts(self.operands.first()?.known()?).then_some(NUMBERS)?
            }
            "gh" => self.kind_of_github_field()?,
            "kubectl" if self.name() == "kubectl get" && self.asks_for_names() => NAMES,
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

    fn is_exactly(&self, command: &str) -> bool {
        let words = self.words.iter().map(Arg::known);
        words.eq(command.split(' ').map(Some))
    }

    fn is_given(&self, word: &str) -> bool {
        self.arguments().iter().any(|it| it.is(word))
    }

    fn kind_of_operands(&self) -> char {
        unknown::kind_of_all(self.operands.iter().map(|it| &*it.text))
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
        Some(match words.iter().any(Arg::is_many) {
            true => line.in_lines(),
            false => line,
        })
    }

    /// Of a folder, `ls` prints the bare names inside instead.
    fn lists_its_operands(&self) -> bool {
        let are_files = self.operands.iter().all(|it| is_like_file(it));
        !self.operands.is_empty() && (are_files || self.is_given("-d"))
    }

    fn asks_for_names(&self) -> bool {
        let format = self.values(&["o", "output"]).last();
        format.is_some_and(|format| format.is("name"))
    }

    fn asks_for_size_or_time(&self) -> bool {
        let Some((file, flags)) = self.arguments().split_last() else {
            return false;
        };
        let flags: Option<String> = flags.iter().map(Arg::known).collect();
        !file.may_be_flag() && matches!(flags.as_deref(), Some("-c%s" | "-c%Y"))
    }

    fn deletes_blanks(&self) -> bool {
        let is_blanks = |set: &Arg<'_>| [" ", "\\n", "[:space:]"].iter().any(|it| set.is(it));
        matches!(self.arguments(), [flag, set] if flag.is("-d") && is_blanks(set))
    }

    /// The `X` of `cut -dX -f1`.
    fn first_field_separator(&self) -> Option<char> {
        let is_plain =
            self.operands.is_empty() && self.options.len() == 2 && self.is_fully_listed();
        let separator = self.values(&["d"]).next()?.known()?.parse().ok()?;
        (is_plain && self.values(&["f"]).next()?.is("1")).then_some(separator)
    }

    fn prints_first_field(&self) -> bool {
        matches!(self.arguments(), [program] if program.text.replace(' ', "") == "{print$1}")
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

    fn finds_only_paths(&self) -> bool {
        let others = ["-printf", "-ls", "-files0-from", "-help", "--help"];
        let may_be_other = |word: &Arg<'_>| others.iter().any(|it| word.may_match(it));
        let mut flags = self.arguments().iter().filter(|it| it.may_be_flag());
        flags.all(|flag| is_like_file(flag) || !may_be_other(flag))
    }

    fn searched(&self, input: &Stream) -> Option<Stream> {
        let (_pattern, files) = self.operands.split_first()?;
        // In a folder, or in several files, each line starts with a file's name.
        let is_one_file = match files {
            [] => !matches!(input, Stream::Unfed),
            [file] => !file.is_many() && is_like_file(file),
            _ => false,
        };
        let with = |flag: &str| self.only(&format!("{MATCHING} {flag}"));
        if self.has(&["c"]) {
            (is_one_file && with("-c")).then(|| Stream::of_kind(NUMBERS))
        } else if self.has(&["l"]) {
            // Each name starts with the operand that it was found under.
            let chooses = "l r R i w E F s I include exclude exclude-dir g glob t type";
            let are_paths = !files.is_empty() && self.is_fully_listed();
            let mut names = self.options.iter().map(|option| option.name);
            (are_paths && names.all(|name| word_list::has(chooses, name)))
                .then(|| Stream::of_kind(NAMES))
        } else if self.has(&["n"]) {
            (is_one_file && with("-n")).then(|| Stream::led_by(NUMBERS, ':'))
        } else {
            (files.is_empty() && self.only(MATCHING)).then(|| input.in_lines())
        }
    }

    fn git_output(&self) -> Option<Stream> {
        let [subcommand] = self.subcommands[..] else {
            return None;
        };
        let prints_names = match &*self.words[subcommand].text {
            "log" => return self.commits(None),
            "rev-list" => return self.commits(Some("%H")),
            "rev-parse" => self.only("--short --verify --abbrev-ref --git-dir --quiet -q"),
            "describe" => self.only("--tags --always --long --abbrev=0"),
            "merge-base" | "symbolic-ref" | "hash-object" => self.only("--short --fork-point -q"),
            "branch" | "for-each-ref" => {
                let formats = ["--show-current", "--format=%(refname:short)"];
                self.only("--show-current --format=%(refname:short) --sort=-committerdate -a -r")
                    && formats.iter().any(|format| self.is_given(format))
            }
            "tag" => self.only("-l --list --sort=-creatordate --sort=-v:refname"),
            _ => false,
        };
        prints_names.then(|| Stream::of_kind(self.names()))
    }

    fn commits(&self, default_format: Option<&str>) -> Option<Stream> {
        let mut others = self.options.iter().filter(|it| !word_list::has(SELECTING, it.name));
        let format = match (others.next(), others.next()) {
            _ if self.doubt.is_some() => return None,
            (None, _) => default_format?,
            (Some(it), None) if it.is(&["count"]) && default_format.is_some() => {
                return Some(Stream::of_kind(NUMBERS));
            }
            (Some(it), None) if it.is(&["oneline"]) => "%h %s",
            (Some(it), None) if it.is(&["format", "pretty"]) => it.value.as_ref()?.known()?,
            _ => return None,
        };
        let mut fields = format.strip_prefix("format:").unwrap_or(format).split(' ');
        let is_on_one_line = |field| matches!(field, "%s" | "%an" | "%ae" | "%ad" | "%ar" | "%ci");
        match (fields.next()?, fields.clone().next()) {
            ("%H" | "%h", None) => Some(Stream::of_kind(NAMES)),
            ("%H" | "%h", _) if fields.all(is_on_one_line) => Some(Stream::led_by(NAMES, ' ')),
            _ => None,
        }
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

/// Whether a `jq` filter ends in `length`, with no other branch.
fn counts(filter: &str) -> bool {
    filter.rsplit('|').next().map(str::trim) == Some("length") && !filter.contains([',', '#'])
}

/// Whether it ends in an extension, as folders seldom do.
fn is_like_file(path: &Arg<'_>) -> bool {
    path.text.rsplit_once('.').is_some_and(|(stem, extension)| {
        !stem.is_empty()
            && !stem.ends_with('/')
            && !extension.is_empty()
            && extension.chars().all(|c| c.is_ascii_alphanumeric())
    })
}
