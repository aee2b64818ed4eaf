//! Finds the SQL that a database client is given, and tells it from the client's own commands.

use super::wrappers::runs_its_input;
use super::{Call, Ruling, Stream};
use crate::arg::{Arg, unknown};
use crate::judgement::{Landing, Shown};
use crate::languages::sql::{self, Session};
use crate::precondition::{Database, Test};
use crate::word_list;

/// SQLite's dot commands that print, or set how results are printed.
const SQLITE_COMMANDS: &str = ".tables .schema .fullschema .indexes .indices .databases .dbinfo \
    .dump .show .headers .header .mode .width .separator .nullvalue .timer .timeout .print .quit \
    .exit .help .version";

/// The backslash commands of `psql` that do the same, besides the `\d` family.
const PSQL_COMMANDS: &str = "l l+ list list+ z x a t q conninfo timing pset echo sf sf+ sv sv+";

/// `sqlite3 database [SQL…]`.
pub(super) fn sqlite<'c>(call: &Call<'c>, input: &Stream, ruling: &mut Ruling<'c>) {
    let Some(database) = embedded(call, input, ruling) else { return };
    let uri = database.text.strip_prefix("file:").map(|it| it.split_once('?').unwrap_or((it, "")));
    let (path, is_read_only) = match uri {
        None => (&*database.text, call.has(&["readonly"])),
        Some((":memory:", "")) => return,
        // These have a meaning in a URI, as has a host's name after two slashes.
        Some((path, _))
            if path.contains(['#', '%', unknown::ANY, unknown::NAMES])
                || path.starts_with("//") =>
        {
            return ruling.doubt(database, "the URI is not understood");
        }
        Some((path, "")) => (path, call.has(&["readonly"])),
        Some((path, "mode=ro")) => (path, true),
        // SQLite then heeds no journal, and makes no file.
        Some((_, "immutable=1&mode=ro" | "mode=ro&immutable=1")) => return,
        Some(_) => return ruling.doubt(database, "the URI is not understood"),
    };
    if !is_read_only {
        ruling.writes.push(Arg::new(path.to_owned(), database.span));
    }
    ruling.tests.push(Test::Opens(Database { path: path.to_owned(), is_read_only }));
}

pub(super) fn duckdb<'c>(call: &Call<'c>, input: &Stream, ruling: &mut Ruling<'c>) {
    if let Some(database) = embedded(call, input, ruling).filter(|_| !call.has(&["readonly"])) {
        ruling.doubt(database, "without `-readonly`, `duckdb` may create or change its file");
    }
}

/// Judges the SQL for a client that has its database in a file, and returns the word for that.
fn embedded<'c>(call: &Call<'c>, input: &Stream, ruling: &mut Ruling<'c>) -> Option<&'c Arg<'c>> {
    let database = call.operands.first().copied();
    if let Some(database) = database.filter(|it| it.is_many()) {
        ruling.doubt(database, "a second file name would be taken for SQL");
    }
    let mut client = Client::new(Landing::Local, ruling);
    client.commands = Some(('.', is_sqlite_read));
    call.values(&["cmd"]).for_each(|it| client.script(it));
    let operands = call.operands.iter().skip(1).copied();
    client.scripts_or_input(operands.chain(call.values(&["c"])), call, input);
    database.filter(|it| !it.is(":memory:") && !it.is(""))
}

pub(super) fn psql<'c>(call: &Call<'c>, input: &Stream, ruling: &mut Ruling<'c>) {
    let mut client = Client::new(Landing::Outside, ruling);
    client.commands = Some(('\\', is_psql_read));
    if !call.has(&["l", "list"]) || call.has(&["c", "command"]) {
        client.scripts_or_input(call.values(&["c", "command"]), call, input);
    }
}

pub(super) fn mysql<'c>(call: &Call<'c>, input: &Stream, ruling: &mut Ruling<'c>) {
    // Several of these are joined with a space, so one could end another's comment or quote.
    let scripts: Vec<_> = call.values(&["e", "execute"]).collect();
    if let [_, second, ..] = scripts[..] {
        ruling.doubt(second, "the SQL comes in several pieces");
    }
    // `\G` only ends a statement.
    let ended = |it: &&Arg<'_>| match it.text.trim_end().strip_suffix("\\G") {
        Some(sql) if !it.is_many() => Arg::new(sql.to_owned(), it.span),
        _ => Arg::new(it.as_value().into_owned(), it.span),
    };
    let scripts: Vec<_> = scripts.iter().map(ended).collect();
    Client::new(Landing::Outside, ruling).scripts_or_input(scripts.iter(), call, input);
}

/// The character that starts a client's own commands, and the test for those that read.
type Commands = (char, fn(&str) -> bool);

struct Client<'r, 'c> {
    landing: Landing,
    commands: Option<Commands>,
    ruling: &'r mut Ruling<'c>,
}

impl<'r, 'c> Client<'r, 'c> {
    fn new(landing: Landing, ruling: &'r mut Ruling<'c>) -> Self {
        Self { landing, commands: None, ruling }
    }

    fn scripts_or_input<'s, 'a: 's>(
        &mut self,
        scripts: impl Iterator<Item = &'s Arg<'a>>,
        call: &Call<'_>,
        input: &Stream,
    ) {
        let (program, mut scripts) = (&call.words[0], scripts.peekable());
        match (scripts.peek(), input) {
            (Some(_), _) => scripts.for_each(|script| self.script(script)),
            (None, Stream::Text(text)) => self.script(&Arg::new(text, program.span)),
            (None, _) => self.ruling.doubt(program, runs_its_input(program)),
        }
    }

    /// Each stretch of SQL between two of the client's commands must be whole by itself.
    fn script(&mut self, script: &Arg<'_>) {
        let Some(text) = script.known() else {
            return self.ruling.doubt(script, "the SQL is not known in advance");
        };
        let mut statements = String::new();
        for line in text.split_inclusive('\n') {
            match self.commands {
                Some((lead, is_read)) if line.starts_with(lead) => {
                    let last_line = statements.trim_end().lines().next_back();
                    let is_between =
                        last_line.is_none_or(|it| it.ends_with(';') && !it.contains("--"));
                    self.sql(&std::mem::take(&mut statements), script);
                    if !is_between || !is_read(line.trim()) {
                        let reason = format!("`{}` is not known to only read", Shown(line.trim()));
                        self.ruling.doubt(script, reason);
                    }
                }
                _ => statements.push_str(line),
            }
        }
        self.sql(&statements, script);
    }

    fn sql(&mut self, text: &str, script: &Arg<'_>) {
        if !text.trim().is_empty() {
            let finding = sql::judge(text, self.landing, Session::Own);
            self.ruling.hold(finding.effect, script, finding.reason);
        }
    }
}

fn is_sqlite_read(line: &str) -> bool {
    let command = line.split_whitespace().next().unwrap_or_default();
    word_list::has(SQLITE_COMMANDS, command)
}

fn is_psql_read(line: &str) -> bool {
    let command = line[1..].split(' ').next().unwrap_or_default();
    let describes =
        command.starts_with('d') && command.chars().all(|c| c.is_ascii_alphabetic() || c == '+');
    // A second backslash starts another command, and backticks run a shell.
    !line[1..].contains(['\\', '`']) && (describes || word_list::has(PSQL_COMMANDS, command))
}
