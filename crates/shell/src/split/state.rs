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
    /// The value that a variable has at the gate.
    Carry { name: String, is_exported: bool },
}

/// Something that a command leaves in its shell.
enum State {
    /// A variable with one value.
    Scalar { name: String, is_exported: bool },
    /// Anything else, in words.
    Other(String),
}

/// A step that leaves something which the rest needs.
struct Need {
    step: usize,
    /// Whether every way to the rest leads through it.
    has_run: bool,
    /// Its text, if running that again gives the same.
    repeat: Option<String>,
    states: Vec<State>,
}

/// What `rest` needs, which starts with the last of `steps`, or why it cannot have that.
pub(super) fn preparations(
    source: &str,
    steps: &[Step],
    rest: &str,
) -> Result<Vec<Preparation>, String> {
    let (mut found, needs) = (Vec::new(), needs(source, steps, rest));
    for (at, Need { repeat, states, .. }) in needs.iter().enumerate().rev() {
        found.extend(repeat.clone().map(Preparation::Repeat));
        for state in states.iter().filter(|_| repeat.is_none()) {
            let unsound =
                |what| format!("what changes the outside needs {what} from its first part");
            let (name, is_exported) = match state {
                State::Scalar { name, is_exported } => (name, *is_exported),
                State::Other(what) => return Err(unsound(what.clone())),
            };
            // The gate has only its last value.
            let mut later = needs[..at].iter().rev();
            let sets_it =
                |it: &State| matches!(it, State::Scalar { name: other, .. } if other == name);
            if later.any(|it| it.repeat.as_ref().is_some_and(|it| uses(it, name)))
                && later.any(|it| it.states.iter().any(sets_it))
            {
                return Err(unsound(format!("an earlier value of `{name}`")));
            }
            found.push(Preparation::Carry { name: name.clone(), is_exported });
        }
    }
    Ok(found)
}

/// The last step that `rest` needs and that cannot be repeated, if the shell is sure to come by it.
pub(super) fn last_computed(source: &str, steps: &[Step], rest: &str) -> Option<usize> {
    let need = needs(source, steps, rest).into_iter().find(|it| it.repeat.is_none())?;
    need.has_run.then_some(need.step)
}

/// The last first.
fn needs(source: &str, steps: &[Step], rest: &str) -> Vec<Need> {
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
        let states = left_by(command, &users);
        if !states.is_empty() {
            let repeat = repeatable(source, command, has_moved_since).filter(|_| has_run);
            users.extend(repeat.iter().map(|text| format!(" {text}")));
            found.push(Need { step, has_run, repeat, states });
        }
        has_moved_since |= moves(command);
    }
    found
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
fn left_by(command: &Command, users: &str) -> Vec<State> {
    let scalar = |name: &str, is_exported| State::Scalar { name: name.into(), is_exported };
    let other = |name: &str| State::Other(format!("`{name}`"));
    match &command.kind {
        CommandKind::Simple { assignments, words } if words.is_empty() => {
            // The environment may have it, and then every program gets the new value.
            let may_be_exported = |it: &Assignment| {
                is_plain_assignment(it) && !it.name.text.contains(char::is_lowercase)
            };
            let used =
                assignments.iter().filter(|it| uses(users, it.name.text) || may_be_exported(it));
            let state = |Assignment { name, value, .. }: &Assignment| match value {
                AssignedValue::Scalar(value) if !is_process(value) => scalar(name.text, false),
                _ => other(name.text),
            };
            used.map(state).collect()
        }
        CommandKind::Simple { words, .. } => {
            let texts = words[1..].iter().filter_map(leading_text);
            let names = texts.filter_map(|it| it.split(['=', '+']).next());
            match program(words).unwrap_or_default().as_str() {
                "export"
                    if words[1..].iter().all(|it| {
                        leading_text(it).is_some_and(|it| it.starts_with(is_in_name))
                    }) =>
                {
                    names.map(|it| scalar(it, true)).collect()
                }
                name if REPEATABLE.contains(&name) || UNKNOWABLE.contains(&name) => {
                    vec![State::Other(format!("the `{name}`"))]
                }
                name if SETTERS.contains(&name) || (name == "printf" && has_word(words, "-v")) => {
                    names.filter(|it| uses(users, it)).map(other).collect()
                }
                _ => Vec::new(),
            }
        }
        CommandKind::Function { name, .. } => {
            Vec::from_iter(has_name(users, name.text).then(|| other(name.text)))
        }
        CommandKind::For { variable, body, .. } => {
            let own = uses(users, variable.text).then(|| scalar(variable.text, false));
            own.into_iter().chain(left_by_all([body], users)).collect()
        }
        CommandKind::Group(body) | CommandKind::ArithmeticFor { body, .. } => {
            left_by_all([body], users)
        }
        CommandKind::While { condition, body, .. } => left_by_all([condition, body], users),
        CommandKind::If { branches, otherwise } => left_by_all(
            branches.iter().flat_map(|(test, body)| [test, body]).chain([otherwise]),
            users,
        ),
        CommandKind::Case { arms, .. } => left_by_all(arms.iter().map(|it| &it.1), users),
        CommandKind::Arithmetic(word) => {
            let names =
                word.parts.iter().filter_map(text_of).flat_map(|it| it.split(|c| !is_in_name(c)));
            names.filter(|it| uses(users, it)).map(|it| scalar(it, false)).collect()
        }
        CommandKind::Subshell(_) | CommandKind::Test { .. } => Vec::new(),
    }
}

