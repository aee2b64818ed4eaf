//! Reading just enough of git's index format to tell what it stages.

use std::collections::HashMap;

use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::path_in;
use crate::fingerprint::Hash;
use crate::target::Target;
use crate::tree::Metadata;

/// An entry starts with ten words of `stat`, of which only the mode says what is staged.
const STAT_BYTES: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
/// Which of them have the times and the size, and which the inode, the user and the group.
const STAT_WORDS: [usize; 5] = [0, 1, 2, 3, 9];
const IDENTITY_WORDS: [usize; 3] = [5, 7, 8];
const HAS_MORE_FLAGS: u16 = 0x4000;
const NAME_LENGTH: u16 = 0xfff;
/// A split index has most of its entries in another file, which this extension names.
const SPLIT: &[u8] = b"link";

/// The times and the size that a file had when git last found it to be as it is staged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stat([u32; 5]);

impl From<Metadata> for Stat {
    fn from(Metadata { ctime, mtime, size, .. }: Metadata) -> Self {
        Self::new(ctime, mtime, size)
    }
}

impl Stat {
    /// Its times are in nanoseconds since 1970.
    pub fn new(ctime: i64, mtime: i64, size: u64) -> Self {
        const SECOND: i64 = 1_000_000_000;
        let words = [ctime / SECOND, ctime % SECOND, mtime / SECOND, mtime % SECOND, size as i64];
        Self(words.map(|it| it as u32))
    }

    fn of_entry(entry: &[u8]) -> Self {
        Self(STAT_WORDS.map(|at| u32::from_be_bytes(entry.as_chunks().0[at])))
    }
}

/// What an index has of each file, unless it is damaged or split.
pub fn stats_in_index(content: &[u8]) -> Option<HashMap<Target, Stat>> {
    let (stats, rest) = fold(content, |stats: &mut HashMap<_, _>, entry, name| {
        stats.insert(path_in(name), Stat::of_entry(entry));
    })?;
    (!rest.is_split()).then_some(stats)
}

/// An index for a copy of its work tree, so that git need not read each file there. `copy_of` is asked
/// about each file, and gives the copy's `Stat` with its inode, user and group.
pub fn index_for_copy(
    content: &[u8],
    copy_of: impl Fn(&[u8], Stat) -> Option<(Stat, [u32; 3])>,
) -> Option<Vec<u8>> {
    let (changes, rest) = fold(content, |changes: &mut Vec<_>, entry, name| {
        let start = entry.as_ptr().addr() - content.as_ptr().addr();
        changes.extend(copy_of(name, Stat::of_entry(entry)).map(|it| (start, it)));
    })?;
    if rest.is_split() {
        return None;
    }
    let mut new = content[..content.len() - rest.bytes.len()].to_vec();
    for (start, (stat, identity)) in changes {
        let words = new[start..].as_chunks_mut().0;
        for (at, word) in
            STAT_WORDS.into_iter().zip(stat.0).chain(IDENTITY_WORDS.into_iter().zip(identity))
        {
            words[at] = word.to_be_bytes();
        }
    }
    // These are about the real path, or are offsets.
    let is_left_out =
        |it: &[u8]| [b"UNTR", b"FSMN", b"EOIE", b"IEOT"].iter().any(|name| it.starts_with(*name));
    new.extend(rest.extensions.iter().copied().filter(|it| !is_left_out(it)).flatten());
    let checksum =
        if rest.width == 20 { Sha1::digest(&new).to_vec() } else { Sha256::digest(&new).to_vec() };
    Some([new, checksum].concat())
}

/// A hash of the entries of an index, without the times and inodes that `git status` refreshes.
pub(crate) fn hash_index(content: &[u8]) -> Option<Hash> {
    let (mut hasher, rest) = fold(content, |hasher: &mut blake3::Hasher, entry, name| {
        hasher.update(&entry[MODE]).update(&entry[STAT_BYTES..]).update(name).update(&[0]);
    })?;
    if rest.is_split() {
        hasher.update(rest.bytes);
    }
    Some(hasher.finalize().into())
}

/// What follows the entries.
struct Rest<'a> {
    bytes: &'a [u8],
    extensions: Vec<&'a [u8]>,
    /// How many bytes an object's name has, and so the checksum at the end.
    width: usize,
}

impl<'a> Rest<'a> {
    fn parse(bytes: &'a [u8], width: usize) -> Option<Self> {
        let (mut left, mut extensions) = (&bytes[..bytes.len().checked_sub(width)?], Vec::new());
        while !left.is_empty() {
            let length = u32::from_be_bytes(*left.get(4..)?.first_chunk()?) as usize;
            extensions.push(left.split_off(..length.checked_add(8)?)?);
        }
        Some(Self { bytes, extensions, width })
    }

    /// Whether most entries are in another file.
    fn is_split(&self) -> bool {
        self.extensions.iter().any(|it| it.starts_with(SPLIT))
    }
}

/// Passes each entry to `add`, as the bytes before its name and that name. Returns what has come of
/// that, and the rest of the index.
fn fold<T: Default>(content: &[u8], add: impl Fn(&mut T, &[u8], &[u8])) -> Option<(T, Rest<'_>)> {
    let (version, rest) = content.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, entries) = rest.split_first_chunk()?;
    let (version, count) = (u32::from_be_bytes(*version), u32::from_be_bytes(*count));
    // The file does not say whether its objects are named by SHA-1 or by SHA-256.
    [20, 32].into_iter().find_map(|width| {
        let (mut result, mut rest, mut name) = (T::default(), entries, Vec::new());
        for _ in 0..count {
            let start = rest;
            rest.split_off(..STAT_BYTES + width)?;
            let flags = u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?);
            if flags & HAS_MORE_FLAGS != 0 {
                rest.split_off(..2)?;
            }
            let entry = &start[..start.len() - rest.len()];
            let dropped = if version == 4 { read_number(&mut rest)? } else { name.len() };
            name.truncate(name.len().checked_sub(dropped)?);
            name.extend(rest.split_off(..rest.iter().position(|byte| *byte == 0)?)?);
            let has_mode = entry[MODE] != [0; 4];
            if !has_mode || name.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH) {
                return None;
            }
            add(&mut result, entry, &name);
            let padding = if version == 4 { 1 } else { 8 - (start.len() - rest.len()) % 8 };
            rest.split_off(..padding)?;
        }
        Some((result, Rest::parse(rest, width)?))
    })
}

/// Version 4 says, seven bits at a time, how much of the name before it an entry drops.
fn read_number(rest: &mut &[u8]) -> Option<usize> {
    let mut number = 0usize;
    loop {
        let byte = *rest.split_off_first()?;
        number = number.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(128)?;
    }
}
