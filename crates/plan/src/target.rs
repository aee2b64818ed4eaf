//! Paths as a plan names them.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::text::Visible;

/// What an action acts on: a path relative to the project if it is inside, else an absolute one.
///
/// The links in it were resolved when it was recorded. The project's root is `.`.
#[derive(Clone, Debug, PartialOrd, Ord, Eq)]
pub struct Target(Arc<Path>);

impl Target {
    /// Names the resolved, absolute `path` from the project at `root`.
    pub fn new(root: &Path, path: &Path) -> Self {
        match inside(root, path) {
            Some(inside) if inside.as_os_str().is_empty() => Self::of(".".as_ref()),
            inside => Self::of(inside.unwrap_or(path)),
        }
    }

    /// Each path has one spelling, so targets are compared and hashed as bytes.
    fn of(path: &Path) -> Self {
        Self(tidy(path.into()).into())
    }

    /// Reads a target from its lossless text form.
    pub fn parse(text: &str) -> Result<Self, String> {
        unescape(text).map(|path| Self::of(&path))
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
        tidy(root.join(&self.0).into()).into_owned()
    }

    /// Whether this is the project's root.
    pub fn is_root(&self) -> bool {
        self.0.as_os_str() == "."
    }

    /// Whether the path itself leaves the project. A link on disk can also lead out of it.
    pub fn is_outside(&self) -> bool {
        self.0.is_absolute() || self.0.components().any(|part| part == Component::ParentDir)
    }

    /// The folder that holds this target, unless it is the project's root or `/`.
    pub fn parent(&self) -> Option<Self> {
        let own = bytes(&self.0);
        let parent = match own.iter().rposition(|byte| *byte == b'/') {
            _ if matches!(own, b"." | b"/") => return None,
            Some(last) => &own[..last.max(1)],
            None => b".",
        };
        Some(Self(Path::new(OsStr::from_bytes(parent)).into()))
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

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_os_str() == other.0.as_os_str()
    }
}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_os_str().hash(state);
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        escaped::serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        escaped::deserialize(deserializer).map(|path| Self::of(&path))
    }
}

/// The same as `path.strip_prefix(folder)`, which takes long over the names that they share.
pub(crate) fn inside<'p>(folder: &Path, path: &'p Path) -> Option<&'p Path> {
    match bytes(path).strip_prefix(bytes(folder)) {
        Some([b'/', rest @ ..]) if !bytes(folder).is_empty() && is_tidy(path) => {
            Some(OsStr::from_bytes(rest).as_ref())
        }
        _ => path.strip_prefix(folder).ok(),
    }
}

fn tidy(path: Cow<Path>) -> Cow<Path> {
    if is_tidy(&path) { path } else { PathBuf::from_iter(&*path).into() }
}

/// Whether `path` has no doubled or final slash, and no `.` after its start.
fn is_tidy(path: &Path) -> bool {
    !bytes(path).split(|byte| *byte == b'/').skip(1).any(|name| matches!(name, b"" | b"."))
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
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
    if bytes.is_empty() || bytes.contains(&0) {
        return Err(format!("{text:?} is not a path"));
    }
    Ok(OsString::from_vec(bytes).into())
}

/// Serde's view of a path that need not be UTF-8.
pub(crate) mod escaped {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&escape(path))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        unescape(&String::deserialize(deserializer)?).map_err(de::Error::custom)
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
            let target = Target::of(OsString::from_vec(bytes.collect()).as_ref());
            assert_eq!(Target::parse(&target.escaped()), Ok(target));
        }
    }

    #[test]
    fn targets_agree_with_paths_however_those_are_spelled() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut path = || {
            let names =
                (0..rng.usize(1..7)).map(|_| rng.choice(["/", "/", ".", "a", "-"]).unwrap());
            PathBuf::from(String::from_iter(names))
        };
        for _ in 0..20_000 {
            let (one, other) = (path(), path());
            let (target, second) = (Target::of(&one), Target::of(&other));
            assert_eq!((target == second, target.cmp(&second)), (one == other, one.cmp(&other)));
            assert_eq!(inside(&one, &other), other.strip_prefix(&one).ok(), "{one:?} {other:?}");
            let parent = one.parent().filter(|_| !target.is_root());
            assert_eq!(target.parent(), parent.map(|it| Target::new("".as_ref(), it)), "{one:?}");
        }
    }

    #[test]
    fn a_stray_backslash_is_refused() {
        for text in [r"a\b", r"a\", r"\x4", r"\x00", ""] {
            assert!(Target::parse(text).is_err(), "{text}");
        }
    }
}
