//! Reaching a server: directly or, where that takes a login or a plugin, through its client.

mod direct;
mod failure;
mod transport;

use std::time::Duration;

use dryrun_clients::Client;
use dryrun_clients::host::servers::{Connection, Launch, Setting, Unusable};
use dryrun_engine::Session;

use crate::wrapped;
use direct::Direct;

/// Reaches the server that `client` calls `name`, by its `setting` if that is known.
pub(crate) fn open(
    client: Option<Client>,
    name: &str,
    setting: Option<&Setting>,
    session: &Session,
    patience: Duration,
) -> Result<Box<dyn Connection>, String> {
    let directly = |launch: &Launch| {
        Direct::open(launch, &session.environment.variables, patience).map(|it| Box::new(it) as _)
    };
    let first_failure = match setting.map(|it| &it.launch) {
        Some(Ok(Launch::Stdio(it))) => {
            return directly(&Launch::Stdio(wrapped::unwrap(it.clone())));
        }
        Some(Ok(http)) => match directly(http) {
            Ok(connection) => return Ok(connection),
            Err(why) => Some(why),
        },
        Some(Err(why @ Unusable::Transport(_))) => Some(why.to_string()),
        Some(Err(why)) => return Err(why.to_string()),
        None => None,
    };
    let name = setting.map_or(name, |it| &it.name);
    match client.and_then(|it| it.host().connect(name, setting, session)) {
        Some(Ok(connection)) => Ok(connection),
        second => {
            let failures = first_failure.into_iter().chain(second.and_then(Result::err));
            Err(Vec::from_iter(failures).join("; through its client: "))
        }
    }
}
