//! Where the parser saw each `$(…)`, `<(…)` and `>(…)` of a word end.
//!
//! Finding the closing parenthesis takes a full parse, so this is the one thing that the scanner
//! asks the parser. A substitution that is missing here is refused, never skipped.

use shuck_ast as ast;

/// Start and end offsets in the parsed text, in order.
#[derive(Default)]
pub(super) struct Substitutions(Vec<(usize, usize)>);

impl Substitutions {
    pub fn of_word(word: &ast::Word) -> Self {
        let mut found = Self::default();
        found.add_parts(&word.parts);
        found
    }

    pub fn of_pattern(pattern: &ast::Pattern) -> Self {
        let mut found = Self::default();
        for part in &pattern.parts {
            if let ast::PatternPart::Word(word) = &part.kind {
                found.add_parts(&word.parts);
            }
        }
        found
    }

    pub fn of_heredoc(body: &ast::HeredocBody) -> Self {
        let mut found = Self::default();
        for part in &body.parts {
            match &part.kind {
                ast::HeredocBodyPart::CommandSubstitution { .. } => found.add(part.span),
                ast::HeredocBodyPart::Parameter(parameter) => found.add_parameter(parameter),
                ast::HeredocBodyPart::ArithmeticExpansion { expression_word_ast: word, .. } => {
                    found.add_parts(&word.parts)
                }
                _ => {}
            }
        }
        found
    }

    pub fn of_arithmetic(expression: Option<&ast::ArithmeticExprNode>) -> Self {
        let mut found = Self::default();
        found.add_arithmetic(expression);
        found
    }

    pub fn end_of(&self, start: usize) -> Option<usize> {
        let index = self.0.binary_search_by_key(&start, |span| span.0).ok()?;
        Some(self.0[index].1)
    }

    fn add(&mut self, span: ast::Span) {
        self.0.push((span.start.offset(), span.end.offset()));
    }

    fn add_parts(&mut self, parts: &[ast::WordPartNode]) {
        for part in parts {
            match &part.kind {
                ast::WordPart::CommandSubstitution { .. }
                | ast::WordPart::ProcessSubstitution { .. } => self.add(part.span),
                ast::WordPart::DoubleQuoted { parts, .. } => self.add_parts(parts),
                ast::WordPart::Parameter(parameter) => self.add_parameter(parameter),
                ast::WordPart::ParameterExpansion { operand_word_ast: Some(word), .. }
                | ast::WordPart::ArithmeticExpansion { expression_word_ast: word, .. } => {
                    self.add_parts(&word.parts)
                }
                _ => {}
            }
        }
    }

    fn add_parameter(&mut self, parameter: &ast::ParameterExpansion) {
        if let Some(operand) = parameter.bourne().and_then(|it| it.operand_word_ast()) {
            self.add_parts(&operand.parts);
        }
    }

    fn add_arithmetic(&mut self, expression: Option<&ast::ArithmeticExprNode>) {
        let mut pending = Vec::from_iter(expression);
        while let Some(expression) = pending.pop() {
            match &expression.kind {
                ast::ArithmeticExpr::ShellWord(word) => self.add_parts(&word.parts),
                ast::ArithmeticExpr::Parenthesized { expression } => pending.push(expression),
                ast::ArithmeticExpr::Assignment { value, .. } => pending.push(value),
                ast::ArithmeticExpr::Binary { left, right, .. } => pending.extend([&**right, left]),
                _ => {}
            }
        }
    }
}
