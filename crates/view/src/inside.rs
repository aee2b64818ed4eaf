//! The folder in which a view's processes find this program, and the sockets that lead out.

use std::env;
use std::path::{Path, PathBuf};

const OF_OVERLAY: &str = "/dev/dryrun";

/// A clone's is a temporary folder, whose name starts so.
pub(crate) const NAME_START: &str = "dryrun-view-";
/// Names that folder.
pub(crate) const VARIABLE: &str = "DRYRUN_VIEW";
/// Is set in a clone's inner level.
pub(crate) const CONFINED_VARIABLE: &str = "DRYRUN_CONFINED";

/// That folder. Its path needs no quotes in a shell.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Inside(pub(crate) PathBuf);

impl Inside {
    pub(crate) fn of_overlay() -> Self {
        Self(OF_OVERLAY.into())
    }

    /// That of the view which this process is in.
    pub fn of_this_process() -> Option<Self> {
        // A client may clear the environment of its hooks and its shells.
        let program = env::args_os().next().and_then(|it| Some(Path::new(&it).parent()?.into()));
        let searched = env::split_paths(&env::var_os("PATH").unwrap_or_default()).next();
        let named = [env::var_os(VARIABLE).map(PathBuf::from), program, searched];
        let of_clone = named.into_iter().flatten().filter(|it| Self::is_one(it));
        [OF_OVERLAY.into()].into_iter().chain(of_clone).find(|it| it.exists()).map(Self)
    }

    /// Whether `folder` is that of any view.
    pub fn is_one(folder: &Path) -> bool {
        let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
        folder == OF_OVERLAY || name.starts_with(NAME_START.as_bytes())
    }

    /// The folder itself.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// This program.
    pub fn program(&self) -> String {
        format!("{}/dryrun", self.0.display())
    }

    /// This program again, under the name of a shell.
    pub fn stand_in(&self) -> String {
        format!("{}/bash", self.0.display())
    }

    /// Where the real `shell` is, if it is one of [`Spec::shells`](crate::Spec::shells).
    pub fn covered(&self, shell: &Path) -> PathBuf {
        self.0.join("shells").join(shell.strip_prefix("/").unwrap_or(shell))
    }

    /// The folder for [`Spec::inner_files`](crate::Spec::inner_files).
    pub fn level(&self) -> PathBuf {
        self.0.join("level")
    }

    /// Leads to [`View::listener`](crate::View::listener), from the outer level only.
    pub fn socket(&self) -> PathBuf {
        self.level().join("socket")
    }

    /// Leads to [`View::command_listener`](crate::View::command_listener), from both levels.
    pub fn command_socket(&self) -> PathBuf {
        self.shared().join("socket")
    }

    /// Whether this process is in the inner level.
    pub fn is_confined(&self) -> bool {
        if self.is_of_clone() {
            env::var_os(CONFINED_VARIABLE).is_some()
        } else {
            self.mark().exists()
        }
    }

    /// A shell command that asks the same.
    pub fn test_for_confinement(&self) -> String {
        if self.is_of_clone() {
            return format!("[ -n \"${{{CONFINED_VARIABLE}-}}\" ]");
        }
        format!("[ -e {} ]", self.mark().display())
    }

    /// The folder of the sockets that both levels can reach.
    pub(crate) fn shared(&self) -> PathBuf {
        self.0.join("shared")
    }

    /// The stand-in for the user's ssh-agent.
    pub(crate) fn ssh_agent(&self) -> PathBuf {
        self.shared().join("ssh-agent")
    }

    /// Has an entry for each of a clone's inner levels, named by its process.
    pub(crate) fn inner_levels(&self) -> PathBuf {
        self.0.join("inner")
    }

    /// Exists in an overlay's inner level only.
    pub(crate) fn mark(&self) -> PathBuf {
        self.level().join("confined")
    }

    fn is_of_clone(&self) -> bool {
        self.0 != Path::new(OF_OVERLAY)
    }
}
