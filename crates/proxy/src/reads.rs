//! Which requests only read.

use hyper::header::{CONTENT_TYPE, UPGRADE};
use hyper::{HeaderMap, Method};
use reqwest::Url;
use serde_json::Value;

/// With one of these, a server takes a request for one of another method.
const OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

const NPM_AUDITS: [&str; 3] = [
    "/-/npm/v1/security/advisories/bulk",
    "/-/npm/v1/security/audits",
    "/-/npm/v1/security/audits/quick",
];

/// A test of a request's body.
pub(crate) type BodyTest = fn(&[u8]) -> bool;

/// The test that the body must pass for the request to be a read. `None` if no body would.
pub(crate) fn body_test(method: &Method, url: &Url, headers: &HeaderMap) -> Option<BodyTest> {
    let is_overridden = OVERRIDES.iter().any(|it| headers.contains_key(*it))
        || url.query_pairs().any(|(name, _)| name == "_method");
    if is_overridden || headers.contains_key(UPGRADE) {
        return None;
    }
    let path = url.path().trim_end_matches('/');
    let is_graphql = path.ends_with("/graphql") || path.ends_with("/graphql.json");
    let is_of_type = |name| headers.get(CONTENT_TYPE).is_some_and(|it| it == name);
    match *method {
        Method::GET | Method::HEAD => {
            let is_write = url.query_pairs().any(|(name, value)| match &*name {
                // A push starts so, and is better refused before it has run its hooks.
                "service" => value == "git-receive-pack",
                "query" => is_graphql && !dryrun_shell::is_graphql_query(&value),
                _ => false,
            });
            (!is_write).then_some(<[u8]>::is_empty)
        }
        // A server may take its arguments from there, and not from the body.
        Method::POST if url.query().is_some() => None,
        Method::POST if path.ends_with("/git-upload-pack") => {
            is_of_type("application/x-git-upload-pack-request").then_some(|_| true)
        }
        Method::POST if NPM_AUDITS.iter().any(|it| path.ends_with(it)) => Some(|_| true),
        Method::POST if path.ends_with("/objects/batch") => {
            Some(|body| json(body)["operation"] == "download")
        }
        Method::POST if is_graphql => Some(|body| match json(body) {
            Value::Array(batch) => batch.iter().all(is_query),
            one => is_query(&one),
        }),
        _ => None,
    }
}

fn json(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}

/// Any other field may name a stored operation, which could be a mutation.
fn is_query(request: &Value) -> bool {
    let is_known = |name: &String| ["query", "variables", "operationName"].contains(&&**name);
    request.as_object().is_some_and(|it| it.keys().all(is_known))
        && request["query"].as_str().is_some_and(dryrun_shell::is_graphql_query)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_shown_to_read_does() {
        let (git, none) = ("content-type: application/x-git-upload-pack-request", "accept: */*");
        for (request, header, body, expected) in [
            ("GET /a?b=c", none, "", true),
            ("HEAD /", none, "", true),
            ("GET /a", none, "x", false),
            ("GET /a", "upgrade: websocket", "", false),
            ("GET /a", "x-http-method-override: DELETE", "", false),
            ("GET /a?_method=DELETE", none, "", false),
            ("GET /r/info/refs?service=git-receive-pack", none, "", false),
            ("GET /graphql?query=mutation{a}", none, "", false),
            ("PUT /graphql", none, r#"{"query":"{a}"}"#, false),
            ("POST /r/git-upload-pack", git, "0000", true),
            ("POST /r/git-upload-pack", none, "0000", false),
            ("POST /r/git-upload-pack/../git-receive-pack", git, "0000", false),
            ("POST /-/npm/v1/security/advisories/bulk", none, "{}", true),
            ("POST /lfs/objects/batch", none, r#"{"operation":"download"}"#, true),
            ("POST /lfs/objects/batch", none, r#"{"operation":"upload"}"#, false),
            ("POST /api/graphql", none, r#"{"query":"query A{a}","variables":{}}"#, true),
            ("POST /graphql", none, r#"{"query":"query A{a} mutation B{b}"}"#, false),
            ("POST /graphql", none, r#"[{"query":"{a}"},{"query":"mutation{b}"}]"#, false),
            ("POST /graphql", none, r#"{"query":"{a}","id":"stored"}"#, false),
            ("POST /graphql?query=mutation{b}", none, r#"{"query":"{a}"}"#, false),
        ] {
            let ((method, path), (name, value)) =
                (request.split_once(' ').unwrap(), header.split_once(": ").unwrap());
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            let url = format!("https://a.test{path}").parse().unwrap();
            let test = body_test(&method.parse().unwrap(), &url, &headers);
            assert_eq!(test.is_some_and(|it| it(body.as_bytes())), expected, "{request} {body}");
        }
    }
}
