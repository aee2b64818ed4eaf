//! `dryrun review`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_plan::apply::{Past, Refusal};
use dryrun_plan::net::{Contents, Entry};
use dryrun_plan::news::Item;
use dryrun_plan::review::{Choice, Review, ReviewFile, Reviewer, Standing};
use dryrun_plan::text::{Visible, count};
use dryrun_plan::tree::Disk;
use dryrun_plan::{ActionId, Kind, Plan};
use dryrun_review::{Alike, LIKE, describe_standing};
use serde_json::{Value, json};

use crate::context::{AmongSeveral, Chosen, Context};
use crate::error::{Error, Result, hint, note};
use crate::render::{self, BOLD, NOTE};
use crate::screen;

/// How many of the entries that fall are named.
const LISTED_FALLS: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Without a flag it opens a full-screen view, in which ? gives help.\n\
    WHAT is an id (3, or 3,5-9), a kind (delete), a glob on paths from the project's root (docs, '*.md'), \
    a file's hunks (src/main.rs:1,3), or the files with the same edit (like:3). The flags count in the order in which they are listed here.")]
pub struct Arguments {
    /// A plan's id, file or exported folder [default: the newest open plan]
    plan: Option<PathBuf>,

    /// Forget every decision so far
    #[arg(long)]
    reset: bool,

    /// Accept these
    #[arg(long, value_name = "WHAT")]
    accept: Vec<String>,

    /// Accept these even if what they build on is left out
    #[arg(long, value_name = "WHAT")]
    keep: Vec<String>,

    /// Reject these, and with them what builds on them
    #[arg(long, value_name = "WHAT")]
    reject: Vec<String>,

    /// Accept all that is undecided
    #[arg(long, conflicts_with = "reject_rest")]
    accept_rest: bool,

    /// Reject all that is undecided
    #[arg(long)]
    reject_rest: bool,

    /// Leave these undecided
    #[arg(long, value_name = "WHAT")]
    skip: Vec<String>,

    /// Tell the agent TEXT about this, at its next turn
    #[arg(long, num_args = 2, value_names = ["WHAT", "TEXT"], allow_hyphen_values = true)]
    comment: Vec<String>,

