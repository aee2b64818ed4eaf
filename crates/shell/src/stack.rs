//! Room on the stack for parsers that recurse.
//!
//! An overflow cannot be caught: it kills the hook, and a dead hook lets the write through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

/// The reason to give when [`with_room`] yields nothing.
pub(crate) const FAILED: &str = "the command could not be analysed";

/// Only the pages that are used are ever mapped.
const LARGE_STACK: usize = 256 << 20;
const MAX_INLINE_BYTES: usize = 4096;
const MAX_INLINE_NESTING: usize = 32;

/// Runs `work`, whose recursion follows the nesting in `text`. Ordinary text stays on the caller's
/// thread. `None` if the work panics or no thread can be had.
pub(crate) fn with_room<T: Send>(text: &str, work: impl FnOnce() -> T + Send) -> Option<T> {
    if text.len() <= MAX_INLINE_BYTES && nesting_bound(text) <= MAX_INLINE_NESTING {
        return catch_unwind(AssertUnwindSafe(work)).ok();
    }
    on_large_stack(work)
}

/// Runs `work` on a thread of its own. `None` if it panics or no thread can be had.
pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    let builder = thread::Builder::new().stack_size(LARGE_STACK);
    thread::scope(|scope| builder.spawn_scoped(scope, work).ok()?.join().ok())
}

/// At least as large as the depth to which `text` nests, whatever its quoting.
fn nesting_bound(text: &str) -> usize {
    let mut bound = 0;
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        bound += match rest {
            // Operators nest in arithmetic, which is too rare to be worth counting them.
            [b'(', b'(', ..] | [b'$', b'[', ..] => text.len() / 8,
            [b'(' | b'{' | b'[' | b'`' | b'!', ..] => 1,
            [b'i', b'f' | b'n', b' ' | b'\t' | b'\n', ..] | [b'w', b'h', b'i', b'l', b'e', ..] => 1,
            _ => 0,
        };
        rest = &rest[1..];
    }
    bound
}
