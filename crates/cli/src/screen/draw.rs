//! Putting the state on the screen.

use anstyle::Effects;
use dryrun_plan::Kind;
use dryrun_plan::review::{Choice, Standing};
use dryrun_review::{Cuts, Line, Tone, describe_standing};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{self, Span};
use ratatui::widgets::{Block, Clear};

use super::keys::HELP;
use super::state::{Mode, State};
use crate::render::lines::style_of;

/// Below this many columns, the list goes above the pane.
const SIDE_BY_SIDE_COLUMNS: u16 = 70;

/// A hunk's bar and mark.
const PANE_MARGIN: usize = 3;

/// How much of the end of a comment shows as it is typed.
const COMMENT_LINES: usize = 4;

const LEGEND: [&str; 2] = [
    "✓ accepted   ◐ in part   ✗ rejected   · undecided",
    "↓ falls with a rejection   … waits   = applied   ! deserves a look",
];

pub fn screen(frame: &mut Frame, state: &mut State) {
    let footer = footer(state, frame.area().width.into());
    let [top, middle, bottom] =
        Layout::vertical([Length(1), Fill(1), Length(footer.len() as u16)]).areas(frame.area());
    let [list_area, pane_area] = match middle.width {
        columns @ SIDE_BY_SIDE_COLUMNS.. => {
            Layout::horizontal([Length((columns / 3).min(50)), Fill(1)])
        }
        _ => Layout::vertical([Fill(1), Fill(2)]),
    }
    .areas(middle);
    put(frame, top, [Line::new(Tone::Strong, &state.title)]);
    list(frame, list_area, state);
    pane(frame, pane_area, state);
    put(frame, bottom, footer);
    if state.mode == Mode::Help {
        help(frame, middle);
    }
}

fn footer(state: &State, width: usize) -> Vec<Line> {
    let keys = match state.mode {
        Mode::Search(_) => Line::new(Tone::Strong, "/").and(Tone::Plain, &state.sought),
        Mode::Comment(_) => {
            let typed = Line::new(Tone::Strong, "Comment: ")
                .and(Tone::Plain, &state.comment)
                .and(Tone::Faint, "▏");
            let keys = Line::new(Tone::Faint, "Enter keeps it for the agent  Esc drops it");
            let lines = typed.wrap(width, Cuts::BetweenWords);
            return lines[lines.len().saturating_sub(COMMENT_LINES)..]
                .iter()
                .cloned()
                .chain([keys])
                .collect();
        }
        Mode::AcceptingRest => Line::new(
            Tone::Warning,
            "Accept all that is undecided? y accepts, any other key does not.",
        ),
        Mode::Help => Line::new(Tone::Faint, "Any key closes this."),
        Mode::List => Line::new(
            Tone::Faint,
            &format!(
                "a accept  r reject  s skip  c comment  Tab hunks  / search  ? help  {}",
                state.leaving_keys
            ),
        ),
        Mode::Pane => Line::new(
            Tone::Faint,
            &format!(
                "a accept  r reject  s skip  c comment  ] [ hunks  Tab list  ? help  {}",
                state.leaving_keys
            ),
        ),
    };
    let tally = Line::new(Tone::Plain, &state.tally.to_string());
    state.message.iter().cloned().chain([tally, keys]).collect()
}

fn list(frame: &mut Frame, area: Rect, state: &mut State) {
    let inner = framed(frame, area, "Changes", state.mode != Mode::Pane);
    let current = state.list.row_of(state.node);
    state.list_top = keep_in_sight(state.list_top, current, inner.height.into());
    let rows = state.list.visible.iter().skip(state.list_top).take(inner.height.into());
    put(frame, inner, rows.map(|node| shortened(list_row(state, *node), inner.width.into())));
    if let Some(row) = inner.rows().nth(current - state.list_top) {
        frame.buffer_mut().set_style(row, Style::reset().reversed());
    }
}

fn list_row(state: &State, at: usize) -> Line {
    let (node, entries) = (&state.list.nodes[at], &state.sheet.net.entries);
    let only_follows =
        |it: &usize| entries[*it].is_implied() && state.standings[*it] != Standing::Rejected;
    let mut marks =
        state.list.entries(at).filter(|it| !only_follows(it)).map(|it| mark(state.standings[it]));
    let (tone, mark) = match marks.next() {
        None => (Tone::Plain, " "),
        Some(first) if marks.all(|other| other == first) => first,
        Some(_) => mark(Standing::InPart),
    };
    let kind = node.entry.and_then(|entry| entries[entry].kind());
    let sign = match kind {
        _ if state.list.is_folder(at) => {
            if node.is_closed {
                "▸ "
            } else {
                "▾ "
            }
        }
        Some(Kind::Create) => "A ",
        Some(Kind::Modify) => "M ",
        Some(Kind::Delete) => "D ",
        Some(Kind::Move) => "R ",
        Some(_) => "$ ",
        None => "",
    };
    let line = Line::new(tone, mark).and(Tone::Warning, if node.is_flagged { "!" } else { " " });
    line.and(Tone::Plain, &" ".repeat(node.depth + 1))
        .and(Tone::of_kind(kind), sign)
        .and(Tone::Plain, &node.label)
}

