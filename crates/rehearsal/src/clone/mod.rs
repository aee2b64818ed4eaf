//! What a rehearsal in a clone needs to know about tools, which expect the project at its own path
//! and a home folder that takes writes.

mod advice;
mod caches;
mod update;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use advice::Tools;
use dryrun_plan::git::RepositoryFolders;
use dryrun_view::{Clones, Layer, ProjectClone, Shape};
pub(crate) use update::update;

use crate::changes::is_passed_over;
use crate::{Error, Options};

/// Python loads it as it starts.
const SITECUSTOMIZE: &str = include_str!("sitecustomize.py");

/// So many folders of each are searched for the kind of a project.
const MAX_NEAR: usize = 30;

/// The folders of a rehearsal.
pub(crate) struct Folders<'a> {
    pub root: &'a Path,
    pub git: Option<&'a RepositoryFolders>,
    pub home: Option<&'a Path>,
    pub state: &'a Path,
    /// Where the build and dependency folders at the project's top lead, if they are links.
    pub linked: &'a [PathBuf],
}

impl Folders<'_> {
    /// Whether the project, or a folder in it or in one of those, has an entry of this name.
    fn has_near_its_top(&self, name: &str) -> bool {
        let below = |folder: &Path| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let folders =
                entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path());
            Vec::from_iter(folders.filter(|it| !is_passed_over(it)).take(MAX_NEAR))
        };
        let has = |folder: &Path| folder.join(name).exists();
        has(self.root)
            || below(self.root).iter().any(|it| has(it) || below(it).iter().any(|it| has(it)))
    }
}

/// Takes a clone of the project, and returns it with its layers.
pub(crate) fn open(
    folders: &Folders,
    options: &Options,
    layer: impl Fn(PathBuf) -> Layer,
) -> Result<(ProjectClone, Vec<Layer>), Error> {
    let Folders { root, git, state, .. } = *folders;
    let top = git.map_or(root, |it| &it.top);
    let (built, linked): (Vec<_>, Vec<_>) = folders
        .linked
        .iter()
        .partition(|it| it.join("CACHEDIR.TAG").exists() && !it.join("pyvenv.cfg").exists());
    let others =
        git.map(|it| &it.common).into_iter().chain(linked).filter(|it| !it.starts_with(top));
    let layers = Vec::from_iter([top.to_owned()].into_iter().chain(others.cloned()).map(&layer));
    let mut caches = caches::of(folders, &built);
    caches.retain(|cache| {
        !layers
            .iter()
            .any(|it| cache.path.starts_with(&it.path) || it.path.starts_with(&cache.path))
    });

    let taken = || layers.iter().map(|it| &it.path).chain(caches.iter().map(|it| &it.path));
    let temporary = Vec::from_iter(["/tmp", "/var/tmp"].iter().flat_map(fs::canonicalize));
    let free = temporary.iter().find(|folder| !taken().any(|it| it.starts_with(folder)));
    let temporary = layer(free.cloned().unwrap_or_else(|| temporary[0].join("dryrun")));

    let clones = Clones::of(state);
    let shape = Shape {
        root: root.into(),
        layers: layers.clone(),
        temporary: temporary.clone(),
        caches,
        left_out: vec![state.into(), clones.path().into()],
        advice: Box::new(Tools::new(git, options)),
    };
    Ok((ProjectClone::open(&clones, shape)?, [layers, vec![temporary]].concat()))
}

/// Has gpg in `clone` take the socket on which the user's agent signs, and changes no key.
pub(crate) fn lend_gpg_agent(clone: &ProjectClone, home: Option<&Path>) -> Option<()> {
    let folder =
        env::var_os("GNUPGHOME").map(PathBuf::from).or(home.map(|it| it.join(caches::GPG)));
    let folder = caches::without_links(&folder.filter(|it| it.join("private-keys-v1.d").exists())?);
    let socket =
        Command::new("gpgconf").args(["--list-dirs", "agent-extra-socket"]).output().ok()?.stdout;
    let link = clone.paths().of(&folder).join("S.gpg-agent");
    let _ = fs::remove_file(&link);
    std::os::unix::fs::symlink(str::from_utf8(&socket).ok()?.trim_end(), link).ok()
}

/// What a command in `clone` needs in its environment, beyond what it has in any.
pub(crate) fn variables(
    clone: &ProjectClone,
    root: &Path,
    is_offline: bool,
) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    let has = |name: &str| root.join(name).exists();
    let folder = clone.inside().folder().join("python");
    if ["pyproject.toml", "setup.py", "setup.cfg"].into_iter().any(has) {
        let paths =
            [root, &clone.paths().of(root)].map(|it| serde_json::json!(it.to_string_lossy()));
        let text = SITECUSTOMIZE.replacen(r#""", """#, &format!("{}, {}", paths[0], paths[1]), 1);
        let _ = fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join("sitecustomize.py"), text));
        let given = env::var_os("PYTHONPATH").filter(|it| !it.is_empty());
        let all = [folder].into_iter().chain(given.iter().flat_map(env::split_paths));
        variables.extend(env::join_paths(all).map(|it| ("PYTHONPATH", it)));
    }
    // To uv a copy is a changed project, which it would build again with what it downloads.
    if is_offline && has(".venv") {
        variables.push(("UV_NO_SYNC", "1".into()));
    }
    variables
}
