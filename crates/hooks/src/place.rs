//! Where a call is recorded.

use std::path::{Path, PathBuf};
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
        match self {
            Self::File(path) => path.metadata().is_ok_and(|it| it.len() > 0).then(|| path.clone()),
            Self::Automatic { state, root, conversation } => open_plan(state, root, conversation),
            Self::Elsewhere(_) => None,
        }
    }
}

/// A recorder does not name its file, so this is the newest plan that ends in the same call.
fn open_plan(state: &State, root: &Path, conversation: &str) -> Option<PathBuf> {
    let ending = |recorder: &dyn Recorder| {
        let plan = recorder.peek(root, conversation).ok()??;
        Some((plan.last_ids(), plan.call(plan.last_ids().0).ok()??))
    };
    let ours = ending(state)?;
    let mut paths = state.project(root).plans().ok()?.into_iter().map(|plan| plan.path);
    paths.find(|path| ending(&PlanFile::new(path.clone())).as_ref() == Some(&ours))
}
