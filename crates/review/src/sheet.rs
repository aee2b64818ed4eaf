//! A plan, and all that is known about it where it is to be applied.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use dryrun_plan::apply::{Past, Ports, ToolCall};
use dryrun_plan::diff::Hunk;
use dryrun_plan::net::{Contents, Net};
use dryrun_plan::review::{Choice, Review, ReviewFile, Reviewer, Standing};
use dryrun_plan::text::Visible;
use dryrun_plan::{Action, ActionId, Change, Hash, McpTool, Plan, Project, ReadError, Target};

use crate::commits::Commits;
use crate::concerns::{self, Concern, Findings};
use crate::rows::{self, Row};
use crate::secrets::SecretParts;

/// What the user has said about reviews, in `dryrun.toml`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules<'a> {
    /// Globs for the folders that a plan is expected to stay in. Without any, it is all of them.
    pub expected: &'a [String],
    /// Globs for files that hold secrets, beside the well-known ones.
    pub secrets: &'a [String],
}

/// A plan, ready to be shown. Diffs are made when they are asked for.
pub struct Sheet<'a> {
    /// The plan.
    pub plan: &'a Plan,
    /// Its net changes.
    pub net: Net,
    /// The contents behind them.
    pub contents: Contents<'a>,
    /// The decisions beside the plan, unless there are none or they are of another version of it.
    pub review: Option<Review>,
    /// Its applies and undos so far.
    pub past: Past,
    pub(crate) ports: Ports<'a>,
    pub(crate) root: &'a Path,
    pub(crate) done: BTreeSet<ActionId>,
    pub(crate) carried: HashSet<&'a Target>,
    pub(crate) secrets: SecretParts,
    pub(crate) findings: Findings,
    /// By entry. It is empty if nothing is decided or applied.
    pub(crate) standings: Vec<Standing>,
    /// The choices on the hunks of each entry that has different ones.
    pub(crate) parts: HashMap<usize, Vec<Choice>>,
    pub(crate) commits: Commits<'a>,
    /// Why each of these tool calls cannot be made.
    pub(crate) obstacles: HashMap<ActionId, String>,
    has_other_review: bool,
    pub(crate) is_step_by_step: bool,
}

impl<'a> Sheet<'a> {
    /// Looks at `plan` beside the checkout of `project`. Its review is read from beside `file`.
    pub fn new(
        ports: Ports<'a>,
        project: &'a Project,
        plan: &'a Plan,
        file: Option<&Path>,
        rules: &Rules,
    ) -> Result<Self, ReadError> {
        let past = Past::of_plan(ports.tree, project, plan, file)?;
        let contents = Contents::of_plan(plan, project, &past, ports.tree);
        let review = file.map(|file| ReviewFile::beside(file).load()).transpose()?.flatten();
        let has_other_review = review.as_ref().is_some_and(|review| !review.fits(plan));
        let (review, done) = (review.filter(|_| !has_other_review), past.done());
        let commits = Commits::new(plan, &project.root, ports);
        let mut secrets = SecretParts::of(&plan.actions, &project.root, ports.tree, rules.secrets);
        secrets.add_commits(&plan.actions, &commits, &contents);
        secrets.add_calls(&plan.calls);
        let mut sheet = Self {
            plan,
            net: review.as_ref().unwrap_or(&Review::default()).net(plan, &done),
            contents,
            review,
            done,
            past,
            ports,
            root: &project.root,
            carried: plan.counted_as_inside(ports.tree, &project.root),
            secrets,
            findings: Findings::default(),
            standings: Vec::new(),
            parts: HashMap::new(),
            commits,
            obstacles: HashMap::new(),
            has_other_review,
            is_step_by_step: false,
        };
        sheet.findings = concerns::find(&sheet, project, rules);
        if sheet.review.is_some() || !sheet.done.is_empty() {
            let reviewer = sheet.reviewer();
            let all = || 0..sheet.net.entries.len();
            let parts = all().filter_map(|at| Some((at, reviewer.part(at)?.into()))).collect();
            (sheet.standings, sheet.parts) =
                (all().map(|at| reviewer.standing(at)).collect(), parts);
        }
        Ok(sheet)
    }

