//! `dryrun apply`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use agent_dryrun::Outcome;
use dryrun_engine::news;
use dryrun_mcp::Servers;
use dryrun_plan::apply::{
    Apply, Bash, Capturing, Options, Past, Ports, Refusal, Report, Shell, WayOn, journals,
    unfinished,
};
use dryrun_plan::net::{Contents, Net};
use dryrun_plan::review::{Review, ReviewFile, Reviewer, Standing};
use dryrun_plan::text::{Visible, count, shorten, size};
use dryrun_plan::tree::Disk;
use dryrun_plan::{ActionId, Export, Plan, Selection, Selector};
use dryrun_review::forms::text::GUTTER;

use crate::context::{AmongSeveral, Chosen, Context};
use crate::error::{Error, Result, hint, note};
use crate::prompt::{can_ask, confirm};
use crate::render::{self, BOLD, run::Meter};

/// How much of a tool's result is shown.
const SHOWN_ANSWER_CHARS: usize = 2000;

#[derive(Default, clap::Args)]
#[command(
    after_help = "WHAT is an id (3, or 3,5-9), a kind (delete) or a glob on paths from the project's root (docs, '*.md')."
)]
pub struct Arguments {
    /// A plan's id, file or exported folder [default: the newest open plan]
    plan: Option<PathBuf>,

    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    /// Refuse a plan with more targets than this [default: 100, or dryrun.toml's]
    #[arg(long, value_name = "N")]
    max_actions: Option<usize>,

    /// Refuse a plan that does not have this digest, or at least its first 12 digits
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,

    /// Apply just these actions
    #[arg(long, value_name = "WHAT")]
    only: Vec<Selector>,

    /// Leave out these actions, and what builds on them
    #[arg(long, value_name = "WHAT")]
    except: Vec<Selector>,

    /// Leave out these actions, but go on with what builds on them
    #[arg(long, value_name = "WHAT")]
    without: Vec<Selector>,

    /// Also change targets outside the project
    #[arg(long)]
    allow_outside: bool,

    /// Also run commands that may delete an unknown number of files
    #[arg(long)]
    allow_uncounted_deletes: bool,

    /// Take up an apply that was cut off or that failed
    #[arg(long)]
    resume: bool,

    /// Run this command or tool call although it was started before
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    rerun: Vec<ActionId>,

    /// Print what was done as one JSON object, with the output of commands in it
    #[arg(long)]
    json: bool,
}

/// Applies the plan at `path`, after asking.
pub fn interactively(context: &Context, path: &Path) -> Result<ExitCode> {
    apply(context, Arguments { plan: Some(path.into()), ..Arguments::default() })
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let json = arguments.json;
    apply(context, arguments).inspect_err(|error| _ = json.then(|| error.print_json()))
}

