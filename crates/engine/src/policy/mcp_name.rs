//! Telling from an MCP tool's name alone that it only reads.

/// Not among them: query, fetch, check, resolve, select, verify, download. Tools write under those.
const READING: &str = "compare describe find get inspect list lookup read search show view whoami";

/// Verbs that write, wherever they stand.
const WRITING: &str = "accept acquire activate add allocate append apply approve assign attach ban \
    buy cancel charge claim clean clear clone close consume convert copy create deactivate decline \
    decrement del delete dequeue destroy detach disable dismiss drain drop edit empty enable \
    enqueue erase evict exec execute expire fill fix flush forget generate grant increment init \
    insert install invalidate kill launch mark materialize migrate modify move mutate mute \
    overwrite pause pay persist pop promote provision prune publish purge put rebuild refresh \
    register reindex reject remove rename renew reopen reorder replace reserve reset resize restart \
    restore resume retry revert revoke rewrite rm rollback rotate save send set start stop submit \
    subscribe swap sync terminate toggle truncate unassign unblock uninstall unlink unlock unpin \
    unsubscribe update upgrade upload upsert wipe write";

/// Verbs that write, but that are nouns after a reading verb: `merge_list` and `list_merges` differ.
const WRITING_OR_NOUN: &str = "archive backup block book build call change click comment commit \
    complete connect deploy download duplicate export flag follow fork forward import index invite \
    join label leave like link load lock make manage merge new open order patch pin post pull \
    push record refund release reply report request resolve run scale schedule select share sign \
    sort star store tag transfer trash trigger verify vote watch";

/// With one of these a name says two things, and the second could be anything.
const JOINING: &str = "and or then";

/// Whether the name has a reading verb and no writing word.
pub(super) fn plainly_reads(name: &str) -> bool {
    let words = words(name);
    let is_in = |list: &str, word: &String| list.split(' ').any(|listed| listed == word);
    let Some(verb) = words.iter().position(|word| is_in(READING, word)) else { return false };
    // `pull_request_read` reads a pull request, but `release_view` may release a view.
    let is_compound_noun = |at: usize| match (&*words[at], words.get(at + 1).map(String::as_str)) {
        ("pull" | "merge", Some("request" | "requests")) => true,
        ("request", _) => at > 0 && matches!(&*words[at - 1], "pull" | "merge"),
        _ => false,
    };
    let writes_first =
        (0..verb).any(|at| is_in(WRITING_OR_NOUN, &words[at]) && !is_compound_noun(at));
    // In `todo_list_archive` the list is a noun, and the last word is the verb.
    let writes_last = verb > 0
        && matches!(&*words[verb], "list" | "view" | "search")
        && words.last().is_some_and(|last| is_in(WRITING_OR_NOUN, last))
// `notifications_read_all` marks them as read.
|| verb > 0 && words[verb..] == ["read", "all"];
    !(writes_first
        || writes_last
        || words.iter().any(|word| is_in(WRITING, word) || is_in(JOINING, word)))
}

/// Splits snake, kebab, dotted and camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut chars = name.chars().peekable();
    let mut previous = ' ';
    while let Some(c) = chars.next() {
        let ends_acronym =
            previous.is_uppercase() && chars.peek().is_some_and(|next| next.is_lowercase());
        if c.is_uppercase() && (previous.is_lowercase() || ends_acronym) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_plainly_read() {
        let names = "get_issue listPullRequests actions_list API-get-user list_commits \
            get_workflow_run pull_request_read get_merge_request_diffs jira.search READ_FILE";
        for name in names.split(' ') {
            assert!(plainly_reads(name), "{name}");
        }
    }

    #[test]
    fn names_that_do_not() {
        let names = "delete_record mark_as_read get_or_create findAndReplace search_replace \
            refresh_view query fetch run_search budget target_list_archive getAndBurn list_add \
            SQLDeleteView stop_search get2delete inbox_read_all";
        for name in names.split(' ') {
            assert!(!plainly_reads(name), "{name}");
        }
    }
}
