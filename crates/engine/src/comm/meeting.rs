//! Constructors that only the members of the new communicator call.
//!
//! They meet on a channel whose id follows from the group and the tag. That id recurs whenever they meet again, so the
//! first member sends a new one down a binomial tree: log p steps, in which nobody waits for an answer.

use std::hash::Hash;
use std::sync::Arc;

use super::exchange::{readable, writable};
use super::{Comm, Context, Group};
use crate::{Channel, Engine, Result};

impl Comm {
    /// The communicator of a subgroup. Threads that call this at the same time pass different tags.
    pub async fn create_group(&self, group: &Group, tag: i32) -> Result<Option<Arc<Comm>>> {
        self.require_intra()?;
        self.require_subgroup(group)?;
        meet(self.engine(), group, (self.context, tag)).await
    }

    /// The communicator of a group, with no parent.
    pub async fn from_group(engine: &Arc<Engine>, group: &Group, tag: &[u8]) -> Result<Option<Arc<Comm>>> {
        meet(engine, group, (Context::default(), tag)).await
    }
}

pub(super) async fn meet(engine: &Arc<Engine>, group: &Group, label: impl Hash) -> Result<Option<Arc<Comm>>> {
    let Some(rank) = group.rank_of(engine.process()) else { return Ok(None) };
    let channel = Channel::open(engine.clone(), Context::default().derive((label, group)), rank as i32, group.clone());
    let mut context = engine.new_context();
    if rank > 0 {
        let parent = rank & (rank - 1);
        // SAFETY: the receive ends or is dropped within this statement.
        channel.receiving(&unsafe { writable(&mut context) }, parent as i32, 0)?.await?;
    }
    let levels = rank.trailing_zeros().min(group.size().next_power_of_two().ilog2());
    for child in (0..levels).rev().map(|level| rank + (1 << level)).filter(|&child| child < group.size()) {
        // SAFETY: the send ends or is dropped within this statement.
        channel.sending(&unsafe { readable(&context) }, child as i32, 0)?.await?;
    }
    Ok(Some(Comm::new(engine.clone(), context, group.clone(), rank, None)))
}