fn mark(standing: Standing) -> (Tone, &'static str) {
    match standing {
        Standing::Undecided => (Tone::Faint, "·"),
        Standing::Accepted | Standing::Kept => (Tone::Added, "✓"),
        Standing::InPart => (Tone::Warning, "◐"),
        Standing::Rejected => (Tone::Removed, "✗"),
        Standing::Waits(_) => (Tone::Warning, "…"),
        Standing::Falls(_) => (Tone::Removed, "↓"),
        Standing::Applied => (Tone::Faint, "="),
    }
}

fn pane(frame: &mut Frame, area: Rect, state: &mut State) {
    let (is_focused, entry) =
        (matches!(state.mode, Mode::Pane | Mode::Comment(Some(_))), state.entry());
    let inner = Block::bordered().inner(area);
    let height = usize::from(inner.height);
    state.pane_size = (usize::from(inner.width).saturating_sub(PANE_MARGIN), height);
    let hunks = state.pane().hunks.len();
    let choices = entry.map(|entry| state.reviewer.hunk_choices(entry, hunks)).unwrap_or_default();
    let mut title = Vec::from_iter(entry.map(|entry| describe_standing(state.standings[entry])));

    let pane = state.pane();
    let current = pane.hunk_at(pane.cursor).filter(|_| is_focused);
    if let Some(hunk) = current {
        pane.top = keep_in_sight(pane.top, pane.cursor, height);
        title.push(format!("hunk {} of {hunks}", hunk + 1));
    }
    let below = pane.lines.len().saturating_sub(pane.top + height);
    title.extend((below > 0).then(|| format!("{below} more below")));
    framed(frame, area, &title.join(" · "), is_focused);
    let lines = pane.lines.iter().enumerate().skip(pane.top).take(height).map(|(at, line)| {
        let hunk = pane.hunk_at(at);
        let bar = match current {
            Some(_) if at == pane.cursor => "▶",
            Some(_) if hunk == current => "▌",
            _ => " ",
        };
        let (tone, mark) =
            match hunk.filter(|hunk| pane.hunks[*hunk] == at).map(|hunk| choices[hunk]) {
                Some(Choice::Accept | Choice::Keep) => mark(Standing::Accepted),
                Some(Choice::Reject) => mark(Standing::Rejected),
                Some(Choice::Skip) => mark(Standing::Undecided),
                None => (Tone::Plain, " "),
            };
        Line::new(Tone::Place, bar).and(tone, mark).and(Tone::Plain, " ").then(line.clone())
    });
    put(frame, inner, lines);
}

fn help(frame: &mut Frame, area: Rect) {
    frame.render_widget(Clear, area);
    let inner = framed(frame, area, "Help", true);
    let keys = HELP
        .iter()
        .map(|(keys, what)| Line::new(Tone::Strong, &format!(" {keys:18}")).and(Tone::Plain, what));
    let legend =
        [""].into_iter().chain(LEGEND).map(|text| Line::new(Tone::Plain, &format!(" {text}")));
    put(
        frame,
        inner,
        keys.chain(legend).flat_map(|line| line.wrap(inner.width.into(), Cuts::BetweenWords)),
    );
}

/// The first row of a window of `height` rows that moves no further than it takes to show `row`.
fn keep_in_sight(top: usize, row: usize, height: usize) -> usize {
    top.max((row + 1).saturating_sub(height)).min(row)
}

/// A cut is marked, since the end of a name can matter.
fn shortened(line: Line, width: usize) -> Line {
    if line.width() > width {
        line.wrap(width.saturating_sub(1), Cuts::Anywhere).swap_remove(0).and(Tone::Faint, "…")
    } else {
        line
    }
}

fn framed(frame: &mut Frame, area: Rect, title: &str, is_focused: bool) -> Rect {
    let border = if is_focused { Style::new().cyan() } else { Style::new().dim() };
    let title = if title.is_empty() { String::new() } else { format!(" {title} ") };
    let block = Block::bordered().border_style(border).title(title);
    frame.render_widget(&block, area);
    block.inner(area)
}

fn put(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Line>) {
    for (row, line) in area.rows().zip(lines) {
        let spans = line.0.into_iter().map(|span| Span::styled(span.text.clone(), style(&span)));
        frame.render_widget(text::Line::from_iter(spans), row);
    }
}

/// The same look as in a pager.
fn style(span: &dryrun_review::Span) -> Style {
    let look = style_of(span);
    let effects = [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
        (Effects::ITALIC, Modifier::ITALIC),
        (Effects::INVERT, Modifier::REVERSED),
    ];
    let effects = effects.into_iter().filter(|it| look.get_effects().contains(it.0));
    let colour = match look.get_fg_color() {
        Some(anstyle::Color::Ansi(colour)) => Some(Color::Indexed(colour as u8)),
        _ => None,
    };
    Style { fg: colour, ..Style::new().add_modifier(effects.map(|it| it.1).collect()) }
}
