//! What each program does with its arguments.

mod chmod;
mod copy;
mod create;
mod destination;
mod find;
mod flags;
mod remove;
mod rename;
mod test;
mod text;
mod xargs;

use super::operand::Arg;
use super::outcome::{Status, Stream};
use super::tree::Tree;
use super::{Doubt, GNU, Result};

/// Below what the system lets a program be started with.
const MAX_ARGUMENT_BYTES: usize = if GNU { 1536 << 10 } else { 512 << 10 };

pub(super) type Program = fn(&mut Call, &[Arg]) -> Result<()>;

/// The program of this name, if we can follow it.
pub(super) fn named(name: &str) -> Option<Program> {
    Some(match name {
        ":" | "true" => |_, _| Ok(()),
        "false" => test::fail,
        "[" => test::bracket,
        "test" => test::test,
        "basename" => text::basename,
        "cat" => text::cat,
        "chmod" => chmod::chmod,
        "cp" => copy::cp,
        "dirname" => text::dirname,
        "echo" => text::echo,
        "find" => find::find,
        "ln" => create::ln,
        "mkdir" => create::mkdir,
        "mv" => rename::mv,
        "printf" => text::printf,
        "rm" => remove::rm,
        "rmdir" => remove::rmdir,
        "tee" => text::tee,
        "touch" => create::touch,
        "xargs" => xargs::xargs,
        _ => return None,
    })
}

/// Refuses more arguments than a program can surely be started with.
pub(super) fn check_length(args: &[Arg]) -> Result<()> {
    match args.iter().map(|arg| arg.len() + 1 + size_of::<usize>()).sum::<usize>() {
        ..MAX_ARGUMENT_BYTES => Ok(()),
        _ => Err(Doubt::new("the list of arguments may be too long for the system")),
    }
}

/// One run of a program.
pub(super) struct Call<'c, 'f> {
    pub tree: &'c mut Tree<'f>,
    pub input: &'c mut Stream,
    pub output: Stream,
    pub status: Status,
    /// It may have written to standard error.
    pub has_complained: bool,
    /// The script is ready for a failure: it tests the status, or hides the errors.
    pub may_fail: bool,
}

impl Call<'_, '_> {
    /// Fails in a way that changes nothing and lets the program go on to its next operand.
    ///
    /// A failure that the script is not ready for is a doubt: its author expects another tree.
    fn fail(&mut self, operand: &[u8], predicate: &str) -> Result<()> {
        if !self.may_fail {
            return Err(Doubt::about(operand, predicate));
        }
        (self.status, self.has_complained) = (Status::Failure, true);
        Ok(())
    }

    fn fail_as_missing(&mut self, operand: &[u8]) -> Result<()> {
        self.fail(operand, "does not exist")
    }

    /// For what some versions of a program report as an error and others do not.
    fn perhaps_fail(&mut self) {
        (self.status, self.has_complained) = (self.status.min(Status::Unknown), true);
    }

    fn print(&mut self, bytes: impl Into<Vec<u8>>) -> Result<()> {
        let bytes = bytes.into();
        self.tree.spend(bytes.len())?;
        self.output.append(Stream::Bytes(bytes));
        Ok(())
    }

    /// Does `work` for each operand, and makes sure that an uncertain order does not matter.
    fn each(
        &mut self,
        operands: &[Arg],
        mut work: impl FnMut(&mut Self, &Arg) -> Result<()>,
    ) -> Result<()> {
        if !operands.iter().any(|operand| operand.shuffled) {
            return operands.iter().try_for_each(|operand| work(self, operand));
        }
        self.tree.turns.begin_round();
        for operand in operands {
            self.tree.turns.next_turn();
            work(self, operand)?;
        }
        self.tree.turns.end_round();
        Ok(())
    }
}

/// Refuses arguments whose order matters and is not certain.
pub(super) fn in_order(args: &[Arg]) -> Result<&[Arg]> {
    match args.iter().find(|arg| arg.shuffled) {
        Some(arg) => Err(Doubt::about(arg, "is among names whose order is not certain")),
        None => Ok(args),
    }
}

fn not_followed(word: impl AsRef<[u8]>) -> Doubt {
    Doubt::about(word, "is an argument whose effect is not worked out")
}
