//! What an agent is yet to be told about its plans: a reviewer's comments, and what became of them.
//!
//! Each plan has a file of items, and each conversation one that lists its plans.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::fingerprint::Hash;
use crate::format::write_line;
use crate::record::{append_or_nothing, lock};
use crate::state::plain_name;

/// Of this many of its latest plans a conversation hears.
const FOLLOWED: usize = 16;

/// One project's news.
#[derive(Clone, Debug)]
pub struct News(pub(crate) PathBuf);

/// One thing to tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    /// A reviewer's words.
    Comment(Comment),
    /// All that a review rejects. It takes the place of an earlier such list.
    Rejected(Vec<String>),
    /// What has happened, in sentences.
    Report(String),
}

/// A reviewer's words on a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// The file or the command.
    pub subject: String,
    /// The hunk that it is about, as a diff.
    pub hunk: Option<String>,
    /// The words.
    pub text: String,
}

impl News {
    /// Has `conversation` hear of the plan `id` from now on.
    pub fn follow(&self, conversation: &str, id: &str) -> io::Result<()> {
        drop(lock::create(&self.items(id))?);
        let mut plans = self.plans_of(conversation);
        plans.retain(|it| it != id);
        plans.push(id.into());
        let list = plans[plans.len().saturating_sub(FOLLOWED)..].join("\n");
        let file = lock::create(&self.list(conversation))?;
        file.write_all_at(list.as_bytes(), 0).and_then(|()| file.set_len(list.len() as u64))
    }

    /// Has whoever hears of the plan `old` hear of `new` too.
    pub fn share(&self, old: &str, new: &str) {
        let _ = fs::hard_link(self.items(old), self.items(new));
    }

    /// The plans that `conversation` has worked in, the latest last.
    pub fn plans_of(&self, conversation: &str) -> Vec<String> {
        let list = fs::read_to_string(self.list(conversation)).unwrap_or_default();
        list.lines().map(Into::into).collect()
    }

    /// Whether anybody hears of the plan `id`.
    pub fn is_followed(&self, id: &str) -> bool {
        self.items(id).exists()
    }

    /// Adds an item on the plan `id`.
    pub fn post(&self, id: &str, item: &Item) -> io::Result<()> {
        let (file, mut line) = (lock::create(&self.items(id))?, Vec::new());
        write_line(&mut line, item)?;
        append_or_nothing(&file, file.metadata()?.len(), &line)
    }

    /// The comments on the plan `id` that no agent has had yet.
    pub fn comments(&self, id: &str) -> Vec<Comment> {
        let items = File::open(self.items(id)).and_then(|it| read(&it)).unwrap_or_default();
        let comment = |item| if let Item::Comment(it) = item { Some(it) } else { None };
        items.into_iter().filter_map(comment).collect()
    }

    /// Takes what `conversation` has not been told.
    pub fn take(&self, conversation: &str) -> io::Result<Vec<Item>> {
        let mut items = Vec::new();
        for path in self.plans_of(conversation).iter().map(|id| self.items(id)) {
            if path.metadata().is_ok_and(|it| it.len() > 0) {
                let file = lock::existing(&path, lock::TO_WRITE)?.ok_or(ErrorKind::NotFound)?;
                items.extend(read(&file)?);
                file.set_len(0)?;
            }
        }
        Ok(items)
    }

    pub(crate) fn of_plans(&self) -> PathBuf {
        self.0.join("plans")
    }

    fn items(&self, id: &str) -> PathBuf {
        self.of_plans().join(plain_name(id))
    }

    fn list(&self, conversation: &str) -> PathBuf {
        self.0.join("conversations").join(Hash::of(conversation.as_bytes()).short(32))
    }
}

/// A line that a crash has torn is passed over.
fn read(file: &File) -> io::Result<Vec<Item>> {
    let mut items = Vec::new();
    for item in io::read_to_string(file)?.lines().flat_map(serde_json::from_str) {
        if matches!(item, Item::Rejected(_)) {
            items.retain(|it| !matches!(it, Item::Rejected(_)));
        }
        items.push(item);
    }
    Ok(items)
}
