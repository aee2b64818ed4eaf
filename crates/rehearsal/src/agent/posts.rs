//! Hooks that a client posts to the run, which spares it a process for each call.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};

use dryrun_clients::wire::{Answer, MAX_PAYLOAD_BYTES};
use serde_json::Value;
use tiny_http::{Request, Response, Server};

/// A server on the loopback. Any user of the machine can reach that, so its path is a secret.
pub(super) struct Posts {
    server: Server,
    path: String,
    form: fn(Answer) -> Value,
}

/// A payload that waits for its answer.
pub(super) struct Post {
    pub payload: Vec<u8>,
    request: Request,
    form: fn(Answer) -> Value,
}

impl Posts {
    /// `form` makes the body of an answer.
    pub fn open(form: fn(Answer) -> Value) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        // A long answer goes in two writes, and the second would wait for the first's receipt.
        rustix::net::sockopt::set_tcp_nodelay(&listener, true)?;
        let server = Server::from_listener(listener, None).map_err(io::Error::other)?;
        let path = format!("/{:x}{:x}", getrandom::u64()?, getrandom::u64()?);
        Ok(Self { server, path, form })
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.server.server_addr(), self.path)
    }

    /// The client's posts, until this is closed. A request that is dropped gets an error.
    pub fn incoming(&self) -> impl Iterator<Item = Post> {
        let own = self.server.incoming_requests().filter(|it| it.url() == self.path);
        own.filter_map(|mut request| {
            let mut payload = Vec::new();
            request
                .as_reader()
                .take(MAX_PAYLOAD_BYTES as u64 + 1)
                .read_to_end(&mut payload)
                .ok()?;
            Some(Post { payload, request, form: self.form })
        })
    }

    pub fn close(&self) {
        self.server.unblock();
    }
}

impl Post {
    pub fn answer(self, answer: Answer) -> io::Result<()> {
        self.request.respond(Response::from_string((self.form)(answer).to_string()))
    }
}
