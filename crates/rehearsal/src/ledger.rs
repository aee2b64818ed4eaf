//! Keeping the plan in step with the view.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use dryrun_plan::record::{self, PlanFile, Recorder};
use dryrun_plan::text::shorten;
use dryrun_plan::tree::Disk;
use dryrun_plan::{
    Action, ActionMap, Draft, Fingerprint, Header, HeldCall, Key, Plan, ReadError, Staged, Target,
    Timestamp,
};
use dryrun_view::View;
use serde_json::{Value, json};

use crate::changes::{
    self, Contest, Depth, Found, Leftovers, Reason, Recording, RepositoryWatch, Scanner, Upper,
    list,
};
use crate::layout::Layout;
use crate::session::Session;
use crate::{Error, Options};

/// The call that changes are put down to.
pub(crate) struct Cause {
    pub tool: String,
    pub input: Arc<Value>,
    pub client_id: Option<String>,
    pub folder: PathBuf,
    /// The command, or the tool and its file.
    pub what: String,
    /// The agent's own words for it.
    pub why: Option<String>,
    pub was_online: bool,
}

/// What a held command needs in the plan that would otherwise be left out.
#[derive(Default)]
pub(crate) struct Wanted {
    pub paths: Vec<PathBuf>,
    /// Whether it may read any file, as `npm publish` does.
    pub all_ignored: bool,
}

pub(crate) struct Ledger<'a> {
    layout: &'a Layout,
    session: &'a mut Session,
    pub recorder: Arc<PlanFile>,
    /// The plan's file actions. A held command has not run, so it changes nothing in the view.
    files: ActionMap,
    scanner: Scanner,
    contest: Contest,
    repository: Option<RepositoryWatch>,
    /// When each call that ran had ended, what it was, and whether it had the network.
    timeline: Vec<(i64, String, bool)>,
}

/// What one look at the view came to.
struct Look {
    actions: Vec<Arc<Action>>,
    found: Found,
    problems: Vec<String>,
}

impl<'a> Ledger<'a> {
    /// Starts a run, on top of the earlier ones if there were any.
    pub fn begin(
        layout: &'a Layout,
        session: &'a mut Session,
        options: &Options,
    ) -> Result<Self, Error> {
        let (upper, now) = (Upper::new(&layout.project), session.now()?);
        let words = options.command.iter().map(|word| word.to_string_lossy());
        let was_trustworthy = session.is_trustworthy();
        let plan = load(session, layout)?;
        let own = upper
            .walk(layout.root())
            .filter(|(path, found)| !found.is_dir() || upper.is_opaque(path));
        let record = &mut session.record;
        record.inherited = own.map(|(path, _)| Target::new(layout.root(), &path)).collect();
        record.earlier_actions = plan.actions.last().map_or(0, |action| action.id);
        (record.first_started, record.started) = (record.first_started.min(now), now);
        (record.command, record.network) = (shell_words::join(words), options.network);
        (record.include_ignored, record.finished) = (options.include_ignored, None);
        record.boot = dryrun_view::boot_id();

        let mut ledger = Self::with_plan(layout, session, &plan);
        if !was_trustworthy && ledger.differs_from_view()? {
            return Err(Error::CannotContinue(
                plan.header.id,
                "its view was damaged when the machine went down",
            ));
        }
        ledger.repository.as_ref().map_or(Ok(()), RepositoryWatch::take_baseline)?;
        Ok(ledger)
    }

    /// Takes up a run that was cut off.
    pub fn resume(layout: &'a Layout, session: &'a mut Session) -> Result<Self, Error> {
        let plan = load(session, layout)?;
        Ok(Self::with_plan(layout, session, &plan))
    }

    fn with_plan(layout: &'a Layout, session: &'a mut Session, plan: &Plan) -> Self {
        Self {
            recorder: Arc::new(PlanFile::with_id(
                session.record.plan.as_path().into(),
                session.id.clone(),
            )),
            files: plan
                .actions
                .iter()
                .filter(|action| action.change.is_file_action())
                .cloned()
                .collect(),
            scanner: Scanner::new(layout, session.record.include_ignored),
            contest: Contest::new(layout.root(), &session.record),
            repository: RepositoryWatch::new(layout, &session.folder, plan),
            timeline: Vec::new(),
            layout,
            session,
        }
    }

