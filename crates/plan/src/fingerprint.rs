//! What a target was, precisely enough to notice that it changed.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::target::escaped;
use crate::tree::{FileType, Metadata, Tree};

/// Files past this size are known by size and mtime, because hashing would stall the hook.
pub const LARGE_FILE_BYTES: u64 = 256 << 20;

/// A target's type, mode and content, or its absence.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Fingerprint {
    /// Nothing is there.
    Absent,
    /// A regular file.
    File {
        /// Its permissions.
        mode: Mode,
        /// Its length in bytes.
        size: u64,
        /// The hash of its content.
        hash: Hash,
    },
    /// A regular file past [`LARGE_FILE_BYTES`].
    LargeFile {
        /// Its permissions.
        mode: Mode,
        /// Its length in bytes.
        size: u64,
        /// When it was last written, in nanoseconds since 1970.
        mtime: i64,
    },
    /// A symbolic link.
    Link {
        /// Where it points, as written in the link.
        #[serde(with = "escaped")]
        to: PathBuf,
    },
    /// A folder. Its entries are targets of their own.
    Folder {
        /// Its permissions.
        mode: Mode,
    },
    /// A FIFO, a socket or a device. It is never opened.
    Special,
}

impl Fingerprint {
    /// Looks at `path`, without following a final link.
    pub fn take(tree: &dyn Tree, path: &Path) -> io::Result<Self> {
        let Some(Metadata { file_type, mode, size, mtime, .. }) = tree.metadata(path)? else {
            return Ok(Self::Absent);
        };
        Ok(match file_type {
            FileType::File if size > LARGE_FILE_BYTES => Self::LargeFile { mode, size, mtime },
            FileType::File => {
                let mut hasher = blake3::Hasher::new();
                // The bound is for files that keep growing, or that lie about their size.
                let mut content = io::Read::take(tree.open(path)?, LARGE_FILE_BYTES + 1);
                let size = io::copy(&mut content, &mut hasher)?;
                Self::File { mode, size, hash: hasher.finalize().into() }
            }
            FileType::Link => Self::Link { to: tree.read_link(path)? },
            FileType::Folder => Self::Folder { mode },
            FileType::Special => Self::Special,
        })
    }

    /// The fingerprint of a file that holds `content`.
    pub fn of_content(content: &[u8], mode: Mode) -> Self {
        Self::File { mode, size: content.len() as u64, hash: Hash::of(content) }
    }

    /// The type, unless the target is absent.
    pub fn file_type(&self) -> Option<FileType> {
        match self {
            Self::Absent => None,
            Self::File { .. } | Self::LargeFile { .. } => Some(FileType::File),
            Self::Link { .. } => Some(FileType::Link),
            Self::Folder { .. } => Some(FileType::Folder),
            Self::Special => Some(FileType::Special),
        }
    }

    /// Whether this is a regular file, of any size.
    pub fn is_file(&self) -> bool {
        self.file_type() == Some(FileType::File)
    }

    /// Whether this is a folder.
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// The permissions of a file or a folder.
    pub fn mode(&self) -> Option<Mode> {
        match *self {
            Self::File { mode, .. } | Self::LargeFile { mode, .. } | Self::Folder { mode } => {
                Some(mode)
            }
            _ => None,
        }
    }

    /// The hash of a file's content, unless it is very large.
    pub fn hash(&self) -> Option<Hash> {
        if let Self::File { hash, .. } = self { Some(*hash) } else { None }
    }

    /// The length of a file, and 0 for anything else.
    pub fn size(&self) -> u64 {
        match *self {
            Self::File { size, .. } | Self::LargeFile { size, .. } => size,
            _ => 0,
        }
    }

    /// The same file or folder with other permissions.
    pub fn with_mode(mut self, new: Mode) -> Self {
        if let Self::File { mode, .. } | Self::LargeFile { mode, .. } | Self::Folder { mode } =
            &mut self
        {
            *mode = new;
        }
        self
    }

    /// Whether the two are files or folders that differ in their permissions at most.
    pub fn same_content(&self, other: &Self) -> bool {
        other.mode().is_some_and(|mode| self.clone().with_mode(mode) == *other)
    }
}

/// Permission bits, set-id and sticky included. Written in octal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode(pub u32);

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03o}", self.0)
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bits = u32::from_str_radix(text, 8).ok().filter(|bits| *bits <= 0o7777);
        bits.map(Self).ok_or_else(|| format!("{text:?} is not an octal mode"))
    }
}

/// A BLAKE3 hash. Written in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hash(blake3::Hash);

impl Hash {
    /// Hashes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }

    /// The first `digits` hex digits, for use in a name.
    pub fn short(&self, digits: usize) -> String {
        self.0.to_hex()[..digits].to_owned()
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Hash {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("{text:?} is not a hash of 64 hex digits"))
    }
}

crate::format::serde_as_text!(Mode, Hash);
