//! awk programs, which write with `print >` and run commands with `|` and `system`.
//!
//! Tokens are enough. What takes care is that `/` may divide or start a regular expression, and
//! that `>` redirects only outside parentheses in a `print`.

use super::cursor::Cursor;
use super::{Objection, escapes_unknown};
use crate::arg::unknown::{self, NUMBERS};
use crate::judgement::Effect;

const UNCLEAR: Objection = Objection::opaque("the `awk` program is not understood");
const UNKNOWN: Objection = Objection::opaque("part of the `awk` program is not known in advance");

pub(crate) fn check(program: &str) -> Result<(), Objection> {
    if program.contains(|c| unknown::is_mark(c) && c != NUMBERS) {
        return Err(UNKNOWN);
    }
    // As in `($size / 8)`, where the slash starts a regular expression if the number is missing.
    if program.contains(NUMBERS) && lacks_all_means(&program.replace(NUMBERS, "")) {
        return Ok(());
    }
    let mut reader = Reader {
        program: Cursor { rest: program },
        last: Last::Operator,
        parentheses: Vec::new(),
        print_depth: None,
    };
    while !reader.program.rest.is_empty() {
        reader.token()?;
    }
    Ok(())
}

/// Whether it can do nothing but print, however it is split into tokens.
fn lacks_all_means(program: &str) -> bool {
    let means = [">", "|", "@", "\\\n", "system", "getline", "ARGV", "SYMTAB"];
    !means.iter().any(|it| program.contains(it))
}

struct Reader<'a> {
    program: Cursor<'a>,
    last: Last,
    /// For each open parenthesis, whether it holds the condition of an `if` or a loop.
    parentheses: Vec<bool>,
    /// Inside a `print` statement, how many parentheses were open at its start.
    print_depth: Option<usize>,
}

/// The token before, as far as it decides what a `/` or a newline is.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    /// An operand must follow, so a `/` starts a regular expression.
    Operator,
    /// A `/` divides, and a newline ends the statement.
    Operand,
    /// `if`, `while` or `for`.
    Control,
    /// Implementations differ on what a `/` is here.
    Unsure,
}

impl Reader<'_> {
    fn token(&mut self) -> Result<(), Objection> {
        let word = self.program.eat_while(is_in_word);
        if !word.is_empty() {
            self.last = self.word(word)?;
            return Ok(());
        }
        self.last = match self.program.next().ok_or(UNCLEAR)? {
            ' ' | '\t' => self.last,
            '\\' if self.program.eat("\n") => self.last,
            '#' => unknown::find(self.program.line()).map_or(Ok(self.last), |_| Err(UNKNOWN))?,
            '\n' if self.last == Last::Operator => Last::Operator,
            '\n' | ';' | '{' | '}' => {
                // Inside parentheses the statement goes on, or is an error.
                self.print_depth.take_if(|depth| *depth >= self.parentheses.len());
                Last::Operator
            }
            '"' => self.string().map(|_| Last::Operand)?,
            '/' => self.slash()?,
            '(' => {
                self.parentheses.push(self.last == Last::Control);
                Last::Operator
            }
            ')' => {
                if self.parentheses.pop().ok_or(UNCLEAR)? {
                    Last::Unsure
                } else {
                    Last::Operand
                }
            }
            ']' => Last::Operand,
            '+' if self.program.eat("+") => Last::Unsure,
            '-' if self.program.eat("-") => Last::Unsure,
            '|' if self.program.eat("|") => Last::Operator,
            '|' => return Err(Objection::opaque("`|` in an `awk` program runs a command")),
            '>' if self.print_depth.is_some_and(|it| it >= self.parentheses.len()) => {
                self.redirect()?
            }
            c if "+-*%^<>=!~&?:,[$".contains(c) => Last::Operator,
            // Among these is the `@` with which gawk loads code and calls functions by name.
            _ => return Err(UNCLEAR),
        };
        Ok(())
    }

    fn word(&mut self, word: &str) -> Result<Last, Objection> {
        let name = word.replace(NUMBERS, "");
        let follows_number = word.starts_with(|c: char| !c.is_ascii_alphabetic() && c != '_');
        if name == "system" {
            return Err(Objection::opaque("`system` in an `awk` program runs a command"));
        }
        // `1system` is two tokens, and an unknown number may be nothing or several.
        let is_number = name.chars().all(|c| c.is_ascii_digit() || ".eE".contains(c));
        if (follows_number || name.len() < word.len() || name.contains('.')) && !is_number {
            return Err(UNCLEAR);
        }
        Ok(match &*name {
            "" => Last::Unsure,
            "print" | "printf" => {
                self.print_depth = Some(self.parentheses.len());
                Last::Operator
            }
            "if" | "while" | "for" => Last::Control,
            "else" | "do" | "return" | "exit" => Last::Operator,
            "length" | "getline" | "case" | "in" | "next" | "nextfile" | "break" | "continue"
            | "delete" | "BEGIN" | "END" => Last::Unsure,
            _ => Last::Operand,
        })
    }

    fn slash(&mut self) -> Result<Last, Objection> {
        match self.last {
            Last::Operand => Ok(Last::Operator),
            Last::Operator => {
                let regex = self.program.regex('/').ok_or(UNCLEAR)?;
                // Only some take `\]` in brackets for an escape, and then the brackets go on.
                if ends_in_brackets(regex) || escapes_unknown(regex) {
                    Err(UNCLEAR)
                } else {
                    Ok(Last::Operand)
                }
            }
            Last::Control | Last::Unsure => Err(UNCLEAR),
        }
    }

    fn string(&mut self) -> Result<&str, Objection> {
        let text = self.program.delimited('"').ok_or(UNCLEAR)?;
        if text.starts_with("/inet") || escapes_unknown(text) { Err(UNCLEAR) } else { Ok(text) }
    }

    fn redirect(&mut self) -> Result<Last, Objection> {
        self.program.eat(">");
        self.program.eat_while(|c| c == ' ');
        let file = if self.program.eat("\"") { Some(self.string()?.to_owned()) } else { None };
        self.program.eat_while(|c| c == ' ');
        let is_whole = matches!(self.program.peek(), None | Some(';' | '}' | '\n'));
        match file.filter(|_| is_whole) {
            Some(it) if matches!(&*it, "/dev/stderr" | "/dev/stdout" | "/dev/null") => {
                Ok(Last::Operand)
            }
            file => Err(Objection {
                file,
                ..Objection::new(Effect::LOCAL, "`>` in an `awk` program writes a file")
            }),
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | NUMBERS)
}

/// Whether brackets are left open if a backslash escapes inside them too.
fn ends_in_brackets(regex: &str) -> bool {
    let mut regex = Cursor { rest: regex };
    while let Some(c) = regex.next() {
        if c == '\\' {
            regex.next();
        } else if c == '[' && regex.bracket_expression(true).is_none() {
            return true;
        }
    }
    false
}
