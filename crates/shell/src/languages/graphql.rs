//! GraphQL documents, in which a query reads and a mutation writes.

use super::Objection;
use super::cursor::Cursor;
use crate::arg::unknown;
use crate::judgement::Effect;

const UNCLEAR: Objection = Objection::opaque("the GraphQL request is not known to be a query");
const MUTATES: Objection = Objection::new(Effect::OUTSIDE, "a GraphQL `mutation` changes data");

/// Unless the request `names_operation`, a server refuses a document with several. So once a query
/// has begun, no unknown text inside it can bring in a mutation.
pub(crate) fn check(document: &str, names_operation: bool) -> Result<(), Objection> {
    let known_length = unknown::find(document).unwrap_or(document.len());
    let is_whole = known_length == document.len();
    let mut document = Cursor { rest: &document[..known_length] };
    let (mut depth, mut is_between_definitions, mut has_query) = (0_usize, true, false);
    loop {
        document.eat_while(|c| c.is_ascii_whitespace() || c == ',');
        let name = document.eat_while(|c| c.is_ascii_alphanumeric() || c == '_');
        match name {
            "" => {}
            _ if !is_between_definitions => continue,
            "mutation" => return Err(MUTATES),
            "query" | "fragment" if !document.rest.is_empty() => {
                has_query |= name == "query";
                is_between_definitions = false;
                continue;
            }
            _ => return Err(UNCLEAR),
        }
        match document.next() {
            None => break,
            Some('#') => drop(document.eat_while(|c| c != '\n' && c != '\r')),
            Some('{') if is_between_definitions => {
                (depth, is_between_definitions, has_query) = (1, false, true);
            }
            Some(_) if is_between_definitions => return Err(UNCLEAR),
            // A block string has escapes of its own, and is too rare in a query to follow.
            Some('"') if document.rest.starts_with("\"\"") => return Err(UNCLEAR),
            Some('"') if document.delimited('"').is_none() => break,
            Some('{' | '(') => depth += 1,
            Some(closer @ ('}' | ')')) => {
                depth = depth.checked_sub(1).ok_or(UNCLEAR)?;
                is_between_definitions = depth == 0 && closer == '}';
            }
            Some(_) => {}
        }
    }
    if has_query && (is_whole || !names_operation) { Ok(()) } else { Err(UNCLEAR) }
}
