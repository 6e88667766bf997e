//! Collective buffering: aggregators move whole windows of the file, and trade the pieces with the ranks by messages.
//!
//! In a round each aggregator has one window. Every rank whose bounds reach into it sends the pattern of its bytes
//! there, and then sends or receives them. Rounds are not synchronised, so one aggregator's I/O overlaps the others'
//! exchange. An aggregator whose I/O fails goes on trading, and reports the error at the end.
//!
//! Needs: regions that ascend.
//! Cost:  two messages for each rank and window that meet, and one system call for each window without holes.
//! Scratch: two windows on an aggregator; and, for memory with gaps, a rank's data of one round.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

use volley_datatype::Buffer;
use zerocopy::{FromZeros, IntoBytes};

use super::pattern::{Coverage, Pattern, Stride};
use super::storage::BATCH;
use super::strategy::{Domains, Plan};
use super::view::Run;
use super::{Access, Direction, File};
use crate::{MAX_TAG, Pending, Result};

pub(super) struct Exchange<'a> {
    file: &'a File,
    access: &'a Access,
    plans: &'a [Plan],
    domains: Domains<'a>,
    pattern_tag: i32,
    data_tag: i32,
}

/// This rank's bytes in one window, on their way. The transfers come first, so they end before their memory is freed.
struct Share<'a> {
    transfers: Option<[Pending<'a>; 2]>,
    pattern: Pattern,
    part: Range<usize>,
    /// The packed data, if the program's memory has gaps.
    staging: Vec<u8>,
    /// The packed data, wherever it is.
    packed: Buffer,
}

/// # Safety
/// The bytes must outlive every operation on the buffer, and not be used meanwhile.
unsafe fn lend(bytes: &mut [u8]) -> Buffer {
    // SAFETY: the caller's promise.
    unsafe { Buffer::contiguous(bytes.as_mut_ptr(), bytes.len()) }
}

impl Share<'_> {
    /// The packed data of a share that does not travel.
    fn bytes(&mut self) -> &mut [u8] {
        match self.packed.as_contiguous().filter(|_| !self.packed.is_empty()) {
            // SAFETY: this is the share's staging or the program's buffer, and no transfer uses it.
            Some(start) => unsafe { std::slice::from_raw_parts_mut(start, self.packed.len()) },
            None => &mut [],
        }
    }
}

impl<'a> Exchange<'a> {
    /// `number` tells this access from the others that may be in progress.
    pub fn new(file: &'a File, access: &'a Access, plans: &'a [Plan], domains: Domains<'a>, number: u32) -> Self {
        let pattern_tag = (number << 1) as i32 & MAX_TAG;
        Exchange { file, access, plans, domains, pattern_tag, data_tag: pattern_tag + 1 }
    }

    fn rank(&self) -> u32 {
        self.file.comm.rank()
    }

    /// Returns how many of this rank's bytes have moved.
    pub async fn run(&self) -> Result<usize> {
        let aggregates = self.domains.aggregators.contains(&self.rank());
        let mut scratch = vec![0; if aggregates { 2 * self.domains.window_size as usize } else { 0 }];
        let (mut moved, mut outcome) = (0, Ok(()));
        for round in self.domains.rounds() {
            let (mut shares, mut own_window) = (Vec::new(), None);
            for (aggregator, window) in round {
                if aggregator == self.rank() {
                    own_window = Some(window);
                } else if self.plans[self.rank() as usize].reaches(&window) {
                    shares.push(self.send_share(aggregator, &window)?);
                }
            }
            if let Some(window) = own_window {
                let len = (window.end - window.start) as usize;
                let (contents, inbox) = scratch[..2 * len].split_at_mut(len);
                let mut share = self.share(&window);
                if self.access.direction == Direction::Read {
                    let found = self.read_window(&window, contents).map_err(|error| outcome = Err(error));
                    let contents = &contents[..found.unwrap_or(0)];
                    self.deal(&window, contents, inbox).await?;
                    let pattern = Pattern(std::mem::take(&mut share.pattern.0));
                    let count = pattern.gather(contents, share.bytes());
                    moved += self.settle(&share, count);
                } else {
                    let mut written = Coverage::new(len);
                    Pattern(std::mem::take(&mut share.pattern.0)).scatter(share.bytes(), contents, &mut written);
                    self.collect(&window, contents, inbox, &mut written).await?;
                    outcome = outcome.and_then(|()| self.write_window(&window, contents, &written));
                    moved += share.part.len();
                }
            }
            for mut share in shares {
                let [pattern, data] = share.transfers.take().expect("the share has been sent");
                pattern.await?;
                moved += self.settle(&share, data.await?.bytes);
            }
        }
        outcome.map(|()| moved)
    }

