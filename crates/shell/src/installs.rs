//! The parts of a command that install packages.

use std::iter;

use crate::syntax::{self, AssignedValue, Command, CommandKind, Connector, List, Part, Word};
use crate::{Declared, Landing, judge};

/// These download, but not packages.
const OTHER_DOWNLOADERS: [&str; 5] = ["git", "gh", "glab", "curl", "wget"];
/// These subcommands write a project's own files.
const OTHER_SUBCOMMANDS: [&str; 6] = ["init", "create", "pack", "link", "build", "export"];
/// These decide where, and with what, a later install works.
const PREPARATIONS: [&str; 4] = ["cd", "pushd", "popd", "export"];

pub(crate) fn installing_part(source: &str, _: &Declared) -> Option<String> {
    of_list(source, &syntax::parse(source).ok()?).filter(|text| !text.is_empty())
}

pub(crate) fn without_environments(source: &str, _: &Declared) -> Option<String> {
    let (list, mut text) = (syntax::parse(source).ok()?, source.to_owned());
    let pipelines =
        list.iter().flat_map(|it| iter::once(&it.first).chain(it.rest.iter().map(|it| &it.1)));
    for command in pipelines.flat_map(|it| &it.commands).rev() {
        let CommandKind::Simple { words, .. } = &command.kind else { continue };
        let literals = Vec::from_iter(words.iter().map(literal));
        match Vec::from_iter(literals.iter().map(String::as_str))[..] {
            ["source" | ".", script] if in_environment(script) == Some("activate") => {
                text.replace_range(words[0].span.range().start..words[1].span.range().end, "true");
            }
            [program, ..] => {
                if let Some(name @ ("pip" | "pip3" | "python" | "python3")) =
                    in_environment(program)
                {
                    text.replace_range(words[0].span.range(), name);
                }
            }
            [] => {}
        }
    }
    (text != source).then_some(text)
}

/// The name of a program in a virtual environment, such as `.venv/bin/pip`.
fn in_environment(path: &str) -> Option<&str> {
    let (folder, name) = path.rsplit_once("/bin/")?;
    (folder.ends_with("env") && !path.contains('$')).then_some(name)
}

/// The installs in `list` and what prepares them, or `None` if those cannot be told from the rest.
fn of_list(source: &str, list: &List) -> Option<String> {
    let (mut steps, mut needed) = (Vec::new(), 0);
    for chain in list {
        let first = [(Connector::And, &chain.first)].into_iter();
        for (connector, pipeline) in first.chain(chain.rest.iter().map(|(a, b)| (*a, b))) {
            for command in &pipeline.commands {
                let Some((text, installs)) = of_command(source, command)? else { continue };
                if connector == Connector::Or {
                    return None;
                }
                steps.push(text);
                needed = if installs { steps.len() } else { needed };
            }
        }
    }
    Some(steps[..needed].join(" && "))
}

/// The text of an install or a preparation, and whether it is an install.
fn of_command(source: &str, command: &Command) -> Option<Option<(String, bool)>> {
    let enclosed = |text: String| (!text.is_empty()).then(|| (format!("({text})"), true));
    let (assignments, words) = match &command.kind {
        CommandKind::Simple { assignments, words } => (assignments, words),
        CommandKind::Subshell(list) => return of_list(source, list).map(enclosed),
        CommandKind::Test { .. } | CommandKind::Arithmetic(_) => return Some(None),
        _ => return None,
    };
    let mut spelled = Vec::new();
    for assignment in assignments {
        let AssignedValue::Scalar(value) = &assignment.value else { return None };
        let operator = if assignment.append { "+=" } else { "=" };
        spelled.push(format!("{}{operator}{}", assignment.name.text, &source[value.span.range()]));
    }
    spelled.extend(words.iter().map(|word| source[word.span.range()].to_owned()));
    let is_known = words.iter().flat_map(|it| &it.parts).all(|it| matches!(it, Part::Text { .. }));
    let (text, words) = (spelled.join(" "), Vec::from_iter(words.iter().map(literal)));
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let Some((program, arguments)) = words.split_first() else { return Some(Some((text, false))) };
    Some(match (program.rsplit('/').next().unwrap_or(program), arguments) {
        ("bash" | "sh", [flags, script]) if flags.starts_with('-') && flags.ends_with('c') => {
            enclosed(of_list(script, &syntax::parse(script).ok().filter(|_| is_known)?)?)
        }
        ("source" | ".", [script]) if script.ends_with("/activate") => Some((text, false)),
        (name, _) if PREPARATIONS.contains(&name) => Some((text, false)),
        (name, _) => installs(name, arguments).then_some((text, true)),
    })
}

/// A program in a virtual environment is taken for the one of its name.
fn installs(name: &str, arguments: &[&str]) -> bool {
    let makes_environment = name == "virtualenv" || arguments.starts_with(&["-m", "venv"]);
    let is_plain = |it: &&&str| it.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let start =
        Vec::from_iter([name].into_iter().chain(arguments.iter().take_while(is_plain).copied()));
    let downloads =
        || judge(&start.join(" "), &Declared::default()).landing == Some(Landing::Download);
    makes_environment
        || (!OTHER_DOWNLOADERS.contains(&name)
            && arguments.first().is_none_or(|it| !OTHER_SUBCOMMANDS.contains(it))
            && downloads())
}

/// The text of `word`, with a `$` for each part that is only known when it runs.
fn literal(word: &Word) -> String {
    word.parts
        .iter()
        .map(|part| if let Part::Text { text, .. } = part { text } else { "$" })
        .collect()
}
