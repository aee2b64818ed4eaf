//! Moments, as plans and journals write them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A moment, written as RFC 3339 in UTC. Code that needs the time is handed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub SystemTime);

impl Timestamp {
    /// The system clock's time.
    pub fn now() -> Self {
        Self(SystemTime::now())
    }

    /// The present, once the coarser clock that gives files their times has passed it. So a file
    /// has a later time exactly if it is written later.
    pub fn before_any_write() -> Self {
        let now = Self::now();
        #[cfg(target_os = "linux")]
        while let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse)
            && (0..100_000_000)
                .contains(&(now.nanoseconds() - (time.tv_sec * 1_000_000_000 + time.tv_nsec)))
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        now
    }

    /// The moment that is so many nanoseconds after 1970, as a file's time is given.
    pub fn from_nanoseconds(nanoseconds: i64) -> Self {
        Self(UNIX_EPOCH + Duration::from_nanos(nanoseconds.max(0) as u64))
    }

    /// The nanoseconds since 1970.
    pub fn nanoseconds(self) -> i64 {
        self.since(Self(UNIX_EPOCH)).as_nanos() as i64
    }

    /// The time from `earlier` to this, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).unwrap_or_default()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(self.0).fmt(f)
    }
}

impl FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        humantime::parse_rfc3339(text).map(Self).map_err(|why| format!("{text:?}: {why}"))
    }
}

crate::format::serde_as_text!(Timestamp);
