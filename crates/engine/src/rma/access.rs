//! Put, get and the accumulates: their checks, and the choice of a route.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use volley_datatype::{Buffer, Constructor, Datatype, Op, Predefined};

use super::cross::Across;
use super::operation::{Action, Operation, Section};
use super::regions::Cover;
use super::shared::Control;
use super::update::Update;
use super::window::{Flavor, Target, Window};
use crate::{Error, ErrorClass, PROC_NULL, Request, Result, Runner};

/// Up to this size, a round trip to a polling neighbour is quicker than a system call.
const LONGEST_ERRAND: usize = 2048;
/// An errand is taken back after this long, a few times what cross-memory attach takes.
const ERRAND_PATIENCE: Duration = Duration::from_micros(4);
const LOOKS_BETWEEN_CLOCKS: u32 = 256;
/// The kernel pins each run of a section on its own, so more runs than this of less than a page go as a message.
const MOST_SHORT_RUNS: usize = 32;
const SHORT_RUN: usize = 4096;
/// An origin takes in answers after so many orders, and waits if more than so many have none.
const ORDERS_BETWEEN_POLLS: u64 = 64;
const MOST_UNANSWERED: u64 = 1 << 14;
/// It waits too if the earlier orders that have none describe their datatypes in more bytes than this.
const MOST_LAYOUT_BYTES: usize = 1 << 20;

/// Some items in a target's part of the window.
#[derive(Clone, Copy)]
pub struct Remote<'a> {
    /// A rank of the window, or [`PROC_NULL`].
    pub rank: i32,
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Datatype,
}

/// How the caller learns that an operation has ended.
#[derive(Clone, Copy)]
pub enum Finish {
    /// By a flush or the end of the epoch. The operation returns [`Request::DONE`].
    WithEpoch,
    /// By the request too, whose error carries this label.
    ByRequest { owner: u32 },
}

impl Remote<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.count.saturating_mul(self.datatype.size())
    }

    /// The first `len` bytes, if they are within the target's limit.
    #[inline(always)]
    fn section(&self, len: usize, target: &Target) -> Option<Section<'_>> {
        let offset = self.displacement.checked_mul(target.part.unit as isize)?;
        let section = match self.datatype.as_predefined() {
            Some(element) if element.is_contiguous() => Section { offset, len, layout: None },
            _ => self.derived_section(offset, len)?,
        };
        (section.span()?.end <= target.limit).then_some(section)
    }

    fn derived_section(&self, offset: isize, len: usize) -> Option<Section<'_>> {
        let datatype = self.datatype;
        if datatype.is_contiguous() || len <= datatype.size() && datatype.layout().mean_run() == datatype.size() {
            return Some(Section { offset: offset.checked_add(datatype.true_lb())?, len, layout: None });
        }
        Some(Section { offset, len, layout: Some(datatype.layout()) })
    }
}

impl Window {
    #[inline(always)]
    pub fn put(&self, origin: &Buffer, to: Remote, finish: Finish) -> Result<Request> {
        check_fit(to, ("the origin", origin.len()), ("the target", to.len()))?;
        self.perform(Operation { action: Action::Put, operands: origin, result: origin }, to, origin.len(), finish)
            .inspect(|_| self.count(to, origin.len(), None))
    }

    #[inline(always)]
    pub fn get(&self, result: &Buffer, from: Remote, finish: Finish) -> Result<Request> {
        check_fit(from, ("the target", from.len()), ("the origin", result.len()))?;
        self.perform(Operation { action: Action::Get, operands: result, result }, from, from.len(), finish)
            .inspect(|_| self.count(from, 0, Some(from.len())))
    }

