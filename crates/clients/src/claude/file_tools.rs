//! Write, Edit, MultiEdit and NotebookEdit, worked out on the staged tree.

use std::path::{Path, PathBuf};

use dryrun_plan::text::{count, shorten};
use dryrun_plan::tree::FileType;
use dryrun_plan::{Draft, StageError};
use serde::Deserialize;

use super::edit::Replacement;
use super::notebook::CellEdit;
use super::text_file::TextFile;
use dryrun_engine::preview::{describe_write, short_path};
use dryrun_engine::{Call, FileTool, Impossible, Preview};

struct ClaudeFileTool<'a> {
    path: &'a str,
    operation: Operation<'a>,
}

enum Operation<'a> {
    Write(&'a str),
    Edit(Vec<Replacement<'a>>),
    Notebook(CellEdit<'a>),
}

/// Reads the input of one of the four tools.
pub(super) fn parse(call: &Call) -> serde_json::Result<impl FileTool> {
    let input = &*call.input;
    let field = |name| input.get(name).ok_or_else(|| serde::de::Error::missing_field(name));
    let text = |name| field(name).and_then(<&str>::deserialize);
    let operation = match call.tool.as_str() {
        "Write" => Operation::Write(text("content")?),
        "Edit" => Operation::Edit(vec![Replacement::deserialize(input)?]),
        "MultiEdit" => Operation::Edit(field("edits").and_then(Vec::deserialize)?),
        _ => Operation::Notebook(CellEdit::deserialize(input)?),
    };
    let path = match &operation {
        Operation::Notebook(edit) => edit.notebook_path,
        _ => text("file_path")?,
    };
    Ok(ClaudeFileTool { path, operation })
}

impl FileTool for ClaudeFileTool<'_> {
    fn work_out(&self, draft: &mut Draft, call: &Call) -> Result<Preview, Impossible> {
        let path = draft.staged().resolve(&call.absolute("", self.path)?)?;
        let refuse = |why: &str| Impossible::Refused(format!("{}: {why}", short_path(&path)));
        draft.staged().planned(&path)?;
        let (file, has_old_text) = match draft.staged().file_type(&path)? {
            None => (None, true),
            Some(FileType::File) => match read(draft, &path) {
                // A Write needs only the start of the old file, for its encoding.
                Err(Impossible::Stage(StageError::TooLarge(_)))
                    if matches!(self.operation, Operation::Write(_)) =>
                {
                    (Some(read_start(draft, &path)?), false)
                }
                file => (Some(file?), true),
            },
            Some(FileType::Link) => {
                return Err(refuse("it is a symbolic link; write to its target"));
            }
            Some(_) => return Err(refuse("it is not a regular file")),
        };

        let text = self.new_text(file.as_ref()).map_err(|why| refuse(&why))?;
        draft.write(&path, &file.as_ref().unwrap_or(&TextFile::default()).encode(&text))?;

        let preview = self.describe(&path, file.is_some());
        let name = draft.staged().target(&path).to_string();
        let (old, new) = (file.map(|file| file.text), text);
        let cells = |text: &str| dryrun_plan::diff::notebook_sources(text.as_bytes());
        Ok(match self.operation {
            _ if !has_old_text => preview,
            Operation::Notebook(_) => {
                preview.with_diff(name, old.as_deref().and_then(cells), cells(&new).unwrap_or(new))
            }
            _ => preview.with_diff(name, old, new),
        })
    }

    fn paths(&self, call: &Call) -> Vec<PathBuf> {
        call.absolute("", self.path).into_iter().collect()
    }

    fn outline(&self, call: &Call) -> Preview {
        let path = call.absolute("", self.path).unwrap_or_default();
        self.describe(&path, path.symlink_metadata().is_ok())
    }
}

impl ClaudeFileTool<'_> {
    fn new_text(&self, file: Option<&TextFile>) -> Result<String, String> {
        let is_notebook = self.path.ends_with(".ipynb");
        let text = file.map(TextFile::with_line_feeds);
        let edited = match &self.operation {
            Operation::Write(content) => return Ok((*content).into()),
            Operation::Edit(_) if is_notebook && file.is_some() => {
                return Err("it is a notebook; use NotebookEdit".into());
            }
            Operation::Edit(steps) => {
                let step = |text: Option<String>, step: &Replacement| {
                    step.apply(text.as_deref()).map(Some)
                };
                let edited = steps.iter().try_fold(text, step)?;
                edited.filter(|_| !steps.is_empty()).ok_or("there are no edits")?
            }
            Operation::Notebook(_) if !is_notebook => return Err("it is not an .ipynb file".into()),
            Operation::Notebook(edit) => edit.apply(&text.ok_or("the file does not exist")?)?,
        };
        Ok(match file {
            Some(file) => file.restore_line_ends(&edited),
            None => edited,
        })
    }

    fn describe(&self, path: &Path, exists: bool) -> Preview {
        let shown = short_path(path);
        let quoted = |text: &str| format!("\"{}\"", shorten(text, 80));
        let summary = match &self.operation {
            Operation::Write(content) => describe_write(&shown, exists, content),
            Operation::Edit(steps) => {
                let mut summary = format!("Would edit {shown}");
                if let Some(Replacement { old_string, new_string, replace_all }) = steps.first() {
                    let every = if *replace_all == Some(true) { "every " } else { "" };
                    summary += &format!(
                        ": replace {every}{} with {}",
                        quoted(old_string),
                        quoted(new_string)
                    );
                }
                if steps.len() > 1 {
                    summary += &format!(", and {}", count(steps.len() - 1, "more edit"));
                }
                summary
            }
            Operation::Notebook(edit) => format!("Would {} {shown}", edit.describe()),
        };
        Preview::new(&summary).with_targets([path.to_owned()])
    }
}

fn read(draft: &Draft, path: &Path) -> Result<TextFile, Impossible> {
    decode(draft.staged().read(path)?, path)
}

/// Just the byte-order mark, if the file has one.
fn read_start(draft: &Draft, path: &Path) -> Result<TextFile, Impossible> {
    use std::io::Read;
    let mut start = Vec::new();
    if draft.staged().planned(path)?.is_none() {
        let file = draft.staged().disk().open(path);
        file.and_then(|file| file.take(3).read_to_end(&mut start)).map_err(StageError::from)?;
    }
    let mark = [&b"\xef\xbb\xbf"[..], b"\xff\xfe"].into_iter().find(|mark| start.starts_with(mark));
    decode(mark.unwrap_or_default().into(), path)
}

fn decode(bytes: Vec<u8>, path: &Path) -> Result<TextFile, Impossible> {
    TextFile::decode(bytes)
        .map_err(|why| Impossible::Refused(format!("{} {why}", short_path(path))))
}
