//! A clone's paths, each of which is a real one behind a prefix.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use memchr::memmem;

/// How they relate to the real ones.
#[derive(Clone, Debug)]
pub struct Paths {
    /// It has no character that any text would escape, and its last name is in no other.
    prefix: PathBuf,
    /// The real folders that the clone's processes must not name.
    moved: Vec<PathBuf>,
}

impl Paths {
    pub(super) fn new(prefix: PathBuf, moved: Vec<PathBuf>) -> Self {
        Self { prefix, moved }
    }

    /// What comes before each real path.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// Where the clone has the `real` path.
    pub fn of(&self, real: &Path) -> PathBuf {
        let mut path = self.prefix.clone().into_os_string();
        path.push(real);
        path.into()
    }

    /// `text` with the real paths in the place of the clone's.
    pub fn to_real<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        let prefix = bytes(&self.prefix);
        let starts =
            memmem::find_iter(text, prefix).filter(|at| text.get(at + prefix.len()) == Some(&b'/'));
        splice(text, starts, prefix.len(), b"")
    }

    /// `text` with the clone's paths in the place of the real ones that it has moved.
    pub fn to_clone<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        let mut starts = Vec::from_iter(self.moved_in(text).map(|it| it.0));
        starts.sort_unstable();
        starts.dedup();
        splice(text, starts.into_iter(), 0, bytes(&self.prefix))
    }

    /// `text`, which was made from `original` with the real paths, with just those the clone's again.
    pub fn as_in(&self, original: &str, text: &str) -> String {
        let prefix = self.prefix.to_string_lossy();
        let is_end = |it: char| it.is_whitespace() || "'\"`;&|<>()".contains(it);
        let paths = original.split(&*prefix).skip(1).filter_map(|it| it.split(is_end).next());
        let starts = paths
            .filter(|it| it.starts_with('/'))
            .flat_map(|it| starts_of(it.as_bytes(), text.as_bytes()));
        let starts = std::collections::BTreeSet::from_iter(starts);
        String::from_utf8_lossy(&splice(text.as_bytes(), starts.into_iter(), 0, prefix.as_bytes()))
            .into()
    }

    /// The first of the real folders that it has moved which `text` names.
    pub fn real_folder_in(&self, text: &[u8]) -> Option<&Path> {
        self.moved_in(text).next().map(|it| it.1)
    }

    /// Whether `text` has the clone's own name, in a path however that is spelled.
    pub fn is_named_in(&self, text: &[u8]) -> bool {
        memmem::find(text, self.name()).is_some()
    }

    pub(crate) fn in_word(&self, word: &OsStr) -> OsString {
        OsString::from_vec(self.to_clone(word.as_bytes()).into())
    }

    pub(super) fn name(&self) -> &[u8] {
        self.prefix.file_name().unwrap_or_default().as_bytes()
    }

    /// Where the clone's link at `place`, which leads `to` somewhere, is to lead from the real path.
    pub(super) fn real_link(&self, place: &Path, to: &Path) -> PathBuf {
        let ups = to.components().take_while(|it| *it == Component::ParentDir).count();
        let above = place.ancestors().nth(ups + 1).unwrap_or("/".as_ref());
        // Beyond the prefix, the real path has fewer folders above it.
        let to = if ups == 0 || above.starts_with(&self.prefix) {
            to.into()
        } else {
            above.join(PathBuf::from_iter(to.components().skip(ups)))
        };
        OsStr::from_bytes(&self.to_real(bytes(&to))).into()
    }

    fn moved_in(&self, text: &[u8]) -> impl Iterator<Item = (usize, &Path)> {
        self.moved.iter().flat_map(move |it| starts_of(bytes(it), text).map(move |at| (at, &**it)))
    }
}

/// Each place at which `text` has `path` itself, or one below it.
fn starts_of(path: &[u8], text: &[u8]) -> impl Iterator<Item = usize> {
    let is_in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+@~".contains(byte) || !byte.is_ascii();
    memmem::find_iter(text, path).filter(move |at| {
        let (before, after) = (&text[..*at], &text[at + path.len()..]);
        // A flag may stand right before it, as in `-I/usr/include`.
        let is_after_flag = matches!(before, [b'-', _] | [.., b' ' | b'"' | b'\'', b'-', _]);
        let continues_one = before.last().is_some_and(|it| is_in_name(it) || b".}".contains(it));
        let is_longer = after.strip_prefix(b".").unwrap_or(after).first().is_some_and(is_in_name);
        (!continues_one || is_after_flag) && !is_longer
    })
}

/// `text` with `new` for the `length` bytes at each of `starts`, which ascend.
fn splice<'t>(
    text: &'t [u8],
    starts: impl Iterator<Item = usize>,
    length: usize,
    new: &[u8],
) -> Cow<'t, [u8]> {
    let (mut parts, mut end) = (Vec::new(), 0);
    for start in starts {
        parts.extend([&text[end..start], new]);
        end = start + length;
    }
    if parts.is_empty() {
        return text.into();
    }
    parts.push(&text[end..]);
    parts.concat().into()
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths() -> Paths {
        Paths::new("/s/c-1".into(), vec!["/app".into(), "/app/.git".into()])
    }

    #[test]
    fn only_a_whole_path_is_moved_and_comes_back() {
        for (real, own) in [
            ("#!/app/.venv/bin/python", "#!/s/c-1/app/.venv/bin/python"),
            ("/bin:/app:/app/.git", "/bin:/s/c-1/app:/s/c-1/app/.git"),
            (
                "file:///app cc -I/app/x 'in /app.'",
                "file:///s/c-1/app cc -I/s/c-1/app/x 'in /s/c-1/app.'",
            ),
            ("/apple /app-2 /app.old src/app ./app ${A}/app https://host/app", ""),
        ] {
            let own = if own.is_empty() { real } else { own };
            assert_eq!(String::from_utf8_lossy(&paths().to_clone(real.as_bytes())), own);
            assert_eq!(paths().to_clone(own.as_bytes()), own.as_bytes());
            assert_eq!(paths().to_real(own.as_bytes()), real.as_bytes());
        }
    }

    #[test]
    fn a_link_leads_to_the_same_from_the_real_path() {
        for (to, real) in [
            ("../b", "../b"),
            ("../../usr", "../../usr"),
            ("../../../x", "/s/x"),
            ("/s/c-1/app/b", "/app/b"),
        ] {
            assert_eq!(
                paths().real_link("/s/c-1/app/a/link".as_ref(), to.as_ref()),
                Path::new(real)
            );
        }
    }

    #[test]
    fn a_command_gets_back_just_the_paths_that_it_had() {
        let text = paths().as_in("cp /s/c-1/tmp/a /tmp/b", "cp /tmp/a /tmp/b && gate");
        assert_eq!(text, "cp /s/c-1/tmp/a /tmp/b && gate");
    }
}
