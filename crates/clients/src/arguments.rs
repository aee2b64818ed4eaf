//! A client's command line, which can hold rules and servers that no file has.

use std::os::unix::process::parent_id;
use std::path::Path;

/// What stands between a client and its hook.
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "env"];

/// The command line of the nearest process above this one that is not a shell.
pub(crate) fn of_parent() -> Vec<String> {
    let ancestors = std::iter::successors(process(parent_id()), |(parent, _)| process(*parent));
    let is_shell = |word: &String| SHELLS.iter().any(|shell| Path::new(word).ends_with(shell));
    let mut lines = ancestors.take(4).map(|(_, words)| words);
    lines.find(|words| !words.first().is_some_and(is_shell)).unwrap_or_default()
}

/// The parent and the command line of the process `id`.
#[cfg(target_os = "linux")]
fn process(id: u32) -> Option<(u32, Vec<String>)> {
    let [status, line] = ["status", "cmdline"].map(|it| std::fs::read(format!("/proc/{id}/{it}")));
    let [status, line] =
        [status.ok()?, line.ok()?].map(|it| String::from_utf8_lossy(&it).into_owned());
    let parent = status.lines().find_map(|it| it.strip_prefix("PPid:")?.trim().parse().ok())?;
    Some((parent, line.split_terminator('\0').map(Into::into).collect()))
}

/// The parent and the command line of the process `id`, split at every space.
#[cfg(not(target_os = "linux"))]
fn process(id: u32) -> Option<(u32, Vec<String>)> {
    let mut ps = std::process::Command::new("/bin/ps");
    let output = ps.args(["-ww", "-o", "ppid=,args=", "-p", &id.to_string()]).output().ok()?;
    let line = String::from_utf8_lossy(&output.stdout);
    let mut words = line.split_whitespace();
    Some((words.next()?.parse().ok()?, words.map(Into::into).collect()))
}

/// The values of each of these flags, where a flag takes all words up to the next one.
pub(crate) fn values_of<'w>(words: &'w [String], flags: &[&str]) -> Vec<&'w str> {
    let (mut values, mut is_inside) = (Vec::new(), false);
    for word in words.iter().take_while(|word| *word != "--") {
        if word.starts_with('-') {
            let (flag, value) = word.split_once('=').unzip();
            is_inside = flags.contains(&flag.unwrap_or(word));
            values.extend(value.filter(|_| is_inside));
        } else if is_inside {
            values.push(word);
        }
    }
    values
}

/// The rules in the values of these flags, such as `Edit` and `Bash(git push:*)`. Commas and
/// spaces part them, except in parentheses.
pub(crate) fn rules_of(words: &[String], flags: &[&str]) -> Vec<String> {
    let mut depth = 0;
    let is_between = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0 && (c == ',' || c == ' ')
    };
    let text = values_of(words, flags).join(" ");
    text.split(is_between).filter(|it| !it.is_empty()).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn rules_are_found_however_they_are_typed() {
        let line = ["x", "--no", "A(b c),D", "E", "-p", "F", "--no=G(h:*)", "--", "--no", "I"];
        let rules = super::rules_of(&line.map(String::from), &["--no"]);
        assert_eq!(rules, ["A(b c)", "D", "E", "G(h:*)"]);
    }
}
