//! For a terminal. What is not ours stands behind a margin, so that it cannot pass for a row.

use std::io;

use dryrun_plan::diff::Hunk;

use super::first_few;
use crate::item::{Body, Item};
use crate::line::{Cuts, Line, Tone};
use crate::remarks::with_fewer_paths;
use crate::secrets::Secrets;
use crate::sheet::Sheet;
use crate::syntax::Language;

/// What starts each line under a row.
pub const GUTTER: &str = "     │ ";

/// How much to say of each change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One line.
    Stat,
    /// Its reasons and its diff too.
    Full,
}

/// A line, and the margin before it. Where it is wrapped, each piece gets a margin.
#[derive(Clone, Debug, Default)]
pub struct Paragraph {
    /// What starts its first piece.
    pub margin: Line,
    /// What starts each further piece.
    pub hanging: Line,
    /// The line itself.
    pub line: Line,
    /// Where it may be cut.
    pub cuts: Cuts,
}

/// Hands the whole plan to `put`: the counts line, what deserves a look, and the changes.
pub fn plan(
    sheet: &Sheet,
    detail: Detail,
    put: &mut dyn FnMut(Paragraph) -> io::Result<()>,
) -> io::Result<()> {
    put(Line::new(Tone::Strong, &sheet.title()).into())?;
    let concerns = concerns(sheet);
    concerns
        .first()
        .map(|_| Paragraph::default())
        .into_iter()
        .chain(concerns)
        .try_for_each(&mut *put)?;
    let (mut last_reasons, mut needs_room) = (Vec::new(), true);
    for row in if detail == Detail::Full { sheet.short_rows() } else { sheet.rows() } {
        let mut item = sheet.item(&row, Secrets::Shown);
        let is_full = detail == Detail::Full;
        if !is_full {
            item.commits = item.commits.as_deref().map(with_fewer_paths);
        }
        let mut lines = commits(&item);
        if is_full && !item.is_body_optional {
            lines.extend(body(&item.body, item.language));
        }
        if needs_room || (is_full && item.reasons != last_reasons) {
            put(Paragraph::default())?;
        }
        if is_full && item.reasons != last_reasons {
            reasons(&item).try_for_each(&mut *put)?;
        }
        put(heading(&item))?;
        (last_reasons, needs_room) = (item.reasons, !lines.is_empty());
        lines.into_iter().map(|it| it.behind(GUTTER)).try_for_each(&mut *put)?;
    }
    put(Paragraph::default())?;
    put(Line::new(Tone::Faint, &sheet.footer()).into())
}

/// What deserves a look, and the plan's notes.
pub fn concerns(sheet: &Sheet) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    for concern in sheet.concerns() {
        let (first, more) = first_few(&sheet.instances(concern, Secrets::Shown));
        let mut line = Line::new(Tone::Warning, concern.topic.headline());
        for (at, instance) in first.iter().enumerate() {
            line =
                line.and(Tone::Faint, if at == 0 { ": " } else { "; " }).and(Tone::Plain, instance);
        }
        let more = more.map(|more| format!("; {more}")).unwrap_or_default();
        paragraphs
            .push(Paragraph::hung(Line::new(Tone::Warning, "! "), line.and(Tone::Faint, &more)));
    }
    let note = |text: &String| {
        Paragraph::hung(Line::new(Tone::Warning, "Note: "), Line::new(Tone::Plain, text))
    };
    paragraphs.extend(sheet.notes(Secrets::Shown).iter().map(note));
    paragraphs
}

/// The id, the kind and the subject, with every remark.
pub fn heading(item: &Item) -> Paragraph {
    let (verb, tone) = item.verb();
    let margin =
        Line::new(Tone::Plain, &format!("{:>4} ", item.ids)).and(tone, &format!("{verb:7} "));
    let mut line = Line::new(Tone::Plain, &item.subject);
    let parts = [
        (Tone::Faint, ["(", ")"], item.remarks.join(", ")),
        (Tone::Warning, ["! ", ""], item.warnings.join(", ")),
        (Tone::Strong, ["[", "]"], item.standing.clone().unwrap_or_default()),
    ];
    for (tone, [open, close], words) in parts.into_iter().filter(|(.., words)| !words.is_empty()) {
        line = line.and(Tone::Plain, "  ").and(tone, &format!("{open}{words}{close}"));
    }
    Paragraph {
        hanging: Line::new(Tone::Plain, &" ".repeat(13)),
        ..Paragraph::hung(Line::default(), margin.then(line))
    }
}

/// The agent's reasons.
pub fn reasons(item: &Item) -> impl Iterator<Item = Paragraph> {
    item.reasons.iter().map(|reason| {
        Paragraph::hung(Line::default(), Line::new(Tone::Strong, reason)).behind("# ")
    })
}

/// What stands under a row.
pub fn body(body: &Body, language: Option<&Language>) -> Vec<Paragraph> {
    match body {
        Body::None => Vec::new(),
        Body::Hunks(hunks) => hunks.iter().flat_map(|it| hunk(it, language)).collect(),
        Body::Text(text) => block(text),
    }
}

/// The commits of a `git` action, which stand under its row before its body.
pub fn commits(item: &Item) -> Vec<Paragraph> {
    item.commits.as_deref().map(block).unwrap_or_default()
}

fn block(text: &str) -> Vec<Paragraph> {
    let lines = text.split_terminator('\n').map(|line| Line::new(Tone::Plain, line));
    lines.map(|line| Paragraph { hanging: wrapped(), ..line.into() }).collect()
}

/// A hunk's title and its lines.
pub fn hunk(hunk: &Hunk, language: Option<&Language>) -> Vec<Paragraph> {
    let lines = Line::of_hunk(hunk, language).into_iter().map(|(sign, line)| Paragraph {
        margin: Line::new(Tone::of_sign(sign).0, sign.symbol()),
        hanging: wrapped(),
        ..line.into()
    });
    let title = Paragraph { hanging: wrapped(), ..Line::new(Tone::Place, &hunk.title()).into() };
    [title].into_iter().chain(lines).collect()
}

fn wrapped() -> Line {
    Line::new(Tone::Faint, "↪")
}

impl Paragraph {
    /// Words whose further pieces are indented as far as its margin reaches.
    pub fn hung(margin: Line, line: Line) -> Self {
        Self {
            hanging: Line::new(Tone::Plain, &" ".repeat(margin.width())),
            margin,
            line,
            cuts: Cuts::BetweenWords,
        }
    }

    /// Puts one more margin before each piece.
    pub fn behind(self, margin: &str) -> Self {
        let before = |line| Line::new(Tone::Faint, margin).then(line);
        Self { margin: before(self.margin), hanging: before(self.hanging), ..self }
    }

    /// Its pieces for a screen of `width` columns, or the whole of it where there is no screen.
    pub fn lines(self, width: Option<usize>) -> Vec<Line> {
        let Some(width) = width else { return vec![self.margin.then(self.line)] };
        let room = width.saturating_sub(self.margin.width().max(self.hanging.width()));
        let margins = [self.margin].into_iter().chain(std::iter::repeat(self.hanging));
        margins
            .zip(self.line.wrap(room, self.cuts))
            .map(|(margin, piece)| margin.then(piece))
            .collect()
    }
}

impl From<Line> for Paragraph {
    fn from(line: Line) -> Self {
        Self { line, ..Self::default() }
    }
}
