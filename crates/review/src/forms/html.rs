//! One page that needs nothing else. It has no script, and its policy allows none.

use std::io::{self, Write};

use dryrun_plan::diff::{Hunk, Sign};
use dryrun_plan::text::Visible;

use super::{escape, first_few};
use crate::item::{Body, Item};
use crate::line::{Line, Span, Tone};
use crate::secrets::Secrets;
use crate::sheet::Sheet;
use crate::syntax::Token;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#;

const THEMES: &str = r#"<fieldset aria-label="Theme">
<label><input type="radio" name="theme" checked>Auto</label>
<label><input type="radio" name="theme" id="light">Light</label>
<label><input type="radio" name="theme" id="dark">Dark</label>
</fieldset>"#;

/// Writes the plan with a list of its changes and side-by-side diffs.
pub fn html(sheet: &Sheet, secrets: Secrets, out: &mut impl Write) -> io::Result<()> {
    let (title, style) = (escape(&sheet.title()), include_str!("page.css"));
    writeln!(out, "{HEAD}\n<title>{title}</title>\n<style>\n{style}</style>")?;
    writeln!(out, "<header><h1>{title}</h1>{THEMES}<p>{}</p></header>\n<main>", sheet.footer())?;
    concerns(sheet, secrets, out)?;
    let (mut list, mut last_reasons) = (String::new(), Vec::new());
    for (number, row) in sheet.short_rows().iter().enumerate() {
        let item = sheet.item(row, secrets);
        let mark = if item.warnings.is_empty() { "" } else { r#"<b class="warning">!</b>"# };
        list += &format!(
            "<li><a href=\"#c{number}\">{}<code>{}</code>{mark}</a>\n",
            verb(&item),
            escape(&item.subject)
        );
        if item.reasons != last_reasons {
            for reason in &item.reasons {
                writeln!(out, "<q>{}</q>", escape(reason))?;
            }
        }
        section(number, &item, out)?;
        last_reasons = item.reasons;
    }
    writeln!(out, "</main>\n<nav aria-label=\"Changes\"><ol>\n{list}</ol></nav>\n</html>")
}

fn concerns(sheet: &Sheet, secrets: Secrets, out: &mut impl Write) -> io::Result<()> {
    let code = |text: &String| format!("<code>{}</code>", escape(text));
    let mut items = String::new();
    for concern in sheet.concerns() {
        let (first, more) = first_few(&sheet.instances(concern, secrets));
        let named = Vec::from_iter(first.iter().map(code).chain(more)).join(" ");
        items += &format!("<li><b>{}</b> {named}\n", concern.topic.headline());
    }
    items.extend(sheet.notes(secrets).iter().map(|it| format!("<li><b>Note</b> {}\n", code(it))));
    if !items.is_empty() {
        writeln!(out, "<aside><h2>Deserves a look</h2><ul>\n{items}</ul></aside>")?;
    }
    Ok(())
}

fn section(number: usize, item: &Item, out: &mut impl Write) -> io::Result<()> {
    let mut heading =
        format!("<i>{}</i>{}<code>{}</code>", item.ids, verb(item), escape(&item.subject));
    let standing = Vec::from_iter(item.standing.clone());
    for (class, words) in
        [("remark", &item.remarks), ("warning", &item.warnings), ("standing", &standing)]
    {
        heading.extend(
            words.iter().map(|it| format!(r#"<small class="{class}">{}</small>"#, escape(it))),
        );
    }
    write!(out, r#"<section id="c{number}">"#)?;
    let open = if item.is_body_optional { "" } else { " open" };
    let block =
        |text: &String| format!("<pre>\n{}</pre>", escape(&Visible::block(text).to_string()));
    let commits = item.commits.as_ref().map(block).unwrap_or_default();
    match &item.body {
        Body::None => write!(out, "<h3>{heading}</h3>{commits}")?,
        Body::Text(text) => write!(out, "<h3>{heading}</h3>{}", block(text))?,
        Body::Hunks(hunks) => {
            // With nothing on one side, the other gets the whole width.
            let has = |sign| hunks.iter().flat_map(|hunk| &hunk.lines).any(|line| line.0 != sign);
            let sides = [has(Sign::Added), has(Sign::Removed)];
            let sides = if sides == [false; 2] { [true; 2] } else { sides };
            let columns =
                r#"<col class="number"><col>"#.repeat(sides.iter().filter(|it| **it).count());
            writeln!(
                out,
                "<details{open}><summary><h3>{heading}</h3></summary>{commits}<table>{columns}"
            )?;
            hunks.iter().try_for_each(|hunk| table_rows(hunk, item, sides, out))?;
            write!(out, "</table></details>")?;
        }
    }
    if !item.files.is_empty() {
        let names = block(&item.files.join("\n"));
        write!(out, r#"<details class="files"><summary>Their names</summary>{names}</details>"#)?;
    }
    writeln!(out, "</section>")
}

/// `sides` says whether the old and the new side are shown.
fn table_rows(hunk: &Hunk, item: &Item, sides: [bool; 2], out: &mut impl Write) -> io::Result<()> {
    let title = escape(&Visible::line(&hunk.title()).to_string());
    let columns = 2 * sides.iter().filter(|it| **it).count();
    writeln!(out, r#"<tr><th colspan="{columns}">{title}"#)?;
    let mut numbers = [hunk.old.start, hunk.new.start];
    for run in
        Line::of_hunk(hunk, item.language).chunk_by(|a, b| a.0 != Sign::Same && b.0 != Sign::Same)
    {
        let halves = [Sign::Added, Sign::Removed]
            .map(|other| Vec::from_iter(run.iter().filter(|it| it.0 != other)));
        for at in 0..halves[0].len().max(halves[1].len()) {
            write!(out, "<tr>")?;
            for side in (0..2).filter(|side| sides[*side]) {
                let Some((sign, line)) = halves[side].get(at) else {
                    write!(out, r#"<td class="none"><td class="none">"#)?;
                    continue;
                };
                numbers[side] = numbers[side].saturating_add(1);
                let class = class(Tone::of_sign(*sign).0);
                write!(
                    out,
                    r#"<td class="{class}">{}<td class="{class} text">{}"#,
                    numbers[side],
                    marked(line)
                )?;
            }
        }
    }
    Ok(())
}

fn marked(line: &Line) -> String {
    let spans = line.0.iter().map(|span| match (span.tone, coloured(span)) {
        (Tone::AddedWord, text) => format!("<ins>{text}</ins>"),
        (Tone::RemovedWord, text) => format!("<del>{text}</del>"),
        (Tone::Faint, text) => format!("<i>{text}</i>"),
        (_, text) => text,
    });
    spans.collect()
}

fn coloured(Span { token, text, .. }: &Span) -> String {
    let class = match token {
        None => return escape(text),
        Some(Token::Comment) => "comment",
        Some(Token::Text) => "string",
        Some(Token::Number) => "figure",
        Some(Token::Keyword) => "keyword",
    };
    format!(r#"<span class="{class}">{}</span>"#, escape(text))
}

fn verb(item: &Item) -> String {
    let (verb, tone) = item.verb();
    format!(r#"<span class="verb {}">{verb}</span>"#, class(tone))
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Added => "added",
        Tone::Removed => "removed",
        Tone::Warning => "changed",
        Tone::Place => "other",
        _ => "same",
    }
}
