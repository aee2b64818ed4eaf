//! What the first part of a command leaves in its shell, and how another shell gets that.

use super::Step;
use crate::syntax::{AssignedValue, Assignment, Command, CommandKind, Connector, List, Part, Word};

/// These set something that lasts, and mean the same when they are run again.
const REPEATABLE: [&str; 5] = ["export", "set", "shopt", "umask", "unset"];
/// These set the variables that they name.
const SETTERS: [&str; 8] =
    ["declare", "getopts", "let", "mapfile", "read", "readarray", "readonly", "typeset"];
/// There is no telling what these leave.
const UNKNOWABLE: [&str; 6] = [".", "alias", "eval", "exec", "nvm", "source"];

/// What goes ahead of the rest of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Preparation {
    /// A command of the first part.
    Repeat(String),
    /// The value of a variable. Only a temporary file's name is carried: any other may be a secret.
    Carry(String),
}

/// The rest needs something that `step` leaves.
pub(super) struct Unsound {
    pub step: usize,
    /// Whether every way to the rest leads through that step.
    pub has_run: bool,
    pub why: String,
}

/// What `rest` needs, which starts with the last of `steps`.
pub(super) fn preparations(
    source: &str,
    steps: &[Step],
    rest: &str,
) -> Result<Vec<Preparation>, Unsound> {
    let (mut found, mut users) = (Vec::new(), rest.to_owned());
    // Whether the shell cannot have reached the rest without the step at hand.
    let mut is_on_the_way = true;
    let mut has_moved_since = false;
    for (step, pair) in steps.windows(2).enumerate().rev() {
        let (Step { pipeline, connector, chain }, next) = (&pair[0], &pair[1]);
        is_on_the_way &= next.connector == Some(Connector::And);
        let has_run = connector.is_none() || (is_on_the_way && *connector == Some(Connector::And));
        // The parts of a pipe have shells of their own.
        let ([command], false) = (&pipeline.commands[..], chain.background) else { continue };
        let Some(what) = needed(command, &users) else {
            has_moved_since |= moves(command);
            continue;
        };
        let preparation = prepare(source, command, has_moved_since).filter(|_| has_run);
        let why = format!("what changes the outside needs {what} from its first part");
        let preparation = preparation.ok_or(Unsound { step, has_run, why })?;
        if let Preparation::Repeat(text) = &preparation {
            users += &format!(" {text}");
        }
        found.insert(0, preparation);
    }
    Ok(found)
}

/// Whether `step` only sets variables, of which `text` may use one.
pub(super) fn sets_any_of(step: &Step, text: &str) -> bool {
    step.pipeline.commands.iter().any(|command| match &command.kind {
        CommandKind::Simple { assignments, words } if words.is_empty() => {
            assignments.iter().any(|it| has_name(text, it.name.text))
        }
        CommandKind::Simple { words, .. } => program(words).is_some_and(|it| it == "export"),
        _ => false,
    })
}

/// What `command` leaves in its shell that the text `users` may depend on.
fn needed(command: &Command, users: &str) -> Option<String> {
    let named = |name: &str| has_name(users, name).then(|| format!("`{name}`"));
    let in_list = |list: &List| {
        let pipelines = list.iter().flat_map(super::steps_of).map(|step| step.pipeline);
        pipelines.flat_map(|it| &it.commands).find_map(|it| needed(it, users))
    };
    match &command.kind {
        CommandKind::Simple { assignments, words } => match program(words) {
            _ if words.is_empty() => assignments.iter().find_map(|it| {
                // The environment may have it, and then every program gets the new value.
                let may_be_exported =
                    is_plain_assignment(it) && !it.name.text.contains(char::is_lowercase);
                named(it.name.text)
                    .or_else(|| may_be_exported.then(|| format!("`{}`", it.name.text)))
            }),
            Some(name) if REPEATABLE.contains(&&*name) || UNKNOWABLE.contains(&&*name) => {
                Some(format!("the `{name}`"))
            }
            Some(name)
                if SETTERS.contains(&&*name) || (name == "printf" && has_word(words, "-v")) =>
            {
                let names = words[1..].iter().filter_map(leading_text);
                names.filter_map(|it| named(it.split(['=', '+']).next()?)).next()
            }
            _ => None,
        },
        CommandKind::Function { name, .. } => named(name.text),
        CommandKind::For { variable, body, .. } => named(variable.text).or_else(|| in_list(body)),
        CommandKind::Group(body) | CommandKind::ArithmeticFor { body, .. } => in_list(body),
        CommandKind::While { condition, body, .. } => in_list(condition).or_else(|| in_list(body)),
        CommandKind::If { branches, otherwise } => branches
            .iter()
            .flat_map(|(test, body)| [test, body])
            .chain([otherwise])
            .find_map(in_list),
        CommandKind::Case { arms, .. } => arms.iter().find_map(|(_, body)| in_list(body)),
        CommandKind::Arithmetic(word) => {
            let texts = word.parts.iter().filter_map(text_of);
            texts.flat_map(|it| it.split(|c| !is_in_name(c))).find_map(named)
        }
        CommandKind::Subshell(_) | CommandKind::Test { .. } => None,
    }
}

