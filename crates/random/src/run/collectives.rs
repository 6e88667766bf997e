//! Collective steps.

use std::sync::Arc;

use volley_datatype::{Buffer, Datatype};
use volley_engine::coll::{self, Allreduce, Blocks, Operation, Reduction, UserOp};
use volley_engine::{Comm, PROC_NULL, ROOT, Request};

use super::room::{Room, Typed, element};
use super::{Member, Thread, Waiter};
use crate::model::collectives::{Duty, duty};
use crate::model::comms::place;
use crate::model::layout::gcd;
use crate::model::{Bytes, combine};
use crate::program::{Collective, Form, Kind, Layout, Op, Step};

pub fn predefined(op: Op) -> Option<volley_datatype::Op> {
    use volley_datatype::Op::*;
    let pairs = [(Op::Sum, Sum), (Op::Max, Max), (Op::Xor, Bxor), (Op::Replace, Replace), (Op::Keep, NoOp)];
    pairs.iter().find(|pair| pair.0 == op).map(|pair| pair.1)
}

/// An operation of the program's, on a type whose items are single runs.
struct Function {
    op: Op,
    width: usize,
    datatype: Datatype,
}

impl UserOp for Function {
    unsafe fn call(&self, left: *mut u8, right: *mut u8, count: usize) -> volley_engine::Result<()> {
        let (size, extent) = (self.datatype.size(), self.datatype.extent() as usize);
        let (len, runs) = if size == extent { (count * size, 1) } else { (size, count) };
        let mut sum = vec![0; len];
        for at in (0..runs).map(|run| run * extent) {
            // SAFETY: both addresses hold `count` items.
            let right = unsafe {
                sum.copy_from_slice(std::slice::from_raw_parts(left.add(at), len));
                std::slice::from_raw_parts_mut(right.add(at), len)
            };
            combine(self.op, self.width, &mut sum, right);
            right.copy_from_slice(&sum);
        }
        Ok(())
    }

    fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    fn is_commutative(&self) -> bool {
        self.op != Op::Compose
    }
}

/// A room for each block, or one for all if they are even and have no gaps.
struct Rooms {
    rooms: Vec<Room>,
    joint_block: Option<usize>,
}

impl Rooms {
    fn new(layout: Layout, lens: Vec<usize>, call: &Collective) -> Self {
        let is_joint = call.is_even && lens.len() > 1 && matches!(layout, Layout::Plain { .. });
        let joint_block = is_joint.then(|| lens[0]);
        let lens = if is_joint { vec![lens.iter().sum()] } else { lens };
        Rooms { rooms: lens.into_iter().map(|len| Room::new(layout, len, call.width)).collect(), joint_block }
    }

    fn one(&self) -> Option<Buffer> {
        self.rooms.first().map(Room::buffer)
    }

    fn blocks(&self) -> Blocks {
        match self.joint_block {
            Some(len) => Blocks::packed(self.rooms[0].buffer(), len),
            None => self.rooms.iter().map(Room::buffer).collect(),
        }
    }

    fn all(&self) -> Option<Blocks> {
        (!self.rooms.is_empty()).then(|| self.blocks())
    }

    /// Visits each room with its share of `blocks`, which may be short or missing.
    fn pair(&mut self, blocks: &[Bytes], mut visit: impl FnMut(&mut Room, &[u8])) {
        let Some(len) = self.joint_block else {
            return self
                .rooms
                .iter_mut()
                .zip(0..)
                .for_each(|(room, at)| visit(room, blocks.get(at).map_or(&[], |it| it)));
        };
        let mut joined = Vec::new();
        for (block, count) in blocks.iter().zip(1..) {
            joined.extend_from_slice(block);
            joined.resize(count * len, crate::model::BLANK);
        }
        visit(&mut self.rooms[0], &joined);
    }
}

type Restart = Box<dyn Fn() -> Request>;

struct Round {
    duty: Duty,
    sent: Rooms,
    received: Rooms,
    request: Request,
    restart: Option<Restart>,
    label: String,
}

impl Round {
    async fn end(&mut self, waiter: &Waiter) {
        waiter.wait(self.request).await;
        let Round { duty, label, .. } = self;
        if duty.kind == Kind::ReduceScatter && duty.before.is_some() {
            // Past the result, the buffer may hold anything.
            let len = duty.received[0].len();
            duty.received[0].extend_from_slice(&self.received.rooms[0].data()[len..]);
        }
        self.received.pair(&duty.received, |room, data| room.check(data, &format!("{label}, result")));
        self.sent.pair(&duty.sent, |room, data| room.check(data, &format!("{label}, send buffer")));
    }
}

/// A reduction has one datatype for both buffers. Its items must divide every block, and suit a [`Function`].
fn layout_for_reduction(layout: Layout, call: &Collective, duty: &Duty) -> Layout {
    match layout {
        Layout::Items { length, gap } => {
            let lens = duty.bounds.iter().map(|bound| bound / call.width);
            Layout::Items { length: lens.fold(gcd(length, call.len), gcd), gap }
        }
        Layout::Vector { .. } | Layout::Shuffled { .. }
            if duty.kind == Kind::ReduceScatter || predefined(call.op).is_none() =>
        {
            Layout::Plain { skip: 1 }
        }
        layout => layout,
    }
}

