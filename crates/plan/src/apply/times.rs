//! The modification times of what a rehearsal wrote.
//!
//! Build tools go by their order. The rehearsal's own times would keep that, but a build that a
//! person has run since would then look newer than the applied sources. So all that was written
//! during the rehearsal moves to the present, in the same order.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use super::executor::Executor;
use super::schedule::Status;
use crate::action::{Action, Change, Put};
use crate::fingerprint::LARGE_FILE_BYTES;
use crate::git::path_in;
use crate::target::Target;
use crate::tree::FileType;

/// Two different times end up this far apart, if all of them then fit into the window.
const STEP: i64 = 1_000_000;
const WINDOW: i64 = 10_000_000;

/// Gives each time of a rehearsal its place in the present. Times are nanoseconds since 1970.
#[derive(Default)]
pub(super) struct Times {
    /// When the rehearsal began. An older time was set on purpose, as by `cp -p`, and stays.
    began: i64,
    /// The files that only got a new time.
    touched: BTreeMap<Target, i64>,
    /// The different times of the actions at hand, in order.
    known: Vec<i64>,
    start: i64,
    step: i64,
    /// Whether a review takes only some hunks of a file.
    pub has_partial_source: bool,
    /// If the sources are not those that the rehearsal built from, the latest time for a product.
    outdated: Option<i64>,
}

impl Times {
    pub fn new(began: i64, touched: BTreeMap<Target, i64>) -> Self {
        Self { began, touched, ..Self::default() }
    }

    /// The time that something which `action` writes gets for its `mtime`.
    pub fn of(&self, action: &Action, mtime: i64) -> i64 {
        match self.outdated.filter(|_| action.is_product()) {
            Some(latest) => mtime.min(latest),
            None => self.moved(mtime),
        }
    }

    /// What lies between two known times, as the files of a tree do, keeps its share of the step.
    fn moved(&self, mtime: i64) -> i64 {
        let rank = self.known.partition_point(|known| *known < mtime);
        let Some(next) = self.known.get(rank).filter(|_| mtime >= self.began) else { return mtime };
        let previous = rank.checked_sub(1).map_or(self.began - 1, |it| self.known[it]);
        let share =
            i128::from(self.step) * i128::from(mtime - previous) / i128::from(next - previous);
        self.start + self.step * (rank as i64 - 1) + share as i64
    }
}

fn mtime_of(action: &Action) -> Option<i64> {
    if let Change::Put(Put { mtime, .. }) = action.change { mtime } else { None }
}

impl Executor<'_> {
    /// Gives the times of a stretch their places, and waits until the last of those has passed.
    pub fn place_times(&mut self, stretch: Range<usize>) {
        let actions = self.schedule.pending_in(stretch).map(|at| &self.schedule.actions[at]);
        let actions = Vec::from_iter(actions.filter(|action| mtime_of(action).is_some()));
        self.times.known.clear();
        if actions.is_empty() {
            return;
        }
        let outdated = actions.iter().any(|it| it.is_product()).then(|| self.outdated()).flatten();
        let (times, now) = (&mut self.times, (self.ports.now)().nanoseconds());
        let all =
            actions.iter().filter_map(|it| mtime_of(it)).chain(times.touched.values().copied());
        times.known.extend(all.filter(|mtime| (times.began..=now).contains(mtime)));
        times.known.sort_unstable();
        times.known.dedup();
        let steps = times.known.len().saturating_sub(1) as i64;
        (times.start, times.step) = (now, (WINDOW / steps.max(1)).clamp(1, STEP));
        times.outdated = outdated;
        std::thread::sleep(Duration::from_nanos((times.step * steps) as u64));
    }

    /// Gives their times to the files that the rehearsal only touched, once all else has arrived.
    pub fn touch_unchanged(&self, stretch: Range<usize>) {
        let (schedule, times) = (&self.schedule, &self.times);
        let is_last = !schedule.actions[stretch.end..].iter().any(|it| mtime_of(it).is_some());
        let is_whole = schedule.status[..stretch.end].iter().all(|it| *it == Status::Done);
        if times.known.is_empty() || !is_last || !is_whole || times.outdated.is_some() {
            return;
        }
        let written = self.written();
        for (target, mtime) in times.touched.iter().filter(|(target, _)| !target.is_outside()) {
            let path = target.under(self.root);
            // A very large file is known by its time.
            let is_as_rehearsed =
                self.ports.tree.metadata(&path).ok().flatten().is_some_and(|it| {
                    it.file_type == FileType::File
                        && it.size <= LARGE_FILE_BYTES
                        && (it.mtime < times.began || written.contains(target))
                });
            if is_as_rehearsed && matches!(self.checker.detour(target), Ok(None)) {
                // At worst, something is built once more.
                let _ = self.ports.tree.set_mtime(&path, Some(times.moved(*mtime)));
            }
        }
    }

    /// A product must look older than a source whose change is left out, or that a person has saved.
    fn outdated(&self) -> Option<i64> {
        let schedule = self.schedule.actions.iter().zip(&self.schedule.status);
        let left_out = schedule.filter(|(action, status)| {
            !action.is_ignored && !matches!(status, Status::Pending | Status::Done)
        });
        let times = left_out.flat_map(|(action, _)| action.change.effects()).map(|it| {
            let found = self.ports.tree.metadata(&it.target.under(self.root)).ok().flatten();
            found.map_or(i64::MAX, |it| it.mtime - STEP)
        });
        let has_other_source = || self.times.has_partial_source || self.has_newer_source();
        times.min().or_else(|| has_other_source().then_some(i64::MAX))
    }

    fn has_newer_source(&self) -> bool {
        let sources = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let listed = self.ports.shell.git(self.root, &sources, b"").unwrap_or_default();
        let written = self.written();
        let paths = listed.split(|byte| *byte == 0).filter(|it| !it.is_empty()).map(path_in);
        paths.filter(|path| !written.contains(path)).any(|path| {
            let found = self.ports.tree.metadata(&path.under(self.root)).ok().flatten();
            found.is_some_and(|it| it.file_type == FileType::File && it.mtime > self.times.began)
        })
    }

    fn written(&self) -> HashSet<&Target> {
        self.schedule.actions.iter().flat_map(|action| action.change.touched()).collect()
    }
}
