//! A file tool that gives one file new text, through any link to it.

use std::path::PathBuf;

use dryrun_engine::preview::{describe_write, short_path};
use dryrun_engine::{Call, FileTool, Impossible, Preview};
use dryrun_plan::Draft;
use dryrun_plan::text::{count, shorten};

/// The complaint about a piece of text that is not in its file. A client may go on to guess where
/// it belongs, and a guess cannot be previewed.
pub(crate) const NOT_FOUND: &str = "the text to replace is not in the file as the held changes \
    leave it; give it exactly, white space too";

type NewText<'a> = dyn Fn(Option<&[u8]>) -> Result<String, String> + Send + Sync + 'a;

/// One call to such a tool.
pub(crate) struct TextEdit<'a> {
    path: &'a str,
    /// The text that it replaces, unless it gives the whole file.
    old: Option<&'a str>,
    new: &'a str,
    new_text: Box<NewText<'a>>,
    makes_folders: bool,
}

impl<'a> TextEdit<'a> {
    /// `new_text` gets the file's bytes, if it exists, and gives its text afterwards or why the
    /// client would refuse. `old` and `new` are for the preview.
    pub fn new(
        path: &'a str,
        old: Option<&'a str>,
        new: &'a str,
        new_text: impl Fn(Option<&[u8]>) -> Result<String, String> + Send + Sync + 'a,
    ) -> Self {
        Self { path, old, new, new_text: Box::new(new_text), makes_folders: true }
    }

    /// For a tool that makes no folder for a new file.
    pub fn in_existing_folder(self) -> Self {
        Self { makes_folders: false, ..self }
    }

    fn describe(&self, path: PathBuf, exists: bool) -> Preview {
        let shown = short_path(&path);
        let summary = match self.old.map(|old| (shorten(old, 80), shorten(self.new, 80))) {
            Some((old, new)) => format!("Would edit {shown}: replace \"{old}\" with \"{new}\""),
            None => describe_write(&shown, exists, self.new),
        };
        Preview::new(&summary).with_targets([path])
    }
}

impl FileTool for TextEdit<'_> {
    fn work_out(&self, draft: &mut Draft, call: &Call) -> Result<Preview, Impossible> {
        let staged = draft.staged();
        let path = staged.resolve_fully(&call.absolute("", self.path)?)?;
        let refuse = |why: &str| Impossible::Refused(format!("{}: {why}", short_path(&path)));
        staged.planned(&path)?;
        if !self.makes_folders && staged.file_type(path.parent().unwrap_or(&path))?.is_none() {
            return Err(refuse("its folder does not exist; make that first"));
        }
        let old = staged.file_type(&path)?.map(|_| staged.read(&path)).transpose()?;
        let new = (self.new_text)(old.as_deref()).map_err(|why| refuse(&why))?;
        let old = old.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let name = staged.target(&path).to_string();
        draft.write(&path, new.as_bytes())?;
        Ok(self.describe(path, old.is_some()).with_diff(name, old, new))
    }

    fn paths(&self, call: &Call) -> Vec<PathBuf> {
        call.absolute("", self.path).into_iter().collect()
    }

    fn outline(&self, call: &Call) -> Preview {
        let path = call.absolute("", self.path).unwrap_or_default();
        let exists = path.exists();
        self.describe(path, exists)
    }
}

/// The text of a file that must exist.
pub(crate) fn existing_text(bytes: Option<&[u8]>) -> Result<&str, &'static str> {
    str::from_utf8(bytes.ok_or("the file does not exist")?).map_err(|_| "it is not UTF-8")
}

/// `text` with `new` in the place of `old`, which is there once unless `every` one is meant.
pub(crate) fn replace(text: &str, old: &str, new: &str, every: bool) -> Result<String, String> {
    match text.matches(old).count() {
        _ if old == new => Err("the old text and the new are the same".into()),
        0 => Err(NOT_FOUND.into()),
        places @ 2.. if !every => {
            Err(format!("the text to replace is in {}", count(places, "place")))
        }
        places if places.saturating_mul(new.len()) as u64 > dryrun_plan::MAX_CONTENT_BYTES => {
            Err("the result would be larger than 64 MiB".into())
        }
        _ => Ok(text.replace(old, new)),
    }
}

/// `text` with every line ending in a line feed alone, or else in CRLF.
pub(crate) fn with_line_ends(text: &str, is_crlf: bool) -> String {
    let text = text.replace("\r\n", "\n");
    if is_crlf { text.replace('\n', "\r\n") } else { text }
}

pub(crate) fn ends_in_blank_line(text: &str) -> bool {
    text == "\n" || text.ends_with("\n\n")
}

/// A text field that the call must have.
pub(crate) fn field<'c>(call: &'c Call, name: &str) -> Result<&'c str, String> {
    call.text(name).ok_or_else(|| format!("missing field `{name}`"))
}
