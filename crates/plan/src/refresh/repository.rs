//! Putting a plan's `git` actions on top of the repository as it is now.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::commits::{Entry, Failure, FileChanges, Objects};
use super::{CONFLICT, Conflict, MOVED_MEANWHILE, Step, Summary, is_conflict, may_mend};
use crate::action::{Action, Change};
use crate::apply::{Bash, Shell};
use crate::git::objects::{exclusions, existing, lines, pack};
use crate::git::{
    Committed, Git, Repository, RepositoryFolders, SHOWN_DIGITS, SYMBOLIC, Update, object_in,
};
use crate::target::Target;
use crate::tree::Disk;

/// Makes the `git` actions among `steps` again where they no longer fit, after those among `earlier`.
/// `dropped` are those that came between them.
pub(super) fn remake(
    root: &Path,
    earlier: &[Arc<Action>],
    steps: &mut Vec<Step>,
    dropped: &[Arc<Action>],
    files: FileChanges,
    summary: &mut Summary,
) -> io::Result<()> {
    let all = Vec::from_iter(
        steps
            .iter()
            .map(|it| &it.action)
            .chain(dropped)
            .filter(|it| own_git(it).is_some())
            .cloned(),
    );
    let Some(folders) = RepositoryFolders::of(&Disk, root).filter(|_| !all.is_empty()) else {
        return Ok(());
    };
    let files = files.under(|path| Target::new(&folders.top, &path.under(root)));
    let mut now = Repository::read(&|words, input| Bash.git(&folders.top, words, input))?;
    for git in earlier.iter().filter_map(|it| own_git(it)) {
        now.update(git);
    }
    if dropped.is_empty() && all_fit(&all, now.clone(), &files) {
        return Ok(());
    }
    let objects = Objects::new(&folders)?;
    for git in earlier.iter().chain(&all).filter_map(|it| own_git(it)) {
        git.add_objects(&|words, input| objects.git(words, input))?;
    }
    let known = now.tips().map(Into::into).collect();
    let (remade, moved, floors) = Default::default();
    let mut remake = Remake { objects, files, now, known, remade, moved, floors };
    let (mut dropped, mut is_stuck, mut needless) =
        (dropped.iter().peekable(), false, BTreeSet::new());
    for step in steps.iter_mut() {
        let action = step.action.clone();
        let Some(old) = own_git(&action) else { continue };
        while let Some(earlier) = dropped.next_if(|it| it.id < action.id) {
            own_git(earlier).inspect(|it| remake.pass_over(it));
        }
        if !may_mend(&action) && !is_conflict(&action) {
            is_stuck = true;
            continue;
        }
        let is_racing = action.stale.as_deref().is_some_and(|it| it.ends_with(MOVED_MEANWHILE));
        let mut notes = Summary::default();
        let new = if is_stuck {
            Err(Failure::Conflict("git work before it has one".into()))
        } else {
            remake.action(old, is_racing, &mut notes)
        };
        match new {
            Ok(new) if new.subjects().is_empty() && !old.subjects().is_empty() => {
                _ = needless.insert(action.id)
            }
            Ok(new) if new == *old => step.set_stale(None),
            Ok(new) => {
                if (&new.refs, &new.index) == (&old.refs, &old.index) {
                    Arc::make_mut(&mut step.action).change = Change::Git(new);
                } else {
                    step.change_to(Change::Git(new));
                }
                step.set_stale(None);
            }
            Err(Failure::Io(error)) => return Err(error),
            Err(Failure::Conflict(why)) => {
                // The next refresh must know this too.
                let race = if is_racing {
                    format!("; its branch {MOVED_MEANWHILE}")
                } else {
                    String::new()
                };
                step.set_stale(Some(&format!("{CONFLICT}{why}{race}")));
                let (subject, is_new) = (action.change.subject(), !is_conflict(&action));
                summary.conflicts.push(Conflict { subject, why, is_marked: false, is_new });
                is_stuck = true;
                continue;
            }
        }
        summary.remade.extend(notes.remade);
        summary.needless.extend(notes.needless);
    }
    steps.retain(|step| !needless.contains(&step.action.id));
    Ok(())
}

pub(super) fn own_git(action: &Action) -> Option<&Git> {
    match &action.change {
        Change::Git(git) if git.other.is_none() => Some(git),
        _ => None,
    }
}