fn apply(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let mut chosen = choose(context, &arguments)?;
    chosen.ensure_finished()?;
    let review = ReviewFile::beside(&chosen.path).load()?;
    if review.is_none() && chosen.live.is_some() {
        keep_to_what_was_seen(&mut chosen, &arguments)?;
    } else if review.is_none() && arguments.yes && arguments.expect.is_none() {
        chosen.ensure_all_was_shown()?;
    }
    // A plan that still grows is applied as a copy, which can be sealed.
    let project = &chosen.project;
    let copy = chosen.live.as_ref().map(|_| chosen.plan.copy());
    let copy_path = copy.as_ref().map(|it| project.plan_path(&it.header.id));
    let (plan, path) =
        (copy.as_ref().unwrap_or(&chosen.plan), copy_path.as_ref().unwrap_or(&chosen.path));
    let name = copy.as_ref().map_or_else(|| chosen.name(), |it| it.header.id.clone());
    let Options { holding_days, max_targets, variables, .. } =
        context.policy(&project.root)?.apply_options();
    let same_apply = same_apply(&name, &arguments);
    let options = Options {
        holding_days,
        plan_file: Some(path.clone()),
        expect: arguments.expect,
        selection: Selection {
            only: arguments.only,
            except: arguments.except,
            without: arguments.without,
        },
        review: review.clone(),
        max_targets: arguments.max_actions.unwrap_or(max_targets),
        allow_outside: arguments.allow_outside,
        resume: arguments.resume,
        rerun: arguments.rerun,
        variables,
    };
    let refused = |refusal| explain(refusal, &chosen.name());
    let servers = Servers::new(project, context.environment.clone()).for_plan(plan);
    let is_followed = project.news().is_followed(&chosen.plan.header.id);
    let capturing = if arguments.json { Capturing::default() } else { Capturing::showing() };
    let shell: &dyn Shell = if arguments.json || is_followed { &capturing } else { &Bash };
    let ports = Ports { tools: &servers, shell, ..Ports::default() };
    let prepared = match Apply::prepare(ports, project, plan, options.clone()) {
        // Whoever has reviewed the plan, and is there to be asked, knows its size.
        Err(Refusal::TooManyTargets { count, limit })
            if !arguments.yes
                && arguments.max_actions.is_none()
                && can_ask()
                && review.is_some() =>
        {
            confirm(
                &format!("You have accepted {count} targets, and the limit is {limit}. Go on?"),
                "--max-actions",
            )?;
            Apply::prepare(ports, project, plan, Options { max_targets: count, ..options })
        }
        prepared => prepared,
    };
    let mut apply = match (prepared, Export::find(&Disk, path)) {
        // A job that is run again has not failed.
        (Err(Refusal::NothingToApply | Refusal::NothingAccepted), Some(export))
            if was_applied(&chosen)? =>
        {
            note(&format!(
                "Nothing is left to apply, say the journals in {}.",
                export.journals().display()
            ));
            if arguments.json {
                render::json(&Outcome::nothing_to_do())?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        (apply, _) => apply.map_err(refused)?,
    };
    let is_reviewed = apply.left_out().is_some();
    if arguments.allow_uncounted_deletes {
        apply.allow_uncounted_deletes();
    }

    // Whoever is asked must have seen it; a script whose stderr is closed need not.
    match outline(&apply, &servers, &chosen, arguments.yes) {
        Err(error) if !arguments.yes => return Err(Error::message(error.to_string())),
        _ => {}
    }
    if !arguments.yes && apply.pending().next().is_none() && !arguments.resume {
        let error = Error::message("all of it would be skipped, so the plan is left as it is");
        return Err(error.hint(format!("`dryrun refresh {}` merges what is stale", chosen.name())));
    } else if !arguments.yes {
        confirm("Apply?", "--yes")?;
        for action in apply.uncounted_deletes() {
            let question =
                format!("Action {} may delete an unknown number of files. Run it?", action.id);
            confirm(&question, "--allow-uncounted-deletes")?;
        }
        apply.allow_uncounted_deletes();
    }

    if let Some(live) = &chosen.live {
        // Nothing is set aside for an apply that is refused after all.
        if let Some(action) = apply.uncounted_deletes().next() {
            return Err(refused(Refusal::UncountedDeletes(action.id)));
        }
        live.set_aside(plan, review.as_ref())?;
    }
    let mut meter = Meter::new();
    let report = apply.run(&mut |progress| meter.show(progress)).map_err(refused)?;
    drop(meter);
    let _ = if arguments.json {
        render::json(&Outcome::of_apply(&report, &capturing))
    } else {
        conclude(&report, holding_days)
    };
    let _ = dryrun_rehearsal::free_after_apply(project, plan);
    let undecided = undecided(&chosen, review);
    if is_followed {
        let item = news::applied(&report, &undecided, |id| capturing.output(id));
        let _ = project.news().post(&chosen.plan.header.id, &item);
    }
    let id = &chosen.plan.header.id;
    chosen.live.as_ref().inspect(|live| live.release());
    if chosen.live.is_some() && !project.is_rehearsing(id) {
        let _ = dryrun_rehearsal::catch_up(&context.environment, project, id, &chosen.path);
    }
    super::refresh::running_rehearsals(project);
    advise(&report, &name, &same_apply, is_reviewed, chosen.live.is_some().then(|| chosen.name()));
    if !undecided.is_empty() && chosen.live.is_none() && !report.ways_on.contains(&WayOn::Refresh) {
        hint(&format!("`dryrun refresh {name}` makes a new plan of what is undecided"));
    }
    Ok(render::run::exit_code(&report))
}

/// Of a plan that grows and has no review, takes what `--expect` names, or else what was last shown.
fn keep_to_what_was_seen(chosen: &mut Chosen, arguments: &Arguments) -> Result<()> {
    let Some(expected) = arguments.expect.as_ref().map(|it| it.trim().to_lowercase()) else {
        // Who is asked gets to see what it has become.
        return chosen
            .keep_to_what_was_shown(0)
            .or_else(|why| if arguments.yes { Err(why) } else { Ok(()) });
    };
    let ids = || chosen.plan.actions.iter().map(|it| it.id);
    let found = ids()
        .zip(chosen.plan.digests_through(ids()))
        .find(|it| it.1.to_string().starts_with(&expected));
    if let Some((last, _)) = found {
        chosen.keep_to(last);
    }
    Ok(())
}

/// What a review has neither accepted nor rejected.
fn undecided(Chosen { plan, project, .. }: &Chosen, review: Option<Review>) -> Vec<String> {
    let Some(review) = review else { return Vec::new() };
    let past = Past::of_plan(&Disk, project, plan, None).unwrap_or_default();
    let contents = Contents::of_plan(plan, project, &past, &Disk);
    Reviewer::new(plan, &contents, review, past.done()).subjects(|it| it == Standing::Undecided)
}

fn was_applied(Chosen { plan, path, project, .. }: &Chosen) -> Result<bool> {
    Ok(!Past::of_plan(&Disk, project, plan, Some(path))?.done().is_empty())
}

/// The named plan or, to resume, the one that was being applied.
fn choose(context: &Context, arguments: &Arguments) -> Result<Chosen> {
    let several = if arguments.yes { AmongSeveral::Refuse } else { AmongSeveral::TakeNewest };
    if arguments.plan.is_some() {
        return context.load(arguments.plan.as_deref(), several);
    }
    let project = context.project()?;
    if let Some(run) = unfinished(&Disk, &project)?.into_iter().next()
        && (arguments.resume && run.header.undoes.is_none() || run.standing().ending.is_none())
        && let Some(path) = run.header.plan_path(&project.root)
    {
        // Without `--resume` this is refused in a moment, as cut off or as still at work.
        return context.load_from(path, project);
    }
    // An apply can be cut off after it sealed the plan and before it began its journal.
    if arguments.resume
        && let Some(sealed) = project.plans()?.into_iter().find(|plan| !plan.is_open)
        && !journals(&Disk, &project)?.flatten().any(|run| run.header.plan == sealed.id)
    {
        return context.load_from(sealed.path, project);
    }
    context.load(None, several)
}

fn outline(
    apply: &Apply,
    servers: &Servers,
    Chosen { plan, project, .. }: &Chosen,
    is_brief: bool,
) -> io::Result<()> {
    let mut out = render::stderr();
    let counts = Net::of(&Vec::from_iter(apply.pending().cloned())).counts();
    let (id, root) = (Visible::line(&plan.header.id), project.root.to_string_lossy());
    writeln!(out, "{BOLD}Plan {id}: {counts}{BOLD:#}")?;
    writeln!(
        out,
        "In {}, digest {}",
        Visible::line(&root),
        apply.digest().short(Plan::DIGEST_DIGITS)
    )?;
    if plan.header.project != project.root {
        writeln!(out, "It was made in {}.", Visible::line(&plan.header.project.to_string_lossy()))?;
    }
    for (name, file) in servers.ready() {
        let place = file.map_or("that its client has".into(), |it| format!("in {}", it.display()));
        writeln!(
            out,
            "The MCP server `{}` is the one {}.",
            Visible::line(&name),
            Visible::line(&place)
        )?;
    }
    if let Some(left_out) = apply.left_out() {
        let rest =
            (left_out > 0).then(|| format!(", which leaves out {}", count(left_out, "action")));
        writeln!(out, "This is what its review accepts{}.", rest.unwrap_or_default())?;
    }
    render::notes(&mut out, &plan.notes)?;
    render::run::actions(&mut out, apply.pending())?;
    render::run::paths(
        &mut out,
        "Too much to save, or unreadable, so undo could not take back a command's writes to",
        &apply.unsaved(),
    )?;
    if !is_brief {
        render::run::skips(&mut out, "Will be skipped", apply.skipped())?;
    }
    out.flush()
}

fn conclude(report: &Report, holding_days: u32) -> io::Result<()> {
    let mut out = render::stdout();
    for (action, answer) in &report.answers {
        writeln!(out, "{}", render::action::line(action))?;
        for line in shorten(answer.as_str().unwrap_or_default(), SHOWN_ANSWER_CHARS).lines() {
            writeln!(out, "{GUTTER}{}", Visible::block(line))?;
        }
    }
    render::run::report(&mut out, "Applied", "Skipped", report)?;
    if report.held_bytes > 0 {
        let (held, days) = (size(report.held_bytes), count(holding_days as usize, "day"));
        writeln!(
            out,
            "What was replaced or deleted takes {held} in the holding area, for {days}."
        )?;
    }
    render::run::paths(
        &mut out,
        "Changed by a command and not saved, so undo cannot restore",
        &report.unsaved,
    )?;
    let undone = match report.is_undoable {
        true => "takes it back",
        false if report.unsaved.is_empty() => {
            "restores the project, caches and dependency folders aside, and nothing beyond it"
        }
        false => "restores the rest of the project, and nothing beyond it",
    };
    if report.has_changed_project {
        let but = if report.answers.is_empty() { "" } else { " It takes back no tool call." };
        writeln!(out, "`dryrun undo` {undone}.{but}")?;
    }
    out.flush()
}

/// The command that applies `plan` again with the same choices.
fn same_apply(plan: &str, arguments: &Arguments) -> String {
    let mut words = vec![format!("dryrun apply {plan}")];
    let Arguments { only, except, without, .. } = arguments;
    for (flag, selectors) in [("--only", only), ("--except", except), ("--without", without)] {
        words.extend(
            selectors.iter().map(|it| format!("{flag} {}", shell_words::quote(&it.to_string()))),
        );
    }
    words.extend(arguments.max_actions.map(|limit| format!("--max-actions {limit}")));
    words.extend(arguments.allow_outside.then(|| "--allow-outside".into()));
    words.extend(arguments.allow_uncounted_deletes.then(|| "--allow-uncounted-deletes".into()));
    words.join(" ")
}

/// `live` names the plan that goes on, if this was a copy of that.
fn advise(report: &Report, plan: &str, apply: &str, is_reviewed: bool, live: Option<String>) {
    let resume = if report.failure.is_some() { " --resume" } else { "" };
    for way in &report.ways_on {
        hint(&match *way {
            WayOn::Refresh | WayOn::Without { .. } if live.is_some() => continue,
            WayOn::AllowOutside if let Some(live) = &live => {
                format!("`dryrun apply {live} --allow-outside` changes what is outside the project")
            }
            WayOn::Refresh => format!(
                "`dryrun refresh {plan}` merges what is stale with your changes, as a new plan"
            ),
            WayOn::Resume => format!("once the cause is mended, `{apply} --resume` tries again"),
            WayOn::AllowOutside => {
                format!("`{apply} --allow-outside` changes what is outside the project")
            }
            WayOn::Rerun(id) => format!("`{apply} --rerun {id}` runs action {id} again"),
            WayOn::FindOut(id) => format!(
                "find out whether action {id} took effect. If not, `{apply} --rerun {id}` does it; if so, `{apply} --without {id}` goes on"
            ),
            WayOn::Without { base, first } if is_reviewed && !report.has_left(base) => {
                format!(
                    "`dryrun review {plan} --keep {first}` keeps that action without what it builds on"
                )
            }
            WayOn::Without { base, .. } => {
                format!(
                    "`{apply}{resume} --without {base}` goes on with the files that build on action {base}"
                )
            }
        });
    }
}

/// Adds to a refusal what the person can do about it.
pub fn explain(refusal: Refusal, plan: &str) -> Error {
    let hint = match &refusal {
        Refusal::Interrupted { is_undo: false, .. } => {
            "`dryrun apply --resume` finishes it, and `dryrun undo` takes it back".into()
        }
        Refusal::Interrupted { is_undo: true, .. } => "`dryrun undo` finishes it".into(),
        Refusal::WrongProject { made_in, .. } => {
            format!(
                "run it there: `dryrun -C {} apply {plan}`",
                shell_words::quote(&made_in.to_string_lossy())
            )
        }
        Refusal::Unexpected { .. } | Refusal::Changed => {
            format!("review it again: `dryrun show {plan}`")
        }
        Refusal::OtherReview => format!("`dryrun review {plan} --reset` begins it anew"),
        Refusal::NothingAccepted => {
            format!(
                "go on with `dryrun review {plan}`; `--accept-rest` accepts all that is undecided"
            )
        }
        Refusal::NoMatch(_) => format!("`dryrun show {plan} --stat --steps` lists the actions"),
        Refusal::TooManyTargets { count, .. } => {
            format!("if that is right, pass --max-actions {count}")
        }
        Refusal::UncountedDeletes(id) => {
            format!("pass --allow-uncounted-deletes to run it, or --except {id} to leave it out")
        }
        Refusal::OtherVariables { action, .. } => {
            format!("set that as the agent had it, or pass --except {action} to leave it out")
        }
        Refusal::NothingToUndo => {
            "`dryrun log` lists the runs, and `dryrun undo RUN` tries one again".into()
        }
        Refusal::NothingToApply | Refusal::Cleared(_) => {
            "`dryrun log` lists what was applied".into()
        }
        Refusal::Unreadable(_) | Refusal::Busy => return refusal.into(),
    };
    Error::from(refusal).hint(hint)
}
