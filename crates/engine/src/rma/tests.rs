//! Windows on the simulated network, where every other rank is reached by messages, cut and delayed at random.

use fastrand::Rng;
use volley_datatype::{Constructor, Datatype, Op, Predefined, Unit};
use volley_transport::{Frame, Header, Peer};
use zerocopy::IntoBytes;

use super::messages::wire::{self, Order, Verb};
use super::operation::Action;
use super::{Finish, LockKind, Remote, Storage, Window};
use crate::sim::{Sim, buffer, dawdle};
use crate::{Comm, Pending};

static WORD: Datatype = Datatype::predefined(Predefined::Uint64);

async fn window_over(comm: &Comm, words: &mut [u64]) -> Window {
    let storage = Storage::Program { base: words.as_mut_ptr().expose_provenance(), size: size_of_val(words) };
    // SAFETY: each test drops its window before its words.
    unsafe { Window::create(comm, storage, size_of::<u64>()) }.await.unwrap()
}

/// One accumulate on every `stride`th word of a slice.
struct Step {
    op: Op,
    fetches: bool,
    first: usize,
    stride: usize,
    values: Vec<u64>,
}

const SLICE: usize = 400;

impl Step {
    fn draw(random: &mut Rng) -> Self {
        let op = random.choice([Op::Sum, Op::Min, Op::Bxor, Op::Replace, Op::NoOp]).unwrap();
        let values = (0..1 + (random.usize(..100) >> random.u32(..7))).map(|_| random.u64(..)).collect();
        Step {
            op,
            fetches: op == Op::NoOp || random.bool(),
            first: random.usize(..100),
            stride: random.usize(1..4),
            values,
        }
    }

    fn datatype(&self) -> Datatype {
        let (count, stride) = (self.values.len() as i64, self.stride as i64);
        Datatype::new(Constructor::Vector { count, length: 1, stride, unit: Unit::Extents, old: WORD.clone() }).unwrap()
    }

    /// Returns the old values.
    fn model(&self, slice: &mut [u64]) -> Vec<u64> {
        let update = |(cell, &value): (&mut u64, &u64)| {
            let new = match self.op {
                Op::Sum => cell.wrapping_add(value),
                Op::Min => value.min(*cell),
                Op::Bxor => *cell ^ value,
                Op::Replace => value,
                _ => *cell,
            };
            std::mem::replace(cell, new)
        };
        slice[self.first..].iter_mut().step_by(self.stride).zip(&self.values).map(update).collect()
    }
}

#[test]
fn operations_take_effect_in_order_as_a_serial_model_says() {
    const RANKS: usize = 3;
    for seed in 0..60 {
        Sim::new(RANKS as u32, seed).run(async |comm| {
            let rank = comm.rank() as usize;
            let mut words = vec![0; RANKS * SLICE];
            let window = window_over(&comm, &mut words).await;
            let mut random = Rng::with_seed(seed * 10 + rank as u64);
            let mut models: Vec<Vec<u64>> = (0..RANKS).map(|_| (0..SLICE).map(|_| random.u64(..)).collect()).collect();
            let displacement = (rank * SLICE) as isize;
            let slice = |target: usize| Remote { rank: target as i32, displacement, count: SLICE, datatype: &WORD };

            window.fence(true).await.unwrap();
            for (target, model) in models.iter_mut().enumerate() {
                window.put(&buffer(model), slice(target), Finish::WithEpoch).unwrap();
            }
            window.fence(false).await.unwrap();

            window.lock_all(true).await.unwrap();
            let (mut steps, mut fetched) = (Vec::new(), Vec::new());
            for _ in 0..15 {
                let (mut step, target) = (Step::draw(&mut random), random.usize(..RANKS));
                let (expected, datatype) = (step.model(&mut models[target]), step.datatype());
                let mut result = vec![0u64; expected.len()];
                let to = Remote {
                    displacement: displacement + step.first as isize,
                    count: 1,
                    datatype: &datatype,
                    ..slice(target)
                };
                let (origin, room) = (buffer(&mut step.values), buffer(&mut result));
                let request = window.accumulate(
                    &origin,
                    step.fetches.then_some(&room),
                    to,
                    step.op,
                    Finish::ByRequest { owner: 0 },
                );
                fetched.push((Pending::new(comm.engine(), request.unwrap()), result, step.fetches.then_some(expected)));
                steps.push(step);
            }
            for (request, result, expected) in fetched {
                request.await.unwrap();
                assert!(expected.is_none_or(|expected| result == expected), "seed {seed}");
            }
            window.unlock_all().await.unwrap();

            let mut copies = vec![vec![0u64; SLICE]; RANKS];
            window.post(comm.group(), true).unwrap();
            window.start(comm.group(), true).await.unwrap();
            for (target, copy) in copies.iter_mut().enumerate() {
                window.get(&buffer(copy), slice(target), Finish::WithEpoch).unwrap();
            }
            window.complete().await.unwrap();
            while !window.try_end_exposure().unwrap() {
                dawdle(2).await;
            }
            assert_eq!(copies, models, "seed {seed}");
            window.fence(false).await.unwrap();
        });
    }
}

