//! The enum of all clients.

use std::fmt;
use std::str::FromStr;

use crate::Client;

/// Makes [`Client`] from a variant and an implementation for each.
macro_rules! register {
    ($($(#[$attribute:meta])* $variant:ident => $client:path,)*) => {
        /// An agent's client. A tool that its client does not have is unknown, and so never runs.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Client {
            $($(#[$attribute])* $variant,)*
        }

        impl Client {
            /// Every client.
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            #[doc(hidden)]
            pub fn protocol(self) -> &'static dyn Protocol {
                match self {
                    $(Self::$variant => &$client,)*
                }
            }

            #[doc(hidden)]
            #[cfg(feature = "host")]
            pub fn host(self) -> &'static dyn host::Host {
                match self {
                    $(Self::$variant => &$client,)*
                }
            }
        }
    };
}
pub(crate) use register;

impl Client {
    /// The name of its program, and the word for it on the command line and in plans.
    pub fn name(self) -> &'static str {
        self.protocol().name()
    }
}

/// Its name for people.
impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.protocol().title())
    }
}

impl FromStr for Client {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
