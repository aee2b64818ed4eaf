//! `dryrun explain`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::process::ExitCode;

use dryrun_clients::Client;
use dryrun_clients::wire::MAX_PAYLOAD_BYTES;
use dryrun_engine::{Call, Engine, Judgement, Landing, Verdict};
use dryrun_plan::text::{Visible, count, shorten};
use dryrun_plan::write_line;
use serde::Deserialize;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::render::{self, BAD, GOOD, NOTE};

/// How much of the line is shown on each side of the deciding word.
const CONTEXT_CHARS: usize = 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// The bash command, best in quotes. It is not run
    #[arg(required_unless_present = "jsonl", trailing_var_arg = true)]
    command: Vec<String>,

    /// Judge each line of stdin: {"command"} or {"tool_name","tool_input"}
    #[arg(long, conflicts_with = "command")]
    jsonl: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let engine = Engine::new(Default::default());
    let judge = |call: Call| engine.judge(&call.in_folder(&context.folder)).map(|it| it.judgement);
    if arguments.jsonl {
        return each_line(|call| Ok(judge(call)?));
    }
    let command = match &arguments.command[..] {
        [whole] => whole.clone(),
        words => shell_words::join(words),
    };
    describe(&command, &judge(bash(&command))?)?;
    Ok(ExitCode::SUCCESS)
}

fn bash(command: &str) -> Call {
    Call::new(Client::default().protocol(), "Bash", json!({ "command": command }))
}

fn describe(command: &str, judgement: &Judgement) -> io::Result<()> {
    let Judgement { verdict, reason, word, landing, needs, declaration, .. } = judgement;
    let mut out = render::stdout();
    let style = match verdict {
        Verdict::Read => GOOD,
        Verdict::Write => BAD,
        Verdict::Opaque => NOTE,
    };
    writeln!(out, "{style}{verdict}{style:#}: {}", Visible::line(reason))?;
    if let Some([before, word, after]) = word.clone().and_then(|word| excerpt(command, word)) {
        let (indent, marks) = (" ".repeat(before.width()), "^".repeat(word.width().max(1)));
        writeln!(out, "  {before}{word}{after}\n  {indent}{style}{marks}{style:#}")?;
    }
    match landing {
        Some(Landing::Local) => writeln!(out, "It changes local files.")?,
        Some(Landing::Download) => writeln!(out, "It downloads into local files.")?,
        Some(Landing::Outside) => writeln!(out, "It changes something outside.")?,
        None => {}
    }
    for (_, what) in [(needs.network, "the network"), (needs.service, "a local service")]
        .iter()
        .filter(|it| it.0)
    {
        writeln!(out, "It needs {what}.")?;
    }
    if judgement.depends_on_files {
        writeln!(out, "That depends on the files in and around this folder.")?;
    }
    if let Some(pattern) = declaration {
        // A JSON string is a TOML string too.
        write!(out, "If it only reads, say so in dryrun.toml:\n  [commands]\n  read = ")?;
        write_line(&mut out, &[pattern])?;
    }
    out.flush()
}

/// The deciding word and what is around it on its line, made safe to print.
fn excerpt(command: &str, word: Range<usize>) -> Option<[String; 3]> {
    let before = command.get(..word.start)?.rsplit('\n').next()?;
    let before = match before.char_indices().nth_back(CONTEXT_CHARS) {
        Some((start, _)) => format!("…{}", &before[start..]),
        None => before.into(),
    };
    let (word, after) = match command.get(word.clone())?.split_once('\n') {
        Some((first_line, _)) => (first_line, ""),
        None => (&command[word.clone()], command[word.end..].split('\n').next()?),
    };
    let parts =
        [&before, &*shorten(word, CONTEXT_CHARS), &shorten(after, CONTEXT_CHARS)].map(String::from);
    Some(parts.map(|part| Visible::line(&part).to_string()))
}

/// Gives one line of output for each line of input that is not blank, even a bad one.
fn each_line(judge: impl Fn(Call) -> Result<Judgement>) -> Result<ExitCode> {
    let mut input = BufReader::new(io::stdin().lock());
    let mut out = io::BufWriter::new(io::stdout().lock());
    let (mut line, mut bad_lines) = (Vec::new(), Vec::new());
    for number in 1.. {
        if input.buffer().is_empty() {
            out.flush()?;
        }
        line.clear();
        if (&mut input).take(MAX_PAYLOAD_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let call = if line.len() > MAX_PAYLOAD_BYTES {
            if !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
            }
            Err("it is over the limit of 64 MiB".into())
        } else {
            match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii() {
                [] => continue,
                json => parse(json),
            }
        };
        let answer = match call {
            Ok(call) => to_json(&judge(call)?),
            Err(why) => {
                let reason = format!("line {number}: {why}");
                bad_lines.push(reason.clone());
                json!({ "verdict": "opaque", "reason": reason })
            }
        };
        write_line(&mut out, &answer)?;
    }
    out.flush()?;
    match bad_lines.first() {
        None => Ok(ExitCode::SUCCESS),
        Some(first) => Err(Error::message(format!(
            "{} could not be read; the first is {first}",
            count(bad_lines.len(), "line")
        ))),
    }
}

fn parse(json: &[u8]) -> std::result::Result<Call, String> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Line {
        command: Option<String>,
        tool_name: Option<String>,
        tool_input: Option<Value>,
    }
    match serde_json::from_slice(json)
        .map_err(|why| why.to_string().replace(" at line 1 column ", " at column "))?
    {
        Line { tool_name: Some(name), tool_input, .. } => Ok(Call::new(
            Client::default().protocol(),
            name,
            tool_input.unwrap_or_else(|| json!({})),
        )),
        Line { command: Some(command), .. } => Ok(bash(&command)),
        Line { .. } => Err("it has neither `command` nor `tool_name`".into()),
    }
}

fn to_json(Judgement { verdict, reason, landing, needs, .. }: &Judgement) -> Value {
    let mut answer = json!({ "verdict": verdict.to_string(), "reason": reason });
    if let Some(landing) = landing {
        answer["lands"] = landing.to_string().into();
    }
    let needs = [(needs.network, "network"), (needs.service, "service")];
    if let needs @ [_, ..] = &needs.iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>()[..]
    {
        answer["needs"] = needs.into();
    }
    answer
}
