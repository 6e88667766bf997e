//! One-sided operations as messages, for all of an engine's windows.
//!
//! An origin's orders reach a target in sequence, are carried out on arrival and are each answered in sequence. So
//! both sides number them by counting, and a flush is a wait for a number. Only a lock's grant comes out of turn.
//! The progress loop calls in here when a frame arrives or something waits to leave, so idle windows cost it nothing.

mod accesses;
mod origin;
mod outbox;
mod target;
pub(super) mod wire;

use std::collections::VecDeque;

use hashbrown::HashMap;
pub(super) use origin::{Address, Receipt};
use outbox::{Outbox, Parcel};
use volley_transport::{Flow, Frame, Network, Peer};

use super::exposure::Exposure;
use crate::{Error, Result, Status};

/// Frames of this kind and above are for the [`Dispatcher`].
pub(crate) const FIRST_KIND: u8 = wire::ORDER;

/// What the dispatcher knows of one window.
struct Hosted {
    exposure: Exposure,
    /// Origins that wait for this rank's lock.
    queue: VecDeque<target::Applicant>,
    /// The ranks whose grant has come and has not been noticed yet.
    grants: Vec<u32>,
    /// The first operation that a target has refused since this was last taken.
    fault: Option<Error>,
}

/// The exchange with one peer, in both directions.
#[derive(Default)]
struct Line {
    outbox: Outbox,
    is_listed: bool,
    /// This process's orders that have had no answer, and how many came before them.
    awaited: VecDeque<origin::Awaited>,
    answered: u64,
    /// The length of the encoded layouts in the awaited orders.
    layout_bytes: usize,
    accesses: accesses::Accesses,
    /// How many of the peer's orders have begun to arrive, and the last one until all of it has.
    heard: u64,
    arriving: Option<Box<target::Arrival>>,
}

#[derive(Default)]
struct Lines {
    lines: Vec<Option<Box<Line>>>,
    /// The peers with something in their outbox.
    listed: Vec<Peer>,
}

impl Lines {
    #[inline(always)]
    fn get(&mut self, peer: Peer) -> &mut Line {
        if self.lines.len() <= peer.index() {
            self.lines.resize_with(peer.index() + 1, || None);
        }
        self.lines[peer.index()].get_or_insert_default()
    }

    /// Has the next [`Dispatcher::serve`] look at this peer's outbox.
    #[inline]
    fn list(&mut self, peer: Peer) -> &mut Line {
        if !std::mem::replace(&mut self.get(peer).is_listed, true) {
            self.listed.push(peer);
        }
        self.get(peer)
    }

    #[inline]
    fn post(&mut self, peer: Peer, parcel: Parcel) {
        self.list(peer).outbox.push(parcel);
    }
}

#[derive(Default)]
pub(crate) struct Dispatcher {
    has_work: bool,
    windows: HashMap<u32, Hosted>,
    last_window: u32,
    lines: Lines,
    /// Requests, by their slots, that have ended since the last `serve`.
    pub ended: Vec<(u32, Result<Status>)>,
}

impl Dispatcher {
    /// Starts to serve a window, and returns the number by which origins name it. Numbers are not used again soon,
    /// because an errand that was taken back may arrive after its window is gone.
    pub(super) fn host(&mut self, exposure: Exposure) -> u32 {
        loop {
            self.last_window = self.last_window.wrapping_add(1);
            if let hashbrown::hash_map::Entry::Vacant(entry) = self.windows.entry(self.last_window) {
                entry.insert(Hosted { exposure, queue: VecDeque::new(), grants: Vec::new(), fault: None });
                return self.last_window;
            }
        }
    }

    pub fn hosts_windows(&self) -> bool {
        !self.windows.is_empty()
    }

    pub(super) fn dismiss(&mut self, window: u32) {
        self.windows.remove(&window);
    }

    #[cfg(test)]
    pub(super) fn forget_peers(&mut self) {
        self.lines = Lines::default();
    }

    /// Acts on one frame. What that leads to is left for `serve`.
    #[inline(never)]
    pub fn accept(&mut self, peer: Peer, Frame { header, payload }: Frame<'_>) -> Flow {
        self.has_work = true;
        match header.kind {
            wire::ORDER => return self.accept_order(peer, header.word, header.head, payload),
            wire::MORE => self.accept_more(peer, payload),
            _ => return self.accept_answer(peer, header.kind, header.word, payload),
        }
        Flow::Continue
    }

    /// Whether `serve` is due, or `ended` has entries.
    #[inline(always)]
    pub fn has_work(&self) -> bool {
        self.has_work
    }

    /// Sends what there is room for, and returns the number of frames.
    #[inline]
    pub fn serve(&mut self, network: &mut Network) -> u64 {
        let (Lines { lines, listed }, mut frames) = (&mut self.lines, 0);
        listed.retain(|&peer| {
            let line = lines[peer.index()].as_mut().expect("a listed peer has a line");
            line.outbox.flush(network, peer, &mut frames);
            line.is_listed = !line.outbox.is_empty();
            line.is_listed
        });
        self.has_work = !listed.is_empty();
        frames
    }

    /// The peers that must make progress before something here can end.
    pub fn awaited_peers(&self) -> impl Iterator<Item = Peer> {
        let is_awaited = |line: &Line| !line.awaited.is_empty() || !line.outbox.is_empty();
        let lines = (0..).map(Peer).zip(&self.lines.lines);
        lines.filter(move |(_, line)| line.as_deref().is_some_and(is_awaited)).map(|(peer, _)| peer)
    }
}
