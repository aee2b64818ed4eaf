//! Leaving credentials out of what is hashed into a plan.

/// Parts of the name of a variable, a header or a flag whose value is a credential. One that is
/// missed here is only hashed, and then counts as part of the setting.
const CREDENTIALS: [&str; 7] =
    ["token", "key", "secret", "password", "auth", "cookie", "credential"];

/// Whether the value of the variable, header or flag `name` is a credential.
pub fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    CREDENTIALS.iter().any(|part| name.contains(part))
}

/// `text` without the password of a URL, and without each `NAME=VALUE` that is a credential.
pub fn without_credentials(text: &str) -> String {
    let user = text.split_once("://").and_then(|(scheme, rest)| {
        let (login, place) = rest.split_once('@').filter(|(login, _)| !login.contains('/'))?;
        Some(format!("{scheme}://{}@{place}", login.split(':').next()?))
    });
    let pieces = user.as_deref().unwrap_or(text).split_inclusive(['?', '&']);
    pieces.filter(|it| !it.split_once('=').is_some_and(|(name, _)| is_credential(name))).collect()
}
