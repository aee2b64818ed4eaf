//! Tells whether a bash command reads or writes, without running it.
//!
//! A command is a [`Verdict::Read`] only when every part of it is shown to change nothing: each
//! program with each of its flags and operands, each redirect and each substitution. What is known
//! to change something is a [`Verdict::Write`], and the rest is [`Verdict::Opaque`].
//!
//! ```
//! use dryrun_shell::{Declared, Landing, Verdict, judge};
//!
//! let mut declared = Declared::default();
//! assert_eq!(judge("git log -3 | grep fix", &declared).verdict, Verdict::Read);
//!
//! let command = "git diff --quiet || git push";
//! let push = judge(command, &declared);
//! assert_eq!(push.landing, Some(Landing::Outside));
//! assert_eq!(&command[push.word.unwrap()], "push");
//!
//! let lint = judge("just lint", &declared);
//! assert_eq!(lint.verdict, Verdict::Opaque);
//! declared.add_read(&lint.declaration.unwrap())?;
//! assert_eq!(judge("just lint", &declared).verdict, Verdict::Read);
//! # Ok::<(), dryrun_shell::BadPattern>(())
//! ```
//!
//! The crate does no I/O and sets nothing up. A command goes through five layers:
//!
//! | module | job |
//! |---|---|
//! | `syntax` | text to a tree, refusing whatever it does not fully understand |
//! | `walk` | follows the tree as bash would, and expands words as far as they can be known |
//! | `programs` | reads one program's arguments by its entry in `rules/` |
//! | `languages` | reads what stands inside an argument: sed, awk, SQL, GraphQL |
//! | `precondition` | asks a [`Site`] about the few files that a verdict can depend on |

mod arg;
mod declared;
mod failures;
mod installs;
mod judgement;
mod languages;
pub mod plain;
mod precondition;
mod programs;
mod site;
mod split;
mod stack;
mod survey;
mod syntax;
mod walk;
pub mod wildcard;
mod word_list;

pub use declared::{BadPattern, Declared};
pub use failures::FAILURES_VARIABLE;
pub use judgement::{Judgement, Landing, Needs, Verdict};
pub use site::{Found, Site};
pub use split::{Cut, Split};
pub use survey::{Discards, Mention, Rewrite, Survey};

use judgement::Finding;
use languages::sql::{self, Session};
use precondition::Look;
use survey::Surveyor;

/// The longest command, or SQL text, that is looked at. A longer one is opaque.
pub const MAX_COMMAND_BYTES: usize = 1 << 20;

/// Judges a bash command by its text alone. If that is not enough, it is opaque.
///
/// Where the parts differ, a write outranks an opaque part, and the write that lands farthest
/// decides. Time is linear in the length of the command, and no input panics or overflows a stack
/// of 2 MB.
pub fn judge(command: &str, declared: &Declared) -> Judgement {
    guarded(command, declared, walk::judge).map_or_else(Judgement::from, |it| it.settle(None))
}

/// Judges a bash command as [`judge`] does, with a look at the files that decide what it does.
///
/// `sort *.txt` is a read unless a file is named like `-o.txt`, and `sqlite3 app.db .tables` is one
/// if `app.db` is there.
pub fn judge_at(command: &str, declared: &Declared, site: &dyn Site) -> Judgement {
    let mut walked = match guarded(command, declared, walk::judge) {
        Ok(walked) => walked,
        Err(refusal) => return refusal.into(),
    };
    let mut look = Look::at(site);
    // Only a glob that may be the cause is worth the listing of a folder.
    if walked.doubts_globs
        && walked.judgement.has_opaque_part
        && let Ok(trusting) = guarded(command, declared, walk::judge_trusting_globs)
    {
        walked = walked.or_trusting(trusting, &mut look);
    }
    walked.settle(Some(&mut look))
}

