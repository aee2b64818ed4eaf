//! Keeping a run's journal, its resume point and its listener in step.

use std::cell::{Ref, RefCell};
use std::io;

use super::Halt;
use crate::journal::{Event, Journal, ResumePoint};

/// Stores an event, and then tells whoever listens.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&Event) -> io::Result<()>;

pub(crate) struct Log<'a> {
    journal: RefCell<Journal>,
    resume_point: RefCell<ResumePoint<'a>>,
    sink: RefCell<Sink<'a>>,
    /// After one fact is lost, no later one is stored, so the stored journal stays a prefix.
    error: RefCell<Option<io::Error>>,
}

impl<'a> Log<'a> {
    /// Goes on after `journal`, which has led to `resume_point`.
    pub fn new(journal: Journal, resume_point: ResumePoint<'a>, sink: Sink<'a>) -> Self {
        let (journal, resume_point, sink) = (journal.into(), resume_point.into(), sink.into());
        Self { journal, resume_point, sink, error: RefCell::default() }
    }

    pub fn add(&self, event: Event) {
        let mut error = self.error.borrow_mut();
        if error.is_none() {
            *error = self.sink.borrow_mut()(&event).err();
        }
        self.resume_point.borrow_mut().take(&event);
        self.journal.borrow_mut().events.push(event);
    }

    /// Nothing may be started that the journal would not know of.
    pub fn ensure_stored(&self) -> Result<(), Halt> {
        self.error.borrow().as_ref().map_or(Ok(()), |error| Err(Halt::failed(error)))
    }

    pub fn resume_point(&self) -> Ref<'_, ResumePoint<'a>> {
        self.resume_point.borrow()
    }

    pub fn input(&self) -> String {
        self.journal.borrow().header.input.clone()
    }

    /// The journal, and why it was not stored whole.
    pub fn close(self) -> (Journal, Option<io::Error>) {
        (self.journal.into_inner(), self.error.into_inner())
    }
}
