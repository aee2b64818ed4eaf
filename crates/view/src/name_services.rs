//! Keeping a static binary from loading another C library's modules.

/// Has names looked up only in ways that are built into this program. The system may list modules
/// for that, as Ubuntu does for mDNS, and those need the glibc that they were built for.
pub fn use_only_built_in_name_services() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        // SAFETY: both are C strings that last for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
