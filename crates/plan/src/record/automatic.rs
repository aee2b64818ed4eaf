//! One open plan for each conversation, in the state folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use super::file::Locked;
use super::{OpenPlan, Recorder, lock};
use crate::format::ReadError;
use crate::plan::Header;
use crate::state::{Project, State};
use crate::tree::{Disk, failed_to};

impl Recorder for State {
    fn open(&self, root: &Path, conversation: &str) -> Result<Box<dyn OpenPlan + '_>, ReadError> {
        let project = self.project(root);
        let pointer_path = project.pointer(conversation);
        // Its lock makes hooks that start together agree on one plan.
        let pointer: File = lock::create(&pointer_path)?;
        let current = io::read_to_string(&pointer).map_err(failed_to("read", &pointer_path))?;
        if let Some(mut plan) = open_plan(&project, &current, lock::TO_WRITE)? {
            plan.originals = Some(project.originals(&current));
            return Ok(Box::new(plan));
        }

        let mut ids = std::iter::repeat_with(Header::random_id);
        let id = ids.find(|id| !project.plan_path(id).exists()).expect("ids do not run out");
        let path = project.plan_path(&id);
        let mut plan =
            Locked::new(lock::create(&path)?, &path, || Header::new(id.clone(), root, &Disk))?;
        pointer
            .set_len(0)
            .and_then(|()| pointer.write_all_at(id.as_bytes(), 0))
            .map_err(failed_to("write", &pointer_path))?;
        project.news().follow(conversation, &id)?;
        (plan.follows_sealed, plan.originals) = (!current.is_empty(), Some(project.originals(&id)));
        Ok(Box::new(plan))
    }

    fn peek(
        &self,
        root: &Path,
        conversation: &str,
    ) -> Result<Option<Box<dyn OpenPlan + '_>>, ReadError> {
        let project = self.project(root);
        let Some(current) = project.plan_of(conversation)? else { return Ok(None) };
        Ok(open_plan(&project, &current, lock::TO_LOOK)?.map(|plan| Box::new(plan) as _))
    }
}

impl Project {
    /// The id of the plan that `conversation` last wrote to.
    pub fn plan_of(&self, conversation: &str) -> io::Result<Option<String>> {
        match fs::read_to_string(self.pointer(conversation)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            id => id.map(Some),
        }
    }

    /// Has each conversation that last wrote to the plan `old` go on in `new`.
    pub(crate) fn lead_on(&self, old: &str, new: &str) -> io::Result<()> {
        for entry in fs::read_dir(self.pointers()).into_iter().flatten().flatten() {
            let pointer = lock::create(&entry.path())?;
            if io::read_to_string(&pointer)? == old {
                pointer.set_len(0).and_then(|()| pointer.write_all_at(new.as_bytes(), 0))?;
            }
        }
        Ok(())
    }
}

fn open_plan(project: &Project, id: &str, patience: Duration) -> Result<Option<Locked>, ReadError> {
    Locked::if_open(&project.plan_path(id), patience, || {
        Header::new(id.to_owned(), &project.root, &Disk)
    })
}