    /// Updates each element atomically, and gives the old values if there is a `result`.
    /// The buffers hold elements of the target's type. [`Op::NoOp`] ignores `origin`.
    #[inline(always)]
    pub fn accumulate(
        &self,
        origin: &Buffer,
        result: Option<&Buffer>,
        to: Remote,
        op: Op,
        finish: Finish,
    ) -> Result<Request> {
        let len = if op == Op::NoOp { to.len() } else { origin.len() };
        check_fit(to, ("the origin", len), ("the target", to.len()))?;
        check_fit(to, ("the target", len), ("the result buffer", result.map_or(len, Buffer::len)))?;
        let update = to.datatype.element().and_then(|element| Update::new(Some(op), element, result.is_some()));
        let action = match update {
            Some(update) => Action::Update(update),
            None if len == 0 || to.rank == PROC_NULL => Action::Put,
            None => return Err(cannot_accumulate(op, to.datatype.element())),
        };
        // `MPI_Fetch_and_op` counts as sending its one element, whatever the operation.
        let sent = if op == Op::NoOp && to.count != 1 { 0 } else { len };
        self.perform(Operation { action, operands: origin, result: result.unwrap_or(origin) }, to, len, finish)
            .inspect(|_| self.count(to, sent, result.map(|_| len)))
    }

    /// Replaces one element with `new` if it equals `expected`, and gives the old value. Each buffer holds one element.
    #[inline]
    pub fn compare_and_swap(&self, new: &Buffer, expected: &Buffer, result: &Buffer, to: Remote) -> Result<()> {
        let is_predefined = matches!(to.datatype.constructor(), None | Some(Constructor::Fortran(_)));
        let element = to.datatype.element().filter(|_| is_predefined);
        let update = element.and_then(|element| Update::new(None, element, true)).ok_or_else(cannot_compare)?;
        let (len, mut values) = (update.element.size(), [0; 2 * size_of::<i128>()]);
        new.pack(0, &mut values[..len]);
        expected.pack(0, &mut values[len..2 * len]);
        // SAFETY: operands this short are used or copied before `perform` returns.
        let operands = unsafe { Buffer::contiguous(values.as_mut_ptr(), 2 * len) };
        let operation = Operation { action: Action::Update(update), operands: &operands, result };
        self.perform(operation, to, len, Finish::WithEpoch).map(|_| self.count(to, len, Some(len)))
    }

    #[inline(always)]
    fn count(&self, to: Remote, sent: usize, fetched: Option<usize>) {
        let engine = self.engine();
        if engine.bookkeeper.is_active()
            && self.is_counted
            && let Some(target) = u32::try_from(to.rank).ok().map(|rank| self.group().process(rank))
            && engine.directory.is_own(target)
        {
            engine.count_one_sided(target.rank, sent, fetched);
        }
    }

    #[inline(always)]
    fn perform(&self, operation: Operation, to: Remote, len: usize, finish: Finish) -> Result<Request> {
        if to.rank == PROC_NULL {
            return Ok(Request::DONE);
        }
        let target = self.target(to.rank)?;
        if !self.may_access(target) {
            return Err(no_epoch(to.rank));
        }
        if len == 0 {
            return Ok(Request::DONE);
        }
        let section = to.section(len, target).ok_or_else(|| self.out_of_range(target, to))?;
        if let Some(control) = &target.control
            && target.mapped != 0
        {
            // SAFETY: the section is within the target's part, which is mapped there.
            operation.apply(control, &unsafe { section.in_window_at(target.mapped) }, 0, len);
            self.note_stores();
            return Ok(Request::DONE);
        }
        self.perform_unmapped(target, operation, section, finish)?.ok_or_else(|| self.out_of_range(target, to))
    }

