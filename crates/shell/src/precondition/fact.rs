//! The facts about a folder that a rule can name.

use std::io;
use std::path::Path;

use super::look::{Look, any, unknowable};
use super::{corepack, python};
use crate::wildcard;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    Near(Marker),
    NotNear(Marker),
    /// The program of this name would add `packageManager` to a `package.json`. Without a name, it
    /// cannot be looked up.
    CorepackPins(Option<String>),
    /// A module in the folder would be imported in the place of one of Python's own.
    PythonIsShadowed,
}

/// A file in the folder or above it. One that starts with `~/` is in the home folder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Marker {
    pub file: &'static str,
    /// If there are any, which `|` separates, its text matches one.
    pub patterns: &'static str,
}

impl Fact {
    pub(super) fn is_so(&self, folder: &Path, look: &mut Look) -> io::Result<bool> {
        match self {
            Self::Near(marker) => marker.is_near(folder, look),
            Self::NotNear(marker) => Ok(!marker.is_near(folder, look)?),
            Self::CorepackPins(program) => corepack::pins(program.as_deref(), folder, look),
            Self::PythonIsShadowed => python::is_shadowed(folder, look),
        }
    }
}

impl Marker {
    fn is_near(&self, folder: &Path, look: &mut Look) -> io::Result<bool> {
        let home = look.site.home();
        if let Some(file) = self.file.strip_prefix("~/") {
            return look.exists(&home.ok_or_else(unknowable)?.join(file));
        }
        let fits = |text: &str| self.patterns.split('|').any(|it| wildcard::matches(it, text));
        any(folder.ancestors(), |above| match self.patterns {
            "" => look.exists(&above.join(self.file)),
            // Those are the user's own settings.
            _ if home == Some(above) => Ok(false),
            _ => Ok(look.text_of(&above.join(self.file))?.is_some_and(fits)),
        })
    }
}
