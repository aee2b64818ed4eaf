//! Arithmetic, which can run commands.
//!
//! Bash evaluates the value of each variable in an expression as another expression, and expands
//! `$(…)` in any subscript that it meets on the way. So all that goes in must be a number.

use super::Walker;
use super::variables::name_at;
use crate::arg::{Arg, unknown};
use crate::judgement::Shown;
use crate::syntax::{Word, name_length};

impl Walker<'_> {
    /// An expression that may fail half way, and so leave its variables as they were.
    pub(super) fn arithmetic(&mut self, expression: &Word<'_>) {
        self.maybe(|walker| walker.sure_arithmetic(expression));
    }

    /// An expression whose failure stops all that follows it in the same branch.
    pub(super) fn sure_arithmetic(&mut self, expression: &Word<'_>) {
        let expression = self.expand_text(expression);
        self.evaluate(&expression);
    }

    pub(super) fn evaluate(&mut self, expression: &Arg<'_>) {
        self.scope.may_skip_assignments = true;
        let is_sure = !expression.text.contains(['?', '&', '|']);
        for clause in expression.text.split(',') {
            let (target, value) = split_assignment(clause);
            if let Err(culprit) = self.check_numbers(value, expression) {
                let reason = format!("arithmetic on `{}` can run a command", Shown(culprit));
                return self.doubt(expression.span, reason);
            }
            if let Some(target) = target {
                self.assign_number(target, expression, is_sure);
            }
        }
    }

    /// Fails with the first piece of `text` that is not a number, an operator or a variable that
    /// holds a number.
    fn check_numbers<'t>(&mut self, text: &'t str, whole: &Arg<'_>) -> Result<(), &'t str> {
        let may_assign = may_assign(text);
        let is_operator = |c: char| c.is_ascii_whitespace() || "+-*/%<>=!~^&|?:()".contains(c);
        for token in text.split(is_operator).filter(|token| !token.is_empty()) {
            let is_digit = |c: char| c.is_ascii_digit() || c == unknown::NUMBERS;
            let in_literal = |c: char| is_digit(c) || c.is_ascii_alphabetic() || c == '#';
            // `0x1f` and `10#08` are numbers, but letters after an unknown may start a name.
            let digits = token.split(unknown::NUMBERS).skip(1).all(|it| it.chars().all(is_digit));
            if token.starts_with(is_digit) && token.chars().all(in_literal) && digits {
                continue;
            }
            if name_length(token) < token.len() {
                return Err(token);
            }
            let value = self.value_of(token);
            self.spend(value.len());
            if unknown::kind_of(value.trim_start_matches('-')) != unknown::NUMBERS {
                return Err(token);
            }
            if may_assign {
                self.assign_number(token, whole, false);
            }
        }
        Ok(())
    }

    fn assign_number(&mut self, name: &str, expression: &Arg<'_>, is_sure: bool) {
        let (name, number) = (name_at(name, expression), unknown::NUMBERS.to_string());
        if is_sure {
            self.assign(name, &number)
        } else {
            self.maybe(|walker| walker.assign(name, &number))
        }
    }
}

/// Takes a leading `name =` off a clause. That variable's old value is not evaluated.
fn split_assignment(clause: &str) -> (Option<&str>, &str) {
    let clause = clause.trim_start();
    let (name, rest) = clause.split_at(name_length(clause));
    match rest.trim_start().strip_prefix('=') {
        Some(value) if !name.is_empty() && !value.starts_with('=') => (Some(name), value),
        _ => (None, clause),
    }
}

fn may_assign(text: &str) -> bool {
    ["=", "++", "--"].iter().any(|it| text.contains(it))
}
