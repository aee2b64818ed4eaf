//! `dryrun install` and `dryrun uninstall`.

use std::io::{self, Write};
use std::process::ExitCode;

use dryrun_clients::Client;
use dryrun_clients::host::{Places, Scope, SetupError};
use dryrun_plan::Project;
use dryrun_plan::text::Visible;
use dryrun_setup::Switch;

use crate::context::Context;
use crate::error::{Error, Result, note};

#[derive(clap::Args)]
pub struct Arguments {
    /// The client
    #[arg(value_parser = crate::cli::clients(), ignore_case = true)]
    agent: Client,

    /// Use your own settings, which count in every project, and not this project's
    #[arg(long)]
    user: bool,
}

impl Arguments {
    fn scope(&self) -> Scope {
        if self.user { Scope::User } else { Scope::Project }
    }
}

pub fn install(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let (client, (project, places)) = (arguments.agent, places(context)?);
    let done = dryrun_setup::install(&places, client, arguments.scope()).map_err(explain)?;
    let what = if done.is_changed { "is now" } else { "was already" };
    say(&format!("The hook for {client} {what} in {}.", done.path.display()))?;
    done.steps_left.iter().try_for_each(|step| say(step))?;
    say("`dryrun doctor` checks that writes are held.")?;
    let switch = Switch::of(&context.environment, &project);
    if !switch.is_on() {
        note(&format!("The dry run is {switch}."));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let (client, (_, places)) = (arguments.agent, places(context)?);
    let done = dryrun_setup::uninstall(&places, client, arguments.scope()).map_err(explain)?;
    let what = if done.is_changed { "is no longer" } else { "was not" };
    say(&format!("The hook for {client} {what} in {}.", done.path.display()))?;
    for path in dryrun_setup::installed_in(&places, client) {
        note(&format!("It is still in {}.", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// The project that the person is in, and where its clients' settings are.
pub fn places(context: &Context) -> Result<(Project, Places)> {
    let state = context.state()?;
    let mut project = state.project_at(&context.folder);
    // An agent that once ran in HOME does not make every folder below it part of one project.
    let home = context.environment.home.as_ref().and_then(|home| home.canonicalize().ok());
    if home.is_some_and(|home| home.starts_with(&project.root)) {
        project = state.project_from(&context.folder);
    }
    let program = std::env::current_exe()?;
    let program = program.to_str().ok_or_else(|| {
        Error::message("this program's path is not UTF-8, so settings cannot name it")
    })?;
    let places = Places::new(&project.root, program, context.environment.clone());
    Ok((project, Places { start: context.folder.clone(), ..places }))
}

pub fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", Visible::line(line))
}

fn explain(error: SetupError) -> Error {
    let hint = match error {
        SetupError::Tracked(_) => "pass --user to put the hook in your own settings",
        SetupError::Broken { .. } => "nothing was changed; mend the file and try again",
        _ => return error.into(),
    };
    Error::from(error).hint(hint)
}
