//! Room on the stack, and a limit on time, for parsers that recurse.
//!
//! An overflow cannot be caught and a stall outlasts the client's patience. Either way the hook
//! gives no answer, and the client lets the write through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// The reason to give when work here yields nothing.
pub(crate) const FAILED: &str = "the command could not be analysed";

/// Only the pages that are used are ever mapped.
const LARGE_STACK: usize = 64 << 20;
const MAX_ORDINARY_BYTES: usize = 4096;
/// In a debug build the parser takes some 60 KB for a level, and two levels for a `$(`.
const MAX_ORDINARY_NESTING: usize = 10;

/// The last resort. Every slow input that is known is refused long before, by `syntax::mask`.
const DEADLINE: Duration = Duration::from_secs(20);

/// Whether `text` is sure to need little stack and little time. Nearly every real command is.
pub(crate) fn is_ordinary(text: &str) -> bool {
    text.len() <= MAX_ORDINARY_BYTES && nesting_bound(text.as_bytes()) <= MAX_ORDINARY_NESTING
}

/// Runs `work`, whose recursion follows the nesting in `text`. Ordinary text stays on the caller's
/// thread. `None` if the work panics or no thread can be had.
pub(crate) fn with_room<T: Send>(text: &str, work: impl FnOnce() -> T + Send) -> Option<T> {
    if is_ordinary(text) { in_place(work) } else { on_large_stack(work) }
}

/// `None` if `work` panics.
pub(crate) fn in_place<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Runs `work` on a thread of its own. `None` if it panics or no thread can be had.
pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    let builder = thread::Builder::new().stack_size(LARGE_STACK);
    thread::scope(|scope| builder.spawn_scoped(scope, work).ok()?.join().ok())
}

/// Like [`on_large_stack`], but leaves the thread behind if it takes far too long.
pub(crate) fn by_deadline<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let builder = thread::Builder::new().stack_size(LARGE_STACK);
    builder.spawn(move || sender.send(work()).is_ok()).ok()?;
    receiver.recv_timeout(DEADLINE).ok()
}

/// At least the depth to which `text` nests, whatever its quoting.
fn nesting_bound(text: &[u8]) -> usize {
    let levels = |at: usize| match text[at..] {
        [b'(' | b'{' | b'[', ..] if is_innermost(&text[at..]) => 0,
        [b'$', b'(', ..] if !is_innermost(&text[at + 1..]) => 1,
        [b'(' | b'{' | b'[' | b'`', ..] => 1,
        // A continued line may split a keyword.
        [b'a'..=b'z', b'\\', b'\n', ..] => 1,
        _ => 0,
    };
    let is_keyword = |word: &&[u8]| {
        matches!(
            *word,
            b"if" | b"for" | b"while" | b"until" | b"case" | b"select" | b"time" | b"coproc"
        )
    };
    let words = text.split(|byte| !byte.is_ascii_lowercase());
    // Long chains of `|` and `&&` nest too, though at little cost for each link.
    let chains = text.len() / 512;
    (0..text.len()).map(levels).sum::<usize>() + words.filter(is_keyword).count() + chains
}

/// Whether the bracket that `text` starts with is sure to close before anything else opens.
fn is_innermost(text: &[u8]) -> bool {
    let is_special = |byte: &&u8| b"(){}[]`'\"\\#\n".contains(byte);
    match (text, text[1..].iter().find(is_special)) {
        // In `{ echo }` the last brace is only a word.
        ([b'{', b' ' | b'\t', ..], _) => false,
        ([opener, ..], Some(closer)) => matches!(&[*opener, *closer], b"()" | b"{}" | b"[]"),
        _ => false,
    }
}
