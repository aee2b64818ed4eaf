//! The callback, the mode and where calls are recorded.

use std::sync::{Arc, Mutex};
use std::thread;

use agent_dryrun::plan::Plan;
use agent_dryrun::{Decision, DryRunHooks, Mode};
use serde_json::json;

use crate::Project;

type Seen = Arc<Mutex<Vec<String>>>;

fn collecting(project: &Project) -> (agent_dryrun::Builder, Seen) {
    let seen = Seen::default();
    let list = seen.clone();
    (
        project
            .builder()
            .on_dry_run(move |_, _, preview| list.lock().unwrap().push(preview.to_string())),
        seen,
    )
}

fn summaries(plan: &Plan) -> Vec<String> {
    plan.calls.iter().map(|call| call.summary.clone()).collect()
}

#[test]
fn it_is_called_once_for_each_held_call_in_the_plans_order() {
    let project = Project::new();
    let (builder, seen) = collecting(&project);
    let hooks = builder.build();
    thread::scope(|scope| {
        for number in 0..64 {
            let (hooks, id) = (hooks.clone(), (number / 2).to_string());
            let write = project.call("Write", json!({"file_path": id, "content": ""})).with_id(id);
            let read = project.call("Read", json!({"file_path": "x"}));
            scope
                .spawn(move || assert!(!hooks.decide(&write).runs() && hooks.decide(&read).runs()));
        }
    });
    assert_eq!(seen.lock().unwrap().len(), 32);
    assert_eq!(*seen.lock().unwrap(), summaries(&hooks.plan().unwrap()));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_async_callback_is_awaited_in_order() {
    let (project, seen) = (Project::new(), Seen::default());
    let list = seen.clone();
    let hooks = project.builder().on_dry_run_async(move |_, _, preview| {
        let list = list.clone();
        async move {
            tokio::task::yield_now().await;
            list.lock().unwrap().push(preview.to_string());
        }
    });
    let hooks = hooks.build();
    let mut tasks = tokio::task::JoinSet::new();
    for number in 0..16 {
        let (hooks, call) = (hooks.clone(), project.call("Send", json!({"number": number})));
        tasks.spawn(async move { hooks.decide_async(&call).await.runs() });
    }
    assert_eq!(tasks.join_all().await, [false; 16]);
    assert_eq!(*seen.lock().unwrap(), summaries(&hooks.plan().unwrap()));
}

#[test]
fn a_callback_that_panics_lets_nothing_through() {
    let project = Project::new();
    for builder in [
        project.builder().on_dry_run(|_, _, _| panic!("sync")),
        project.builder().on_dry_run_async(|_, _, _| async { panic!("async") }),
    ] {
        let hooks = builder.build();
        for command in ["touch a", "touch b"] {
            let decision = project.decide(&hooks, "Bash", json!({"command": command}));
            assert!(
                matches!(&decision, Decision::Hold { message, .. } if message.contains("callback failed"))
            );
        }
        assert_eq!(hooks.plan().unwrap().actions.len(), 2);
    }
}

#[test]
fn a_panic_inside_lets_nothing_through() {
    use agent_dryrun::plan::ReadError;
    use agent_dryrun::plan::record::{OpenPlan, Recorder};
    struct Panicking;
    impl Recorder for Panicking {
        fn open(&self, _: &std::path::Path, _: &str) -> Result<Box<dyn OpenPlan + '_>, ReadError> {
            panic!("broken")
        }
        fn peek(
            &self,
            _: &std::path::Path,
            _: &str,
        ) -> Result<Option<Box<dyn OpenPlan + '_>>, ReadError> {
            Ok(None)
        }
    }
    let project = Project::new();
    let hooks = project.builder().recorder(Arc::new(Panicking)).build();
    let decision = project.decide(&hooks, "Bash", json!({"command": "touch a"}));
    assert!(
        matches!(decision, Decision::TurnDown { message } if message.contains("NOT be recorded"))
    );
}

#[test]
fn the_callback_hears_of_a_write_that_was_not_recorded() {
    let project = Project::new().with("file", "");
    let (builder, seen) = collecting(&project);
    let hooks = builder.plan_file(project.root.join("file/plan.jsonl")).build();
    assert!(matches!(project.decide(&hooks, "Send", json!({})), Decision::TurnDown { .. }));
    assert_eq!(*seen.lock().unwrap(), ["Would call Send (not recorded)"]);
}

#[test]
fn execute_mode_does_nothing() {
    let project = Project::new().with("dryrun.toml", "broken");
    let (builder, seen) = collecting(&project);
    let hooks = builder.mode(Mode::Execute).build();
    assert!(project.decide(&hooks, "Bash", json!({"command": "rm x"})).runs());
    assert!(seen.lock().unwrap().is_empty() && hooks.plan().is_none());
}

#[test]
fn a_plan_in_memory_saves_as_what_a_plan_file_holds() {
    let (project, elsewhere) = (Project::new().with("f", "a\n"), Project::new());
    let (saved, direct) = (elsewhere.root.join("saved"), elsewhere.root.join("direct"));
    let play = |hooks: DryRunHooks| {
        for command in ["echo b >> f", "printf '\\377' > g", "git push"] {
            assert!(!project.decide(&hooks, "Bash", json!({"command": command})).runs());
        }
        hooks.plan()
    };
    let in_memory = play(project.builder().build()).unwrap();
    in_memory.save(&saved).unwrap();
    assert!(in_memory.save(&saved).is_err(), "an existing file is kept");
    assert!(play(project.builder().plan_file(&direct).build()).is_none());
    assert_eq!(Plan::load(&saved).unwrap().actions, in_memory.actions);
    assert_eq!(Plan::load(&direct).unwrap().digest(), in_memory.digest());
}
