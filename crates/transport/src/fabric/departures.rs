//! The sending side: gathering frames, handing work to the library, and what follows when it is over.

use std::io;
use std::time::Instant;

use zerocopy::IntoBytes;

use super::endpoint::{Address, Facts, Posted, TAG_BITS, Verb};
use super::line::{Job, Purpose};
use super::packet::{CARRIED, LONGEST_CUT, Label, Notice, Packet};
use super::{Fabric, Route};
use crate::{Carriage, Carrier, Header, Peer, Rdma, Span};

/// So that no peer that stalls takes all packets, or fills the library's queue.
const MOST_UNFINISHED: usize = 32;
/// Bounds what is pinned, and what a receiver that cannot take the data in place must hold.
const MOST_CARRIED: usize = 8 << 20;
/// A tag is its sender's rank, and a count in these bits.
const COUNT_BITS: u32 = TAG_BITS / 2;

impl Facts {
    pub(super) fn carriage(&self) -> Carriage {
        let most = self.longest.min(MOST_CARRIED);
        Carriage { least: self.packets.carried, most, takes_device_memory: self.takes_device_memory }
    }
}

impl Job {
    fn sending(mut packet: Packet, purpose: fn(Packet) -> Purpose, must_leave: bool) -> Self {
        Job::new(Verb::Send { region: packet.region, must_leave }, packet.span(), purpose(packet))
    }
}

impl Fabric {
    /// Adds a frame to the peer's next packet, and returns the place of its payload, if there is room.
    #[inline(always)]
    pub(super) fn gather(&mut self, peer: Peer, header: Header<'_>, len: usize) -> Option<&mut [u8]> {
        self.list(peer);
        let sizes = self.pool.sizes;
        if self.line(peer)?.open.as_ref().is_some_and(|packet| !packet.has_room(header, len, sizes)) {
            self.seal(peer);
        }
        if self.line(peer)?.open.is_none() {
            self.line(peer)?.open = Some(self.begin_packet(peer)?);
        }
        Some(self.line(peer)?.open.as_mut()?.append(header, len))
    }

    #[inline(always)]
    fn begin_packet(&mut self, peer: Peer) -> Option<Packet> {
        let number = self.line(peer).filter(|line| line.unfinished < MOST_UNFINISHED)?.packets_sent;
        let label = Label { sender: self.job.rank, number }.to_bytes(self.job.password);
        let packet = self.pool.take(self.endpoint.as_mut(), label).map_err(|error| self.lose(peer, error)).ok()??;
        if number == 0 {
            self.unproven.push((peer, Instant::now() + self.tcp.timeout()));
        }
        let line = self.line(peer)?;
        (line.packets_sent, line.unfinished) = (number.wrapping_add(1), line.unfinished + 1);
        Some(packet)
    }

    #[inline(always)]
    fn seal(&mut self, peer: Peer) {
        let Some(line) = self.line(peer) else { return };
        // The first packets must show whether the peer can be reached.
        let must_leave = !line.is_proven;
        let Some(mut packet) = line.open.take() else { return };
        let cut = self.pool.sizes.cut;
        while packet.bytes.len() > cut
            && packet.bytes.len() <= LONGEST_CUT
            && let Some(mut rest) = self.begin_packet(peer)
        {
            rest.bytes.extend(packet.bytes.drain(cut..));
            self.submit(peer, Job::sending(std::mem::replace(&mut packet, rest), Purpose::Packet, must_leave));
        }
        self.submit(peer, Job::sending(packet, Purpose::Packet, must_leave));
    }

    #[inline(always)]
    pub(super) fn list(&mut self, peer: Peer) {
        if self.line(peer).is_some_and(|line| !std::mem::replace(&mut line.is_listed, true)) {
            self.listed.push(peer);
        }
    }

    /// Hands work to the library, after all that waits for this peer, which must be listed.
    #[inline(always)]
    pub(super) fn submit(&mut self, peer: Peer, job: Job) {
        let Some(line) = self.line(peer) else { return self.abandon(peer, job) };
        let (address, is_next) = (line.address, line.waiting.is_empty());
        if let Some(refused) = if is_next { self.post(peer, address, job) } else { Some(job) } {
            self.line(peer).expect("a refusal loses no peer").waiting.push_back(refused);
        }
    }

    /// Returns the job if the library has no room for it.
    #[inline(always)]
    pub(super) fn post(&mut self, peer: Peer, address: Address, job: Job) -> Option<Job> {
        // SAFETY: a job owns its packet or copy, and any other memory is lent until the sink is told of the job's end.
        match unsafe { self.endpoint.post(address, &job.work, self.begun.vacant_key()) } {
            Ok(Posted::Refused) => return Some(job),
            Ok(Posted::Begun) => _ = self.begun.insert((peer, job)),
            Ok(Posted::Over) => self.end(peer, job, Ok(())),
            Err(_) if job.copy.is_none() && job.work.only_reads_host() => return self.post_copy(peer, address, job),
            Err(error) => self.end(peer, job, Err(error)),
        }
        None
    }

