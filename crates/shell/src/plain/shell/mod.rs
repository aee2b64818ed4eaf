//! Follows a script as bash would: its lists, chains, pipelines, conditions and loops.
//!
//! A part that only looks is passed over, which leaves its status unknown. Whatever hangs on such a
//! status is followed as something that *perhaps* runs, and so must change nothing.

mod builtins;
mod look;
mod parameters;
mod pipeline;
mod redirect;
mod scope;
mod simple;
mod words;

use std::mem;

use super::operand::Arg;
use super::outcome::{Status, Stream};
use super::tree::Tree;
use super::{Doubt, Files, Result, Start};
use crate::syntax::{Chain, Command, CommandKind, Connector, List, Pipeline, Word};
use redirect::Channels;
use scope::Scope;

/// How deep commands may nest, which bounds our recursion.
const MAX_DEPTH: usize = 32;
const COST_OF_COMMAND: usize = 512;

pub(super) struct Shell<'s, 'f> {
    source: &'s str,
    tree: Tree<'f>,
    scope: Scope<'s>,
    channels: Channels,
    depth: usize,
}

/// Why commands are left before their end.
enum Stop {
    Doubt(Doubt),
    Exit(Status),
    Break,
    Continue,
}

impl From<Doubt> for Stop {
    fn from(doubt: Doubt) -> Self {
        Self::Doubt(doubt)
    }
}

type Flow = Result<Status, Stop>;

impl<'s, 'f> Shell<'s, 'f> {
    pub fn new(source: &'s str, start: &Start, files: &'f mut dyn Files) -> Self {
        let tree = Tree::new(files, start.folder);
        Self { source, tree, scope: Scope::new(start), channels: Channels::default(), depth: 0 }
    }

    pub fn run(mut self, script: &List<'s>) -> Result<()> {
        self.until_exit(|shell| shell.list(script)).map(drop)
    }

    fn list(&mut self, list: &[Chain<'s>]) -> Flow {
        list.iter().try_fold(Status::Success, |_, chain| self.chain(chain))
    }

    fn chain(&mut self, chain: &Chain<'s>) -> Flow {
        if chain.background {
            return Err(Doubt::new("it runs something in the background").into());
        }
        self.tree.spend(chain.rest.len())?;
        let last_or = chain.rest.iter().rposition(|(connector, _)| *connector == Connector::Or);
        let link = |shell: &mut Self, pipeline: &Pipeline<'s>, at: usize| {
            if at < chain.rest.len() {
                shell.tested(last_or.is_some_and(|or| at <= or), |it| it.pipeline(pipeline))
            } else {
                shell.last_of_chain(pipeline, chain)
            }
        };
        let mut status = link(self, &chain.first, 0)?;
        for (at, (connector, pipeline)) in chain.rest.iter().enumerate() {
            let decided = Status::from(*connector == Connector::Or);
            status = match status {
                Status::Unknown => self.perhaps(|it| link(it, pipeline, at + 1))?.either(decided),
                _ if status == decided => status,
                _ => link(self, pipeline, at + 1)?,
            };
        }
        Ok(status)
    }

    /// The one place where `set -e` acts.
    fn last_of_chain(&mut self, pipeline: &Pipeline<'s>, chain: &Chain) -> Flow {
        let status = self.pipeline(pipeline)?;
        let is_watched = self.scope.options.errexit && !self.scope.is_tested && !pipeline.negated;
        if !is_watched || status == Status::Success {
            return Ok(status);
        }
        // Shells differ on the failure of a chain that holds a compound command.
        let pipelines = chain.rest.iter().map(|(_, it)| it).chain([&chain.first]);
        let mut commands = pipelines.flat_map(|it| &it.commands);
        let is_simple = |it: &Command| matches!(it.kind, CommandKind::Simple { .. });
        if status == Status::Failure && commands.all(is_simple) {
            return self.exit(status);
        }
        self.scope.may_have_ended = true;
        Ok(Status::Unknown)
    }

    fn exit(&mut self, status: Status) -> Flow {
        if self.scope.is_unsure() {
            self.scope.may_have_ended = true;
            return Ok(Status::Unknown);
        }
        Err(Stop::Exit(status))
    }

    fn command(&mut self, command: &Command<'s>) -> Flow {
        self.tree.spend(COST_OF_COMMAND)?;
        if self.depth == MAX_DEPTH {
            return Err(Doubt::new("it nests too deeply").into());
        }
        let reason = "a change depends on the result of a program that is not followed";
        self.depth += 1;
        let flow = self.frozen(self.scope.is_unsure().then_some(reason), |shell| {
            if let CommandKind::Simple { assignments, words } = &command.kind {
                return shell.simple(assignments, words, &command.redirects);
            }
            shell.redirected(&command.redirects, |shell| shell.compound(&command.kind))
        });
        self.depth -= 1;
        flow
    }

