//! Lets one rank on a machine make an entry while the others wait for it.
//!
//! A claim is a listening socket with an abstract name, to which the others connect. Nothing is ever sent. Unlike a
//! lock file it leaves nothing behind, ends with its process, wakes the waiters at once, and asks nothing of the file
//! system, whose locks may be slow or missing on a cluster.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{Cache, Key};
use crate::{LocalRank, background, log};

/// How long a rank waits for another. One that has waited in vain never waits again.
const PATIENCE: Duration = Duration::from_secs(5);
/// A name can be taken and yet refuse connections, for the moment between `bind` and `listen`.
const ATTEMPTS: usize = 100;

/// Other ranks wait until this is dropped and the entries that were stored before then are on the disk.
#[derive(Default)]
pub(crate) struct Claim(Option<Held>);

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(held) = self.0.take() {
            background::write(move || {
                drop(held);
                Ok(())
            });
        }
    }
}

/// Reads an entry, after waiting for any rank that is making it. Without one, the caller makes it under the claim.
///
/// A rank waits only once for an entry, so that ranks do not take turns at one that cannot be made or stored.
pub(crate) fn read_or_claim(key: Key) -> (Option<Vec<u8>>, Claim) {
    static GAVE_UP: AtomicBool = AtomicBool::new(false);
    let entry = super::read(key);
    let is_shared = entry.is_none() && LocalRank::get().is_some_and(|rank| rank.count > 1);
    let Some(cache) = Cache::of_user().filter(|_| is_shared && !GAVE_UP.load(Ordering::Relaxed)) else {
        return (entry, Claim::default());
    };
    // SAFETY: the call has no preconditions.
    let name = format!("ochre-{}", Key::of((unsafe { libc::geteuid() }, &cache.root, key)).hex());
    let held = claim_or_wait(&name, PATIENCE).unwrap_or_else(|cause| {
        log(format_args!("no longer waiting for other ranks to compile: {cause}"));
        GAVE_UP.store(true, Ordering::Relaxed);
        None
    });
    // A claim may have been free because its entry had just been finished.
    let entry = super::read(key);
    let claim = Claim(held.filter(|_| entry.is_none()));
    (entry, claim)
}

struct Held(UnixListener);

impl Drop for Held {
    /// Closing would not do, since the child of a `fork` may have the socket too.
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        unsafe { libc::shutdown(self.0.as_raw_fd(), libc::SHUT_RDWR) };
        if self.0.set_nonblocking(true).is_ok() {
            while self.0.accept().is_ok() {}
        }
    }
}

/// Takes the name, or else waits until its holder is done and gives `None`.
fn claim_or_wait(name: &str, patience: Duration) -> io::Result<Option<Held>> {
    let address = SocketAddr::from_abstract_name(name)?;
    for _ in 0..ATTEMPTS {
        match UnixListener::bind_addr(&address) {
            Err(cause) if cause.kind() == ErrorKind::AddrInUse => {}
            bound => return bound.map(|listener| Some(Held(listener))),
        }
        match connect(name) {
            Err(cause) if cause.kind() == ErrorKind::ConnectionRefused => std::thread::sleep(Duration::from_millis(1)),
            connected => return wait_for_end(connected?, patience).map(|()| None),
        }
    }
    Ok(None)
}

/// The standard library's `connect` would block for as long as the holder's backlog is full.
fn connect(name: &str) -> io::Result<UnixStream> {
    let mut address = libc::sockaddr_un { sun_family: libc::AF_UNIX as _, sun_path: [0; 108] };
    address.sun_path[1..].iter_mut().zip(name.bytes()).for_each(|(slot, byte)| *slot = byte as _);
    let size = std::mem::offset_of!(libc::sockaddr_un, sun_path) + 1 + name.len();
    let checked = |result: libc::c_int| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
    // SAFETY: the stream owns the new descriptor, and the name fits the address, since `bind` took it.
    let stream = unsafe {
        let kind = libc::SOCK_STREAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
        let stream = UnixStream::from_raw_fd(checked(libc::socket(libc::AF_UNIX, kind, 0))?);
        checked(libc::connect(stream.as_raw_fd(), (&raw const address).cast(), size as _))?;
        stream
    };
    stream.set_nonblocking(false).map(|()| stream)
}

fn wait_for_end(mut stream: UnixStream, patience: Duration) -> io::Result<()> {
    let start = Instant::now();
    while let Some(left) = patience.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
        stream.set_read_timeout(Some(left))?;
        match stream.read(&mut [0]) {
            Err(cause) if matches!(cause.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            _ => return Ok(()),
        }
    }
    Err(io::Error::new(ErrorKind::TimedOut, format!("one has taken more than {patience:?}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn a_stuck_holder_costs_only_patience_and_its_name_is_free_once_it_ends() {
        let name = format!("ochre-test-stuck-{}", std::process::id());
        let held = claim_or_wait(&name, LONG).unwrap().unwrap();
        let waited = claim_or_wait(&name, Duration::from_millis(20));
        assert_eq!(waited.err().map(|cause| cause.kind()), Some(ErrorKind::TimedOut));
        drop(held);
        assert!(claim_or_wait(&name, LONG).unwrap().is_some());
    }

    #[test]
    fn waiters_go_on_although_a_forked_child_still_has_the_socket() {
        let name = format!("ochre-test-forked-{}", std::process::id());
        let held = claim_or_wait(&name, LONG).unwrap().unwrap();
        let _in_child = held.0.try_clone().unwrap();
        let waiters = [connect(&name).unwrap(), connect(&name).unwrap()];
        drop(held);
        waiters.into_iter().for_each(|waiter| wait_for_end(waiter, LONG).unwrap());
        assert!(claim_or_wait(&name, LONG).unwrap().is_none());
    }
}