    /// From here on, a run that is cut off can be recovered.
    pub fn note_start(&mut self) -> io::Result<()> {
        self.session.keep()
    }

    pub fn layout(&self) -> &Layout {
        self.layout
    }

    /// The project as the plan has it so far.
    pub fn staged(&self) -> Staged<'_> {
        Staged::new(self.layout.root(), &Disk, &self.files)
    }

    /// Records what a call has just changed. What fails now is tried again at the next look.
    pub fn after_call(&mut self, view: &View, cause: &Cause) -> Result<Vec<Arc<Action>>, Error> {
        let now =
            Timestamp::now().0.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        self.timeline.push((now, cause.what.clone(), cause.was_online));
        Ok(self.look(view, cause, Depth::Quick, &Wanted::default())?.actions)
    }

    /// Brings the plan fully up to date, since a held call comes next.
    pub fn before_held(&mut self, view: &View, wanted: &Wanted) -> Result<(), Error> {
        match self.look(view, &self.the_run(), Depth::Full, wanted)?.problems {
            problems if problems.is_empty() => Ok(()),
            problems => Err(io::Error::other(format!(
                "earlier changes could not be recorded: {}",
                list(&problems)
            ))
            .into()),
        }
    }

    /// Completes the plan, and returns it with its notes. Without a view, the plan so far stands.
    pub fn finish(mut self, view: Option<&View>) -> Result<(Option<Plan>, Vec<String>), Error> {
        let look = view
            .map(|view| self.look(view, &self.the_run(), Depth::Full, &Wanted::default()))
            .transpose()?;
        let (root, saved) = (self.layout.root(), load(self.session, self.layout)?);
        let mut plan = saved.clone();
        let own =
            plan.actions.partition_point(|action| action.id <= self.session.record.earlier_actions);
        let mut actions = changes::drop_round_trips(&plan.actions.split_off(own));

        let mut notes = Vec::new();
        if self.session.record.network || saved.notes.iter().any(|note| note == HAD_NETWORK) {
            notes.push(HAD_NETWORK.to_owned());
        }
        match look {
            None => notes
                .push("The machine went down during the rehearsal, so the plan ends early.".into()),
            Some(Look { found, mut problems, .. }) => {
                let mut leftovers = Leftovers::new(self.layout, &found);
                let was_download =
                    |time| self.call_at(time).is_some_and(|(.., was_online)| *was_online);
                let (rescued, unrescued) = changes::rescue(
                    root,
                    &plan.actions,
                    &mut actions,
                    &mut leftovers,
                    self.blobs(),
                    was_download,
                );
                problems.extend(unrescued);
                notes.extend(self.notes(&actions, leftovers, &rescued, &problems));
            }
        }
        extend_in_order(&mut plan, actions);
        plan.notes.clone_from(&notes);

        let path = self.session.record.plan.as_path();
        if plan.actions.is_empty() {
            path.exists().then(|| record::discard(path)).transpose()?;
            self.session.abandon();
            return Ok((None, notes));
        }
        if plan != saved {
            record::replace(path, &plan)?;
        }
        self.session.record.finished = Some(plan.digest());
        self.session.keep()?;
        view.is_none().then(|| self.session.abandon());
        Ok((Some(plan), notes))
    }

    fn notes(
        &self,
        actions: &[Arc<Action>],
        mut leftovers: Leftovers,
        rescued: &[PathBuf],
        problems: &[String],
    ) -> Vec<String> {
        let staged = self.staged();
        leftovers.0.retain(|file| {
            !staged.planned(&file.path).is_ok_and(|it| it.is_some_and(|it| it.is_file()))
        });
        let contested = actions
            .iter()
            .filter(|action| action.is_contested)
            .map(|action| action.change.subject());
        let rescued = rescued.iter().map(|path| staged.target(path).escaped().into_owned());
        let flagged = self.repository.as_ref().map(RepositoryWatch::flagged).unwrap_or_default();
        let lists = [
            ("Could NOT be recorded", problems.to_vec()),
            (
                "Changed outside the rehearsal meanwhile, so apply will skip",
                BTreeSet::from_iter(contested).into_iter().collect(),
            ),
            ("Changed in .git, and not in the plan", flagged),
            ("In the plan because it holds what the plan deletes", rescued.collect()),
        ];
        let notes = lists
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(what, items)| format!("{what}: {}.", list(&items)));
        let made_by = |time| {
            self.call_at(time).map_or(&self.session.record.command, |(_, what, _)| what).clone()
        };
        notes
            .chain(leftovers.notes(self.layout, |time| shorten(&made_by(time), 100).into()))
            .collect()
    }

    fn call_at(&self, time: i64) -> Option<&(i64, String, bool)> {
        self.timeline.get(self.timeline.partition_point(|(ended, ..)| *ended < time))
    }

    /// The cause of what no single call is known to have done.
    fn the_run(&self) -> Cause {
        let command = &self.session.record.command;
        Cause {
            tool: "dryrun run".into(),
            input: Arc::new(json!({ "command": command })),
            client_id: None,
            folder: self.layout.root().to_owned(),
            what: command.clone(),
            why: None,
            was_online: false,
        }
    }

    fn blobs(&self) -> PathBuf {
        self.session.folder.join("blobs")
    }

    fn differs_from_view(&mut self) -> Result<bool, Error> {
        let found = self.scan(Depth::Full, &Wanted::default(), &[])?;
        let mut draft = Draft::new(self.staged(), 0, u32::MAX / 2).unbounded();
        let mut recording = Recording::new(&mut draft, self.blobs());
        recording.record(&found, &self.scanner.upper, &self.contest);
        let contested = recording.contested;
        let mut targets = draft.changes().iter().flat_map(|change| change.effects());
        Ok(targets.any(|effect| !contested.contains(&effect.target.under(self.layout.root()))))
    }

    fn look(
        &mut self,
        view: &View,
        cause: &Cause,
        depth: Depth,
        wanted: &Wanted,
    ) -> Result<Look, Error> {
        let look = self.try_to_look(view, cause, depth, wanted);
        if !look.as_ref().is_ok_and(|look| look.problems.is_empty()) {
            self.scanner.forget();
            self.repository.as_mut().map(RepositoryWatch::forget);
        }
        look
    }

    fn try_to_look(
        &mut self,
        view: &View,
        cause: &Cause,
        mut depth: Depth,
        wanted: &Wanted,
    ) -> Result<Look, Error> {
        let (root, mut problems) = (self.layout.root(), Vec::new());
        let git =
            self.repository.as_mut().map(|repository| repository.changes(view, depth)).transpose();
        let git = git
            .inspect_err(|why| problems.push(format!("the repository ({why})")))
            .ok()
            .flatten()
            .flatten();
        let added = self
            .repository
            .as_ref()
            .zip(git.as_ref())
            .map(|(repository, git)| repository.added_files(git));
        // A commit must find every file that it holds in the plan ahead of it.
        depth = if git.is_some() { Depth::Full } else { depth };
        let found = self.scan(depth, wanted, &added.unwrap_or_default())?;
        problems.extend(
            found
                .unreadable
                .iter()
                .map(|path| format!("{} (it cannot be read)", Target::new(root, path).escaped())),
        );
        let temporary: Vec<_> =
            wanted.paths.iter().filter(|path| self.layout.is_temporary(path)).collect();
        if found.present.is_empty()
            && found.gone.is_empty()
            && git.is_none()
            && temporary.is_empty()
        {
            return Ok(Look { actions: Vec::new(), found, problems });
        }

        let (last_call, last_action) =
            self.recorder.peek(root, "")?.map_or((0, 0), |plan| plan.last_ids());
        let mut draft = Draft::new(self.staged(), last_call + 1, last_action + 1).unbounded();
        let mut recording = Recording::new(&mut draft, self.blobs());
        recording.record(&found, &self.scanner.upper, &self.contest);
        for (path, place) in
            temporary.into_iter().filter_map(|path| Some((path, self.layout.upper_of(path)?)))
        {
            if let Some(now) = Fingerprint::take(&Disk, &place).ok().filter(Fingerprint::is_file) {
                recording.attempt(path, |it| it.put(path, &place, &now));
            }
        }
        problems.extend(recording.problems);
        let contested = recording.contested;
        git.clone().map_or(Ok(()), |git| draft.change_repository(git))?;

        let summary = format!("Would do what `{}` did", shorten(&cause.what, 200));
        let mut actions = draft.finish(&shorten(cause.why.as_deref().unwrap_or(&cause.what), 600));
        for action in &mut actions {
            let is_contested =
                action.change.effects().any(|it| contested.contains(&it.target.under(root)));
            Arc::make_mut(action).is_contested = is_contested;
        }
        if !actions.is_empty() {
            let call = HeldCall {
                id: last_call + 1,
                tool: cause.tool.clone(),
                client_id: cause.client_id.clone(),
                agent: None,
                actions: actions.len(),
                retry_of: None,
                summary,
                folder: Target::new(root, &cause.folder),
                input: cause.input.clone(),
            };
            let plan = self.recorder.open(root, "")?;
            if plan.last_ids() != (last_call, last_action) {
                return Err(io::Error::other("something else is adding to the plan").into());
            }
            plan.append(call, actions.clone())?;
        }
        self.files.extend(actions.iter().filter(|action| action.change.is_file_action()).cloned());
        if let Some((repository, git)) = self.repository.as_mut().zip(git) {
            repository.note_recorded(&git);
        }
        Ok(Look { actions, found, problems })
    }

    /// Scans, and takes in those left-out paths that the plan cannot do without.
    fn scan(&mut self, depth: Depth, wanted: &Wanted, tracked: &[PathBuf]) -> Result<Found, Error> {
        let (root, staged) =
            (self.layout.root(), Staged::new(self.layout.root(), &Disk, &self.files));
        let is_tracked =
            |folder: &Path| self.repository.as_ref().is_some_and(|it| it.tracks(folder));
        let mut found = self.scanner.scan(&staged, &self.contest, &is_tracked, depth)?;

        let is_left_out = |path: &&PathBuf| {
            path.ancestors()
                .any(|it| matches!(found.left_out.get(it), Some(Reason::Ignored | Reason::Built)))
        };
        let mut adopted: Vec<_> =
            wanted.paths.iter().chain(tracked).filter(is_left_out).cloned().collect();
        // An ignored folder whose old files change gets its new ones too, or it would be half done.
        let mut changes = HashMap::new();
        for (path, _) in found.left_out.iter().filter(|(_, reason)| **reason == Reason::Ignored) {
            let is_named = wanted.all_ignored
                || wanted.paths.iter().any(|named| path.starts_with(named) && named != root);
            let mut has_changes = |folder: &PathBuf| {
                *changes.entry(folder.clone()).or_insert_with(|| {
                    let mut below = found
                        .present
                        .range(folder.clone()..)
                        .take_while(|it| it.starts_with(folder));
                    let differs = |it: &PathBuf| {
                        Fingerprint::take(&Disk, &self.scanner.upper.place_of(it)).ok()
                            != staged.fingerprint(it).ok()
                    };
                    staged.find(Key::Below(&staged.target(folder))).next().is_some()
                        || found.gone.iter().any(|it| it.starts_with(folder))
                        || below.any(differs)
                })
            };
            if is_named
                || found
                    .ignored_folders
                    .iter()
                    .any(|folder| path.starts_with(folder) && has_changes(folder))
            {
                adopted.push(path.clone());
            }
        }
        for path in &adopted {
            self.scanner.adopt(path, &mut found);
            found.left_out.remove(path);
        }
        Ok(found)
    }
}

