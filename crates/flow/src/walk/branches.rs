//! A step with branches. Each is a small flow, and gets the same walk.

use std::collections::BTreeMap;
use std::io;

use super::{Halt, Log, Ports, Walk, walk};
use crate::flow::Branches;
use crate::journal::{
    BranchPoint, Conflict, Copied, End, Ending, Event, InBranch, Journal, Landed, Mark,
    ResumePoint, Visited,
};
use crate::stop::{Cancel, Stop};

/// What is left to do of one branch. It can go to another thread.
pub(crate) struct BranchWalk<'a> {
    pub id: String,
    /// What its ports must obey.
    pub stop: Stop,
    journal: Journal,
    resume_point: ResumePoint<'a>,
    /// Cancels the step's branches.
    others: Cancel,
    keep_going: bool,
}

impl BranchWalk<'_> {
    /// Each of its facts goes to `store`, which puts it in the run's journal.
    pub fn run(self, ports: &dyn Ports, store: &dyn Fn(Event) -> io::Result<()>) -> End {
        let mut sink = |fact: &Event| {
            store(Event::Branch(InBranch { id: self.id.clone(), fact: fact.clone().into() }))
        };
        let end = walk(ports, &Log::new(self.journal, self.resume_point, &mut sink), &self.stop);
        if end.how == Ending::Unscripted || (end.how == Ending::Failed && !self.keep_going) {
            self.others.cancel();
        }
        end
    }
}

impl<'l> Walk<'_, 'l> {
    pub fn branches(&self, step: &Branches, visited: &mut Visited) -> Result<(), Halt> {
        let halts = if step.copies { self.on_copies(step) } else { self.in_turns(step) };
        visited.usage = self.log.resume_point().branch_usage.clone();
        first_of(halts?).map_or(Ok(()), Err)?;
        visited.plan = Some(self.log.resume_point().settled);
        Ok(())
    }

    /// Returns why each branch that has not passed has stopped.
    fn in_turns(&self, step: &Branches) -> Result<Vec<Halt>, Halt> {
        let mut halts = Vec::new();
        for id in step.each.iter().map(|it| &it.id).filter(|id| !self.point(id).is_done()) {
            if !self.log.resume_point().branches.contains_key(id) {
                self.drop_unfinished(&self.ports.plan()?, true)?;
            }
            let walk = self.walk_of(id, step, &Cancel::default());
            let Some(halt) = halt_of(id, walk.run(self.ports, &|it| self.log.store(it))) else {
                continue;
            };
            if !halts.push_mut(halt).lets_others_go_on(step) {
                break;
            }
            self.drop_unfinished(&self.ports.plan()?, true)?;
        }
        Ok(halts)
    }

    /// Returns why each branch that has not landed has stopped.
    fn on_copies(&self, step: &Branches) -> Result<Vec<Halt>, Halt> {
        let plan = self.drop_unfinished(&self.ports.plan()?, false)?;
        let ids = step.each.iter().map(|it| &it.id).filter(|id| self.point(id).landed.is_none());
        let ids = Vec::from_iter(ids);
        for id in &ids {
            let has_begun = self.log.resume_point().branches.contains_key(*id);
            // Without its copy, a branch starts over.
            if !has_begun || self.point(id).own.fits(&self.ports.copy_of(id)?).is_err() {
                self.ports.copy(id, &plan)?;
                let (branch, plan) = (id.to_string(), Mark::of(&plan.actions));
                self.log.store(Event::Copied(Copied { branch, plan }))?;
            }
        }
        let (unfinished, others) =
            (ids.iter().filter(|id| !self.point(id).is_done()), Cancel::default());
        let walks = unfinished.map(|id| self.walk_of(id, step, &others)).collect();
        self.ports.walk_copies(walks, step.limit, self.log);
        self.log.ensure_stored()?;

        let mut halts = Vec::<Halt>::new();
        for id in ids {
            match self.point(id).end.and_then(|end| halt_of(id, end)) {
                Some(halt) => halts.push(halt),
                None if halts.iter().all(|it| it.lets_others_go_on(step)) => {
                    halts.extend(self.land(id)?)
                }
                None => {}
            }
        }
        Ok(halts)
    }

    /// Returns its conflict, if it has one.
    fn land(&self, id: &str) -> Result<Option<Halt>, Halt> {
        let clashes = match self.ports.land(id, self.point(id).shared)? {
            Ok(landing) => {
                let (plan, merged) = (Mark::of(&landing.plan.actions), landing.merged);
                self.log.store(Event::Landed(Landed { branch: id.into(), plan, merged }))?;
                return Ok(None);
            }
            Err(clashes) => clashes,
        };
        let (plan, mut with) = (self.ports.plan()?, BTreeMap::<_, Vec<_>>::new());
        for clash in clashes {
            let at = plan.actions.partition_point(|it| it.id < clash.with);
            let has_it = |it: &BranchPoint| it.landed.as_ref().is_some_and(|it| it.contains(&at));
            let branches = &self.log.resume_point().branches;
            let other = branches.iter().find(|it| has_it(it.1)).map(|it| it.0.clone());
            with.entry(other.unwrap_or_default()).or_default().push(clash.subject);
        }
        let conflict = Conflict { branch: id.into(), with };
        self.log.add(Event::Conflict(conflict.clone()));
        Ok(Some(Halt::failed(conflict)))
    }

    fn walk_of(&self, id: &str, step: &Branches, others: &Cancel) -> BranchWalk<'l> {
        BranchWalk {
            id: id.into(),
            stop: self.stop.or(others.clone()),
            journal: Journal { header: self.log.header(), events: Vec::new() },
            resume_point: self.point(id).own,
            others: others.clone(),
            keep_going: step.keep_going,
        }
    }

    fn point(&self, id: &str) -> BranchPoint<'l> {
        self.log.resume_point().branch(id).expect("it is a branch of the step that is due")
    }
}

impl Halt {
    fn lets_others_go_on(&self, step: &Branches) -> bool {
        self.how == Ending::Failed && step.keep_going
    }
}

fn halt_of(branch: &str, End { how, why, .. }: End) -> Option<Halt> {
    (how != Ending::Done).then(|| Halt { how, why: why.map(|why| format!("in `{branch}`, {why}")) })
}

/// What stops the step. A failure counts for more than the cancellations that it has caused.
fn first_of(halts: Vec<Halt>) -> Option<Halt> {
    let rank = |how: &Ending| (*how != Ending::Unscripted, *how != Ending::Failed);
    let how = halts.iter().map(|it| it.how).min_by_key(rank)?;
    let causes = Vec::from_iter(halts.into_iter().filter(|it| it.how == how).flat_map(|it| it.why));
    Some(Halt { how, why: (!causes.is_empty()).then(|| causes.join("; ")) })
}
