//! Reading TOML so that every fault is found. Serde would stop at the first.
//!
//! A reader that meets a fault notes it and returns `None`, and its caller goes on with the rest.

use std::cell::RefCell;

use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::fault::{Fault, Faults, suggest};

/// Reads `text` with `read`, whose result counts only if nothing was at fault.
pub(crate) fn read<T>(text: &str, read: impl FnOnce(&mut Table) -> T) -> Result<T, Faults> {
    // A string of several lines must not depend on how an editor ends them.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let document = Document { text: &text, faults: RefCell::default() };
    let (top, errors) = DeTable::parse_recoverable(&text);
    for error in &errors {
        let at = error.span().map_or(0, |span| span.start);
        Place { document: &document, at }.note(error.message().into(), None);
    }
    // What the parser guesses at after a syntax error would only give faults that are none.
    let value = errors
        .is_empty()
        .then(|| Table::new(Place { document: &document, at: 0 }, top.get_ref()).read(read));
    let mut faults = document.faults.into_inner();
    faults.sort();
    faults.dedup_by(|later, first| later == first || (value.is_none() && later.line == first.line));
    value.filter(|_| faults.is_empty()).ok_or(Faults(faults))
}

struct Document<'a> {
    text: &'a str,
    faults: RefCell<Vec<Fault>>,
}

/// Where a fault can be noted.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    document: &'a Document<'a>,
    at: usize,
}

impl Place<'_> {
    pub fn fault(self, why: impl Into<String>) {
        self.note(why.into(), None);
    }

    pub fn fault_with(self, why: impl Into<String>, suggestion: impl Into<String>) {
        self.note(why.into(), Some(suggestion.into()));
    }

    fn note(self, why: String, suggestion: Option<String>) {
        let text = self.document.text;
        let before = &text[..text.floor_char_boundary(self.at)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        self.document.faults.borrow_mut().push(Fault { line, column, why, suggestion });
    }
}

/// A table whose keys are asked for by name. Those that nobody asks for are faults.
pub(crate) struct Table<'a> {
    pub place: Place<'a>,
    entries: &'a DeTable<'a>,
    asked: Vec<&'static str>,
}

impl<'a> Table<'a> {
    fn new(place: Place<'a>, entries: &'a DeTable<'a>) -> Self {
        Self { place, entries, asked: Vec::new() }
    }

    pub fn get(&mut self, key: &'static str) -> Option<Item<'a>> {
        if !self.asked.contains(&key) {
            self.asked.push(key);
        }
        self.entries.get_key_value(key).map(|(key, value)| Item::new(self.place, key, value))
    }

    pub fn require(&mut self, key: &'static str) -> Option<Item<'a>> {
        let item = self.get(key);
        // A misspelt key gets its own fault, with this one as the suggestion.
        let is_misspelt = |other: &str| strsim::damerau_levenshtein(&other.to_lowercase(), key) < 2;
        if item.is_none() && !self.entries.keys().any(|other| is_misspelt(other.get_ref())) {
            self.place.fault(format!("`{key}` is missing here"));
        }
        item
    }

    fn read<T>(mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let value = read(&mut self);
        for (key, value) in self.entries {
            let Item { key, place, .. } = Item::new(self.place, key, value);
            if !self.asked.contains(&key) {
                let suggestion = suggest(key, self.asked.iter().copied());
                place.fault_with(format!("`{key}` has no meaning here"), suggestion);
            }
        }
        value
    }
}

/// A value, with the key that it stands under.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    pub key: &'a str,
    pub place: Place<'a>,
    pub value: &'a DeValue<'a>,
}

impl<'a> Item<'a> {
    fn new(
        table: Place<'a>,
        key: &'a Spanned<impl AsRef<str>>,
        value: &'a Spanned<DeValue<'a>>,
    ) -> Self {
        let place = Place { at: key.span().start, ..table };
        Self { key: key.get_ref().as_ref(), place, value: value.get_ref() }
    }

    /// Notes that this is not `wanted`.
    pub fn wrong<T>(self, wanted: &str) -> Option<T> {
        let found = match self.value {
            DeValue::String(_) => "a string".into(),
            DeValue::Boolean(truth) => truth.to_string(),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Datetime(_) => "a date".into(),
            DeValue::Array(_) => "a list".into(),
            DeValue::Table(_) => "a table".into(),
        };
        self.place.fault(format!("`{}` takes {wanted}, not {found}", self.key));
        None
    }

    /// A string, exactly as it is.
    pub fn text(self) -> Option<&'a str> {
        self.value.as_str().or_else(|| self.wrong("a string"))
    }

    /// A string that holds something, without the space around it.
    pub fn words(self) -> Option<&'a str> {
        let why = match self.text()?.trim() {
            "" => "is empty",
            text if text.contains('\0') => "holds a NUL character",
            text => return Some(text),
        };
        self.place.fault(format!("`{}` {why}", self.key));
        None
    }

    /// What the one of these words that it is stands for.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let word = self.words()?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        if chosen.is_none() {
            let suggestion = suggest(word, choices.iter().map(|(name, _)| *name));
            self.place.fault_with(format!("`{}` cannot be `{word}`", self.key), suggestion);
        }
        chosen.map(|(_, meaning)| *meaning)
    }

    pub fn flag(self) -> Option<bool> {
        self.value.as_bool().or_else(|| self.wrong("true or false"))
    }

    pub fn small_number(self) -> Option<u8> {
        let number = self.value.as_integer();
        let number = number.and_then(|it| u8::from_str_radix(it.as_str(), it.radix()).ok());
        number.or_else(|| self.wrong("a whole number from 0 to 255"))
    }

    /// The items of a list. Anything else is a list of one.
    pub fn each(self) -> Vec<Self> {
        let Some(items) = self.value.as_array() else { return vec![self] };
        let item = |it: &'a Spanned<DeValue<'a>>| {
            let place = Place { at: it.span().start, ..self.place };
            Self { place, value: it.get_ref(), ..self }
        };
        items.iter().map(item).collect()
    }

    /// A table with known keys.
    pub fn table<T>(self, read: impl FnOnce(&mut Table<'a>) -> T) -> Option<T> {
        let entries = self.value.as_table().or_else(|| self.wrong("a table"))?;
        Some(Table::new(self.place, entries).read(read))
    }

    /// A table whose keys are the user's own.
    pub fn entries(self) -> Vec<Self> {
        let entries = self.value.as_table().or_else(|| self.wrong("a table"));
        entries.into_iter().flatten().map(|(key, it)| Self::new(self.place, key, it)).collect()
    }

    /// The same value in JSON. A table keeps the order in which it was written.
    pub fn json(self) -> Option<Json> {
        match self.value {
            DeValue::String(text) => Some(text.as_ref().into()),
            DeValue::Boolean(truth) => Some((*truth).into()),
            DeValue::Datetime(time) => Some(time.to_string().into()),
            DeValue::Integer(it) => {
                i64::from_str_radix(it.as_str(), it.radix()).ok().map(Into::into)
            }
            DeValue::Float(it) => it.as_str().parse::<f64>().ok().map(Into::into),
            DeValue::Array(_) => Some(self.each().into_iter().filter_map(Self::json).collect()),
            DeValue::Table(_) => {
                let mut entries = self.entries();
                entries.sort_by_key(|entry| entry.place.at);
                Some(entries.into_iter().filter_map(|it| Some((it.key, it.json()?))).collect())
            }
        }
        .or_else(|| self.wrong("a number that fits in 64 bits"))
    }
}
