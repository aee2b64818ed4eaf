//! A whole plan.

use std::collections::HashSet;
use std::io::{self, Write};

use anstyle::Style;
use dryrun_plan::replay::{Difference, replay};
use dryrun_plan::text::{Visible, size};
use dryrun_plan::tree::Disk;
use dryrun_plan::{Action, Change, Plan, Target};

use super::action::{self, GUTTER};
use super::{BAD, BOLD, DIGEST_DIGITS, DIM, GOOD, NOTE, PLACE};
use crate::context::Chosen;

/// Each call's actions under its reason, with their diffs.
pub fn full(out: &mut impl Write, Chosen { plan, project, .. }: &Chosen) -> io::Result<()> {
    heading(out, plan)?;
    let (carried, mut last_call) = (plan.carried(), None);
    replay(plan, &project.root, &Disk, |action, difference| {
        if last_call.replace(action.call) != Some(action.call) {
            writeln!(out)?;
            // A reason that is just the call's summary would repeat the lines below.
            let call = plan.call(action.call).filter(|call| call.summary == *action.reason);
            match call.map(|call| {
                call.input["command"].as_str().filter(|_| action.change.is_file_action())
            }) {
                Some(None) => {}
                _ => {
                    writeln!(out, "{DIM}#{DIM:#} {BOLD}{}{BOLD:#}", Visible::line(&action.reason))?
                }
            }
        }
        action::write(out, action, &remarks(action, difference.as_ref(), &carried))?;
        match &difference {
            Some(Difference::Hunks(hunks) | Difference::WithoutBase(hunks)) => {
                write_hunks(out, hunks)
            }
            Some(Difference::Binary) | None => Ok(()),
        }
    })
}

/// One line for each action.
pub fn stat(out: &mut impl Write, Chosen { plan, project, .. }: &Chosen) -> io::Result<()> {
    heading(out, plan)?;
    let carried = plan.carried();
    replay(plan, &project.root, &Disk, |action, difference| {
        match remarks(action, difference.as_ref(), &carried).join(", ") {
            remarks if remarks.is_empty() => writeln!(out, "{}", action::line(action)),
            remarks => writeln!(out, "{}  {DIM}({remarks}){DIM:#}", action::line(action)),
        }
    })
}

fn heading(out: &mut impl Write, plan: &Plan) -> io::Result<()> {
    writeln!(out, "{BOLD}Plan {}: {}{BOLD:#}", Visible::line(&plan.header.id), plan.counts())?;
    let sealed = if plan.sealed.is_some() { ", sealed by an apply" } else { "" };
    writeln!(out, "{DIM}Digest {}{sealed}{DIM:#}", plan.digest().short(DIGEST_DIGITS))?;
    notes(out, &plan.notes)
}

pub fn notes(out: &mut impl Write, notes: &[String]) -> io::Result<()> {
    notes.iter().try_for_each(|note| writeln!(out, "{NOTE}Note:{NOTE:#} {}", Visible::line(note)))
}

fn remarks(
    action: &Action,
    difference: Option<&Difference>,
    carried: &HashSet<&Target>,
) -> Vec<String> {
    let mut remarks = Vec::new();
    match (difference, &action.change) {
        (Some(Difference::Hunks(hunks) | Difference::WithoutBase(hunks)), _) => {
            let lines = |sign| hunks.split('\n').filter(|line| line.starts_with(sign)).count();
            remarks.push(format!("+{} -{}", lines('+'), lines('-')));
        }
        (Some(Difference::Binary), Change::Put(put)) => {
            remarks.push(format!("binary, {}", size(put.after.size())))
        }
        _ => {}
    }
    if let Some(Difference::WithoutBase(_)) = difference {
        remarks.push("its old content is not at hand".into());
    }
    remarks.extend(action.stale.as_ref().map(|why| format!("stale: {why}")));
    remarks.extend(action::remarks(&action.change));
    let brought = action.change.named().iter().filter(|named| carried.contains(&named.target));
    remarks.extend(brought.map(|named| format!("with {} from this plan", named.target)));
    remarks
}

fn write_hunks(out: &mut impl Write, hunks: &str) -> io::Result<()> {
    hunks.split_terminator('\n').try_for_each(|line| {
        let style = match line.as_bytes().first() {
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            Some(b'@') => PLACE,
            _ => Style::new(),
        };
        writeln!(out, "{GUTTER}{style}{}{style:#}", Visible::block(line))
    })
}
