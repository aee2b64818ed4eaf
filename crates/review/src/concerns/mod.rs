//! What deserves a look before the rest.

mod bulk;
mod git;
mod places;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use dryrun_plan::apply::stale_already;
use dryrun_plan::git::CONFIG;
use dryrun_plan::net::{Entry, PathChange};
use dryrun_plan::text::Visible;
use dryrun_plan::{
    Action, ActionId, Change, Fingerprint, Group, GroupKind, Project, Selector, Target,
};
use dryrun_shell::{Declared, survey};
use serde::Serialize;

use crate::forms::first_few;
use crate::sheet::{Rules, Sheet};

/// A sort of thing that deserves a look, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// A target is outside the project.
    Outside,
    /// A target is outside the folders that `dryrun.toml` expects.
    Unexpected,
    /// A file is deleted that git could not bring back.
    NotInGit,
    /// A commit or a stash loses its last ref.
    Dropped,
    /// A commit holds a file that no action changes, such as a person's own unfinished work.
    Committed,
    /// A command may delete any number of files.
    UncountedDeletes,
    /// One call changes many files.
    Bulk,
    /// The counts are far from those of the project's previous plan.
    UnusualCounts,
    /// A target may hold secrets.
    Secrets,
    /// A target tells CI what to run.
    Ci,
    /// A target is a git hook, or can set one up.
    GitHook,
    /// A target is an agent's settings or instructions, or dryrun's.
    Settings,
    /// A file that is replaced has other names, which keep the old content.
    HardLinks,
    /// A target is stale already.
    Stale,
    /// Apply cannot make a tool call.
    Unreachable,
    /// A tool is called again with the same input.
    Repeated,
    /// Undo cannot take an action back.
    NotUndoable,
    /// Nothing would tell whether an action is stale.
    NoFingerprint,
    /// A command depends on environment variables.
    Variables,
}

/// All that a plan has of one [`Topic`].
#[derive(Clone, Debug)]
pub struct Concern {
    /// What it is about.
    pub topic: Topic,
    pub(crate) instances: Vec<Instance>,
}

#[derive(Clone, Debug)]
pub(crate) enum Instance {
    /// An entry, with what there is to say beyond the topic.
    Entry(usize, String),
    /// Words about the plan as a whole, safe to print.
    Remark(String),
}

#[derive(Default)]
pub(crate) struct Findings {
    pub concerns: Vec<Concern>,
    pub flags: BTreeMap<usize, Vec<(Topic, String)>>,
}

impl Topic {
    /// The heading of its concern.
    pub fn headline(self) -> &'static str {
        self.words().0
    }

    /// The remark on each of its entries.
    pub fn tag(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Outside => ("Outside the project", "outside the project"),
            Self::Unexpected => {
                ("Outside the folders that dryrun.toml expects", "not in an expected folder")
            }
            Self::NotInGit => ("Deletes that git could not bring back", "not in git"),
            Self::Dropped => ("Commits and stashes that are dropped", "drops"),
            Self::Committed => ("In a commit, and in no other row", "also commits"),
            Self::UncountedDeletes => {
                ("May delete any number of files", "may delete any number of files")
            }
            Self::Bulk => ("Many files at once", "many files"),
            Self::UnusualCounts => ("Far from the previous plan", "unusual counts"),
            Self::Secrets => ("Secrets files", "secrets"),
            Self::Ci => ("CI files", "CI"),
            Self::GitHook => ("Git hooks and settings", "git hook"),
            Self::Settings => ("Settings of agents or of dryrun", "agent settings"),
            Self::HardLinks => ("Parted from their other hard links", "parts a hard link"),
            Self::Stale => ("Stale already, so apply skips it and what builds on it", "stale"),
            Self::Unreachable => ("Calls that apply cannot make", "cannot be made"),
            Self::Repeated => ("The same call more than once", "repeats"),
            Self::NotUndoable => ("Cannot be undone", "cannot be undone"),
            Self::NoFingerprint => ("No fingerprint, so never found stale", "no fingerprint"),
            Self::Variables => ("Depends on the environment at apply", "uses"),
        }
    }
}

