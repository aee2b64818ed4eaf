//! Which processes are a view's, and keeping it from all others.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use super::calls::ProcessCheck;
use crate::Inside;
use crate::linux::watch::{SystemCall, Verdict};

/// What cannot be killed in so many tries is stuck in the kernel, or is another user's.
const TRIES: usize = 2000;

#[derive(Clone, Copy)]
pub(super) struct Process {
    id: i32,
    parent: i32,
    group: i32,
}

pub(super) struct Processes {
    inside: Inside,
    /// The System V objects that were there before this level, by table and id.
    objects: HashSet<(&'static str, u64)>,
}

impl Process {
    /// That of a thread has its process's parent and group.
    fn of(id: i32) -> Option<Self> {
        let line = fs::read(format!("/proc/{id}/stat")).ok()?;
        let mut fields =
            str::from_utf8(line.rsplit(|it| *it == b')').next()?).ok()?.split_whitespace();
        Some(Self { id, parent: fields.nth(1)?.parse().ok()?, group: fields.next()?.parse().ok()? })
    }

    pub fn folder(&self) -> PathBuf {
        format!("/proc/{}", self.id).into()
    }

    fn signal(&self, signal: i32) -> bool {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(self.id, signal) == 0 }
    }
}

impl Processes {
    pub fn new(inside: &Inside) -> Self {
        let mut objects = HashSet::new();
        for table in ["shm", "sem", "msg"] {
            let text = fs::read_to_string(format!("/proc/sysvipc/{table}")).unwrap_or_default();
            objects.extend(
                text.lines()
                    .filter_map(|it| Some((table, it.split_whitespace().nth(1)?.parse().ok()?))),
            );
        }
        Self { inside: inside.clone(), objects }
    }

    pub fn judge(&self, call: &SystemCall, check: ProcessCheck) -> Verdict {
        let [first, second, ..] = call.arguments.map(|it| it as i32);
        let is_allowed = match check {
            ProcessCheck::Kill if second == 0 => true,
            ProcessCheck::Kill if first <= 0 => return self.signal_group(call, first, second),
            ProcessCheck::Kill | ProcessCheck::First => self.has(call, first),
            ProcessCheck::SecondIf(kind) => {
                first as u64 == kind && (second == 0 || self.has(call, second))
            }
            ProcessCheck::Descriptor => {
                let about = fs::read_to_string(call.process().join(format!("fdinfo/{first}")))
                    .unwrap_or_default();
                let id = about.lines().find_map(|it| it.strip_prefix("Pid:")?.trim().parse().ok());
                id.is_some_and(|it| self.has(call, it))
            }
            ProcessCheck::Object(table) if self.objects.contains(&(table, first as u64)) => {
                return Verdict::Return(libc::EACCES);
            }
            ProcessCheck::Object(_) => true,
        };
        if is_allowed { Verdict::GoOn } else { Verdict::Return(libc::EPERM) }
    }

    /// Whether `id` is the caller's own or one of the view's, or nobody's.
    fn has(&self, call: &SystemCall, id: i32) -> bool {
        if call.process().join(format!("task/{id}")).exists() {
            return true;
        }
        let (Some(process), levels) = (Process::of(id), self.levels()) else { return true };
        std::iter::successors(Some(process), |it| Process::of(it.parent))
            .any(|it| levels.contains(&it.parent))
    }

    /// A group can have others in it, as the person's own job does. So each of the view's gets its signal from here.
    fn signal_group(&self, call: &SystemCall, target: i32, signal: i32) -> Verdict {
        let group =
            if target == 0 { Process::of(call.thread).map_or(0, |it| it.group) } else { -target };
        let is_meant = |it: &Process| match target {
            -1 => !call.process().join(format!("task/{}", it.id)).exists(),
            _ => it.group == group,
        };
        let signalled =
            below(&self.levels()).into_iter().filter(|it| is_meant(it) && it.signal(signal));
        Verdict::Return(if signalled.count() > 0 { 0 } else { libc::ESRCH })
    }

    fn levels(&self) -> Vec<i32> {
        let mut levels = inner_levels(&self.inside);
        levels.push(std::process::id() as i32);
        levels
    }
}

/// The oldest first.
pub(super) fn in_inner_levels(inside: &Inside) -> Vec<Process> {
    below(&inner_levels(inside))
}

/// Keeps all that this process starts among its descendants, however they detach.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// Kills all that this process has started, and that those have.
pub fn end_all() {
    let has_children = || {
        let options = rustix::process::WaitOptions::NOHANG;
        std::iter::repeat_with(|| rustix::process::wait(options))
            .find(|it| !matches!(it, Ok(Some(_))))
            .is_some_and(|it| it.is_ok())
    };
    for _ in (0..TRIES).take_while(|_| has_children()) {
        for process in below(&[std::process::id() as i32]) {
            process.signal(libc::SIGKILL);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn inner_levels(inside: &Inside) -> Vec<i32> {
    numbers_in(inside.inner_levels()).collect()
}

/// No process leaves its level, since each of those takes in its orphans.
fn below(levels: &[i32]) -> Vec<Process> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for process in numbers_in("/proc".into()).filter(|_| !levels.is_empty()).filter_map(Process::of)
    {
        children.entry(process.parent).or_default().push(process);
    }
    let (mut found, mut parents) = (Vec::new(), levels.to_vec());
    while let Some(parent) = parents.pop() {
        let own = children.remove(&parent).unwrap_or_default();
        parents.extend(own.iter().map(|it| it.id));
        found.extend(own);
    }
    found.sort_by_key(|it| it.id);
    found
}

fn numbers_in(folder: PathBuf) -> impl Iterator<Item = i32> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().to_str()?.parse().ok())
}
