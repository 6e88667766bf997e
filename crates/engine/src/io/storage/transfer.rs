//! Moves one rank's data between its memory and a region of the file, in few system calls and bounded memory.

use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use volley_datatype::Buffer;

use super::{FileSystem, Storage};
use crate::Result;
use crate::io::pattern::copy;
use crate::io::view::{Region, Run};

/// About how many runs are listed at a time.
pub const BATCH: usize = 1024;

impl FileSystem {
    /// How much data passes through a buffer at a time: what stays in the cache, or what makes a request worthwhile.
    fn chunk(self) -> usize {
        if self == FileSystem::Local { 256 << 10 } else { 4 << 20 }
    }

    /// The widest gap that is cheaper to read than to skip with another call.
    pub fn widest_gap(self) -> u64 {
        if self == FileSystem::Local { 12 << 10 } else { 64 << 10 }
    }
}

/// Cuts a range into pieces of at most `size`.
fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..start.saturating_add(size).min(range.end))
}

/// Calls `visit` with each batch of the runs of `part`, and their offsets within it, until it returns false.
fn for_each_batch(
    region: &Region,
    part: Range<usize>,
    mut visit: impl FnMut(&[Run], Range<usize>) -> io::Result<bool>,
) -> io::Result<()> {
    let mut runs = Vec::new();
    for batch in pieces(0..part.len(), region.mean_run().saturating_mul(BATCH)) {
        runs.clear();
        region.for_each_run(part.start + batch.start..part.start + batch.end, |run| runs.push(run));
        if !visit(&runs, batch)? {
            break;
        }
    }
    Ok(())
}

impl Storage {
    /// `repeats` is what [`note_write`](Self::note_write) said, if other ranks may compete for the file's lock.
    pub fn write(&self, region: &Region, data: &Buffer, repeats: bool) -> Result<()> {
        let written = match data.as_contiguous() {
            _ if data.is_empty() => Ok(()),
            Some(start) => {
                // SAFETY: the buffer's maker vouches for its memory.
                self.write_part(region, 0, unsafe { std::slice::from_raw_parts(start, data.len()) }, repeats)
            }
            None => {
                let data = data.streamed(data.len());
                let mut staging = vec![0; self.file_system.chunk().min(data.len())];
                pieces(0..data.len(), staging.len()).try_for_each(|piece| {
                    let staging = &mut staging[..piece.len()];
                    data.pack(piece.start, staging);
                    self.write_part(region, piece.start, staging, repeats)
                })
            }
        };
        written.map_err(self.failed("write to"))
    }

    fn write_part(&self, region: &Region, offset: usize, data: &[u8], repeats: bool) -> io::Result<()> {
        for_each_batch(region, offset..offset + data.len(), |runs, batch| {
            self.write_batch(runs, &data[batch], repeats).map(|()| true)
        })
    }

    #[inline(always)]
    pub fn write_run(&self, data: &[u8], at: u64) -> Result<()> {
        self.file.write_all_at(data, at).map_err(self.failed("write to"))
    }

    /// Writes packed data to its runs.
    pub fn write_runs(&self, runs: &[Run], data: &[u8]) -> Result<()> {
        self.write_batch(runs, data, false).map_err(self.failed("write to"))
    }

    fn write_batch(&self, runs: &[Run], mut data: &[u8], repeats: bool) -> io::Result<()> {
        if self.write_mapped(runs, data, repeats) {
            return Ok(());
        }
        runs.iter().try_for_each(|run| {
            self.file.write_all_at(data.split_off(..run.len).expect("the runs add up to the data"), run.at)
        })
    }

    /// Returns how many bytes come before the first that lies past the end of the file.
    pub fn read(&self, region: &Region, data: &Buffer) -> Result<usize> {
        let mut sieve = Vec::new();
        let count = match data.as_contiguous() {
            _ if data.is_empty() => Ok(0),
            Some(start) => {
                // SAFETY: the buffer's maker vouches for its memory.
                self.read_part(region, 0, unsafe { std::slice::from_raw_parts_mut(start, data.len()) }, &mut sieve)
            }
            None => self.read_staged(region, &data.streamed(data.len()), &mut sieve),
        };
        count.map_err(self.failed("read from"))
    }

    fn read_staged(&self, region: &Region, data: &Buffer, sieve: &mut Vec<u8>) -> io::Result<usize> {
        let mut staging = vec![0; self.file_system.chunk().min(data.len())];
        for piece in pieces(0..data.len(), staging.len()) {
            let count = self.read_part(region, piece.start, &mut staging[..piece.len()], sieve)?;
            data.unpack(piece.start, &staging[..count]);
            if count < piece.len() {
                return Ok(piece.start + count);
            }
        }
        Ok(data.len())
    }

    fn read_part(&self, region: &Region, offset: usize, out: &mut [u8], sieve: &mut Vec<u8>) -> io::Result<usize> {
        let mut done = 0;
        for_each_batch(region, offset..offset + out.len(), |runs, batch| {
            done += self.read_batch(runs, &mut out[batch.clone()], sieve)?;
            Ok(done == batch.end)
        })?;
        Ok(done)
    }

    /// Reads runs that lie close together in one call, gaps and all, and picks them out.
    fn read_batch(&self, mut runs: &[Run], out: &mut [u8], sieve: &mut Vec<u8>) -> io::Result<usize> {
        let (widest_gap, chunk) = (self.file_system.widest_gap(), self.file_system.chunk() as u64);
        let mut done = 0;
        while let Some(&first) = runs.first() {
            // A longer run is cheaper to read by itself than to copy again.
            let joins = |pair: &[Run]| {
                pair[1].at.checked_sub(pair[0].end()).is_some_and(|gap| gap + pair[1].len as u64 <= widest_gap)
                    && pair[1].end() - first.at <= chunk
            };
            let group;
            (group, runs) = runs.split_at(1 + runs.windows(2).take_while(|pair| joins(pair)).count());
            let span = (group[group.len() - 1].end() - first.at) as usize;
            let count;
            if group.len() == 1 {
                count = self.read_at(&mut out[done..done + span], first.at)?;
                done += count;
            } else {
                sieve.resize(sieve.len().max(span), 0);
                count = self.read_at(&mut sieve[..span], first.at)?;
                for run in group {
                    let start = (run.at - first.at) as usize;
                    let found = &sieve[start.min(count)..(start + run.len).min(count)];
                    copy(found, &mut out[done..]);
                    done += found.len();
                }
            }
            if count < span {
                break;
            }
        }
        Ok(done)
    }

    /// Fills `out`, or as much of it as the file has.
    #[inline(always)]
    pub fn read_run(&self, out: &mut [u8], at: u64) -> Result<usize> {
        self.read_at(out, at).map_err(self.failed("read from"))
    }

    #[inline(always)]
    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        let mut done = 0;
        while done < out.len() {
            match self.file.read_at(&mut out[done..], at + done as u64) {
                Ok(0) => break,
                Ok(count) => done += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }
}
