//! A stand-in for the user's ssh-agent, which lets offline commands list its keys and sign, but not
//! add, remove or lock any.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;

pub(crate) const VARIABLE: &str = "SSH_AUTH_SOCK";

// The agent's protocol.
const MAX_MESSAGE_BYTES: u32 = 256 << 10;
const LIST_KEYS: u8 = 11;
const SIGN: u8 = 13;
const FAILURE: [u8; 5] = [0, 0, 0, 1, 5];

/// Serves `clients` on threads of their own, by the agent at `real`.
pub(crate) fn serve(clients: impl Iterator<Item = UnixStream>, real: PathBuf) {
    for client in clients {
        let real = real.clone();
        thread::spawn(move || relay(client, &real));
    }
}

fn relay(mut client: UnixStream, real: &Path) -> io::Result<()> {
    let mut agent = UnixStream::connect(real)?;
    loop {
        let request = read_message(&mut client)?;
        if let Some(&(LIST_KEYS | SIGN)) = request.get(4) {
            agent.write_all(&request)?;
            client.write_all(&read_message(&mut agent)?)?;
        } else {
            client.write_all(&FAILURE)?;
        }
    }
}

/// A message with the length that it starts with.
fn read_message(socket: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut start = [0; 4];
    socket.read_exact(&mut start)?;
    let length = u32::from_be_bytes(start);
    if length > MAX_MESSAGE_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = start.to_vec();
    message.resize(4 + length as usize, 0);
    socket.read_exact(&mut message[4..])?;
    Ok(message)
}
