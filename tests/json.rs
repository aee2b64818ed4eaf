//! `--json`: standard output is one value, whatever a command prints.

use serde_json::{Value, json};

use crate::scratch::Scratch;

#[track_caller]
fn json_of(scratch: &Scratch, arguments: &str, code: i32) -> Value {
    serde_json::from_str(&scratch.run(&format!("{arguments} --json")).exits(code).stdout).unwrap()
}

#[test]
fn a_whole_job() {
    let scratch = Scratch::new();
    assert_eq!(json_of(&scratch, "plans", 0), json!([]));
    scratch.write("a", "one");
    scratch.bash("echo printed; perl -e 'system 1' || true");
    scratch.write("stale", "ours");
    scratch.write("rejected", "");

    let status = json_of(&scratch, "status", 0);
    assert_eq!([&status["dry_run"], &status["open_plans"]], [&json!(true), &json!(1)]);
    assert_eq!(status["hooks"]["claude"], json!([]));
    let listed = &json_of(&scratch, "plans", 0)[0];
    assert_eq!([&listed["id"], &listed["state"]], [&json!(scratch.plan_id()), &json!("open")]);

    let standings = |review: Value| -> Value {
        review["changes"].as_array().unwrap().iter().map(|it| it["standing"].clone()).collect()
    };
    assert_eq!(standings(json_of(&scratch, "review", 0)), json!(vec!["undecided"; 4]));
    let review = json_of(&scratch, "review --reject 4 --accept-rest", 0);
    let digest = review["digest"].as_str().unwrap().to_owned();
    assert_eq!(standings(review), json!(["accepted", "accepted", "accepted", "rejected"]));

    scratch.put("stale", "theirs");
    let other = "0".repeat(64);
    assert_eq!(json_of(&scratch, &format!("apply --yes --expect {other}"), 1)["code"], "changed");
    let applied = json_of(&scratch, &format!("apply --yes --expect {digest}"), 3);
    assert_eq!(
        [&applied["done"], &applied["results"]],
        [&json!([1, 2]), &json!({"2": "printed\n"})]
    );
    assert_eq!([&applied["complete"], &applied["skipped"][0]["id"]], [&json!(false), &json!(3)]);
    let undone = json_of(&scratch, "undo --yes", 3);
    assert_eq!([&undone["done"], &undone["not_undone"]], [&json!([1]), &json!([2])]);
}