impl Thread {
    pub(super) async fn collective(&mut self, step: &Step, member: &Member, call: &Collective) {
        let (waiter, mut last) = (self.waiter.clone(), None::<Round>);
        for number in 0..call.rounds {
            let duty = duty(&member.view, call, self.dice(step), number);
            let mut layouts = [0, 1].map(|side| call.layouts[(member.view.me + side) % call.layouts.len()]);
            if matches!(duty.kind, Kind::Reduce | Kind::Allreduce | Kind::ReduceScatter | Kind::Scan | Kind::Exscan) {
                layouts = [layout_for_reduction(layouts[0], call, &duty); 2];
            }
            let (mut sent, mut received, restart) = match last.take() {
                Some(mut round) => {
                    round.end(&waiter).await;
                    (round.sent, round.received, round.restart)
                }
                None => {
                    let before = |at: usize| duty.before.as_ref().and_then(|blocks| blocks.get(at)).map_or(0, Vec::len);
                    let lens = duty.received.iter().zip(0..).map(|(block, at)| block.len().max(before(at))).collect();
                    (
                        Rooms::new(layouts[0], duty.sent.iter().map(Vec::len).collect(), call),
                        Rooms::new(layouts[1], lens, call),
                        None,
                    )
                }
            };
            sent.pair(&duty.sent, Room::fill);
            received.pair(duty.before.as_deref().unwrap_or_default(), Room::fill);
            let label = format!("{}, round {number}", self.label(step));
            let mut round = Round { duty, sent, received, request: Request::DONE, restart, label };
            if round.restart.is_none() {
                (round.request, round.restart) = self.call(member, call, &round, layouts[0]).await;
            }
            round.request = round.restart.as_ref().map_or(round.request, |restart| restart());
            match call.form {
                Form::Blocking => round.end(&waiter).await,
                Form::Persistent if number + 1 < call.rounds => last = Some(round),
                _ => {
                    let waiter = waiter.clone();
                    self.later(step, async move { round.end(&waiter).await });
                }
            }
        }
    }

    async fn call(
        &self,
        Member { comm, view }: &Member,
        call: &Collective,
        round: &Round,
        layout: Layout,
    ) -> (Request, Option<Restart>) {
        let (Round { duty, sent, received, .. }, &Collective { form, is_even, op, width, .. }) = (round, call);
        let in_own_group = if view.me == duty.root { ROOT } else { PROC_NULL };
        let root = place(view.peers(), duty.root).map_or(in_own_group, |rank| rank as i32);
        let operands = || {
            let reduction = match predefined(op) {
                _ if root == PROC_NULL && duty.kind == Kind::Reduce => Reduction::of_nothing(),
                Some(op) => Reduction::predefined(op, &element(width)).expect("it is defined on integers"),
                None => {
                    Reduction::user(Arc::new(Function { op, width, datatype: Typed::new(layout, 0, width).datatype }))
                }
            };
            let input = if duty.before.is_some() { received.one() } else { sent.one() };
            let output = received.rooms.first().map(|room| room.start(duty.received[0].len()));
            Allreduce { input: input.unwrap_or(Buffer::EMPTY), output: output.unwrap_or(Buffer::EMPTY), reduction }
        };
        let rooted = |own: &Rooms, all: &Rooms| coll::Gather { own: own.one(), all: all.all(), root, is_even };
        match duty.kind {
            Kind::Barrier => self.launch(comm, form, coll::Barrier).await,
            Kind::Bcast => {
                let data = sent.one().or(received.one()).unwrap_or(Buffer::EMPTY);
                self.launch(comm, form, coll::Bcast { data, root }).await
            }
            Kind::Gather => self.launch(comm, form, rooted(sent, received)).await,
            Kind::Scatter => self.launch(comm, form, coll::Scatter(rooted(received, sent))).await,
            Kind::Allgather => {
                self.launch(comm, form, coll::Allgather { own: sent.one(), all: received.blocks(), is_even }).await
            }
            Kind::Alltoall => {
                self.launch(comm, form, coll::Alltoall { sent: sent.all(), received: received.blocks(), is_even }).await
            }
            Kind::Neighbors => {
                self.launch(comm, form, coll::NeighborExchange { sent: sent.blocks(), received: received.blocks() })
                    .await
            }
            Kind::Reduce => self.launch(comm, form, coll::Reduce { operands: operands(), root }).await,
            Kind::Allreduce => self.launch(comm, form, operands()).await,
            Kind::ReduceScatter => {
                self.launch(comm, form, coll::ReduceScatter { operands: operands(), bounds: duty.bounds.clone() }).await
            }
            Kind::Scan | Kind::Exscan => {
                self.launch(comm, form, coll::Scan { operands: operands(), is_exclusive: duty.kind == Kind::Exscan })
                    .await
            }
        }
    }

    async fn launch(&self, comm: &Arc<Comm>, form: Form, operation: impl Operation) -> (Request, Option<Restart>) {
        match form {
            Form::Blocking if self.waiter.is_real => comm.perform(&operation).unwrap(),
            Form::Blocking => comm.performing(&operation).await.unwrap(),
            Form::Nonblocking => return (comm.start(operation).unwrap(), None),
            Form::Persistent => {
                let persistent = comm.persist(operation);
                return (Request::DONE, Some(Box::new(move || persistent.start().unwrap())));
            }
        }
        (Request::DONE, None)
    }
}
