//! Where input comes from and where output goes.

use std::mem;

use super::{Flow, Shell, Stop};
use crate::plain::outcome::Stream;
use crate::plain::tree::{OpenFile, Place};
use crate::plain::{Doubt, Entry, Result};
use crate::syntax::{Redirect, RedirectOperator as Operator};

const NULL: &[u8] = b"/dev/null";

/// The three standard streams.
pub(super) struct Channels {
    pub input: Stream,
    /// The script itself has supplied input.
    pub is_fed: bool,
    pub output: Sink,
    pub errors: Sink,
    /// What open files, pipes and substitutions have received, outermost first.
    buffers: Vec<Stream>,
    /// The buffers before this one are written to in an order that is not certain.
    pub shuffled_below: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sink {
    /// The terminal, or a program that only looks.
    Unread,
    Null,
    Buffer(usize),
}

impl Default for Channels {
    fn default() -> Self {
        Self {
            input: Stream::Unknown,
            is_fed: false,
            output: Sink::Unread,
            errors: Sink::Unread,
            buffers: Vec::new(),
            shuffled_below: 0,
        }
    }
}

impl Channels {
    /// Marks all that are open now, and gives the mark to go back to.
    pub fn shuffle_open_buffers(&mut self) -> usize {
        mem::replace(&mut self.shuffled_below, self.buffers.len())
    }

    fn new_buffer(&mut self) -> Sink {
        self.buffers.push(Stream::default());
        Sink::Buffer(self.buffers.len() - 1)
    }

    fn close_buffer(&mut self) -> Stream {
        self.buffers.pop().unwrap_or(Stream::Unknown)
    }
}

/// What the redirects of one command have set up.
#[derive(Default)]
struct Redirected {
    files: Vec<OpenFile>,
    outer_input: Option<Stream>,
}

impl<'s> Shell<'s, '_> {
    /// Runs a command with its redirects. Files are written afterwards, all at once, so the command
    /// must not use them.
    pub(super) fn redirected(
        &mut self,
        redirects: &[Redirect<'s>],
        run: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        if redirects.is_empty() {
            return run(self);
        }
        // zsh uses all of them, and bash the last.
        let is_repeated =
            |about: &fn(&Redirect) -> bool| redirects.iter().filter(|it| about(it)).count() > 1;
        if [is_about_input, is_about_output, is_about_errors].iter().any(is_repeated) {
            return Err(Doubt::new("it redirects one stream twice").into());
        }
        let outer = (self.channels.is_fed, self.channels.output, self.channels.errors);
        let mut redirected = Redirected::default();
        self.tree.turns.begin_round();
        for redirect in redirects {
            self.redirect(redirect, &mut redirected)?;
            self.tree.turns.next_turn();
        }
        let flow = run(self);
        if let Err(Stop::Doubt(_)) = flow {
            return flow;
        }
        self.tree.turns.end_round();
        (self.channels.is_fed, self.channels.output, self.channels.errors) = outer;
        if let Some(input) = redirected.outer_input {
            self.channels.input = input;
        }
        for file in redirected.files.iter().rev() {
            self.tree.close(file, &self.channels.close_buffer().into_bytes()?)?;
        }
        flow
    }

    fn redirect(&mut self, redirect: &Redirect<'s>, redirected: &mut Redirected) -> Result<()> {
        let Redirect { operator, target, .. } = redirect;
        let unfollowed = || Doubt::new("it has a redirect that is not followed");
        if is_about_input(redirect) {
            let input = match operator {
                Operator::Heredoc => self.expand_text(target)?,
                Operator::HereString => [self.expand_text(target)?, vec![b'\n']].concat(),
                Operator::Read => self.expand_path(target).and_then(|path| self.content(&path))?,
                _ => return Err(unfollowed()),
            };
            self.channels.is_fed = true;
            redirected.outer_input =
                Some(mem::replace(&mut self.channels.input, Stream::Bytes(input)));
            return Ok(());
        }
        let sink = match (operator, &self.expand_path(target)?[..]) {
            _ if !is_about_output(redirect) && !is_about_errors(redirect) => {
                return Err(unfollowed());
            }
            (Operator::DuplicateOutput, b"1") => self.channels.output,
            (Operator::DuplicateOutput, b"2") => self.channels.errors,
            (Operator::DuplicateOutput, _) => return Err(unfollowed()),
            (_, NULL) => Sink::Null,
            (_, path) => {
                let append = matches!(operator, Operator::Append | Operator::AppendBoth);
                redirected.files.push(self.tree.open(path, append)?);
                self.channels.new_buffer()
            }
        };
        if is_about_output(redirect) {
            self.channels.output = sink;
        }
        if is_about_errors(redirect) {
            self.channels.errors = sink;
        }
        Ok(())
    }

    pub(super) fn may_open_file(&self, redirect: &Redirect) -> bool {
        redirect.operator != Operator::DuplicateOutput
            && self.spelling(&redirect.target).as_bytes() != NULL
    }

    /// Whether what a command with these redirects prints may end up in a file or a word.
    pub(super) fn is_heard(&self, redirects: &[Redirect]) -> bool {
        let is_buffer = |sink| matches!(sink, Sink::Buffer(_));
        let is_kept = |it| self.may_open_file(it) && !is_about_input(it);
        match redirects.iter().find(|redirect| is_about_output(redirect)) {
            Some(redirect) if redirect.operator == Operator::DuplicateOutput => {
                is_buffer(self.channels.errors) || redirects.iter().any(is_kept)
            }
            Some(redirect) => self.may_open_file(redirect),
            None => is_buffer(self.channels.output),
        }
    }

    fn content(&mut self, path: &[u8]) -> Result<Vec<u8>> {
        if path == NULL {
            return Ok(Vec::new());
        }
        match self.tree.follow(path)? {
            Place::Taken(file, Entry::File { .. }) => self.tree.read(&file),
            _ => Err(Doubt::about(path, "is not a file that can be read")),
        }
    }

    /// Gives what `run` prints, beside its result.
    pub(super) fn captured<T>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Stream)> {
        let buffer = self.channels.new_buffer();
        Ok((self.with_output(buffer, run)?, self.channels.close_buffer()))
    }

