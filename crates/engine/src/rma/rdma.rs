//! Puts and gets that a network card carries out, with no help from the target's process.
//!
//! Accumulates stay messages. A card's atomics are not atomic with the CPU's, which the target and its neighbours use.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use volley_transport::{Access, Network, Rdma, Region, Remote, Span};

use super::access::Finish;
use super::operation::{Action, Operation, Section};
use super::window::{Target, Window};
use crate::coll::Collective;
use crate::p2p::span_of;
use crate::{Engine, Request, Result, Runner};

/// In a target's marks, beside the number of an order: some access may not be over.
pub(super) const ACCESSING: u64 = 1 << 63;
/// An origin polls after so many accesses, and waits if more than so many are not over.
const ACCESSES_BETWEEN_POLLS: u64 = 64;
const MOST_ACCESSES: u64 = 1 << 12;

fn rdma_of(network: &mut Network) -> Option<&mut dyn Rdma> {
    network.carrier()?.rdma()
}

/// A window's registration, and the way into those of the other ranks.
pub(super) struct Keys {
    engine: Arc<Engine>,
    own: Option<Region>,
    /// By rank. A key is empty if that rank's memory is not exposed, and is imported on first use.
    others: Vec<(Vec<u8>, OnceLock<Option<Remote>>)>,
}

impl Keys {
    /// Exposes this rank's part if that is wanted and possible, and returns its key. Messages serve otherwise.
    ///
    /// # Safety
    /// The part stays valid while the result lives.
    pub unsafe fn expose(engine: &Arc<Engine>, base: usize, size: usize) -> (Self, Vec<u8>) {
        let exposed = engine.with_dispatcher(|_, network| {
            let rdma = rdma_of(network).filter(|_| size > 0)?;
            let is_wanted = engine.settings().rdma_windows.unwrap_or(rdma.is_hardware());
            let part = Span::host(std::ptr::with_exposed_provenance_mut(base), size);
            // SAFETY: the caller vouches for it.
            is_wanted.then(|| unsafe { rdma.expose(part) }.ok())?
        });
        let (own, key) = exposed.unzip();
        (Keys { engine: engine.clone(), own, others: Vec::new() }, key.unwrap_or_default())
    }

    pub async fn exchange(&mut self, all: Collective<'_>, own: &[u8]) -> Result<()> {
        self.others = all.allgather_vec(own).await?.into_iter().map(|key| (key, OnceLock::new())).collect();
        Ok(())
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        self.engine.with_dispatcher(|_, network| {
            if let Some(rdma) = rdma_of(network) {
                self.others.iter().filter_map(|(_, import)| *import.get()?).for_each(|import| rdma.forget(import));
                self.own.into_iter().for_each(|region| rdma.conceal(region));
            }
        });
    }
}

impl Window {
    /// `None`, with nothing done, if the operation must go as a message.
    pub(super) fn access_remotely(
        &self,
        target: &Target,
        Operation { action, operands, result }: Operation,
        section: Section,
        finish: Finish,
    ) -> Option<Result<Request>> {
        let (key, import) = self.keys.as_ref()?.others.get(target.address.rank as usize)?;
        let (buffer, access): (_, fn(Remote) -> Access) = match action {
            _ if key.is_empty() || section.layout.is_some() || target.seat.is_some() => return None,
            Action::Put => (operands, Access::Write),
            Action::Get => (result, Access::Read),
            Action::Update(_) => return None,
        };
        let (engine, peer) = (self.engine(), target.address.peer);
        let (carriage, start) = engine.with_dispatcher(|_, network| {
            let carriage = network.carrier()?.carriage(peer)?;
            Some((carriage, (*import.get_or_init(|| rdma_of(network)?.import(peer, key, target.base).ok()))?))
        })?;
        let memory = span_of(buffer, 0..section.len, carriage)?;
        let (request, slot) = match self.open_request(finish) {
            Ok(opened) => opened,
            Err(error) => return Some(Err(error)),
        };
        self.has_sent.store(true, Relaxed);
        let number = engine.with_dispatcher(|dispatcher, network| {
            let (rdma, mut number) = (rdma_of(network).expect("it has imported the key"), 0);
            for at in (0..section.len).step_by(carriage.most) {
                let len = carriage.most.min(section.len - at);
                number = dispatcher.begin_access(peer, slot.filter(|_| at + len == section.len));
                let part = Span { start: memory.start.wrapping_add(at), len, ..memory };
                // SAFETY: the program leaves the buffer alone until a flush, which waits for the marks below.
                unsafe { rdma.access(peer, access(start.offset(section.offset as usize + at)), part, number) };
            }
            for mark in [&target.last_order, &target.last_holder] {
                mark.store(mark.load(Relaxed) | ACCESSING, Relaxed);
            }
            self.set_unsettled(target, true);
            number
        });
        if number.is_multiple_of(ACCESSES_BETWEEN_POLLS) {
            engine.advance(Runner::ProgramThread);
            let least = number.saturating_sub(MOST_ACCESSES);
            engine.block_on(self.hear_from(target, |dispatcher| dispatcher.accesses(peer).start >= least));
        }
        Some(Ok(request))
    }
}
