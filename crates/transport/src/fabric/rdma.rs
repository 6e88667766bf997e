//! Reads and writes of the memory that peers have exposed.

use std::io::{self, ErrorKind};

use super::endpoint::Verb;
use super::line::{Job, Purpose};
use super::{Fabric, Route};
use crate::{Access, Peer, Rdma, Region, Remote, Span};

impl Rdma for Fabric {
    fn is_hardware(&self) -> bool {
        self.endpoint.facts().is_hardware
    }

    unsafe fn expose(&mut self, memory: Span) -> io::Result<(Region, Vec<u8>)> {
        self.endpoint.expose(memory)
    }

    fn conceal(&mut self, region: Region) {
        self.endpoint.conceal(region);
    }

    fn import(&mut self, peer: Peer, key: &[u8], base: usize) -> io::Result<Remote> {
        let Route::Fabric(line) = self.route(peer) else { return Err(ErrorKind::NotConnected.into()) };
        let address = line.address;
        self.endpoint.import(address, key, base as u64)
    }

    fn forget(&mut self, import: Remote) {
        self.endpoint.forget(import);
    }

    unsafe fn access(&mut self, peer: Peer, access: Access, memory: Span, token: u64) {
        self.list(peer);
        self.submit(peer, Job::new(Verb::Access(access), memory, Purpose::Access(token)));
        self.send_unless_held();
    }
}
