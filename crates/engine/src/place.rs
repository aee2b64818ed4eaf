//! Where a call is recorded.

use std::path::PathBuf;
use std::sync::Arc;

use dryrun_plan::State;
use dryrun_plan::record::{PlanFile, Recorder};

pub(crate) enum Place {
    File(PathBuf),
    /// The conversation's open plan in the state folder.
    Automatic {
        state: State,
        root: PathBuf,
        conversation: String,
    },
    /// Memory, or the caller's own recorder.
    Elsewhere(Arc<dyn Recorder>),
}

impl Place {
    pub fn recorder(&self) -> Arc<dyn Recorder> {
        match self {
            Self::File(path) => Arc::new(PlanFile::new(path.clone())),
            Self::Automatic { state, .. } => Arc::new(state.clone()),
            Self::Elsewhere(recorder) => recorder.clone(),
        }
    }

    /// The plan's file, once it has a call.
    pub fn path(&self) -> Option<PathBuf> {
        let path = match self {
            Self::File(path) => path.clone(),
            Self::Automatic { state, root, conversation } => {
                let project = state.project(root);
                project.plan_path(&project.plan_of(conversation).ok()??)
            }
            Self::Elsewhere(_) => return None,
        };
        path.metadata().is_ok_and(|it| it.len() > 0).then_some(path)
    }
}
