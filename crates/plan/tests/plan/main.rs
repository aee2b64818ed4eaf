//! The plan crate on a simulated disk.

mod crashes;
mod simulated;
