//! Constructors that divide a communicator.

use std::sync::Arc;

use smallvec::SmallVec;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::exchange::Gathered;
use super::{Comm, Group, Litter};
use crate::{Error, ErrorClass, Result};

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Wish {
    color: i32,
    key: i32,
}

impl Comm {
    /// One communicator for each colour, ordered by key and then by old rank.
    pub async fn split(&self, color: Option<u32>, key: i32) -> Result<Option<Arc<Comm>>> {
        let litter = self.next_litter();
        let wish = Wish { color: color.map_or(-1, |color| color as i32), key };
        let wishes = self.gather_from_all(wish).await?;
        Ok(color.and_then(|_| litter.child_of(&wishes, |other| (other.color == wish.color).then_some(other.key))))
    }

    /// The communicator of `group`. The members of an intracommunicator may pass different groups, if they are disjoint.
    pub async fn create(&self, group: &Group) -> Result<Option<Arc<Comm>>> {
        if self.is_inter() {
            self.require_subgroup(group)?;
            let rank = group.rank_of(self.engine().process());
            return self.split(rank.map(|_| 0), rank.unwrap_or(0) as i32).await;
        }
        // The count of constructors stays in step with the ranks whose groups are good.
        let litter = self.next_litter();
        self.require_subgroup(group)?;
        Ok(litter.child(group.clone(), None, None))
    }

    pub(super) fn require_subgroup(&self, group: &Group) -> Result<()> {
        group.first_outside(&self.group).map_or(Ok(()), |rank| {
            Err(Error::new(ErrorClass::Group, format!("rank {rank} of the group is not a member of the communicator"))
                .with_cure("pass a subset of the group that MPI_Comm_group gives"))
        })
    }
}

impl Litter<'_> {
    /// The child of the processes to which `key` gives a key. An intercommunicator needs some on both sides.
    pub(super) fn child_of<T>(self, wishes: &Gathered<T>, key: impl Fn(&T) -> Option<i32>) -> Option<Arc<Comm>> {
        let chosen = |group: &Group, wishes: &[T]| {
            let mut order: SmallVec<[(i32, u32); 16]> =
                wishes.iter().zip(0..).filter_map(|(wish, rank)| Some((key(wish)?, rank))).collect();
            order.sort_unstable();
            group.select(order.iter().map(|&(_, rank)| rank))
        };
        let remote = self.parent.remote_group().map(|remote| chosen(remote, &wishes.remote));
        if remote.as_ref().is_some_and(Group::is_empty) {
            return None;
        }
        self.child(chosen(&self.parent.group, &wishes.local), remote, None)
    }
}
