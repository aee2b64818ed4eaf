//! From the parser's tree to ours.
//!
//! The parser was made for a linter and forgives much. So it is trusted only for structure and for
//! where words lie: [`Scanner`] reads each word again from the source, and [`coverage`] checks
//! that no text was passed over.

use shuck_ast as ast;
use shuck_parser::parser::Parser;
use shuck_parser::{ShellDialect, ShellProfile};

use super::scan::{Context, Scanner};
use super::substitutions::Substitutions;
use super::{
    AssignedValue, Assignment, Chain, Command, CommandKind, Connector, List, Name, Part, Pipeline,
    Redirect, RedirectOperator, Span, SyntaxError, Word, coverage, heredoc, is_name, mask,
};

type Result<T> = std::result::Result<T, SyntaxError>;

/// How deep compound commands may nest.
const MAX_DEPTH: usize = 24;

/// Each comes before those that it starts with.
const REDIRECTS: [(&str, RedirectOperator); 12] = [
    ("<<<", RedirectOperator::HereString),
    ("<<-", RedirectOperator::Heredoc),
    ("<<", RedirectOperator::Heredoc),
    ("<&", RedirectOperator::DuplicateInput),
    ("<>", RedirectOperator::ReadWrite),
    ("<", RedirectOperator::Read),
    ("&>>", RedirectOperator::AppendBoth),
    ("&>", RedirectOperator::WriteBoth),
    (">&", RedirectOperator::DuplicateOutput),
    (">>", RedirectOperator::Append),
    (">|", RedirectOperator::Write),
    (">", RedirectOperator::Write),
];

/// Parses the part of `source` at `span`, which lies inside `expansions` expansions.
pub(super) fn script(source: &str, span: Span, expansions: usize) -> Result<List<'_>> {
    let text = mask::for_parser(&source[span.range()]).ok_or(SyntaxError {
        reason: "the command has too many brackets, or nests too deeply, to be parsed",
        span: None,
    })?;
    let fuel = 10_000 + 4 * text.len();
    let bash = ShellProfile::native(ShellDialect::Bash);
    let parsed = Parser::with_limits_and_profile(&text, MAX_DEPTH, fuel, bash).parse();
    if parsed.is_err() {
        return Err(SyntaxError {
            reason: "the command does not parse as bash, or nests too deeply",
            span: None,
        });
    }
    let mut lowering =
        Lowering { source, whole: span, expansions, covered: Vec::with_capacity(16) };
    let list = lowering.list(&parsed.file.body)?;
    coverage::check(source, span, lowering.covered)?;
    Ok(list)
}

struct Lowering<'a> {
    source: &'a str,
    /// What was parsed. The parser's offsets count from its start.
    whole: Span,
    expansions: usize,
    /// The text that the tree accounts for.
    covered: Vec<Span>,
}

