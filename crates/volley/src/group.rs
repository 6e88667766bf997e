//! Groups.

use crate::Result;
use crate::runtime::engine;

/// Some processes in an order, from which [`Comm::create`](crate::Comm::create) makes a communicator.
///
/// ```
/// volley::run(|world| {
///     let even = world.group().include((0..world.size()).step_by(2))?;
///     let odd = world.group().difference(&even);
///     assert_eq!(world.create(&odd)?.map(|comm| comm.rank()), odd.rank());
///     Ok(())
/// })
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group(pub(crate) volley_engine::Group);

impl Group {
    /// The number of members.
    pub fn size(&self) -> usize {
        self.0.size() as usize
    }

    /// This process's rank, if it is a member.
    pub fn rank(&self) -> Option<usize> {
        self.0.rank_of(engine().process()).map(|rank| rank as usize)
    }

    /// The rank in `other` of the process that has `rank` here, if it is a member of both.
    pub fn translate(&self, rank: usize, other: &Group) -> Option<usize> {
        let process = (rank < self.size()).then(|| self.0.process(rank as u32))?;
        other.0.rank_of(process).map(|rank| rank as usize)
    }

    /// The members that have these ranks, in that order.
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Group> {
        Ok(Group(self.0.including(ranks.into_iter().map(|rank| rank.try_into().unwrap_or(i64::MAX)))?))
    }

    /// This group's members, and then the rest of the other's.
    pub fn union(&self, other: &Group) -> Group {
        Group(self.0.union(&other.0))
    }

    /// The members that `other` has too.
    pub fn intersection(&self, other: &Group) -> Group {
        Group(self.0.intersection(&other.0))
    }

    /// The members that `other` lacks.
    pub fn difference(&self, other: &Group) -> Group {
        Group(self.0.difference(&other.0))
    }
}
