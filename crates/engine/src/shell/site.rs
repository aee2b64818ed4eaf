//! The files around a command, as the judge sees them.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use dryrun_plan::Staged;
use dryrun_plan::tree::FileType;
use dryrun_shell::{Found, Site};

use crate::call::Call;
use crate::environment::Environment;

/// Where a call would run.
pub(crate) struct CallSite<'a, 'f> {
    pub call: &'a Call,
    pub environment: &'a Environment,
    pub files: &'f Staged<'f>,
}

impl Site for CallSite<'_, '_> {
    fn folder(&self) -> PathBuf {
        let resolved = self.call.resolved_folder();
        // A shell keeps the spelling of `PWD`, if that names the folder that it starts in.
        let spellings = [&self.call.folder, &self.environment.shell_folder].into_iter().flatten();
        let leads_there =
            |it: &&PathBuf| self.files.resolve_fully(it).is_ok_and(|it| it == resolved);
        let mut others = spellings.filter(|it| it.is_absolute() && **it != resolved);
        others.find(leads_there).cloned().unwrap_or(resolved)
    }

    fn home(&self) -> Option<&Path> {
        self.environment.home.as_deref()
    }

    fn search_path(&self) -> &OsStr {
        self.environment.search_path.as_deref().unwrap_or_default().as_ref()
    }

    fn locate(&self, path: &Path) -> io::Result<(PathBuf, Found)> {
        let path = self.files.resolve_fully(path).map_err(io::Error::other)?;
        let found = match self.files.file_type(&path).map_err(io::Error::other)? {
            None => Found::Nothing,
            Some(FileType::Folder) => Found::Folder,
            Some(_) => Found::File,
        };
        Ok((path, found))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        // A name that the plan deletes stays in, which can only hold more.
        let disk = self.files.disk();
        let mut names = Vec::from_iter(self.files.planned_names(folder).map_err(io::Error::other)?);
        if disk.file_type(folder)? == Some(FileType::Folder) {
            names.extend(disk.list(folder)?);
        }
        Ok(names)
    }

    fn read_start(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        match self.files.planned(file).map_err(io::Error::other)? {
            None => self.files.disk().open(file)?.take(limit).read_to_end(&mut start)?,
            Some(_) => {
                let whole = self.files.read(file).map_err(io::Error::other)?;
                whole.take(limit).read_to_end(&mut start)?
            }
        };
        Ok(start)
    }
}
