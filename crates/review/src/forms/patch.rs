//! A patch that `git apply` takes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::diff::{Hunk, unified};
use dryrun_plan::git::blob_name;
use dryrun_plan::net::{Contents, Net, PathChange};
use dryrun_plan::review::ReviewOutcome;
use dryrun_plan::{Action, Fingerprint, Group, GroupKind, Kind, Target, project, unpack};

use super::first_few;
use crate::line::{Line, Tone};
use crate::remarks::whole_text;
use crate::sheet::Sheet;

const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_PER_LINE: usize = 52;
const LINK: u32 = 0o120_000;

/// What a patch does not do as an apply would, and what else its reader should know.
#[derive(Clone, Debug, Default)]
pub struct Omissions(BTreeMap<&'static str, Vec<String>>);

const NOT_AT_HAND: &str = "The patch lacks these files, whose content is stale or too large";
const SECRETS: &str = "The patch holds what may be secrets";
const INTO_GIT: &str = "A patch cannot reach outside the project, or into .git";

impl Omissions {
    /// One line for each sort, safe to print.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(what, instances)| {
            let (first, more) = first_few(instances);
            format!("{what}: {}", Vec::from_iter(first.into_iter().chain(more)).join("; "))
        })
    }

    /// Whether a file is missing that a patch could have carried.
    pub fn lacks_content(&self) -> bool {
        self.0.contains_key(NOT_AT_HAND)
    }

    fn add(&mut self, what: &'static str, instance: impl ToString) {
        let (instances, instance) = (self.0.entry(what).or_default(), instance.to_string());
        if instances.last() != Some(&instance) {
            instances.push(instance);
        }
    }
}

/// Writes the changes to files that an apply would make: under a review, those that are accepted.
pub fn patch(sheet: &Sheet, out: &mut impl Write) -> io::Result<Omissions> {
    let mut actions = match &sheet.review {
        None => sheet.plan.actions.clone(),
        Some(review) => {
            let reviewed = review.actions(sheet.plan, &sheet.contents, &sheet.done).into_iter();
            reviewed
                .filter(|(_, outcome)| *outcome == ReviewOutcome::Goes)
                .map(|(action, _)| action)
                .collect()
        }
    };
    // Once all of it is applied, the patch says what that was.
    if actions.iter().any(|it| it.change.is_file_action() && !sheet.done.contains(&it.id)) {
        actions.retain(|action| !sheet.done.contains(&action.id));
    }
    let mut omissions = Omissions::default();
    let actions = files_for_git(actions, sheet, &mut omissions);
    let mut contents = Contents::new(&sheet.plan.actions, sheet.root, sheet.ports.tree);
    contents.add(&actions);
    sheet.past.lend_holdings(&mut contents);
    // Git reads a patch's paths from the top of the work tree, wherever it is run.
    let top = project::work_tree(sheet.ports.tree, sheet.root).unwrap_or(sheet.root.into());
    let mut writer = Writer { sheet, contents, top, out, omissions, uses_sha256: None };
    writer.write_commits(&actions)?;
    writer.write(&Net::unfolded(&actions))?;
    Ok(writer.omissions)
}

/// `actions` without build folders and repositories, and with each other tree file by file.
fn files_for_git(
    actions: Vec<Arc<Action>>,
    sheet: &Sheet,
    omissions: &mut Omissions,
) -> Vec<Arc<Action>> {
    let (mut kept, mut left_out) = (Vec::new(), BTreeSet::new());
    for action in actions {
        match &action.group {
            Some(Group { kind: GroupKind::Build, target }) => {
                left_out
                    .insert(("A patch leaves out build and dependency folders", target.clone()));
            }
            Some(Group { kind: GroupKind::Repository, target }) => {
                _ = left_out.insert((INTO_GIT, target.clone()))
            }
            _ => match unpack(&action, sheet.ports.tree, sheet.root) {
                Ok(parts) => kept.extend(parts),
                Err(_) => omissions.add(NOT_AT_HAND, action.change.subject()),
            },
        }
    }
    for (what, target) in left_out {
        omissions.add(what, target);
    }
    kept
}

struct Writer<'a, W> {
    sheet: &'a Sheet<'a>,
    contents: Contents<'a>,
    top: PathBuf,
    out: &'a mut W,
    omissions: Omissions,
    uses_sha256: Option<bool>,
}

/// A file or a link as git knows it.
struct Blob<'a> {
    path: &'a Target,
    mode: u32,
    state: &'a Fingerprint,
}