    /// The libraries' caches register all memory for writing, and so refuse a constant or a read-only file.
    #[cold]
    fn post_copy(&mut self, peer: Peer, address: Address, mut job: Job) -> Option<Job> {
        let Span { start, len, .. } = job.work.memory;
        // SAFETY: the memory is the host's, and is lent until the job's end.
        let copy = job.copy.insert(unsafe { std::slice::from_raw_parts(start, len) }.to_vec());
        job.work.memory = Span::host(copy.as_mut_ptr(), len);
        self.post(peer, address, job)
    }

    #[inline(always)]
    pub(super) fn end(&mut self, peer: Peer, job: Job, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.lose(peer, error);
            return self.abandon(peer, job);
        }
        if let Some(line) = self.line(peer) {
            line.is_proven = true;
            line.unfinished -= usize::from(!matches!(job.purpose, Purpose::Take(_) | Purpose::Access(_)));
        }
        match job.purpose {
            Purpose::Packet(packet) | Purpose::Farewell(packet) => self.pool.spare.push(packet),
            _ => self.ended.push((peer, job)),
        }
    }

    /// For work that cannot be done. Only a send to a peer that has left counts as done.
    #[cold]
    pub(super) fn abandon(&mut self, peer: Peer, job: Job) {
        match job.purpose {
            Purpose::Packet(packet) | Purpose::Farewell(packet) => self.pool.spare.push(packet),
            Purpose::Give(_) if matches!(self.routes[peer.index()], Route::Closed) => self.ended.push((peer, job)),
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn send_unless_held(&mut self) {
        if !self.is_held && !self.listed.is_empty() {
            self.send_to_listed();
        }
    }

    fn send_to_listed(&mut self) {
        let mut position = 0;
        while let Some(&peer) = self.listed.get(position) {
            if self.send_listed(peer).is_some_and(|is_left| is_left) {
                position += 1;
            } else {
                self.listed.swap_remove(position);
            }
        }
        // The library may need polls to finish what it has taken, and the program may make none.
        self.tcp.shift().note_work();
    }

    /// Returns whether anything is left.
    #[inline(always)]
    fn send_listed(&mut self, peer: Peer) -> Option<bool> {
        while let Some(job) = self.line(peer)?.waiting.pop_front() {
            let address = self.line(peer)?.address;
            if let Some(refused) = self.post(peer, address, job) {
                // The open packet stays open, and takes more frames meanwhile.
                self.line(peer)?.waiting.push_front(refused);
                return Some(true);
            }
            self.has_news = true;
        }
        self.seal(peer);
        if let Some(kind) = self.line(peer)?.farewell.to_say
            && let Some(mut packet) = self.begin_packet(peer)
        {
            self.line(peer)?.farewell.to_say = None;
            packet.append(Header::bare(kind, 0), 0);
            self.submit(peer, Job::sending(packet, Purpose::Farewell, true));
        }
        let (turn, line) = (self.turns, self.line(peer)?);
        line.burst.excuse_write(turn);
        line.is_listed = !line.waiting.is_empty() || line.farewell.to_say.is_some();
        Some(line.is_listed)
    }
}

impl Carrier for Fabric {
    fn carriage(&mut self, peer: Peer) -> Option<Carriage> {
        matches!(self.route(peer), Route::Fabric(_)).then_some(self.carriage)
    }

    unsafe fn carry(&mut self, peer: Peer, Header { kind, word, .. }: Header<'_>, bytes: Span, token: u32) -> bool {
        let tag = (u64::from(self.job.rank) << COUNT_BITS) | (self.tags_made % (1 << COUNT_BITS));
        let notice = Notice { tag: tag.into(), len: (bytes.len as u32).into(), kind: u32::from(kind).into() };
        if self.gather(peer, Header { kind: CARRIED, word, head: notice.as_bytes() }, 0).is_none() {
            return false;
        }
        self.tags_made += 1;
        // The notice goes first, since a provider may hold up all that follows a message that nobody takes.
        self.seal(peer);
        if let Some(line) = self.line(peer) {
            (line.unfinished, line.farewell.other_has_parted) = (line.unfinished + 1, false);
        }
        self.submit(peer, Job::new(Verb::Give(tag), bytes, Purpose::Give(token)));
        self.send_unless_held();
        true
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        Some(self)
    }
}