/// Judges SQL of any common dialect. It is a read only if every statement is a query that calls
/// no function but the well-known ones.
///
/// ```
/// use dryrun_shell::{Verdict, judge_sql};
///
/// assert_eq!(judge_sql("SELECT count(*) FROM users").verdict, Verdict::Read);
/// assert_eq!(judge_sql("SELECT 1; DROP TABLE users").verdict, Verdict::Write);
/// assert_eq!(judge_sql("SELECT purge_users()").verdict, Verdict::Opaque);
/// ```
pub fn judge_sql(sql: &str) -> Judgement {
    let finding = guarded(sql, &Declared::default(), |sql, _| {
        sql::judge(sql, Landing::Outside, Session::Shared)
    });
    let mut judgement = Judgement::from(finding.unwrap_or_else(|refusal| refusal));
    judgement.needs.service = true;
    judgement
}

/// Lists what a bash command names. It costs more than [`judge`], so ask only when needed.
///
/// ```
/// use dryrun_shell::{Declared, survey};
///
/// let found = survey("cd docs && cp a.md b.md", &Declared::default());
/// let changed: Vec<_> = found.mentions.iter().filter(|it| it.may_change).collect();
/// assert_eq!(changed.len(), 1);
/// assert_eq!(changed[0].path, "docs/b.md");
/// assert!(found.moves_shell);
/// ```
pub fn survey(command: &str, declared: &Declared) -> Survey {
    guarded(command, declared, walk::survey).unwrap_or_else(|_| {
        let mut surveyor = Surveyor::default();
        surveyor.guess(command);
        surveyor.finish()
    })
}

/// The part of a bash command that installs packages, with the `cd`s and variables that lead up to
/// it. `None` if it has none, or if that cannot be told from the rest.
///
/// ```
/// use dryrun_shell::installing_part;
///
/// let part = installing_part("cd web && npm i left-pad 2>&1 | tail -3; npm test");
/// assert_eq!(part.as_deref(), Some("cd web && npm i left-pad"));
/// ```
pub fn installing_part(command: &str) -> Option<String> {
    guarded(command, &Declared::default(), installs::installing_part).ok().flatten()
}

/// A bash command as it would read if Python's virtual environment were active already. `None` if
/// it names none.
///
/// ```
/// let plain = dryrun_shell::without_environments(".venv/bin/pip install six");
/// assert_eq!(plain.as_deref(), Some("pip install six"));
/// ```
pub fn without_environments(command: &str) -> Option<String> {
    guarded(command, &Declared::default(), installs::without_environments).ok().flatten()
}

/// Finds where a bash command goes from local work to changing the outside. `None` if it does not,
/// if it cannot be parsed, or if it does so in over 100 places.
///
/// ```
/// use dryrun_shell::{Declared, split};
///
/// let chain = split("git commit -m x && git push; echo done", &Declared::default()).unwrap();
/// assert_eq!(chain.cuts[0].rest(&[]).unwrap(), "git push; echo done");
/// ```
pub fn split(command: &str, declared: &Declared) -> Option<Split> {
    guarded(command, declared, split::split).ok().flatten()
}

/// Whether a GraphQL document has a query, and nothing that changes data.
pub fn is_graphql_query(document: &str) -> bool {
    languages::graphql::check(document, true).is_ok()
}

/// A bash or zsh command that does the same as `command`, and notes each failure that nothing in it
/// handles in the file that [`FAILURES_VARIABLE`] names. After one, it starts no program that may
/// change anything. Text that cannot be parsed gets `pipefail` instead.
pub fn reporting_failures(command: &str) -> String {
    let marked = guarded(command, &Declared::default(), failures::reporting_failures);
    marked.ok().flatten().unwrap_or_else(|| format!("set -o pipefail; {command}"))
}

/// Does `work` on `text` within the limits of size, stack and time. A panic becomes a refusal.
fn guarded<T: Send + 'static>(
    text: &str,
    declared: &Declared,
    work: fn(&str, &Declared) -> T,
) -> Result<T, Finding> {
    if text.len() > MAX_COMMAND_BYTES {
        let limit = MAX_COMMAND_BYTES >> 20;
        let reason = format!("the command is longer than the limit of {limit} MiB");
        return Err(Finding::opaque(None, reason));
    }
    let result = if stack::is_ordinary(text) {
        stack::in_place(|| work(text, declared))
    } else {
        let (text, declared) = (text.to_owned(), declared.clone());
        stack::by_deadline(move || work(&text, &declared))
    };
    result.ok_or_else(|| Finding::opaque(None, stack::FAILED))
}
