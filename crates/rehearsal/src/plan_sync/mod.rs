//! Keeping the plan in step with the view.

mod batch;
mod catch_up;
mod finish;
mod folded;
mod git;
mod originals;
mod timeline;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::project::temporary_folders;
use dryrun_plan::record::{PlanFile, Recorder};
use dryrun_plan::tree::Disk;
use dryrun_plan::{
    Action, ActionId, ActionMap, CallId, Change, Fingerprint, GroupKind, Header, Kind, Plan,
    Project, ReadError, StageError, Staged, Target, Timestamp,
};
use dryrun_view::View;
use serde_json::json;
pub(crate) use timeline::Cause;
use timeline::{Ran, Timeline};

use crate::changes::{
    Bases, Classifier, ConcurrentEdits, Depth, Found, KnownVersions, OtherRepositories,
    RepositoryWatch, Scan, Scanner, Wanted, list,
};
use crate::layout::Layout;
use crate::session::{BASES, KNOWN, Session};
use crate::{Error, Listener, Options};

pub(crate) struct PlanSync<'a> {
    layout: &'a Layout,
    session: &'a mut Session,
    pub recorder: Arc<PlanFile>,
    pub listener: Option<Arc<dyn Listener>>,
    /// The plan's actions that are [in the view](is_in_view).
    files: ActionMap,
    scanner: Scanner,
    edits: ConcurrentEdits,
    bases: Bases,
    known: KnownVersions,
    repository: Option<RepositoryWatch<'a>>,
    others: OtherRepositories,
    timeline: Timeline,
    /// For each folded folder that is still to be recorded, the first call that wrote in it.
    first_written: HashMap<PathBuf, CallId>,
    /// The commands that are in the plan in the place of a folder.
    installs: HashSet<String>,
    /// The paths in temporary folders that are carried, since a loss may need them.
    temporary: Vec<PathBuf>,
    /// The paths that have a stale action since they could not be recorded.
    given_up: HashSet<PathBuf>,
    /// What the last look could not record, and why.
    problems: Vec<String>,
    /// The files that it found as the plan has them, each with its mtime.
    unchanged: Vec<(PathBuf, i64)>,
}

/// When the view is looked at.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    AfterCall,
    BeforeHeld,
    /// A reviewer is about to read the plan, and some path cannot be recorded.
    BeforeReview,
    /// It has ended. What cannot be recorded now becomes a stale action.
    End,
}

impl<'a> PlanSync<'a> {
    /// Starts a run, on top of the earlier ones if there were any.
    pub fn begin(
        layout: &'a Layout,
        session: &'a mut Session,
        options: &Options,
    ) -> Result<Self, Error> {
        let (view, now) = (layout.files(), session.now()?);
        // An agent's flags can hold its servers' tokens.
        let shown = if options.agent.is_some() { 1 } else { usize::MAX };
        let words = options.command.iter().take(shown).map(|word| word.to_string_lossy());
        let was_trustworthy = session.is_trustworthy();
        let plan = load(session, layout)?;
        let own = view.walk(layout.root(), |it| !view.hides_real(it) && it.is_dir());
        let own = own
            .into_iter()
            .filter(|(path, own)| !own.is_folder() || view.hides_real(path) || !path.is_dir());
        let record = &mut session.record;
        record.inherited = own.map(|(path, _)| Target::new(layout.root(), &path)).collect();
        record.earlier_actions = plan.last_id();
        (record.first_started, record.started) = (record.first_started.min(now), now);
        (record.command, record.network) = (shell_words::join(words), options.network);
        (record.folder, record.is_agent) =
            (Some(Target::new(layout.root(), &options.folder)), options.agent.is_some());
        (record.include_ignored, record.finished) = (options.include_ignored, None);
        record.boot = dryrun_view::boot_id();

        let sync = Self::with_plan(layout, session, &plan);
        if !was_trustworthy && !sync.session.record.is_behind && sync.differs_from_view()? {
            let why = "its view was damaged when the machine went down";
            return Err(Error::CannotContinue(plan.header.id, why));
        }
        sync.repository.as_ref().map_or(Ok(()), RepositoryWatch::drop_old_copies)?;
        Ok(sync)
    }