/// Whether each action finds just what it expects, and commits nothing that is left out.
fn all_fit(actions: &[Arc<Action>], mut now: Repository, files: &FileChanges) -> bool {
    actions.iter().all(|action| {
        let Some(git) = own_git(action) else { return true };
        let mut paths = git.committed.iter().map(|it| &it.path).chain(git.index.keys());
        let fits = action.stale.is_none()
            && git.refs.iter().all(|(name, it)| now.refs.get(name) == it.before.as_ref())
            && git.moved_in(&now, false).is_none()
            && !paths.any(|path| files.leaves_out(path));
        now.update(git);
        fits
    })
}

struct Remake {
    objects: Objects,
    files: FileChanges,
    /// The repository after the new actions so far.
    now: Repository,
    /// The commits behind which none is the next action's own.
    known: BTreeSet<String>,
    /// What each of the plan's own commits has become.
    remade: HashMap<String, String>,
    /// For a commit that the plan found at the tip of a branch, the one that is there instead.
    moved: HashMap<String, String>,
    /// The commits that a person has put on a ref, which it must not lose.
    floors: BTreeMap<String, String>,
}

impl Remake {
    /// What was built on the commits of `git`, which is out, goes where they were made.
    fn pass_over(&mut self, git: &Git) {
        let head = self.now.head().cloned();
        for Update { before, after } in git.refs.values().filter(|it| it.before != it.after) {
            let base =
                before.as_deref().and_then(object_in).map(|it| self.place_of(it)).or(head.clone());
            if let Some((tip, base)) = after.as_deref().and_then(object_in).zip(base) {
                self.known.insert(tip.into());
                self.moved.insert(tip.into(), base);
            }
        }
    }

    fn place_of(&self, commit: &str) -> String {
        self.remade.get(commit).or(self.moved.get(commit)).map_or(commit, |it| it).into()
    }

    fn action(&mut self, old: &Git, is_racing: bool, notes: &mut Summary) -> Result<Git, Failure> {
        let mut new = Git { pack: None, ..old.clone() };
        new.refs.retain(|name, it| {
            !name.starts_with("refs/remotes/") || self.now.refs.get(name) == it.before.as_ref()
        });
        for (name, update) in &new.refs {
            self.compare(name, update)?;
        }
        let old_head = old.refs.get("HEAD").and_then(|it| it.before.as_deref()).and_then(|head| {
            match head.strip_prefix(SYMBOLIC) {
                Some(branch) => old.refs.get(branch)?.before.clone(),
                None => Some(head.into()),
            }
        });
        for id in self.own_commits(old)? {
            self.commit(&id, old_head.as_deref().filter(|_| is_racing), &mut new, notes)?;
        }
        for (name, update) in &mut new.refs {
            let is_remote = name.starts_with("refs/remotes/");
            if let Some(object) = update.after.as_deref().and_then(object_in).filter(|_| !is_remote)
            {
                let tag = self.objects.retag(object, |it| self.remade.get(it).cloned())?;
                update.after = Some(tag.unwrap_or_else(|| self.place_of(object)));
            }
            update.before = self.now.refs.get(name).cloned();
        }
        self.index(&mut new)?;
        if let Some(why) = new.moved_in(&self.now, false) {
            return Err(Failure::Conflict(why));
        }
        let mut after = self.now.clone();
        after.update(&new);
        self.ensure_nothing_is_lost(&new, &after)?;
        let git = |words: &[&str], input: &[u8]| self.objects.git(words, input);
        let is_as_it_was = self.remade.iter().all(|(old, new)| old == new)
            && self.moved.is_empty()
            && new.index == old.index;
        new.pack = if is_as_it_was {
            old.pack.clone()
        } else {
            pack(new.objects().into_iter(), &exclusions(&self.now, &git)?, &git)?.map(Into::into)
        };
        self.now = after;
        Ok(new)
    }

