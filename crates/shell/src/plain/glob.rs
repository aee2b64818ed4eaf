//! The paths that a glob matches.

use super::operand::as_bytes;
use super::pattern::Pattern;
use super::tree::{Place, Tree};
use super::{Doubt, Result};

/// The matches as the shell spells them, sorted by bytes.
pub(super) fn expand(glob: &[u8], tree: &mut Tree) -> Result<Vec<Vec<u8>>> {
    let disputed = || Doubt::about(glob, "matches other names in other shells");
    let mut paths = vec![Vec::new()];
    let (mut has_matched, mut is_listed) = (false, false);
    let mut steps = glob.split(|&byte| byte == b'/').peekable();
    while let Some(step) = steps.next() {
        let is_last = steps.peek().is_none();
        // `**/` goes down any number of folders in zsh, and bash makes one slash of two.
        if !is_last && (step.starts_with(b"**") || has_matched && step.is_empty()) {
            return Err(disputed());
        }
        let pattern = Pattern::new(step)?;
        if let Some(name) = pattern.literal() {
            tree.spend(paths.len() * (name.len() + 1))?;
            for path in &mut paths {
                path.extend(&name);
            }
            is_listed = false;
        } else {
            // Only bash before 5.2 lets `.*` match these two.
            if pattern.starts_with_dot()
                && (pattern.matches(b".", tree)? || pattern.matches(b"..", tree)?)
            {
                return Err(disputed());
            }
            paths = matches_in(&paths, &pattern, tree)?;
            (has_matched, is_listed) = (true, true);
        }
        if !is_last {
            for path in &mut paths {
                path.push(b'/');
            }
        }
    }
    if !is_listed {
        paths = existing(paths, tree)?;
    }
    paths.sort_unstable();
    Ok(paths)
}

/// Whether paths that are sorted by bytes have the same order in other locales, which mix the
/// cases and pass over punctuation.
pub(super) fn is_order_certain(sorted: &[Vec<u8>]) -> bool {
    sorted.array_windows().all(|[before, after]| {
        before.iter().zip(after).find(|(a, b)| a != b).is_none_or(|(a, b)| match a {
            b'0'..=b'9' => b.is_ascii_alphanumeric(),
            b'A'..=b'Z' => b.is_ascii_uppercase(),
            b'a'..=b'z' => b.is_ascii_lowercase(),
            _ => false,
        })
    })
}

/// Each of the `folders` is empty or ends in a slash.
fn matches_in(folders: &[Vec<u8>], pattern: &Pattern, tree: &mut Tree) -> Result<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    for spelling in folders {
        let folder = if spelling.is_empty() {
            Some(tree.folder.clone())
        } else {
            tree.follow(spelling)?.into_folder()
        };
        let Some(folder) = folder else { continue };
        for name in tree.list(&folder)? {
            let name = as_bytes(name.as_ref());
            let is_hidden = name.starts_with(b".") && !pattern.starts_with_dot();
            if !is_hidden && pattern.matches(name, tree)? {
                tree.spend(spelling.len() + name.len())?;
                found.push([spelling, name].concat());
            }
        }
    }
    Ok(found)
}

fn existing(paths: Vec<Vec<u8>>, tree: &mut Tree) -> Result<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    for path in paths {
        let place = if path.ends_with(b"/") { tree.follow(&path)? } else { tree.locate(&path)? };
        if matches!(place, Place::Taken(..)) {
            found.push(path);
        }
    }
    Ok(found)
}
