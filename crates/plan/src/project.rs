//! Facts about a checkout.

use std::path::{Path, PathBuf};

use once_cell::sync::Lazy;

use crate::history::ActionMap;
use crate::staged::Staged;
use crate::target::Target;
use crate::tree::{FileType, Tree};

/// The name of the policy file.
pub const POLICY_FILE: &str = "dryrun.toml";

/// The nearest folder at or above `folder` that [is a root](is_root), or else `folder` itself.
pub fn root_from<'a>(tree: &dyn Tree, folder: &'a Path) -> &'a Path {
    folder.ancestors().find(|above| is_root(tree, above)).unwrap_or(folder)
}

/// Whether `folder` marks itself as a project's root, with git or with a policy file.
///
/// A submodule belongs to the project around it.
pub fn is_root(tree: &dyn Tree, folder: &Path) -> bool {
    let is_submodule =
        |git: PathBuf| git.ancestors().skip(1).any(|up| up.ends_with(".git/modules"));
    git_folder(tree, folder).is_some_and(|git| !is_submodule(git))
        || tree.metadata(&folder.join(POLICY_FILE)).is_ok_and(|found| found.is_some())
}

/// The branch that is checked out, or the commit if there is none. `None` without git.
pub fn branch(tree: &dyn Tree, root: &Path) -> Option<String> {
    let git = git_folder(tree, &work_tree(tree, root)?)?;
    let head = String::from_utf8(tree.read(&git.join("HEAD")).ok()?).ok()?;
    Some(head.trim().trim_start_matches("ref: refs/heads/").to_owned())
}

/// The commit that is checked out, if git's plain files say.
pub fn head(tree: &dyn Tree, root: &Path) -> Option<String> {
    let (git, branch) = (git_folder(tree, &work_tree(tree, root)?)?, branch(tree, root)?);
    let read = |path: PathBuf| String::from_utf8(tree.read(&path).ok()?).ok();
    if !read(git.join("HEAD"))?.starts_with("ref: ") {
        return Some(branch);
    }
    let (common, name) = (common_folder(tree, &git)?, format!("refs/heads/{branch}"));
    let packed = || {
        let refs = read(common.join("packed-refs"))?;
        refs.lines().find_map(|line| line.strip_suffix(&format!(" {name}")).map(Into::into))
    };
    read(common.join(&name)).map(|it| it.trim().into()).or_else(packed)
}

/// The top of the git work tree that `folder` is in.
pub fn work_tree(tree: &dyn Tree, folder: &Path) -> Option<PathBuf> {
    let has_head = |git: PathBuf| tree.metadata(&git.join("HEAD")).is_ok_and(|head| head.is_some());
    folder.ancestors().find(|top| git_folder(tree, top).is_some_and(has_head)).map(Path::to_owned)
}

/// The repository of the work tree at `folder`. In a linked work tree, `.git` is a file naming it.
pub fn git_folder(tree: &dyn Tree, folder: &Path) -> Option<PathBuf> {
    let git = folder.join(".git");
    if tree.file_type(&git).ok()?? != FileType::File {
        return Some(git);
    }
    let pointer = String::from_utf8(tree.read(&git).ok()?).ok()?;
    Some(folder.join(pointer.strip_prefix("gitdir:")?.trim()))
}

/// The folder with the objects and the refs of the repository at `git`, without links. That is
/// another one for a linked work tree.
pub fn common_folder(tree: &dyn Tree, git: &Path) -> Option<PathBuf> {
    let pointer = String::from_utf8(tree.read(&git.join("commondir")).unwrap_or_default()).ok()?;
    let nothing = ActionMap::default();
    Staged::new("/".as_ref(), tree, &nothing).resolve_fully(&git.join(pointer.trim())).ok()
}

/// Whether `text` spells out the path `root`, and not just a longer name that starts with it.
pub fn is_named_in(root: &Path, text: &str) -> bool {
    // Quotes and backslashes can stand anywhere in a shell word.
    let bare = |text: &str| text.replace(['\\', '"', '\''], "");
    let (root, text) = (bare(&root.to_string_lossy()), bare(text));
    text.match_indices(&root).any(|(at, _)| {
        !text[at + root.len()..].starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c))
    })
}

/// Whether `target` is outside the project and in a temporary folder.
pub fn is_temporary(target: &Target) -> bool {
    let path = target.as_path();
    !path.iter().any(|part| part == "..")
        && temporary_folders().iter().any(|it| path.starts_with(it))
}

/// The temporary folders, without links.
pub fn temporary_folders() -> &'static [PathBuf] {
    static FOLDERS: Lazy<Vec<PathBuf>> = Lazy::new(|| {
        let folders = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
    });
    &FOLDERS
}