    /// Takes note of the real project. Call this before anything runs in the view.
    pub fn take_notes(&mut self, options: &Options) -> io::Result<()> {
        self.repository.as_ref().map_or(Ok(()), RepositoryWatch::take_baseline)?;
        self.edits.start_listing();
        // It would slow the first filling of a clone.
        if options.continues.is_some() || self.layout.site.as_clone().is_none() {
            self.note_bases();
        }
        Ok(())
    }

    /// Takes up a run that was cut off.
    pub fn resume(layout: &'a Layout, session: &'a mut Session) -> Result<Self, Error> {
        let plan = load(session, layout)?;
        Ok(Self::with_plan(layout, session, &plan))
    }

    fn with_plan(layout: &'a Layout, session: &'a mut Session, plan: &Plan) -> Self {
        let (others, installs) = recorded_in(plan);
        Self {
            recorder: Arc::new(PlanFile::with_id(
                session.record.plan.as_path().into(),
                session.id.clone(),
            )),
            listener: None,
            files: plan.actions.iter().filter(|it| is_in_view(it)).cloned().collect(),
            scanner: Scanner::default(),
            edits: ConcurrentEdits::new(layout.root(), &session.record),
            bases: Bases::load(&session.folder.join(BASES)),
            known: KnownVersions::load(&session.folder.join(KNOWN)),
            repository: RepositoryWatch::new(layout, &session.folder, session.record.started, plan),
            others,
            timeline: Timeline::default(),
            first_written: HashMap::new(),
            installs,
            temporary: Vec::new(),
            given_up: HashSet::new(),
            problems: Vec::new(),
            unchanged: Vec::new(),
            layout,
            session,
        }
    }

    /// From here on, a run that is cut off can be recovered.
    pub fn note_start(&mut self) -> io::Result<()> {
        if !self.bases.is_noting() {
            self.note_bases();
        }
        self.session.keep()
    }

    /// Has `conversation` hear of the plan, and resume in it.
    pub fn note_conversation(&self, conversation: &str) -> io::Result<()> {
        let (news, id) = (self.session.project.news(), &self.session.id);
        if conversation.is_empty() || news.plans_of(conversation).last() == Some(id) {
            return Ok(());
        }
        news.follow(conversation, id)
    }

    pub fn project(&self) -> &Project {
        &self.session.project
    }

    pub fn id(&self) -> &str {
        &self.session.id
    }

    /// Keeps the names of requests that were not let out, for the plan's notes.
    pub fn note_refused(&mut self, requests: impl Iterator<Item = String>) -> io::Result<()> {
        let known = self.session.record.refused.len();
        self.session.record.refused.extend(requests);
        if self.session.record.refused.len() > known { self.session.keep() } else { Ok(()) }
    }

    pub fn plan_path(&self) -> &Path {
        self.session.record.plan.as_path()
    }

    pub fn layout(&self) -> &Layout {
        self.layout
    }

