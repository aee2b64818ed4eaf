//! Claude Code's string replacement.

use serde::Deserialize;

/// One replacement, as Edit and each step of MultiEdit give it.
#[derive(Deserialize)]
pub(super) struct Replacement<'a> {
    pub old_string: &'a str,
    pub new_string: &'a str,
    #[serde(default)]
    pub replace_all: Option<bool>,
}

impl Replacement<'_> {
    /// The text afterwards, or why the client would refuse. `text` is `None` for a missing file.
    pub fn apply(&self, text: Option<&str>) -> Result<String, String> {
        let (old, new) = (self.old_string, self.new_string);
        let text = match text {
            _ if old == new => return Err("old_string and new_string are the same".into()),
            None if !old.is_empty() => return Err("the file does not exist".into()),
            text => text.unwrap_or_default(),
        };
        if old.is_empty() {
            return if text.trim().is_empty() {
                Ok(new.into())
            } else {
                Err("old_string is empty, but the file is not".into())
            };
        }

        let found =
            find(text, old).ok_or("old_string is not in the file as the held changes leave it")?;
        let places = text.matches(found).count();
        if places > 1 && self.replace_all != Some(true) {
            return Err(format!(
                "old_string is in the file {places} times; give more of the text around it, or set replace_all"
            ));
        }
        let new = if found == old { new.into() } else { curl_like(found, new) };
        if places.saturating_mul(new.len()) as u64 > dryrun_plan::MAX_CONTENT_BYTES {
            return Err("the result would be larger than 64 MiB".into());
        }
        // Deleting a piece takes the line feed after it too.
        let with_line_feed = format!("{found}\n");
        let takes_line_feed =
            new.is_empty() && !found.ends_with('\n') && text.contains(&with_line_feed);
        Ok(text.replace(if takes_line_feed { &with_line_feed } else { found }, &new))
    }
}

/// The first piece of `text` that is `wanted`, or failing that, that is but for its quotes.
fn find<'t>(text: &'t str, wanted: &str) -> Option<&'t str> {
    if let Some(start) = text.find(wanted) {
        return Some(&text[start..start + wanted.len()]);
    }
    let straight = |text: &str| text.replace(['‘', '’'], "'").replace(['“', '”'], "\"");
    let straight_text = straight(text);
    let skipped = straight_text[..straight_text.find(&straight(wanted))?].chars().count();
    let mut starts = text.char_indices().map(|(start, _)| start).chain([text.len()]);
    let start = starts.nth(skipped)?;
    Some(&text[start..starts.nth(wanted.chars().count() - 1)?])
}

/// Curls the kinds of quote in `new` that are curly in `model`.
fn curl_like(model: &str, new: &str) -> String {
    let (singles, doubles) = (model.contains(['‘', '’']), model.contains(['“', '”']));
    let previous = [' '].into_iter().chain(new.chars());
    let curl = |(c, before): (char, char)| match (c, " \t\n\r([{—–".contains(before)) {
        ('\'', true) if singles => '‘',
        ('\'', false) if singles => '’',
        ('"', true) if doubles => '“',
        ('"', false) if doubles => '”',
        _ => c,
    };
    new.chars().zip(previous).map(curl).collect()
}
