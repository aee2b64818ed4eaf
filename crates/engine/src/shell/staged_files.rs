//! The staged tree, as the evaluator of plain commands sees it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dryrun_plan::tree::{FileType, Metadata};
use dryrun_plan::{Draft, Mode, StageError};
use dryrun_shell::plain::{Doubt, Entry, Files};

const READ: u32 = 0o4;
const WRITE: u32 = 0o2;
const ENTER: u32 = 0o1;
const STICKY: u32 = 0o1000;

/// Records what a command does, and refuses wherever the real one might not succeed.
pub(super) struct StagedFiles<'a, 'd> {
    draft: &'a mut Draft<'d>,
    is_exact: bool,
}

/// The little that decides whether a command can use a path.
struct Facts {
    file_type: FileType,
    mode: u32,
    size: u64,
    names: u64,
    is_own: bool,
}

impl<'a, 'd> StagedFiles<'a, 'd> {
    pub fn exact(draft: &'a mut Draft<'d>) -> Self {
        Self { draft, is_exact: true }
    }

    /// For expanding a glob where held commands may have had their say, and a guess will do.
    pub fn approximate(draft: &'a mut Draft<'d>) -> Self {
        Self { draft, is_exact: false }
    }

    fn facts(&self, path: &Path) -> Result<Option<Facts>, Doubt> {
        let staged = self.draft.staged();
        // The way down to the project is there, whatever a held command does inside.
        if self.is_exact && !staged.root().starts_with(path) {
            staged.ensure_settled(path).map_err(doubt)?;
        }
        if self.is_exact && staged.other_spelling(path).map_err(doubt)?.is_some() {
            return Err(Doubt(format!("{} is spelled otherwise in its folder", path.display())));
        }
        let planned = match staged.planned(path) {
            Err(StageError::Unknown(..)) => None,
            planned => planned.map_err(doubt)?,
        };
        let disk = staged.disk();
        Ok(match planned {
            Some(planned) => planned.file_type().map(|file_type| Facts {
                file_type,
                mode: planned.mode().map_or(0o777, |mode| mode.0),
                size: planned.size(),
                names: 1,
                is_own: true,
            }),
            None => disk.metadata(path).map_err(doubt)?.map(|found: Metadata| Facts {
                file_type: found.file_type,
                mode: found.mode.0,
                size: found.size,
                names: found.names,
                is_own: [0, found.owner.0].contains(&disk.user()),
            }),
        })
    }

    /// The path of the regular file that `path` names in another spelling.
    fn respelled(&self, path: &Path) -> Result<Option<PathBuf>, Doubt> {
        let staged = self.draft.staged();
        let other = staged.other_spelling(path).map_err(doubt)?.map(|it| path.with_file_name(it));
        Ok(other.filter(|it| staged.file_type(it).is_ok_and(|it| it == Some(FileType::File))))
    }

    fn existing(&self, path: &Path) -> Result<Facts, Doubt> {
        self.facts(path)?.ok_or_else(|| Doubt(format!("{} does not exist", path.display())))
    }

    /// Group rights are left out, which can only turn a plain command into a held one.
    fn ensure_rights(&self, path: &Path, wanted: u32) -> Result<Facts, Doubt> {
        let facts = self.existing(path)?;
        if (if facts.is_own { facts.mode >> 6 } else { facts.mode }) & wanted == wanted {
            Ok(facts)
        } else {
            Err(Doubt(format!("the permissions of {} may stop it", path.display())))
        }
    }

    /// Apply makes every change by a rename, so it needs the rights that a rename needs.
    fn ensure_replaceable(&self, path: &Path) -> Result<Option<Facts>, Doubt> {
        let is_pseudo = super::is_pseudo_file(path);
        let folder = path.parent().filter(|_| !is_pseudo);
        let folder = folder.ok_or_else(|| Doubt(format!("{} is the system's", path.display())))?;
        let folder = self.ensure_rights(folder, READ | WRITE | ENTER)?;
        match self.facts(path)? {
            Some(facts) if !facts.is_own && folder.mode & STICKY != 0 => {
                Err(Doubt(format!("{} is another user's", path.display())))
            }
            facts => Ok(facts),
        }
    }

    /// A file that is changed where it stands shows the change under all its names.
    fn ensure_sole_and_own(&self, path: &Path) -> Result<(), Doubt> {
        match self.ensure_replaceable(path)? {
            Some(facts)
                if !facts.is_own || (facts.file_type != FileType::Folder && facts.names > 1) =>
            {
                Err(Doubt(format!("{} has another owner or another name", path.display())))
            }
            _ => Ok(()),
        }
    }