    pub(super) fn with_output<T>(&mut self, sink: Sink, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.channels.output, sink);
        let result = run(self);
        self.channels.output = outer;
        result
    }

    pub(super) fn print(&mut self, text: Stream) {
        self.send(self.channels.output, text);
    }

    /// Notes that something may be written to standard error.
    pub(super) fn complain(&mut self) {
        self.send(self.channels.errors, Stream::Unknown);
    }

    fn send(&mut self, sink: Sink, text: Stream) {
        if let Sink::Buffer(at) = sink
            && !text.is_empty()
        {
            let is_certain = !self.scope.is_unsure() && at >= self.channels.shuffled_below;
            self.channels.buffers[at].append(if is_certain { text } else { Stream::Unknown });
        }
    }
}

pub(super) fn is_about_input(redirect: &Redirect) -> bool {
    descriptors(redirect).contains(&0)
}

pub(super) fn is_about_output(redirect: &Redirect) -> bool {
    descriptors(redirect).contains(&1)
}

fn is_about_errors(redirect: &Redirect) -> bool {
    descriptors(redirect).contains(&2)
}

/// The standard streams that it redirects in their usual direction.
fn descriptors(redirect: &Redirect) -> &'static [u8] {
    use Operator::*;
    match (redirect.operator, redirect.descriptor) {
        (Read | Heredoc | HereString | DuplicateInput, None | Some(0)) => &[0],
        (Write | Append | DuplicateOutput, None | Some(1)) => &[1],
        (Write | Append | DuplicateOutput, Some(2)) => &[2],
        (WriteBoth | AppendBoth, None) => &[1, 2],
        _ => &[],
    }
}
