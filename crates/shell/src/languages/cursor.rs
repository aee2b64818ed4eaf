//! A position in a script.

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// Takes `expected` if it comes next.
    pub fn eat(&mut self, expected: &str) -> bool {
        let after = self.rest.strip_prefix(expected);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    pub fn eat_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !fits(c)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }

    /// Takes the rest of the line, without its end.
    pub fn line(&mut self) -> &'a str {
        self.eat_while(|c| c != '\n')
    }

    /// Takes text up to and with an `end` that no backslash escapes, and returns it without that.
    pub fn delimited(&mut self, end: char) -> Option<&'a str> {
        let start = self.rest;
        loop {
            match self.next()? {
                '\\' => drop(self.next()?),
                c if c == end => return Some(self.since(start, c)),
                _ => {}
            }
        }
    }

    /// Takes a regular expression up to and with its `end`, which may also stand inside brackets.
    ///
    /// A program that ends it inside the brackets is left with an open `[`, and stops with an
    /// error.
    pub fn regex(&mut self, end: char) -> Option<&'a str> {
        let start = self.rest;
        loop {
            match self.next()? {
                '\n' => return None,
                '\\' => drop(self.next()?),
                '[' => self.bracket_expression(false)?,
                c if c == end => return Some(self.since(start, c)),
                _ => {}
            }
        }
    }

    /// What has been taken since `start`, less the `last` character.
    fn since(&self, start: &'a str, last: char) -> &'a str {
        &start[..start.len() - self.rest.len() - last.len_utf8()]
    }

    /// Takes what follows a `[`, up to and with its `]`.
    pub fn bracket_expression(&mut self, has_escapes: bool) -> Option<()> {
        self.eat("^");
        self.eat("]");
        loop {
            match (self.next()?, self.peek()) {
                (']', _) => return Some(()),
                ('\n', _) => return None,
                ('\\', _) if has_escapes => drop(self.next()),
                ('[', Some(kind @ (':' | '.' | '='))) => {
                    self.next();
                    self.eat_while(|c| c.is_ascii_alphanumeric());
                    (self.next()? == kind && self.eat("]")).then_some(())?;
                }
                _ => {}
            }
        }
    }
}

impl Iterator for Cursor<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }
}
