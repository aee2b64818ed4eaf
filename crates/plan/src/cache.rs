//! Folders whose content any program may throw away and make again.

use std::path::Path;

/// Where test runners and bundlers write on every run, inside `node_modules`.
const TOOL_CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", ".vitest"];

/// Whether `folder` declares itself a cache. `has` says whether it has an entry of some name.
///
/// uv tags its virtual environments too, and those are needed to run anything.
pub fn is_cache(folder: &Path, has: impl Fn(&str) -> bool) -> bool {
    folder.ends_with("__pycache__") || (has("CACHEDIR.TAG") && !has("pyvenv.cfg"))
}

/// Whether a package manager fills `folder`, and could fill it again.
pub fn holds_dependencies(folder: &Path, has: impl Fn(&str) -> bool) -> bool {
    ["node_modules", ".venv", ".terraform"].iter().any(|name| folder.ends_with(name))
        || has("pyvenv.cfg")
}

/// Whether `path` is in the cache of a tool in `node_modules`. Such a folder does not declare
/// itself, so it is carried, but a change to it makes nothing stale.
pub(crate) fn is_in_tool_cache(path: &Path) -> bool {
    path.iter()
        .zip(path.iter().skip(1))
        .any(|(folder, name)| folder == "node_modules" && TOOL_CACHES.iter().any(|it| name == *it))
}
