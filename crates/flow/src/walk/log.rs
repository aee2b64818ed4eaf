//! Keeping a run's journal, its resume point and its listener in step.

use std::cell::{Ref, RefCell};
use std::io;

use crate::journal::{Event, Header, Journal, ResumePoint};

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

    /// Adds what must be in the journal before anything more is started.
    pub fn store(&self, event: Event) -> io::Result<()> {
        self.add(event);
        self.ensure_stored()
    }

    /// Nothing may be started that the journal would not know of.
    pub fn ensure_stored(&self) -> io::Result<()> {
        self.error.borrow().as_ref().map_or(Ok(()), |it| Err(io::Error::other(it.to_string())))
    }

    pub fn resume_point(&self) -> Ref<'_, ResumePoint<'a>> {
        self.resume_point.borrow()
    }

    pub fn header(&self) -> Header {
        self.journal.borrow().header.clone()
    }

    /// The journal, and why it was not stored whole.
    pub fn close(self) -> (Journal, Option<io::Error>) {
        (self.journal.into_inner(), self.error.into_inner())
    }
}
