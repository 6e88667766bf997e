//! Partitioned transfers, over ordinary messages.
//!
//! When it is made, a send tells its receiver how it is cut and names a new context. These offers are matched like
//! any message, so sends and receives pair up in the order of their making. In each round every partition of the
//! sender's is then one message in that context, tagged with its number. Messages of one tag keep their order, which
//! keeps the rounds apart. The receiver may cut the data differently.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use volley_datatype::Buffer;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::comm::Traffic;
use crate::progress::BiasedLock;
use crate::{Channel, Comm, Context, Engine, Error, ErrorClass, Mode, PROC_NULL, Request, Result, Runner, Status};

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Offer {
    context: Context,
    partitions: usize,
    partition_size: usize,
}

impl Offer {
    fn bytes_of(&self, partition: usize) -> Range<usize> {
        partition * self.partition_size..(partition + 1) * self.partition_size
    }

    fn size(&self) -> usize {
        self.partitions * self.partition_size
    }

    fn open(&self, comm: &Comm) -> Channel {
        Channel::open(comm.engine().clone(), self.context, comm.rank() as i32, comm.peers().clone())
    }
}

/// The program's data as contiguous bytes: itself, or a packed copy if it has gaps.
struct Flat {
    data: Buffer,
    copy: Vec<u8>,
}

impl Flat {
    fn new(data: Buffer) -> Self {
        Flat { copy: vec![0; if data.placement().1.is_none() { 0 } else { data.len() }], data }
    }

    fn part(&mut self, bytes: Range<usize>) -> Buffer {
        // SAFETY: the range is checked, and each round's task keeps the copy alive until its messages have ended.
        let copied = || unsafe { Buffer::contiguous(self.copy.as_mut_ptr().wrapping_add(bytes.start), bytes.len()) };
        self.data.part(bytes.start, bytes.len()).unwrap_or_else(copied)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    NotStarted,
    Moving(Request),
    Done,
}

/// The messages of one round, by the sender's partitions.
struct Round {
    flat: Flat,
    parts: Vec<Part>,
    /// The parts before this one are done.
    next: usize,
}

impl Round {
    fn new(data: Buffer) -> Self {
        Round { flat: Flat::new(data), parts: Vec::new(), next: 0 }
    }

    fn restart(&mut self, partitions: usize) {
        self.parts.clear();
        self.parts.resize(partitions, Part::NotStarted);
        self.next = 0;
    }

    /// Whether a part's message has ended. `ended` runs once, when that is first seen.
    fn is_done(&mut self, engine: &Engine, part: usize, ended: impl FnOnce(&Flat, usize)) -> Result<bool> {
        if let Part::Moving(request) = self.parts[part]
            && let Some(completion) = engine.take(request)?
        {
            self.parts[part] = Part::Done;
            completion.into_result()?;
            ended(&self.flat, part);
        }
        Ok(self.parts[part] == Part::Done)
    }

    fn is_over(&mut self, engine: &Engine, ended: impl Fn(&Flat, usize)) -> Result<bool> {
        while self.next < self.parts.len() && self.is_done(engine, self.next, &ended)? {
            self.next += 1;
        }
        Ok(self.next == self.parts.len())
    }
}

/// A request that ends when `poll` gives a status.
fn spawn(engine: &Engine, mut poll: impl FnMut() -> Result<Option<Status>> + Send + 'static) -> Result<Request> {
    engine.spawn(
        0,
        Runner::AnyThread,
        std::future::poll_fn(move |_| poll().transpose().map_or(Poll::Pending, Poll::Ready)),
    )
}

fn check_partition(partition: usize, partitions: usize) -> Result<()> {
    if partition < partitions {
        return Ok(());
    }
    Err(Error::new(ErrorClass::Arg, format!("there is no partition {partition}; the request has {partitions}")))
}

pub struct PartitionedSend {
    channel: Channel,
    dest: i32,
    offer: Offer,
    round: BiasedLock<Round>,
}

impl PartitionedSend {
    /// `data` holds all the partitions, which are of one size.
    pub fn new(comm: &Comm, data: Buffer, partitions: usize, dest: i32, tag: i32) -> Result<Arc<Self>> {
        let partition_size = data.len().checked_div(partitions).unwrap_or(0);
        let mut offer = Offer { context: comm.engine().new_context(), partitions, partition_size };
        // SAFETY: a copied send is done with its buffer when it returns.
        let bytes = unsafe { Buffer::contiguous(offer.as_mut_bytes().as_mut_ptr(), size_of::<Offer>()) };
        comm.engine().free(comm.channel(Traffic::Partitioned).isend(&bytes, dest, tag, Mode::Copied)?)?;
        Ok(Arc::new(PartitionedSend {
            channel: offer.open(comm),
            dest,
            offer,
            round: BiasedLock::new(Round::new(data)),
        }))
    }

