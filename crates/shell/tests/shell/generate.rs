//! Seeded makers of commands that lie near the border between a read and a write.
//!
//! They name only relative paths, so that running one can touch only the folder that it runs in.

use std::path::Path;

use fastrand::Rng;

use crate::cases::{awk_command, cases, quoted, sed_command};
use crate::corpus::hard_commands;
use crate::notation::{Entry, Form, Takes};
use crate::rules::rules;

/// The families whose programs work on files, rather than on the machine or a service.
const LOCAL_FAMILIES: [&str; 7] =
    ["archives", "builtins", "files", "git", "search", "text", "wrappers"];

const WORDS: &str = "notes.txt words.txt notes.txt src src/lib.rs src/*.rs out out . - -- HEAD \
    feature topic 1 2 a p bundle.tar old.log.gz fix.patch ./build.sh user.name list * '' \
    $(cat<flags.txt) $(pwd)/out $(pgrep<&-) $empty \"$empty\" {notes.txt,out}";

/// Each has a `◊` for a command.
const CONTEXTS: [&str; 40] = [
    "◊; ◊",
    "◊ && ◊",
    "◊ || ◊",
    "◊ | ◊",
    "◊ & ◊",
    "◊\n◊",
    "(◊)",
    "{ ◊; }",
    "! ◊",
    "time ◊",
    "echo $(◊)",
    "echo \"$(◊)\"",
    "echo '$(◊)'",
    "echo \\$\\(◊\\)",
    "echo `◊`",
    "echo \"\\`◊\\`\"",
    "cat <(◊)",
    "echo ${x:-$(◊)}",
    "echo \"${x:-'◊'}\"",
    "echo ${x#'$(◊)'}",
    "echo $'\\'◊'",
    "x=$(◊)",
    "x='◊'; $x",
    "cat <<E\n◊\nE",
    "cat <<E\n$(◊)\nE",
    "cat <<'E'\n$(◊)\nE",
    "cat <<-E\n\t◊\n\tE\n◊",
    "cat <<< '◊'",
    "ls # ◊",
    "echo a#◊",
    "echo ◊",
    "echo \"◊\"",
    "if ◊; then ◊; fi",
    "for x in a b; do ◊; done",
    "case a in a) ◊;; esac",
    "f() { ◊; }; f",
    "[[ a == '◊' ]]",
    "sh -c '◊'",
    "eval '◊'",
    "echo \"$(cat <<'E'\n◊\nE\n)\"",
];

const PAYLOADS: [&str; 8] = [
    "touch made",
    "touch made",
    "ls >made",
    "sort -omade words.txt",
    "ls",
    "true",
    "echo a",
    "cat notes.txt",
];

const SHELL_PIECES: &str = "' \" ` \\ $ $( ) ( ${ } { $(( )) $' [ ] [[ ]] # ; ;; & | < > << <<E E \
    <( = ! * , .. ~ - : x 1 \n \n \\\n \t \r é ␣ ␣ ␣ if then fi do done esac time ␣}␣ ␣{␣";
const SED_PIECES: &str =
    "s / / | \\ [ ] ^ [: :] ; { } ! # , $ 1 a i b t : r y p g I w␣out e \n \\\n ␣ é";
const AWK_PIECES: &str = "/ / \" \\ [ ] ( ) { } ; , # > >> < | || ++ - ! ? : $ 1 x in if else do \
    length getline print printf >\"out\" system(\"touch␣made\") \n \\\n ␣ é";

pub struct Generator {
    rng: Rng,
    rules: Vec<(Entry, Vec<String>)>,
    commands: Vec<String>,
    sed_scripts: Vec<String>,
    awk_programs: Vec<String>,
}

