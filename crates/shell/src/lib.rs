//! Tells whether a bash command reads or writes, without running it.
