//! A window, and what it knows of each target.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, MutexGuard};
use std::task::Poll;
use std::time::{Duration, Instant};

use volley_transport::Network;
use volley_transport::shm::RemoteMemory;

use super::epochs::Epochs;
use super::exposure::{Attached, Backing};
use super::messages::{Address, Dispatcher, Receipt};
use super::rdma::{ACCESSING, Keys};
use super::shared::Control;
use crate::hangs::{Clue, Role};
use crate::{BiasedLock, Comm, Engine, Error, ErrorClass, Group, Result};

/// A target is taken to be computing once no frame has come or gone for this long.
const SILENCE_BEFORE_URGING: Duration = Duration::from_micros(50);
const LOOKS_BETWEEN_CLOCKS: u32 = 64;

/// How a window got its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Create,
    Allocate,
    Shared,
    Dynamic,
}

/// A rank's part of a window.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Where it is in this process, if loads and stores reach it.
    pub address: Option<usize>,
    pub size: usize,
    /// The bytes in one step of a displacement.
    pub unit: usize,
}

pub(super) struct Target {
    /// The base in this process if operations use a mapping, or else 0.
    pub mapped: usize,
    /// No access may end past this offset.
    pub limit: usize,
    /// Whether an epoch for this target alone is open.
    pub is_open: AtomicBool,
    /// The numbers of the last order that may have had no answer, and of the last such that holds a buffer; or 0.
    pub last_order: AtomicU64,
    pub last_holder: AtomicU64,
    /// Present if this process takes the target's lock and enters its gate itself.
    pub control: Option<Control>,
    pub part: Part,
    pub address: Address,
    /// The base in the target's own address space.
    pub base: usize,
    pub seat: Option<usize>,
    pub memory: Option<RemoteMemory>,
    /// For a neighbour's part on a GPU.
    pub offer: Option<Box<volley_gpu::Offer>>,
}

/// Memory that a group of ranks lets each other read and write. Any thread may call it at any time.
pub struct Window {
    pub(super) targets: Box<[Target]>,
    /// Whether an epoch for all targets is open.
    pub(super) is_open: AtomicBool,
    pub(super) is_passive: AtomicBool,
    /// Whether any operation has gone by message.
    pub(super) has_sent: AtomicBool,
    /// A bit for each target whose `last_order` is not 0, so that a flush of all need not look at each.
    pub(super) unsettled: Box<[AtomicU64]>,
    /// Whether this process has stored to a target's memory since its last full fence.
    pub(super) has_stored: AtomicBool,
    pub(super) flushes: AtomicU32,
    pub(super) epochs: Arc<BiasedLock<Epochs>>,
    pub(super) flavor: Flavor,
    /// False for a window of the library's own.
    pub(crate) is_counted: bool,
    pub(super) comm: Arc<Comm>,
    /// Before the hosting, whose memory it exposes.
    pub(super) keys: Option<Keys>,
    pub(super) hosting: Hosting,
}

/// A window's entry in the dispatcher, which must go before the memory does.
pub(super) struct Hosting {
    pub engine: Arc<Engine>,
    pub number: u32,
    pub backing: Backing,
}

impl Drop for Hosting {
    fn drop(&mut self) {
        self.engine.with_dispatcher(|dispatcher, _| dispatcher.dismiss(self.number));
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // The program may have sent from, or received into, any part that it can load from.
        if self.engine().watch.get().is_some() {
            let parts = self.targets.iter().filter_map(|target| Some((target.part.address?, target.part.size)));
            parts.for_each(|(address, size)| self.engine().unpin_if_neighbours(address, size));
        }
    }
}

impl Engine {
    #[inline(always)]
    pub(super) fn with_dispatcher<T>(&self, action: impl FnOnce(&mut Dispatcher, &mut Network) -> T) -> T {
        self.state.lock().messaging.with_dispatcher(action)
    }
}

