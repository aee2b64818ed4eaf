//! A plan that travels to another machine, with its review and the journal of its applies.

mod portable;

use std::io;
use std::path::{Path, PathBuf};

pub use portable::{Portable, unpack};

use crate::fingerprint::Mode;
use crate::format::ReadError;
use crate::journal::{Header, Journal};
use crate::plan::Plan;
use crate::review::{Review, ReviewFile};
use crate::tree::{Disk, Tree, TreeMut};

const PLAN: &str = "plan.jsonl";
const JOURNALS: &str = "dryrun-journal";

/// It marks the folder, since stores of build artifacts drop empty folders and hidden files.
const MARK: &str = "README.txt";
const MARK_TEXT: &str = "Each apply of ../plan.jsonl keeps a copy of its journal here, \
    so that the next one repeats nothing.\nKeep this folder with the plan.\n";

/// A folder with an exported plan.
#[derive(Clone, Debug)]
pub struct Export {
    folder: PathBuf,
}

impl Export {
    /// Writes `plan` into `folder`, which must be missing or empty, with what has become of it.
    pub fn create(
        folder: &Path,
        plan: &Plan,
        review: Option<&Review>,
        runs: &[Journal],
    ) -> Result<Self, ReadError> {
        let export = Self { folder: std::path::absolute(folder)? };
        if folder.exists() && !Disk.list(folder)?.is_empty() {
            let why = format!("{} is not empty", folder.display());
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, why).into());
        }
        crate::journal::make_private_folders(&Disk, &export.folder)?;
        Disk.make_folder(&export.journals(), Mode(0o700))?;
        Disk.write_new(&export.journals().join(MARK), MARK_TEXT.as_bytes())?;
        for run in runs {
            Disk.write_new(&export.journal_of(&run.header), &run.text()?)?;
        }
        ReviewFile::beside(&export.plan()).append(review.map_or(&[], Review::decisions))?;
        // It comes last, so that no plan is ever there without the rest.
        plan.save(&export.plan())?;
        Ok(export)
    }

    /// The export at `path`, which is its folder or its plan file.
    pub fn find(tree: &dyn Tree, path: &Path) -> Option<Self> {
        let folder = if path.ends_with(PLAN) { path.parent()? } else { path };
        let export = Self { folder: folder.to_owned() };
        tree.metadata(&export.journals().join(MARK)).ok()?.map(|_| export)
    }

    /// Its plan file.
    pub fn plan(&self) -> PathBuf {
        self.folder.join(PLAN)
    }

    /// The folder with the copies of journals.
    pub fn journals(&self) -> PathBuf {
        self.folder.join(JOURNALS)
    }

    pub(crate) fn journal_of(&self, run: &Header) -> PathBuf {
        let started = run.started.to_string().replace(':', "");
        self.journals().join(format!("{started}-{}.jsonl", run.run))
    }

    /// The journals of the runs so far, on any machine, in no particular order.
    pub(crate) fn runs(&self, tree: &dyn Tree) -> Result<Vec<Journal>, ReadError> {
        let files = tree.list(&self.journals())?.into_iter().map(|name| self.journals().join(name));
        let files = files.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
        files.filter_map(|path| Journal::read_file(tree, &path).transpose()).collect()
    }
}
