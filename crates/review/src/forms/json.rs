//! The plan as one JSON object.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::diff::Hunk;
use dryrun_plan::{Action, ActionId, ActionLine, Change, write_line};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Secrets, Sheet};

/// Writes the plan whose file is at `path`, and returns the actions that may give a secret away.
pub fn json(sheet: &Sheet, path: &Path, out: &mut impl Write) -> io::Result<Vec<ActionId>> {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        fields: ActionLine,
        #[serde(skip_serializing_if = "String::is_empty")]
        diff: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        input: Option<&'a Value>,
    }

    let plan = sheet.plan;
    let actions = plan.actions.iter().map(|action| Shown {
        fields: ActionLine::new(action),
        diff: sheet
            .contents
            .of_action(action)
            .iter()
            .flat_map(|it| &it.hunks)
            .chain(&sheet.commit_diffs(action))
            .map(Hunk::to_string)
            .collect(),
        input: if let Change::Tool { input, .. } = &action.change { Some(input) } else { None },
    });
    let actions = Vec::from_iter(actions);
    let is_secret = |(action, shown): &(&Arc<Action>, &Shown)| {
        let has_content = !shown.diff.is_empty() || !action.change.is_file_action();
        (has_content && sheet.may_be_secret(action))
            || sheet.has_secret(&shown.diff)
            || sheet.has_secret(&json!(shown.fields).to_string())
    };
    let secret = plan.actions.iter().zip(&actions).filter(is_secret);
    let secret = Vec::from_iter(secret.map(|(action, _)| action.id));
    let concerns = sheet.concerns().iter().map(|concern| {
        json!({ "topic": concern.topic, "instances": sheet.instances(concern, Secrets::Shown) })
    });
    let shown = json!({
        "path": path.to_string_lossy(),
        "digest": plan.digest(),
        "id": plan.header.id,
        "project": plan.header.project.to_string_lossy(),
        "open": plan.sealed.is_none(),
        "reviewed": sheet.review.is_some(),
        "digest_with_review": sheet.digest(),
        "notes": plan.notes,
        "concerns": Vec::from_iter(concerns),
        "actions": actions,
    });
    write_line(out, &shown).map(|()| secret)
}
