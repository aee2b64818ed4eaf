//! A held shell command: file actions if it is plain, else a `command` action.

mod site;
mod staged_files;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use dryrun_plan::text::shorten;
use dryrun_plan::tree::{FileType, Tree};
use dryrun_plan::{
    ActionMap, Change, Counts, Draft, HeldCommand, Key, Rewrite, ShellKind, Staged, project,
};
use dryrun_shell::plain::{self, Start};
use dryrun_shell::{Declared, Discards, Judgement, MAX_COMMAND_BYTES, Mention, Verdict, survey};

use crate::Environment;
use crate::intent::Impossible;
use crate::preview::Preview;
pub(crate) use site::CallSite;
use staged_files::StagedFiles;

/// The most paths that are recorded for one command.
const MAX_NAMES: usize = 10_000;

pub(crate) struct ShellCall<'a> {
    pub command: &'a str,
    pub description: Option<&'a str>,
    pub judgement: &'a Judgement,
    pub declared: &'a Declared,
    pub folder: PathBuf,
    pub environment: &'a Environment,
    pub kind: ShellKind,
}

impl ShellCall<'_> {
    pub fn work_out<'d>(
        &self,
        new_draft: impl Fn() -> Draft<'d>,
    ) -> Result<(Draft<'d>, Preview), Impossible> {
        if self.command.len() > MAX_COMMAND_BYTES {
            return Err(Impossible::OverLimit(self.judgement.reason.clone()));
        }
        if self.command.contains('\0') {
            return Err(Impossible::Refused("a command cannot hold a NUL character".into()));
        }
        let draft = match self.as_file_actions(new_draft()) {
            Some(draft) => draft,
            None => self.as_command(new_draft())?,
        };
        let mut summary = self.summary();
        if draft.changes().first().is_some_and(Change::is_file_action) {
            let counts: Counts = draft.changes().iter().map(Change::kind).collect();
            summary.push_str(&format!("; {counts}"));
        }
        let root = draft.staged().root();
        let targets =
            draft.changes().iter().flat_map(Change::touched).map(|target| target.under(root));
        let preview = Preview::new(&summary).with_targets(targets);
        Ok((draft, preview))
    }

    /// What can be said without looking at any file.
    pub fn outline(&self) -> Preview {
        Preview::new(&self.summary())
    }

    /// Whether the shell would be in another folder afterwards.
    pub fn moves_shell(&self) -> bool {
        survey(self.command, self.declared).moves_shell
    }

    /// The paths that a reading command may look at.
    pub fn paths_read(&self, staged: &Staged) -> Vec<PathBuf> {
        // A glob matches a file that the plan deletes, and should match one that it creates.
        let nothing = ActionMap::default();
        let mut sides = [staged.clone(), Staged::new(staged.root(), staged.disk(), &nothing)]
            .map(|side| Draft::new(side, 0, 0));
        let mut paths = Vec::new();
        let found = survey(self.command, self.declared);
        // A `cd` into a folder that only the plan has will fail.
        paths.extend(
            found
                .folders
                .keys()
                .map(|path| self.absolute(path))
                .filter(|path| !exists(staged.disk(), path)),
        );
        for mention in found.mentions.iter().take(MAX_NAMES) {
            for side in &mut sides {
                paths.extend(self.paths_of(mention, side));
            }
        }
        paths.dedup();
        paths.truncate(MAX_NAMES);
        paths
    }

    /// The paths that its words name and may change, with any glob left as it is.
    pub fn paths_changed(&self) -> Vec<PathBuf> {
        let mentions = survey(self.command, self.declared).mentions;
        mentions.iter().filter(|it| it.may_change).map(|it| self.absolute(&it.path)).collect()
    }

    fn as_file_actions<'d>(&self, mut draft: Draft<'d>) -> Option<Draft<'d>> {
        // The user's word that a command writes means that it does more than it seems to.
        if self.judgement.verdict == Verdict::Read || self.is_declared() {
            return None;
        }
        let start = Start { folder: &self.folder, home: self.environment.home.as_deref() };
        if let Err(doubt) =
            plain::evaluate(self.command, &start, &mut StagedFiles::exact(&mut draft))
        {
            tracing::debug!(why = doubt.0, "stays a command");
            return None;
        }
        // `pytest; rm -rf .cache`: what is not there yet may be by the time that this runs.
        let awaits_a_command =
            draft.changes().is_empty() && draft.staged().find(Key::Commands).next().is_some();
        (!awaits_a_command).then_some(draft)
    }

    /// Whether a declaration of the user's decides why the command is held.
    fn is_declared(&self) -> bool {
        let reason = |declared| dryrun_shell::judge(self.command, declared).reason;
        let nothing = Declared::default();
        *self.declared != nothing && reason(self.declared) != reason(&nothing)
    }

    fn as_command<'d>(&self, mut draft: Draft<'d>) -> Result<Draft<'d>, Impossible> {
        let found = survey(self.command, self.declared);
        let works_in = found.folders.iter().filter(|(_, works_there)| **works_there);
        let mut command = HeldCommand {
            works_in: works_in
                .filter_map(|(path, _)| draft.staged().resolve_fully(&self.absolute(path)).ok())
                .collect(),
            deletes_uncounted: found.deletes_uncounted,
            shell: self.kind,
            rewrites: self.rewrites(&found.rewrites, draft.staged()),
            rewrites_history: found.rewrites_history,
            processes: found.processes.iter().copied().collect(),
            variables: self.environment.needed_by(&found.variables),
            ..HeldCommand::new(self.command, &self.folder)
        };
        for mention in &found.mentions {
            let paths = self.paths_of(mention, &mut draft);
            let staged = draft.staged();
            // A command may act on a link, or on the file behind it.
            let resolved =
                paths.iter().flat_map(|path| [staged.resolve(path), staged.resolve_fully(path)]);
            for path in resolved.flatten().filter(|path| could_be_a_file(path, staged)) {
                let is_from_the_top = mention.path.starts_with(['/', '~']);
                command.names_checkout |= is_from_the_top && path.starts_with(staged.root());
                *command.names.entry(path).or_default() |= mention.may_change;
            }
            if command.names.len() > MAX_NAMES {
                let why = "it names more than 10,000 paths, and its effect on them is not known";
                return Err(Impossible::OverLimit(why.into()));
            }
        }
        draft.run_command(command)?;
        Ok(draft)
    }

    fn rewrites(&self, found: &[dryrun_shell::Rewrite], staged: &Staged) -> Vec<Rewrite> {
        let rewrite = |it: &dryrun_shell::Rewrite| {
            let mut path = staged.resolve_fully(&self.absolute(&it.path)).ok()?;
            if it.is_whole_tree {
                path = project::work_tree(staged.disk(), &path).unwrap_or(path);
            }
            Some(Rewrite {
                target: staged.target(if staged.root().starts_with(&path) {
                    staged.root()
                } else {
                    &path
                }),
                endings: it.endings.split_whitespace().map(Into::into).collect(),
                discards_tracked: matches!(it.discards, Some(Discards::Tracked | Discards::All)),
                discards_untracked: matches!(
                    it.discards,
                    Some(Discards::Untracked | Discards::All)
                ),
            })
        };
        Vec::from_iter(BTreeSet::from_iter(found.iter().take(MAX_NAMES).filter_map(rewrite)))
    }

    fn paths_of(&self, mention: &Mention, draft: &mut Draft) -> Vec<PathBuf> {
        let (folder, path) = self.start_of(&mention.path);
        if mention.glob {
            plain::expand(path, folder, &mut StagedFiles::approximate(draft)).unwrap_or_default()
        } else {
            vec![folder.join(path)]
        }
    }

    /// The folder that a mentioned path starts from, and the rest of it.
    fn start_of<'p>(&self, path: &'p str) -> (&Path, &'p str) {
        match (path.strip_prefix("~/").or((path == "~").then_some("")), &self.environment.home) {
            (Some(path), Some(home)) => (home, path),
            _ => (&self.folder, path),
        }
    }

    fn absolute(&self, path: &str) -> PathBuf {
        let (folder, path) = self.start_of(path);
        folder.join(path)
    }

    fn summary(&self) -> String {
        let command = shorten(self.command.trim(), 200);
        let description = self.description.map(|words| format!(" ({})", shorten(words, 120)));
        let reason = shorten(&self.judgement.reason, 200);
        format!("Would run `{command}`{}: {reason}", description.unwrap_or_default())
    }
}

/// Whether anything is at `path`, whatever the plan says.
pub(crate) fn exists(tree: &dyn Tree, path: &Path) -> bool {
    matches!(tree.metadata(path), Ok(Some(_)))
}

/// Sorts the paths among a command's words from the URLs, messages and patterns.
fn could_be_a_file(path: &Path, staged: &Staged) -> bool {
    let file_type = |path| staged.file_type(path).ok();
    if is_pseudo_file(path) {
        return false;
    }
    match (file_type(path), path.parent()) {
        (None | Some(Some(FileType::Special)), _) | (_, None) => false,
        (Some(Some(_)), _) => true,
        (Some(None), Some(folder)) => {
            let is_inside = path.starts_with(staged.root());
            let is_one_line = !path.as_os_str().as_encoded_bytes().contains(&b'\n');
            // Outside, `/user` and `/repos/o/r` are far more often an API's paths than new files.
            let has_folder =
                folder.parent().is_some() && file_type(folder) == Some(Some(FileType::Folder));
            is_one_line && (is_inside || has_folder)
        }
    }
}

/// Whether `path` is one of the kernel's, which look like files but cannot be saved or replaced.
fn is_pseudo_file(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top))
        && !path.starts_with("/dev/shm")
}