    fn ensure_writable(&self, file: &Path) -> Result<(), Doubt> {
        self.ensure_sole_and_own(file)?;
        self.facts(file)?.map_or(Ok(()), |_| self.ensure_rights(file, WRITE).map(drop))
    }

    fn ensure_umask_decides(&self, new: &Path) -> Result<(), Doubt> {
        if self.draft.staged().mask_at(new) == self.umask() {
            Ok(())
        } else {
            Err(Doubt(format!("a default ACL decides the mode of {}", new.display())))
        }
    }

    fn ensure_readable(&self, file: &Path) -> Result<(), Doubt> {
        if super::is_pseudo_file(file) {
            Err(Doubt(format!("{} changes by itself", file.display())))
        } else {
            self.ensure_rights(file, READ).map(drop)
        }
    }
}

impl Files for StagedFiles<'_, '_> {
    fn entry(&mut self, path: &Path) -> Result<Option<Entry>, Doubt> {
        let respelled = self.respelled(path)?;
        let Some(Facts { file_type, mode, is_own, .. }) =
            self.facts(respelled.as_deref().unwrap_or(path))?
        else {
            return Ok(None);
        };
        Ok(Some(match file_type {
            FileType::File => Entry::File { mode },
            FileType::Folder if is_own && (mode >> 6) & ENTER == 0 => {
                return Err(Doubt(format!("{} cannot be entered", path.display())));
            }
            FileType::Folder => Entry::Folder { mode },
            FileType::Special => Entry::Special,
            FileType::Link => match self.draft.staged().link_at(path).map_err(doubt)? {
                Some(to) => Entry::Link { to },
                None => return Err(Doubt(format!("{} has just changed", path.display()))),
            },
        }))
    }

    fn list(&mut self, folder: &Path) -> Result<Vec<OsString>, Doubt> {
        self.ensure_rights(folder, READ | ENTER)?;
        if self.is_exact {
            self.draft.staged().ensure_settled(folder).map_err(doubt)?;
        }
        self.draft.staged().list(folder).map_err(doubt)
    }

    fn read(&mut self, file: &Path) -> Result<Vec<u8>, Doubt> {
        self.ensure_readable(file)?;
        self.draft.read_source(file).map_err(doubt)
    }

    fn size(&mut self, file: &Path) -> Result<u64, Doubt> {
        Ok(self.existing(file)?.size)
    }

    fn umask(&self) -> u32 {
        self.draft.staged().disk().umask()
    }

    fn write(&mut self, file: &Path, content: &[u8]) -> Result<(), Doubt> {
        self.ensure_writable(file)?;
        self.draft.write(file, content).map_err(doubt)
    }

    fn copy(&mut self, from: &Path, to: &Path, mode: u32) -> Result<(), Doubt> {
        self.ensure_readable(from)?;
        self.ensure_writable(to)?;
        if self.facts(to)?.is_none() {
            self.ensure_umask_decides(to)?;
        }
        self.draft.copy(from, to, Mode(mode)).map_err(doubt)
    }

    fn make_folder(&mut self, path: &Path, mode: u32) -> Result<(), Doubt> {
        self.ensure_replaceable(path)?;
        self.ensure_umask_decides(path)?;
        self.draft.make_folder(path, Mode(mode)).map_err(doubt)
    }

    fn make_link(&mut self, path: &Path, to: &Path) -> Result<(), Doubt> {
        self.ensure_replaceable(path)?;
        self.draft.make_link(path, to).map_err(doubt)
    }

    fn set_mode(&mut self, path: &Path, mode: u32) -> Result<(), Doubt> {
        self.ensure_sole_and_own(path)?;
        if (mode >> 6) & READ == 0 {
            return Err(Doubt(format!("{} could not be read to undo it", path.display())));
        }
        self.draft.set_mode(path, Mode(mode)).map_err(doubt)
    }

    fn touch(&mut self, path: &Path) -> Result<(), Doubt> {
        let mode = self.existing(path)?.mode;
        self.set_mode(path, mode)
    }

    fn remove(&mut self, path: &Path) -> Result<(), Doubt> {
        self.ensure_replaceable(path)?;
        self.draft.delete(path).map_err(doubt)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Doubt> {
        self.ensure_sole_and_own(from)?;
        if self.respelled(to)?.is_none_or(|it| it != from) {
            self.ensure_replaceable(to)?;
        }
        self.draft.rename(from, to).map_err(doubt)
    }
}

fn doubt(error: impl ToString) -> Doubt {
    Doubt(error.to_string())
}
