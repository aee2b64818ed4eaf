//! Reading just enough of git's index format to tell what it stages.

use crate::fingerprint::Hash;

/// An entry starts with ten words of `stat`, of which only the mode says what is staged.
const STAT_BYTES: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HAS_MORE_FLAGS: u16 = 0x4000;
const NAME_LENGTH: u16 = 0xfff;

/// A hash of the entries of an index, without the times and inodes that `git status` refreshes.
pub(crate) fn hash_index(content: &[u8]) -> Option<Hash> {
    let (version, rest) = content.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, entries) = rest.split_first_chunk()?;
    let (version, count) = (u32::from_be_bytes(*version), u32::from_be_bytes(*count));
    // The file does not say whether its objects are named by SHA-1 or by SHA-256.
    [20, 32].into_iter().find_map(|width| hash_entries(entries, version, count, width))
}

fn hash_entries(mut rest: &[u8], version: u32, count: u32, width: usize) -> Option<Hash> {
    let (mut hasher, mut name) = (blake3::Hasher::new(), Vec::new());
    for _ in 0..count {
        let start = rest;
        hasher.update(&rest.split_off(..STAT_BYTES)?[MODE]).update(rest.split_off(..width)?);
        let flags = u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?);
        hasher.update(&flags.to_be_bytes());
        if flags & HAS_MORE_FLAGS != 0 {
            hasher.update(rest.split_off(..2)?);
        }
        let dropped = if version == 4 { read_number(&mut rest)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        name.extend(rest.split_off(..rest.iter().position(|byte| *byte == 0)?)?);
        if name.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH) {
            return None;
        }
        hasher.update(&name).update(&[0]);
        let padding = if version == 4 { 1 } else { 8 - (start.len() - rest.len()) % 8 };
        rest.split_off(..padding)?;
    }
    // A split index has most of its entries in another file, which this extension names.
    if rest.starts_with(b"link") {
        hasher.update(rest);
    }
    Some(hasher.finalize().into())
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