    /// Takes note of where a ref is, if the plan has not put it there.
    fn compare(
        &mut self,
        name: &str,
        Update { before, after }: &Update<Option<String>>,
    ) -> Result<(), Failure> {
        let now = self.now.refs.get(name);
        let expected = before.as_deref().map(|it| self.remade.get(it).map_or(it, |it| it));
        if now.map(String::as_str) == expected || (now == after.as_ref() && before != after) {
            return Ok(());
        }
        match (before.as_deref().and_then(object_in), now.and_then(|it| object_in(it))) {
            (Some(before), Some(now))
                if name != "HEAD" || after.as_deref().and_then(object_in).is_some() =>
            {
                self.moved.insert(before.into(), now.into());
                self.floors.insert(name.into(), now.into());
                Ok(())
            }
            _ if name == "HEAD" => Err(Failure::Conflict("another branch is checked out".into())),
            (_, None) => Err(Failure::Conflict(format!("{name} is gone"))),
            _ => Err(Failure::Conflict(format!("{name} exists now"))),
        }
    }

    /// The commits that `git` makes, oldest first.
    fn own_commits(&mut self, git: &Git) -> io::Result<Vec<String>> {
        let run = |words: &[&str], input: &[u8]| self.objects.git(words, input);
        let mut tips = Vec::new();
        for (name, Update { before, after }) in &git.refs {
            self.known.extend(before.as_deref().and_then(object_in).map(Into::into));
            match after.as_deref().and_then(object_in) {
                Some(fetched) if name.starts_with("refs/remotes/") => {
                    _ = self.known.insert(fetched.into())
                }
                tip => tips.extend(tip),
            }
        }
        let known = existing(self.known.iter().map(String::as_str), &run)?;
        let input = lines(tips.iter().copied())
            + &String::from_iter(known.iter().map(|it| format!("^{it}\n")));
        let listed = if tips.is_empty() {
            String::new()
        } else {
            self.objects
                .ask(&["rev-list", "--topo-order", "--reverse", "--stdin"], input.as_bytes())?
        };
        self.known.extend(tips.into_iter().map(Into::into));
        Ok(listed.lines().map(Into::into).collect())
    }

    /// Makes the commit `id` again, if it has to be. In a race with a person's commit, it may have
    /// that as its parent and yet the files of `raced_from`.
    fn commit(
        &mut self,
        id: &str,
        raced_from: Option<&str>,
        git: &mut Git,
        notes: &mut Summary,
    ) -> Result<(), Failure> {
        let old = self.objects.commit(id)?;
        let first = old.parents.first().map(String::as_str);
        let raced_from = raced_from.filter(|base| {
            first.is_some_and(|it| {
                !self.remade.contains_key(it) && self.objects.is_ancestor(base, it)
            })
        });
        let base = raced_from.or(first);
        let onto = base.map(|it| self.place_of(it));
        let others = old.parents.iter().skip(1).map(|it| self.remade.get(it).unwrap_or(it).clone());
        let parents = Vec::from_iter(onto.clone().into_iter().chain(others));
        let mut changes = self.objects.differences(base, id)?;
        if base == first
            && parents == old.parents
            && !changes.keys().any(|path| self.files.leaves_out(path))
        {
            self.remade.insert(id.into(), id.into());
            return Ok(());
        }
        if parents.len() > 1 && parents[1..] != old.parents[1..] && parents[0] == old.parents[0] {
            return Err(Failure::Conflict("it merges commits that are made again".into()));
        }

        let meanwhile = onto
            .as_deref()
            .map(|onto| self.objects.differences(base, onto))
            .transpose()?
            .unwrap_or_default();
        let now = |path: &Target| meanwhile.get(path).map(|it| it[1].clone());
        self.objects.follow_moves(&mut changes, now, &self.files)?;
        let (had_changes, mut entries) = (!changes.is_empty(), BTreeMap::new());
        for (path, change) in changes {
            let now = meanwhile.get(&path).map_or(&change[0], |it| &it[1]).clone();
            let merged = self.objects.merge(&path, change, now.clone(), &self.files)?;
            if merged != now {
                entries.insert(path, [now, merged]);
            }
        }
        let new =
            match onto.as_ref().filter(|_| entries.is_empty() && had_changes && parents.len() == 1)
            {
                Some(parent) => {
                    notes.needless.push(format!("the commit \"{}\"", old.subject()));
                    git.distances.clear();
                    parent.clone()
                }
                None => {
                    notes.remade.push(format!("\"{}\"", old.subject()));
                    let tree = self.objects.write_tree(onto.as_deref(), &entries)?;
                    self.objects.write_commit(&old, &tree, &parents)?
                }
            };
        describe(git, id, Some(&*new).filter(|it| Some(*it) != onto.as_deref()), entries);
        self.remade.insert(id.into(), new);
        Ok(())
    }

