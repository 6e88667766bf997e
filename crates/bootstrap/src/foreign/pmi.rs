//! The PMI-1 wire protocol, which Hydra, `srun --mpi=pmi2` and Flux speak on an inherited socket.

use std::io::{BufRead, BufReader, Read};
use std::os::fd::{BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::time::Duration;

use rustix::io::FdFlags;

use super::{Facts, Service, mapping};
use crate::{Error, MAX_RANKS, Result, lock, protocol};

const MAX_REPLY_BYTES: u64 = 64 << 10;
/// Slurm reads a request with one call of this size.
const MAX_REQUEST_BYTES: usize = 1024;
/// Hydra drops what a rank wrote just before an abort.
const OUTPUT_DELAY: Duration = Duration::from_millis(100);

struct Pmi {
    socket: &'static UnixStream,
    /// Held from a request to its reply.
    replies: Mutex<BufReader<&'static UnixStream>>,
    store: String,
    rank: u32,
}

/// One line of `key=value` words.
struct Reply(String);

impl Reply {
    fn read(source: &mut impl BufRead) -> Result<Self> {
        let mut line = Vec::new();
        source.take(MAX_REPLY_BYTES).read_until(b'\n', &mut line).map_err(lost)?;
        match line.pop() {
            Some(b'\n') => Ok(Self(String::from_utf8_lossy(&line).into())),
            Some(_) => Err(lost("a reply has no end")),
            None => Err(lost("the connection was closed")),
        }
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn succeeded(&self) -> bool {
        self.field("rc").is_none_or(|code| code == "0") && self.field("info") != Some("fail")
    }
}

fn lost(cause: impl std::fmt::Display) -> Error {
    Error::Foreign(format!("PMI: {cause}"))
}

pub(super) fn connect(descriptor: &str) -> Result<(Box<dyn Service>, Facts)> {
    let number = |name| std::env::var(name).ok().and_then(|text| text.parse().ok());
    let (Some(rank), Some(size)) = (number("PMI_RANK"), number("PMI_SIZE")) else {
        return Err(lost("PMI_FD is set, but not PMI_RANK and PMI_SIZE"));
    };
    if size > MAX_RANKS {
        return Err(lost(format!("PMI_SIZE is {size}, and a job can have at most {MAX_RANKS} ranks")));
    }
    let cure = "a wrapper must leave it open, and a program that a rank starts needs PMI_FD and PMI_SIZE unset";
    let socket = descriptor.parse().ok().and_then(inherit);
    let socket = socket.ok_or_else(|| lost(format!("PMI_FD={descriptor} is not an open socket; {cure}")))?;
    let mut pmi = Pmi { socket, replies: Mutex::new(BufReader::new(socket)), store: String::new(), rank };
    pmi.require("init pmi_version=1 pmi_subversion=1")?;
    pmi.store = pmi.require("get_my_kvsname")?.field("kvsname").unwrap_or_default().into();
    // A launcher that does not know answers -1.
    let ask = |request, key| pmi.call(request).map(|reply| reply.field(key).and_then(|text| text.parse().ok()));
    let (appnum, universe_size) = (ask("get_appnum", "appnum")?, ask("get_universe_size", "size")?);
    let hosts = pmi.value("PMI_process_mapping")?.and_then(|text| mapping::parse(&text, size as usize));
    Ok((Box::new(pmi), Facts { rank, size, appnum, universe_size, hosts }))
}

/// The socket is never closed: a launcher may take that for the rank's end.
fn inherit(descriptor: RawFd) -> Option<&'static UnixStream> {
    // SAFETY: a number that is not open only makes the two calls fail.
    let borrowed = (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })?;
    rustix::net::sockopt::socket_type(borrowed).ok()?;
    rustix::io::fcntl_setfd(borrowed, FdFlags::CLOEXEC).ok()?;
    // SAFETY: it is open, and the launcher gave it to the MPI library.
    Some(Box::leak(Box::new(unsafe { UnixStream::from_raw_fd(descriptor) })))
}

impl Pmi {
    fn send(&self, request: &str) -> Result<()> {
        let line = format!("cmd={request}\n");
        if line.len() >= MAX_REQUEST_BYTES {
            return Err(Error::Declined(format!("the launcher takes no request of {} bytes", line.len())));
        }
        protocol::send_bytes(self.socket, line.as_bytes()).map_err(lost)
    }

    fn call(&self, request: &str) -> Result<Reply> {
        let mut replies = lock(&self.replies);
        self.send(request)?;
        Reply::read(&mut *replies)
    }

    fn require(&self, request: &str) -> Result<Reply> {
        let reply = self.call(request)?;
        if reply.succeeded() { Ok(reply) } else { Err(lost(format!("it answered '{}'", reply.0))) }
    }

    fn value(&self, key: &str) -> Result<Option<String>> {
        let reply = self.call(&format!("get kvsname={} key={key}", self.store))?;
        Ok(reply.field("value").filter(|_| reply.succeeded()).map(String::from))
    }

    /// The protocol has no quoting, so names and values travel in hexadecimal.
    fn about_name(&self, command: &str, service: &str, rest: &str) -> Result<Reply> {
        let reply = self.call(&format!("{command}_name service={}{rest}", hex::encode(service)))?;
        let declined = || Error::Declined(format!("the launcher cannot {command} the name '{service}'"));
        reply.succeeded().then_some(reply).ok_or_else(declined)
    }
}

impl Service for Pmi {
    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        // The first letter keeps an empty value from being a missing one.
        self.require(&format!("put kvsname={} key={key}-{} value=x{}", self.store, self.rank, hex::encode(value)))
            .map(drop)
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        let value = self.value(&format!("{key}-{rank}"))?.and_then(|text| hex::decode(text.strip_prefix('x')?).ok());
        value.ok_or_else(|| lost(format!("rank {rank} has not given its {key}")))
    }

    fn barrier(&self) -> Result<()> {
        self.require("barrier_in").map(drop)
    }

    fn publish_name(&self, service: &str, port: &str) -> Result<()> {
        self.about_name("publish", service, &format!(" port={}", hex::encode(port))).map(drop)
    }

    fn unpublish_name(&self, service: &str) -> Result<()> {
        self.about_name("unpublish", service, "").map(drop)
    }

    fn lookup_name(&self, service: &str) -> Result<String> {
        let reply = self.about_name("lookup", service, "")?;
        let port = reply.field("port").and_then(|port| String::from_utf8(hex::decode(port).ok()?).ok());
        port.ok_or_else(|| Error::Declined(format!("no port is published as '{service}'")))
    }

    fn abort(&self, status: u8) {
        std::thread::sleep(OUTPUT_DELAY);
        // The exit that follows tells the launcher too.
        let _ = self.send(&format!("abort exitcode={status}"));
    }

    fn finalize(&self) {
        // The process is exiting either way.
        let _ = self.call("finalize");
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_endless_reply_is_refused() {
        assert!(Reply::read(&mut BufReader::new(std::io::repeat(b'x'))).is_err());
    }

    proptest! {
        #[test]
        fn a_field_is_found_among_any_others(noise in prop::collection::vec(11u8.., 0..80), value in "[a-z=]{0,9}") {
            let line = [format!("cmd=x value={value} ").as_bytes(), &noise, b"\n"].concat();
            let reply = Reply::read(&mut &line[..]).unwrap();
            prop_assert_eq!(reply.field("value"), Some(&*value));
            prop_assert!(Reply::read(&mut &line[..line.len() - 1]).is_err());
        }
    }
}
