//! Ending a run early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::journal::Ending;

/// Cancels a run, from any thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Ends the step under way, and then the run. It can be resumed.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// The flag itself, for a signal handler to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }
}

/// A run's cancellation and its deadline.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop {
    cancels: Vec<Cancel>,
    deadline: Option<Instant>,
}

impl Stop {
    /// The time starts now.
    pub fn new(cancel: Cancel, timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|it| Instant::now().checked_add(it));
        Self { cancels: vec![cancel], deadline }
    }

    /// The same for a part of the run, which `cancel` ends too.
    pub fn or(&self, cancel: Cancel) -> Self {
        Self { cancels: [&self.cancels[..], &[cancel]].concat(), ..*self }
    }

    /// How the run ends, if it must end now.
    pub fn due(&self) -> Option<Ending> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let is_cancelled = self.cancels.iter().any(|it| it.0.load(Ordering::SeqCst));
        is_cancelled.then_some(Ending::Cancelled).or(is_late.then_some(Ending::TimedOut))
    }
}
