//! References to environment variables in a client's settings.

use dryrun_engine::Variables;

use super::Unusable;

/// How a client refers to a variable.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// `${NAME}` and `${NAME:-default}`.
    Braces,
    /// Those, and `$NAME`.
    BracesOrBare,
}

/// The value of a variable that a setting needs.
pub(crate) fn required<'v>(variables: &'v Variables, name: &str) -> Result<&'v str, Unusable> {
    variables.text(name).ok_or_else(|| Unusable::Unset(name.into()))
}

/// `text` with each reference replaced. What only looks like one stays as it is.
pub(crate) fn expand(
    text: &str,
    variables: &Variables,
    syntax: Syntax,
) -> Result<String, Unusable> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let Some((reference, after)) = split_reference(after, syntax) else {
            expanded.push('$');
            rest = after;
            continue;
        };
        expanded += match reference.split_once(":-") {
            Some((name, default)) => variables.text(name).unwrap_or(default),
            None => required(variables, reference)?,
        };
        rest = after;
    }
    Ok(expanded + rest)
}

/// Splits what follows a `$` into the reference and the rest.
fn split_reference(text: &str, syntax: Syntax) -> Option<(&str, &str)> {
    let (reference, rest) = match (text.strip_prefix('{'), syntax) {
        (Some(braced), _) => braced.split_once('}')?,
        (None, Syntax::Braces) => return None,
        (None, Syntax::BracesOrBare) => {
            let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            text.split_at(end.unwrap_or(text.len()))
        }
    };
    reference
        .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        .then_some((reference, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_replaced_once() {
        let variables = Variables::from_iter([("A", "${B}"), ("B", "b")]);
        for (text, syntax, expected) in [
            ("x${A}y${B:-no}${C:-c:-d}", Syntax::Braces, Ok("x${B}ybc:-d")),
            ("$B ${ ${} $", Syntax::Braces, Ok("$B ${ ${} $")),
            ("$B/$1$é", Syntax::BracesOrBare, Ok("b/$1$é")),
            ("${C}", Syntax::Braces, Err(Unusable::Unset("C".into()))),
        ] {
            assert_eq!(expand(text, &variables, syntax), expected.map(String::from), "{text}");
        }
    }
}
