//! Windows in a GPU's memory.
//!
//! The target's progress loop serves them like any other. An origin on the same node whose own data is on a GPU maps
//! the window instead, and copies or accumulates there itself.

use std::sync::atomic::Ordering::Relaxed;

use volley_datatype::{Buffer, Op};
use volley_gpu::{Gpu, Offer, Reducer};

use super::operation::{Action, Operation, Section};
use super::shared::Control;
use super::update::Update;
use super::window::{Target, Window};
use crate::Result;
use crate::coll::Collective;

/// What each rank offers of its part of a window.
pub(super) async fn exchange_offers(
    all: Collective<'_>,
    base: usize,
    size: usize,
    uses_ipc: bool,
) -> Result<Vec<Option<Offer>>> {
    // SAFETY: the program has given this memory to the window.
    let part = volley_gpu::locate(unsafe { Buffer::contiguous(std::ptr::with_exposed_provenance_mut(base), size) });
    let offers = all.allgather_value(Offer::lasting(&part).filter(|_| uses_ipc).unwrap_or(Offer::NOTHING)).await?;
    Ok(offers.into_iter().map(|offer| Some(offer).filter(|offer| !offer.is_nothing())).collect())
}

impl Window {
    /// Returns false, with nothing done, if the origin's data is not on a GPU that can map the window.
    #[cold]
    pub(super) fn perform_on_device(
        &self,
        target: &Target,
        control: &Control,
        operation: Operation,
        section: Section,
    ) -> bool {
        let gpu = Gpu::of(operation.operands).or(Gpu::of(operation.result));
        // SAFETY: the target keeps its memory while the window lives.
        let window = target.offer.as_ref().zip(gpu).and_then(|(offer, gpu)| unsafe { offer.accept(gpu) });
        let Some((base, device)) = window.as_ref().and_then(|window| Some((window.placement().0, window.device()?)))
        else {
            return false;
        };
        if matches!(operation.action, Action::Update(_)) && target.last_order.load(Relaxed) != 0 {
            // Accumulates take effect in the order of their calls.
            self.engine().block_on(self.settle(target, &target.last_order));
        }
        // SAFETY: the section is within the target's part, which is mapped there.
        let bytes = unsafe { section.in_window_at(base.expose_provenance()) }.on_device(device.clone());
        operation.apply(control, &bytes, 0, section.len);
        true
    }
}

impl Update {
    /// As [`apply`](Self::apply), if all buffers are on one GPU, which has a kernel for it. Returns whether it has.
    #[cold]
    pub(super) fn apply_on_gpu(
        self,
        control: &Control,
        target: &Buffer,
        at: usize,
        len: usize,
        operands: &Buffer,
        result: &Buffer,
    ) -> bool {
        let Some((gpu, op)) = Gpu::of(target).filter(|&gpu| Gpu::of(operands) == Some(gpu)).zip(self.op) else {
            return false;
        };
        let reducer = Reducer::find(op, self.element);
        // A copy has no gaps, is aligned, and cannot be overwritten by the old values.
        let usable = |buffer: &Buffer, at| {
            buffer.part(at, len).filter(|it| it.placement().0.addr().is_multiple_of(self.element.alignment()))
        };
        let operands =
            (op != Op::NoOp).then(|| usable(operands, 0).filter(|_| !self.fetches).or_else(|| Gpu::copy_of(operands)));
        let in_place = usable(target, at);
        let values = in_place.clone().or_else(|| gpu.scratch(len));
        let Some((operands, values)) =
            operands.flatten().zip(values).filter(|_| reducer.is_some() || op == Op::Replace)
        else {
            return false;
        };
        let _inside = control.enter_alone();
        if in_place.is_none() {
            values.copy_from(0, target, at, len);
        }
        if self.fetches {
            result.copy_from(0, &values, 0, len);
        }
        match reducer {
            Some(reducer) => {
                let addresses = [&values, &operands, &values].map(|it| it.placement().0);
                // SAFETY: both are `len` bytes without gaps on this GPU, and apart.
                let is_aligned = unsafe { reducer.apply(gpu, addresses, len) };
                assert!(is_aligned);
            }
            None => values.copy_from(0, &operands, 0, len),
        }
        if in_place.is_none() {
            target.copy_from(at, &values, 0, len);
        }
        true
    }
}