#[test]
fn a_long_get_sees_all_of_an_exclusive_epoch_or_none() {
    const ROUNDS: u64 = 6;
    for seed in 0..60 {
        Sim::new(4, seed).run(async |comm| {
            let (mut words, mut copy) = ([0; 40], [0u64; 40]);
            let window = window_over(&comm, &mut words).await;
            let mut random = Rng::with_seed(seed * 10 + u64::from(comm.rank()));
            for round in 0..ROUNDS {
                let rank = random.i32(0..4);
                let all = Remote { rank, displacement: 0, count: 40, datatype: &WORD };
                copy.fill(round * 4 + u64::from(comm.rank()));
                window.lock(rank, LockKind::Exclusive, true).await.unwrap();
                window.put(&buffer(&mut copy), all, Finish::WithEpoch).unwrap();
                dawdle(random.u32(..9)).await;
                window.unlock(rank).await.unwrap();

                let locks_all = random.bool();
                if locks_all { window.lock_all(true).await } else { window.lock(rank, LockKind::Shared, true).await }
                    .unwrap();
                window.get(&buffer(&mut copy), all, Finish::WithEpoch).unwrap();
                if locks_all { window.unlock_all().await } else { window.unlock(rank).await }.unwrap();
                assert_eq!(copy, [copy[0]; 40], "seed {seed}");
            }
            window.fence(false).await.unwrap();
        });
    }
}

#[test]
fn no_order_however_malformed_writes_outside_the_window() {
    Sim::new(1, 0).run(async |comm| {
        let mut words = [0; 48];
        let window = window_over(&comm, &mut words[16..32]).await;
        let mut random = Rng::with_seed(0);
        for _ in 0..20_000 {
            let (step, mut stream) = (Step::draw(&mut random), Vec::new());
            if random.bool() {
                step.datatype().layout().encode(&mut stream);
            }
            let len = random.usize(..20) * 8;
            let mut order = Order::new(Verb::Access(Action::Put), random.i64(-40..160), len as u64);
            order.layout_len = stream.len() as u32;
            let mut bytes: Vec<u8> = [order.as_bytes(), &stream, &vec![0xFF; len + random.usize(..9) / 8]].concat();
            for _ in 0..random.u32(..4) {
                bytes[random.usize(..size_of::<Order>() + stream.len())] = random.u8(..) >> random.u32(..8);
            }
            let (head, stream) = bytes.split_at(size_of::<Order>());
            let (first, rest) = stream.split_at(random.usize(..=stream.len()));
            let order =
                Frame { header: Header { kind: wire::ORDER, word: window.hosting.number, head }, payload: first };
            // The answers are for an origin that does not exist, so they are dropped.
            comm.engine().with_dispatcher(|dispatcher, _| {
                dispatcher.accept(Peer(0), order);
                dispatcher.accept(Peer(0), Frame { header: Header::bare(wire::MORE, 0), payload: rest });
                dispatcher.forget_peers();
            });
        }
        assert_eq!([&words[..16], &words[32..]], [[0; 16]; 2]);
        assert!(words[16..32].iter().all(|&word| word != 0));
    });
}
