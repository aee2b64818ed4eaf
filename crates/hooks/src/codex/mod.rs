//! Codex: its tools, and exactly what `apply_patch` writes.

mod app_server;
mod patch;
mod update;

use std::collections::HashSet;
use std::path::PathBuf;

use dryrun_plan::text::count;
use dryrun_plan::{Draft, Target};
use dryrun_shell::{Declared, judge};

use crate::call::Call;
use crate::intent::{FileTool, Impossible, Intent};
use crate::preview::{Preview, short_path};
pub use app_server::list_codex_hooks;
use patch::{Edit, Patch};

pub(crate) fn intent(call: &Call) -> Intent<'_> {
    match (call.tool.as_str(), call.text("command")) {
        ("apply_patch", Some(text)) => file_intent(Patch::parse(text)),
        ("Bash", Some(command)) => match Patch::in_heredoc(command) {
            Some(patch) => file_intent(patch),
            None if starts_a_pager(command) => Intent::Malformed(
                "what is typed into a pager can run commands unseen; use `cat`, `sed -n` or `--help`".into(),
            ),
            None => Intent::Shell { command, description: None },
        },
        ("apply_patch" | "Bash", None) => Intent::Malformed("missing field `command`".into()),
        ("view_image", _) => Intent::Read { path: call.text("path") },
        (
            "web_search"
            | "tool_search"
            | "list_mcp_resources"
            | "list_mcp_resource_templates"
            | "read_mcp_resource",
            _,
        ) => Intent::Read { path: None },
        // The calls that a subagent or a piece of code makes are hooked one by one.
        (
            "update_plan"
            | "request_user_input"
            | "request_user_input_async"
            | "send_message_to_user_async"
            | "sleep"
            | "exec"
            | "wait"
            | "spawn_agent"
            | "wait_agent"
            | "list_agents"
            | "list_agent_models"
            | "interrupt_agent"
            | "close_agent"
            | "followup_task"
            | "send_message",
            _,
        ) => Intent::Converse,
        _ => Intent::UNKNOWN,
    }
}

/// Codex can type into a running command, and shows the hook neither that nor whether it has a terminal.
fn starts_a_pager(command: &str) -> bool {
    let mut pagers = Declared::default();
    let named =
        ["less", "more", "man", "bat", "batcat"].into_iter().filter(|it| command.contains(it));
    named.filter(|pager| pagers.add_write(pager).is_ok()).count() > 0
        && judge(command, &pagers) != judge(command, &Declared::default())
}

fn file_intent(patch: Result<Patch<'_>, String>) -> Intent<'_> {
    patch.map_or_else(Intent::Malformed, |patch| Intent::File(Box::new(patch)))
}

impl FileTool for Patch<'_> {
    fn work_out(&self, draft: &mut Draft, call: &Call) -> Result<Preview, Impossible> {
        let (mut preview, mut seen) = (self.outline(call), HashSet::new());
        // Codex itself would delete a file that is moved onto its own name.
        if let Some(twice) = self.paths(call).into_iter().find(|path| !seen.insert(path.clone())) {
            return Err(Impossible::Refused(format!(
                "the patch names {} twice",
                short_path(&twice)
            )));
        }
        for (name, edit) in &self.files {
            let path = call.absolute(self.folder, name)?;
            let refuse = |why: String| Impossible::Refused(format!("{}: {why}", short_path(&path)));
            let staged = draft.staged();
            let (own, behind) = (staged.resolve(&path)?, staged.resolve_fully(&path)?);
            staged.planned(&behind)?;
            let exists = staged.file_type(&behind)?.is_some();
            let old = || match String::from_utf8(staged.read(&behind)?) {
                Ok(text) => Ok(text),
                Err(_) => Err(refuse("it is not UTF-8".into())),
            };
            let (old, new, to) = match edit {
                Edit::Add(lines) => (
                    exists.then(|| old().unwrap_or_default()),
                    lines.iter().flat_map(|it| [it, "\n"]).collect(),
                    Some(behind.clone()),
                ),
                _ if !exists => return Err(refuse("the file does not exist".into())),
                Edit::Delete => (Some(old()?), String::new(), None),
                Edit::Update { chunks, move_to } => {
                    let (old, moved) =
                        (old()?, move_to.map(|to| call.absolute(self.folder, to)).transpose()?);
                    let new = update::apply(&old, chunks).map_err(refuse)?;
                    (
                        Some(old),
                        new,
                        Some(moved.map_or(Ok(behind.clone()), |to| staged.resolve_fully(&to))?),
                    )
                }
            };
            let name = Target::new(staged.root(), to.as_ref().unwrap_or(&own)).to_string();
            let is_moved = to.as_ref() != Some(&behind);
            if let Some(to) = &to {
                // So that the old file goes only once the new one has come.
                to.ne(&behind).then(|| draft.read_source(&behind)).transpose()?;
                draft.write(to, new.as_bytes())?;
            }
            if is_moved {
                draft.delete(&own)?;
            }
            preview = preview.with_diff(name, old, new);
        }
        Ok(preview)
    }

    fn paths(&self, call: &Call) -> Vec<PathBuf> {
        let names = self.files.iter().flat_map(|(name, edit)| match edit {
            Edit::Update { move_to, .. } => [Some(*name), *move_to],
            _ => [Some(*name), None],
        });
        names.flatten().flat_map(|name| call.absolute(self.folder, name)).collect()
    }

    fn outline(&self, call: &Call) -> Preview {
        let describe = |(name, edit): &(&str, Edit)| {
            let shown = |name| {
                call.absolute(self.folder, name).map(|path| short_path(&path)).unwrap_or_default()
            };
            match edit {
                Edit::Add(lines) => {
                    format!("write {} ({})", shown(name), count(lines.len(), "line"))
                }
                Edit::Delete => format!("delete {}", shown(name)),
                Edit::Update { move_to: Some(to), .. } => {
                    format!("move {} to {}", shown(name), shown(to))
                }
                Edit::Update { .. } => format!("edit {}", shown(name)),
            }
        };
        let mut parts: Vec<_> = self.files.iter().take(3).map(describe).collect();
        parts.extend(
            self.files
                .get(3..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("and change {}", count(rest.len(), "more file"))),
        );
        Preview::new(&format!("Would {}", parts.join(", "))).with_targets(self.paths(call))
    }
}
