//! What a view's processes give up.

use std::io;

use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets};

/// What root keeps: its rights over files, users and its own ports, but none over mounts, devices
/// or other processes' memory.
const ROOT_KEEPS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Gives up, for good, every capability with which the view could be taken apart.
pub(crate) fn drop_privileges() -> io::Result<()> {
    for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !ROOT_KEEPS.contains(capability) {
            match rustix::thread::remove_capability_from_bounding_set(capability) {
                // Who may not do this has none to pass on either, and gets none back.
                Err(Errno::INVAL | Errno::PERM) => break,
                removed => removed?,
            }
        }
    }
    let kept = match rustix::process::geteuid().is_root() {
        true => rustix::thread::capabilities(None)?.permitted & ROOT_KEEPS,
        false => CapabilitySet::empty(),
    };
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets)?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}
