//! The folders outside the project that tools write to. A clone has its own, with links to what can be
//! shared of the real ones.

use std::env;
use std::path::{Path, PathBuf};

use dryrun_view::Cache;
use dryrun_view::Sharing::{self, Enter, Link, Skip};

use super::Folders;

type Rule = fn(&Path, bool) -> Sharing;

pub(super) const GPG: &str = ".gnupg";
const IS_MAC: bool = cfg!(target_os = "macos");
const PNPM: &str = if IS_MAC { "Library/pnpm" } else { ".local/share/pnpm" };

/// Each with its variable, its usual place in HOME, and a file of the projects that would read it.
const USUAL: [(&str, &str, &str, Rule); 12] = [
    ("XDG_CACHE_HOME", ".cache", "", but_for_writers),
    ("XDG_STATE_HOME", ".local/state", "", but_for_writers),
    ("npm_config_cache", ".npm", "", nothing),
    ("COREPACK_HOME", ".cache/node/corepack", "package.json", |name, is_folder| {
        down_to(3, name, is_folder)
    }),
    ("PNPM_HOME", PNPM, "", but_for_writers),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", ".yarnrc.yml", |name, is_folder| {
        down_to(2, name, is_folder)
    }),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "package.json", nothing),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "", but_for_writers),
    ("GNUPGHOME", GPG, "", of_gpg),
    ("CARGO_HOME", ".cargo", "Cargo.toml", of_cargo),
    ("GOMODCACHE", "go/pkg/mod", "go.mod", of_go),
    ("GRADLE_USER_HOME", ".gradle", "", of_settings),
];

/// On macOS these tools do not go by `XDG_CACHE_HOME`.
const ON_MAC: [(&str, &str); 5] = [
    ("PIP_CACHE_DIR", "pip"),
    ("GOCACHE", "go-build"),
    ("CCACHE_DIR", "ccache"),
    ("YARN_CACHE_FOLDER", "Yarn"),
    ("POETRY_CACHE_DIR", "pypoetry"),
];

/// The variables of those that start empty, if the user has set them.
const WRITTEN: &str = "UV_CACHE_DIR PIP_CACHE_DIR GOCACHE CCACHE_DIR SCCACHE_DIR YARN_CACHE_FOLDER npm_config_store_dir XDG_RUNTIME_DIR";
const BUILT_INTO: &str = "CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR";

/// The entries of a shared cache that their tools write to whenever they run.
const WRITERS: &str = "uv pip go-build gopls golangci-lint ccache sccache yarn pnpm store node node-gyp deno bun \
    typescript prisma composer pre-commit mypy ruff black pylint zig dryrun";

/// `built` are the caches that the project links to.
pub(super) fn of(folders: &Folders, built: &[&PathBuf]) -> Vec<Cache> {
    let named =
        |variable: &str| env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
    let cache = |variable: &str, path: PathBuf, sharing: Rule| Cache {
        path: without_links(&path),
        variable: Some(variable.into()),
        sharing,
        is_named: ["PNPM_HOME", "npm_config_store_dir"].contains(&variable),
        holds_builds: BUILT_INTO.split(' ').any(|it| it == variable),
    };
    let mut caches = Vec::new();
    for (variable, in_home, mark, sharing) in USUAL {
        let path = named(variable).or(folders.home.map(|it| it.join(in_home)));
        // To link all that another project has downloaded would only take time.
        let sharing = if folders.has_near_its_top(mark) { sharing } else { of_settings };
        caches.extend(path.map(|it| cache(variable, it, sharing)));
    }
    for (variable, name) in ON_MAC.into_iter().filter(|it| IS_MAC && named(it.0).is_none()) {
        caches.extend(
            folders.home.map(|it| cache(variable, it.join("Library/Caches").join(name), nothing)),
        );
    }
    for variable in WRITTEN.split(' ').chain(BUILT_INTO.split(' ')) {
        caches.extend(named(variable).map(|it| cache(variable, it, nothing)));
    }
    for variable in env::vars_os().filter_map(|it| it.0.into_string().ok()) {
        let is_known = caches.iter().any(|it| it.variable.as_ref() == Some(&variable));
        if variable.to_uppercase().contains("CACHE") && !is_known {
            caches.extend(
                named(&variable)
                    .filter(|it| !it.is_file())
                    .map(|it| cache(&variable, it, but_for_writers)),
            );
        }
    }
    let linked = |path: &&PathBuf| Cache {
        variable: None,
        is_named: true,
        holds_builds: true,
        ..cache("", (*path).clone(), nothing)
    };
    caches.extend(built.iter().map(linked));
    caches
}

/// As far as it exists.
pub(super) fn without_links(path: &Path) -> PathBuf {
    let real = path
        .ancestors()
        .find_map(|it| Some((it.canonicalize().ok()?, path.strip_prefix(it).ok()?)));
    real.map_or(path.into(), |(real, rest)| real.components().chain(rest.components()).collect())
}

fn nothing(_: &Path, _: bool) -> Sharing {
    Skip
}

fn but_for_writers(name: &Path, _: bool) -> Sharing {
    if is_hidden(name) || WRITERS.split_whitespace().any(|it| name == it) { Skip } else { Link }
}

/// Links what is `depth` names deep, and the files on the way.
fn down_to(depth: usize, name: &Path, is_folder: bool) -> Sharing {
    match name.iter().count() {
        _ if is_hidden(name) => Skip,
        found if found < depth && is_folder => Enter,
        _ => Link,
    }
}

/// It adds to its index and to its repositories, and leaves each package as it is.
fn of_cargo(name: &Path, is_folder: bool) -> Sharing {
    match name.iter().next().and_then(|it| it.to_str()) {
        _ if name.starts_with("registry/index") => {
            if is_folder {
                Enter
            } else {
                Link
            }
        }
        Some("registry") => down_to(4, name, is_folder),
        Some("git") => down_to(if name.starts_with("git/db") { 3 } else { 4 }, name, is_folder),
        _ => down_to(1, name, is_folder),
    }
}

fn of_go(name: &Path, is_folder: bool) -> Sharing {
    let last = name.file_name().unwrap_or_default().to_string_lossy();
    match is_folder {
        _ if last.ends_with("lock")
            || last == "list"
            || name.starts_with("cache/vcs")
            || name.starts_with("cache/download/sumdb") =>
        {
            Skip
        }
        true if last == "@v" || !last.contains('@') => Enter,
        _ => Link,
    }
}

/// Its sockets are those of the user's agent, which would change keys.
fn of_gpg(name: &Path, is_folder: bool) -> Sharing {
    let last = name.file_name().unwrap_or_default().to_string_lossy();
    let is_written = last.starts_with("S.") || last.ends_with(".lock") || last == "random_seed";
    if is_written { Skip } else { down_to(1, name, is_folder) }
}

fn of_settings(name: &Path, is_folder: bool) -> Sharing {
    if is_hidden(name) || (is_folder && name != "init.d" && name != "bin") { Skip } else { Link }
}

/// Such a file is a lock or the like.
fn is_hidden(name: &Path) -> bool {
    name.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
}
