//! A rank's Unix socket, through which the node's other ranks fetch its `memfd`s and wake its service thread.
//!
//! A request is a datagram of the job's secret and a key; the reply carries the descriptor. An empty datagram is a
//! knock. The names are abstract, so nothing is left in the file system and no network port is open.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

use constant_time_eq::constant_time_eq;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrAny, SocketAddrUnix,
    SocketFlags, SocketType, bind, connect, recvfrom, send, sendmsg_addr, sendto, socket_with,
};
use slab::Slab;
use volley_bootstrap::{JobId, LAUNCHERS_HEAD_START, Process, inquiry, receive_with_file};

use crate::Peer;

const SECRET_LEN: usize = 32;

/// Names a piece of memory that a rank offers to the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShareKey(pub u64);

/// What came to the socket.
#[derive(PartialEq, Eq)]
pub(super) enum Caller {
    Served,
    /// A knock, or a stranger's datagram, which is dropped.
    Other,
}

pub(super) struct Porter {
    socket: OwnedFd,
    job: u32,
    secret: [u8; SECRET_LEN],
    offers: Mutex<Slab<OwnedFd>>,
}

fn bound_socket(name: &str) -> io::Result<OwnedFd> {
    let socket = socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    bind(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    Ok(socket)
}

fn name(job: u32, peer: Peer) -> String {
    inquiry::service_name(Process { job: JobId(job), rank: peer.0 })
}

impl Porter {
    pub fn open(job: u32, me: Peer, secret: [u8; SECRET_LEN]) -> io::Result<Self> {
        Ok(Porter { socket: bound_socket(&name(job, me))?, job, secret, offers: Mutex::default() })
    }

    fn address(&self, peer: Peer) -> io::Result<SocketAddrUnix> {
        Ok(SocketAddrUnix::new_abstract_name(name(self.job, peer).as_bytes())?)
    }

    fn offers(&self) -> MutexGuard<'_, Slab<OwnedFd>> {
        self.offers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn offer(&self, memory: OwnedFd) -> ShareKey {
        ShareKey(self.offers().insert(memory) as u64)
    }

    pub fn withdraw(&self, key: ShareKey) {
        self.offers().remove(key.0 as usize);
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    pub fn knock(&self, peer: Peer) {
        let Ok(address) = self.address(peer) else { return };
        let knock_from = |socket: &OwnedFd| sendto(socket, &[], SendFlags::DONTWAIT, &address);
        // Unread knocks count against the sender's buffer, so a fresh socket may succeed where ours is refused.
        // Beyond that, a full queue means that the peer will wake anyway, and a missing socket that it has ended.
        if knock_from(&self.socket) == Err(Errno::AGAIN) {
            let fresh = socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None);
            let _ = fresh.and_then(|socket| knock_from(&socket));
        }
    }

    /// Waits for one datagram, and answers it if it is a request.
    pub fn answer(&self) -> io::Result<Caller> {
        let mut request = [0; SECRET_LEN + size_of::<u64>()];
        let (_, len, sender) = retry_on_intr(|| recvfrom(&self.socket, &mut request, RecvFlags::TRUNC))?;
        let (secret, key) = request.split_last_chunk().expect("the key fits");
        match sender {
            Some(sender) if len == request.len() && constant_time_eq(secret, &self.secret) => {
                self.reply(&sender, ShareKey(u64::from_le_bytes(*key)))?;
                Ok(Caller::Served)
            }
            _ => Ok(Caller::Other),
        }
    }

    fn reply(&self, to: &SocketAddrAny, key: ShareKey) -> io::Result<()> {
        let offers = self.offers();
        let files = offers.get(key.0 as usize).map(AsFd::as_fd);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(files.as_slice()));
        match retry_on_intr(|| sendmsg_addr(&self.socket, to, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()))
        {
            // The peer has died since it asked, which is for its launcher to tell.
            Ok(_) | Err(Errno::CONNREFUSED) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub fn fetch(&self, peer: Peer, key: ShareKey) -> io::Result<OwnedFd> {
        // Being connected, this socket accepts datagrams from the peer alone.
        let socket = bound_socket(&format!("volley-{:016x}", random_word()?))?;
        let address = self.address(peer)?;
        let request = [&self.secret[..], &key.0.to_le_bytes()].concat();
        let sent =
            connect(&socket, &address).and_then(|()| retry_on_intr(|| send(&socket, &request, SendFlags::empty())));
        if sent == Err(Errno::CONNREFUSED) {
            std::thread::sleep(LAUNCHERS_HEAD_START);
        }
        sent?;

        let (_, file) = retry_on_intr(|| receive_with_file(&socket, &mut [0], RecvFlags::empty()))?;
        // The kernel drops a descriptor for which this process has no room.
        Ok(file.ok_or(Errno::MFILE)?)
    }
}

pub(super) fn random_word() -> io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}