impl<W: Write> Writer<'_, W> {
    /// Says what the commits hold, in comments ahead of the patch. Git passes over those.
    fn write_commits(&mut self, actions: &[Arc<Action>]) -> io::Result<()> {
        for action in actions.iter().filter(|it| it.change.kind() == Kind::Git) {
            let diffs = self.sheet.commit_diffs(action);
            if self.sheet.secrets.are_in(action) {
                self.omissions.add(SECRETS, action.change.subject());
            }
            let text = whole_text(action).into_iter().chain(diffs.iter().map(Hunk::to_string));
            for line in Vec::from_iter(text).iter().flat_map(|it| it.split_terminator('\n')) {
                writeln!(self.out, "# {}", Line::new(Tone::Plain, line))?;
            }
        }
        Ok(())
    }

    fn write(&mut self, net: &Net) -> io::Result<()> {
        for entry in net.entries.iter().filter(|entry| entry.path().is_none()) {
            self.omissions
                .add("A patch cannot carry commands, git changes or tool calls", entry.subject());
        }
        let mut paths = net.by_path();
        paths.retain(|_, change| self.can_carry(change));
        self.note_emptied_folders(&paths);
        for change in net.paths().filter(|change| change.from != change.to) {
            let is_plain_move =
                paths.get(&change.from).is_some_and(|it| it.after == Fingerprint::Absent)
                    && paths.get(&change.to).is_some_and(|it| it.before == Fingerprint::Absent)
                    && change.before.file_type() == change.after.file_type();
            if is_plain_move {
                paths.remove(&change.from);
                paths.insert(change.to.clone(), change.clone());
            }
        }
        paths.values().try_for_each(|change| {
            match (Blob::new(&change.from, &change.before), Blob::new(&change.to, &change.after)) {
                (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
                    self.file(Some(old), None).and_then(|()| self.file(None, Some(new)))
                }
                (old, new) => self.file(old, new),
            }
        })
    }

    /// Whether a patch can say anything of `change`. Takes note of what it cannot.
    fn can_carry(&mut self, change: &PathChange) -> bool {
        let PathChange { to, before, after, .. } = change;
        if to.is_outside() || to.as_path().iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            self.omissions.add(INTO_GIT, to);
            return false;
        }
        let is_usual = |mode: u32| [0o664, 0o775].contains(&(mode | 0o020));
        if (before.is_folder() || after.is_folder()) && !change.holds_changes {
            self.omissions.add("A patch cannot carry empty folders, or the modes of folders", to);
        } else if after
            .mode()
            .is_some_and(|mode| !is_usual(mode.0) || (after.is_folder() && before.is_folder()))
        {
            self.omissions.add("Of a mode, a patch carries only whether a file is executable", to);
        }
        if (before.is_file() || after.is_file())
            && change.actions.iter().any(|it| self.sheet.secrets.are_in(it))
        {
            self.omissions.add(SECRETS, to);
        }
        true
    }

    fn note_emptied_folders(&mut self, paths: &BTreeMap<Target, PathChange>) {
        let is_gone =
            |path: &Target| paths.get(path).is_some_and(|it| it.after == Fingerprint::Absent);
        let filled: BTreeSet<_> =
            paths.keys().filter(|it| !is_gone(it)).flat_map(Target::ancestors).collect();
        let folders: BTreeSet<_> = paths.keys().filter_map(Target::parent).collect();
        for folder in folders.difference(&filled).filter(|it| !it.is_root() && !is_gone(it)) {
            let (root, path) = (self.sheet.root, folder.under(self.sheet.root));
            let names = self.sheet.ports.tree.list(&path).unwrap_or_default();
            if names.iter().all(|name| is_gone(&Target::new(root, &path.join(name)))) {
                self.omissions.add("Git also removes the folders that the patch empties", folder);
            }
        }
    }

    fn file(&mut self, old: Option<Blob>, new: Option<Blob>) -> io::Result<()> {
        let Some((from, to)) = old.as_ref().or(new.as_ref()).zip(new.as_ref().or(old.as_ref()))
        else {
            return Ok(());
        };
        let (a, b) = (self.quoted("a/", from.path), self.quoted("b/", to.path));
        let mut header = match (&old, &new) {
            (None, _) => format!("new file mode {:o}\n", to.mode),
            (_, None) => format!("deleted file mode {:o}\n", from.mode),
            _ if from.mode != to.mode => {
                format!("old mode {:o}\nnew mode {:o}\n", from.mode, to.mode)
            }
            _ => String::new(),
        };
        if from.path != to.path {
            header += &format!(
                "rename from {}\nrename to {}\n",
                self.quoted("", from.path),
                self.quoted("", to.path)
            );
        }
        let is_same = old.is_some()
            && new.is_some()
            && (from.state == to.state || from.state.same_content(to.state));
        let bytes = |side: &Option<Blob>| {
            side.as_ref().filter(|_| !is_same).map_or(Some(Arc::default()), |it| self.bytes(it))
        };
        let (Some(before), Some(after)) = (bytes(&old), bytes(&new)) else {
            self.omissions.add(NOT_AT_HAND, to.path);
            return Ok(());
        };
        if is_same && header.is_empty() {
            return Ok(());
        }
        write!(self.out, "diff --git {a} {b}\n{header}")?;
        let text = str::from_utf8(&before).ok().zip(str::from_utf8(&after).ok());
        let hunks = text
            .filter(|(old, new)| !old.contains('\0') && !new.contains('\0'))
            .map(|(old, new)| unified(old, new));
        // The lines around a change come from the disk, and so does a deleted file.
        let is_secret = match &hunks {
            Some(hunks) if is_inert(hunks) => self.sheet.secrets.are_in_text(hunks),
            _ => [&before, &after]
                .iter()
                .any(|it| self.sheet.secrets.are_in_text(&String::from_utf8_lossy(it))),
        };
        if is_secret {
            self.omissions.add(SECRETS, to.path);
        }
        match hunks {
            Some(hunks) if hunks.is_empty() => Ok(()),
            Some(hunks) if is_inert(&hunks) => {
                let [a, b] = [(&old, &*a), (&new, &*b)]
                    .map(|(side, name)| side.as_ref().map_or("/dev/null", |_| name));
                write!(self.out, "--- {a}\n+++ {b}\n{hunks}")
            }
            _ => {
                hunks.inspect(|_| {
                    self.omissions
                        .add("These are in binary form, as they hold control characters", to.path)
                });
                self.binary([old.map(|_| &*before), new.map(|_| &*after)])
            }
        }
    }

    fn binary(&mut self, sides: [Option<&[u8]>; 2]) -> io::Result<()> {
        let uses_sha256 = *self.uses_sha256.get_or_insert_with(|| {
            let (shell, question) = (self.sheet.ports.shell, ["rev-parse", "--show-object-format"]);
            shell.git(self.sheet.root, &question, b"").is_ok_and(|it| it.starts_with(b"sha256"))
        });
        let [old, new] = sides.map(|side| side.map(|bytes| blob_name(bytes, uses_sha256)));
        let none = "0".repeat(old.as_ref().or(new.as_ref()).map_or(0, String::len));
        writeln!(
            self.out,
            "index {}..{}\nGIT binary patch",
            old.unwrap_or(none.clone()),
            new.unwrap_or(none)
        )?;
        // The second literal lets `git apply -R` go back.
        for bytes in sides.into_iter().rev().map(Option::unwrap_or_default) {
            writeln!(self.out, "literal {}", bytes.len())?;
            let packed = miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6);
            packed
                .chunks(BYTES_PER_LINE)
                .try_for_each(|chunk| self.out.write_all(&base85_line(chunk)))?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn bytes(&self, blob: &Blob) -> Option<Arc<[u8]>> {
        match blob.state {
            Fingerprint::Link { to } => Some(to.as_os_str().as_bytes().into()),
            file => self.contents.of(file),
        }
    }

    /// A path as git writes it: with anything unusual in it, as a C string.
    fn quoted(&self, prefix: &str, target: &Target) -> String {
        let path = target.under(self.sheet.root);
        let bytes = path.strip_prefix(&self.top).unwrap_or(Path::new("")).as_os_str().as_bytes();
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
        let spell = |byte: &u8| {
            if is_plain(byte) || *byte == b' ' {
                char::from(*byte).to_string()
            } else {
                format!("\\{byte:03o}")
            }
        };
        let quote = if bytes.iter().all(is_plain) { "" } else { "\"" };
        format!("{quote}{prefix}{}{quote}", String::from_iter(bytes.iter().map(spell)))
    }
}

