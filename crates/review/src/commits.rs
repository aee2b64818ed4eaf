//! What a plan's commits hold that none of its files shows.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::{fs, io};

use dryrun_plan::apply::Ports;
use dryrun_plan::diff::{Hunk, hunks};
use dryrun_plan::git::{Committed, Git, blob_name};
use dryrun_plan::net::{Contents, Net, PathChange};
use dryrun_plan::text::size;
use dryrun_plan::{
    Action, ActionId, Change, Fingerprint, MAX_CONTENT_BYTES, Plan, Target, project,
};
use tempfile::TempDir;

/// Reads the objects of a plan, which no repository has before an apply.
pub(crate) struct Commits<'a> {
    plan: &'a Plan,
    root: &'a Path,
    ports: Ports<'a>,
    /// The top of the project's work tree.
    top: OnceCell<PathBuf>,
    /// The row of each path that has one with its diff.
    rows: OnceCell<HashMap<Target, PathChange>>,
    /// A scratch repository with the plan's packs, which borrows the project's objects.
    store: OnceCell<Option<TempDir>>,
    diffs: RefCell<HashMap<ActionId, Rc<[Hunk]>>>,
}

impl<'a> Commits<'a> {
    pub fn new(plan: &'a Plan, root: &'a Path, ports: Ports<'a>) -> Self {
        let (top, rows, store, diffs) = Default::default();
        Self { plan, root, ports, top, rows, store, diffs }
    }

    /// The project's name for a file that `git` commits.
    pub fn target(&self, git: &Git, file: &Committed) -> Target {
        let own = || project::work_tree(self.ports.tree, self.root).unwrap_or(self.root.into());
        let top = match &git.other {
            Some(other) => &other.top.under(self.root),
            None => self.top.get_or_init(own),
        };
        Target::new(self.root, &file.path.under(top))
    }

    /// Whether a row has a diff of `path`, though perhaps not of each of its versions.
    pub fn has_row(&self, path: &Target) -> bool {
        let is_submodule = |action: &Arc<Action>| matches!(&action.change, Change::Git(Git { other: Some(other), .. }) if other.top == *path);
        self.rows().contains_key(path) || self.plan.actions.iter().any(is_submodule)
    }

    /// The diff of each version that the action `id` commits or stages, and that no row shows.
    pub fn diffs(&self, id: ActionId, git: &Git, contents: &Contents) -> Rc<[Hunk]> {
        let mut known = self.diffs.borrow_mut();
        let work_out = || {
            let removed = git.committed.iter().filter(|it| it.after.is_none());
            let removed = removed.map(|it| (self.target(git, it), it)).collect();
            let unseen = Vec::from_iter(
                git.committed.iter().filter(|it| !self.is_shown(git, it, &removed, contents)),
            );
            let objects = unseen.iter().flat_map(|it| it.before.iter().chain(&it.after));
            let blobs = self.blobs(objects.map(String::as_str).collect()).unwrap_or_default();
            unseen.into_iter().flat_map(|it| diff(it, &self.target(git, it), &blobs)).collect()
        };
        known.entry(id).or_insert_with(work_out).clone()
    }

    /// Whether a row leads to the very content that `file` gets, from one that it had in git.
    fn is_shown(
        &self,
        git: &Git,
        file: &Committed,
        removed: &HashMap<Target, &Committed>,
        contents: &Contents,
    ) -> bool {
        let path = self.target(git, file);
        let Some(row) = self.rows().get(&path) else { return false };
        let is_of = |state: &Fingerprint, object: Option<&String>| match (state, object) {
            (_, None) => !state.is_file() && !matches!(state, Fingerprint::Link { .. }),
            (Fingerprint::Link { to }, Some(object)) => {
                blob_name(to.as_os_str().as_bytes(), object.len() > 40) == *object
            }
            (_, Some(object)) => {
                state.is_file()
                    && contents
                        .of(state)
                        .is_some_and(|it| blob_name(&it, object.len() > 40) == *object)
            }
        };
        if row.to != path {
            return file.after.is_none() && is_of(&row.before, file.before.as_ref());
        }
        let start = if row.from == row.to { Some(file) } else { removed.get(&row.from).copied() };
        is_of(&row.after, file.after.as_ref())
            && start.is_some_and(|it| is_of(&row.before, it.before.as_ref()))
    }