    fn index(&self, git: &mut Git) -> Result<(), Failure> {
        let staged = |path: &Target| self.now.index.get(path).cloned().unwrap_or_default();
        let mut changes = BTreeMap::from_iter(git.index.iter().filter_map(|(path, it)| {
            Some((path.clone(), [as_entry(&it.before)?, as_entry(&it.after)?]))
        }));
        self.objects.follow_moves(&mut changes, |path| as_entry(&staged(path)), &self.files)?;
        for (path, update) in std::mem::take(&mut git.index) {
            let now = staged(&path);
            let after = match changes.remove(&path).zip(as_entry(&now)) {
                Some((change, entry)) => {
                    let merged = self.objects.merge(&path, change, entry, &self.files)?;
                    Vec::from_iter(merged.map(|(mode, object)| format!("{mode} {object} 0")))
                }
                None if now == update.before && !self.files.leaves_out(&path) => update.after,
                None => {
                    return Err(Failure::Conflict(format!("{path} is in the middle of a merge")));
                }
            };
            if after != now || (git.marks.contains_key(&path) && !after.is_empty()) {
                git.index.insert(path, Update { before: now, after });
            }
        }
        git.marks.retain(|path, _| git.index.contains_key(path));
        git.committed.retain_mut(|it| {
            let object = |entries: &[String]| Some(as_entry(entries)??.1);
            let staged = git.index.get(&it.path).filter(|_| it.commit.is_none());
            if let Some(Update { before, after }) = staged {
                (it.before, it.after) = (object(before), object(after));
            }
            it.commit.is_some() || staged.is_some()
        });
        Ok(())
    }

    /// The files have the person's commits too, so whatever is checked out must.
    fn ensure_nothing_is_lost(&self, git: &Git, after: &Repository) -> Result<(), Failure> {
        let branch =
            self.now.refs.get("HEAD").map(|it| it.strip_prefix(SYMBOLIC).unwrap_or("HEAD"));
        for (name, floor) in self.floors.iter().filter(|it| git.refs.contains_key(it.0)) {
            let own = (name != "HEAD").then(|| after.refs.get(name));
            let tips = own.into_iter().chain((Some(&**name) == branch).then(|| after.head()));
            if tips
                .into_iter()
                .any(|tip| tip.is_none_or(|tip| !self.objects.is_ancestor(floor, tip)))
            {
                return Err(Failure::Conflict(format!(
                    "{name} has new commits, which it would leave behind"
                )));
            }
        }
        Ok(())
    }
}

/// The one entry of a path in the index. `None` if it has those of a merge.
fn as_entry(entries: &[String]) -> Option<Entry> {
    match entries {
        [] => Some(None),
        [entry] => entry
            .strip_suffix(" 0")?
            .split_once(' ')
            .map(|(mode, object)| Some((mode.into(), object.into()))),
        _ => None,
    }
}

/// Has what `git` says of the commit `old` be about `new`, which writes `entries`, or about none.
fn describe(git: &mut Git, old: &str, new: Option<&str>, entries: BTreeMap<Target, [Entry; 2]>) {
    let (old, new) = (&old[..SHOWN_DIGITS], new.map(|it| &it[..SHOWN_DIGITS]));
    git.log.retain_mut(|line| {
        let is_it = line.starts_with(old);
        if let Some(new) = new.filter(|_| is_it) {
            line.replace_range(..SHOWN_DIGITS, new);
        }
        !is_it || new.is_some()
    });
    let is_old = |it: &Committed| it.commit.as_deref() == Some(old);
    let at = git.committed.iter().position(is_old).unwrap_or(git.committed.len());
    let was: Vec<_> = git.committed.extract_if(.., |it| is_old(it)).collect();
    let in_work_tree =
        BTreeSet::from_iter(was.iter().filter(|it| !it.is_put_away).map(|it| &it.path));
    let written = entries.into_iter().map(|(path, entries)| {
        let [before, after] = entries.map(|it| it.map(|(_, object)| object));
        Committed {
            commit: new.map(Into::into),
            is_put_away: !in_work_tree.contains(&path),
            path,
            before,
            after,
        }
    });
    git.committed.splice(at..at, written);
}
