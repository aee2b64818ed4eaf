//! The command line's grammar.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use dryrun_clients::Client;

use crate::commands::{
    apply, compare, completions, demo, discard, doctor, explain, export, flow, gc, hook, install,
    interlude, log, mcp, plans, refresh, review, run, sdk, show, switch, try_plan, undo,
};
use crate::context::Context;
use crate::error::{Error, Result};

/// Plan and apply for coding agents: reads run, writes become a plan to review, apply and undo.
#[derive(Parser)]
#[command(name = "dryrun", version, disable_help_subcommand = true)]
#[command(after_help = "Exit codes: 0 done, 1 refused or failed, 2 bad usage, 3 done in part.")]
pub struct Cli {
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "FOLDER")]
    folder: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Play a built-in agent through the hook in a scratch project, and show the plan
    Demo,
    /// Put the hook into an agent's settings
    Install(install::Arguments),
    /// Take the hook out of an agent's settings
    Uninstall(install::Arguments),
    /// Fire the installed hook, and report what would let a write through
    Doctor(doctor::Arguments),
    /// Hold writes in this project again
    On,
    /// Let agents write for real in this project, from their next call on
    Off,
    /// Say whether the dry run is on here, and which agents have the hook
    Status {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Answer an agent's hook: a payload on stdin, the answer on stdout
    Hook(hook::Arguments),
    /// Say whether a command would run or be held, and why
    Explain(explain::Arguments),
    /// Rehearse an agent or any command on a view of the project
    Run(run::Arguments),
    /// Stand in front of an MCP server, and hold the calls to its writing tools
    Mcp(mcp::Arguments),
    /// List this project's plans
    Plans {
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show a plan: what deserves a look, and one net diff for each file
    Show(show::Arguments),
    /// Accept or reject a plan, piece by piece
    Review(review::Arguments),
    /// Bring a plan up to date with the project, and take out what is rejected
    Refresh(refresh::Arguments),
    /// Run a command on what is accepted of a plan, and throw its writes away
    Try(try_plan::Arguments),
    /// Say what one plan does that another does not
    Compare(compare::Arguments),
    /// Put a plan into a folder that can be applied on another machine
    Export(export::Arguments),
    /// Drop a plan
    Discard(discard::Arguments),
    /// Carry a plan out
    Apply(apply::Arguments),
    /// List what was applied and undone
    Log(log::Arguments),
    /// Take the last apply back; again, the one before it
    Undo(undo::Arguments),
    /// Clear what has expired from the holding areas of all projects
    Gc(gc::Arguments),
    /// Run an unattended job, for real or against a script
    #[command(subcommand)]
    Flow(flow::Command),
    /// Print the completion script for a shell
    Completions(completions::Arguments),
    /// Review and apply a plan on its agent's terminal
    #[command(hide = true)]
    Interlude { plan: String },
    /// Serve the Python and Node packages
    #[command(hide = true, subcommand)]
    Sdk(sdk::Verb),
}

impl Cli {
    pub fn run(self) -> Result<ExitCode> {
        let context = || Context::new(self.folder.as_deref());
        let is_harmless = matches!(
            self.command,
            Command::Demo
                | Command::Hook(_)
                | Command::Explain(_)
                | Command::Mcp(_)
                | Command::Completions(_)
                | Command::Sdk(_)
        ) || matches!(&self.command, Command::Flow(command) if command.is_harmless());
        if !is_harmless && dryrun_rehearsal::is_inside() {
            return Err(Error::message("plans cannot be reached from inside a rehearsal"));
        }
        match self.command {
            Command::Demo => demo::run(),
            Command::Install(arguments) => install::install(&context()?, arguments),
            Command::Uninstall(arguments) => install::uninstall(&context()?, arguments),
            Command::Doctor(arguments) => doctor::run(&context()?, arguments),
            Command::On => switch::set(&context()?, true),
            Command::Off => switch::set(&context()?, false),
            Command::Status { json } => switch::status(&context()?, json),
            Command::Hook(arguments) => Ok(hook::run(arguments)),
            Command::Explain(arguments) => explain::run(&context()?, arguments),
            Command::Run(arguments) => run::run(&context()?, arguments),
            Command::Mcp(arguments) => mcp::run(&context()?, arguments),
            Command::Plans { json } => plans::run(&context()?, json),
            Command::Show(arguments) => show::run(&context()?, arguments),
            Command::Review(arguments) => review::run(&context()?, arguments),
            Command::Refresh(arguments) => refresh::run(&context()?, arguments),
            Command::Interlude { plan } => interlude::run(&context()?, &plan),
            Command::Try(arguments) => try_plan::run(&context()?, arguments),
            // As with diff, 1 says that the two differ.
            Command::Compare(arguments) => context()
                .and_then(|it| compare::run(&it, arguments))
                .map_err(|it| it.with_exit_code(2)),
            Command::Export(arguments) => export::run(&context()?, arguments),
            Command::Discard(arguments) => discard::run(&context()?, arguments),
            Command::Apply(arguments) => apply::run(&context()?, arguments),
            Command::Log(arguments) => log::run(&context()?, arguments),
            Command::Undo(arguments) => undo::run(&context()?, arguments),
            Command::Gc(arguments) => gc::run(&context()?, arguments),
            Command::Flow(command) => command.run(self.folder.as_deref()),
            Command::Completions(arguments) => completions::run(arguments),
            Command::Sdk(verb) => sdk::run(&context()?, verb),
        }
    }
}

/// Reads the word for a client, and lists those words in the help.
pub fn clients() -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(Client::ALL.map(Client::name)).try_map(|name| name.parse())
}