    fn rows(&self) -> &HashMap<Target, PathChange> {
        self.rows.get_or_init(|| {
            let net = Net::of(&self.plan.actions);
            let changes = || net.paths().filter(|it| it.folded.is_none() && it.kind().is_some());
            let sources = changes().map(|it| (it.from.clone(), it.clone()));
            sources.chain(changes().map(|it| (it.to.clone(), it.clone()))).collect()
        })
    }

    /// Those of `objects` that are blobs. One that is too large has only its size.
    fn blobs<'o>(&self, objects: BTreeSet<&'o str>) -> Option<HashMap<&'o str, Blob>> {
        let any = objects.first()?;
        let store = self.store.get_or_init(|| self.fill_store(any).ok());
        let ask = |option, objects: &[&str]| {
            let input = String::from_iter(objects.iter().map(|it| format!("{it}\n")));
            self.git_in(store.as_ref()?.path(), &["cat-file", option], input.as_bytes()).ok()
        };
        let objects = Vec::from_iter(objects);
        let sizes =
            String::from_utf8(ask("--batch-check=%(objecttype) %(objectsize)", &objects)?).ok()?;
        let sizes = objects.into_iter().zip(sizes.lines()).filter_map(|(object, line)| {
            Some((object, line.strip_prefix("blob ")?.parse::<u64>().ok()?))
        });
        let (small, large): (Vec<_>, Vec<_>) =
            sizes.partition(|(_, size)| *size <= MAX_CONTENT_BYTES);
        let output = ask("--batch=", &Vec::from_iter(small.iter().map(|it| it.0)))?;
        let mut blobs =
            HashMap::from_iter(large.into_iter().map(|(it, size)| (it, Blob { size, text: None })));
        let mut rest = &output[..];
        for (object, size) in small {
            // An empty line comes before each, and a line feed after it.
            let content = &rest.split_off(..size as usize + 2)?[1..][..size as usize];
            let text = str::from_utf8(content).ok().filter(|it| !it.contains('\0')).map(Into::into);
            blobs.insert(object, Blob { size, text });
        }
        Some(blobs)
    }

    /// `object` is any name of one, which tells the repository's hash.
    fn fill_store(&self, object: &str) -> io::Result<TempDir> {
        let store = tempfile::tempdir()?;
        let format =
            format!("--object-format={}", if object.len() > 40 { "sha256" } else { "sha1" });
        self.git_in(store.path(), &["init", "--bare", "--template=", &format], b"")?;
        // A repository that the plan makes has none yet.
        let objects = ["rev-parse", "--path-format=absolute", "--git-path", "objects"];
        if let Ok(objects) = self.ports.shell.git(self.root, &objects, b"") {
            fs::write(store.path().join("objects/info/alternates"), objects)?;
        }
        for action in &self.plan.actions {
            if let Change::Git(Git { pack: Some(pack), .. }) = &action.change {
                self.git_in(store.path(), &["index-pack", "--stdin"], pack)?;
            }
        }
        Ok(store)
    }

    /// Naming the repository outranks a `GIT_DIR` that would send this to a real one.
    fn git_in(&self, store: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        self.ports.shell.git(store, &[&["--git-dir=."], arguments].concat(), input)
    }
}

struct Blob {
    size: u64,
    /// Its content, if that is text and not too large.
    text: Option<String>,
}

fn diff(file: &Committed, path: &Target, blobs: &HashMap<&str, Blob>) -> Vec<Hunk> {
    let place = file.commit.as_ref().map_or("the index".into(), |it| format!("commit {it}"));
    let heading = format!("only in {place}: {}", path.escaped());
    let nothing = Blob { size: 0, text: Some(String::new()) };
    let side =
        |object: &Option<String>| object.as_deref().map_or(Some(&nothing), |it| blobs.get(it));
    let remark = |words: &str| vec![Hunk::remark(format!("{heading} ({words})"))];
    match (side(&file.before), side(&file.after)) {
        _ if file.before == file.after => remark("its mode"),
        (Some(Blob { text: Some(old), .. }), Some(Blob { text: Some(new), .. })) if old == new => {
            remark("empty")
        }
        (Some(Blob { text: Some(old), .. }), Some(Blob { text: Some(new), .. })) => hunks(old, new)
            .into_iter()
            .map(|hunk| Hunk { heading: heading.clone(), ..hunk })
            .collect(),
        (Some(_), Some(new)) => remark(&format!("binary or very large, {}", size(new.size))),
        _ => remark("a submodule's commit, or not at hand"),
    }
}