    /// `None` if the section is not attached.
    #[inline(never)]
    fn perform_unmapped(
        &self,
        target: &Target,
        operation: Operation,
        section: Section,
        finish: Finish,
    ) -> Result<Option<Request>> {
        let by_message = || self.send(target, operation, section, finish).map(Some);
        let Some(control) = &target.control else {
            return self.access_remotely(target, operation, section, finish).map_or_else(by_message, |it| it.map(Some));
        };
        if target.offer.is_some() && self.perform_on_device(target, control, operation, section) {
            return Ok(Some(Request::DONE));
        }
        let mut mapped = None;
        if self.flavor == Flavor::Dynamic {
            match self.find_attached(target, control, section) {
                Some((Cover::Outside, _)) => return Ok(None),
                Some((Cover::OnDevice, _)) | None => return by_message(),
                Some((_, base)) => mapped = base,
            }
        }
        let is_scattered = section.layout.is_some_and(|layout| {
            layout.mean_run() < SHORT_RUN && section.len / layout.mean_run().max(1) > MOST_SHORT_RUNS
        });
        let memory = target.memory.filter(|_| !is_scattered);
        if mapped.is_none() && memory.is_none() {
            return by_message();
        }
        if matches!(operation.action, Action::Update(_)) && target.last_order.load(Relaxed) != 0 {
            // Accumulates take effect in the order of their calls.
            self.engine().block_on(self.settle(target, &target.last_order));
        }
        if let Some(base) = mapped {
            // SAFETY: the section is attached, and mapped as if the window started there.
            operation.apply(control, &unsafe { section.in_window_at(base) }, 0, section.len);
            self.note_stores();
        } else if let Some(memory) = memory
            && !self.run_errand(target, control, operation, section)
        {
            match (Across { memory, base: target.base, section }).perform(operation, control) {
                // The target has died. The job is about to end, and must not blame this rank.
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => return by_message(),
                outcome => outcome.map_err(|error| unreachable_memory(target, &error))?,
            }
            self.note_stores();
        }
        Ok(Some(Request::DONE))
    }

    /// How a section lies in a dynamic window and, if it is mapped, where that puts the target's address 0.
    fn find_attached(&self, target: &Target, control: &Control, section: Section) -> Option<(Cover, Option<usize>)> {
        if target.address.rank == self.rank() {
            return Some((self.attached().ok()?.cover(section), Some(0)));
        }
        let (engine, seat) = (self.engine(), target.seat?);
        let cover = Cover::find_at(engine, seat, control, section)?;
        let Cover::Within(region) = cover else { return Some((cover, None)) };
        let start =
            region.place.is_somewhere().then(|| engine.map_place(seat, region.place, region.end - region.start).ok());
        Some((cover, start.flatten().map(|start| start.expose_provenance().get().wrapping_sub(region.start))))
    }

    /// Lets a neighbour that is polling carry out a short operation. Returns false, with nothing done, if it is not.
    #[inline]
    fn run_errand(&self, target: &Target, control: &Control, operation: Operation, section: Section) -> bool {
        let (engine, peer) = (self.engine(), target.address.peer);
        let Some(node) = engine.node().filter(|_| !engine.patience.yields_at_once()) else { return false };
        let send = |dispatcher: &mut super::Dispatcher, network: &mut _| {
            dispatcher.send_errand(network, target.address, operation, section)
        };
        let is_short = section.layout.is_none() && section.len <= LONGEST_ERRAND;
        let Some(number) = is_short.then(|| engine.with_dispatcher(send)).flatten() else {
            // The neighbour may be back, and may have errands of its own.
            engine.advance(Runner::ProgramThread);
            return false;
        };
        let mut since = None;
        while since.is_none_or(|since: Instant| since.elapsed() < ERRAND_PATIENCE) {
            for _ in 0..LOOKS_BETWEEN_CLOCKS {
                if engine.advance(Runner::ProgramThread)
                    && engine.with_dispatcher(|dispatcher, _| dispatcher.answered(peer)) >= number
                {
                    return true;
                }
            }
            since.get_or_insert_with(Instant::now);
        }
        if control.claim_errand(node.own_seat(), number) {
            return false;
        }
        engine.block_on(self.answer_to(target, number));
        true
    }

    /// The operation's request, and its slot if it has one.
    pub(super) fn open_request(&self, finish: Finish) -> Result<(Request, Option<u32>)> {
        let Finish::ByRequest { owner } = finish else { return Ok((Request::DONE, None)) };
        let request = self.engine().open_request(owner)?;
        Ok((request, Some(self.engine().state.lock().messaging.requests.find(request)?)))
    }

