//! The outer level's mounts. Each is made ready first, and attached once all else is read-only.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, fsconfig_create, fsconfig_set_flag, fsconfig_set_string,
};

use super::sockets::Sockets;
use crate::{Inside, Layer, Spec, Unavailable, remove_store};

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// What root could change through /proc with no capability at all.
const ROOTS_PROC: [&str; 5] =
    ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"];

/// More than a home folder holds, and few enough to mount one by one.
const MAX_PIECES: usize = 2000;

/// A mount that is not attached yet.
pub(super) struct Ready {
    mount: OwnedFd,
    at: PathBuf,
}

/// Returns the real sockets, as `socket_table` lists them.
pub(super) fn build(spec: &Spec, socket_table: &str, remedy: &str) -> Result<Sockets, Unavailable> {
    let failed = |error: io::Error| Unavailable {
        why: format!("cannot mount the view: {error}"),
        remedy: remedy.into(),
    };
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .map_err(|it| failed(it.into()))?;
    let mount_points = super::mount_points().map_err(failed)?;
    let mut ready = Vec::new();
    for layer in &spec.layers {
        let beneath = spec.beneath.iter().find(|it| it.path == layer.path).map(Layer::upper);
        let beneath = beneath.filter(|upper| upper.exists());
        let before = ready.len();
        let added = add_layer(layer, beneath.as_deref(), &mount_points, &mut ready);
        if added.is_err() && spec.dispensable.contains(&layer.path) {
            ready.truncate(before);
            continue;
        }
        added.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => failed(error),
            _ => Unavailable {
                why: format!("cannot mount an overlay on {}: {error}", layer.path.display()),
                remedy:
                    "overlays need Linux 5.12 or later, and a state folder on ext4, XFS, Btrfs \
                    or the like, not on overlayfs or NFS: set AGENT_DRY_RUN_HOME to one"
                        .into(),
            },
        })?;
    }
    let sockets = Sockets::find(spec, socket_table);
    attach_all(spec, ready).map_err(failed)?;
    Ok(sockets)
}

fn attach_all(spec: &Spec, mut ready: Vec<Ready>) -> io::Result<()> {
    for path in spec.own_state.iter().chain(&spec.shared_state) {
        ready.push(Ready::of(path, path)?);
    }
    let mut devices = Vec::new();
    // The terminal gets a name, since a fresh /dev/pts does not have it.
    let terminal = (0..3)
        .filter_map(|fd| fs::read_link(format!("/proc/self/fd/{fd}")).ok())
        .find(|it| it.starts_with("/dev/pts"));
    for (from, at) in DEVICES
        .iter()
        .map(|it| (PathBuf::from(it), *it))
        .chain(terminal.map(|it| (it, "/dev/console")))
    {
        devices.extend(Ready::of(&from, at.as_ref()));
    }
    let program = std::env::current_exe()?;
    let inside = Inside::of_overlay();
    for at in [inside.program(), inside.stand_in()] {
        devices.push(Ready::of(&program, at.as_ref())?);
    }
    for shell in &spec.shells {
        devices.push(Ready::of(shell, &inside.covered(shell))?);
        ready.push(Ready::read_only(&program, shell)?);
    }

    set_read_only(Path::new("/"), true)?;
    // What is inside another comes after it. The order among equals stays.
    ready.sort_by_key(|it| it.at.components().count());
    ready.into_iter().try_for_each(Ready::attach)?;
    for folder in spec.hidden.iter().filter(|folder| folder.is_dir()) {
        mount(c"tmpfs", folder, MountFlags::RDONLY, c"mode=700")?;
    }
    make_dev(devices)?;
    mount(c"proc", "/proc".as_ref(), MountFlags::NOEXEC | MountFlags::NODEV, c"")?;
    for path in ROOTS_PROC
        .map(Path::new)
        .into_iter()
        .filter(|path| rustix::process::geteuid().is_root() && path.exists())
    {
        Ready::of(path, path)?.attach()?;
        set_read_only(path, false)?;
    }
    std::env::set_current_dir(&spec.folder)
}

