//! The part of zsh that means the same in bash, so that a script in it can be judged as bash.
//!
//! Outside it, zsh runs code from a glob's qualifiers, from a subscript after a bare `$name` and
//! from the numbers that its builtins take. It does not split values, and ties `path` to `PATH`.

use super::cursor::Cursor;
use crate::word_list;

/// What may stand before a command.
const LEADING: &str = "if then elif else do";

/// Reserved words and builtins that have a rule, and that zsh reads in its own way.
const DIFFERING: &str = "alias break builtin case command compgen continue coproc declare dirs \
    eval exec exit export function hash history jobs kill let local log mapfile popd pushd read \
    readarray readonly return select set shift shopt time trap typeset ulimit umask unset until \
    wait while";

/// With the names of one letter, the variables that are sure to mean nothing to zsh.
const LOOP_VARIABLES: &str = "file dir name";

/// Each starts with a blank, since zsh takes only one digit for a descriptor.
const REDIRECTS: [&str; 3] = [" 2>/dev/null", " >/dev/null", " 2>&1"];

pub(crate) fn is_like_bash(script: &str) -> bool {
    let mut script = Cursor { rest: script };
    while !script.rest.is_empty() {
        let words = command(&mut script).and_then(|text| shell_words::split(&text).ok());
        if !words.is_some_and(|words| is_common(&words)) {
            return false;
        }
    }
    true
}

/// Takes a command and the operator after it, and returns it without its redirects.
fn command(script: &mut Cursor<'_>) -> Option<String> {
    let mut text = String::new();
    loop {
        if REDIRECTS.iter().any(|it| script.eat(it)) {
            script.peek().is_none_or(|c| " ;|&\n".contains(c)).then_some(())?;
            continue;
        }
        let start = script.rest;
        match script.next() {
            None | Some(';' | '|' | '&' | '\n') => return Some(text),
            Some('\\') => drop(script.next().filter(|c| *c != '\n')?),
            Some('\'') => {
                script.eat_while(|c| c != '\'');
                script.next()?;
            }
            Some('"') => double_quoted(script)?,
            Some('$') if script.eat("HOME/") => {}
            Some('{') if script.eat("}") => {}
            Some(c) if c.is_alphanumeric() || " \t_-./,:=+@%*?~[]".contains(c) => {}
            Some(_) => return None,
        }
        text += &start[..start.len() - script.rest.len()];
    }
}

fn double_quoted(script: &mut Cursor<'_>) -> Option<()> {
    loop {
        match script.next()? {
            '"' => return Some(()),
            '`' => return None,
            '\\' => drop(script.next().filter(|c| *c != '\n')?),
            '$' => {
                let name = script.eat_while(|c| c.is_ascii_alphanumeric() || c == '_');
                let next = script.peek()?;
                let is_plain = match name {
                    "" => "\"|) ".contains(next),
                    _ => next.is_ascii() && !"[:".contains(next),
                };
                is_plain.then_some(())?;
            }
            _ => {}
        }
    }
}

fn is_common(words: &[String]) -> bool {
    let words = words.iter().map(String::as_str);
    let words: Vec<_> = words.skip_while(|it| word_list::has(LEADING, it)).collect();
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    match words[..] {
        [] | ["command", "-v", _] => true,
        ["for", name, "in", ..] => {
            name.len() == 1 && name != "_" || word_list::has(LOOP_VARIABLES, name)
        }
        ["test", flag, _] | ["[", flag, _, "]"] => word_list::has("-d -e -f -s -x", flag),
        ["printf", "--", format, ..] | ["printf", format, ..] => prints_only_text(format),
        ["for" | "test" | "printf", ..] => false,
        [program, ..] => program.chars().all(is_in_name) && !word_list::has(DIFFERING, program),
    }
}

/// A number's conversion evaluates its argument, and zsh decodes escapes such as `\x25` first.
fn prints_only_text(format: &str) -> bool {
    let rest = ["%s", "\\n", "\\t"].iter().fold(format.to_owned(), |it, ok| it.replace(ok, " "));
    !rest.contains(['%', '\\', '$', '*', '?', '[', '~'])
        && !format.starts_with("-v")
        && format != "-"
}
