//! The SDK's errors in plain words, and what they say about whether a call was made.

use std::error::Error;

use dryrun_plan::apply::CallError;
use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

type HttpError = StreamableHttpError<reqwest::Error>;

/// The codes with which a server turns a request away. Any other, as from a gateway that has lost
/// its own server, can come after the work was done.
const TURNED_AWAY: [ErrorCode; 6] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
];

const HUNG_UP: &str = "the server hung up";

pub(super) fn of_start(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::ConnectionClosed(_) => HUNG_UP.into(),
        other => with_causes(other),
    }
}

pub(super) fn of_request(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed => HUNG_UP.into(),
        other => with_causes(other),
    }
}

/// A call that got `error` has failed only if it surely did nothing.
pub(super) fn of_call(error: &ServiceError, why: String) -> CallError {
    let did_nothing = match error {
        ServiceError::McpError(error) => TURNED_AWAY.contains(&error.code),
        ServiceError::TransportSend(error) => match error.error.downcast_ref() {
            Some(HttpError::Client(error)) => error.is_connect(),
            Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => true,
            _ => false,
        },
        _ => false,
    };
    if did_nothing { CallError::Failed(why) } else { CallError::InDoubt(why) }
}

fn of_transport(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref() {
        Some(HttpError::Client(error)) => with_causes(error.source().unwrap_or(error)),
        Some(HttpError::AuthRequired(_)) => {
            "it wants a login, or a valid token in its setting".into()
        }
        _ => with_causes(&*error.error),
    }
}

/// An error and its causes on one line, without any URL, which may hold a token.
pub(super) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    for error in std::iter::successors(Some(error), |&error| error.source()) {
        let words = error.to_string();
        // Many errors repeat their cause.
        if !text.contains(&words) {
            text.extend([if text.is_empty() { "" } else { ": " }, &words]);
        }
    }
    let words = text.split(' ').map(|word| if word.contains("://") { "[URL]" } else { word });
    words.collect::<Vec<_>>().join(" ")
}
