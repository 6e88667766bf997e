//! The three ways to say where an access goes: an offset, the rank's own pointer and the shared one.
//!
//! A pointer moves when an access starts, by the amount that was asked for. A collective access that is refused
//! leaves it where it was.

use volley_datatype::Buffer;

use super::agreement::{agree, require_same};
use super::counter::Counter;
use super::file::State;
use super::{Access, Direction, File};
use crate::{Error, ErrorClass, Result};

/// What the offset of a seek counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    Start,
    Current,
    End,
}

#[inline(always)]
fn moved(from: u64, offset: i64) -> Result<u64> {
    (from as i64).checked_add(offset).and_then(|position| u64::try_from(position).ok()).ok_or_else(|| {
        let position = i128::from(from) + i128::from(offset);
        Error::new(ErrorClass::Arg, format!("the position in the view would be {position}"))
            .with_cure("stay between 0 and 2^63; check for an int that has overflowed")
    })
}

impl State {
    #[inline(always)]
    fn access(&self, direction: Direction, position: u64, len: usize) -> Result<Access> {
        let region = self.view.region(position, len)?;
        Ok(Access { direction, region, data: Buffer::EMPTY, atomic: self.atomic, claim: 0..0 })
    }
}

impl File {
    #[inline(always)]
    fn allow(&self, direction: Direction) -> Result<()> {
        if direction == Direction::Read { self.require_readable() } else { self.require_writable() }
    }

    /// Places `len` bytes at an offset in the view, or else at this rank's pointer.
    #[inline(always)]
    pub fn place(&self, direction: Direction, offset: Option<i64>, len: usize) -> Result<Access> {
        self.allow(direction)?;
        self.require_random_access()?;
        let state = &mut *self.state.lock();
        let etypes = state.view.etypes_in(len)?;
        let mut access = state.access(direction, offset.map_or(Ok(state.position), |offset| moved(0, offset))?, len)?;
        if offset.is_none() {
            access.claim = state.position..state.position + etypes;
            state.position = access.claim.end;
        }
        Ok(access)
    }

    /// Takes this rank's pointer back from an access that will not happen, unless it has moved on since.
    pub(super) fn withdraw(&self, access: &Access) {
        let mut state = self.state.lock();
        if state.position == access.claim.end {
            state.position = access.claim.start;
        }
    }

    fn etypes_to_claim(&self, direction: Direction, len: usize) -> Result<u64> {
        self.allow(direction)?;
        self.state.lock().view.etypes_in(len)
    }

    /// Places `len` bytes at the shared pointer.
    pub async fn place_shared(&self, direction: Direction, len: usize) -> Result<Access> {
        let position = self.shared_pointer.add(self.etypes_to_claim(direction, len)?).await?;
        self.state.lock().access(direction, position, len)
    }

    /// Accesses of all ranks at the shared pointer, in rank order. None claims anything if one has an error or another
    /// direction, for which [`transfer_all`](Self::transfer_all) then refuses them all.
    pub async fn access_ordered(&self, direction: Direction, data: Result<Buffer>) -> Result<Access> {
        const FAILED: [u64; 2] = [0, u64::MAX];
        let claim = data.and_then(|data| Ok((self.etypes_to_claim(direction, data.len())?, data)));
        let own = claim.as_ref().map_or(FAILED, |claim| [claim.0, direction as u64]);
        let claims = self.comm.collective().allgather_value(own).await?;
        let sum = |claims: &[[u64; 2]]| claims.iter().map(|claim| claim[0]).fold(0, u64::saturating_add);
        let mut position = 0;
        if claims.iter().all(|claim| claim[1] == direction as u64) {
            let start = self.update_shared(async |pointer| pointer.add(sum(&claims)).await).await?;
            position = start.saturating_add(sum(&claims[..self.comm.rank() as usize]));
        }
        let (_, data) = claim?;
        Ok(self.state.lock().access(direction, position, data.len())?.with(data))
    }

    /// Has the first rank work on the shared pointer, and gives all ranks its result once it has finished.
    pub(super) async fn update_shared(&self, update: impl AsyncFnOnce(&Counter) -> Result<u64>) -> Result<u64> {
        let (collective, rank) = (self.comm.collective(), self.comm.rank());
        let result = if rank == 0 { update(&self.shared_pointer).await } else { Ok(0) };
        collective.bcast_value(agree(collective, result).await?, 0).await
    }

    /// This rank's pointer, in etypes.
    pub fn position(&self) -> u64 {
        self.state.lock().position
    }

    pub async fn shared_position(&self) -> Result<u64> {
        self.shared_pointer.add(0).await
    }

    /// The place in the file of an offset in the view.
    pub fn byte_offset(&self, offset: i64) -> Result<u64> {
        self.state.lock().view.byte_offset(moved(0, offset)?)
    }

    fn destination(&self, current: u64, offset: i64, whence: Whence) -> Result<u64> {
        self.require_random_access()?;
        let from = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => self.size().map(|size| self.state.lock().view.end_of_file(size))?,
        };
        moved(from, offset)
    }

    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        let position = self.destination(self.position(), offset, whence)?;
        self.state.lock().position = position;
        Ok(())
    }

    pub async fn seek_shared(&self, offset: i64, whence: Whence) -> Result<()> {
        require_same(self.comm.collective(), "offset", offset).await?;
        let seek =
            async |pointer: &Counter| pointer.swap(self.destination(pointer.add(0).await?, offset, whence)?).await;
        self.update_shared(seek).await.map(drop)
    }
}