    fn share(&self, window: &Range<u64>) -> Share<'a> {
        let Access { direction, region, data, .. } = self.access;
        let part = region.part_within(window);
        let mut staging = Vec::new();
        let packed = match data.as_contiguous() {
            // SAFETY: this is a part of the program's buffer.
            Some(start) => unsafe { Buffer::contiguous(start.wrapping_add(part.start), part.len()) },
            None => {
                staging.resize(part.len(), 0);
                if *direction == Direction::Write {
                    data.pack(part.start, &mut staging);
                }
                // SAFETY: the share keeps the staging for longer than its transfers.
                unsafe { lend(&mut staging) }
            }
        };
        Share { transfers: None, pattern: Pattern::of(region, part.clone(), window.start), part, staging, packed }
    }

    fn send_share(&self, aggregator: u32, window: &Range<u64>) -> Result<Share<'a>> {
        let (comm, aggregator, mut share) = (&self.file.comm, aggregator as i32, self.share(window));
        // SAFETY: the share keeps the pattern for longer than its transfers.
        let pattern = comm.sending(&unsafe { lend(share.pattern.0.as_mut_bytes()) }, aggregator, self.pattern_tag)?;
        let data = match self.access.direction {
            _ if share.part.is_empty() => Pending::new(comm.engine(), crate::Request::DONE),
            Direction::Read => comm.receiving(&share.packed, aggregator, self.data_tag)?,
            Direction::Write => comm.sending(&share.packed, aggregator, self.data_tag)?,
        };
        share.transfers = Some([pattern, data]);
        Ok(share)
    }

    /// Ends a share, of which a read has found `found` bytes, and returns how many have moved.
    fn settle(&self, share: &Share, found: usize) -> usize {
        if self.access.direction == Direction::Write {
            return share.part.len();
        }
        if !share.staging.is_empty() {
            self.access.data.unpack(share.part.start, &share.staging[..found]);
        }
        found
    }

    /// The other ranks that send a pattern for a window. Each aggregator starts with a different one.
    fn clients(&self, window: &Range<u64>) -> impl Iterator<Item = i32> {
        let rank = self.rank() as usize;
        let others = (rank + 1..self.plans.len()).chain(0..rank);
        others.filter(|&other| self.plans[other].reaches(window)).map(|other| other as i32)
    }

    async fn receive_pattern(&self, client: i32) -> Result<Pattern> {
        let comm = &self.file.comm;
        let status = poll_fn(|_| comm.peek(client, self.pattern_tag).map_or(Poll::Pending, Poll::Ready)).await;
        let mut strides = vec![Stride::new_zeroed(); status.bytes / size_of::<Stride>()];
        // SAFETY: the receive ends here.
        comm.receiving(&unsafe { lend(strides.as_mut_bytes()) }, client, self.pattern_tag)?.await?;
        Ok(Pattern(strides))
    }

    /// Receives the clients' data into `contents`, from as many at once as `inbox` has room for.
    async fn collect(
        &self,
        window: &Range<u64>,
        contents: &mut [u8],
        inbox: &mut [u8],
        written: &mut Coverage,
    ) -> Result<()> {
        let mut turns = Turns::new(self, window);
        while let Some(group) = turns.next_group(inbox.len()).await? {
            let mut arrivals = Vec::with_capacity(group.len());
            let mut room = &mut *inbox;
            for (client, pattern) in group {
                let packed = room.split_off_mut(..pattern.len()).expect("the group fits");
                // SAFETY: the bytes are next used after the receive, which cannot outlive this function.
                let pending = self.file.comm.receiving(&unsafe { lend(packed) }, client, self.data_tag)?;
                arrivals.push((pending, pattern, packed));
            }
            for (pending, pattern, packed) in arrivals {
                pending.await?;
                pattern.scatter(packed, contents, written);
            }
        }
        Ok(())
    }

    /// Sends the clients their bytes of `contents`, to as many at once as `outbox` has room for.
    async fn deal(&self, window: &Range<u64>, contents: &[u8], outbox: &mut [u8]) -> Result<()> {
        let mut turns = Turns::new(self, window);
        while let Some(group) = turns.next_group(outbox.len()).await? {
            let mut departures = Vec::with_capacity(group.len());
            let mut room = &mut *outbox;
            for (client, pattern) in group {
                let found = pattern.gather(contents, room);
                let packed = room.split_off_mut(..found).expect("the group fits");
                // SAFETY: the bytes are next used after the send, which cannot outlive this function.
                departures.push(self.file.comm.sending(&unsafe { lend(packed) }, client, self.data_tag)?);
            }
            for pending in departures {
                pending.await?;
            }
        }
        Ok(())
    }

    fn read_window(&self, window: &Range<u64>, contents: &mut [u8]) -> Result<usize> {
        let _lock = self.file.storage.lock(window, false, false)?;
        self.file.storage.read_run(contents, window.start)
    }

    /// Writes only the bytes that some rank has given.
    fn write_window(&self, window: &Range<u64>, contents: &mut [u8], written: &Coverage) -> Result<()> {
        let _lock = self.file.storage.lock(window, true, false)?;
        let mut runs = written.runs().peekable();
        while let Some(start) = runs.peek().map(|first| first.start) {
            let mut end = start;
            let pack = |run: Range<usize>| {
                if run.start != end {
                    contents.copy_within(run.clone(), end);
                }
                end += run.len();
                Run { at: window.start + run.start as u64, len: run.len() }
            };
            let batch: Vec<Run> = runs.by_ref().take(BATCH).map(pack).collect();
            self.file.storage.write_runs(&batch, &contents[start..end])?;
        }
        Ok(())
    }
}

/// Takes a window's clients in groups whose data fits a buffer. That is one group, unless they share bytes.
struct Turns<'a> {
    exchange: &'a Exchange<'a>,
    clients: std::vec::IntoIter<i32>,
    left_over: Option<(i32, Pattern)>,
}

impl<'a> Turns<'a> {
    fn new(exchange: &'a Exchange<'a>, window: &Range<u64>) -> Self {
        Turns { exchange, clients: exchange.clients(window).collect::<Vec<_>>().into_iter(), left_over: None }
    }

    async fn next_group(&mut self, room: usize) -> Result<Option<Vec<(i32, Pattern)>>> {
        let mut group = Vec::from_iter(self.left_over.take());
        let mut len: usize = group.iter().map(|(_, pattern)| pattern.len()).sum();
        for client in self.clients.by_ref() {
            let pattern = self.exchange.receive_pattern(client).await?;
            len += pattern.len();
            if len > room {
                self.left_over = Some((client, pattern));
                break;
            } else if !pattern.0.is_empty() {
                group.push((client, pattern));
            }
        }
        Ok((!group.is_empty()).then_some(group))
    }
}
