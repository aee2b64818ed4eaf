//! `dryrun.toml`.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::Path;

use dryrun_shell::{BadPattern, Declared};
use serde::Deserialize;
use toml::Spanned;

use super::{Names, Policy, PolicyError};

const MAX_BYTES: u64 = 1 << 20;

/// A file tool or a shell is judged whatever `[tools]` says, so listing one can only be a mistake.
const ALWAYS_JUDGED: [&str; 6] = ["Write", "Edit", "MultiEdit", "NotebookEdit", "Bash", "Monitor"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    commands: Commands,
    network: Network,
    tools: Tools,
    mcp: Mcp,
    apply: Apply,
    review: Review,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `read`, `write` and `network`")]
struct Commands {
    read: Vec<Spanned<String>>,
    write: Vec<Spanned<String>>,
    network: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `read`")]
struct Network {
    read: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `read` and `write`")]
struct Tools {
    read: Vec<Spanned<String>>,
    write: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `read`, `write` and `sql`")]
struct Mcp {
    read: Vec<String>,
    write: Vec<String>,
    sql: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `max_actions` and `holding_days`")]
struct Apply {
    max_actions: Option<usize>,
    holding_days: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `expected` and `secrets`")]
struct Review {
    expected: Vec<String>,
    secrets: Vec<String>,
}

pub(super) fn read(path: &Path) -> io::Result<String> {
    match fs::metadata(path)? {
        found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        found if found.len() > MAX_BYTES => Err(io::Error::other("it is larger than 1 MiB")),
        _ => fs::read_to_string(path),
    }
}

/// Adds what `text` says to `policy`.
pub(super) fn add(policy: &mut Policy, text: &str, path: &Path) -> Result<(), PolicyError> {
    let mistake = |span: Option<Range<usize>>, why: String| PolicyError {
        path: path.to_owned(),
        line: span.map(|span| text.bytes().take(span.start).filter(|b| *b == b'\n').count() + 1),
        why,
    };
    let File { commands, network, tools, mcp, apply, review } =
        toml::from_str(text).map_err(|error| mistake(error.span(), error.message().into()))?;

    let declare = |declared: &mut Declared,
                   add: fn(&mut Declared, &str) -> Result<(), BadPattern>,
                   patterns: &[Spanned<String>]| {
        patterns.iter().try_for_each(|pattern| {
            add(declared, pattern.get_ref())
                .map_err(|error| mistake(Some(pattern.span()), error.to_string()))
        })
    };
    for declared in [&mut policy.commands, &mut policy.networked] {
        declare(declared, Declared::add_read, &commands.read)?;
        declare(declared, Declared::add_write, &commands.write)?;
    }
    declare(&mut policy.networked, Declared::add_read, &commands.network)?;
    for pattern in &network.read {
        let host = pattern.get_ref().trim();
        if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || "*.-_".contains(c))
        {
            let why =
                format!("`{host}` is no host's name, such as `api.example.com` or `*.example.com`");
            return Err(mistake(Some(pattern.span()), why));
        }
        policy.hosts.push(host.to_lowercase());
    }
    for pattern in &tools.read {
        let names = Names::of(pattern.get_ref());
        if let Some(tool) = ALWAYS_JUDGED.iter().find(|tool| names.contains(tool)) {
            return Err(mistake(Some(pattern.span()), format!("{tool} cannot be declared a read")));
        }
        policy.tools.read.add(pattern.get_ref());
    }
    policy.tools.write.extend(tools.write.iter().map(Spanned::get_ref));
    policy.mcp.read.extend(&mcp.read);
    policy.mcp.write.extend(&mcp.write);
    // The project's file is read last, and its entries go first.
    policy
        .sql
        .splice(..0, mcp.sql.into_iter().map(|(tool, argument)| (Names::of(&tool), argument)));
    policy.expected.extend(review.expected);
    policy.secrets.extend(review.secrets);
    policy.max_actions = apply.max_actions.or(policy.max_actions);
    policy.holding_days = apply.holding_days.or(policy.holding_days);
    Ok(())
}
