//! Collectives for the engine's own use, most of them on plain values.

use volley_datatype::Buffer;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::signature::{Kind, Tag};
use super::team::Team;
use super::{Blocks, across, messages};
use crate::{Comm, Error, ErrorClass, Result};

/// Data that can travel as its bytes.
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + Sync> Plain for T {}

/// Every use below awaits its operation while the values are borrowed, and an abandoned one touches nothing.
fn source<T: Plain>(values: &[T]) -> Buffer {
    // SAFETY: see above; the buffer is only sent.
    unsafe { Buffer::contiguous(values.as_ptr().cast_mut().cast(), size_of_val(values)) }
}

fn target<T: Plain>(values: &mut [T]) -> Buffer {
    // SAFETY: as in `source`; any bytes are valid values.
    unsafe { Buffer::contiguous(values.as_mut_ptr().cast(), size_of_val(values)) }
}

fn zeroed<T: Plain>(len: usize) -> Vec<T> {
    vec![T::new_zeroed(); len]
}

/// A place in the order of a communicator's collectives.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(Tag);

/// Any number of exchanges, one after the other, that count as one collective operation.
///
/// On an intercommunicator the peers are the remote group, and only the exchanges without a root are defined.
#[derive(Clone, Copy)]
pub struct Collective<'a> {
    comm: &'a Comm,
    tag: Tag,
    is_across: bool,
}

impl Comm {
    /// Takes the next place in the order of collectives, for a task to [`resume`](Self::resume).
    pub fn ticket(&self) -> Ticket {
        Ticket(Tag::new(self.collectives.next_number(), Kind::Internal, 0))
    }

    pub fn resume(&self, ticket: Ticket) -> Collective<'_> {
        Collective { comm: self, tag: ticket.0, is_across: self.is_inter() }
    }

    /// Starts the next collective operation.
    pub fn collective(&self) -> Collective<'_> {
        self.resume(self.ticket())
    }
}

impl<'a> Collective<'a> {
    /// The same operation among the local group of an intercommunicator.
    pub fn local(self) -> Self {
        Collective { is_across: false, ..self }
    }

