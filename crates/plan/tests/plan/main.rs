//! The plan crate on a simulated disk.

mod crashes;
mod late_saves;
mod simulated;