    /// Begins a round. The last one must have ended.
    pub fn start(self: &Arc<Self>) -> Result<Request> {
        self.round.lock().restart(self.offer.partitions);
        let this = self.clone();
        spawn(self.channel.engine(), move || {
            Ok(this.round.lock().is_over(this.channel.engine(), |_, _| ())?.then_some(Status::EMPTY))
        })
    }

    /// Sends these partitions of the round that has begun.
    pub fn mark_ready(&self, partitions: impl IntoIterator<Item = usize>) -> Result<()> {
        let sent = partitions.into_iter().try_for_each(|partition| self.send(partition));
        self.channel.engine().wake_waiters();
        sent
    }

    fn send(&self, partition: usize) -> Result<()> {
        let Round { flat, parts, .. } = &mut *self.round.lock();
        check_partition(partition, parts.len())?;
        if parts[partition] != Part::NotStarted {
            let error = Error::new(ErrorClass::Arg, format!("partition {partition} is already marked ready"));
            return Err(error.with_cure("mark each partition once after each MPI_Start"));
        }
        let bytes = self.offer.bytes_of(partition);
        let part = flat.part(bytes.clone());
        if !flat.copy.is_empty() {
            part.copy_from(0, &flat.data, bytes.start, bytes.len());
        }
        parts[partition] = Part::Moving(self.channel.isend(&part, self.dest, partition as i32, Mode::Standard)?);
        Ok(())
    }
}

/// The receive of the sender's offer, which holds the memory that it writes.
struct AwaitedOffer {
    request: Request,
    bytes: Vec<u8>,
}

struct Receiving {
    awaited: Option<AwaitedOffer>,
    paired: Option<(Offer, Channel)>,
    /// Whether this round's receives are posted, which has to wait for the offer.
    is_posted: bool,
    round: Round,
}

pub struct PartitionedReceive {
    comm: Arc<Comm>,
    source: i32,
    tag: i32,
    partitions: usize,
    state: BiasedLock<Receiving>,
}

impl PartitionedReceive {
    /// `data` holds all the partitions, which are of one size.
    pub fn new(comm: &Arc<Comm>, data: Buffer, partitions: usize, source: i32, tag: i32) -> Result<Arc<Self>> {
        let mut bytes = vec![0; size_of::<Offer>()];
        // SAFETY: the bytes stay on the heap until the receive has ended, even if this value is dropped before.
        let room = unsafe { Buffer::contiguous(bytes.as_mut_ptr(), bytes.len()) };
        let awaited =
            Some(AwaitedOffer { request: comm.channel(Traffic::Partitioned).irecv(&room, source, tag)?, bytes });
        let state = BiasedLock::new(Receiving { awaited, paired: None, is_posted: false, round: Round::new(data) });
        Ok(Arc::new(PartitionedReceive { comm: comm.clone(), source, tag, partitions, state }))
    }

    /// Begins a round. The last one must have ended.
    pub fn start(self: &Arc<Self>) -> Result<Request> {
        if self.source == PROC_NULL {
            return self.comm.irecv(&Buffer::EMPTY, PROC_NULL, self.tag);
        }
        self.state.lock().is_posted = false;
        let this = self.clone();
        spawn(self.comm.engine(), move || this.poll())
    }

