//! A listener that another thread can close. On macOS, shutting a socket down wakes nobody.

use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::event::{PollFd, PollFlags, poll};

/// It listens on a Unix socket.
pub struct Listener {
    socket: UnixListener,
    /// The second can be read once this is closed.
    alarm: (UnixStream, UnixStream),
}

impl Listener {
    /// Takes `socket` over.
    pub fn new(socket: UnixListener) -> io::Result<Self> {
        Ok(Self { socket, alarm: UnixStream::pair()? })
    }

    /// The connections, until this is closed.
    pub fn incoming(&self) -> impl Iterator<Item = UnixStream> {
        std::iter::from_fn(|| {
            let mut waits = [
                PollFd::new(&self.alarm.1, PollFlags::IN),
                PollFd::new(&self.socket, PollFlags::IN),
            ];
            rustix::io::retry_on_intr(|| poll(&mut waits, None)).ok()?;
            waits[0].revents().is_empty().then(|| Some(self.socket.accept().ok()?.0))?
        })
    }

    /// Ends [`Self::incoming`], and turns away whoever is waiting or comes later.
    pub fn close(&self) {
        let _ = (&self.alarm.0).write(b".");
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both);
    }
}