    /// Print where each change stands as one JSON object. It needs no other flag.
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        plan,
        reset,
        accept,
        keep,
        reject,
        accept_rest,
        reject_rest,
        skip,
        comment,
        json,
    } = arguments;
    let rest =
        [(accept_rest, Choice::Accept), (reject_rest, Choice::Reject)].into_iter().find(|it| it.0);
    let has_choices = rest.is_some()
        || [&accept, &keep, &reject, &skip, &comment].iter().any(|it| !it.is_empty());
    let several =
        if has_choices || reset { AmongSeveral::Refuse } else { AmongSeveral::TakeNewest };
    if !has_choices && !reset && !json {
        interactively(context, &context.load(plan.as_deref(), several)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut chosen = context.load(plan.as_deref(), several)?;
    chosen.ensure_finished()?;
    let mut file = ReviewFile::beside(&chosen.path);
    let review = if reset { Review::default() } else { file.load()?.unwrap_or_default() };
    if has_choices {
        chosen.keep_to_what_was_shown(review.through())?;
    } else if json {
        chosen.note_shown()?;
    }
    let Chosen { plan, path, project, .. } = &chosen;
    if !review.fits(plan) {
        return Err(other_review(&chosen));
    }
    let past = Past::of_plan(&Disk, project, plan, Some(path))?;
    let (contents, done) = (Contents::of_plan(plan, project, &past, &Disk), past.done());

    // Nothing is saved unless every flag can be followed.
    let mut reviewer = Reviewer::new(plan, &contents, review, done);
    let saved = reviewer.review().decisions().len();
    let choose = |reviewer: &mut Reviewer, texts: &[String], choice| {
        let choose_one = |text: &String| match text.trim().strip_prefix(LIKE) {
            Some(id) => choose_alike(context, &chosen, reviewer, id, choice),
            None => Ok(reviewer.choose(text, choice)?),
        };
        let hint = format!("`dryrun show {}` lists the changes and their hunks", chosen.name());
        texts.iter().try_for_each(choose_one).map_err(|error| error.hint(hint))
    };
    choose(&mut reviewer, &accept, Choice::Accept)?;
    choose(&mut reviewer, &keep, Choice::Keep)?;
    choose(&mut reviewer, &reject, Choice::Reject)?;
    rest.inspect(|(_, choice)| reviewer.choose_rest(*choice));
    choose(&mut reviewer, &skip, Choice::Skip)?;
    let comments = comment.as_chunks().0.iter().map(|[what, text]| {
        if text.trim().is_empty() {
            return Err(Error::message(format!("the comment on `{what}` is empty")));
        }
        Ok(reviewer.comment(what.trim().trim_start_matches(LIKE), text)?)
    });
    let comments = comments.collect::<Result<Vec<_>>>()?;
    if reset {
        file.replace(reviewer.review().decisions())?
    } else if has_choices {
        file.append(&reviewer.review().decisions()[saved..])?
    }
    if reset || reviewer.review().decisions().len() > saved {
        tell_rejections(&reviewer, &chosen)?;
    }
    for comment in comments {
        project.news().post(&plan.header.id, &Item::Comment(comment))?;
    }
    if json {
        render::json(&as_json(&reviewer, plan))?;
    } else {
        conclude(&reviewer, &chosen)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Makes a choice on the files that get the same edit as that of the action `id`.
fn choose_alike(
    context: &Context,
    chosen: &Chosen,
    reviewer: &mut Reviewer,
    id: &str,
    choice: Choice,
) -> Result<()> {
    let sheet = chosen.sheet(&context.policy(&chosen.project.root)?)?;
    let ids_of = |alike: &Alike| {
        let actions = alike.entries.iter().flat_map(|at| sheet.net.entries[*at].actions());
        HashSet::<ActionId>::from_iter(actions.map(|it| it.id))
    };
    let ids =
        sheet.alike().iter().map(ids_of).find(|ids| id.parse().is_ok_and(|it| ids.contains(&it)));
    let ids =
        ids.ok_or_else(|| Error::message(format!("action {id} is no edit that many files get")))?;
    let entries = reviewer.net().entries.iter().enumerate();
    let entries =
        Vec::from_iter(entries.filter(|it| ids.contains(&it.1.actions()[0].id)).map(|it| it.0));
    if choice.accepts() && !reviewer.are_all_rejected(&entries) {
        reviewer.accept_together(&entries, choice);
    } else {
        reviewer.choose_entries(entries, choice);
    }
    Ok(())
}

fn as_json(reviewer: &Reviewer, plan: &Plan) -> Value {
    let entries = reviewer.net().entries.iter().enumerate().filter(|(_, it)| !it.is_implied());
    let changes = entries.map(|(at, entry)| {
        let (standing, base) = match reviewer.standing(at) {
            Standing::Undecided => ("undecided", None),
            Standing::Accepted => ("accepted", None),
            Standing::Kept => ("kept", None),
            Standing::InPart => ("in_part", None),
            Standing::Rejected => ("rejected", None),
            Standing::Waits(base) => ("waits", Some(base)),
            Standing::Falls(base) => ("falls", Some(base)),
            Standing::Applied => ("applied", None),
        };
        json!({
            "ids": Vec::from_iter(entry.actions().iter().map(|action| action.id)),
            "kind": entry.kind(),
            "subject": entry.subject(),
            "standing": standing,
            "builds_on": base,
        })
    });
    let review = Some(reviewer.review()).filter(|it| !it.is_empty());
    let digest = review.map_or_else(|| plan.digest(), |it| it.digest(plan));
    json!({ "id": plan.header.id, "digest": digest, "changes": Vec::from_iter(changes) })
}

/// Reviews the plan on the full screen. The decisions are beside its file when this returns.
pub fn interactively(context: &Context, chosen: &Chosen) -> Result<()> {
    on_screen(context, chosen, |reviewer| Ok(conclude(reviewer, chosen)?))
}

/// The same, with `then` in the place of the summary.
pub fn on_screen<T>(
    context: &Context,
    chosen: &Chosen,
    then: impl FnOnce(&Reviewer) -> Result<T>,
) -> Result<T> {
    if !screen::is_available() {
        return Err(Error::message("there is no terminal to review on").hint(
            "decide with --accept, --reject and --accept-rest; `dryrun show` prints the plan",
        ));
    }
    chosen.ensure_finished()?;
    let sheet = chosen.sheet(&context.policy(&chosen.project.root)?)?;
    if sheet.has_other_review() {
        return Err(other_review(chosen));
    }
    let mut reviewer = sheet.reviewer();
    let saved = reviewer.review().decisions().len();
    let tell =
        |comment| chosen.project.news().post(&chosen.plan.header.id, &Item::Comment(comment));
    chosen.note_shown()?;
    screen::review(&sheet, &mut reviewer, &mut ReviewFile::beside(&chosen.path), &tell)?;
    if reviewer.review().decisions().len() > saved {
        tell_rejections(&reviewer, chosen)?;
    }
    then(&reviewer)
}

/// A running rehearsal tells its agent itself, once they are out of its view.
fn tell_rejections(reviewer: &Reviewer, chosen: &Chosen) -> io::Result<()> {
    let (news, id) = (chosen.project.news(), &chosen.plan.header.id);
    if chosen.live.is_some() || !news.is_followed(id) {
        return Ok(());
    }
    news.post(id, &Item::Rejected(reviewer.subjects(|it| it == Standing::Rejected)))
}

fn other_review(chosen: &Chosen) -> Error {
    super::apply::explain(Refusal::OtherReview, &chosen.name())
}

fn conclude(reviewer: &Reviewer, chosen: &Chosen) -> io::Result<()> {
    let (mut out, tally) = (render::stdout(), reviewer.tally());
    writeln!(out, "{BOLD}Plan {}: {tally}{BOLD:#}", Visible::line(&chosen.plan.header.id))?;
    let entries =
        reviewer.net().entries.iter().enumerate().map(|(at, entry)| (entry, reviewer.standing(at)));
    let falls = Vec::from_iter(entries.filter(|(entry, it)| {
        !entry.is_implied() && matches!(it, Standing::Falls(_) | Standing::Waits(_))
    }));
    for (entry, standing) in falls.iter().take(LISTED_FALLS) {
        let (id, kind) = (entry.actions()[0].id, entry.kind().map_or("same", Kind::name));
        writeln!(
            out,
            "{id:>4} {kind:7} {}  {NOTE}[{}]{NOTE:#}",
            entry.subject(),
            describe_standing(*standing)
        )?;
    }
    if falls.len() > LISTED_FALLS {
        writeln!(out, "     and {} more", falls.len() - LISTED_FALLS)?;
    }
    out.flush()?;
    let name = chosen.name();
    if let comments @ 1.. = chosen.project.news().comments(&chosen.plan.header.id).len() {
        note(&format!("The agent gets {} at its next turn.", count(comments, "comment")));
    }
    let is_fallen_commit = |(entry, it): &(&Entry, _)| {
        entry.kind() == Some(Kind::Git) && matches!(it, Standing::Falls(_))
    };
    if falls.iter().any(is_fallen_commit) {
        hint(&format!("`dryrun refresh {name}` makes the commits again without what is rejected"));
    }
    match tally.accepted {
        _ if dryrun_flow::waits_for_review(&chosen.project, &chosen.plan.header.id) => {
            hint(&format!("a flow waits for this: `dryrun flow run FLOW --from {name}` goes on"))
        }
        _ if reviewer.review().is_empty() => {
            hint(&format!("without any decision, `dryrun apply {name}` offers the whole plan"))
        }
        0 => {}
        _ => hint(&format!("`dryrun apply {name}` carries out what is accepted")),
    }
    Ok(())
}