    fn team(self) -> Team<'a> {
        if self.is_across { Team::remote(self.comm, self.tag) } else { Team::local(self.comm, self.tag) }
    }

    fn rank(self) -> u32 {
        self.comm.rank()
    }

    fn peers(self) -> u32 {
        self.team().size
    }

    pub async fn barrier(self) -> Result<()> {
        if self.is_across { across::barrier(self.comm, self.tag).await } else { messages::barrier(self.team()).await }
    }

    pub async fn bcast(self, data: &Buffer, root: u32) -> Result<()> {
        messages::bcast(self.team(), data, root).await
    }

    pub async fn gather(self, own: &Buffer, all: &Blocks, root: u32) -> Result<()> {
        messages::gather(self.team(), Some(own), (self.rank() == root).then_some(all), root, true).await
    }

    pub async fn allgather(self, own: &Buffer, all: &Blocks) -> Result<()> {
        self.allgatherv(own, all).await
    }

    pub async fn allgatherv(self, own: &Buffer, all: &Blocks) -> Result<()> {
        messages::allgather(self.team(), Some(own), all).await
    }

    pub async fn alltoall(self, sent: &Blocks, received: &Blocks) -> Result<()> {
        messages::alltoall(self.team(), Some(sent), received, true).await
    }

    pub async fn alltoallv(self, sent: &Blocks, received: &Blocks) -> Result<()> {
        messages::alltoall(self.team(), Some(sent), received, false).await
    }

    /// The root's value. The others' values are ignored.
    pub async fn bcast_value<T: Plain>(self, value: T, root: u32) -> Result<T> {
        let mut values = [value];
        self.bcast(&target(&mut values), root).await?;
        Ok(values[0])
    }

    /// The root's values, however many they are.
    pub async fn bcast_vec<T: Plain>(self, mut values: Vec<T>, root: u32) -> Result<Vec<T>> {
        let len = self.bcast_value(values.len(), root).await?;
        values.resize(len, T::new_zeroed());
        self.bcast(&target(&mut values), root).await?;
        Ok(values)
    }

    /// Each rank's value at the root, and nothing elsewhere.
    pub async fn gather_value<T: Plain>(self, value: T, root: u32) -> Result<Vec<T>> {
        let mut all = zeroed(if self.rank() == root { self.peers() as usize } else { 0 });
        self.gather(&source(&[value]), &Blocks::packed(target(&mut all), size_of::<T>()), root).await?;
        Ok(all)
    }

    /// Each peer's value.
    pub async fn allgather_value<T: Plain>(self, value: T) -> Result<Vec<T>> {
        let mut all = zeroed(self.peers() as usize);
        self.allgather(&source(&[value]), &Blocks::packed(target(&mut all), size_of::<T>())).await?;
        Ok(all)
    }

    /// Each peer's values, however many they are.
    pub async fn allgather_vec<T: Plain>(self, values: &[T]) -> Result<Vec<Vec<T>>> {
        let mut all: Vec<Vec<T>> = self.allgather_value(values.len()).await?.into_iter().map(zeroed).collect();
        let blocks = all.iter_mut().map(|values| target(values)).collect();
        self.allgatherv(&source(values), &blocks).await?;
        Ok(all)
    }

    /// Gives each peer one value, and returns the one from each.
    pub async fn alltoall_value<T: Plain>(self, values: &[T]) -> Result<Vec<T>> {
        let mut all = zeroed(self.peers() as usize);
        let blocks = |buffer| Blocks::packed(buffer, size_of::<T>());
        self.alltoall(&blocks(source(values)), &blocks(target(&mut all))).await?;
        Ok(all)
    }

    /// Gives each peer any number of values, and returns those from each.
    pub async fn alltoall_vec<T: Plain>(self, values: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let lens: Vec<usize> = values.iter().map(Vec::len).collect();
        let mut all: Vec<Vec<T>> = self.alltoall_value(&lens).await?.into_iter().map(zeroed).collect();
        let sent = values.iter().map(|values| source(values)).collect();
        let received = all.iter_mut().map(|values| target(values)).collect();
        self.alltoallv(&sent, &received).await?;
        Ok(all)
    }

    /// All the values of an intracommunicator, combined in rank order by an associative function.
    pub async fn allreduce_value<T: Plain>(self, value: T, combine: impl Fn(T, T) -> T + Send + Sync) -> Result<T> {
        let team = self.team();
        if team.is_flat() {
            return Ok(self.allgather_value(value).await?.into_iter().reduce(combine).expect("a group has members"));
        }
        let (mut sum, mut higher) = ([value], [value]);
        for distance in team.distances() {
            if team.rank & distance != 0 {
                team.send(team.rank - distance, source(&sum)).await?;
                break;
            } else if team.rank + distance < team.size {
                team.receive(team.rank + distance, target(&mut higher)).await?;
                sum = [combine(sum[0], higher[0])];
            }
        }
        self.bcast_value(sum[0], 0).await
    }

    /// Fails on every rank of an intracommunicator if it has failed on one, which the error calls a rank of the
    /// `whole`. It returns only after all ranks have called it.
    pub async fn agree<T>(self, whole: &str, own: Result<T>) -> Result<T> {
        const NOBODY: u32 = u32::MAX;
        let culprit = self.allreduce_value(if own.is_ok() { NOBODY } else { self.rank() }, u32::min).await?;
        if culprit == NOBODY {
            return own;
        }
        let report = own.as_ref().err().map(|error| {
            [&[error.class() as u8], error.cause().as_bytes(), b"\0", error.cure().unwrap_or("").as_bytes()].concat()
        });
        let report = self.bcast_vec(report.unwrap_or_default(), culprit).await?;
        own?;
        let text = String::from_utf8_lossy(&report[1..]);
        let (cause, cure) = text.rsplit_once('\0').unwrap_or((&text, ""));
        let class = ErrorClass::from_number(report[0].into()).unwrap_or(ErrorClass::Other);
        let error = Error::new(class, format!("on rank {culprit} of the {whole}, {cause}"));
        Err(if cure.is_empty() { error } else { error.with_cure(cure) })
    }
}
