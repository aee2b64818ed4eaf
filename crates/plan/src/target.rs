//! Paths as a plan names them.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::text::Visible;

/// What an action acts on: a path relative to the project if it is inside, else an absolute one.
///
/// The links in it were resolved when it was recorded. The project's root is `.`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target(#[serde(with = "escaped")] PathBuf);

impl Target {
    /// Names the resolved, absolute `path` from the project at `root`.
    pub fn new(root: &Path, path: &Path) -> Self {
        match path.strip_prefix(root) {
            Ok(inside) if inside.as_os_str().is_empty() => Self(".".into()),
            Ok(inside) => Self(tidy(inside.into())),
            Err(_) => Self(tidy(path.into())),
        }
    }

    /// Reads a target from its lossless text form.
    pub fn parse(text: &str) -> Result<Self, String> {
        let path = unescape(text)?;
        if path.as_os_str().is_empty() || path.as_os_str().as_bytes().contains(&0) {
            return Err(format!("{text:?} is not a path"));
        }
        Ok(Self(path))
    }

    /// The lossless text form: `\\` for a backslash and `\xNN` for a byte that is not UTF-8.
    pub fn escaped(&self) -> Cow<'_, str> {
        escape(&self.0)
    }

    /// The path as recorded.
    pub fn as_path(&self) -> &Path {
        &self.0
    }

    /// The absolute path in the checkout at `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        tidy(root.join(&self.0))
    }

    /// Whether this is the project's root.
    pub fn is_root(&self) -> bool {
        self.0 == Path::new(".")
    }

    /// Whether the path itself leaves the project. A link on disk can also lead out of it.
    pub fn is_outside(&self) -> bool {
        self.0.is_absolute() || self.0.components().any(|part| part == Component::ParentDir)
    }

    /// The folder that holds this target, unless it is the project's root or `/`.
    pub fn parent(&self) -> Option<Self> {
        match self.0.parent()? {
            _ if self.is_root() => None,
            parent if parent.as_os_str().is_empty() => Some(Self(".".into())),
            parent => Some(Self(parent.to_owned())),
        }
    }

    /// The folders above this target, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }
}

/// Safe to print: see [`Visible`].
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Visible::line(&self.escaped()).fmt(f)
    }
}

/// `path` without `.` and without doubled or final slashes. Few have any, and this is called often.
fn tidy(path: PathBuf) -> PathBuf {
    let mut names = path.as_os_str().as_bytes().split(|byte| *byte == b'/').skip(1);
    if names.any(|name| matches!(name, b"" | b".")) { path.components().collect() } else { path }
}

pub(crate) fn escape(path: &Path) -> Cow<'_, str> {
    if let Some(plain) = path.to_str().filter(|text| !text.contains('\\')) {
        return plain.into();
    }
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        text.push_str(&chunk.valid().replace('\\', r"\\"));
        for byte in chunk.invalid() {
            let _ = write!(text, r"\x{byte:02x}");
        }
    }
    text.into()
}

fn unescape(text: &str) -> Result<PathBuf, String> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        let hex = || u8::from_str_radix(escape.strip_prefix('x')?.get(..2)?, 16).ok();
        let (byte, width) = match hex() {
            Some(byte) => (byte, 3),
            None if escape.starts_with('\\') => (b'\\', 1),
            None => return Err(format!(r"a backslash in {text:?} must start \\ or \xNN")),
        };
        bytes.extend(plain.bytes().chain([byte]));
        rest = &escape[width..];
    }
    bytes.extend(rest.bytes());
    Ok(OsString::from_vec(bytes).into())
}

/// Serde's view of a path that need not be UTF-8.
pub(crate) mod escaped {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&escape(path))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        let target = Target::parse(&String::deserialize(deserializer)?);
        target.map(|target| target.0).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_its_text_form() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes = (0..rng.usize(1..8)).map(|_| rng.choice(*b"\\x4f\n \xff\xc3\xa9").unwrap());
            let target = Target(OsString::from_vec(bytes.collect()).into());
            assert_eq!(Target::parse(&target.escaped()), Ok(target));
        }
    }

    #[test]
    fn a_stray_backslash_is_refused() {
        for text in [r"a\b", r"a\", r"\x4", r"\x00", ""] {
            assert!(Target::parse(text).is_err(), "{text}");
        }
    }
}