    /// The project as the plan has it so far.
    pub fn staged(&self) -> Staged<'_> {
        Staged::new(self.layout.root(), &Disk, &self.files)
    }

    /// Records what a call has just changed. What fails now is tried again at the next look.
    pub fn after_call(
        &mut self,
        view: &dyn View,
        cause: &Cause,
    ) -> Result<Vec<Arc<Action>>, Error> {
        Ok(self.look_after(view, cause, Stage::AfterCall)?.0)
    }

    /// Brings the plan fully up to date, since a held call comes next, which names these paths.
    pub fn before_held(&mut self, view: &dyn View, named: Vec<PathBuf>) -> Result<(), Error> {
        self.layout.collect(&self.holding_less_than_all(&named), None)?;
        let wanted = Wanted { by_hand: Vec::new(), named: self.only_written(named) };
        let (_, found) = self.look(view, &self.the_run(), Stage::BeforeHeld, &wanted)?;
        self.record_folded(view, &found.folded, Stage::BeforeHeld)?;
        if self.problems.is_empty() {
            return Ok(());
        }
        let why = format!("earlier changes could not be recorded: {}", list(&self.problems));
        Err(io::Error::other(why).into())
    }

    /// Records what `cause` has changed, and adds it to the timeline.
    fn look_after(
        &mut self,
        view: &dyn View,
        cause: &Cause,
        stage: Stage,
    ) -> Result<(Vec<Arc<Action>>, Found), Error> {
        let (root, home) = (self.layout.root(), self.layout.home.as_deref());
        let resolved = |paths: &[PathBuf]| {
            Vec::from_iter(paths.iter().filter_map(|it| self.staged().resolve(it).ok()))
        };
        let mut by_hand = resolved(&cause.files);
        by_hand.retain(|path| path.starts_with(root));
        let mut named = resolved(&home.map(|home| cause.named_in(home)).unwrap_or_default());
        named.retain(|it| !it.starts_with(root) && !self.layout.is_temporary(it));
        let is_complete = matches!(stage, Stage::BeforeReview | Stage::End);
        self.layout.collect(&by_hand, is_complete.then_some(&BTreeSet::new()))?;
        let (ended, call) = (Timestamp::now().nanoseconds(), self.last_ids()?.0 + 1);
        let wanted = Wanted { by_hand, named: self.only_written(named) };

        let look = self.look(view, cause, stage, &wanted);
        let actions = look.as_ref().map(|(actions, _)| &actions[..]).ok();
        let any = |test: fn(&Arc<Action>) -> bool| actions.is_none_or(|it| it.iter().any(test));
        self.timeline.0.push(Ran {
            cause: cause.clone(),
            ended,
            call,
            changed_files: any(|it| !it.is_ignored),
            deleted_files: any(|it| it.change.kind() == Kind::Delete && it.group.is_none()),
        });
        let (mut actions, found) = look?;
        // What is left for the end would come after a listener's last chance to hear.
        if self.listener.is_some() && stage == Stage::AfterCall {
            let classifier = self.classifier();
            let is_minor = |top: &&PathBuf| classifier.of(top, true).is_in(GroupKind::Build);
            let tops = Vec::from_iter(found.folded.iter().filter(|it| !is_minor(it)).cloned());
            actions.extend(self.record_folded(view, &tops, stage)?);
        }
        Ok((actions, found))
    }

    /// Those of `paths` that the view has written, but for the folders that hold everything.
    fn only_written(&self, paths: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut paths = self.holding_less_than_all(&paths);
        paths.retain(|path| self.layout.files().own(path).is_some());
        paths
    }

    fn holding_less_than_all(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let layout = self.layout;
        let tops =
            Vec::from_iter([layout.root().to_owned()].into_iter().chain(layout.home.clone()));
        let holds_all = |path: &PathBuf| {
            tops.iter().chain(temporary_folders()).any(|top| top.starts_with(path))
        };
        paths.iter().filter(|path| !holds_all(path)).cloned().collect()
    }

    /// The cause of what no single call is known to have done.
    fn the_run(&self) -> Cause {
        let (record, root) = (&self.session.record, self.layout.root());
        Cause {
            tool: "dryrun run".into(),
            input: Arc::new(json!({ "command": record.command })),
            client_id: None,
            folder: record.folder.as_ref().map_or(root.to_owned(), |it| it.under(root)),
            what: record.command.clone(),
            why: None,
            is_command: !record.is_agent,
            files: Vec::new(),
            preview: None,
        }
    }

    fn differs_from_view(&self) -> Result<bool, Error> {
        let (classifier, wanted) = (self.classifier(), Wanted::default());
        let found = self.scan(&classifier, Depth::Full, &wanted, |scan| scan.all())?;
        let folded = found
            .folded
            .iter()
            .map(|top| self.scan(&classifier, Depth::Full, &wanted, |scan| scan.folded(top)));
        let folded = folded.collect::<Result<Vec<_>, _>>()?;
        self.scanner.forget();
        for found in folded.iter().chain([&found]) {
            let batch = self.draft_files(&classifier, found, &[], 0, Stage::End)?;
            if batch.actions.iter().any(|it| {
                it.stale.is_none()
                    && it.group.as_ref().is_none_or(|it| it.kind != GroupKind::Repository)
            }) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Records all that has changed, folded folders aside.
    fn look(
        &mut self,
        view: &dyn View,
        cause: &Cause,
        stage: Stage,
        wanted: &Wanted,
    ) -> Result<(Vec<Arc<Action>>, Found), Error> {
        self.problems.clear();
        self.unchanged.clear();
        let look = self.try_to_look(view, cause, stage, wanted);
        if look.is_err() {
            self.scanner.forget();
        }
        look
    }

    fn try_to_look(
        &mut self,
        view: &dyn View,
        cause: &Cause,
        stage: Stage,
        wanted: &Wanted,
    ) -> Result<(Vec<Arc<Action>>, Found), Error> {
        let is_quick = stage == Stage::AfterCall && self.listener.is_none();
        let mut depth = if is_quick { Depth::Quick } else { Depth::Full };
        let staged = Staged::new(self.layout.root(), &Disk, &self.files);
        let repository = self.repository.as_mut().filter(|it| it.is_intact());
        let own = git::or_stale(
            repository.map_or(Ok(None), |it| it.changes(view, &staged, depth)),
            stage,
        )?;
        // A commit must find every file that it holds in the plan ahead of it.
        depth = if own.is_some() { Depth::Full } else { depth };
        let mut classifier = self.classifier();
        classifier.newly_tracked = own.as_ref().map(|it| &it.git);
        let found = self.scan(&classifier, depth, wanted, |scan| scan.all())?;

        let call = self.last_ids()?.0 + 1;
        let mut batch = self.draft_files(&classifier, &found, &wanted.by_hand, call, stage)?;
        self.add_git_actions(view, &mut batch, own, stage)?;
        let actions = self.append(cause, batch)?;
        self.repository.as_mut().map(RepositoryWatch::confirm);
        for top in &found.folded {
            self.first_written.entry(top.clone()).or_insert(call);
        }
        Ok((actions, found))
    }

    fn classifier(&self) -> Classifier<'_> {
        let repository = self.repository.as_ref().filter(|it| it.is_intact());
        let mut classifier =
            self.scanner.classifier(self.layout, repository, self.session.record.include_ignored);
        classifier.temporary = &self.temporary;
        classifier
    }

    fn scan(
        &self,
        classifier: &Classifier,
        depth: Depth,
        wanted: &Wanted,
        run: impl FnOnce(&Scan) -> Result<Found, StageError>,
    ) -> Result<Found, StageError> {
        run(&Scan {
            scanner: &self.scanner,
            classifier,
            staged: &self.staged(),
            edits: &self.edits,
            known: &self.known,
            depth,
            wanted,
        })
    }

    fn last_ids(&self) -> Result<(CallId, ActionId), ReadError> {
        Ok(self.recorder.peek(self.layout.root(), "")?.map_or((0, 0), |plan| plan.last_ids()))
    }
}

/// What `plan` has of other repositories, and the commands that it has in the place of a folder.
fn recorded_in(plan: &Plan) -> (OtherRepositories, HashSet<String>) {
    let (mut others, mut installs) = (OtherRepositories::default(), HashSet::new());
    for action in &plan.actions {
        match &action.change {
            Change::Git(git) => others.note_recorded(git),
            Change::Command(it) if action.group.is_some() => _ = installs.insert(it.text.clone()),
            _ => {}
        }
    }
    (others, installs)
}

/// Whether the view shows what `action` does. A held command has not run, and a held change to the
/// outside has not been made.
pub(crate) fn is_in_view(action: &Action) -> bool {
    let is_outside = action.change.effects().any(|it| it.target.is_outside());
    let is_unrecorded = action.change.effects().any(|it| *it.after == Fingerprint::Special);
    action.change.is_file_action() && !is_unrecorded && (!is_outside || action.by_command.is_some())
}

/// The plan so far, which has no file until it has an action.
pub(crate) fn load(session: &Session, layout: &Layout) -> Result<Plan, ReadError> {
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