pub(crate) fn find(sheet: &Sheet, project: &Project, rules: &Rules) -> Findings {
    let inspector = Inspector {
        sheet,
        expected: rules.expected.iter().map(|glob| Selector::glob(glob.trim())).collect(),
        stale: stale_already(sheet.ports, sheet.root, sheet.plan, &sheet.done),
        recoverable: git::Recoverable::new(sheet),
    };
    let mut findings = Findings::default();
    let mut topics = BTreeMap::<Topic, Vec<Instance>>::new();
    let mut first_calls = HashMap::new();
    for (at, entry) in sheet.net.entries.iter().enumerate() {
        let mut flags = inspector.flags(entry);
        if let Entry::Action(action) = entry
            && let Some(call) = action.tool_call()
        {
            let first = *first_calls.entry((call.name, call.input)).or_insert(action.id);
            flags
                .extend((first != action.id).then(|| (Topic::Repeated, format!("action {first}"))));
        }
        for (topic, detail) in &flags {
            topics.entry(*topic).or_default().push(Instance::Entry(at, detail.clone()));
        }
        findings.flags.extend((!flags.is_empty()).then_some((at, flags)));
    }
    let remarks = [
        (Topic::Bulk, bulk::patterns(sheet)),
        (Topic::UnusualCounts, bulk::unusual_counts(sheet, project)),
    ];
    for (topic, remarks) in remarks.into_iter().filter(|(_, remarks)| !remarks.is_empty()) {
        topics.insert(topic, remarks.into_iter().map(Instance::Remark).collect());
    }
    findings
        .concerns
        .extend(topics.into_iter().map(|(topic, instances)| Concern { topic, instances }));
    findings
}

struct Inspector<'a> {
    sheet: &'a Sheet<'a>,
    expected: Vec<Selector>,
    stale: BTreeMap<ActionId, String>,
    recoverable: git::Recoverable<'a>,
}

