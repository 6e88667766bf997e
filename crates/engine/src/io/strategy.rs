//! Whether a collective access goes through aggregators, and which of them serves which bytes.
//!
//! All ranks decide alike, because they decide from the same plans and hints.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::file::Tuning;
use super::hints::Buffering;
use super::storage::FileSystem;
use super::{Access, Direction};

/// What a rank tells the others about its part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Plan {
    start: u64,
    end: u64,
    len: u64,
    runs: u64,
    /// Whether the part is atomic or does not ascend, so that only its own rank can carry it out.
    must_go_alone: u16,
    repeats: u16,
    /// 0 if the rank has an error instead of a part.
    direction: u32,
}

impl Plan {
    pub const FAILED: Plan =
        Plan { start: u64::MAX, end: 0, len: 0, runs: 0, must_go_alone: 0, repeats: 0, direction: 0 };

    pub fn of(Access { direction, region, atomic, .. }: &Access, repeats: bool) -> Plan {
        Plan {
            start: region.bounds.start,
            end: region.bounds.end,
            len: region.len as u64,
            runs: region.len.div_ceil(region.mean_run()) as u64,
            must_go_alone: (*atomic || !region.ascends).into(),
            repeats: repeats.into(),
            direction: *direction as u32 + 1,
        }
    }

    pub fn direction(&self) -> Option<Direction> {
        [Direction::Read, Direction::Write].into_iter().find(|&direction| direction as u32 + 1 == self.direction)
    }

    /// Whether the part may have bytes in a range.
    pub fn reaches(&self, range: &Range<u64>) -> bool {
        self.start.max(range.start) < self.end.min(range.end)
    }
}

/// The plans of the ranks that have data, added up. Sums are wide, so they cannot overflow.
struct Totals {
    bounds: Range<u64>,
    len: u128,
    runs: u128,
    spans: u128,
    all_repeat: bool,
}

impl Totals {
    fn of(plans: &[Plan]) -> Option<Totals> {
        let busy = || plans.iter().filter(|plan| plan.len > 0);
        let sum = |field: fn(&Plan) -> u64| busy().map(|plan| u128::from(field(plan))).sum();
        Some(Totals {
            bounds: busy().map(|plan| plan.start).min()?..busy().map(|plan| plan.end).max()?,
            len: sum(|plan| plan.len),
            runs: sum(|plan| plan.runs),
            spans: sum(|plan| plan.end - plan.start),
            all_repeat: busy().all(|plan| plan.repeats != 0),
        })
    }

    fn hull(&self) -> u128 {
        (self.bounds.end - self.bounds.start).into()
    }

    /// Whether the calls that an exchange saves cost more than its copies.
    fn reward_exchange(&self, direction: Direction, file_system: FileSystem) -> bool {
        let shortest_alone = match (file_system, direction) {
            // Reading the gaps too is cheap, unless they are most of what is read.
            (FileSystem::Local, Direction::Read) if self.spans <= 4 * self.len => 0,
            (FileSystem::Local, Direction::Read) => 4 << 10,
            (FileSystem::Local, Direction::Write) if self.all_repeat => 1 << 10,
            (FileSystem::Local, Direction::Write) => 32 << 10,
            _ => 1 << 20,
        };
        let (interleave, have_gaps) = (self.spans > self.hull(), self.spans > self.len);
        interleave && have_gaps && self.len / self.runs < shortest_alone
    }
}

/// The bytes of a collective access, cut into windows that are dealt to the aggregators in turn, a round at a time.
#[derive(Debug)]
pub(super) struct Domains<'a> {
    pub aggregators: &'a [u32],
    /// Windows start at multiples of this.
    pub window_size: u64,
    bounds: Range<u64>,
}

impl<'a> Domains<'a> {
    /// `None` if each rank should move its own data.
    pub fn choose(plans: &[Plan], direction: Direction, tuning: &'a Tuning) -> Option<Self> {
        let Tuning { hints, aggregators, file_system } = tuning;
        let totals = Totals::of(plans).filter(|_| plans.iter().all(|plan| plan.must_go_alone == 0))?;
        let is_wanted = match hints.buffering(direction) {
            Buffering::Automatic => totals.reward_exchange(direction, *file_system),
            buffering => buffering == Buffering::Enable,
        };
        // A small access is shared out too. Windows are whole blocks, unless the buffer cannot hold one.
        let share = (totals.hull() as u64).div_ceil(aggregators.len() as u64);
        let window_size = match hints.buffer_size / hints.striping_unit {
            0 => hints.buffer_size.min(share),
            blocks => blocks.min(share.div_ceil(hints.striping_unit)) * hints.striping_unit,
        };
        // Aggregators visit every window, and read each one whole.
        let widest_gap = if direction == Direction::Read { file_system.widest_gap() } else { window_size };
        let is_dense = totals.hull() <= 4 * totals.len + totals.runs * u128::from(widest_gap);
        (is_wanted && is_dense).then_some(Domains { aggregators, window_size, bounds: totals.bounds })
    }

    /// For each round, its windows with their aggregators.
    pub fn rounds(&self) -> impl Iterator<Item = impl Iterator<Item = (u32, Range<u64>)>> {
        let (size, count) = (self.window_size, self.aggregators.len() as u64);
        let numbers = self.bounds.start / size..self.bounds.end.div_ceil(size);
        // A window has the same aggregator in every access, which keeps that host's locks and cache useful.
        let window = move |number: u64| {
            let range = (number * size).max(self.bounds.start)..((number + 1) * size).min(self.bounds.end);
            (self.aggregators[(number % count) as usize], range)
        };
        numbers.clone().step_by(count as usize).map(move |first| (first..numbers.end.min(first + count)).map(window))
    }
}