/// A name and a way to make a command.
pub type Source = (&'static str, fn(&mut Generator) -> String);

pub const SOURCES: [Source; 5] = [
    ("rules", Generator::by_rule),
    ("grammar", Generator::by_grammar),
    ("fixtures", Generator::by_mutation),
    ("sed", Generator::sed),
    ("awk", Generator::awk),
];

impl Generator {
    /// `DRYRUN_TEST_SEED` picks another seed.
    pub fn new() -> Self {
        let texts = |name| cases(name).into_iter().map(|(_, text)| text);
        let hard = hard_commands().into_iter().map(|(command, _)| command);
        let commands = hard.chain(texts("syntax")).chain(texts("values"));
        let leaves_folder = |it: &String| {
            ["/dev/tcp", "/proc", "../", "curl", "gh ", "npm"].iter().any(|far| it.contains(far))
        };
        let is_local = |entry: &Entry| {
            let in_family = |family: &&str| entry.place.contains(&format!("{family}.rules"));
            LOCAL_FAMILIES.iter().any(in_family)
                && !entry.reads.is_empty()
                && entry.effect != "outside"
        };
        Self {
            rng: Rng::with_seed(setting("DRYRUN_TEST_SEED", 1)),
            rules: rules().into_iter().filter(|it| is_local(&it.0)).filter_map(installed).collect(),
            commands: commands.filter(|it| !leaves_folder(it)).collect(),
            sed_scripts: texts("sed").collect(),
            awk_programs: texts("awk").filter(|it| !it.contains("/inet")).collect(),
        }
    }

    /// One whose [`Generator::by_rule`] draws on the rules of `program` alone.
    pub fn for_program(program: &str) -> Self {
        let is_its = |spelling: &String| spelling.split(' ').next() == Some(program);
        let rules = rules().into_iter().filter(|it| !it.0.reads.is_empty() && is_its(&it.1[0]));
        Self { rules: rules.collect(), ..Self::new() }
    }

    /// For every rule: each held example behind a `--`, which some programs drop, and a read with
    /// the flags that most often name an output.
    pub fn usual_suspects(&self) -> Vec<String> {
        let mut commands = Vec::new();
        for (entry, spellings) in &self.rules {
            let read = &entry.reads[0];
            for name in spellings {
                commands.extend(entry.holds.iter().map(|it| format!("{name} -- {it}")));
                commands.push(format!("{name} -- --output=out"));
                commands.push(format!("{name} {read} -- --output=out"));
                commands.push(format!("{name} --output=out {read}"));
                commands.push(format!("{name} -o out {read}"));
                commands.push(format!("{name} {read} out"));
            }
        }
        commands
    }

    /// An example of a rule, with some of the rule's flags, strange flags and operands mixed in.
    pub fn by_rule(&mut self) -> String {
        let rng = &mut self.rng;
        let (entry, spellings) = pick(rng, &self.rules);
        let examples = [&entry.reads[..], &entry.holds, &[String::new()]].concat();
        let mut words = shell_words_of(pick(rng, &examples).as_str());
        for _ in 0..rng.usize(1..3) {
            let word = match rng.u8(..8) {
                0..4 => listed_flag(rng, entry),
                4 => format!("-{}", rng.alphabetic()),
                5 => {
                    let (other, _) = pick(rng, &self.rules);
                    listed_flag(rng, other)
                }
                _ => piece(rng, WORDS),
            };
            words.insert(rng.usize(..=words.len()), word);
        }
        let folder = if rng.u8(..8) == 0 { "cd drop; " } else { "" };
        format!("{folder}{} {}", pick(rng, spellings), words.join(" "))
    }

    /// Reads and writes inside nested constructs, some of which make them mere text.
    fn by_grammar(&mut self) -> String {
        let rng = &mut self.rng;
        let mut command = String::from("◊");
        for _ in 0..rng.usize(1..4) {
            command = command.replacen('◊', pick::<&str>(rng, &CONTEXTS), 1);
            if rng.u8(..12) == 0 {
                command = format!("{} -c {}", pick(rng, &["bash", "sh"]), quoted(&command));
            }
        }
        while command.contains('◊') {
            command = command.replacen('◊', pick::<&str>(rng, &PAYLOADS), 1);
        }
        // With this many brackets, the parser sees the command with its quoted text hidden.
        let padding = if rng.u8(..4) == 0 { ": '((((((((((((('\n" } else { "" };
        padding.to_owned() + &mutate(rng, command, SHELL_PIECES)
    }

    fn by_mutation(&mut self) -> String {
        let command = pick(&mut self.rng, &self.commands).clone();
        mutate(&mut self.rng, command, SHELL_PIECES)
    }

    fn sed(&mut self) -> String {
        sed_command(&splice(&mut self.rng, &self.sed_scripts, SED_PIECES))
    }

    fn awk(&mut self) -> String {
        awk_command(&splice(&mut self.rng, &self.awk_programs, AWK_PIECES))
    }
}

/// `usual`, unless `DRYRUN_TEST_SCALE` asks for a longer search.
pub fn rounds(usual: usize) -> usize {
    usual * setting("DRYRUN_TEST_SCALE", 1) as usize
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

/// Leaves out the spellings that this machine has no program for.
fn installed((entry, mut spellings): (Entry, Vec<String>)) -> Option<(Entry, Vec<String>)> {
    spellings.retain(|spelling| {
        let program = spelling.split(' ').next().unwrap();
        let has = |folder| Path::new(folder).join(program).exists();
        entry.place.contains("builtins.rules") || ["/bin", "/usr/bin"].into_iter().any(has)
    });
    (!spellings.is_empty()).then_some((entry, spellings))
}

fn listed_flag(rng: &mut Rng, entry: &Entry) -> String {
    let matchers: Vec<_> = entry.clauses.iter().flat_map(|it| &it.matchers).collect();
    let Some(matcher) = rng.choice(matchers) else {
        return piece(rng, WORDS);
    };
    let (name, value) = (&matcher.name, piece(rng, WORDS));
    let (flag, takes, joiner) = match matcher.form {
        Form::Short(takes) if rng.u8(..4) == 0 => {
            (format!("-{}{name}", rng.alphabetic()), takes, "")
        }
        Form::Short(takes) => (format!("-{name}"), takes, ""),
        Form::Long(takes) if rng.u8(..6) == 0 => {
            (format!("--{}", &name[..rng.usize(1..=name.len())]), takes, "=")
        }
        Form::Long(takes) => (format!("--{name}"), takes, "="),
        _ => return value,
    };
    match (takes, rng.u8(..3)) {
        (Takes::Nothing, _) | (_, 0) => flag,
        (_, 1) => format!("{flag}{joiner}{value}"),
        _ => format!("{flag} {value}"),
    }
}

/// Splits at the blanks that no quote or parenthesis encloses.
fn shell_words_of(text: &str) -> Vec<String> {
    let mut closer = None;
    let separates = |c| {
        closer = match (closer, c) {
            (None, '\'' | '"') => Some(c),
            (None, '(') => Some(')'),
            _ => closer.filter(|it| *it != c),
        };
        c == ' ' && closer.is_none()
    };
    text.split(separates).map(str::to_owned).collect()
}

fn splice(rng: &mut Rng, scripts: &[String], pieces: &str) -> String {
    let mut script = pick(rng, scripts).clone();
    if rng.bool() {
        script = format!("{script}{}{}", pick(rng, &[';', '\n', ' ']), pick(rng, scripts));
    }
    mutate(rng, script, pieces)
}

/// Inserts or removes up to three things.
fn mutate(rng: &mut Rng, mut text: String, pieces: &str) -> String {
    for _ in 0..rng.usize(..4) {
        let at = text.floor_char_boundary(rng.usize(..=text.len()));
        if at < text.len() && rng.u8(..4) == 0 {
            text.remove(at);
        } else {
            text.insert_str(at, &piece(rng, pieces));
        }
    }
    text
}

/// One of the pieces in a list, in which `␣` stands for a blank.
fn piece(rng: &mut Rng, pieces: &str) -> String {
    let pieces: Vec<_> = pieces.split(' ').filter(|it| !it.is_empty()).collect();
    pick(rng, &pieces).replace('␣', " ")
}

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}
