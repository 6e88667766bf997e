//! Constructors that only the members of the new communicator call.
//!
//! They meet in a communicator whose id follows from the group and the tag. That id recurs whenever they meet again, so
//! the first member broadcasts a new one.

use std::hash::Hash;
use std::sync::Arc;

use super::{Comm, Context, Group};
use crate::{Engine, Result};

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
    let comm_in = |context| Comm::new(engine.clone(), context, group.clone(), rank, None);
    let meeting = comm_in(Context::default().derive((label, group)));
    Ok(Some(comm_in(meeting.collective().bcast_value(engine.new_context(), 0).await?)))
}
