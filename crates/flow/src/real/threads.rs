//! Doing several things at once, with one thread to keep the journal.

use std::sync::{Mutex, PoisonError, mpsc};
use std::{io, thread};

use crate::journal::Event;

type Store<'a> = &'a dyn Fn(Event) -> io::Result<()>;

/// Does `work` on each of `jobs`, in order and at most `limit` at a time. What it is to store goes to
/// `store` on this thread, and it waits for that.
pub(super) fn side_by_side<T: Send>(
    jobs: Vec<T>,
    limit: usize,
    store: Store,
    work: impl Fn(T, Store) + Sync,
) {
    let (threads, jobs) = (limit.min(jobs.len()), Mutex::new(jobs.into_iter()));
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let (sender, facts) = mpsc::channel();
    thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, threads) {
            let store = move |fact| {
                let (reply, stored) = mpsc::channel();
                let _ = sender.send((fact, reply));
                stored.recv().map_err(io::Error::other)?
            };
            let (next, work) = (&next, &work);
            scope.spawn(move || {
                while let Some(job) = next() {
                    work(job, &store);
                }
            });
        }
        for (fact, reply) in facts {
            let _ = reply.send(store(fact));
        }
    });
}