    fn poll(&self) -> Result<Option<Status>> {
        let state = &mut *self.state.lock();
        let Some(offer) = self.post(state)? else { return Ok(None) };
        if !state.round.is_over(self.comm.engine(), |flat, part| unpack(flat, offer.bytes_of(part)))? {
            return Ok(None);
        }
        Ok(Some(Status { source: self.source, tag: self.tag, bytes: offer.size(), cancelled: false }))
    }

    /// Posts this round's receives, once the offer is here.
    fn post(&self, state: &mut Receiving) -> Result<Option<Offer>> {
        if let Some(AwaitedOffer { request, bytes }) = &state.awaited
            && self.comm.engine().take(*request)?.is_some()
        {
            let offer = Offer::read_from_bytes(bytes).expect("the bytes are as many as an offer has");
            (state.awaited, state.paired) = (None, Some((offer, offer.open(&self.comm))));
        }
        let Some((offer, channel)) = &state.paired else { return Ok(None) };
        let (sent, room) = (offer.size(), state.round.flat.data.len());
        if sent > room {
            let cause = format!("rank {} sends {sent} bytes in all; the buffer holds {room}", self.source);
            return Err(Error::new(ErrorClass::Truncate, cause).with_cure("give both sides the same total size"));
        }
        if !std::mem::replace(&mut state.is_posted, true) {
            state.round.restart(offer.partitions);
            for part in 0..offer.partitions {
                let room = state.round.flat.part(offer.bytes_of(part));
                state.round.parts[part] = Part::Moving(channel.irecv(&room, self.source, part as i32)?);
            }
        }
        Ok(Some(*offer))
    }

    /// Whether one of the receiver's partitions is complete in the round of the request `round`. Makes progress.
    pub fn has_arrived(&self, round: Request, partition: usize) -> Result<bool> {
        check_partition(partition, self.partitions)?;
        if self.source == PROC_NULL {
            return Ok(true);
        }
        let engine = self.comm.engine();
        engine.progress();
        let arrived = self.is_complete(partition)?;
        // A program that has seen every partition expects its next test to succeed, whichever thread polls the task.
        if arrived && self.poll()?.is_some() {
            engine.wait_until(|| engine.peek(round).transpose())?;
        }
        Ok(arrived)
    }

    fn is_complete(&self, partition: usize) -> Result<bool> {
        let state = &mut *self.state.lock();
        let Some(offer) = self.post(state)? else { return Ok(false) };
        let (size, theirs) = match state.round.flat.data.len() / self.partitions {
            // Empty partitions arrive with the sender's partitions at the same fraction of the whole.
            0 => (offer.partitions, self.partitions),
            size => (size, offer.partition_size.max(1)),
        };
        for part in partition * size / theirs..((partition + 1) * size).div_ceil(theirs).min(offer.partitions) {
            if !state.round.is_done(self.comm.engine(), part, |flat, part| unpack(flat, offer.bytes_of(part)))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn unpack(flat: &Flat, bytes: Range<usize>) {
    if !flat.copy.is_empty() {
        // SAFETY: the range lies in the copy, and its message has ended, while others may be writing beside it.
        flat.data.unpack(bytes.start, unsafe {
            std::slice::from_raw_parts(flat.copy.as_ptr().add(bytes.start), bytes.len())
        });
    }
}

/// A receive that is freed unused still takes its offer, so that the next one pairs with the next send.
impl Drop for PartitionedReceive {
    fn drop(&mut self) {
        let Some(awaited) = self.state.lock().awaited.take() else { return };
        let (engine, comm) = (self.comm.engine(), self.comm.clone());
        let task = spawn(engine, move || {
            // Naming the whole value moves its bytes into the task too.
            let awaited = &awaited;
            Ok(comm.engine().take(awaited.request)?.map(|_| Status::EMPTY))
        });
        task.and_then(|task| engine.free(task)).expect("the table has room for a request");
    }
}
