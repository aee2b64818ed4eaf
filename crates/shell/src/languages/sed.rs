//! sed scripts, which write with `w` and run commands with `e`.

use super::cursor::Cursor;
use super::{Objection, escapes_unknown};
use crate::arg::unknown::{self, NUMBERS};
use crate::judgement::Effect;

const UNCLEAR: Objection = Objection::opaque("the `sed` script is not understood");
const UNKNOWN: Objection = Objection::opaque("part of the `sed` script is not known in advance");
const RUNS: Objection = Objection::opaque("`e` in a `sed` script runs a command");

pub(crate) fn check(script: &str) -> Result<(), Objection> {
    if script.contains([unknown::ANY, unknown::NAMES]) {
        return Err(UNKNOWN);
    }
    let mut script = Cursor { rest: script };
    // BSD sed takes the rest of a line for a label, and then starts a command on the next.
    let mut follows_label = false;
    loop {
        let gap = script.eat_while(|c| c.is_ascii_whitespace() || c == ';');
        follows_label &= !gap.contains('\n');
        if script.rest.is_empty() {
            return Ok(());
        }
        let start = script.rest;
        addresses(&mut script)?;
        let is_label = matches!(script.peek(), Some(':' | 'b' | 't' | 'T'));
        command(&mut script)?;
        if follows_label && start[..start.len() - script.rest.len()].contains('\n') {
            return Err(UNCLEAR);
        }
        follows_label |= is_label;
    }
}

fn addresses(script: &mut Cursor<'_>) -> Result<(), Objection> {
    address(script)?;
    if script.eat(",") {
        blanks(script);
        address(script)?;
    }
    script.eat_while(|c| matches!(c, '!' | ' ' | '\t'));
    Ok(())
}

fn address(script: &mut Cursor<'_>) -> Result<(), Objection> {
    if script.eat("\\") || script.peek() == Some('/') {
        let end = delimiter(script)?;
        stays_inside(script.regex(end), end)?;
        script.eat_while(|c| matches!(c, 'I' | 'M'));
    } else {
        script.eat_while(|c| c.is_ascii_digit() || matches!(c, '$' | '+' | '~' | NUMBERS));
    }
    blanks(script);
    Ok(())
}

fn command(script: &mut Cursor<'_>) -> Result<(), Objection> {
    match script.next().ok_or(UNCLEAR)? {
        '{' => return Ok(()),
        '}' | '=' | 'd' | 'D' | 'F' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x' | 'z' => {
        }
        'l' | 'q' | 'Q' => drop(script.eat_while(|c| c.is_ascii_digit() || c == ' ')),
        '#' | 'r' | 'R' => drop(on_one_line(script.line())?),
        ':' | 'b' | 't' | 'T' => return label(script),
        'a' | 'i' | 'c' => text(script)?,
        's' => substitute(script)?,
        'y' => {
            let end = delimiter(script)?;
            stays_inside(script.delimited(end), end)?;
            stays_inside(script.delimited(end), end)?;
        }
        'w' | 'W' => write(script)?,
        'e' => return Err(RUNS),
        _ => return Err(UNCLEAR),
    }
    blanks(script);
    match script.peek() {
        None | Some(';' | '\n' | '}' | '#') => Ok(()),
        Some(_) => Err(UNCLEAR),
    }
}

fn substitute(script: &mut Cursor<'_>) -> Result<(), Objection> {
    let end = delimiter(script)?;
    stays_inside(script.regex(end), end)?;
    stays_inside(script.delimited(end), end)?;
    script.eat_while(|c| c.is_ascii_digit() || "gpiImM \t".contains(c));
    match script.peek() {
        Some('e') => Err(RUNS),
        _ if script.eat("w") => write(script),
        _ => Ok(()),
    }
}

fn write(script: &mut Cursor<'_>) -> Result<(), Objection> {
    match script.line().trim_start() {
        "/dev/stdout" | "/dev/stderr" | "/dev/null" => Ok(()),
        file => Err(Objection {
            file: Some(file.to_owned()),
            ..Objection::new(Effect::LOCAL, "`w` in a `sed` script writes a file")
        }),
    }
}

/// GNU sed ends a label only at a blank or a `;`, so a `#` in one starts no comment.
fn label(script: &mut Cursor<'_>) -> Result<(), Objection> {
    blanks(script);
    let label = script.eat_while(|c| !c.is_ascii_whitespace() && c != ';');
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if label.trim_end_matches('}').chars().all(is_in_name) { Ok(()) } else { Err(UNCLEAR) }
}

/// The text of `a`, `i` or `c`, which goes on while a line ends in a backslash.
fn text(script: &mut Cursor<'_>) -> Result<(), Objection> {
    loop {
        let line = on_one_line(script.line())?;
        // Versions differ on whether a first backslash counts towards those at the end.
        if line.ends_with("\\\\") {
            return Err(UNCLEAR);
        }
        if !line.ends_with('\\') || !script.eat("\n") {
            return Ok(());
        }
    }
}

fn delimiter(script: &mut Cursor<'_>) -> Result<char, Objection> {
    let is_plain = |c: &char| matches!(c, ' '..='~') && !c.is_ascii_digit() && !"\\[]".contains(*c);
    script.next().filter(is_plain).ok_or(UNCLEAR)
}

/// Fails unless a delimited part was closed, and no unknown piece of it could close it early.
fn stays_inside(part: Option<&str>, end: char) -> Result<(), Objection> {
    let part = part.ok_or(UNCLEAR)?;
    let may_close = part.contains(unknown::ABSOLUTE) && !matches!(end, '|' | '#');
    if may_close || escapes_unknown(part) { Err(UNKNOWN) } else { Ok(()) }
}

/// Unknown numbers may come on several lines, and each new line starts a command.
fn on_one_line(line: &str) -> Result<&str, Objection> {
    unknown::find(line).map_or(Ok(line), |_| Err(UNKNOWN))
}

fn blanks(script: &mut Cursor<'_>) {
    script.eat_while(|c| matches!(c, ' ' | '\t'));
}
