//! From what overlayfs leaves in an upper folder to actions.

mod adopt;
mod census;
mod contest;
pub(crate) mod halves;
mod history;
mod ignored;
mod leftovers;
mod prune;
mod record;
mod repository;
mod rescue;
mod scan;
mod upper;

pub(crate) use adopt::Wanted;
pub(crate) use contest::{CONTESTED, Contest};
pub(crate) use leftovers::{Leftovers, list};
pub(crate) use prune::drop_round_trips;
pub(crate) use record::Recording;
pub(crate) use repository::RepositoryWatch;
pub(crate) use rescue::Rescue;
pub(crate) use scan::{Depth, Found, Scanner};
pub(crate) use upper::{Upper, is_whiteout};
