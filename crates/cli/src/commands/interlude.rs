//! What the key on an agent's terminal opens: the review, and then the apply of what it accepts.

use std::io;
use std::process::ExitCode;

use dryrun_plan::review::ReviewFile;
use dryrun_rehearsal::Live;
use ratatui::crossterm::cursor::MoveTo;
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{Clear, ClearType, EnterAlternateScreen};

use super::{apply, review};
use crate::context::Context;
use crate::error::{Error, Result, note};
use crate::prompt::ask;

pub fn run(context: &Context, id: &str) -> Result<ExitCode> {
    if review_and_apply(context, id).map_err(Error::report).unwrap_or(true) {
        ask("\nPress Enter to go back to the agent.")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns whether it has printed anything.
fn review_and_apply(context: &Context, id: &str) -> Result<bool> {
    let project = context.project_of_plans()?;
    let own = context.environment.plan_file.as_ref().map(|path| project.root.join(path));
    let path = own.unwrap_or_else(|| project.plan_path(id));
    // With a review under way, that would take out what the person may yet think better of.
    if !ReviewFile::beside(&path).path().exists() {
        let _ = Live::catch_up(&project, id);
    }
    let chosen =
        path.canonicalize().ok().map(|path| context.load_from(path, project)).transpose()?;
    let Some(chosen) = chosen.filter(|it| !it.plan.actions.is_empty()) else {
        note("The plan is empty.");
        return Ok(true);
    };
    // The review leaves the other screen, and the agent's is behind that.
    let come_back =
        || execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), MoveTo(0, 0));
    let accepted = review::on_screen(context, &chosen, |reviewer| Ok(reviewer.tally().accepted));
    come_back()?;
    let path = chosen.path.clone();
    drop(chosen);
    Ok(accepted? > 0 && apply::interactively(context, &path).map(|_| true)?)
}
