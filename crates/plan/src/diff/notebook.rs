//! Jupyter notebooks, by cell.

use std::fmt::Write;

use serde_json::Value;

use super::{Hunk, changed_lines, hunks};

/// The hunks of each cell that changes, and of the notebook's own fields. `None` if a side is no
/// notebook, or if only the layout of the JSON changes. No bytes stand for no notebook yet.
pub(crate) fn cell_hunks(old: &[u8], new: &[u8]) -> Option<Vec<Hunk>> {
    let split = |bytes: &[u8]| match bytes {
        [] => Some((Vec::new(), String::new())),
        _ => parse(bytes).map(|(cells, rest)| (cells, format!("{rest:#}\n"))),
    };
    let ((old_cells, old_rest), (new_cells, new_rest)) = (split(old)?, split(new)?);
    let keys = [&old_cells, &new_cells].map(|it| Vec::from_iter(it.iter().map(Value::to_string)));
    let [old_keys, new_keys] =
        keys.each_ref().map(|it| Vec::from_iter(it.iter().map(|key| &**key)));
    let mut found = Vec::new();
    for (removed, added) in changed_lines(&old_keys, &new_keys) {
        let mut next = removed.start;
        for at in added {
            let was = (next..removed.end).find(|was| old_cells[*was]["id"] == new_cells[at]["id"]);
            if let Some(was) = was {
                found.extend((next..was).flat_map(|at| of_cell(at, Some(&old_cells[at]), None)));
                next = was + 1;
            }
            found.extend(of_cell(at, was.map(|was| &old_cells[was]), Some(&new_cells[at])));
        }
        found.extend((next..removed.end).flat_map(|at| of_cell(at, Some(&old_cells[at]), None)));
    }
    found.extend(headed(hunks(&old_rest, &new_rest), "the notebook's own fields"));
    (!found.is_empty()).then_some(found)
}

/// The cell sources of a notebook, each under a line that names its cell.
pub fn notebook_sources(notebook: &[u8]) -> Option<String> {
    let mut text = String::new();
    for cell in parse(notebook)?.0 {
        let [kind, id] = ["cell_type", "id"].map(|field| cell[field].as_str().unwrap_or_default());
        let _ = writeln!(text, "{}", format!("# %% [{kind}] {id}").trim_end());
        text.push_str(&source(&cell));
    }
    Some(text)
}

/// The cells, and the rest.
fn parse(notebook: &[u8]) -> Option<(Vec<Value>, Value)> {
    let notebook = notebook.strip_prefix("\u{feff}".as_bytes()).unwrap_or(notebook);
    let mut notebook: Value = serde_json::from_slice(notebook).ok()?;
    let Value::Array(cells) = notebook.as_object_mut()?.shift_remove("cells")? else { return None };
    cells.iter().all(Value::is_object).then_some((cells, notebook))
}

fn of_cell(at: usize, old: Option<&Value>, new: Option<&Value>) -> Vec<Hunk> {
    let kind = new.or(old).and_then(|cell| cell["cell_type"].as_str()).unwrap_or("no type");
    let mut heading = format!("cell {} ({kind})", at + 1);
    match (old, new) {
        (None, _) => heading += ", new",
        (_, None) => heading += ", deleted",
        _ => {}
    }
    if let Some(fields) = new.and_then(Value::as_object) {
        let is_empty = |value: &Value| matches!(&*value.to_string(), "null" | "[]" | "{}");
        let differs = |(name, value): &(&String, &Value)| match old {
            Some(old) => old[name] != **value,
            None => !is_empty(value) && *name != "cell_type",
        };
        for (name, value) in fields.iter().filter(differs) {
            if !matches!(&**name, "source" | "id" | "execution_count") {
                let _ =
                    write!(heading, ", {name} {}", if is_empty(value) { "cleared" } else { "set" });
            }
        }
    }
    let mut found =
        hunks(&old.map(source).unwrap_or_default(), &new.map(source).unwrap_or_default());
    found.extend(found.is_empty().then(|| Hunk::over(0..0, 0..0)));
    headed(found, &heading)
}

fn headed(hunks: Vec<Hunk>, heading: &str) -> Vec<Hunk> {
    hunks.into_iter().map(|hunk| Hunk { heading: heading.to_owned(), ..hunk }).collect()
}

/// Cells seldom end in a line feed, which is not worth a remark in a diff.
fn source(cell: &Value) -> String {
    let pieces =
        cell["source"].as_array().map_or(std::slice::from_ref(&cell["source"]), Vec::as_slice);
    let mut text: String = pieces.iter().filter_map(Value::as_str).collect();
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    text
}
