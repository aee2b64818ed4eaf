//! The versions of real files that the view's own may have been made from.
//!
//! Once a person has saved another, a merge needs to know. With the wrong one it would take their
//! own work for the plan's. So they are noted while the command runs, and never guessed.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use dryrun_plan::Target;
use dryrun_plan::git::{Stat, stats_in_index};
use dryrun_plan::tree::{Disk, FileType, Metadata, Tree};

use super::RepositoryWatch;
use super::initial_listing::{InitialListing, is_passed_over, walk};
use crate::layout::Layout;

/// For the files at the start, and again for those that the view writes.
const MAX_FILES: usize = 500;
const MAX_BYTES: u64 = 16 << 20;
/// The view is looked at this often, or less if that would take more than a fiftieth of the time.
const PAUSE: Duration = Duration::from_millis(200);
const PAUSES_PER_LOOK: u32 = 50;

type Content = Arc<[u8]>;
/// The time of the start, and the tracked files that had unstaged changes then.
type Saved = (i64, Vec<(Target, Option<String>)>);

/// Without a start it knows none.
pub(crate) struct Bases(Option<Arc<Notes>>);

#[derive(Default)]
struct Notes {
    since: i64,
    /// Whether it is this process that takes them.
    is_live: bool,
    at_start: OnceLock<Start>,
    /// Each real file as it was soon after the view first wrote it, with its ctime.
    when_written: Mutex<HashMap<PathBuf, Option<(Content, i64)>>>,
}

struct Start {
    /// The files that were not as the index has them. `None` where there is no copy.
    unstaged: HashMap<PathBuf, Option<Content>>,
    /// Those among them that it has at all.
    tracked: Vec<PathBuf>,
    has_index: bool,
}

#[derive(Default)]
struct Budget {
    files: usize,
    bytes: u64,
}

impl Bases {
    /// Takes notes until it is dropped. `index` is a copy of git's from `since`. What is noted of the
    /// tracked files goes to `file` too.
    pub fn start(
        layout: &Layout,
        index: Option<PathBuf>,
        listing: InitialListing,
        since: i64,
        file: &Path,
    ) -> Self {
        let notes = Arc::new(Notes { since, is_live: true, ..Notes::default() });
        let _ = fs::remove_file(file);
        let file = fs::File::create(file);
        let (root, view) = (layout.root().to_owned(), layout.shared_files());
        let (index, own) = (layout.git.as_ref().map(|it| it.top.clone()).zip(index), notes.clone());
        thread::spawn(move || {
            // Two walks at once would leave the command no core on a small machine.
            listing.wait();
            let is_wanted = || Arc::strong_count(&own) > 1;
            let start = own.at_start.get_or_init(|| Start::take(&root, index, since, is_wanted));
            if start.has_index && is_wanted() {
                let _ = file.and_then(|file| start.save(file, since));
            }
            let mut budget = Budget::default();
            while is_wanted() && budget.files < MAX_FILES {
                let start = Instant::now();
                let written = view.walk(&root, |it| it == root || !is_passed_over(it));
                let pause = PAUSE.max(start.elapsed() * PAUSES_PER_LOOK);
                for (path, _) in written.into_iter().filter(|it| !it.1.is_folder()) {
                    own.note_written(path, &mut budget);
                }
                thread::sleep(pause);
            }
        });
        Self(Some(notes))
    }

    pub fn is_noting(&self) -> bool {
        self.0.as_ref().is_some_and(|it| it.is_live)
    }

    /// What a run that was cut off has left in `file`.
    pub fn load(file: &Path) -> Self {
        let saved = fs::read(file).ok().and_then(|it| serde_json::from_slice::<Saved>(&it).ok());
        Self(saved.map(|(since, files)| {
            let files = files
                .into_iter()
                .map(|(path, it)| (path.as_path().into(), it.map(|it| it.into_bytes().into())));
            let start = Start { unstaged: files.collect(), tracked: Vec::new(), has_index: true };
            Arc::new(Notes { since, at_start: start.into(), ..Notes::default() })
        }))
    }