fn left_by_all<'l>(lists: impl IntoIterator<Item = &'l List<'l>>, users: &str) -> Vec<State> {
    let steps = lists.into_iter().flatten().flat_map(super::steps_of);
    steps.flat_map(|it| &it.pipeline.commands).flat_map(|it| left_by(it, users)).collect()
}

/// The text of `command`, if that does the same in another shell.
fn repeatable(source: &str, command: &Command, has_moved_since: bool) -> Option<String> {
    let CommandKind::Simple { assignments, words } = &command.kind else { return None };
    let span = match (&assignments[..], &words[..]) {
        ([first, ..], []) if assignments.iter().all(is_plain_assignment) => {
            let AssignedValue::Scalar(last) = &assignments.last()?.value else { return None };
            first.name.span.start..last.span.end
        }
        ([], [first, .., last]) if words.iter().all(is_plain) => {
            let (name, script) = (first.literal()?, &source[last.span.range()]);
            let is_found = !has_moved_since || script.starts_with(['/', '~']);
            let sources_settings =
                ["source", "."].contains(&&*name) && is_found && only_sets(script);
            (REPEATABLE.contains(&&*name) || sources_settings)
                .then_some(first.span.start..last.span.end)?
        }
        _ => return None,
    };
    Some(source[span].into())
}

/// Whether a script is named as one that only sets variables, and so may run twice.
fn only_sets(script: &str) -> bool {
    let name = script.trim_matches(['"', '\'']).rsplit('/').next().unwrap_or_default();
    name == "activate" || name.split('.').any(|part| part == "env")
}

/// Whether `word` has the number of a process, which is another's at apply.
fn is_process(word: &Word) -> bool {
    word.parts.iter().any(|it| matches!(it, Part::Variable { name: "!" | "$" | "BASHPID", .. }))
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

/// Whether `text` may read the value that the variable `name` has before it.
fn uses(text: &str, name: &str) -> bool {
    let before_own_loop = text.split(&format!("for {name} in ")).next().unwrap_or(text);
    has_name(before_own_loop, name)
        && (before_own_loop.contains('$') || before_own_loop.contains("(("))
}

fn has_name(text: &str, name: &str) -> bool {
    !name.is_empty() && text.split(|c| !is_in_name(c)).any(|it| it == name)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
