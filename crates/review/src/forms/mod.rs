//! The forms in which a plan can be read.

mod comparison;
mod html;
mod json;
mod markdown;
mod patch;
pub mod text;

pub use comparison::comparison;
pub use html::html;
pub use json::json;
pub use markdown::{MAX_COMMENT_BYTES, markdown};
pub use patch::{Omissions, patch};

use dryrun_plan::text::shorten;

/// How many instances of a concern are named. Every row still has its own warnings.
const NAMED_INSTANCES: usize = 5;
const MAX_INSTANCE_CHARS: usize = 200;

/// The first few of `instances`, and words for the others.
pub(crate) fn first_few(instances: &[String]) -> (Vec<String>, Option<String>) {
    let named =
        if instances.len() == NAMED_INSTANCES + 1 { instances.len() } else { NAMED_INSTANCES };
    let first = instances.iter().take(named).map(|it| shorten(it, MAX_INSTANCE_CHARS).into());
    (
        first.collect(),
        (instances.len() > named).then(|| format!("and {} more", instances.len() - named)),
    )
}

/// Text that stays text in HTML, also in an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