/// Gives the inner level the real shells back.
pub(super) fn uncover_shells(spec: &Spec) -> io::Result<()> {
    spec.shells.iter().try_for_each(|at| Ready::of(&Inside::of_overlay().covered(at), at)?.attach())
}

/// A read-only mount does not stop a write to a device, so the real /dev must go.
fn make_dev(devices: Vec<Ready>) -> io::Result<()> {
    let dev = Path::new("/dev");
    mount(c"tmpfs", dev, MountFlags::empty(), c"mode=755")?;
    let inside = Inside::of_overlay();
    let (level, shared) = (&*inside.level(), &*inside.shared());
    [&dev.join("pts"), &dev.join("shm"), inside.folder(), level, shared]
        .into_iter()
        .try_for_each(fs::create_dir)?;
    for device in devices {
        fs::create_dir_all(device.at.parent().unwrap_or(dev))?;
        File::create(&device.at)?;
        device.attach()?;
    }
    for (name, to) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        symlink(format!("/proc/self/fd{to}"), dev.join(name))?;
    }
    symlink("pts/ptmx", dev.join("ptmx"))?;
    // This also keeps `chmod` off the real devices.
    set_read_only_but_usable(dev)?;
    mount(c"devpts", &dev.join("pts"), MountFlags::NOEXEC, c"newinstance,ptmxmode=666,mode=620")?;
    mount(c"tmpfs", &dev.join("shm"), MountFlags::NODEV, c"mode=1777")?;
    mount(c"tmpfs", shared, MountFlags::NODEV, c"mode=755")?;
    mount(c"tmpfs", level, MountFlags::NODEV, c"mode=700")
}

