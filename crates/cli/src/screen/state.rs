//! Where the reviewer is.

use dryrun_plan::net::Entry;
use dryrun_plan::news::Comment;
use dryrun_plan::review::{Reviewer, Standing, Tally};
use dryrun_plan::{Change, Content, Put};
use dryrun_review::{Line, Sheet, Tone};

use super::list::List;
use super::pane::Pane;

pub struct State<'a, 'r> {
    pub sheet: &'a Sheet<'a>,
    pub title: String,
    pub reviewer: &'r mut Reviewer<'a>,
    /// By entry, as of the last decision.
    pub standings: Vec<Standing>,
    pub tally: Tally,
    pub list: List,
    /// The list's current node, and its first row on the screen.
    pub node: usize,
    pub list_top: usize,
    pane: Option<Pane>,
    /// The pane's columns and lines, as last drawn.
    pub pane_size: (usize, usize),
    pub mode: Mode,
    /// What was last searched for.
    pub sought: String,
    /// The comment that is being typed, and who takes it.
    pub comment: String,
    pub tell: Option<&'r dyn Fn(Comment) -> std::io::Result<()>>,
    /// What the last key came to.
    pub message: Vec<Line>,
    /// What the last line says of leaving.
    pub leaving_keys: &'static str,
    pub way_out: Option<WayOut>,
}

/// How the reviewer has left.
#[derive(Clone, Copy, PartialEq)]
pub enum WayOut {
    Left,
    Interrupted,
}

/// What the keys mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    List,
    Pane,
    /// Typing a search that began at this node.
    Search(usize),
    /// Typing a comment on the current node, or on this hunk of it.
    Comment(Option<usize>),
    /// Being asked whether to accept all that is undecided.
    AcceptingRest,
    Help,
}

impl<'a, 'r> State<'a, 'r> {
    pub fn new(sheet: &'a Sheet<'a>, reviewer: &'r mut Reviewer<'a>) -> Self {
        let mut state = Self {
            sheet,
            title: sheet.title(),
            reviewer,
            standings: Vec::new(),
            tally: Tally::default(),
            list: List::new(sheet),
            node: 0,
            list_top: 0,
            pane: None,
            pane_size: (80, 24),
            mode: Mode::List,
            sought: String::new(),
            comment: String::new(),
            tell: None,
            message: Vec::new(),
            leaving_keys: "q leave",
            way_out: None,
        };
        state.refresh();
        state
    }

    /// Takes in the decisions so far.
    pub fn refresh(&mut self) {
        self.standings =
            (0..self.sheet.net.entries.len()).map(|at| self.reviewer.standing(at)).collect();
        self.tally = self.reviewer.tally();
    }

    /// The current node's entry, unless it is a folder or the overview.
    pub fn entry(&self) -> Option<usize> {
        self.list.nodes[self.node].entry.filter(|_| !self.list.is_folder(self.node))
    }

    /// The pane of the current node. Only this reads files, and only that node's.
    pub fn pane(&mut self) -> &mut Pane {
        let (node, width, entry) = (self.node, self.pane_size.0, self.entry());
        let (kept, other) = match self.pane.take().filter(|pane| pane.node == node) {
            Some(pane) if pane.width == width => (Some(pane), None),
            other => (None, other),
        };
        self.pane.insert(kept.unwrap_or_else(|| {
            let is_divisible = entry.is_some_and(|entry| self.reviewer.hunks(entry) > 0);
            let mut pane = Pane::new(self.sheet, &self.list, node, width, is_divisible);
            // A window that changes its size must not change which hunk a key decides.
            if let Some(hunk) = other.and_then(|old| old.hunk_at(old.cursor)) {
                pane.go_to_hunk(hunk, self.pane_size.1);
            }
            pane
        }))
    }

    pub fn move_in_list(&mut self, by: isize) {
        let row = self.list.row_of(self.node).saturating_add_signed(by);
        self.node = self.list.visible[row.min(self.list.visible.len() - 1)];
    }

    /// Goes to the nearest node, from `start` on or back, whose text has what is sought.
    pub fn search(&mut self, start: usize, is_backwards: bool) {
        let (sought, nodes) = (self.sought.to_lowercase(), self.list.nodes.len());
        let mut order =
            (0..nodes).map(|step| (start + if is_backwards { nodes - step } else { step }) % nodes);
        let fits = |node: &usize| {
            let entry = self.list.nodes[*node].entry.map(|entry| &self.sheet.net.entries[entry]);
            self.list.nodes[*node].label.to_lowercase().contains(&sought)
                || entry.is_some_and(|it| mentions(it, &sought))
        };
        match order.find(fits) {
            Some(node) => {
                self.list.reveal(node);
                self.node = node;
            }
            None => self.say(Tone::Warning, &format!("Nothing has \"{}\".", self.sought)),
        }
    }

    pub fn say(&mut self, tone: Tone, text: &str) {
        self.message.push(Line::new(tone, text));
    }
}

/// Whether the entry's paths, reasons, command or changed lines have `sought`, in any letter case.
fn mentions(entry: &Entry, sought: &str) -> bool {
    let has = |text: &str| text.to_lowercase().contains(sought);
    has(&entry.subject())
        || entry.actions().iter().any(|action| {
            has(&action.reason)
                || match &action.change {
                    Change::Put(Put { content: Some(Content::Whole(bytes)), .. }) => {
                        str::from_utf8(bytes).is_ok_and(has)
                    }
                    Change::Put(Put { content: Some(Content::Splices(splices)), .. }) => {
                        splices.iter().any(|splice| has(&splice.old) || has(&splice.new))
                    }
                    Change::Command(command) => has(&command.text),
                    Change::Tool { input, .. } => has(&input.to_string()),
                    _ => false,
                }
        })
}
