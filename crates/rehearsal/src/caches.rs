//! Folders outside HOME that tools write to as they work. A view throws those writes away.

use std::fs;
use std::path::{Path, PathBuf};

use crate::changes::is_made_by_tools;

/// Beside these, any variable with `CACHE` in its name may name one.
const CACHES: &str = "XDG_RUNTIME_DIR XDG_STATE_HOME CARGO_HOME CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR RUSTUP_HOME \
    GOPATH PNPM_HOME COREPACK_HOME GRADLE_USER_HOME npm_config_store_dir SCCACHE_DIR HF_HOME";

/// What would be a hidden folder of HOME. Writes to these are named in the plan's notes.
const SETTINGS: &str = "XDG_CONFIG_HOME XDG_DATA_HOME GNUPGHOME";

/// What is linked from HOME to a larger disk.
const IN_HOME: [&str; 8] =
    [".cache", ".cargo", ".rustup", ".npm", ".m2", ".gradle", ".local", "go"];

/// The caches that the environment names, or that HOME links to.
pub(crate) fn of_user(home: Option<&Path>) -> Vec<PathBuf> {
    let linked = home
        .into_iter()
        .flat_map(|home| IN_HOME.map(|it| home.join(it)))
        .filter(|it| it.is_symlink());
    let mut folders = named_by(|name| name.to_uppercase().contains("CACHE") || is_in(CACHES, name));
    folders.extend(linked.flat_map(fs::canonicalize));
    folders
}

/// The folders that the environment names in the place of HOME's hidden ones.
pub(crate) fn settings() -> Vec<PathBuf> {
    named_by(|name| is_in(SETTINGS, name))
}

/// Where the build and dependency folders at the project's top lead, if they are links.
pub(crate) fn linked_from(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let links =
        entries.filter(|it| it.file_type().is_ok_and(|it| it.is_symlink())).map(|it| it.path());
    links.filter(|it| is_made_by_tools(it)).flat_map(fs::canonicalize).collect()
}

/// A folder that a tool has yet to make counts by the one that it will be in, unless that is at the top.
fn named_by(is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(&is_wanted));
    let paths = variables.map(|(_, value)| PathBuf::from(value)).filter(|it| it.is_absolute());
    let above = |path: &Path| path.parent().filter(|it| it.iter().count() > 2)?.canonicalize().ok();
    paths.filter_map(|path| path.canonicalize().ok().or_else(|| above(&path))).collect()
}

fn is_in(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}
