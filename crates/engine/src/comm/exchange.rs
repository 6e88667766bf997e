//! The exchanges of plain values that constructors are built from.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use volley_datatype::Buffer;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Bridge, Comm};
use crate::coll::{Allgather, Blocks, Plain};
use crate::{ANY_SOURCE, Engine, Message, Mode, Pending, Result, Status};

/// # Safety
/// The buffer must only be read, by an operation that ends or is dropped while `value` lives.
unsafe fn readable<T: IntoBytes + Immutable + ?Sized>(value: &T) -> Buffer {
    // SAFETY: the caller's promise.
    unsafe { Buffer::contiguous(value.as_bytes().as_ptr().cast_mut(), size_of_val(value)) }
}

/// # Safety
/// The operation on the buffer must end or be dropped before `value` is used again.
unsafe fn writable<T: FromBytes + IntoBytes + ?Sized>(value: &mut T) -> Buffer {
    // SAFETY: the caller's promise, and any bytes are a value.
    unsafe { Buffer::contiguous(value.as_mut_bytes().as_mut_ptr(), size_of_val(value)) }
}

/// A value of each member, by rank. An intracommunicator has no remote ones.
pub(super) struct Gathered<T> {
    pub local: Vec<T>,
    pub remote: Vec<T>,
}

impl Bridge<'_> {
    /// Swaps letters of any length with the other leader.
    pub(super) async fn trade<T: Plain>(self, letter: &[T]) -> Result<Vec<T>> {
        let Bridge { channel, leader, tag } = self;
        // SAFETY: the send ends or is dropped within this function.
        let sent = channel.sending(&unsafe { readable(letter) }, leader, tag)?;
        let found = poll_fn(|_| channel.claim(leader, tag).map_or(Poll::Pending, Poll::Ready)).await;
        let answer = Arrival::start(channel.engine(), found)?.finish().await?;
        sent.await?;
        Ok(answer)
    }
}

/// A letter that is being received.
struct Arrival<'a, T> {
    /// This comes first, so that it is dropped before the memory that it writes to.
    receive: Pending<'a>,
    letter: Vec<T>,
    source: i32,
}

impl<'a, T: Plain> Arrival<'a, T> {
    fn start(engine: &'a Engine, (message, status): (Message, Status)) -> Result<Self> {
        let mut letter = vec![T::new_zeroed(); status.bytes / size_of::<T>()];
        // SAFETY: the letter's memory stays in place, unread, until the receive has ended or been dropped.
        let request = engine.imrecv(&unsafe { writable(&mut letter[..]) }, message)?;
        Ok(Arrival { receive: Pending::new(engine, request), letter, source: status.source })
    }

    async fn finish(self) -> Result<Vec<T>> {
        self.receive.await?;
        Ok(self.letter)
    }
}

impl Comm {
    pub(super) async fn gather_from_all<T: Plain>(&self, own: T) -> Result<Gathered<T>> {
        if self.is_inter() {
            return Box::pin(self.gather_from_both_groups(own)).await;
        }
        let mut local = vec![own; self.size() as usize];
        // SAFETY: the operation ends or is dropped before the values are read.
        let all = Blocks::packed(unsafe { writable(&mut local[..]) }, size_of::<T>());
        self.performing(&Allgather { own: None, all, is_even: true }).await?;
        Ok(Gathered { local, remote: Vec::new() })
    }

    async fn gather_from_both_groups<T: Plain>(&self, own: T) -> Result<Gathered<T>> {
        let collective = self.collective();
        let remote = collective.allgather_value(own).await?;
        Ok(Gathered { local: collective.local().allgather_value(own).await?, remote })
    }

    /// Delivers letters to ranks that do not know who writes to them, and returns all that came, in order of sender.
    ///
    /// A rank enters a barrier once its synchronous sends are matched, so when that ends every letter has been found.
    /// The cost follows the number of letters, not of ranks.
    pub(super) async fn post_letters<T: Plain>(&self, letters: &[(u32, Vec<T>)]) -> Result<Vec<T>> {
        let (engine, private) = (self.engine(), self.private_dup());
        let send = |(rank, letter): &(u32, Vec<T>)| {
            // SAFETY: the send ends or is dropped within this function.
            let request = private.isend(&unsafe { readable(&letter[..]) }, *rank as i32, 0, Mode::Synchronous)?;
            Ok(Pending::new(engine, request))
        };
        let sends: Vec<_> = letters.iter().map(send).collect::<Result<_>>()?;
        let mut all_found = pin!(async {
            for send in sends {
                send.await?;
            }
            self.barrier().await
        });
        let mut arrivals = Vec::new();
        poll_fn(|task| -> Poll<Result<()>> {
            while let Some(found) = private.claim(ANY_SOURCE, 0) {
                arrivals.push(Arrival::<T>::start(engine, found)?);
            }
            all_found.as_mut().poll(task)
        })
        .await?;
        arrivals.sort_by_key(|arrival| arrival.source);
        let mut received = Vec::new();
        for arrival in arrivals {
            received.extend(arrival.finish().await?);
        }
        Ok(received)
    }
}
