//! What `run` and `try` share: the choice of a view, and what is said of it.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use dryrun_plan::text::Visible;
use dryrun_rehearsal::{Kind, Options};

/// Progress is shown in steps of so many files.
const STEP: u64 = 2000;

#[derive(clap::Args)]
pub struct Choice {
    /// The kind of view [default: AGENT_DRY_RUN_VIEW, or an overlay where one can be had]
    #[arg(long, value_name = "overlay|clone")]
    view: Option<Kind>,
}

impl Choice {
    pub fn options(&self) -> Options {
        let is_watched = io::stderr().is_terminal();
        Options {
            view: self.view,
            greeting: Some(|kind, root, own| {
                (kind == Kind::Clone || io::stderr().is_terminal()).then(|| line(kind, root, own))
            }),
            on_progress: is_watched.then_some(show_progress),
            ..Options::default()
        }
    }
}

/// On a terminal it takes the place of the progress.
pub fn line(kind: Kind, root: &Path, own: &Path) -> String {
    let [root, own] = [root, own].map(|it| Visible::line(&it.to_string_lossy()).to_string());
    let clear = if io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
    match kind {
        Kind::Overlay => format!("The view is an overlay on {root}."),
        Kind::Clone => format!(
            "{clear}The view is a clone, at {own}. From there, {root} itself cannot be read."
        ),
    }
}

fn show_progress(copied: u64, all: u64) {
    if copied.is_multiple_of(STEP) {
        let _ = write!(io::stderr(), "\rCloning the project: {copied} of at most {all} files");
    }
}
