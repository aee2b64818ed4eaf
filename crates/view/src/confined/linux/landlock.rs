//! Landlock's rules, each of which grants something on a file, or on all below a folder.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError,
};
use rustix::fs::OFlags;

use crate::confined::Rules;
use crate::confined::rules::DEVICES;

/// Before this one, no file could be moved to another folder.
const OLDEST: ABI = ABI::V2;

/// What is forbidden unless it is granted. Any folder can be listed, since `/` must.
pub(super) fn ruleset() -> Result<Ruleset, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(OLDEST) | AccessFs::ReadFile)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::Truncate | AccessFs::IoctlDev)
}

pub(super) fn restrict(rules: &Rules) -> Result<(), RulesetError> {
    let read = BitFlags::from(AccessFs::ReadFile);
    let write = read | AccessFs::WriteFile | AccessFs::Truncate;
    let change =
        (write | AccessFs::from_write(OLDEST)) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut readable = rules.readable.clone();
    add_readable("/".as_ref(), &rules.unreadable, &mut readable);
    let devices =
        DEVICES.iter().chain(&["/dev/pts"]).map(|it| (Path::new(it), write | AccessFs::IoctlDev));
    let changeable = rules.writable.iter().chain(&rules.shared).map(|it| (&**it, change));

    let mut ruleset = ruleset()?.create()?;
    for (path, access) in readable.iter().map(|it| (&**it, read)).chain(devices).chain(changeable) {
        if let Ok(file) = PathFd::new(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(file, access))?;
        }
    }
    // `/dev/stdout` and its like open these anew.
    for stream in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
        let Ok(file) = stream.try_clone_to_owned().map(File::from) else { continue };
        let has_name = |it: fs::Metadata| {
            std::os::unix::fs::MetadataExt::nlink(&it) > 0
                && (it.is_file() || it.file_type().is_char_device())
        };
        let is_read_only =
            rustix::fs::fcntl_getfl(&file).is_ok_and(|it| it & OFlags::RWMODE == OFlags::RDONLY);
        if file.metadata().is_ok_and(has_name) {
            ruleset = ruleset
                .add_rule(PathBeneath::new(file, if is_read_only { read } else { write }))?;
        }
    }
    ruleset.restrict_self().map(drop)
}

/// Adds what is in `folder`, but for the `unreadable` folders. So what is later made beside the way
/// to one of those cannot be read either.
fn add_readable(folder: &Path, unreadable: &[PathBuf], readable: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|it| it.is_symlink()) || unreadable.contains(&path) {
            continue;
        }
        if unreadable.iter().any(|it| it.starts_with(&path)) {
            add_readable(&path, unreadable, readable);
        } else {
            readable.push(path);
        }
    }
}
