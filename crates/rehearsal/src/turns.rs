//! Several runs on one plan, which hooks may add to in between.

use dryrun_engine::{Environment, Judged};
use dryrun_plan::{Kind, Plan, Project};

use crate::changes::RepositoryWatch;
use crate::layout::Layout;
use crate::session::Session;
use crate::update::Trust;
use crate::{
    Audience, Error, Options, Outcome, exit_code, is_inside, plan_sync, recover, replay, run,
};

/// Rehearses on top of the automatic plan `id`, which need not exist and need not come from a
/// rehearsal. Each call of an agent goes to `on_call` before it is decided.
pub fn take_turn(
    environment: &Environment,
    project: &Project,
    id: &str,
    options: &Options,
    on_call: &dyn Fn(&Judged),
) -> Result<Outcome, Error> {
    on_view_of(environment, project, id, options, |session, layout| {
        run(environment, session, layout, options, Audience::Flow(on_call))
    })
}

/// Runs a plain command on a view of the automatic plan `id`, and returns its exit code. What it
/// changes in the project is thrown away.
pub fn try_out(
    environment: &Environment,
    project: &Project,
    id: &str,
    options: &Options,
) -> Result<u8, Error> {
    on_view_of(environment, project, id, options, |session, layout| {
        let scratch = session.folder.join("tried");
        dryrun_view::remove_store(&scratch)?;
        let status = layout.start(&layout.spec_on_top(options, &scratch))?.wait()?;
        dryrun_view::remove_store(&scratch)?;
        Ok(exit_code(status))
    })
}

/// Does `work` on the view of the plan `id`, with all of that plan's files and git work in it.
fn on_view_of<T>(
    environment: &Environment,
    project: &Project,
    id: &str,
    options: &Options,
    work: impl Fn(&mut Session, &Layout) -> Result<T, Error>,
) -> Result<T, Error> {
    if is_inside() {
        return Err(Error::Nested);
    }
    recover(environment, project)?;
    Session::of_automatic_plan(project, id)?.on_some_view(
        environment,
        options,
        |session, layout| {
            let plan = plan_sync::load(session, &layout)?;
            if plan.sealed.is_some() {
                return Err(Error::CannotContinue(id.into(), "it is sealed"));
            }
            replay::all(&plan, &layout)?;
            if session.record.finished != Some(plan.digest()) {
                show_git_work(session, &layout, &plan, options)?;
            }
            work(session, &layout)
        },
    )
}

/// The view may be new, or the plan may have commits that were made in another.
fn show_git_work(
    session: &Session,
    layout: &Layout,
    plan: &Plan,
    options: &Options,
) -> Result<(), Error> {
    if plan.actions.iter().any(|it| it.change.kind() == Kind::Git)
        && let now = session.now()?
        && let Some(mut repository) = RepositoryWatch::new(layout, &session.folder, now, plan)
        && repository.is_intact()
    {
        repository.catch_up(&*layout.mount(options)?, plan, Trust::None, true, now)?;
    }
    Ok(())
}
