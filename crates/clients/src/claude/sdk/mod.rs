//! The hooks under an SDK that drives Claude Code.
//!
//! The Python and Node packages decide nothing. They pass each payload to `dryrun sdk`, which is a
//! [`Session`] on the command line, and hand the reports that come back to the callback.

mod agent;
mod consult;
mod own_hooks;
mod reply;
mod session;
mod start;

pub use consult::{Answers, Question};
pub use reply::{LATE_ANSWER, Payload, Reply};
pub use session::{Delivery, Heard, InView, Opened, Request, Session};
pub use start::Start;