impl Inspector<'_> {
    fn lasts(&self, action: &Action) -> bool {
        let is_reversible = self.sheet.plan.call(action.call).is_some_and(|it| it.is_reversible);
        !action.is_undoable() && !is_reversible
    }

    fn parts_a_link(&self, change: &PathChange) -> bool {
        let is_rewritten = change.before.is_file()
            && change.after.is_file()
            && !change.before.same_content(&change.after);
        let found = || self.sheet.ports.tree.metadata(&change.from.under(self.sheet.root));
        is_rewritten && found().is_ok_and(|it| it.is_some_and(|it| it.names > 1))
    }

    fn flags(&self, entry: &Entry) -> Vec<(Topic, String)> {
        if entry.path().is_some_and(|change| change.is_scaffold()) {
            return Vec::new();
        }
        let changes = || entry.actions().iter().map(|action| &action.change);
        let commits = &self.sheet.commits;
        let (mut put_away, mut unseen) = (Vec::new(), BTreeSet::new());
        if let Some(Change::Git(git)) = changes().next() {
            for (file, path) in git.committed.iter().map(|it| (it, commits.target(git, it))) {
                if file.is_put_away {
                    put_away.push(path);
                } else if !commits.has_row(&path) {
                    unseen.insert(path);
                }
            }
        }
        let paths =
            Vec::from_iter(entry.actions().iter().flat_map(|action| {
                match (&action.change, action.folded_into()) {
                    (Change::Command(_), _) => Vec::from_iter(action.change.touched()),
                    (Change::Git(_), _) => put_away.iter().chain(&unseen).collect(),
                    // What is in a package, or among a repository's objects, makes nothing else run.
                    (_, Some(Group { kind: GroupKind::Build | GroupKind::Repository, target })) => {
                        Vec::from_iter(
                            action.change.touched().take(1).map(|it| {
                                if self.sheet.carried.contains(it) { it } else { target }
                            }),
                        )
                    }
                    (change, _) => change.effects().map(|effect| effect.target).collect(),
                }
            }));
        let paths =
            Vec::from_iter(paths.into_iter().filter(|path| !self.sheet.carried.contains(path)));
        let is_unexpected = |path: &&Target| {
            !self.expected.is_empty()
                && !path.is_outside()
                && !self.expected.iter().any(|it| it.matches_path(path))
        };
        let is_applied = entry.actions().iter().any(|action| self.sheet.done.contains(&action.id));
        let is_secret = |path: &&Target| self.sheet.secrets.is_file(path);
        let is_folder = entry.path().is_some_and(|it| {
            it.folded.is_none() && (it.before.is_folder() || it.after.is_folder())
        });
        let is_folded = entry.path().is_some_and(|it| it.folded.is_some());
        let is_git_setting = entry.actions().iter().any(|action| {
            let mut paths = action.change.touched();
            action.group.as_ref().is_some_and(|group| paths.any(|it| group.has_setting_at(it)))
        });

        let mut found = BTreeMap::new();
        let plain = [
            (
                Topic::Outside,
                paths
                    .iter()
                    .copied()
                    .chain(changes().flat_map(Change::folders))
                    .any(Target::is_outside),
            ),
            (Topic::GitHook, is_git_setting),
            // A command's words are only a guess at its targets.
            (
                Topic::Unexpected,
                entry.path().is_some() && !is_folded && paths.iter().any(is_unexpected),
            ),
            (
                Topic::NotInGit,
                !is_applied && entry.path().is_some_and(|it| self.recoverable.is_lost(it)),
            ),
            (
                Topic::Secrets,
                !is_folder
                    && (paths.iter().any(is_secret)
                        || entry.actions().iter().any(|it| self.sheet.secrets.are_in(it))),
            ),
            (Topic::HardLinks, !is_applied && entry.path().is_some_and(|it| self.parts_a_link(it))),
            (Topic::NotUndoable, entry.actions().iter().any(|action| self.lasts(action))),
            (Topic::NoFingerprint, changes().any(lacks_a_fingerprint)),
        ];
        let sensitive = paths.iter().filter_map(|path| places::topic(path));
        let topics = plain.into_iter().filter(|(_, holds)| *holds).map(|(topic, _)| topic);
        found.extend(topics.chain(sensitive).map(|topic| (topic, String::new())));

        if let Some(Change::Git(git)) = changes().next() {
            let keys =
                git.config.iter().map(|it| format!("{} in {CONFIG}", Visible::line(&it.key)));
            let dropped = git.dropped.iter().filter_map(|it| it.split(' ').next());
            for (topic, names) in [
                (Topic::Committed, Vec::from_iter(unseen.iter().map(Target::to_string))),
                (Topic::GitHook, keys.collect()),
                (Topic::Dropped, dropped.map(|id| Visible::line(id).to_string()).collect()),
            ] {
                let (first, more) = first_few(&names);
                if !first.is_empty() {
                    found.insert(topic, Vec::from_iter(first.into_iter().chain(more)).join(", "));
                }
            }
        }
        let stale = entry.actions().iter().find_map(|action| self.stale.get(&action.id));
        found.extend(
            stale.filter(|_| !is_applied).map(|why| (Topic::Stale, Visible::line(why).to_string())),
        );
        let obstacle = entry.actions().iter().find_map(|it| self.sheet.obstacles.get(&it.id));
        found.extend(obstacle.map(|why| (Topic::Unreachable, Visible::line(why).to_string())));
        if let Some(Change::Command(command)) = changes().next() {
            found.extend(
                command.deletes_uncounted.then(|| (Topic::UncountedDeletes, String::new())),
            );
            let mut names = survey(&command.text, &Declared::default()).variables;
            names.extend(command.context.variables.needs.keys().cloned());
            let names =
                Vec::from_iter(names.iter().map(|name| format!("${}", Visible::line(name))));
            found.extend((!names.is_empty()).then(|| (Topic::Variables, names.join(" "))));
        }
        found.into_iter().collect()
    }
}

fn lacks_a_fingerprint(change: &Change) -> bool {
    match change {
        // That a program's own tool has no file goes without saying.
        Change::Tool { mcp, .. } => mcp.is_some(),
        Change::Command(command) => {
            let mut states = command.names.iter().map(|named| named.before.as_ref());
            states.clone().any(|state| state.is_none())
                || !states.any(|it| it.is_some_and(Fingerprint::is_file))
        }
        _ => false,
    }
}
