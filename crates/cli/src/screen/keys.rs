//! What each key does. No key but `a`, `A` and `K` accepts anything.

use dryrun_plan::review::Choice;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::state::{Mode, State, WayOut};

pub const HELP: &[(&str, &str)] = &[
    ("a  r  s", "accept, reject or skip: a file, folder or command; in a diff, the hunk"),
    ("K", "keep it on purpose, although what it builds on is left out"),
    ("A", "accept all that is undecided, after a question"),
    ("c", "comment on it, for the agent's next turn"),
    ("j  k  ↓  ↑", "move"),
    ("Tab  Enter  l  →", "go into the diff, or open a folder"),
    ("Tab  Esc  h  ←", "go back to the list, or close a folder"),
    ("]  [", "next and previous hunk"),
    ("Space  b", "page the diff"),
    ("g  G", "start and end"),
    ("/  n  N", "search names, reasons and changed lines; next, previous"),
    ("q", "leave; each decision is saved as it is made"),
];

impl State<'_, '_> {
    pub fn handle(&mut self, event: Event) {
        match (event, self.mode) {
            (Event::Key(key), _) if key.kind != KeyEventKind::Release => {
                self.message.clear();
                self.press(key);
            }
            (Event::Paste(text), Mode::Search(start)) => {
                self.sought += text.trim();
                self.search(start, false);
            }
            (Event::Paste(text), Mode::Comment(_)) => self.comment += &text.replace('\r', "\n"),
            _ => {}
        }
    }

    fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) {
        if modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
            self.way_out = (code == KeyCode::Char('c')).then_some(WayOut::Interrupted);
            return;
        }
        match self.mode {
            Mode::Help => self.mode = Mode::List,
            Mode::AcceptingRest => {
                self.mode = Mode::List;
                if code == KeyCode::Char('y') {
                    self.accept_rest();
                }
            }
            Mode::Search(start) => self.type_search(code, start),
            Mode::Comment(hunk) => self.type_comment(code, hunk),
            Mode::List | Mode::Pane => self.command(code),
        }
    }

    fn type_search(&mut self, code: KeyCode, start: usize) {
        match code {
            KeyCode::Char(c) => self.sought.push(c),
            KeyCode::Backspace => _ = self.sought.pop(),
            KeyCode::Esc => return (self.mode, self.node) = (Mode::List, start),
            KeyCode::Enter => self.mode = Mode::List,
            _ => return,
        }
        self.search(start, false);
    }

    fn type_comment(&mut self, code: KeyCode, hunk: Option<usize>) {
        match code {
            KeyCode::Char(c) => self.comment.push(c),
            KeyCode::Backspace => _ = self.comment.pop(),
            KeyCode::Enter | KeyCode::Esc => {
                self.mode = if hunk.is_some() { Mode::Pane } else { Mode::List };
                let text = std::mem::take(&mut self.comment);
                if code == KeyCode::Enter && !text.trim().is_empty() {
                    self.send_comment(hunk, &text);
                }
            }
            _ => {}
        }
    }

    fn command(&mut self, code: KeyCode) {
        use KeyCode::{Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
        let page = self.pane_size.1.saturating_sub(1).max(1) as isize;
        match code {
            Char('a') => self.decide(Choice::Accept),
            Char('r') => self.decide(Choice::Reject),
            Char('s') => self.decide(Choice::Skip),
            Char('K') => self.decide(Choice::Keep),
            Char('c') => self.begin_comment(),
            Char('A') => self.mode = Mode::AcceptingRest,
            Char('j') | Down => self.step(1),
            Char('k') | Up => self.step(-1),
            PageDown => self.step(page),
            PageUp => self.step(-page),
            Char('g') | Home => self.step(-isize::MAX),
            Char('G') | End => self.step(isize::MAX),
            Char(' ') => self.scroll(page),
            Char('b') => self.scroll(-page),
            Char(']') => self.step_to_hunk(1),
            Char('[') => self.step_to_hunk(-1),
            Tab | Esc | Left | Char('h') if self.mode == Mode::Pane => self.mode = Mode::List,
            Enter | Right | Char('l') if self.list.nodes[self.node].is_closed => {
                self.list.set_closed(self.node, false)
            }
            Tab | Enter | Right | Char('l') => self.mode = Mode::Pane,
            Left | Char('h') => self.close_folder(),
            Char('/') => (self.mode, self.sought) = (Mode::Search(self.node), String::new()),
            Char('n') => self.search_again(1, false),
            Char('N') => self.search_again(self.list.nodes.len() - 1, true),
            Char('?') => self.mode = Mode::Help,
            Char('q') => self.way_out = Some(WayOut::Left),
            _ => {}
        }
    }

    fn step(&mut self, by: isize) {
        if self.mode != Mode::Pane {
            self.move_in_list(by);
        } else if self.pane().hunks.is_empty() {
            self.scroll(by);
        } else {
            self.pane().move_cursor(by);
        }
    }

    fn scroll(&mut self, by: isize) {
        let height = self.pane_size.1;
        let pane = self.pane();
        let top = pane.top.saturating_add_signed(by).min(pane.lines.len().saturating_sub(height));
        pane.move_cursor(top as isize - pane.top as isize);
        pane.top = top;
    }

    fn step_to_hunk(&mut self, by: isize) {
        let (height, was_in_pane) = (self.pane_size.1, self.mode == Mode::Pane);
        self.mode = Mode::Pane;
        let pane = self.pane();
        if let Some(hunk) = pane.hunk_at(pane.cursor) {
            pane.go_to_hunk(hunk.saturating_add_signed(if was_in_pane { by } else { 0 }), height);
        }
    }

    fn close_folder(&mut self) {
        let node = &self.list.nodes[self.node];
        match node.parent {
            _ if self.list.is_folder(self.node) && !node.is_closed => {
                self.list.set_closed(self.node, true)
            }
            parent => self.node = parent.unwrap_or(self.node),
        }
    }

    fn search_again(&mut self, offset: usize, is_backwards: bool) {
        self.mode = Mode::List;
        self.search((self.node + offset) % self.list.nodes.len(), is_backwards);
    }
}
