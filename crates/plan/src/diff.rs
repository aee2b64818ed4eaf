//! Line diffs. Only a line feed ends a line, as in git.

use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::Algorithm;

/// Past this, the search settles for a diff that is right but longer than it need be.
const SEARCH_TIME: Duration = Duration::from_millis(500);
const CONTEXT_LINES: usize = 3;

/// Each run of `old` lines that gives way to a run of `new` lines, in order.
pub fn changed_lines(old: &[&str], new: &[&str]) -> Vec<(Range<usize>, Range<usize>)> {
    let deadline = Some(Instant::now() + SEARCH_TIME);
    let mut runs = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    let mut run_start = None;
    // Positions are counted here, because those of an empty side are not kept up to date.
    for op in similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        if op.tag() != similar::DiffTag::Equal {
            run_start.get_or_insert((old_at, new_at));
        } else if let Some((old_start, new_start)) = run_start.take() {
            runs.push((old_start..old_at, new_start..new_at));
        }
        old_at += op.old_range().len();
        new_at += op.new_range().len();
    }
    runs.extend(run_start.map(|(old_start, new_start)| (old_start..old_at, new_start..new_at)));
    runs
}

/// The hunks of a unified diff, without the two header lines. Empty if nothing changed.
///
/// ```
/// assert_eq!(dryrun_plan::diff::hunks("a\nb\n", "a\nc\n"), "@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
/// ```
pub fn hunks(old: &str, new: &str) -> String {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let mut text = String::new();
    let runs = changed_lines(&old, &new);
    for hunk in runs.chunk_by(|(a, _), (b, _)| b.start - a.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let lead = first.0.start.min(CONTEXT_LINES);
        let trail = (old.len() - last.0.end).min(CONTEXT_LINES);
        let old_span = first.0.start - lead..last.0.end + trail;
        let new_span = first.1.start - lead..last.1.end + trail;
        let _ = writeln!(text, "@@ -{} +{} @@", position(&old_span), position(&new_span));
        let mut shown = old_span.start;
        for (removed, added) in hunk {
            push_lines(&mut text, ' ', &old[shown..removed.start]);
            push_lines(&mut text, '-', &old[removed.clone()]);
            push_lines(&mut text, '+', &new[added.clone()]);
            shown = removed.end;
        }
        push_lines(&mut text, ' ', &old[shown..old_span.end]);
    }
    text
}

/// The cell sources of a Jupyter notebook, each under a line that names its cell.
pub fn notebook_sources(notebook: &[u8]) -> Option<String> {
    let notebook = notebook.strip_prefix("\u{feff}".as_bytes()).unwrap_or(notebook);
    let notebook: Value = serde_json::from_slice(notebook).ok()?;
    let mut text = String::new();
    for cell in notebook["cells"].as_array()? {
        let [kind, id] = ["cell_type", "id"].map(|field| cell[field].as_str().unwrap_or_default());
        let _ = writeln!(text, "{}", format!("# %% [{kind}] {id}").trim_end());
        let pieces =
            cell["source"].as_array().map_or(std::slice::from_ref(&cell["source"]), Vec::as_slice);
        text.extend(pieces.iter().filter_map(Value::as_str));
        text.extend((!text.ends_with('\n')).then_some('\n'));
    }
    Some(text)
}

fn position(span: &Range<usize>) -> String {
    match span.len() {
        0 => format!("{},0", span.start),
        1 => format!("{}", span.start + 1),
        lines => format!("{},{lines}", span.start + 1),
    }
}

fn push_lines(text: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        text.push(sign);
        text.push_str(line);
        if !line.ends_with('\n') {
            text.push_str("\n\\ No newline at end of file\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_are_numbered_as_diff_numbers_them() {
        assert_eq!(hunks("", "a"), "@@ -0,0 +1 @@\n+a\n\\ No newline at end of file\n");
        assert_eq!(hunks("a\n", "a\n"), "");
        assert_eq!(
            hunks("a\n1\n2\n3\n4\n5\n6\n7\nb\n", "1\n2\n3\n4\n5\n6\n7\nc\n"),
            "@@ -1,4 +1,3 @@\n-a\n 1\n 2\n 3\n@@ -6,4 +5,4 @@\n 5\n 6\n 7\n-b\n+c\n"
        );
    }
}