    fn send(&self, target: &Target, operation: Operation, section: Section, finish: Finish) -> Result<Request> {
        let (engine, mut layout) = (self.engine(), Vec::new());
        section.layout.inspect(|shape| shape.encode(&mut layout));
        let layout_len = layout.len();
        if u32::try_from(layout_len).is_err() {
            return Err(Error::new(ErrorClass::Type, "the description of the target datatype takes over 4 GiB"));
        }
        let (request, slot) = self.open_request(finish)?;
        let number = self.order(target, |dispatcher, network| {
            dispatcher.send_operation(network, target.address, operation, (section, layout), slot)
        });
        if number.is_multiple_of(ORDERS_BETWEEN_POLLS) {
            engine.advance(Runner::ProgramThread);
            engine.block_on(self.answer_to(target, number.saturating_sub(MOST_UNANSWERED)));
        }
        if layout_len > 0 {
            let (peer, most) = (target.address.peer, MOST_LAYOUT_BYTES + layout_len);
            engine.block_on(self.hear_from(target, |dispatcher| dispatcher.unanswered_layouts(peer) <= most));
        }
        Ok(request)
    }

    #[cold]
    fn out_of_range(&self, target: &Target, Remote { rank, displacement, count, datatype }: Remote) -> Error {
        let first = displacement as i128 * target.part.unit as i128;
        let Ok(span) = datatype.span(count) else {
            return Error::new(ErrorClass::RmaRange, format!("{count} items of the target datatype fit no window"));
        };
        let (start, last) = (first + span.start as i128, first + span.end as i128 - 1);
        if self.flavor == Flavor::Dynamic {
            let cause =
                format!("the access reaches addresses {start:#x} to {last:#x}, which rank {rank} has not all attached");
            return Error::new(ErrorClass::RmaRange, cause).with_cure(
                "use addresses from MPI_Get_address at the target, between its MPI_Win_attach and MPI_Win_detach",
            );
        }
        let (size, unit) = (target.part.size, target.part.unit);
        Error::new(
            ErrorClass::RmaRange,
            format!("the access reaches bytes {start} to {last}, but rank {rank}'s window has {size}"),
        )
        .with_cure(format!(
            "check the count, and the displacement {displacement}, which counts in units of {unit} bytes"
        ))
    }
}

/// As with a message, the side that takes the data may have room to spare.
#[inline(always)]
fn check_fit(remote: Remote, giver: (&str, usize), taker: (&str, usize)) -> Result<()> {
    #[cold]
    fn truncation((giver, given): (&str, usize), (taker, room): (&str, usize)) -> Error {
        Error::new(ErrorClass::Truncate, format!("{giver} gives {given} bytes, but {taker} takes only {room}"))
            .with_cure("give both sides counts and datatypes that describe the same elements")
    }
    if giver.1 <= taker.1 || remote.rank == PROC_NULL { Ok(()) } else { Err(truncation(giver, taker)) }
}

#[cold]
fn no_epoch(rank: i32) -> Error {
    Error::new(ErrorClass::RmaSync, format!("no epoch is open for access to rank {rank}"))
        .with_cure("open one with MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all")
}

#[cold]
fn cannot_accumulate(op: Op, element: Option<Predefined>) -> Error {
    match element {
        Some(element) => Error::new(ErrorClass::Op, format!("{} is not defined on {element}", op.name())),
        None => Error::new(ErrorClass::Type, "the target datatype mixes several predefined types")
            .with_cure("accumulate each predefined type in a call of its own"),
    }
}

#[cold]
fn cannot_compare() -> Error {
    Error::new(ErrorClass::Type, "compare-and-swap takes only predefined integer, logical and byte types")
        .with_cure("pass an integer type of the same size")
}

#[cold]
fn unreachable_memory(target: &Target, error: &std::io::Error) -> Error {
    let rank = target.address.rank;
    Error::new(
        ErrorClass::Buffer,
        format!("copying between the origin's buffer and rank {rank}'s window failed: {error}"),
    )
    .with_cure("keep both allocated while they are in use; for a device's memory, set VOLLEY_SINGLE_COPY=false")
}
