//! Corepack stands in for `pnpm` and `yarn`. Some versions edit `package.json` on any call.

use std::env;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::look::{Look, unknowable};
use crate::site::{Found, Site};

/// The versions after `0.` that add a `packageManager` field unasked.
const PINNING: RangeInclusive<u32> = 26..=32;

pub(super) fn pins(program: Option<&str>, folder: &Path, look: &mut Look) -> io::Result<bool> {
    let mut has_manifest = false;
    for above in folder.ancestors() {
        match look.text_of(&above.join("package.json"))? {
            Some(text) if string_at("packageManager", text).is_some() => return Ok(false),
            text => has_manifest |= text.is_some(),
        }
    }
    if !has_manifest {
        return Ok(false);
    }
    let file = file_of(program.ok_or_else(unknowable)?, look.site)?;
    let Some(package) = file.ancestors().find(|it| it.ends_with("corepack")) else {
        return Ok(false);
    };
    let manifest = look.text_of(&package.join("package.json"))?;
    match manifest.and_then(version_in).ok_or_else(unknowable)? {
        (0, minor) => Ok(PINNING.contains(&minor)),
        _ => Ok(false),
    }
}

fn file_of(program: &str, site: &dyn Site) -> io::Result<PathBuf> {
    let folders = env::split_paths(site.search_path());
    // A program that is named by its path takes the place of the folder.
    let candidates = folders.map(|folder| folder.join(program)).filter(|it| it.is_absolute());
    let mut found = candidates.filter_map(|path| site.locate(&path).ok());
    // The agent's shell may have a longer `PATH`, so to find nothing proves nothing.
    Ok(found.find(|it| it.1 == Found::File).ok_or_else(unknowable)?.0)
}

fn version_in(manifest: &str) -> Option<(u32, u32)> {
    let mut numbers = string_at("version", manifest)?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// The first string that is the value of `key`. In `devEngines`, `packageManager` is an object.
fn string_at<'m>(key: &str, manifest: &'m str) -> Option<&'m str> {
    manifest.split(&format!("\"{key}\"")).skip(1).find_map(|rest| {
        rest.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?.split('"').next()
    })
}
