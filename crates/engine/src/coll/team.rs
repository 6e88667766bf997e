//! Some ranks of a communicator, numbered from 0, and the messages of one operation between them.

use std::pin::Pin;
use std::task::{Context, Poll};

use volley_datatype::Buffer;

use super::signature::{SAME_SIZE, Tag, wrong_size};
use crate::comm::Traffic;
use crate::{ANY_TAG, Channel, Comm, Error, ErrorClass, Pending, Result};

/// The most ranks of one node that all deal with each other directly.
pub(super) const LARGEST_TEAM: u32 = 32;
/// So few ranks deal with each other directly wherever they are.
const HANDFUL: u32 = 4;
const POLLS_BETWEEN_CHECKS: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    channel: &'a Channel,
    tag: Tag,
    /// The members' ranks in the communicator, unless they are all of it.
    members: Option<&'a [u32]>,
    pub rank: u32,
    pub size: u32,
    /// The size of this rank's own group, if the members are the remote group of an intercommunicator.
    pub outsiders: Option<u32>,
}

impl<'a> Team<'a> {
    /// A communicator's local group.
    pub fn local(comm: &'a Comm, tag: Tag) -> Self {
        let channel = comm.channel(if comm.is_inter() { Traffic::Local } else { Traffic::Collective });
        Team { channel, tag, members: None, rank: comm.rank(), size: comm.size(), outsiders: None }
    }

    /// An intercommunicator's remote group.
    pub fn remote(comm: &'a Comm, tag: Tag) -> Self {
        let (channel, size) = (comm.channel(Traffic::Collective), comm.peers().size());
        Team { channel, tag, members: None, rank: comm.rank(), size, outsiders: Some(comm.size()) }
    }

    /// The remote group if there is one, and otherwise the local group.
    pub fn peers(comm: &'a Comm, tag: Tag) -> Self {
        if comm.is_inter() { Team::remote(comm, tag) } else { Team::local(comm, tag) }
    }

    /// The part of a whole group in which this rank is number `rank`.
    pub fn part(self, members: &'a [u32], rank: u32) -> Self {
        Team { members: Some(members), rank, size: members.len() as u32, ..self }
    }

    pub fn rank_in_comm(self, member: u32) -> u32 {
        self.members.map_or(member, |members| members[member as usize])
    }

    pub fn is_blocking(self) -> bool {
        self.tag.is_blocking()
    }

    /// The member `distance` places on, going round.
    pub fn ahead(self, distance: u32) -> u32 {
        (self.rank + distance) % self.size
    }

    pub fn behind(self, distance: u32) -> u32 {
        (self.rank + self.size - distance) % self.size
    }

    /// 1, 2, 4 and so on, below the size.
    pub fn distances(self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        (0..self.size.next_power_of_two().ilog2()).map(|round| 1 << round)
    }

    /// Whether one round of many short messages beats several rounds of few. Every member gets the same answer.
    ///
    /// Where ranks outnumber cores, each round costs a context switch for every rank.
    pub fn is_flat(self) -> bool {
        self.size <= HANDFUL || self.shares_cores()
    }

    /// Whether it is a team of modest size on one crowded node. Every member gets the same answer.
    pub fn shares_cores(self) -> bool {
        self.size <= LARGEST_TEAM
            && self.channel.engine().job().crowded()
            && (1..self.size).all(|member| self.is_with_first(member))
    }

    /// Whether the first member and the last are on different nodes. Every member gets the same answer.
    pub fn ends_are_apart(self) -> bool {
        !self.is_with_first(self.size - 1)
    }

    fn is_with_first(self, member: u32) -> bool {
        let node = |member| self.channel.engine().node_of(self.channel.peers().process(self.rank_in_comm(member)));
        node(member) == node(0)
    }

    pub fn sending(self, to: u32, data: impl Into<Buffer>) -> Result<Pending<'a>> {
        self.channel.sending(&data.into(), self.rank_in_comm(to) as i32, self.tag.0)
    }

    /// For a rank that receives at the same time, and so gains nothing from cutting its data finely.
    pub fn trading(self, to: u32, data: impl Into<Buffer>) -> Result<Pending<'a>> {
        self.channel.trading(&data.into(), self.rank_in_comm(to) as i32, self.tag.0)
    }

    #[inline]
    pub fn receiving(self, from: u32, data: impl Into<Buffer>) -> Result<Arrival<'a>> {
        let (data, source) = (data.into(), self.rank_in_comm(from));
        let pending = match self.channel.receive_whole(&data, source as i32, self.tag.0) {
            true => None,
            false => Some(self.channel.receiving(&data, source as i32, self.tag.0)?),
        };
        Ok(Arrival { pending, channel: self.channel, tag: self.tag, source, len: data.len(), polls: 0 })
    }

    #[inline]
    pub async fn send(self, to: u32, data: impl Into<Buffer>) -> Result<()> {
        self.sending(to, data)?.await.map(drop)
    }

    #[inline]
    pub async fn receive(self, from: u32, data: impl Into<Buffer>) -> Result<()> {
        self.receiving(from, data)?.await
    }

    /// Sends and receives at once.
    pub async fn trade(self, to: u32, sent: impl Into<Buffer>, from: u32, received: impl Into<Buffer>) -> Result<()> {
        let (sending, arrival) = (self.trading(to, sent)?, self.receiving(from, received)?);
        arrival.await?;
        sending.await.map(drop)
    }
}

/// What a rank sends to itself.
#[inline]
pub(super) fn copy_own(sent: &Buffer, received: &Buffer) -> Result<()> {
    check_own(sent, received)?;
    received.copy_from(0, sent, 0, sent.len());
    Ok(())
}

#[inline(always)]
pub(super) fn check_own(sent: &Buffer, received: &Buffer) -> Result<()> {
    if sent.len() != received.len() {
        return Err(wrong_size(format_args!("the send count and type give"), sent.len(), received.len()));
    }
    Ok(())
}

/// A receive that must fill its buffer exactly, and fails if the sender is in another operation.
#[must_use = "dropping this abandons the receive"]
pub(super) struct Arrival<'a> {
    /// `None` if the data was there at once.
    pending: Option<Pending<'a>>,
    channel: &'a Channel,
    tag: Tag,
    source: u32,
    len: usize,
    polls: u32,
}

impl Future for Arrival<'_> {
    type Output = Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Some(pending) = &mut self.pending else { return Poll::Ready(Ok(())) };
        match Pin::new(pending).poll(context) {
            Poll::Ready(Ok(status)) if status.bytes == self.len => Poll::Ready(Ok(())),
            Poll::Ready(Ok(status)) => {
                Poll::Ready(Err(wrong_size(format_args!("rank {} sent", self.source), status.bytes, self.len)))
            }
            Poll::Ready(Err(error)) if error.class() == ErrorClass::Truncate => {
                Poll::Ready(Err(Error::new(error.class(), format!("the sizes disagree: {error}")).with_cure(SAME_SIZE)))
            }
            Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
            Poll::Pending => self.contradiction().map_or(Poll::Pending, |error| Poll::Ready(Err(error))),
        }
    }
}

impl Arrival<'_> {
    fn contradiction(&mut self) -> Option<Error> {
        self.polls = self.polls.wrapping_add(1);
        if self.polls % POLLS_BETWEEN_CHECKS != 1 {
            return None;
        }
        let theirs = Tag(self.channel.peek(self.source as i32, ANY_TAG)?.tag);
        let ranks = self.channel.peers().size();
        self.tag.contradicts(theirs).then(|| self.tag.signature().disagreement(self.source, theirs.signature(), ranks))
    }
}
