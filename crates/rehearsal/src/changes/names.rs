//! Well-known names. They decide how a change is shown, and what is noise outside the project.

use std::path::Path;

/// Dependency folders, whether or not git ignores them.
const DEPENDENCIES: &str = "node_modules .venv .terraform";
/// The same where git ignores them. Elsewhere these may well be sources.
const DEPENDENCIES_IF_IGNORED: &str = "vendor deps Pods bower_components";

const BUILT: &str =
    "__pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .gradle .next .turbo";
const BUILT_IF_IGNORED: &str =
    "target build dist obj _build .build .cache .nuxt .svelte-kit .parcel-cache coverage htmlcov";
const BUILT_FILES: &str = "o a so d lo la pyc pyo class hi tsbuildinfo gcda gcno";

/// Caches and the like, by the start of their path in HOME or in a temporary folder.
const CACHES: &str = ".cache .cargo/registry .cargo/git .cargo/.global-cache .cargo/.package-cache .rustup .npm/ \
    .node-gyp .yarn/ .pnpm-store .bun/ .local/share/pnpm .local/share/uv .local/share/claude .claude .codex .gemini .local/state .config/go/ \
    .config/configstore go/pkg .m2 .gradle .nuget Library/Caches .local/share/rtk .lesshst .viminfo .wget-hsts \
    .zcompdump claude- .bun- copilot-detached- cc-socks node-compile-cache v8-compile-cache hsperfdata_ pytest-of- go-build jest_ tsx- uv-";

fn is_among(names: &str, path: &Path) -> bool {
    names.split(' ').any(|name| path.ends_with(name))
}

/// Whether `folder` is named as one that a package manager fills.
pub(crate) fn is_dependency_folder(folder: &Path, is_ignored: bool) -> bool {
    is_among(DEPENDENCIES, folder) || (is_ignored && is_among(DEPENDENCIES_IF_IGNORED, folder))
}

/// Whether `folder` is named as one that a build fills.
pub(super) fn is_build_folder(folder: &Path, is_ignored: bool) -> bool {
    let is_egg = || folder.extension().is_some_and(|it| it == "egg-info");
    is_among(BUILT, folder) || (is_ignored && (is_among(BUILT_IF_IGNORED, folder) || is_egg()))
}

/// Whether `folder` is named as one of either kind.
pub(crate) fn is_made_by_tools(folder: &Path) -> bool {
    is_dependency_folder(folder, true) || is_build_folder(folder, true)
}

/// Whether `file`, which git ignores, is named as what a compiler writes.
pub(crate) fn is_built_file(file: &Path) -> bool {
    file.extension().is_some_and(|end| BUILT_FILES.split(' ').any(|it| end == it))
}

/// Whether `path`, from HOME or a temporary folder, is a tool's cache or a shell's history.
pub(super) fn is_tool_state(path: &Path) -> bool {
    let path = format!("{}/", path.to_string_lossy());
    let is_history =
        path.starts_with('.') && path.matches('/').count() == 1 && path.ends_with("_history/");
    is_history || CACHES.split(' ').any(|cache| path.starts_with(cache))
}
