//! A listener for a process whose job is to serve.

use std::{io, net::SocketAddr};

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};

/// Room for thousands of clients that reconnect at once.
const BACKLOG: u32 = 4096;
/// Not the hard limit, which may be a billion: children inherit this, and some close every number below it.
const DESCRIPTORS: u64 = 65_536;

/// Binds `address`, and raises the process's limit on descriptors, since the usual 1,024 would cap the streams.
pub(crate) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < DESCRIPTORS) {
        limit.current = Some(limit.maximum.unwrap_or(u64::MAX).min(DESCRIPTORS));
        setrlimit(Resource::Nofile, limit).ok();
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
