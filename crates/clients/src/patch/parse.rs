//! The text that `apply_patch` takes.

use std::iter::Peekable;

use dryrun_plan::text::shorten;

use super::Dialect;

pub(crate) struct Patch<'a> {
    /// Where its paths start, from the working folder.
    pub folder: &'a str,
    pub(super) dialect: &'static Dialect,
    pub(super) files: Vec<(&'a str, Edit<'a>)>,
}

pub(super) enum Edit<'a> {
    Add(Vec<&'a str>),
    Delete,
    Update { move_to: Option<&'a str>, chunks: Vec<Chunk<'a>> },
}

#[derive(Default)]
pub(crate) struct Chunk<'a> {
    /// A line that comes somewhere before it.
    pub after: Option<&'a str>,
    pub(super) lines: Vec<Line<'a>>,
    pub is_at_end: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Line<'a> {
    Kept(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

impl<'a> Patch<'a> {
    pub fn parse(text: &'a str, dialect: &'static Dialect) -> Result<Self, String> {
        let body = text
            .trim()
            .strip_prefix("*** Begin Patch")
            .and_then(|rest| rest.strip_suffix("*** End Patch"));
        let body =
            body.ok_or("a patch starts with `*** Begin Patch` and ends with `*** End Patch`")?;
        let mut lines = body.trim_end_matches([' ', '\t']).lines().skip(1).peekable();
        let mut files = Vec::new();
        while let Some(header) = lines.next().map(str::trim) {
            files.push(if let Some(name) = header.strip_prefix("*** Add File: ") {
                let added = std::iter::from_fn(|| lines.next_if(|line| line.starts_with('+')));
                (name, Edit::Add(added.map(|line| &line[1..]).collect()))
            } else if let Some(name) = header.strip_prefix("*** Delete File: ") {
                (name, Edit::Delete)
            } else if let Some(name) = header.strip_prefix("*** Update File: ") {
                (name, update(&mut lines)?)
            } else {
                return Err(format!(
                    "\"{}\" does not start a file of the patch",
                    shorten(header, 80)
                ));
            });
        }
        if files.is_empty() {
            return Err("the patch is empty".into());
        }
        Ok(Self { folder: "", dialect, files })
    }

    /// The patch in `[cd DIR &&] apply_patch <<END`, if that is the whole command.
    pub fn in_heredoc(command: &'a str, dialect: &'static Dialect) -> Option<Result<Self, String>> {
        let (first, rest) = command.trim().split_once('\n')?;
        let (folder, call) = match first.strip_prefix("cd ") {
            Some(chain) => chain.split_once("&&").map(|(folder, call)| (unquote(folder), call))?,
            None => ("", first),
        };
        let (program, delimiter) = call.split_once("<<")?;
        let (body, last) = rest.rsplit_once('\n')?;
        let is_whole = last == unquote(delimiter) && body.lines().all(|line| line != last);
        let is_literal = !folder.contains(['$', '`', '\\', '*', '?', '~', ';', '|', '\'', '"']);
        (matches!(program.trim(), "apply_patch" | "applypatch") && is_whole && is_literal)
            .then(|| Self::parse(body, dialect).map(|patch| Self { folder, ..patch }))
    }
}

fn update<'a>(lines: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<Edit<'a>, String> {
    let move_to = lines
        .next_if(|line| line.starts_with("*** Move to: "))
        .map(|line| line["*** Move to: ".len()..].trim());
    let mut chunks: Vec<Chunk> = Vec::new();
    while let Some(line) =
        lines.next_if(|line| !line.starts_with("***") || line.trim_end() == "*** End of File")
    {
        let is_marker = line.trim_end() == "@@" || line.starts_with("@@ ");
        if is_marker || chunks.is_empty() {
            let after = line.trim_end().strip_prefix("@@ ");
            chunks.push(Chunk { after, ..Chunk::default() });
        }
        let last = chunks.len() - 1;
        let chunk = &mut chunks[last];
        match line.split_at_checked(1) {
            _ if is_marker || (chunk.is_at_end && line.trim().is_empty()) => {}
            Some(("*", _)) if line.starts_with("***") => chunk.is_at_end = true,
            Some((" ", text)) if !chunk.is_at_end => chunk.lines.push(Line::Kept(text)),
            Some(("-", text)) if !chunk.is_at_end => chunk.lines.push(Line::Removed(text)),
            Some(("+", text)) if !chunk.is_at_end => chunk.lines.push(Line::Added(text)),
            None if line.is_empty() => chunk.lines.push(Line::Kept("")),
            _ => {
                return Err(format!(
                    "\"{}\" starts with neither a space, `+`, `-` nor `@@`",
                    shorten(line, 80)
                ));
            }
        }
    }
    if chunks.is_empty() || chunks.iter().any(|chunk| chunk.lines.is_empty()) {
        Err("an update has a hunk with no lines".into())
    } else {
        Ok(Edit::Update { move_to, chunks })
    }
}

fn unquote(word: &str) -> &str {
    let word = word.trim();
    ['\'', '"']
        .iter()
        .find_map(|quote| word.strip_prefix(*quote)?.strip_suffix(*quote))
        .unwrap_or(word)
}