impl<'a> Blob<'a> {
    fn new(path: &'a Target, state: &'a Fingerprint) -> Option<Self> {
        let mode = match (state, state.mode()) {
            (Fingerprint::Link { .. }, _) => LINK,
            (_, Some(mode)) if state.is_file() => {
                if mode.0 & 0o100 == 0 {
                    0o100_644
                } else {
                    0o100_755
                }
            }
            _ => return None,
        };
        Some(Self { path, mode, state })
    }
}

/// Whether printing `hunks` could neither move the cursor nor reorder a line.
fn is_inert(hunks: &str) -> bool {
    let acts = |c: char| {
        (c.is_control() && !matches!(c, '\t' | '\x0c'))
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    !hunks.lines().any(|line| line.contains(acts))
}

/// A letter for the length, and then five digits for each four bytes.
fn base85_line(bytes: &[u8]) -> Vec<u8> {
    let mut line = vec![BASE85[9 + bytes.len()]];
    for group in bytes.chunks(4) {
        let value =
            (0..4).fold(0u32, |value, at| value << 8 | u32::from(*group.get(at).unwrap_or(&0)));
        line.extend((0..5).rev().map(|power| BASE85[(value / 85u32.pow(power) % 85) as usize]));
    }
    line.push(b'\n');
    line
}
