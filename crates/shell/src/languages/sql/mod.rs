//! SQL, of whatever dialect.
//!
//! Three things must hold for a read. The text splits into the same tokens in every dialect, so
//! that nothing hides in what one of them takes for a string or a comment. No token has an effect
//! of its own, as `INTO` and most functions may. And each statement parses as a query.

mod functions;
mod tokens;

use sqlparser::ast::Statement;
use sqlparser::dialect::{Dialect, GenericDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;

use crate::judgement::{Effect, Finding, Gravest, Landing, Shown};
use crate::stack;
use crate::syntax::Span;
use tokens::{Kind, Token};

/// The parser backtracks, which takes time exponential in the depth that it is allowed.
const MAX_DEPTH: usize = 24;
const MAX_TOKENS: usize = 20_000;
/// What is tried on the caller's stack first. In a debug build a level takes some 80 KB.
const ORDINARY_DEPTH: usize = 8;
const MAX_ORDINARY_TOKENS: usize = 256;

/// The words that a statement which writes starts with.
const WRITING: &str = "INSERT UPDATE DELETE MERGE REPLACE UPSERT CREATE ALTER DROP TRUNCATE RENAME \
    GRANT REVOKE COMMENT VACUUM REINDEX ANALYZE REFRESH CLUSTER OPTIMIZE LOAD";

/// The words that make a query write or lock.
const WRITING_INSIDE: &str = "INSERT UPDATE DELETE MERGE INTO";

/// These advance a sequence, or start a statement where no `;` is needed, as in SQL Server.
const DOUBTFUL_INSIDE: &str = "NEXTVAL EXEC EXECUTE DROP ALTER GRANT REVOKE DENY SHUTDOWN KILL \
    RECONFIGURE DBCC PRAGMA_OPTIMIZE";

/// SQLite's pragmas that only report, with or without a name in parentheses.
const PRAGMAS_ON_NAMES: &str = "table_info table_xinfo table_list index_list index_info \
    index_xinfo foreign_key_list foreign_key_check integrity_check quick_check";

/// Those that only report when they are given nothing.
const BARE_PRAGMAS: &str = "database_list compile_options collation_list function_list encoding \
    user_version schema_version application_id page_count page_size freelist_count journal_mode \
    foreign_keys synchronous auto_vacuum cache_size busy_timeout";

/// The settings that change only what this session sees, and how long it waits.
const VIEWING_SETTINGS: &str = "search_path statement_timeout lock_timeout timezone";

/// Whose connection the SQL is sent over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Session {
    /// It ends with the command, and its transactions and settings with it.
    Own,
    Shared,
}

/// Judges `sql`, whose writes would land at `landing`. A finding's span is one of `sql`.
pub(crate) fn judge(sql: &str, landing: Landing, session: Session) -> Finding {
    let (tokens, ambiguity) = tokens::split(sql);
    let may_set_up = session == Session::Own && !sql.contains("/*");
    let counts = |it: &&[Token]| !(it.is_empty() || may_set_up && sets_up_session(it));
    let statements = || tokens.split(|it| it.text == ";").filter(counts);
    let mut gravest = Gravest::default();
    let findings = statements().filter_map(|it| effect_of_tokens(it, landing));
    for finding in ambiguity.into_iter().chain(findings) {
        gravest.note(finding);
    }
    if let Some(finding) = gravest.finding {
        return finding;
    }
    if tokens.len() > MAX_TOKENS {
        return Finding::opaque(None, format!("the SQL has more than {MAX_TOKENS} tokens"));
    }
    let unproven = |depth| statements().find(|statement| !is_query(sql, statement, depth));
    let is_ordinary = tokens.len() <= MAX_ORDINARY_TOKENS && unproven(ORDINARY_DEPTH).is_none();
    let unproven =
        if is_ordinary { Some(None) } else { stack::on_large_stack(|| unproven(MAX_DEPTH)) };
    match unproven {
        Some(None) => Finding::new(Effect::Read, None, "the SQL only reads"),
        Some(Some(it)) => it[0].finding(Effect::Opaque, "does not start a plain query"),
        None => Finding::opaque(None, stack::FAILED),
    }
}