    /// Also warns of each tool call that apply cannot make. `obstacle` says why, for an MCP tool.
    pub fn with_servers(
        mut self,
        project: &Project,
        rules: &Rules,
        obstacle: impl Fn(&McpTool) -> Option<String>,
    ) -> Self {
        let mut known = HashMap::new();
        for action in self.plan.actions.iter().filter(|it| !self.done.contains(&it.id)) {
            let why = match &action.change {
                Change::Tool { mcp: Some(tool), .. } => {
                    known.entry(tool).or_insert_with(|| obstacle(tool)).clone()
                }
                Change::Tool { mcp: None, .. } => Some(ToolCall::ONLY_ITS_PROGRAM.into()),
                _ => None,
            };
            self.obstacles.extend(why.map(|why| (action.id, why)));
        }
        if !self.obstacles.is_empty() {
            self.findings = concerns::find(&self, project, rules);
        }
        self
    }

    /// The same plan action by action, which shows each version of a file. It is not for deciding.
    pub fn step_by_step(mut self, project: &Project, rules: &Rules) -> Self {
        (self.net, self.standings) = (Net::of_each(&self.plan.actions), Vec::new());
        self.parts.clear();
        self.findings = concerns::find(&self, project, rules);
        Self { is_step_by_step: true, ..self }
    }

    /// The counts line: `Plan 5c1e07b2: 1 to modify, 2 commands`.
    pub fn title(&self) -> String {
        let counts = if self.is_step_by_step { self.plan.counts() } else { self.net.counts() };
        format!("Plan {}: {counts}", Visible::line(&self.plan.header.id))
    }

    /// What deserves a look, the gravest first.
    pub fn concerns(&self) -> &[Concern] {
        &self.findings.concerns
    }

    /// Whether a concern is about this entry.
    pub fn is_flagged(&self, entry: usize) -> bool {
        self.findings.flags.contains_key(&entry)
    }

    /// The changes, with a folder that is deleted or moved whole as one.
    pub fn rows(&self) -> Vec<Row> {
        if self.is_step_by_step {
            (0..self.net.entries.len()).map(Row::of).collect()
        } else {
            rows::fold(&self.net)
        }
    }

    /// The diffs of what a `git` action commits or stages, as far as no row has them.
    pub fn commit_diffs(&self, action: &Action) -> Vec<Hunk> {
        let Change::Git(git) = &action.change else { return Vec::new() };
        self.commits.diffs(action.id, git, &self.contents).to_vec()
    }

    /// Takes up the review, or begins one. It numbers entries as [`Self::net`] does.
    pub fn reviewer(&self) -> Reviewer<'_> {
        Reviewer::new(
            self.plan,
            &self.contents,
            self.review.clone().unwrap_or_default(),
            self.done.clone(),
        )
    }

    /// Whether the decisions beside the plan are of another version of it.
    pub fn has_other_review(&self) -> bool {
        self.has_other_review
    }

    /// What `--expect` takes: the plan's digest, together with its review if it has one.
    pub fn digest(&self) -> Hash {
        self.review.as_ref().map_or_else(|| self.plan.digest(), |it| it.digest(self.plan))
    }

    /// The digest, and what has become of the plan.
    pub fn footer(&self) -> String {
        let states = [
            (self.plan.sealed.is_some(), ", sealed by an apply"),
            (self.review.is_some(), ", under review: apply takes only what is accepted"),
            (self.has_other_review, ", with a review of another version"),
        ];
        let states: String = states.iter().filter(|(holds, _)| *holds).map(|it| it.1).collect();
        format!("Digest {}{states}", self.digest().short(Plan::DIGEST_DIGITS))
    }
}
