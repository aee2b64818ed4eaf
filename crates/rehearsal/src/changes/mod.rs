//! From what a view has of its own to actions.
//!
//! `scan` finds the paths that may differ, `classify` says what each is to the plan, `record` makes
//! changes of them and `annotate` says what those are part of.

mod annotate;
mod bases;
mod classify;
mod concurrent_edits;
mod git;
mod hold_back;
mod ignored;
mod initial_listing;
mod known;
mod leftovers;
pub(crate) mod losses;
mod moves;
mod names;
mod prune;
mod record;
mod scan;
mod store;
mod view_files;

pub(crate) use annotate::Annotation;
pub(crate) use bases::Bases;
pub(crate) use classify::{Classifier, Zone};
pub(crate) use concurrent_edits::ConcurrentEdits;
pub(crate) use git::{GitChange, OtherRepositories, RepositoryWatch, git_in};
pub(crate) use hold_back::{NAMES_THE_CLONE, hold_back, put_after_git};
pub(crate) use ignored::Ignored;
pub(crate) use initial_listing::is_passed_over;
pub(crate) use known::KnownVersions;
pub(crate) use leftovers::{Leftovers, list, note};
pub(crate) use names::is_made_by_tools;
pub(crate) use prune::drop_round_trips;
pub(crate) use record::{Recorded, Recording};
pub(crate) use scan::{Depth, Found, Scan, Scanner, Wanted};
pub(crate) use store::{Store, Transfer, transfer};
pub(crate) use view_files::{Own, ViewFiles};