fn sets_up_session(statement: &[Token<'_>]) -> bool {
    // More words could be another assignment, or another statement after a client's `go`.
    let is_value = |value: &[Token<'_>]| matches!(value, [only] if only.kind != Kind::Symbol);
    match statement {
        [verb, rest @ ..] if verb.is_among("BEGIN START COMMIT ROLLBACK") => {
            rest.iter().all(|it| it.is_among("TRANSACTION READ ONLY"))
        }
        // MySQL's client reads this one by itself, to the end of the line.
        [verb, name] => verb.is_among("USE") && name.kind == Kind::Word,
        [verb, name, rest @ ..] if verb.is_among("SET") && name.is_among(VIEWING_SETTINGS) => {
            let joins = rest.first().is_some_and(|it| it.text == "=" || it.is_among("TO"));
            rest[usize::from(joins)..].split(|it| it.text == ",").all(is_value)
        }
        _ => false,
    }
}

fn effect_of_tokens(statement: &[Token<'_>], landing: Landing) -> Option<Finding> {
    let writes = |token: &Token<'_>| token.finding(Effect::Write(landing), "changes the database");
    let first = statement.first()?;
    if first.is_among(WRITING) {
        return Some(writes(first));
    }
    if first.is_among("PRAGMA") {
        return None;
    }
    if let Some(token) = statement.iter().find(|it| it.is_among(WRITING_INSIDE)) {
        return Some(writes(token));
    }
    let advances = |pair: &&[Token<'_>]| pair[0].is_among("NEXT") && pair[1].is_among("VALUE");
    let doubtful = statement.iter().find(|it| it.is_among(DOUBTFUL_INSIDE));
    doubtful
        .or_else(|| statement.windows(2).find(advances).map(|pair| &pair[0]))
        .or_else(|| functions::first_unknown(statement))
        .map(|token| token.finding(Effect::Opaque, "is not known to only read"))
}

fn is_query(sql: &str, statement: &[Token<'_>], depth: usize) -> bool {
    let [first, .., last] = statement else {
        return false;
    };
    if first.is_among("PRAGMA") {
        return is_reporting_pragma(&statement[1..]);
    }
    let text = &sql[Span::new(first.span.start, last.span.end).range()];
    let dialects: [&dyn Dialect; 3] = [&GenericDialect, &PostgreSqlDialect {}, &SQLiteDialect {}];
    let parse = |dialect: &&dyn Dialect| {
        let parser = Parser::new(*dialect).with_recursion_limit(depth);
        parser.try_with_sql(text).ok()?.parse_statements().ok()
    };
    let parsed = dialects.iter().find_map(parse);
    parsed.is_some_and(|statements| matches!(&statements[..], [only] if only_reads(only)))
}

fn only_reads(statement: &Statement) -> bool {
    match statement {
        Statement::Explain { statement, .. } => only_reads(statement),
        Statement::Query(_)
        | Statement::ShowProcessList { .. }
        | Statement::ExplainTable { .. }
        | Statement::ShowCollation { .. }
        | Statement::ShowColumns { .. }
        | Statement::ShowCreate { .. }
        | Statement::ShowDatabases { .. }
        | Statement::ShowFunctions { .. }
        | Statement::ShowSchemas { .. }
        | Statement::ShowStatus { .. }
        | Statement::ShowTables { .. }
        | Statement::ShowVariable { .. }
        | Statement::ShowVariables { .. }
        | Statement::ShowViews { .. } => true,
        _ => false,
    }
}

/// The parser does not take a bare name as a pragma's argument, which is how most are written.
fn is_reporting_pragma(tokens: &[Token<'_>]) -> bool {
    match tokens {
        [name] => name.is_among(BARE_PRAGMAS) || name.is_among(PRAGMAS_ON_NAMES),
        [name, open, argument, close] => {
            name.is_among(PRAGMAS_ON_NAMES)
                && (open.text, close.text) == ("(", ")")
                && argument.kind != Kind::Symbol
        }
        _ => false,
    }
}

impl Token<'_> {
    fn finding(&self, effect: Effect, does: &str) -> Finding {
        let reason = format!("`{}` in the SQL {does}", Shown(self.text));
        Finding::new(effect, self.span, reason)
    }
}
