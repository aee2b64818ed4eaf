//! The builtins that use or change the state of the shell.

use super::{Flow, Shell, Stop};
use crate::plain::operand::{Arg, join, steps};
use crate::plain::outcome::{Status, Stream};
use crate::plain::tree::check_spelling;
use crate::plain::{Doubt, Result};

/// Every builtin of bash, and those of zsh that run other commands.
const BUILTINS: &str = ". : [ alias bg bind break builtin caller cd command compgen complete compopt \
    continue declare dirs disown echo enable eval exec exit export false fc fg getopts hash help \
    history jobs kill let local logout mapfile noglob popd printf pushd pwd read readarray readonly \
    return set shift shopt source suspend test times trap true typeset ulimit umask unalias unset \
    wait";

type Builtin = fn(&mut Shell, &[Arg]) -> Flow;

pub(super) fn is_builtin(name: &str) -> bool {
    BUILTINS.split(' ').any(|builtin| builtin == name)
}

pub(super) fn named(name: &str) -> Option<Builtin> {
    Some(match name {
        "cd" => cd,
        "pwd" => pwd,
        "set" => set,
        "exit" => exit,
        "break" => |shell, args| jump(shell, args, Stop::Break),
        "continue" => |shell, args| jump(shell, args, Stop::Continue),
        _ => return None,
    })
}

fn cd(shell: &mut Shell, args: &[Arg]) -> Flow {
    shell.scope.check_sure()?;
    let target = match args {
        [] => shell.scope.get("HOME")?.to_vec(),
        [dash] if dash.bytes == b"-" => {
            shell.print(Stream::Unknown);
            shell.scope.get("OLDPWD")?.to_vec()
        }
        [target] if !matches!(&target[..], [] | [b'-' | b'+', ..] | [b'/', b'/', ..]) => {
            target.to_vec()
        }
        _ => return Err(unfollowed("cd")),
    };
    let spelling = logical_path(shell, &target)?;
    let Some(folder) = shell.tree.follow(&spelling)?.into_folder() else {
        // Bash has a second try, in which `..` is what it is to the kernel.
        if !shell.may_fail() || steps(&target).any(|step| step == b"..") {
            return Err(Doubt::about(target, "is not a folder").into());
        }
        shell.complain();
        return Ok(Status::Failure);
    };
    shell.tree.enter(&folder)?;
    shell.tree.folder = folder;
    shell.scope.previous_folder = Some(std::mem::replace(&mut shell.scope.folder, spelling));
    Ok(Status::Success)
}

/// The absolute path in which each `..` has undone the step before it, link or not.
fn logical_path(shell: &mut Shell, target: &[u8]) -> Result<Vec<u8>> {
    let mut path =
        if target.starts_with(b"/") { b"/".to_vec() } else { shell.scope.folder.clone() };
    // The spelling of the working folder may have been moved from under the shell.
    if !target.starts_with(b"/") && shell.tree.follow(&path)?.path() != Some(&shell.tree.folder) {
        return Err(Doubt::new("the way to the working folder has changed"));
    }
    for step in steps(target).filter(|step| *step != b".") {
        if step != b".." {
            path = join(&path, step);
        } else if shell.tree.follow(&path)?.into_folder().is_some() {
            path.truncate(path.iter().rposition(|&byte| byte == b'/').unwrap_or(0).max(1));
        } else {
            return Err(Doubt::about(target, "is not a folder"));
        }
        check_spelling(&path)?;
    }
    Ok(path)
}

fn pwd(shell: &mut Shell, args: &[Arg]) -> Flow {
    if !args.is_empty() {
        return Err(unfollowed("pwd"));
    }
    let line = [&logical_path(shell, b".")?[..], b"\n"].concat();
    shell.print(Stream::Bytes(line));
    Ok(Status::Success)
}

fn set(shell: &mut Shell, mut args: &[Arg]) -> Flow {
    shell.scope.check_sure()?;
    // Shells differ on a `set -e` whose own status is tested.
    if args.is_empty() || shell.scope.is_tested && shell.depth > 1 {
        return Err(unfollowed("set"));
    }
    let options = &mut shell.scope.options;
    while let Some(arg) = args.split_off_first() {
        let [sign @ (b'-' | b'+'), letters @ ..] = &arg[..] else {
            return Err(unfollowed("set"));
        };
        if letters.is_empty() {
            return Err(unfollowed("set"));
        }
        for (at, &letter) in letters.iter().enumerate() {
            let takes_name = letter == b'o' && at + 1 == letters.len();
            let name = if takes_name { args.split_off_first() } else { None };
            match (letter, name.map(|name| &name[..])) {
                (b'e', _) | (_, Some(b"errexit")) => options.errexit = *sign == b'-',
                (b'u', _) | (_, Some(b"nounset")) => options.nounset = *sign == b'-',
                (_, Some(b"pipefail")) => options.pipefail = *sign == b'-',
                (b'x', _) | (_, Some(b"xtrace")) => {}
                _ => return Err(unfollowed("set")),
            }
        }
    }
    Ok(Status::Success)
}

fn exit(shell: &mut Shell, args: &[Arg]) -> Flow {
    shell.exit(match args {
        [] => Status::Unknown,
        [code] => match str::from_utf8(code).map(str::parse::<u8>) {
            Ok(Ok(code)) => Status::from(code == 0),
            _ => return Err(unfollowed("exit")),
        },
        _ => return Err(unfollowed("exit")),
    })
}

fn jump(shell: &mut Shell, args: &[Arg], stop: Stop) -> Flow {
    shell.scope.check_sure()?;
    Err(if args.is_empty() { stop } else { Doubt::new("it leaves several loops at once").into() })
}

fn unfollowed(builtin: &str) -> Stop {
    Doubt::about(builtin, "is used in a way that is not followed").into()
}
