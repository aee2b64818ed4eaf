//! Finding the files into which a plan has copied work that a person has not committed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::{fs, io};

use dryrun_plan::tree::Disk;
use dryrun_plan::{Fingerprint, MAX_CONTENT_BYTES, Target};

use super::updates::Ground;
use crate::walk::FileChange;

/// Git takes a pass over the repository for each line. Those past this count as a person's unasked.
const MOST_LOOKED_UP: usize = 100;

/// Lines, each with the files that have gained it.
type Gains<'t> = HashMap<Vec<u8>, Vec<&'t Target>>;

impl Ground<'_> {
    /// Those of `files` that have gained a line which a person had not committed anywhere, or that are
    /// such a file whole, each with its source. `before` has what the plan's paths were before the apply.
    pub(super) fn copies<'t>(
        &self,
        files: &[(&'t Target, &FileChange)],
        before: &HashMap<&Target, &Fingerprint>,
    ) -> io::Result<HashMap<&'t Target, Target>> {
        let (git, contents) = (self.carrier.repository, self.carrier.contents);
        let (mut gains, mut others) = (Gains::new(), Vec::new());
        let is_new = |it: &FileChange| it.after.is_file() && !it.after.same_content(&it.before);
        for (target, change) in files.iter().filter(|it| is_new(it.1)) {
            match contents.of(&change.after).filter(|it| is_text(it)) {
                Some(after) => {
                    let before = contents.of(&change.before).unwrap_or_default();
                    for line in gained(&before, &after) {
                        gains.entry(line.into()).or_default().push(target);
                    }
                }
                None => others.push((*target, &change.after)),
            }
        }

        let (mut copies, mut private) = (HashMap::new(), BTreeMap::new());
        for path in self.baseline.uncommitted.iter().map(|it| it.under(&git.top)) {
            let source = Target::new(git.root, &path);
            let known = before.get(&source).copied();
            let on_disk = path.symlink_metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
            let Some(size) = known.map(Fingerprint::size).or(on_disk) else { continue };
            for (target, after) in others.iter().filter(|it| it.1.size() == size) {
                let theirs = known.cloned().or_else(|| Fingerprint::take(&Disk, &path).ok());
                if theirs.is_some_and(|it| it.same_content(after)) {
                    copies.insert(*target, source.clone());
                }
            }
            let content = match known {
                _ if gains.is_empty() || size > MAX_CONTENT_BYTES => continue,
                Some(state) => contents.of(state).unwrap_or_default(),
                None => fs::read(&path).unwrap_or_default().into(),
            };
            let shared = lines(&content).filter_map(|it| Some(&**gains.get_key_value(it)?.0));
            let mut shared = HashSet::<_>::from_iter(shared);
            if let Some(entry) = self.committed.get(&path).filter(|_| !shared.is_empty()) {
                for line in lines(&git.run(None, &["cat-file", "blob", &entry.object], b"")?) {
                    shared.remove(line);
                }
            }
            private.extend(shared.into_iter().map(|line| (line, source.clone())));
        }

        if !private.is_empty() && !self.committed.is_empty() {
            let asked = Vec::from_iter(private.keys().copied().take(MOST_LOOKED_UP)).join(&b'\n');
            for line in lines(&git.search(&LOOK_UP, &asked)?) {
                private.remove(line);
            }
        }
        for (line, source) in private {
            copies.extend(gains[line].iter().map(|target| (*target, source.clone())));
        }
        Ok(copies)
    }
}

/// Prints the lines of `HEAD` that have one of the input's in them, whatever the user's settings are.
const LOOK_UP: [&str; 11] = [
    "grep",
    "-hIF",
    "--no-color",
    "--no-line-number",
    "--no-column",
    "--no-textconv",
    "--no-recurse-submodules",
    "-f",
    "-",
    "HEAD",
    "--",
];

/// The lines that `after` has more often than `before`.
fn gained<'a>(before: &'a [u8], after: &'a [u8]) -> HashSet<&'a [u8]> {
    let mut left = HashMap::<_, usize>::new();
    for line in lines(before) {
        *left.entry(line).or_default() += 1;
    }
    let mut new = HashSet::new();
    for line in lines(after) {
        match left.get_mut(line) {
            Some(times @ 1..) => *times -= 1,
            _ => _ = new.insert(line),
        }
    }
    new
}

/// Trimmed, and without those that are nobody's work: punctuation, and a script's `#!`.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let has_word = |it: &&[u8]| it.iter().any(|byte| byte.is_ascii_alphanumeric() || *byte > 127);
    let all = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    all.filter(has_word).filter(|it| !it.starts_with(b"#!"))
}

fn is_text(content: &[u8]) -> bool {
    !content.contains(&0)
}
