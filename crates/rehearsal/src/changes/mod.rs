//! From what overlayfs leaves in an upper folder to actions.

mod contest;
mod ignored;
mod leftovers;
mod prune;
mod record;
mod repository;
mod rescue;
mod scan;
mod upper;

pub(crate) use contest::Contest;
pub(crate) use leftovers::{Leftovers, list};
pub(crate) use prune::drop_round_trips;
pub(crate) use record::Recording;
pub(crate) use repository::RepositoryWatch;
pub(crate) use rescue::rescue;
pub(crate) use scan::{Depth, Found, Reason, Scanner};
pub(crate) use upper::Upper;
