//! Letting a browser on the machine reach the servers that offline commands start.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Seek};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::linux::tables::listening_in;

/// How often the commands' ports are listed.
const PAUSE: Duration = Duration::from_millis(250);

/// From here on the kernel picks ports, as it does for a test's own server and for the proxy.
const EPHEMERAL: u16 = 32768;

/// Gives each port that is in `tables` one on the machine's loopback: the same, if that is free.
pub(super) fn start(network: OwnedFd, tables: Vec<File>) {
    let (network, mut published) = (Arc::new(network), HashSet::new());
    thread::spawn(move || {
        loop {
            thread::sleep(PAUSE);
            let read = |mut table: &File| table.rewind().and_then(|()| io::read_to_string(table));
            let tables: String = tables.iter().flat_map(read).collect();
            for port in listening_in(&tables).filter(|it| *it < EPHEMERAL && published.insert(*it))
            {
                let _ = publish(port, Arc::clone(&network));
            }
        }
    });
}

fn publish(port: u16, network: Arc<OwnedFd>) -> io::Result<()> {
    let listener =
        TcpListener::bind(&[port, 0].map(|it| SocketAddr::from((Ipv4Addr::LOCALHOST, it)))[..])?;
    eprintln!("dryrun: the view's port {port} is at http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for caller in listener.incoming().flatten() {
            let network = Arc::clone(&network);
            thread::spawn(move || relay(&caller, port, &network));
        }
    });
    Ok(())
}

/// Leaves this thread in the commands' network.
fn relay(caller: &TcpStream, port: u16, network: &OwnedFd) -> io::Result<()> {
    rustix::thread::move_into_link_name_space(network.as_fd(), None)?;
    let addresses =
        [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), (Ipv6Addr::LOCALHOST, port).into()];
    let server = TcpStream::connect(&addresses[..])?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        to.shutdown(Shutdown::Write)
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(caller, &server));
        copy(&server, caller)
    })
}