const HAD_NETWORK: &str =
    "The commands had the network, so they may have changed the outside for real.";

/// The plan so far, which has no file until it has an action.
fn load(session: &Session, layout: &Layout) -> Result<Plan, ReadError> {
    let path = session.record.plan.as_path();
    match path.exists().then(|| Plan::load(path)) {
        None | Some(Err(ReadError::Empty(_))) => {
            let (id, project) = (session.id.clone(), layout.root().to_owned());
            Ok(Plan::new(Header {
                id,
                project,
                created: Timestamp::now(),
                landmarks: Default::default(),
            }))
        }
        Some(loaded) => loaded,
    }
}

/// Numbers `actions` on from the plan's own, and drops the calls that are left with none.
fn extend_in_order(plan: &mut Plan, actions: Vec<Arc<Action>>) {
    let first = plan.actions.last().map_or(1, |action| action.id + 1);
    plan.actions.extend(actions.into_iter().zip(first..).map(|(mut action, id)| {
        if action.id != id {
            Arc::make_mut(&mut action).id = id;
        }
        action
    }));
    let mut counts = HashMap::new();
    plan.actions.iter().for_each(|action| *counts.entry(action.call).or_default() += 1);
    plan.calls.retain_mut(|call| {
        counts.get(&call.id).inspect(|count| Arc::make_mut(call).actions = **count).is_some()
    });
}
