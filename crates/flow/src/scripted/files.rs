//! Files as answers list them: a tree, or changes to one.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use dryrun_plan::tree::{Memory, Node, Tree};
use dryrun_plan::{Draft, Fingerprint, Mode, StageError, Target};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use toml::de::DeValue;

use crate::document::{Item, Table};

const FORMS: [&str; 4] = ["text", "base64", "link", "folder"];

/// What is at each of some paths. A folder comes before what is in it.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Files(pub BTreeMap<Target, State>);

/// What is at a path. Without a mode, it keeps the one that it has, or gets the usual one.
#[derive(Clone, Debug)]
pub(super) enum State {
    Absent,
    File(Arc<[u8]>, Option<Mode>),
    Folder(Option<Mode>),
    Link(PathBuf),
}

impl Files {
    pub fn read(item: Option<Item>) -> Self {
        let entry = |item: Item| path(item.key, item).zip(state(item));
        let entries = item.into_iter().flat_map(Item::entries).filter_map(entry);
        Self(entries.collect())
    }

    /// Just the project's own folder.
    pub fn folder() -> Self {
        Self([(Target::new("".as_ref(), "".as_ref()), State::Folder(None))].into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Changes `tree`, whose project is at `root`.
    pub fn put_in(&self, tree: &Memory, root: &Path) {
        for (target, state) in &self.0 {
            let path = target.under(root);
            tree.set(&path, state.node(tree.get(&path), tree.umask()));
        }
    }

    /// The paths at which `tree` is otherwise.
    pub fn differing_in(&self, tree: &Memory, root: &Path) -> Vec<Target> {
        let differs = |(target, state): &(&Target, &State)| {
            let found = tree.get(&target.under(root));
            state.node(found.clone(), tree.umask()) != found
        };
        self.0.iter().filter(differs).map(|(target, _)| target.clone()).collect()
    }

    /// Adds the actions that bring this about. As in a rehearsal, a move is a move.
    pub fn plan_in(&self, draft: &mut Draft) -> Result<(), StageError> {
        let root = draft.staged().root();
        let gone = self.0.iter().filter(|(_, state)| matches!(state, State::Absent));
        let gone: Vec<_> = gone.map(|(target, _)| target.under(root)).collect();
        for (target, state) in &self.0 {
            let path = target.under(root);
            let found = draft.staged().fingerprint(&path)?;
            match state {
                State::Absent => {}
                State::File(content, mode) => write(draft, &path, content, *mode, &gone)?,
                State::Link(to) if found == (Fingerprint::Link { to: to.clone() }) => {}
                State::Link(to) => {
                    remove(draft, &path).and_then(|()| draft.make_link(&path, to))?
                }
                State::Folder(mode) if found.is_folder() => {
                    let new = mode.filter(|mode| found.mode() != Some(*mode));
                    new.map_or(Ok(()), |mode| draft.set_mode(&path, mode))?;
                }
                State::Folder(mode) => {
                    remove(draft, &path)?;
                    draft.make_folder(
                        &path,
                        mode.unwrap_or(draft.staged().new_folder_mode(&path)),
                    )?;
                }
            }
        }
        gone.iter().try_for_each(|path| remove(draft, path))
    }
}

impl State {
    /// What takes the place of `old`.
    fn node(&self, old: Option<Node>, umask: u32) -> Option<Node> {
        Some(match (self.clone(), old) {
            (Self::Absent, _) => return None,
            (Self::Link(to), _) => Node::Link(to),
            (Self::File(content, Some(mode)), _)
            | (Self::File(content, _), Some(Node::File(mode, _))) => Node::File(mode, content),
            (Self::File(content, None), _) => Node::File(Mode(0o666 & !umask), content),
            (Self::Folder(Some(mode)), _) | (Self::Folder(_), Some(Node::Folder(mode))) => {
                Node::Folder(mode)
            }
            (Self::Folder(None), _) => Node::Folder(Mode(0o777 & !umask)),
        })
    }
}

fn write(
    draft: &mut Draft,
    path: &Path,
    content: &[u8],
    mode: Option<Mode>,
    gone: &[PathBuf],
) -> Result<(), StageError> {
    let staged = draft.staged();
    let found = staged.fingerprint(path)?;
    let kept = found.mode().filter(|_| found.is_file());
    let mode = mode.or(kept).unwrap_or(Mode(0o666 & !staged.disk().umask()));
    let wanted = Fingerprint::of_content(content, mode);
    let has_folder =
        path.parent().is_some_and(|it| staged.fingerprint(it).is_ok_and(|it| it.is_folder()));
    let source = gone.iter().find(|it| staged.fingerprint(it).is_ok_and(|it| it == wanted));
    match source {
        _ if found == wanted => Ok(()),
        Some(from) if found == Fingerprint::Absent && has_folder => draft.rename(from, path),
        _ if found.is_file() => draft.write_with_mode(path, content, Some(mode)),
        _ => remove(draft, path).and_then(|()| draft.write_with_mode(path, content, Some(mode))),
    }
}

/// Deletes whatever is at `path`, with all that is in it.
fn remove(draft: &mut Draft, path: &Path) -> Result<(), StageError> {
    let found = draft.staged().fingerprint(path)?;
    if found.is_folder() {
        draft.staged().list(path)?.iter().try_for_each(|name| remove(draft, &path.join(name)))?;
    }
    if found == Fingerprint::Absent { Ok(()) } else { draft.delete(path) }
}

/// The path that `item` gives as `text`: absolute, or from the project's root.
pub(super) fn path(text: &str, item: Item) -> Option<Target> {
    let plain = |target: Target| {
        let parts = || target.as_path().components().filter(|part| *part != Component::CurDir);
        if parts().any(|part| part == Component::ParentDir) {
            Err(format!("{text:?} has a `..`; give a path outside the project from `/`"))
        } else {
            Ok(Target::new("".as_ref(), &parts().collect::<PathBuf>()))
        }
    };
    Target::parse(text).and_then(plain).map_err(|why| item.place.fault(why)).ok()
}

pub(super) fn mode(item: Item) -> Option<Mode> {
    let text =
        item.value.as_str().or_else(|| item.wrong("octal digits in quotes, such as \"755\""))?;
    text.trim().parse().map_err(|why: String| item.place.fault(why)).ok()
}

fn state(item: Item) -> Option<State> {
    match item.value {
        DeValue::String(text) => Some(State::File(text.as_bytes().into(), None)),
        DeValue::Boolean(false) => Some(State::Absent),
        DeValue::Table(fields) if FORMS.iter().any(|form| fields.contains_key(*form)) => {
            item.table(spelled_out)?
        }
        // To TOML, `a.txt = …` is a table `a`.
        DeValue::Table(_) => {
            let why = format!("`{}` needs one of `text`, `base64`, `link` or `folder`", item.key);
            item.place.fault_with(why, "a path with a dot in it goes in quotes");
            None
        }
        _ => item.wrong("a file's text, a table, or false for nothing"),
    }
}

fn spelled_out(table: &mut Table) -> Option<State> {
    let mode = table.get("mode").and_then(mode);
    let [item] = Vec::from_iter(FORMS.into_iter().filter_map(|form| table.get(form)))[..] else {
        table.place.fault("a path is just one of `text`, `base64`, `link` or `folder`");
        return None;
    };
    match item.key {
        "text" => Some(State::File(item.text()?.as_bytes().into(), mode)),
        "link" => Some(State::Link(item.words()?.into())),
        "folder" => item.flag()?.then_some(State::Folder(mode)).or_else(|| item.wrong("true")),
        _ => {
            let bytes = BASE64.decode(item.text()?.split_whitespace().collect::<String>());
            let bytes = bytes.map_err(|why| item.place.fault(format!("this is not base64: {why}")));
            Some(State::File(bytes.ok()?.into(), mode))
        }
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (form, value, mode): (_, serde_json::Value, _) = match self {
            Self::Absent => return serializer.serialize_bool(false),
            Self::File(content, mode) => match (str::from_utf8(content), mode) {
                (Ok(text), None) => return serializer.serialize_str(text),
                (Ok(text), _) => ("text", text.into(), *mode),
                (Err(_), _) => ("base64", BASE64.encode(content).into(), *mode),
            },
            Self::Folder(mode) => ("folder", true.into(), *mode),
            Self::Link(to) => ("link", to.to_string_lossy().into(), None),
        };
        let mut fields = serializer.serialize_map(None)?;
        fields.serialize_entry(form, &value)?;
        mode.iter().try_for_each(|mode| fields.serialize_entry("mode", mode))?;
        fields.end()
    }
}