impl<'a> Lowering<'a> {
    fn list(&mut self, statements: &ast::StmtSeq) -> Result<List<'a>> {
        statements.iter().map(|each| self.chain(each)).collect()
    }

    fn chain(&mut self, statement: &ast::Stmt) -> Result<Chain<'a>> {
        let (first, links) = unchain(statement, [ast::BinaryOp::And, ast::BinaryOp::Or]);
        let first = self.pipeline(first)?;
        let mut rest = Vec::with_capacity(links.len());
        for link in links {
            let connector = match link.op {
                ast::BinaryOp::And => Connector::And,
                _ => Connector::Or,
            };
            rest.push((connector, self.pipeline(&link.right)?));
        }
        let background = matches!(statement.terminator, Some(ast::StmtTerminator::Background(_)));
        Ok(Chain { first, rest, background })
    }

    fn pipeline(&mut self, statement: &ast::Stmt) -> Result<Pipeline<'a>> {
        let (first, links) = unchain(statement, [ast::BinaryOp::Pipe, ast::BinaryOp::PipeAll]);
        let mut commands = Vec::with_capacity(links.len() + 1);
        let mut last = self.command(first)?;
        for link in links {
            if link.op == ast::BinaryOp::PipeAll {
                last.redirects.push(errors_too(self.span(link.op_span)?));
            }
            commands.push(last);
            last = self.command(&link.right)?;
        }
        commands.push(last);
        let negated = statement.negated;
        let mut start = self.span(statement.span)?.start;
        // The parser gives a lone group the span of its body.
        if let (
            [Command { kind: CommandKind::Subshell(body) | CommandKind::Group(body), .. }],
            false,
        ) = (
            &commands[..],
            negated
                || matches!(
                    statement.command,
                    ast::Command::Compound(ast::CompoundCommand::Time(_))
                ),
        ) && let Some(inside) = body.first().map(|it| it.first.start)
        {
            start = self.source[..inside].rfind(['(', '{']).unwrap_or(start);
        }
        Ok(Pipeline { start, negated, commands })
    }

    fn command(&mut self, statement: &ast::Stmt) -> Result<Command<'a>> {
        let kind = match &statement.command {
            ast::Command::Simple(simple) => self.simple(simple)?,
            ast::Command::Builtin(builtin) => self.jump(builtin)?,
            ast::Command::Decl(declaration) => self.declaration(declaration)?,
            ast::Command::Compound(compound) => self.compound(compound, statement.span)?,
            ast::Command::Function(function) => match &function.header.entries[..] {
                [entry] => CommandKind::Function {
                    name: self.function_name(entry.word.span)?,
                    body: vec![self.chain(&function.body)?],
                },
                _ => return self.unsupported(statement.span),
            },
            _ => return self.unsupported(statement.span),
        };
        let redirects = statement.redirects.iter().map(|each| self.redirect(each));
        let redirects = redirects.collect::<Result<_>>()?;
        Ok(Command { kind, redirects })
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) -> Result<CommandKind<'a>> {
        let assignments = self.assignments(&simple.assignments)?;
        let mut words = Vec::with_capacity(simple.args.len() + 1);
        if simple.name.span.start.offset() < simple.name.span.end.offset() {
            words.push(self.word(&simple.name)?);
        }
        for word in &simple.args {
            words.push(self.word(word)?);
        }
        Ok(CommandKind::Simple { assignments, words })
    }

    /// `break`, `continue`, `return` and `exit`, which to us are simple commands.
    fn jump(&mut self, builtin: &ast::BuiltinCommand) -> Result<CommandKind<'a>> {
        use ast::BuiltinCommand::{Break, Continue, Exit, Return};
        let (name, span, operand) = match builtin {
            Break(it) => ("break", it.span, &it.depth),
            Continue(it) => ("continue", it.span, &it.depth),
            Return(it) => ("return", it.span, &it.code),
            Exit(it) => ("exit", it.span, &it.code),
        };
        // Assignments and further operands stay uncovered, which refuses them.
        let span = ast::Span::from_positions(span.start, span.start.advanced_by(name));
        let mut words = vec![self.scan(span, Context::Word, &Substitutions::default())?];
        words.extend(self.words(operand)?);
        let assignments = Vec::new();
        Ok(CommandKind::Simple { assignments, words })
    }

    /// `export`, `local` and their kin, which to us are simple commands.
    fn declaration(&mut self, declaration: &ast::DeclClause) -> Result<CommandKind<'a>> {
        let assignments = self.assignments(&declaration.assignments)?;
        let mut found = Substitutions::default();
        let mut words = vec![self.scan(declaration.variant_span, Context::Word, &found)?];
        // `declare -a list=(…)` does what the assignment does alone.
        if let [ast::DeclOperand::Flag(flag), ast::DeclOperand::Assignment(list)] =
            &declaration.operands[..]
            && matches!(list.value, ast::AssignmentValue::Compound(_))
            && assignments.is_empty()
            && &self.source[words[0].span.range()] == "declare"
            && &self.source[self.span(flag.span)?.range()] == "-a"
        {
            self.word(flag)?;
            let assignments = vec![self.assignment(list)?];
            return Ok(CommandKind::Simple { assignments, words: Vec::new() });
        }
        for operand in &declaration.operands {
            words.push(match operand {
                ast::DeclOperand::Flag(word) | ast::DeclOperand::Dynamic(word) => {
                    self.word(word)?
                }
                ast::DeclOperand::Name(name) => self.scan(name.span, Context::Word, &found)?,
                ast::DeclOperand::Assignment(assignment) => {
                    if let ast::AssignmentValue::Scalar(value) = &assignment.value {
                        found = Substitutions::of_word(value);
                    }
                    self.scan(assignment.span, Context::Word, &found)?
                }
            });
        }
        Ok(CommandKind::Simple { assignments, words })
    }

    fn assignments(&mut self, all: &[ast::Assignment]) -> Result<Vec<Assignment<'a>>> {
        all.iter().map(|each| self.assignment(each)).collect()
    }

    fn assignment(&mut self, assignment: &ast::Assignment) -> Result<Assignment<'a>> {
        let name = self.name(assignment.target.name_span)?;
        let span = self.span(assignment.span)?;
        let append = assignment.append;
        let operator = if append { "+=" } else { "=" };
        let value = Span::new(name.span.end + operator.len(), span.end);
        if !self.source[name.span.end..].starts_with(operator) || value.start > value.end {
            return self.unsupported(assignment.span);
        }
        self.covered.push(Span::new(name.span.end, value.start));
        let value = match &assignment.value {
            ast::AssignmentValue::Scalar(word) => {
                let found = Substitutions::of_word(word);
                AssignedValue::Scalar(self.scan_at(value, Context::Word, &found)?)
            }
            // A key stays uncovered, which refuses it.
            ast::AssignmentValue::Compound(array) => {
                let elements = array.elements.iter().map(|each| &each.value().word);
                AssignedValue::Array(self.words(elements)?)
            }
        };
        Ok(Assignment { name, append, value })
    }

    fn compound(&mut self, it: &ast::CompoundCommand, span: ast::Span) -> Result<CommandKind<'a>> {
        use ast::CompoundCommand as Compound;
        Ok(match it {
            Compound::Subshell(body) => CommandKind::Subshell(self.list(body)?),
            Compound::BraceGroup(body) => CommandKind::Group(self.list(body)?),
            Compound::Time(time) => {
                let timed = time.command.iter().map(|each| self.chain(each));
                CommandKind::Group(timed.collect::<Result<_>>()?)
            }
            Compound::If(it) => self.if_clause(it)?,
            Compound::For(it) if it.targets.len() == 1 => CommandKind::For {
                variable: self.name(it.targets[0].span)?,
                words: it.words.as_ref().map(|all| self.words(all)).transpose()?,
                body: self.list(&it.body)?,
            },
            Compound::ArithmeticFor(it) => self.arithmetic_for(it)?,
            Compound::While(it) => self.while_loop(false, &it.condition, &it.body)?,
            Compound::Until(it) => self.while_loop(true, &it.condition, &it.body)?,
            Compound::Case(it) => self.case(it)?,
            Compound::Conditional(it) => self.test(it)?,
            Compound::Arithmetic(it) => match self.arithmetic(it.expr_span, &it.expr_ast)? {
                Some(expression) => CommandKind::Arithmetic(expression),
                None => return self.unsupported(span),
            },
            _ => return self.unsupported(span),
        })
    }

    fn if_clause(&mut self, it: &ast::IfCommand) -> Result<CommandKind<'a>> {
        let mut branches = vec![(self.list(&it.condition)?, self.list(&it.then_branch)?)];
        for (condition, body) in &it.elif_branches {
            branches.push((self.list(condition)?, self.list(body)?));
        }
        let otherwise = it.else_branch.as_ref().map(|body| self.list(body));
        Ok(CommandKind::If { branches, otherwise: otherwise.transpose()?.unwrap_or_default() })
    }

    fn arithmetic_for(&mut self, it: &ast::ArithmeticForCommand) -> Result<CommandKind<'a>> {
        let condition = self.arithmetic(it.condition_span, &it.condition_ast)?;
        let step = self.arithmetic(it.step_span, &it.step_ast)?;
        Ok(CommandKind::ArithmeticFor {
            start: self.arithmetic(it.init_span, &it.init_ast)?,
            each_turn: condition.into_iter().chain(step).collect(),
            body: self.list(&it.body)?,
        })
    }

    fn while_loop(
        &mut self,
        until: bool,
        condition: &ast::StmtSeq,
        body: &ast::StmtSeq,
    ) -> Result<CommandKind<'a>> {
        Ok(CommandKind::While { until, condition: self.list(condition)?, body: self.list(body)? })
    }

    fn case(&mut self, it: &ast::CaseCommand) -> Result<CommandKind<'a>> {
        let subject = self.word(&it.word)?;
        let mut arms = Vec::with_capacity(it.cases.len());
        for arm in &it.cases {
            let patterns = arm.patterns.iter().map(|each| self.pattern(each));
            arms.push((patterns.collect::<Result<_>>()?, self.list(&arm.body)?));
        }
        Ok(CommandKind::Case { subject, arms })
    }

    fn test(&mut self, test: &ast::ConditionalCommand) -> Result<CommandKind<'a>> {
        use ast::ConditionalExpr as Expr;
        use ast::ConditionalUnaryOp::{ReferenceVariable, VariableSet};
        let (mut texts, mut numbers) = (Vec::new(), Vec::new());
        let mut operators = vec![test.left_bracket_span, test.right_bracket_span];
        let mut pending = vec![(&test.expression, false)];
        while let Some((expression, is_number)) = pending.pop() {
            let operands = if is_number { &mut numbers } else { &mut texts };
            match expression {
                Expr::Binary(it) => {
                    let operator = it.op.as_str();
                    let compares_numbers =
                        matches!(operator, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge");
                    operators.push(it.op_span);
                    pending.extend([&*it.right, &*it.left].map(|side| (side, compares_numbers)));
                }
                Expr::Unary(it) => {
                    operators.push(it.op_span);
                    // These evaluate a subscript in their operand, so only a bare name will do.
                    if matches!(it.op, VariableSet | ReferenceVariable) {
                        self.name(it.expr.span())?;
                    } else {
                        pending.push((&it.expr, is_number));
                    }
                }
                Expr::Parenthesized(it) => pending.push((&it.expr, is_number)),
                Expr::Word(word) | Expr::Regex(word) => {
                    let found = Substitutions::of_word(word);
                    operands.push(self.scan(word.span, Context::Pattern, &found)?);
                }
                Expr::Pattern(pattern) => operands.push(self.pattern(pattern)?),
                Expr::VarRef(it) => return self.unsupported(it.span),
            }
        }
        for operator in operators {
            self.covered.push(self.span(operator)?);
        }
        Ok(CommandKind::Test { texts, numbers })
    }

    fn redirect(&mut self, redirect: &ast::Redirect) -> Result<Redirect<'a>> {
        let span = self.span(redirect.span)?;
        let text = &self.source[span.range()];
        let (number, text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let Some((symbol, operator)) = REDIRECTS.into_iter().find(|it| text.starts_with(it.0))
        else {
            return self.unsupported(redirect.span);
        };
        let end = span.start + number.len() + symbol.len();
        self.covered.push(Span::new(span.start, end));
        let target = match (&redirect.target, operator) {
            (ast::RedirectTarget::Heredoc(it), RedirectOperator::Heredoc) => self.heredoc(it)?,
            (ast::RedirectTarget::Heredoc(_), _) | (_, RedirectOperator::Heredoc) => {
                return self.unsupported(redirect.span);
            }
            // The parser makes up the word in `2>&1`, so it has no place in the source.
            (ast::RedirectTarget::Word(word), _) if self.span(word.span)?.start < end => {
                self.whole_word(Span::new(end, span.end), &Substitutions::default())?
            }
            (ast::RedirectTarget::Word(word), _) => self.word(word)?,
        };
        Ok(Redirect { descriptor: number.parse().ok(), operator, target })
    }

    fn heredoc(&mut self, it: &ast::Heredoc) -> Result<Word<'a>> {
        let delimiter = self.word(&it.delimiter.raw)?;
        let start = self.span(it.body.span)?.start;
        let source = &self.source[..self.whole.end];
        let layout = heredoc::Layout::find(source, &delimiter, start, it.delimiter.strip_tabs)?;
        self.covered.push(Span::new(layout.body.end, layout.end));
        let context = if layout.expands { Context::Heredoc } else { Context::Verbatim };
        let mut body = self.scan_at(layout.body, context, &Substitutions::of_heredoc(&it.body))?;
        if it.delimiter.strip_tabs {
            heredoc::strip_tabs(&mut body);
        }
        Ok(body)
    }

    fn words<'w>(&mut self, all: impl IntoIterator<Item = &'w ast::Word>) -> Result<Vec<Word<'a>>> {
        all.into_iter().map(|word| self.word(word)).collect()
    }

    fn word(&mut self, word: &ast::Word) -> Result<Word<'a>> {
        self.whole_word(self.span(word.span)?, &Substitutions::of_word(word))
    }

    fn whole_word(&mut self, span: Span, found: &Substitutions) -> Result<Word<'a>> {
        coverage::check_word_ends(&self.source[..self.whole.end], span)?;
        self.scan_at(span, Context::Word, found)
    }

    fn pattern(&mut self, pattern: &ast::Pattern) -> Result<Word<'a>> {
        let found = Substitutions::of_pattern(pattern);
        self.scan(pattern.span, Context::Pattern, &found)
    }

    fn arithmetic(
        &mut self,
        span: Option<ast::Span>,
        expression: &Option<ast::ArithmeticExprNode>,
    ) -> Result<Option<Word<'a>>> {
        let found = Substitutions::of_arithmetic(expression.as_ref());
        span.map(|span| self.scan(span, Context::Arithmetic, &found)).transpose()
    }

    fn name(&mut self, at: ast::Span) -> Result<Name<'a>> {
        self.name_if(at, is_name)
    }

    fn function_name(&mut self, at: ast::Span) -> Result<Name<'a>> {
        self.name_if(at, |text| text.split('-').all(is_name))
    }

    fn name_if(&mut self, at: ast::Span, is_valid: fn(&str) -> bool) -> Result<Name<'a>> {
        let span = self.span(at)?;
        let text = &self.source[span.range()];
        if !is_valid(text) {
            return self.unsupported(at);
        }
        self.covered.push(span);
        Ok(Name { text, span })
    }

    fn scan(&mut self, at: ast::Span, context: Context, found: &Substitutions) -> Result<Word<'a>> {
        self.scan_at(self.span(at)?, context, found)
    }

    fn scan_at(&mut self, span: Span, context: Context, found: &Substitutions) -> Result<Word<'a>> {
        self.covered.push(span);
        Scanner {
            source: &self.source[..span.end],
            at: span.start,
            expansions: self.expansions,
            substitutions: found,
            parsed_from: self.whole.start,
        }
        .word(context, b"")
    }

    /// The parser's span as one of ours, which is safe to slice the source with.
    fn span(&self, span: ast::Span) -> Result<Span> {
        let [start, end] = [span.start, span.end].map(|at| self.whole.start + at.offset());
        match self.source[..self.whole.end].get(start..end) {
            Some(_) => Ok(Span::new(start, end)),
            None => Err(SyntaxError::ambiguous(self.whole)),
        }
    }

    fn unsupported<T>(&self, span: ast::Span) -> Result<T> {
        Err(SyntaxError::ambiguous(self.span(span)?))
    }
}

/// Flattens the parser's left-leaning tree of `operators` into its first operand and the links
/// after it, in order.
fn unchain(
    mut statement: &ast::Stmt,
    operators: [ast::BinaryOp; 2],
) -> (&ast::Stmt, Vec<&ast::BinaryCommand>) {
    let mut links = Vec::new();
    while let ast::Command::Binary(link) = &statement.command
        && operators.contains(&link.op)
    {
        links.push(link);
        statement = &link.left;
    }
    links.reverse();
    (statement, links)
}

/// The `2>&1` that `|&` stands for.
fn errors_too<'a>(span: Span) -> Redirect<'a> {
    let parts = vec![Part::Text { text: "1".into(), quoted: false }];
    Redirect {
        descriptor: Some(2),
        operator: RedirectOperator::DuplicateOutput,
        target: Word { parts, span },
    }
}