    fn compound(&mut self, kind: &CommandKind<'s>) -> Flow {
        // `time` and `set -x` write there.
        self.complain();
        match kind {
            CommandKind::Group(body) => self.list(body),
            CommandKind::Subshell(body) => Ok(self.subshell(|shell| shell.list(body))?),
            CommandKind::If { branches, otherwise } => self.branch(branches, otherwise),
            CommandKind::For { variable, words: Some(words), body } => {
                self.for_each(variable.text, words, body)
            }
            CommandKind::Test { .. } => Err(Doubt::new("`[[` is not followed").into()),
            _ => Err(Doubt::new("it has a loop, a case or a function that is not followed").into()),
        }
    }

    fn branch(&mut self, branches: &[(List<'s>, List<'s>)], otherwise: &List<'s>) -> Flow {
        for (at, (condition, body)) in branches.iter().enumerate() {
            match self.tested(true, |shell| shell.list(condition))? {
                Status::Success => return self.list(body),
                Status::Failure => {}
                Status::Unknown => {
                    let later = branches[at + 1..].iter().flat_map(|(test, body)| [test, body]);
                    for list in [body, otherwise].into_iter().chain(later) {
                        self.perhaps(|shell| shell.list(list))?;
                    }
                    return Ok(Status::Unknown);
                }
            }
        }
        self.list(otherwise)
    }

    fn for_each(&mut self, variable: &'s str, words: &[Word<'s>], body: &List<'s>) -> Flow {
        let values = self.expand_all(words)?.matched()?;
        if values.iter().any(|value| value.shuffled) {
            return self.for_each_in_any_order(variable, values, body);
        }
        let mut status = Status::Success;
        for value in values {
            status = match self.turn(variable, value, body) {
                Err(Stop::Break) => return Ok(Status::Success),
                flow => flow?,
            };
        }
        Ok(status)
    }

    /// No turn may leave anything for another: not in the tree, the shell or the output.
    fn for_each_in_any_order(&mut self, variable: &'s str, all: Vec<Arg>, body: &List<'s>) -> Flow {
        let order_matters = || Doubt::new("a loop depends on an order that is not certain");
        self.scope.forget(variable);
        self.channels.input = Stream::Unknown;
        let (before, folder) = (self.scope.clone(), self.tree.folder.clone());
        let was_shuffled = self.channels.shuffle_open_buffers();
        let mut statuses = Vec::new();
        self.tree.turns.begin_round();
        for value in all {
            self.tree.turns.next_turn();
            statuses.push(match self.turn(variable, value, body) {
                Err(Stop::Break | Stop::Exit(_)) => return Err(order_matters().into()),
                flow => flow?,
            });
            self.scope.forget_all_but(&before);
            if self.scope != before || self.tree.folder != folder {
                return Err(order_matters().into());
            }
        }
        self.tree.turns.end_round();
        self.channels.shuffled_below = was_shuffled;
        Ok(statuses.into_iter().reduce(Status::either).unwrap_or(Status::Success))
    }

    fn turn(&mut self, variable: &'s str, value: Arg, body: &List<'s>) -> Flow {
        self.scope.set(variable, value.bytes)?;
        match self.list(body) {
            Err(Stop::Continue) => Ok(Status::Success),
            flow => flow,
        }
    }

    fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Result<Status> {
        let outer = self.scope.clone();
        self.tree.waiting.push(self.tree.folder.clone());
        let status = self.until_exit(run)?;
        self.tree.folder = self.tree.waiting.pop().unwrap_or_default();
        let inner = mem::replace(&mut self.scope, outer);
        Ok(if inner.may_have_ended { Status::Unknown } else { status })
    }

    fn until_exit(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Result<Status> {
        match run(self) {
            Ok(status) | Err(Stop::Exit(status)) => Ok(status),
            Err(Stop::Doubt(doubt)) => Err(doubt),
            Err(Stop::Break | Stop::Continue) => {
                Err(Doubt::new("it leaves a loop that it is not in"))
            }
        }
    }

    /// Runs what `set -e` does not watch. With `has_fallback`, the script is ready for a failure.
    fn tested(&mut self, has_fallback: bool, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let before = (self.scope.is_tested, self.scope.has_fallback);
        (self.scope.is_tested, self.scope.has_fallback) = (true, has_fallback || before.1);
        let flow = run(self);
        (self.scope.is_tested, self.scope.has_fallback) = before;
        flow
    }

    fn perhaps(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let before = mem::replace(&mut self.scope.may_be_skipped, true);
        let flow = run(self);
        self.scope.may_be_skipped = before;
        flow
    }

    /// With a `reason`, any change that `run` makes to the tree is a doubt.
    fn frozen<T>(&mut self, reason: Option<&'static str>, run: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.tree.frozen;
        self.tree.frozen = before.or(reason);
        let result = run(self);
        self.tree.frozen = before;
        result
    }

    /// A word as it is written.
    fn spelling(&self, word: &Word) -> &'s str {
        &self.source[word.span.range()]
    }
}
