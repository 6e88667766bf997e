//! Steps that make communicators.

use volley_engine::comm::{Bridge, Criterion, Edge, Grid, Resource};
use volley_engine::{Comm, Group, Process};

use super::{Member, Thread};
use crate::model::comms::Call;
use crate::program::{Constructor, Step};

impl Thread {
    fn process(&self, rank: usize) -> Process {
        Process { rank: rank as u32, ..self.waiter.engine.process() }
    }

    pub(super) fn group(&self, ranks: impl IntoIterator<Item = usize>) -> Group {
        ranks.into_iter().map(|rank| self.process(rank)).collect()
    }

    pub(super) async fn construct(&mut self, step: &Step, Member { comm, view }: &Member, how: &Constructor) {
        let (engine, tag) = (&self.waiter.engine, step.id as i32);
        let is_near = |rank| engine.node_of(self.process(rank)) == engine.node_of(engine.process());
        let (call, expected) = view.construct(how, self.dice(step), is_near);
        let calling = async {
            match call {
                Call::Dup => Ok(Some(comm.dup())),
                Call::Split { color, key } => comm.split(color, key).await,
                Call::SplitByNode { key } => {
                    Ok(comm.split_by(Some(Criterion::Sharing(Resource::NODE)), key).await?.map(|made| made.0))
                }
                Call::Subgroup(members) => match how {
                    Constructor::Create => comm.create(&self.group(members)).await,
                    Constructor::CreateGroup => comm.create_group(&self.group(members), tag).await,
                    _ => Comm::from_group(engine, &self.group(members), &tag.to_le_bytes()).await,
                },
                Call::Join { side, other_leader } => {
                    let local = comm.create(&self.group(side)).await?.expect("a member");
                    let bridge =
                        (local.rank() == 0).then(|| Bridge::new(comm, view.peer_rank(other_leader) as u32, tag));
                    local.join(0, bridge).await.map(Some)
                }
                Call::Merge { high } => comm.merge(high).await.map(Some),
                Call::Grid(shape) => comm.with_grid(Grid::new(shape)?),
                Call::Graph(edges) => {
                    let edges =
                        edges.iter().map(|&(from, to)| Edge { source: from as u32, destination: to as u32, weight: 0 });
                    let incoming: Vec<_> = edges.clone().filter(|edge| edge.destination == comm.rank()).collect();
                    let outgoing: Vec<_> = edges.filter(|edge| edge.source == comm.rank()).collect();
                    comm.with_adjacent(&incoming, &outgoing, false).map(Some)
                }
            }
        };
        let made = self.waiter.drive(calling).await;
        let ranks = |group: &Group| Vec::from_iter(group.processes().map(|process| process.rank as usize));
        assert_eq!(
            made.as_ref().map(|comm| (comm.rank() as usize, ranks(comm.group()), comm.remote_group().map(ranks))),
            expected.as_ref().map(|view| (view.rank(), view.group.clone(), view.remote.clone())),
            "{}: the rank and the groups",
            self.label(step)
        );
        self.comms.insert(step.id, made.zip(expected).map(|(comm, view)| Member { comm, view }));
    }
}
