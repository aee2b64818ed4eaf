//! Decodes `$'…'`.

/// The text of a `$'…'` whose opening has been taken off, and the bytes it takes up with its
/// closing quote. `None` where it is not closed, or yields something that is not text.
pub(super) fn ansi_c(source: &str) -> Option<(String, usize)> {
    let mut decoded = String::new();
    let mut rest = source.chars();
    loop {
        match rest.next()? {
            '\'' => return Some((decoded, source.len() - rest.as_str().len())),
            '\\' => {
                let (c, after) = escape(rest.as_str())?;
                // Bash drops everything after a NUL, which is only harmless at the end.
                match c {
                    '\0' if after.starts_with('\'') => {}
                    '\0' => return None,
                    _ => decoded.push(c),
                }
                rest = after.chars();
            }
            c => decoded.push(c),
        }
    }
}

/// The character that the text after a backslash stands for, and what follows it.
fn escape(text: &str) -> Option<(char, &str)> {
    let c = match text.chars().next()? {
        'a' => '\x07',
        'b' => '\x08',
        'e' | 'E' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        c @ ('\\' | '\'' | '"' | '?') => c,
        '0'..='7' => return by_number(text, 8, 3),
        'x' => return by_number(&text[1..], 16, 2),
        'u' => return by_number(&text[1..], 16, 4),
        'c' | 'U' => return None,
        _ => return Some(('\\', text)),
    };
    Some((c, &text[1..]))
}

/// A byte above 127 is no character by itself, but a code point of four digits is.
fn by_number(text: &str, radix: u32, most_digits: usize) -> Option<(char, &str)> {
    let digits = text.chars().take(most_digits);
    let (digits, rest) = text.split_at(digits.take_while(|c| c.is_digit(radix)).count());
    let c = char::from_u32(u32::from_str_radix(digits, radix).ok()?)?;
    (c.is_ascii() || most_digits == 4 && c < '\u{fdd0}').then_some((c, rest))
}
