//! What a target was, precisely enough to notice that it changed.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::target::escaped;
use crate::tree::{FileType, Listing, Metadata, Tree};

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
    /// A folder with all that is in it, caches aside. It comes and goes by one rename.
    Tree {
        /// The folder's own permissions.
        mode: Mode,
        /// How many files and links it has.
        files: u64,
        /// The length of those files together.
        size: u64,
        /// A hash of each entry's path, type, mode and content.
        hash: Hash,
    },
    /// The index of a git repository, known by what it stages. `git status` rewrites its bytes.
    GitIndex {
        /// Its permissions.
        mode: Mode,
        /// A hash of its entries.
        hash: Hash,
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
                hasher.update_reader(io::Read::take(tree.open(path)?, LARGE_FILE_BYTES + 1))?;
                Self::File { mode, size: hasher.count(), hash: hasher.finalize().into() }
            }
            FileType::Link => Self::Link { to: tree.read_link(path)? },
            FileType::Folder => Self::Folder { mode },
            FileType::Special => Self::Special,
        })
    }

    /// The same, as a tree or an index if `like` is one and `path` can be taken for one.
    pub fn take_like(tree: &dyn Tree, path: &Path, like: &Self) -> io::Result<Self> {
        match (like, Self::take(tree, path)?) {
            (Self::Tree { .. }, Self::Folder { .. }) => Self::of_tree(tree, path),
            (Self::GitIndex { .. }, file @ Self::File { mode, .. }) => {
                Ok(Self::of_index(&tree.read(path)?, mode).unwrap_or(file))
            }
            (_, plain) => Ok(plain),
        }
    }

    /// The fingerprint of the folder `top` with all that is in it.
    pub fn of_tree(tree: &dyn Tree, top: &Path) -> io::Result<Self> {
        Self::of_listing(tree, &Listing::without_caches(tree, top)?)
    }

    /// The same, given its entries.
    pub fn of_listing(tree: &dyn Tree, listing: &Listing) -> io::Result<Self> {
        let is_file = |(_, found): &&(PathBuf, Metadata)| found.file_type == FileType::File;
        let paths = Vec::from_iter(listing.entries.iter().filter(is_file).map(|it| &*it.0));
        let mut hashes = tree.hash_files(&paths)?.into_iter();
        let mut hasher = blake3::Hasher::new();
        for (path, found) in &listing.entries {
            let name = path.strip_prefix(listing.top()).unwrap_or(path).as_os_str();
            hasher.update(name.as_encoded_bytes()).update(&[0, found.file_type as u8]);
            match found.file_type {
                FileType::Link => {
                    hasher.update(tree.read_link(path)?.as_os_str().as_encoded_bytes())
                }
                _ => hasher.update(&found.mode.0.to_le_bytes()),
            };
            if let Some(hash) = (found.file_type == FileType::File).then(|| hashes.next()).flatten()
            {
                hasher.update(hash.0.as_bytes());
            }
            hasher.update(&[0]);
        }
        let (mode, hash) = (listing.entries[0].1.mode, hasher.finalize().into());
        Ok(Self::Tree { mode, files: listing.files(), size: listing.size(), hash })
    }

    /// The fingerprint of a git index with this content, unless it is none.
    pub fn of_index(content: &[u8], mode: Mode) -> Option<Self> {
        Some(Self::GitIndex { mode, hash: crate::git::hash_index(content)? })
    }

    /// Whether this is the fingerprint of a file with `content`.
    pub fn is_of(&self, content: &[u8]) -> bool {
        match self {
            Self::GitIndex { mode, .. } => Self::of_index(content, *mode).as_ref() == Some(self),
            _ => Self::of_content(content, Mode(0)).same_content(self),
        }
    }

    /// The fingerprint of a file that holds `content`.
    pub fn of_content(content: &[u8], mode: Mode) -> Self {
        Self::File { mode, size: content.len() as u64, hash: Hash::of(content) }
    }

    /// The type, unless the target is absent.
    pub fn file_type(&self) -> Option<FileType> {
        match self {
            Self::Absent => None,
            Self::File { .. } | Self::LargeFile { .. } | Self::GitIndex { .. } => {
                Some(FileType::File)
            }
            Self::Link { .. } => Some(FileType::Link),
            Self::Folder { .. } | Self::Tree { .. } => Some(FileType::Folder),
            Self::Special => Some(FileType::Special),
        }
    }

    /// Whether this is a regular file, of any size.
    pub fn is_file(&self) -> bool {
        self.file_type() == Some(FileType::File)
    }

    /// Whether this is a folder whose entries are targets of their own.
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether this is a folder with all that is in it.
    pub fn is_tree(&self) -> bool {
        matches!(self, Self::Tree { .. })
    }

    /// How many files and links it stands for.
    pub fn files(&self) -> u64 {
        match self {
            Self::Absent | Self::Folder { .. } => 0,
            Self::Tree { files, .. } => *files,
            _ => 1,
        }
    }

    /// The permissions of a file or a folder.
    pub fn mode(&self) -> Option<Mode> {
        match *self {
            Self::File { mode, .. }
            | Self::LargeFile { mode, .. }
            | Self::Folder { mode }
            | Self::Tree { mode, .. }
            | Self::GitIndex { mode, .. } => Some(mode),
            _ => None,
        }
    }

    /// The hash of a file's content, unless it is very large.
    pub fn hash(&self) -> Option<Hash> {
        if let Self::File { hash, .. } = self { Some(*hash) } else { None }
    }

    /// The length of a file or of a tree's files, and 0 for anything else.
    pub fn size(&self) -> u64 {
        match *self {
            Self::File { size, .. } | Self::LargeFile { size, .. } | Self::Tree { size, .. } => {
                size
            }
            _ => 0,
        }
    }

    /// The same file or folder with other permissions.
    pub fn with_mode(mut self, new: Mode) -> Self {
        if let Self::File { mode, .. }
        | Self::LargeFile { mode, .. }
        | Self::Folder { mode }
        | Self::Tree { mode, .. }
        | Self::GitIndex { mode, .. } = &mut self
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