/// How a new shell gets what `command` leaves, if it can.
fn prepare(source: &str, command: &Command, has_moved_since: bool) -> Option<Preparation> {
    let CommandKind::Simple { assignments, words } = &command.kind else { return None };
    let text = match (&assignments[..], &words[..]) {
        ([one], []) if is_temporary_file(one) => {
            return Some(Preparation::Carry(one.name.text.into()));
        }
        ([first, ..], []) if assignments.iter().all(is_plain_assignment) => {
            let AssignedValue::Scalar(last) = &assignments.last()?.value else { return None };
            &source[first.name.span.start..last.span.end]
        }
        ([], [first, .., last]) if words.iter().all(is_plain) => {
            let (name, script) = (first.literal()?, &source[last.span.range()]);
            let is_found = !has_moved_since || script.starts_with(['/', '~']);
            let sources_settings =
                ["source", "."].contains(&&*name) && is_found && only_sets(script);
            (REPEATABLE.contains(&&*name) || sources_settings)
                .then(|| &source[first.span.start..last.span.end])?
        }
        _ => return None,
    };
    Some(Preparation::Repeat(text.into()))
}

/// Whether a script is named as one that only sets variables, and so may run twice.
fn only_sets(script: &str) -> bool {
    let name = script.trim_matches(['"', '\'']).rsplit('/').next().unwrap_or_default();
    name == "activate" || name.split('.').any(|part| part == "env")
}

fn is_temporary_file(assignment: &Assignment) -> bool {
    let AssignedValue::Scalar(value) = &assignment.value else { return false };
    let mut parts = value.parts.iter().filter(|part| text_of(part) != Some(""));
    let (Some(Part::Substitution { body, .. }), None) = (parts.next(), parts.next()) else {
        return false;
    };
    let [chain] = &body[..] else { return false };
    matches!(&chain.first.commands[..], [Command { kind: CommandKind::Simple { words, .. }, .. }]
        if chain.rest.is_empty() && program(words).as_deref() == Some("mktemp"))
}

fn is_plain_assignment(assignment: &Assignment) -> bool {
    matches!(&assignment.value, AssignedValue::Scalar(value) if is_plain(value))
}

/// Whether `word` is the same in another shell, at another time.
fn is_plain(word: &Word) -> bool {
    word.parts.iter().all(|part| match part {
        Part::Text { .. } | Part::Tilde(_) => true,
        Part::Variable { name, .. } => {
            name.starts_with(is_in_name) && !["PWD", "OLDPWD", "RANDOM", "SECONDS"].contains(name)
        }
        _ => false,
    })
}

fn moves(command: &Command) -> bool {
    match &command.kind {
        CommandKind::Simple { words, .. } => {
            program(words).is_some_and(|it| ["cd", "pushd", "popd"].contains(&&*it))
        }
        kind => !matches!(kind, CommandKind::Subshell(_) | CommandKind::Test { .. }),
    }
}

fn program(words: &[Word]) -> Option<String> {
    words.first()?.literal()
}

fn has_word(words: &[Word], word: &str) -> bool {
    words.iter().any(|it| it.literal().as_deref() == Some(word))
}

fn leading_text<'w>(word: &'w Word) -> Option<&'w str> {
    text_of(word.parts.first()?)
}

fn text_of<'p>(part: &'p Part) -> Option<&'p str> {
    if let Part::Text { text, .. } = part { Some(text) } else { None }
}

fn has_name(text: &str, name: &str) -> bool {
    !name.is_empty() && text.split(|c| !is_in_name(c)).any(|it| it == name)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
