//! For a comment on a pull request. Whatever came from an agent stands in code.

use dryrun_plan::text::{Visible, count, shorten};

use super::{escape, first_few, text};
use crate::item::{Body, Item};
use crate::secrets::Secrets;
use crate::sheet::Sheet;

/// A comment on GitHub holds 65,536 characters.
pub const MAX_COMMENT_BYTES: usize = 64_000;

/// Room for the words that say what did not fit.
const RESERVED_BYTES: usize = 600;
const NAMED_NOTES: usize = 10;
const MAX_WORDS_CHARS: usize = 300;

/// The plan in at most [`MAX_COMMENT_BYTES`]. It says what did not fit.
pub fn markdown(sheet: &Sheet, secrets: Secrets) -> String {
    let mut out = format!("### Plan {}: {}\n", code(&sheet.plan.header.id), sheet.net.counts());
    let mut looks = String::new();
    for concern in sheet.concerns() {
        let (first, more) = first_few(&sheet.instances(concern, secrets));
        let named = Vec::from_iter(first.iter().map(|it| code(it)).chain(more)).join(", ");
        looks += &format!("- **{}:** {named}\n", concern.topic.headline());
    }
    looks.extend(
        sheet
            .notes(secrets)
            .iter()
            .take(NAMED_NOTES)
            .map(|it| format!("- **Note:** {}\n", code(it))),
    );
    let mut room = Room { bytes: MAX_COMMENT_BYTES - RESERVED_BYTES - out.len(), refused: 0 };
    if !looks.is_empty() {
        out += "\n#### Deserves a look\n\n";
        out.extend(looks.split_inclusive('\n').filter_map(|line| room.take(line.to_owned())));
    }

    // Commands get room first, then the lines of files, and then their diffs.
    let rows = sheet.short_rows();
    let (commands, files): (Vec<_>, Vec<_>) =
        (0..rows.len()).partition(|at| sheet.net.entries[rows[*at].entry].path().is_none());
    let (mut lines, mut diffs) = (vec![None; rows.len()], Vec::new());
    for at in commands.into_iter().chain(files) {
        let mut item = sheet.item(&rows[at], secrets);
        if let Some(commits) = &mut item.commits {
            cut_to(commits, room.bytes / 2);
        }
        lines[at] = room.take(list_item(&item));
        if lines[at].is_some() && matches!(item.body, Body::Hunks(_)) && !item.is_body_optional {
            diffs.push(Some(diff(&item)).filter(|diff| diff.len() <= room.bytes));
        }
    }
    let (missing_rows, all_diffs) = (room.refused, diffs.len());
    let diffs = Vec::from_iter(diffs.into_iter().filter_map(|diff| room.take(diff?)));
    if !rows.is_empty() {
        out += "\n#### Changes\n\n";
    }
    out.extend(lines.into_iter().flatten());
    let missing = [(missing_rows, "change"), (all_diffs - diffs.len(), "diff")];
    out.extend(diffs);
    for (number, noun) in missing.into_iter().filter(|(number, _)| *number > 0) {
        out += &format!(
            "\n**Not shown for lack of room: {}.** `dryrun show` has all.\n",
            count(number, noun)
        );
    }
    out + &format!("\n{}\n", sheet.footer())
}

struct Room {
    bytes: usize,
    refused: usize,
}

impl Room {
    fn take(&mut self, text: String) -> Option<String> {
        let rest = self.bytes.checked_sub(text.len());
        self.refused += usize::from(rest.is_none());
        self.bytes = rest?;
        Some(text)
    }
}

/// Keeps the first lines of `text` that fit into `bytes`, and says how many do not.
fn cut_to(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        let end = text[..text.floor_char_boundary(bytes)].rfind('\n').unwrap_or(0);
        let rest = count(text[end..].trim_start().lines().count(), "more line");
        text.replace_range(end.., &format!("\n… and {rest}, which `dryrun show` has"));
    }
}

fn list_item(item: &Item) -> String {
    let mut line = format!("- **{}** {} ({})", item.verb().0, code(&item.subject), item.ids);
    let parts = [("", &item.remarks), ("⚠ ", &item.warnings), ("why: ", &item.reasons)];
    for (label, words) in parts.into_iter().filter(|(_, words)| !words.is_empty()) {
        line += &format!(" · {label}{}", code(&words.join(", ")));
    }
    line.extend(item.standing.as_ref().map(|standing| format!(" · _{standing}_")));
    let body = if let Body::Text(text) = &item.body { Some(text) } else { None };
    if let Some(text) = item.commits.as_ref().or(body) {
        let block = fenced("text", &Visible::block(text).to_string());
        line.extend(block.lines().map(|it| format!("\n  {it}")));
    }
    line + "\n"
}

fn diff(item: &Item) -> String {
    let lines =
        text::body(&item.body, None).into_iter().flat_map(|paragraph| paragraph.lines(None));
    let block = fenced("diff", &String::from_iter(lines.map(|line| format!("{line}\n"))));
    format!(
        "\n<details><summary><code>{}</code></summary>\n\n{block}\n\n</details>\n",
        escape(&item.subject)
    )
}

/// A code span, inside which nothing is a link, a tag, a mention or the end of the span.
fn code(text: &str) -> String {
    let text = Visible::line(&shorten(text, MAX_WORDS_CHARS)).to_string();
    let fence = fence(&text, 1);
    let space = if text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) {
        " "
    } else {
        ""
    };
    format!("{fence}{space}{text}{space}{fence}")
}

fn fenced(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
