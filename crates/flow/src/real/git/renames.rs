//! Finding a file that was moved and edited, which a plan has as a delete and a create.
//!
//! Taken for new, it would bring whatever a person had not committed in the old one into the commit.

use std::collections::{BTreeMap, HashMap, HashSet};

use dryrun_plan::net::Contents;
use dryrun_plan::{Fingerprint, Hash, Target};

use crate::walk::FileChange;

/// A line that more deleted files have than this tells none of them apart.
const MAX_HOLDERS: usize = 8;

/// Gives each new file that has half the lines of a deleted one that one for its origin. Only
/// deleted files that `has_own_work` matter.
pub(super) fn follow(
    files: &mut BTreeMap<Target, FileChange>,
    contents: &Contents,
    has_own_work: impl Fn(&FileChange) -> bool,
) {
    let lines = |file: &Fingerprint| -> HashSet<Hash> {
        let content = contents.of(file).unwrap_or_default();
        let lines = content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty()).map(Hash::of).collect()
    };
    let deleted =
        files.values().filter(|it| it.before.is_file() && it.after == Fingerprint::Absent);
    let (mut sources, mut holders) = (Vec::new(), HashMap::<Hash, Vec<usize>>::new());
    for change in deleted.filter(|it| has_own_work(it)) {
        let own = lines(&change.before);
        own.iter().for_each(|line| holders.entry(*line).or_default().push(sources.len()));
        sources.push((change.clone(), own.len()));
    }
    let is_new = |it: &&mut FileChange| it.before == Fingerprint::Absent && it.after.is_file();
    for new in files.values_mut().filter(is_new).filter(|_| !sources.is_empty()) {
        let mut shared = BTreeMap::<usize, usize>::new();
        for holders in lines(&new.after).iter().filter_map(|line| holders.get(line)) {
            holders.iter().take(MAX_HOLDERS).for_each(|at| *shared.entry(*at).or_default() += 1);
        }
        let alike = shared.into_iter().filter(|(at, lines)| 2 * lines >= sources[*at].1);
        if let Some((at, _)) = alike.max_by_key(|(_, lines)| *lines) {
            *new = FileChange { after: new.after.clone(), ..sources[at].0.clone() };
        }
    }
}
