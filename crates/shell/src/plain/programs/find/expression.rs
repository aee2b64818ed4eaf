//! Reads the expression of `find`.

use crate::plain::operand::Arg;
use crate::plain::pattern::Pattern;
use crate::plain::programs::{Program, chmod, not_followed, remove};
use crate::plain::{Doubt, Result};

const MAX_NESTING: usize = 16;

pub(super) enum Expression {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Matches {
        pattern: Pattern,
        whole_path: bool,
        ignores_case: bool,
    },
    Type(u8),
    Empty,
    Prune,
    /// With the byte that ends each path.
    Print(u8),
    Delete,
    /// `-exec … {} ;`
    Run(Exec),
    /// `-exec … {} +`, whose program is [`Options::batch`].
    Gather,
}

/// A program that touches only the paths that it is given, and the words before those.
pub(super) struct Exec {
    pub program: Program,
    pub args: Vec<Arg>,
}

/// What holds for the whole search, wherever it is written.
#[derive(Default)]
pub(super) struct Options {
    pub min_depth: usize,
    pub max_depth: Option<usize>,
    /// The content of a folder comes before the folder.
    pub depth_first: bool,
    pub batch: Option<Exec>,
}

pub(super) fn parse(words: &[Arg]) -> Result<(Expression, Options)> {
    let mut parser = Parser { words, ..Parser::default() };
    let mut all = Vec::new();
    if !words.is_empty() {
        all.push(parser.any()?);
    }
    if let Some(stray) = parser.words.first() {
        return Err(not_followed(stray));
    }
    if parser.changes == 0 && !parser.prints {
        all.push(Expression::Print(b'\n'));
    }
    // Whether a folder is empty when its turn comes would depend on when its content is removed.
    let races = parser.asks_empty && parser.options.depth_first && !parser.removes_at_once;
    if parser.changes > 1 || races || parser.prunes && parser.options.depth_first {
        return Err(Doubt::new("the actions of `find` get in each other's way"));
    }
    Ok((Expression::All(all), parser.options))
}

#[derive(Default)]
struct Parser<'w> {
    words: &'w [Arg],
    options: Options,
    nesting: usize,
    changes: usize,
    removes_at_once: bool,
    asks_empty: bool,
    prints: bool,
    prunes: bool,
}

impl<'w> Parser<'w> {
    fn any(&mut self) -> Result<Expression> {
        let mut choices = vec![self.all()?];
        while self.eat(&["-o", "-or"]) {
            choices.push(self.all()?);
        }
        Ok(Expression::Any(choices))
    }

    fn all(&mut self) -> Result<Expression> {
        let mut terms = vec![self.term()?];
        while !self.words.is_empty() && !self.is_at(&["-o", "-or", ")"]) {
            self.eat(&["-a", "-and"]);
            terms.push(self.term()?);
        }
        Ok(Expression::All(terms))
    }

    fn term(&mut self) -> Result<Expression> {
        let word = self.next()?;
        Ok(match &word[..] {
            b"!" | b"-not" => Expression::Not(Box::new(self.nested(Self::term)?)),
            b"(" => {
                let inside = self.nested(Self::any)?;
                self.eat(&[")"]).then_some(inside).ok_or_else(incomplete)?
            }
            b"-name" => self.matches(false, false)?,
            b"-iname" => self.matches(false, true)?,
            b"-path" | b"-wholename" => self.matches(true, false)?,
            b"-ipath" => self.matches(true, true)?,
            b"-type" => match self.next()?[..] {
                [letter @ (b'f' | b'd' | b'l')] => Expression::Type(letter),
                ref other => return Err(not_followed(other)),
            },
            b"-empty" => {
                self.asks_empty = true;
                Expression::Empty
            }
            b"-prune" => {
                self.prunes = true;
                Expression::Prune
            }
            b"-print" | b"-print0" => {
                self.prints = true;
                Expression::Print(if word.ends_with(b"0") { 0 } else { b'\n' })
            }
            b"-delete" => {
                self.changes += 1;
                (self.options.depth_first, self.removes_at_once) = (true, true);
                Expression::Delete
            }
            b"-exec" => self.exec()?,
            _ => self.option(word)?,
        })
    }

    /// As a test, an option is always true.
    fn option(&mut self, word: &Arg) -> Result<Expression> {
        match &word[..] {
            b"-mindepth" => self.options.min_depth = self.number()?,
            b"-maxdepth" => self.options.max_depth = Some(self.number()?),
            b"-depth" => self.options.depth_first = true,
            _ => return Err(not_followed(word)),
        }
        Ok(Expression::All(Vec::new()))
    }

    fn matches(&mut self, whole_path: bool, ignores_case: bool) -> Result<Expression> {
        let text = self.next()?;
        // GNU warns of a pattern that cannot match.
        let is_futile = if whole_path { text.ends_with(b"/") } else { text.contains(&b'/') };
        let pattern = match ignores_case {
            _ if is_futile => return Err(not_followed(text)),
            true if !text.is_ascii() || text.contains(&b'[') => return Err(not_followed(text)),
            true => Pattern::new(&text.to_ascii_lowercase())?,
            false => Pattern::new(text)?,
        };
        Ok(Expression::Matches { pattern, whole_path, ignores_case })
    }

    fn exec(&mut self) -> Result<Expression> {
        self.changes += 1;
        let name = self.next()?;
        let mut args = Vec::new();
        while !self.eat(&["{}"]) {
            args.push(self.next()?.clone());
        }
        let program: Program = match (&name[..], &args[..]) {
            (b"rm", flags) if flags.iter().all(|flag| flag.starts_with(b"-")) => remove::rm,
            (b"rmdir", []) => remove::rmdir,
            (b"chmod", [_mode]) => chmod::chmod,
            _ => return Err(Doubt::about(name, "is run by `find` in a way that is not followed")),
        };
        let exec = Exec { program, args };
        if self.eat(&[";"]) {
            self.removes_at_once = true;
            Ok(Expression::Run(exec))
        } else if self.eat(&["+"]) {
            self.options.batch = Some(exec);
            Ok(Expression::Gather)
        } else {
            Err(incomplete())
        }
    }

    fn number(&mut self) -> Result<usize> {
        let word = self.next()?;
        let digits = str::from_utf8(word).ok().filter(|it| !it.starts_with('+'));
        let number = digits.and_then(|digits| digits.parse::<u16>().ok());
        number.map(usize::from).ok_or_else(|| not_followed(word))
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<Expression>) -> Result<Expression> {
        if self.nesting == MAX_NESTING {
            return Err(Doubt::new("the expression of `find` nests too deeply"));
        }
        self.nesting += 1;
        let inside = read(self);
        self.nesting -= 1;
        inside
    }

    fn next(&mut self) -> Result<&'w Arg> {
        self.words.split_off_first().ok_or_else(incomplete)
    }

    fn is_at(&self, choices: &[&str]) -> bool {
        self.words.first().is_some_and(|word| choices.iter().any(|it| it.as_bytes() == word.bytes))
    }

    fn eat(&mut self, choices: &[&str]) -> bool {
        self.is_at(choices) && self.words.split_off_first().is_some()
    }
}

fn incomplete() -> Doubt {
    Doubt::new("the expression of `find` is not complete")
}