    /// What `path` was at the time `since`, and then what it was when the view wrote it, as far as
    /// those are known.
    pub fn of(&self, path: &Path, since: i64, git: Option<&RepositoryWatch>) -> Vec<Content> {
        let Some(notes) = self.0.as_ref().filter(|it| it.since == since) else { return Vec::new() };
        let start = notes.at_start.wait();
        let written = notes.when_written.lock().unwrap_or_else(PoisonError::into_inner);
        let later = match written.get(path).cloned().flatten() {
            Some((content, ctime)) if ctime <= since => return vec![content],
            later => later.map(|it| it.0),
        };
        let first = match start.unstaged.get(path) {
            Some(copy) => copy.clone(),
            None => git.filter(|_| start.has_index).and_then(|it| it.staged_at_start(path)),
        };
        first.map(|first| [first].into_iter().chain(later).collect()).unwrap_or_default()
    }
}

impl Notes {
    fn note_written(&self, path: PathBuf, budget: &mut Budget) {
        let mut written = self.when_written.lock().unwrap_or_else(PoisonError::into_inner);
        written.entry(path).or_insert_with_key(|path| budget.copy(path));
    }
}

impl Start {
    /// Copies what git has no copy of: first of the tracked files, and the newest first.
    fn take(
        root: &Path,
        index: Option<(PathBuf, PathBuf)>,
        since: i64,
        is_wanted: impl Fn() -> bool,
    ) -> Self {
        let tracked = index.and_then(|(top, file)| {
            let stats = stats_in_index(&fs::read(file).ok()?)?.into_iter();
            Some(HashMap::<_, _>::from_iter(stats.map(|(path, it)| (path.under(&top), it))))
        });
        let (has_index, tracked) = (tracked.is_some(), tracked.unwrap_or_default());
        let look = |path: &Path| Disk.metadata(path).ok().flatten();
        let mut others = Vec::new();
        for (path, stat) in tracked.iter().filter(|it| it.0.starts_with(root) && is_wanted()) {
            let found = look(path);
            if found.map(Stat::from) != Some(*stat) {
                others.push((true, found.map(|it| it.ctime), path.clone()));
            }
        }
        let files = walk(root).take_while(|_| is_wanted()).flat_map(|it| it.1);
        for path in files.filter(|it| !tracked.contains_key(it)) {
            others.push((false, look(&path).map(|it| it.ctime), path));
        }
        others.sort_unstable_by(|a, b| b.cmp(a));
        let tracked = others.iter().filter(|it| it.0).map(|it| it.2.clone()).collect();

        let (mut unstaged, mut budget) = (HashMap::new(), Budget::default());
        for (is_tracked, _, path) in others.into_iter().take_while(|_| is_wanted()) {
            let copy = budget.copy(&path).filter(|it| it.1 <= since).map(|it| it.0);
            if is_tracked || copy.is_some() {
                unstaged.insert(path, copy);
            }
        }
        Self { unstaged, tracked, has_index }
    }

    fn save(&self, mut file: fs::File, since: i64) -> io::Result<()> {
        let text = |path| String::from_utf8(self.unstaged.get(path)?.as_ref()?.to_vec()).ok();
        let files = self.tracked.iter().map(|path| (Target::new("".as_ref(), path), text(path)));
        let saved: Saved = (since, files.collect());
        file.write_all(&serde_json::to_vec(&saved)?)
    }
}

impl Budget {
    /// The content of a file that there is room for, and its ctime after that was read.
    fn copy(&mut self, path: &Path) -> Option<(Content, i64)> {
        if self.files == MAX_FILES {
            return None;
        }
        let fits = |it: &Metadata| it.size <= (MAX_BYTES - self.bytes) / 4;
        let found =
            Disk.metadata(path).ok()?.filter(|it| it.file_type == FileType::File && fits(it))?;
        (self.files, self.bytes) = (self.files + 1, self.bytes + found.size);
        Some((Disk.read(path).ok()?.into(), Disk.metadata(path).ok()??.ctime))
    }
}
