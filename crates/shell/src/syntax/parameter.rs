//! Reads `${…}`.
//!
//! The forms that evaluate a value as code, `${!name}` and `${name@P}`, are left out and so
//! refused.

use super::scan::{Context, Scanner, is_special};
use super::{Name, Operation, Parameter, Part, Span, Subscript, SyntaxError, name_length};

/// Each comes before those that it starts with.
const OPERATORS: &str = ":- := :+ :? - = + ? ## # %% % // / ^^ ^ ,, , @Q @U @L";

impl<'a> Scanner<'a, '_> {
    pub(super) fn parameter(&mut self, quoted: bool) -> Result<Part<'a>, SyntaxError> {
        self.expect("${")?;
        let is_length = !self.rest().starts_with("#}") && self.eat("#");
        let name = self.parameter_name()?;
        let subscript = self.subscript()?;
        let operation = if is_length { Operation::Length } else { self.operation(quoted)? };
        self.expect("}")?;
        if let (None, Operation::Value) = (&subscript, &operation) {
            let name = name.text;
            return Ok(Part::Variable { name, quoted });
        }
        let parameter = Box::new(Parameter { name, subscript, operation });
        Ok(Part::Parameter { parameter, quoted })
    }

    fn parameter_name(&mut self) -> Result<Name<'a>, SyntaxError> {
        let rest = self.rest();
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let special = usize::from(rest.starts_with(is_special) && !rest.starts_with('!'));
        let length = name_length(rest).max(digits).max(special);
        if length == 0 {
            return self.refuse();
        }
        let span = Span::new(self.at, self.at + length);
        let text = self.take(length);
        Ok(Name { text, span })
    }

    fn subscript(&mut self) -> Result<Option<Subscript<'a>>, SyntaxError> {
        if self.eat("[@]") || self.eat("[*]") {
            return Ok(Some(Subscript::All));
        }
        if !self.eat("[") {
            return Ok(None);
        }
        let index = self.word(Context::Arithmetic, b"]}")?;
        self.expect("]")?;
        Ok(Some(Subscript::Index(index)))
    }

    fn operation(&mut self, quoted: bool) -> Result<Operation<'a>, SyntaxError> {
        if self.rest().starts_with('}') {
            return Ok(Operation::Value);
        }
        if let Some(operator) = OPERATORS.split(' ').find(|operator| self.eat(operator)) {
            let context = if quoted { Context::QuotedOperand } else { Context::Pattern };
            return Ok(Operation::Operator(operator, self.word(context, b"}")?));
        }
        self.expect(":")?;
        Ok(Operation::Slice(self.word(Context::Arithmetic, b"}")?))
    }
}
