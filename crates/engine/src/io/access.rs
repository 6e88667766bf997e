//! Reads and writes, alone and collective.

use std::ops::Range;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use volley_datatype::Buffer;

use super::File;
use super::agreement::agree;
use super::strategy::{Domains, Plan};
use super::two_phase::Exchange;
use super::view::Region;
use crate::monitor::Tally;
use crate::{Error, ErrorClass, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// A read or write that has been given its place in the file.
pub struct Access {
    pub(super) direction: Direction,
    pub(super) region: Region,
    pub(super) data: Buffer,
    pub(super) atomic: bool,
    /// The etypes over which it has moved this rank's pointer.
    pub(super) claim: Range<u64>,
}

impl Access {
    /// Gives a placed access its data.
    #[inline(always)]
    pub fn with(self, data: Buffer) -> Access {
        assert!(data.len() == self.region.len);
        Access { data, ..self }
    }
}

impl File {
    /// Carries out an access, and returns how many bytes it moved. Only a read at the end of the file is short.
    #[inline(always)]
    pub fn transfer(&self, access: &Access) -> Result<usize> {
        self.transfer_uncounted(access).inspect(|&moved| self.count(access.direction, 1, moved))
    }

    #[inline(always)]
    fn count(&self, direction: Direction, accesses: u64, bytes: usize) {
        self.comm.engine().count_file(direction, Tally { count: accesses, bytes: bytes as u64 });
    }

    #[inline(always)]
    fn transfer_uncounted(&self, access: &Access) -> Result<usize> {
        let Access { direction, region, data, atomic, .. } = access;
        let is_plain = region.is_contiguous() && region.len > 0 && !atomic && !self.storage.always_locks;
        // A short cut to the system call: each frame that is open across one costs a mispredicted return.
        let Some(start) = data.as_contiguous().filter(|_| is_plain) else {
            return self.transfer_alone(access, self.repeats_write(access));
        };
        let (at, len) = (region.bounds.start, region.len);
        // SAFETY: the buffer's maker vouches for its memory.
        unsafe {
            match direction {
                Direction::Read => self.storage.read_run(slice::from_raw_parts_mut(start, len), at),
                Direction::Write => self.storage.write_run(slice::from_raw_parts(start, len), at).map(|()| len),
            }
        }
    }

    /// Whether the access rewrites dirty pages, which is worth knowing where calls are short or compete.
    fn repeats_write(&self, Access { direction, region, .. }: &Access) -> bool {
        const LONG_RUN: usize = 16 << 10;
        *direction == Direction::Write
            && (self.comm.size() > 1 || region.mean_run() < LONG_RUN)
            && self.storage.note_write(region)
    }

    fn transfer_alone(&self, Access { direction, region, data, atomic, .. }: &Access, repeats: bool) -> Result<usize> {
        let _lock = self.storage.lock(&region.bounds, *direction == Direction::Write, *atomic)?;
        self.move_data(*direction, region, data, repeats)
    }

    fn move_data(&self, direction: Direction, region: &Region, data: &Buffer, repeats: bool) -> Result<usize> {
        match direction {
            Direction::Read => self.storage.read(region, data),
            Direction::Write => self.storage.write(region, data, repeats).map(|()| data.len()),
        }
    }

    /// For an access whose data comes in pieces: a function that moves a buffer's worth from an offset in the access
    /// on, as [`transfer`](Self::transfer) does. It holds the access's lock until it is dropped.
    pub fn piecewise(&self, access: &Access) -> Result<impl Fn(usize, &Buffer) -> Result<usize>> {
        let Access { direction, region, atomic, .. } = access;
        let repeats = self.repeats_write(access);
        let lock = self.storage.lock(&region.bounds, *direction == Direction::Write, *atomic)?;
        self.count(*direction, 1, 0);
        Ok(move |at: usize, piece: &Buffer| {
            let _held = &lock;
            self.move_data(*direction, &region.part(at..at + piece.len()), piece, repeats)
                .inspect(|&moved| self.count(*direction, 0, moved))
        })
    }

    /// Carries out an access of every rank. If one has an error instead, or another direction, no data moves and all
    /// ranks fail.
    pub fn transfer_all(self: &Arc<Self>, access: Result<Access>) -> impl Future<Output = Result<usize>> + use<> {
        let (file, ticket, tuning) = (self.clone(), self.comm.ticket(), self.state.lock().tuning.clone());
        let number = self.collective_accesses.fetch_add(1, Relaxed);
        async move {
            let collective = file.comm.resume(ticket);
            if file.comm.size() == 1 {
                return file.transfer(&access?);
            }
            let repeats = access.as_ref().is_ok_and(|access| file.repeats_write(access));
            let plan = access.as_ref().map_or(Plan::FAILED, |access| Plan::of(access, repeats));
            let plans = collective.allgather_value(plan).await?;
            let moved = match access {
                Ok(access) if plans.iter().any(|plan| plan.direction() != Some(access.direction)) => {
                    file.withdraw(&access);
                    if plans.contains(&Plan::FAILED) { Ok(0) } else { Err(mixed_directions(&plans)) }
                }
                Ok(access) => match Domains::choose(&plans, access.direction, &tuning) {
                    Some(domains) => Exchange::new(&file, &access, &plans, domains, number).run().await,
                    None => file.transfer_alone(&access, repeats),
                }
                .inspect(|&moved| file.count(access.direction, 1, moved)),
                Err(error) => Err(error),
            };
            agree(collective, moved).await
        }
    }
}

#[cold]
fn mixed_directions(plans: &[Plan]) -> Error {
    let first = |direction| plans.iter().position(|plan| plan.direction() == Some(direction)).expect("ranks differ");
    let (reader, writer) = (first(Direction::Read), first(Direction::Write));
    Error::new(ErrorClass::NotSame, format!("rank {reader} reads and rank {writer} writes in one collective access"))
        .with_cure("make a file's collective calls in the same order on all its ranks")
}
