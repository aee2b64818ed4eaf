//! `find`.
//!
//! It meets the entries of a folder in no known order. That does not matter while its one action
//! touches only the path at hand, and what it prints is marked as unordered.

mod expression;

use std::mem;
use std::path::PathBuf;

use super::xargs::note_batches;
use super::{Call, in_order};
use crate::plain::operand::{Arg, as_bytes, ends_in_name, join, last_step};
use crate::plain::outcome::{Status, Stream};
use crate::plain::tree::Place;
use crate::plain::{Doubt, Entry, GNU, Result};
use expression::{Exec, Expression, Options};

const COST_OF_TEST: usize = 4;

pub(super) fn find(call: &mut Call, args: &[Arg]) -> Result<()> {
    let is_root = |arg: &&Arg| !matches!(&arg[..], [b'-', ..] | b"!" | b"(" | b")" | b",");
    let (roots, words) = args.split_at(args.iter().take_while(is_root).count());
    let (expression, options) = expression::parse(in_order(words)?)?;
    let here = [Arg::new(".")];
    let roots = match roots {
        [] if GNU => &here,
        [] => return Err(Doubt::new("`find` lacks a folder to start from")),
        roots => roots,
    };
    let mut search = Search { expression: &expression, options: &options, gathered: Vec::new() };
    call.each(roots, |call, root| search.explore(call, root))?;
    if let Some(Exec { program, args }) = &options.batch
        && !search.gathered.is_empty()
    {
        let paths: Vec<_> = Arg::in_any_order(search.gathered).collect();
        program(call, &[&args[..], &paths].concat())?;
        note_batches(call, &paths);
    }
    Ok(())
}

struct Search<'e> {
    expression: &'e Expression,
    options: &'e Options,
    gathered: Vec<Vec<u8>>,
}

struct Visit {
    /// The path as `find` prints it.
    spelling: Vec<u8>,
    path: PathBuf,
    entry: Entry,
    depth: usize,
    /// Its content is not to be visited, or has been.
    is_closed: bool,
    was_acted_on: bool,
}

impl Visit {
    fn new(spelling: Vec<u8>, path: PathBuf, entry: Entry, depth: usize) -> Self {
        Self { spelling, path, entry, depth, is_closed: false, was_acted_on: false }
    }
}

impl Search<'_> {
    fn explore(&mut self, call: &mut Call, root: &[u8]) -> Result<()> {
        if root.ends_with(b"//") || !GNU && root.ends_with(b"/") {
            return Err(Doubt::about(root, "gives other paths on other systems"));
        }
        let Place::Taken(root_path, entry) = call.tree.locate(root)? else {
            return call.fail_as_missing(root);
        };
        let mut pending = vec![Visit::new(root.to_vec(), root_path.clone(), entry, 0)];
        while let Some(mut visit) = pending.pop() {
            visit.is_closed |=
                !visit.entry.is_folder() || Some(visit.depth) == self.options.max_depth;
            let waits = self.options.depth_first && !visit.is_closed;
            if !waits && visit.depth >= self.options.min_depth {
                self.holds(call, self.expression, &mut visit)?;
            }
            if !mem::replace(&mut visit.is_closed, true) {
                let children = children(call, &visit)?;
                pending.extend(waits.then_some(visit));
                pending.extend(children.into_iter().rev());
            }
        }
        if call.tree.locate(root)?.path() == Some(&root_path) {
            Ok(())
        } else {
            Err(Doubt::about(root, "leads through what is being removed"))
        }
    }

    fn holds(&mut self, call: &mut Call, test: &Expression, visit: &mut Visit) -> Result<bool> {
        call.tree.spend(COST_OF_TEST)?;
        match test {
            Expression::All(terms) | Expression::Any(terms) => {
                let decisive = matches!(test, Expression::Any(_));
                for term in terms {
                    if self.holds(call, term, visit)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Expression::Not(inner) => Ok(!self.holds(call, inner, visit)?),
            Expression::Matches { pattern, whole_path, ignores_case } => {
                let text = if *whole_path { &visit.spelling } else { last_step(&visit.spelling) };
                match ignores_case {
                    true => pattern.matches(&text.to_ascii_lowercase(), call.tree),
                    false => pattern.matches(text, call.tree),
                }
            }
            Expression::Type(_) | Expression::Empty if visit.was_acted_on => {
                Err(Doubt::new("`find` tests a file after changing it"))
            }
            Expression::Type(letter) => Ok(matches!(
                (letter, &visit.entry),
                (b'f', Entry::File { .. })
                    | (b'd', Entry::Folder { .. })
                    | (b'l', Entry::Link { .. })
            )),
            Expression::Empty => Ok(match visit.entry {
                Entry::File { .. } => call.tree.size(&visit.path)? == 0,
                Entry::Folder { .. } => call.tree.list(&visit.path)?.is_empty(),
                Entry::Link { .. } | Entry::Special => false,
            }),
            Expression::Prune => {
                visit.is_closed = true;
                Ok(true)
            }
            Expression::Print(end) => {
                call.tree.spend(visit.spelling.len())?;
                call.output
                    .append(Stream::Paths { paths: vec![visit.spelling.clone()], end: *end });
                Ok(true)
            }
            Expression::Gather => {
                self.gathered.push(visit.spelling.clone());
                Ok(true)
            }
            Expression::Delete => delete(call, visit),
            Expression::Run(exec) => run(call, exec, visit),
        }
    }
}

fn children(call: &mut Call, folder: &Visit) -> Result<Vec<Visit>> {
    // `-exec rm -r {} ;` has taken away the folder that `find` is about to enter.
    if folder.was_acted_on && call.tree.entry(&folder.path)?.is_none() {
        call.perhaps_fail();
        return Ok(Vec::new());
    }
    let visit = |(path, entry): (PathBuf, Entry)| {
        let spelling = join(&folder.spelling, last_step(as_bytes(&path)));
        Visit::new(spelling, path, entry, folder.depth + 1)
    };
    Ok(call.tree.children(&folder.path)?.into_iter().map(visit).collect())
}

fn delete(call: &mut Call, visit: &mut Visit) -> Result<bool> {
    visit.was_acted_on = true;
    match visit.entry {
        _ if visit.spelling == b"." => Ok(true),
        _ if !ends_in_name(&visit.spelling) => {
            Err(Doubt::about(&visit.spelling, "cannot be removed by that name"))
        }
        Entry::Special => Err(Doubt::about(&visit.spelling, "is a device, a pipe or a socket")),
        Entry::Folder { .. } if !call.tree.list(&visit.path)?.is_empty() => {
            if GNU {
                call.fail(&visit.spelling, "is not empty").map(|()| false)
            } else {
                Err(Doubt::about(&visit.spelling, "is not empty"))
            }
        }
        _ => call.tree.remove(&visit.path).map(|()| true),
    }
}

/// The status of the program is the answer to the test, and leaves that of `find` alone.
fn run(call: &mut Call, exec: &Exec, visit: &mut Visit) -> Result<bool> {
    visit.was_acted_on = true;
    call.tree.spend(exec.args.iter().map(|arg| arg.len() + COST_OF_TEST).sum())?;
    let args = [&exec.args[..], &[Arg::new(&visit.spelling[..])]].concat();
    let status_of_find = mem::replace(&mut call.status, Status::Success);
    (exec.program)(call, &args)?;
    Ok(mem::replace(&mut call.status, status_of_find) == Status::Success)
}
