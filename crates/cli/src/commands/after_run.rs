//! What a person at a terminal is offered when a rehearsal has ended.

use std::process::ExitCode;

use dryrun_review::forms::text::Detail;

use super::{apply, discard, review, show};
use crate::context::{Chosen, Context};
use crate::error::{Result, note};
use crate::prompt::{ask, confirm};

const QUESTION: &str = "[r]eview it, [a]pply it, [s]how it, [d]iscard it, or [L]eave it for later?";

/// Shows the plan, and does what the person chooses. Returns the exit code of an apply.
pub fn offer(context: &Context, chosen: &Chosen) -> Result<Option<ExitCode>> {
    let show = || -> Result<()> {
        Ok(show::page(&chosen.sheet(&context.policy(&chosen.project.root)?)?, Detail::Full)?)
    };
    chosen.note_shown()?;
    show()?;
    loop {
        let done = match ask(QUESTION)?.as_str() {
            "r" | "review" => review::interactively(context, chosen),
            "s" | "show" => show(),
            "a" | "apply" => match apply::interactively(context, &chosen.path) {
                Ok(code) => return Ok(Some(code)),
                Err(error) => Err(error),
            },
            "d" | "discard" => match confirm("Drop all of this work?", "") {
                Ok(()) => {
                    let arguments = discard::Arguments { plan: Some(chosen.path.clone()) };
                    return discard::run(context, arguments).map(|_| None);
                }
                declined => declined,
            },
            "" | "l" | "leave" => {
                note(&format!(
                    "The project is unchanged. Later: `dryrun review {0}`, or `dryrun apply {0}`.",
                    chosen.name()
                ));
                return Ok(None);
            }
            _ => Ok(()),
        };
        if let Err(error) = done {
            error.report();
        }
    }
}
