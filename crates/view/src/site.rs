//! The two kinds of view.

use std::borrow::Cow;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::{Inside, ProjectClone, Spec, Unavailable, View, confined, message};

/// A kind of view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Mounts over the real folders.
    #[default]
    Overlay,
    /// A copy of them at another path.
    Clone,
}

/// Where views of one kind are started.
#[derive(Clone)]
pub enum Site {
    /// Over the layers that each [`Spec`] has.
    Overlay,
    /// In this clone, which has its own layers.
    Clone(Arc<ProjectClone>),
}

/// The way from a view's outer level into the inner.
pub struct Confinement(Way);

enum Way {
    #[cfg(target_os = "linux")]
    Namespaces(crate::overlay::Namespaces),
    /// To the process that starts a clone's commands.
    Line(UnixStream),
}

impl Kind {
    /// Those that this system has, the better first.
    pub const ALL: &[Self] =
        if cfg!(target_os = "linux") { &[Self::Overlay, Self::Clone] } else { &[Self::Clone] };
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Overlay { "overlay" } else { "clone" })
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut kinds = [Self::Overlay, Self::Clone].into_iter();
        let kind = kinds.find(|it| text.trim().eq_ignore_ascii_case(&it.to_string()));
        kind.ok_or_else(|| format!("a view is `overlay` or `clone`, not {text:?}"))
    }
}

impl Site {
    /// Makes the view and starts its command, with the stdio and environment that `set_up` gives.
    ///
    /// Until [`View::wait`] returns, a signal that would end this process goes to the command.
    pub fn start(
        &self,
        spec: &Spec,
        set_up: impl FnOnce(&mut Command),
    ) -> Result<Box<dyn View>, Unavailable> {
        self.start_after(spec, set_up, || Ok(()))
    }

    /// The same, once `first` has succeeded. An overlay is mounted meanwhile.
    pub fn start_after<E: From<Unavailable>>(
        &self,
        spec: &Spec,
        set_up: impl FnOnce(&mut Command),
        first: impl FnOnce() -> Result<(), E>,
    ) -> Result<Box<dyn View>, E> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Overlay => Ok(Box::new(crate::overlay::Mounted::start(spec, set_up, first)?)),
            #[cfg(not(target_os = "linux"))]
            Self::Overlay => Err(crate::ensure_mountable(&spec.folder).unwrap_err().into()),
            Self::Clone(clone) => {
                first()?;
                Ok(Box::new(confined::Confined::start(clone, spec, set_up)?))
            }
        }
    }

    /// The kind of its views.
    pub fn kind(&self) -> Kind {
        if self.as_clone().is_some() { Kind::Clone } else { Kind::Overlay }
    }

    /// The clone, if it is one.
    pub fn as_clone(&self) -> Option<&ProjectClone> {
        if let Self::Clone(clone) = self { Some(clone) } else { None }
    }

    /// Where its views' processes find this program and its sockets.
    pub fn inside(&self) -> Inside {
        self.as_clone().map_or_else(Inside::of_overlay, ProjectClone::inside)
    }

    /// Where they have the real `path`.
    pub fn path<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        self.as_clone().map_or(path.into(), |it| it.paths().of(path).into())
    }

    /// A text of theirs, with the real paths in it.
    pub fn to_real<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.as_clone().map_or(text.into(), |it| it.paths().to_real(text))
    }
}

impl Confinement {
    /// The other end of [`View::admit`].
    pub fn receive(socket: &UnixStream) -> io::Result<Self> {
        let mut files = message::receive(socket, 1)?.1;
        #[cfg(target_os = "linux")]
        if let Some(namespaces) = crate::overlay::Namespaces::of_the_outer_level(&mut files) {
            return Ok(Self(Way::Namespaces(namespaces)));
        }
        let line = files.pop().ok_or_else(|| io::Error::other("the run has ended"))?;
        Ok(Self(Way::Line(line.into())))
    }

    /// Runs `command` in the inner level, in the place of this process. Unless it `is_online`, it can
    /// reach only the view's own servers. Returns its exit code, unless this process has become it.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn run(self, command: &mut Command, is_online: bool) -> io::Result<u8> {
        match self.0 {
            #[cfg(target_os = "linux")]
            Way::Namespaces(namespaces) => {
                namespaces.confine(command, &std::env::current_dir()?, is_online)?;
                Err(std::os::unix::process::CommandExt::exec(command))
            }
            Way::Line(line) => confined::relay(command, &line),
        }
    }
}
