//! What holds for every client in a project: the switch, the state folder, the policy, rehearsal.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use dryrun_clients::host::{Finding, Level};
use dryrun_engine::{Environment, Policy};
use dryrun_plan::Project;
use dryrun_plan::project::POLICY_FILE;
use dryrun_view::{
    Launch, Layer, Site, Spec, Unavailable, ensure_mountable, remove_store, try_confinement,
};

use crate::Switch;

/// Checks what does not depend on the client. To try a view, this program is started as its helper.
pub fn examine_project(environment: &Environment, project: &Project) -> Vec<Finding> {
    let switch = Switch::of(environment, project);
    let level = if switch.is_on() { Level::Good } else { Level::Leak };
    let mut findings = vec![level.because(format!("the dry run is {switch}"))];
    findings.extend(policy(environment, project));
    // Not in the project's own store, whose being there would mark the folder as a project.
    let stores = project.store.parent().unwrap_or(&project.store);
    let state = stores.parent().unwrap_or(stores);
    findings.push(match fs::create_dir_all(state).and_then(|()| tempfile::tempdir_in(state)) {
        Err(why) => {
            Level::Broken.because(format!("plans cannot be kept in {}: {why}", state.display()))
        }
        Ok(scratch) => {
            let layer = Layer { path: project.root.clone(), store: scratch.path().join("view") };
            let tried = try_overlay(&layer);
            let _ = remove_store(&layer.store);
            tried.map_or_else(
                |why| without_overlay(&why, state),
                |()| Level::Good.because("rehearsal works, on an overlay"),
            )
        }
    });
    findings
}

fn policy(environment: &Environment, project: &Project) -> Vec<Finding> {
    let policy = match Policy::load(&project.root, environment) {
        Ok(policy) => policy,
        Err(why) => return vec![Level::Broken.because(format!("no call can run: {why}"))],
    };
    let files = environment.user_policy.iter().cloned().chain([project.root.join(POLICY_FILE)]);
    let mut sources = vec!["the built-in rules".to_owned()];
    sources.extend(files.filter(|path| path.exists()).map(|path| path.display().to_string()));
    let (sources, limit) = (sources.join(", "), policy.max_actions());
    let mut findings =
        vec![Level::Good.because(format!("policy: {sources}; at most {limit} targets an apply"))];
    for (what, list) in
        [("held", &environment.mcp_write_tools), ("run", &environment.mcp_read_tools)]
    {
        let text =
            format!("MCP tools that the environment lists to be {what}: {}", list.join(", "));
        findings.extend((!list.is_empty()).then(|| Level::Good.because(text)));
    }
    findings
}

fn try_overlay(layer: &Layer) -> Result<(), Unavailable> {
    ensure_mountable(&layer.path)?;
    let spec = Spec {
        layers: vec![layer.clone()],
        folder: layer.path.clone(),
        launch: Launch::Offline,
        command: vec!["true".into()],
        ..Spec::default()
    };
    let ended = Site::Overlay.start(&spec, |command| _ = command.stdin(Stdio::null()))?.wait();
    let failure = |why: String| Unavailable { why, remedy: "put `true` on the PATH".into() };
    match ended.map_err(|error| failure(error.to_string()))? {
        status if status.success() => Ok(()),
        status => Err(failure(format!("`true` ended with {status}"))),
    }
}

fn without_overlay(Unavailable { why, remedy }: &Unavailable, state: &Path) -> Finding {
    match try_confinement(state) {
        Ok(()) if cfg!(target_os = "macos") => Level::Warning
            .because("rehearsal works, in a clone, and its decoys hold; but dryrun's tests have not run on a Mac yet"),
        Ok(()) => Level::Good.because(format!("rehearsal works, in a clone. An overlay is better, but {why}; {remedy}")),
        Err(clone) => Level::Warning
            .because(format!("rehearsal fails: {why}; {remedy}. Nor can a clone be had: {}; {}", clone.why, clone.remedy)),
    }
}
