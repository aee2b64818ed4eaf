//! The user's own rules: `dryrun.toml` and the MCP lists.

mod file;
mod mcp_name;
mod names;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use dryrun_plan::apply::Options;
use dryrun_plan::project::POLICY_FILE;
use dryrun_plan::text::shorten;
use dryrun_shell::{Declared, Judgement, Verdict};

use crate::call::Call;
use crate::environment::Environment;
use crate::intent::judgement;
use names::Names;

/// What the user has declared on top of the built-in rules. The default declares nothing.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub(crate) commands: Declared,
    /// The same, with the commands that may have the network in a rehearsal among the reads.
    pub(crate) networked: Declared,
    /// The hosts that any command may read from in a rehearsal.
    hosts: Vec<String>,
    pub(crate) tools: Lists,
    mcp: Lists,
    /// What a program has named as reads. The MCP list is not about its own tools.
    own_reads: Names,
    /// MCP tools, each with the argument that holds SQL.
    sql: Vec<(Names, String)>,
    max_actions: Option<usize>,
    holding_days: Option<u32>,
    expected: Vec<String>,
    secrets: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Lists {
    pub read: Names,
    pub write: Names,
}

/// A policy file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {why}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct PolicyError {
    /// The file.
    pub path: PathBuf,
    /// The line of the mistake, counted from 1.
    pub line: Option<usize>,
    /// What is wrong.
    pub why: String,
}

impl Policy {
    /// The user's `dryrun.toml` and then the project's. Lists add up, and the project's numbers win.
    pub fn load(root: &Path, environment: &Environment) -> Result<Self, PolicyError> {
        let mut policy = Self::default();
        for path in environment.user_policy.iter().chain([&root.join(POLICY_FILE)]) {
            match file::read(path) {
                Ok(text) => file::add(&mut policy, &text, path)?,
                Err(e)
                    if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                        && !path.is_symlink() => {}
                Err(e) => {
                    return Err(PolicyError { path: path.clone(), line: None, why: e.to_string() });
                }
            }
        }
        Ok(policy)
    }

    /// The policy in the text of a `dryrun.toml`.
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        let mut policy = Self::default();
        file::add(&mut policy, text, POLICY_FILE.as_ref())?;
        Ok(policy)
    }

    /// The most targets that one apply takes on.
    pub fn max_actions(&self) -> usize {
        self.max_actions.unwrap_or(Options::DEFAULT_MAX_TARGETS)
    }

    /// How many days the holding area keeps things, if the user has said.
    pub fn holding_days(&self) -> Option<u32> {
        self.holding_days
    }

    /// How it has a plan applied.
    pub fn apply_options(&self) -> Options {
        let usual = Options::default();
        let holding_days = self.holding_days.unwrap_or(usual.holding_days);
        Options { max_targets: self.max_actions(), holding_days, ..usual }
    }

    /// The folders that plans are expected to stay in. Without any, that is the whole project.
    pub fn expected_folders(&self) -> &[String] {
        &self.expected
    }

    /// Globs for files that hold secrets, beside the well-known ones.
    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// The patterns of the hosts that any command may read from in a rehearsal.
    pub fn readable_hosts(&self) -> &[String] {
        &self.hosts
    }

    pub(crate) fn with_lists_of(mut self, environment: &Environment) -> Self {
        self.mcp.write.extend(&environment.mcp_write_tools);
        self.mcp.read.extend(environment.mcp_read_tools.iter().chain(&environment.reads));
        self.own_reads.extend(&environment.reads);
        self
    }

    /// Judges a call to `tool` of the MCP server `server`.
    pub(crate) fn judge_mcp(&self, call: &Call, server: &str, tool: &str) -> Judgement {
        self.declared(call, server, tool, &self.mcp.read).unwrap_or_else(|| match call.read_only_hint {
            Some(true) => say(call, Verdict::Read, "only reads, says its server"),
            Some(false) => say(call, Verdict::Write, "writes, says its server"),
            None if mcp_name::plainly_reads(tool) => {
                say(call, Verdict::Read, "has a name that plainly reads")
            }
            None => say(
                call,
                Verdict::Opaque,
                "is in neither AGENT_MCP_WRITE_TOOLS nor AGENT_MCP_READ_TOOLS, and its name does not plainly read",
            ),
        })
    }

    /// Judges a call to a program's own tool, whose name says nothing.
    pub(crate) fn judge_own(&self, call: &Call) -> Judgement {
        self.declared(call, "", &call.tool, &self.own_reads).unwrap_or_else(|| {
            match call.read_only_hint {
                Some(true) => say(call, Verdict::Read, "only reads, says its program"),
                _ => say(call, Verdict::Opaque, "is not named as a tool that only reads"),
            }
        })
    }

    /// What the user's lists say of a call, if they name its tool.
    fn declared(&self, call: &Call, server: &str, tool: &str, reads: &Names) -> Option<Judgement> {
        let spellings = [
            &call.tool,
            &format!("{server}__{tool}"),
            tool,
            &format!("mcp__{server}"),
            &format!("mcp__{server}__{tool}"),
        ];
        let is_in = |names: &Names| spellings.iter().any(|name| names.contains(name));
        if is_in(&self.mcp.write) {
            return Some(say(call, Verdict::Write, "is listed as a write"));
        }
        if let Some((_, argument)) = self.sql.iter().find(|(names, _)| is_in(names)) {
            return Some(match call.text(argument) {
                Some(sql) => Judgement { word: None, ..dryrun_shell::judge_sql(sql) },
                None => say(call, Verdict::Opaque, &format!("has no SQL text in `{argument}`")),
            });
        }
        let is_read = is_in(reads) || self.tools.read.contains(&call.tool);
        is_read.then(|| say(call, Verdict::Read, "is listed as a read"))
    }
}

fn say(call: &Call, verdict: Verdict, what: &str) -> Judgement {
    judgement(verdict, format!("`{}` {what}", shorten(&call.tool, 100)))
}
