//! Claude Code's NotebookEdit.

use dryrun_plan::text::shorten;
use serde::Deserialize;
use serde_json::{Value, json};

use super::javascript_json;

#[derive(Deserialize)]
pub(super) struct CellEdit<'a> {
    pub notebook_path: &'a str,
    new_source: &'a str,
    cell_id: Option<&'a str>,
    cell_type: Option<CellType>,
    edit_mode: Option<EditMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CellType {
    Code,
    Markdown,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EditMode {
    #[default]
    Replace,
    Insert,
    Delete,
}

impl CellEdit<'_> {
    /// The notebook's text afterwards, or why the client would refuse.
    pub fn apply(&self, text: &str) -> Result<String, String> {
        let mut notebook: Value = serde_json::from_str(text)
            .map_err(|why| format!("the notebook is not valid JSON: {why}"))?;
        let version =
            ["nbformat", "nbformat_minor"].map(|field| notebook[field].as_u64().unwrap_or(0));
        let cells = notebook.get_mut("cells").and_then(Value::as_array_mut);
        let cells = cells
            .filter(|cells| cells.iter().all(Value::is_object))
            .ok_or("the notebook has no list of cells")?;
        let named = self.cell().map(|id| position(cells, id)).transpose()?;
        match (self.edit_mode.unwrap_or_default(), named) {
            (EditMode::Insert, _) => {
                cells.insert(named.map_or(0, |at| at + 1), self.new_cell(version >= [4, 5])?);
            }
            (_, None) => return Err("cell_id is needed, except to insert".into()),
            (EditMode::Delete, Some(at)) => _ = cells.remove(at),
            (EditMode::Replace, Some(at)) => self.replace(&mut cells[at])?,
        }
        Ok(javascript_json::stringify(&notebook) + if text.ends_with('\n') { "\n" } else { "" })
    }

    /// The part of a summary between "Would" and the path.
    pub fn describe(&self) -> String {
        let cell = self.cell().map(|id| format!("cell {}", shorten(id, 60)));
        let kind = self.cell_type.map(|kind| format!("{} ", kind.name())).unwrap_or_default();
        match (self.edit_mode.unwrap_or_default(), cell) {
            (EditMode::Insert, Some(cell)) => format!("insert a {kind}cell after {cell} of"),
            (EditMode::Insert, None) => format!("insert a {kind}cell at the top of"),
            (EditMode::Replace, cell) => {
                format!("replace {} of", cell.as_deref().unwrap_or("a cell"))
            }
            (EditMode::Delete, cell) => {
                format!("delete {} of", cell.as_deref().unwrap_or("a cell"))
            }
        }
    }

    fn cell(&self) -> Option<&str> {
        self.cell_id.filter(|id| !id.is_empty())
    }

    fn new_cell(&self, has_ids: bool) -> Result<Value, &'static str> {
        let kind = self.cell_type.ok_or("cell_type is needed to insert a cell")?;
        let mut cell = json!({ "cell_type": kind.name() });
        if has_ids {
            cell["id"] = format!("{:08x}", fastrand::u32(..)).into();
        }
        cell["source"] = self.new_source.into();
        cell["metadata"] = json!({});
        reset_outputs(&mut cell);
        Ok(cell)
    }

    fn replace(&self, cell: &mut Value) -> Result<(), &'static str> {
        let new_kind = self.cell_type.filter(|kind| cell["cell_type"] != kind.name());
        let fields = cell.as_object_mut().ok_or("the cell is not an object")?;
        fields.insert("source".into(), self.new_source.into());
        if let Some(kind) = new_kind {
            fields.insert("cell_type".into(), kind.name().into());
            if kind == CellType::Markdown {
                fields.retain(|field, _| field != "outputs" && field != "execution_count");
            } else if fields.shift_remove("attachments").is_some_and(|found| found != json!({})) {
                return Err("the cell has attachments, which a code cell cannot hold");
            }
        }
        reset_outputs(cell);
        Ok(())
    }
}

impl CellType {
    fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Markdown => "markdown",
        }
    }
}

fn reset_outputs(cell: &mut Value) {
    if cell["cell_type"] == "code" {
        cell["execution_count"] = Value::Null;
        cell["outputs"] = json!([]);
    }
}

/// Finds a cell by its id or, failing that, as `cell-N`.
fn position(cells: &[Value], id: &str) -> Result<usize, String> {
    let by_number = || {
        let digits = id.strip_prefix("cell-").filter(|n| n.bytes().all(|b| b.is_ascii_digit()))?;
        digits.parse().ok().filter(|at| *at < cells.len())
    };
    let found = cells.iter().position(|cell| cell["id"] == id).or_else(by_number);
    found.ok_or_else(|| format!("the notebook has no cell \"{}\"", shorten(id, 60)))
}