impl Window {
    #[inline(always)]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.hosting.engine
    }

    pub fn group(&self) -> &Group {
        self.comm.group()
    }

    pub fn rank(&self) -> u32 {
        self.comm.rank()
    }

    /// Names the window in what `mpirun` says about a hang.
    pub fn set_name(&self, name: &str) {
        if let Some(Role::Window(_, kept)) = self.comm.role.get() {
            *kept.lock() = name.into();
        }
    }

    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    pub fn part(&self, rank: i32) -> Result<Part> {
        Ok(self.target(rank)?.part)
    }

    /// Whether puts and accumulates on a rank take effect in the order of their calls, with each other and with those
    /// on other windows of which this is true. They do if all go as messages, which a network card cannot overtake.
    pub fn keeps_order(&self, rank: i32) -> Result<bool> {
        Ok(self.target(rank)?.control.is_none()
            && self.engine().with_dispatcher(|_, network| network.carrier().is_none()))
    }

    /// Adds memory to a dynamic window.
    ///
    /// # Safety
    /// The memory stays valid until it is detached or the window is dropped.
    pub unsafe fn attach(&self, base: *mut u8, size: usize) -> Result<()> {
        self.attached()?.attach(self.engine(), base.expose_provenance(), size)
    }

    pub fn detach(&self, base: *mut u8) -> Result<()> {
        self.attached()?.detach(base.addr())
    }

    pub(super) fn attached(&self) -> Result<MutexGuard<'_, Attached>> {
        self.hosting.backing.attached.as_deref().map(Attached::lock).ok_or_else(|| {
            Error::new(ErrorClass::RmaFlavor, "the window is not dynamic")
                .with_cure("make it with MPI_Win_create_dynamic")
        })
    }

    #[inline(always)]
    pub(super) fn target(&self, rank: i32) -> Result<&Target> {
        self.targets.get(rank as usize).ok_or_else(|| no_such_rank(rank, self.targets.len()))
    }

    #[inline(always)]
    pub(super) fn may_access(&self, target: &Target) -> bool {
        self.is_open.load(Relaxed) || target.is_open.load(Relaxed)
    }

    /// Has the next flush wait for the stores that this thread has just made.
    #[inline(always)]
    pub(super) fn note_stores(&self) {
        // ORDERING(stored): whoever sees the flag and clears it has seen those stores take effect.
        self.has_stored.store(true, Release);
    }

    /// Call it under the engine's lock.
    pub(super) fn set_unsettled(&self, target: &Target, is_unsettled: bool) {
        let (word, shift) = (&self.unsettled[target.address.rank as usize / 64], target.address.rank % 64);
        // ORDERING(settled): as for the marks themselves.
        word.store(word.load(Relaxed) & !(1 << shift) | u64::from(is_unsettled) << shift, Release);
    }

    /// Sends an order, and notes it for the next flush.
    pub(super) fn order(&self, target: &Target, send: impl FnOnce(&mut Dispatcher, &mut Network) -> Receipt) -> u64 {
        self.has_sent.store(true, Relaxed);
        let (number, is_stalled) = self.engine().with_dispatcher(|dispatcher, network| {
            let Receipt { number, holds_buffers } = send(dispatcher, network);
            let mark = |last: &AtomicU64| last.store(number | last.load(Relaxed) & ACCESSING, Relaxed);
            mark(&target.last_order);
            self.set_unsettled(target, true);
            if holds_buffers {
                mark(&target.last_holder);
            }
            (number, dispatcher.has_work())
        });
        if is_stalled {
            // A sleeping thread does not know yet that there is something to send.
            self.engine().wake_waiters();
        }
        number
    }

    /// Waits for something that needs the target to make progress, and calls on its service thread if that takes long.
    pub(super) fn hear_from(
        &self,
        target: &Target,
        mut has_come: impl FnMut(&mut Dispatcher) -> bool,
    ) -> impl Future<Output = ()> {
        let (mut looks, mut last_events, mut silent_since) = (0u32, None, None);
        std::future::poll_fn(move |_| {
            if self.engine().with_dispatcher(|dispatcher, _| has_come(dispatcher)) {
                return Poll::Ready(());
            }
            self.engine().note(move || Clue::Answer { context: self.comm.context(), target: target.address.rank });
            looks = looks.wrapping_add(1);
            if looks.is_multiple_of(LOOKS_BETWEEN_CLOCKS) {
                let events = self.engine().state.lock().messaging.events();
                if last_events.replace(events) != Some(events) {
                    silent_since = Some(Instant::now());
                } else if silent_since.take_if(|since| since.elapsed() >= SILENCE_BEFORE_URGING).is_some() {
                    self.engine().urge(self.group().process(target.address.rank));
                }
            }
            Poll::Pending
        })
    }

    pub(super) fn answer_to(&self, target: &Target, number: u64) -> impl Future<Output = ()> {
        self.hear_from(target, move |dispatcher| dispatcher.answered(target.address.peer) >= number)
    }

    /// Waits for the answer to the order that `last`, one of the target's two marks, names now.
    pub(super) async fn settle(&self, target: &Target, last: &AtomicU64) {
        // ORDERING(settled): pairs with the Release below, so a thread that finds 0 sees the fetched data too.
        let number = last.load(Acquire);
        if number == 0 {
            return;
        }
        let (peer, mut accesses_before) = (target.address.peer, (number & ACCESSING == 0).then_some(0));
        let is_answered = |dispatcher: &mut Dispatcher| {
            let (answered, accesses) = (dispatcher.answered(peer), dispatcher.accesses(peer));
            // The marks change only under the engine's lock, which is held here.
            if answered >= last.load(Relaxed) & !ACCESSING && accesses.is_empty() {
                last.store(0, Release);
                if target.last_order.load(Relaxed) == 0 {
                    target.last_holder.store(0, Release);
                    self.set_unsettled(target, false);
                }
            }
            accesses.start >= *accesses_before.get_or_insert(accesses.end) && answered >= number & !ACCESSING
        };
        self.hear_from(target, is_answered).await;
    }

    /// The error of an operation that its target has refused, once.
    pub(super) fn take_fault(&self) -> Result<()> {
        if !self.has_sent.load(Relaxed) {
            return Ok(());
        }
        self.engine().with_dispatcher(|dispatcher, _| dispatcher.take_fault(self.hosting.number))
    }
}

#[cold]
fn no_such_rank(rank: i32, size: usize) -> Error {
    Error::new(ErrorClass::Rank, format!("the target is rank {rank}, but the size of the window's group is {size}"))
        .with_cure(format!("pass a rank from 0 to {}, or MPI_PROC_NULL", size - 1))
}
