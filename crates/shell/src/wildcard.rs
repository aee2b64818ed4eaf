//! Patterns in which `*` stands for any text and nothing else is special.

/// Whether all of `text` fits `pattern`.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(inside) = text.strip_prefix(head).and_then(|it| it.strip_suffix(tail)) else {
        return false;
    };
    middle.split('*').try_fold(inside, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}
