//! The pane on the right: all about the list's current node.

use dryrun_plan::diff::Hunk;
use dryrun_plan::text::count;
use dryrun_plan::{Counts, Kind};
use dryrun_review::forms::text::{self, Paragraph};
use dryrun_review::{Body, Line, Row, Secrets, Sheet, Tone};

use super::list::List;

/// How many of a folder's changes are named. The list has them all.
const NAMED_IN_FOLDER: usize = 200;

/// The lines for one node at one width.
pub struct Pane {
    pub node: usize,
    pub width: usize,
    pub lines: Vec<Line>,
    /// The line at which each hunk starts, if they can be decided one by one.
    pub hunks: Vec<usize>,
    /// The first line on the screen.
    pub top: usize,
    /// The line that the keys are at, while they are in this pane.
    pub cursor: usize,
}

impl Pane {
    pub fn new(sheet: &Sheet, list: &List, node: usize, width: usize, is_divisible: bool) -> Self {
        let mut pane =
            Self { node, width, lines: Vec::new(), hunks: Vec::new(), top: 0, cursor: 0 };
        match list.nodes[node].entry {
            Some(_) if list.entries(node).all(|at| sheet.net.entries[at].is_implied()) => {
                let words =
                    "This folder goes once all that is in it has moved. Rejecting it keeps it.";
                pane.add([Paragraph::hung(Line::default(), Line::new(Tone::Faint, words))]);
            }
            _ if let Some(alike) = &list.nodes[node].alike => {
                pane.add_row(sheet, &Row::of_alike(alike.clone()), false)
            }
            _ if list.is_folder(node) => pane.add_folder(sheet, list),
            Some(entry) => pane.add_row(sheet, &Row::of(entry), is_divisible),
            None => pane.add(text::concerns(sheet)),
        }
        pane.cursor = pane.hunks.first().copied().unwrap_or(0);
        pane
    }

    /// The hunk that `line` is in.
    pub fn hunk_at(&self, line: usize) -> Option<usize> {
        self.hunks.partition_point(|start| *start <= line).checked_sub(1)
    }

    pub fn move_cursor(&mut self, by: isize) {
        let lines = self.hunks.first().copied().unwrap_or(0)..=self.lines.len().saturating_sub(1);
        self.cursor = self.cursor.saturating_add_signed(by).clamp(*lines.start(), *lines.end());
        self.top = if self.cursor == *lines.start() { 0 } else { self.top };
    }

    /// Goes to a hunk, and brings as much of it as fits onto a screen of `height` lines.
    pub fn go_to_hunk(&mut self, hunk: usize, height: usize) -> bool {
        let Some(&start) = self.hunks.get(hunk) else { return false };
        let end = self.hunks.get(hunk + 1).copied().unwrap_or(self.lines.len());
        (self.cursor, self.top) = (start, self.top.max(end.saturating_sub(height)).min(start));
        true
    }

    fn add_row(&mut self, sheet: &Sheet, row: &Row, is_divisible: bool) {
        let item = sheet.item(row, Secrets::Shown);
        let (verb, tone) = item.verb();
        let margin =
            Line::new(Tone::Faint, &format!("{} ", item.ids)).and(tone, &format!("{verb} "));
        self.add([Paragraph::hung(margin, Line::new(Tone::Strong, &item.subject))]);
        let remarks =
            (!item.remarks.is_empty()).then(|| Line::new(Tone::Faint, &item.remarks.join(", ")));
        self.add(remarks.map(|it| Paragraph::hung(Line::default(), it)));
        let warning = |text: &String| {
            Paragraph::hung(Line::new(Tone::Warning, "! "), Line::new(Tone::Warning, text))
        };
        self.add(
            item.warnings
                .iter()
                .map(warning)
                .chain(text::reasons(&item))
                .chain([Paragraph::default()]),
        );
        self.add(text::commits(&item).into_iter().map(|it| it.behind("│ ")));
        match &item.body {
            Body::Hunks(hunks) if is_divisible => hunks.iter().for_each(|hunk| {
                self.hunks.push(self.lines.len());
                // The margin has the choice as it is now.
                self.add(text::hunk(
                    &Hunk { heading: String::new(), ..hunk.clone() },
                    item.language,
                ));
            }),
            Body::Text(_) => {
                self.add(text::body(&item.body, None).into_iter().map(|it| it.behind("│ ")))
            }
            body => self.add(text::body(body, item.language)),
        }
    }

    fn add_folder(&mut self, sheet: &Sheet, list: &List) {
        let entries = list.entries(self.node).filter(|at| !sheet.net.entries[*at].is_implied());
        let counts: Counts =
            entries.clone().filter_map(|at| sheet.net.entries[at].kind()).collect();
        let title = Line::new(Tone::Strong, &list.nodes[self.node].label)
            .and(Tone::Faint, &format!("  {counts}"));
        self.add([title.into(), Paragraph::default()]);
        for at in entries.clone().take(NAMED_IN_FOLDER) {
            let entry = &sheet.net.entries[at];
            let margin = Line::new(
                Tone::of_kind(entry.kind()),
                &format!("{:7}", entry.kind().map_or("same", Kind::name)),
            );
            let flag = if sheet.is_flagged(at) { " !" } else { "" };
            self.add([Paragraph::hung(
                margin,
                Line::new(Tone::Plain, &entry.subject()).and(Tone::Warning, flag),
            )]);
        }
        let more = entries.count().checked_sub(NAMED_IN_FOLDER).filter(|more| *more > 0);
        self.add(more.map(|more| {
            Line::new(Tone::Faint, &format!("and {}", count(more, "more change"))).into()
        }));
    }

    fn add(&mut self, paragraphs: impl IntoIterator<Item = Paragraph>) {
        self.lines.extend(paragraphs.into_iter().flat_map(|it| it.lines(Some(self.width))));
    }
}