fn add_layer(
    layer: &Layer,
    beneath: Option<&Path>,
    mount_points: &[PathBuf],
    ready: &mut Vec<Ready>,
) -> io::Result<()> {
    let has_mounts =
        |folder: &Path| mount_points.iter().any(|it| it.starts_with(folder) && it != folder);
    if !has_mounts(&layer.path) {
        ready.push(overlay(layer, beneath, &layer.path)?);
        return Ok(());
    }
    // The kernel refuses a lower folder with a mount below it. So lay a skeleton over it instead,
    // and fill that in piece by piece.
    let skeleton = layer.store.join("skeleton");
    remove_store(&skeleton)?;
    let (first, mut folders) = (ready.len(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        fs::create_dir_all(skeleton.join(&folder))?;
        for entry in fs::read_dir(layer.path.join(&folder)).into_iter().flatten().flatten() {
            let (at, name) = (entry.path(), folder.join(entry.file_name()));
            let (kind, is_mounted) = (entry.file_type()?, mount_points.contains(&at));
            if kind.is_symlink() {
                symlink(at.read_link()?, skeleton.join(name))?;
            } else if kind.is_dir() && has_mounts(&at) && !is_mounted {
                folders.push(name);
            } else if (kind.is_dir() || kind.is_file()) && ready.len() < MAX_PIECES {
                if kind.is_dir() {
                    fs::create_dir(skeleton.join(&name))?
                } else {
                    drop(File::create(skeleton.join(&name))?)
                }
                let piece = Layer { store: layer.store.join("pieces").join(&name), path: at };
                let writable =
                    (kind.is_dir() && !is_mounted).then(|| overlay(&piece, None, &piece.path).ok());
                ready.extend(
                    writable.flatten().or_else(|| Ready::read_only(&piece.path, &piece.path).ok()),
                );
            }
        }
    }
    ready.insert(first, overlay(layer, beneath, &skeleton)?);
    Ok(())
}

fn overlay(layer: &Layer, beneath: Option<&Path>, lower: &Path) -> io::Result<Ready> {
    let (upper, work, real) = (layer.upper(), layer.store.join("work"), layer.path.metadata()?);
    if !upper.exists() {
        fs::create_dir_all(&upper)?;
        let _ = std::os::unix::fs::chown(&upper, Some(real.uid()), Some(real.gid()));
        fs::set_permissions(&upper, real.permissions())?;
    }
    // A volatile mount leaves a mark here that would refuse the next one.
    remove_store(&work)?;
    fs::create_dir(&work)?;

    let context = rustix::mount::fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    let mut folders = Vec::new();
    // By descriptor, since the options give `,` and `:` in a path a meaning.
    let mut name = |path: &Path| {
        let flags = rustix::fs::OFlags::PATH | rustix::fs::OFlags::CLOEXEC;
        let folder = folders.push_mut(rustix::fs::open(path, flags, rustix::fs::Mode::empty())?);
        io::Result::Ok(format!("/proc/self/fd/{}", folder.as_raw_fd()))
    };
    let lowers: Vec<_> =
        beneath.into_iter().chain([lower]).map(&mut name).collect::<Result<_, _>>()?;
    fsconfig_set_string(&context, "lowerdir", lowers.join(":"))?;
    fsconfig_set_string(&context, "upperdir", name(&upper)?)?;
    fsconfig_set_string(&context, "workdir", name(&work)?)?;
    // Without `volatile`, unmounting waits for the whole disk to be synced.
    ["userxattr", "volatile"].into_iter().try_for_each(|flag| fsconfig_set_flag(&context, flag))?;
    fsconfig_set_string(&context, "index", "off")?;
    fsconfig_create(&context)?;
    let attributes = MountAttrFlags::MOUNT_ATTR_NODEV | MountAttrFlags::MOUNT_ATTR_NOSUID;
    let mount = rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?;
    Ok(Ready { mount, at: layer.path.clone() })
}

impl Ready {
    /// What is at `from` now, to be shown at `at`.
    pub fn of(from: &Path, at: &Path) -> io::Result<Self> {
        Ok(Self { mount: clone(from)?, at: at.into() })
    }

    /// The same, so that not even its mode can be changed.
    pub fn read_only(from: &Path, at: &Path) -> io::Result<Self> {
        Ok(Self { mount: clone_read_only(from)?, at: at.into() })
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.mount.as_fd()
    }

    pub fn attach(self) -> io::Result<()> {
        rustix::mount::move_mount(
            self.mount,
            "",
            CWD,
            &self.at,
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
        )
        .map_err(|errno| io::Error::new(errno.kind(), format!("{}: {errno}", self.at.display())))
    }
}

fn clone(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    Ok(rustix::mount::open_tree(CWD, path, flags)?)
}

pub(super) fn clone_read_only(path: &Path) -> io::Result<OwnedFd> {
    let mount = clone(path)?;
    set_attributes(
        mount.as_raw_fd(),
        "".as_ref(),
        libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
        SEALED,
    )?;
    Ok(mount)
}

pub(super) fn mount(kind: &CStr, at: &Path, flags: MountFlags, options: &CStr) -> io::Result<()> {
    rustix::mount::mount(kind, at, kind, flags | MountFlags::NOSUID, options)
        .map_err(|errno| io::Error::new(errno.kind(), format!("{}: {errno}", at.display())))
}

const SEALED: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_NOSUID;

pub(super) fn set_read_only(path: &Path, with_all_below: bool) -> io::Result<()> {
    set_attributes(
        libc::AT_FDCWD,
        path,
        if with_all_below { libc::AT_RECURSIVE } else { 0 },
        SEALED,
    )
}

fn set_read_only_but_usable(devices: &Path) -> io::Result<()> {
    set_attributes(libc::AT_FDCWD, devices, libc::AT_RECURSIVE, libc::MOUNT_ATTR_RDONLY)
}

fn set_attributes(folder: i32, path: &Path, flags: i32, attr_set: u64) -> io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path and the struct outlive the call, and the size is the struct's.
    match unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            folder,
            path.as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
