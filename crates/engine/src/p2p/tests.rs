//! The message protocol on the simulated network.

use std::future::poll_fn;
use std::task::Poll;

use volley_datatype::Buffer;

use crate::comm::Traffic;
use crate::sim::{Sim, buffer, dawdle};
use crate::{ANY_SOURCE, ANY_TAG, Comm, ErrorClass, Mode, Pending, Request, Status};

const EAGER_LIMIT: usize = 600;

fn sim(ranks: u32, seed: u64) -> Sim {
    let mut sim = Sim::new(ranks, seed);
    sim.settings.eager_limit = EAGER_LIMIT;
    sim
}

fn pattern(id: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| (id * 31 + at * 7) as u8).collect()
}

async fn end(comm: &Comm, request: Request) -> Status {
    Pending::new(comm.engine(), request).await.unwrap()
}

async fn probe(comm: &Comm, source: i32, tag: i32) -> Status {
    poll_fn(|_| comm.peek(source, tag).map_or(Poll::Pending, Poll::Ready)).await
}

#[test]
fn messages_of_any_size_and_mode_arrive_whole_and_in_order() {
    const MESSAGES: usize = 24;
    for seed in 0..150 {
        let mut sim = sim(3, seed);
        sim.settings.unexpected_limit = [0, 2000, 1 << 20][seed as usize % 3];
        let mut random = fastrand::Rng::with_seed(seed);
        let lengths: Vec<usize> = (0..MESSAGES).map(|_| random.usize(0..4 * EAGER_LIMIT) >> random.u32(0..9)).collect();
        sim.run(async |comm| {
            let mut random = fastrand::Rng::with_seed(seed + u64::from(comm.rank()));
            if comm.rank() > 0 {
                let mut data: Vec<_> = lengths.iter().enumerate().map(|(id, &len)| pattern(id, len)).collect();
                let mut requests = Vec::new();
                for (id, data) in data.iter_mut().enumerate() {
                    let mode = [Mode::Standard, Mode::Synchronous, Mode::Copied][random.usize(0..3)];
                    requests.push(comm.isend(&buffer(data), 0, id as i32 % 3, mode).unwrap());
                    if mode == Mode::Copied {
                        data.fill(0);
                    }
                    dawdle(random.u32(0..4)).await;
                }
                for request in requests {
                    end(&comm, request).await;
                }
                return;
            }
            let mut rooms = vec![vec![0u8; 4 * EAGER_LIMIT]; 2 * MESSAGES];
            let mut requests = Vec::new();
            for room in &mut rooms {
                dawdle(random.u32(0..20)).await;
                requests.push(comm.irecv(&buffer(room), ANY_SOURCE, ANY_TAG).unwrap());
            }
            let mut next = [0; 3];
            for (at, request) in requests.into_iter().enumerate() {
                let status = end(&comm, request).await;
                let id = next[status.source as usize];
                next[status.source as usize] += 1;
                assert_eq!(status.tag, id as i32 % 3, "seed {seed}");
                assert_eq!(rooms[at][..status.bytes], pattern(id, lengths[id]), "seed {seed}");
            }
        });
    }
}

#[test]
fn short_copied_sends_survive_the_growth_of_the_table_of_requests() {
    const MESSAGES: usize = 40;
    let mut sim = sim(2, 0);
    sim.conditions = crate::sim::Conditions { max_payload: 8, carries: true, ..crate::sim::Conditions::CALM };
    sim.run(async |comm| {
        let mut litter = Vec::new();
        for id in 0..MESSAGES {
            if comm.rank() == 0 {
                let request = comm.isend(&buffer(&mut pattern(id, 16)), 1, 0, Mode::Copied).unwrap();
                comm.engine().free(request).unwrap();
                // These take the memory that the table has left.
                litter.extend((7..14).map(|bits| vec![0xFFu8; 1 << bits]));
            } else {
                let mut room = [0u8; 16];
                comm.receiving(&buffer(&mut room), 0, 0).unwrap().await.unwrap();
                assert_eq!(room[..], pattern(id, 16));
            }
        }
    });
}

#[test]
fn a_synchronous_send_ends_only_after_its_receive_starts() {
    for seed in 0..30 {
        sim(2, seed).run(async |comm| {
            if comm.rank() == 0 {
                let request = comm.isend(&Buffer::EMPTY, 1, 0, Mode::Synchronous).unwrap();
                comm.receiving(&Buffer::EMPTY, 1, 1).unwrap().await.unwrap();
                assert!(comm.engine().peek(request).unwrap().is_none(), "seed {seed}");
                comm.sending(&Buffer::EMPTY, 1, 2).unwrap().await.unwrap();
                end(&comm, request).await;
            } else {
                probe(&comm, 0, 0).await;
                comm.sending(&Buffer::EMPTY, 0, 1).unwrap().await.unwrap();
                comm.receiving(&Buffer::EMPTY, 0, 2).unwrap().await.unwrap();
                comm.receiving(&Buffer::EMPTY, 0, 0).unwrap().await.unwrap();
            }
        });
    }
}

#[test]
fn a_truncated_receive_writes_nothing_past_its_buffer() {
    for seed in 0..60 {
        let length = [20, 500, 3000][seed as usize % 3];
        sim(2, seed).run(async |comm| {
            if comm.rank() == 0 {
                let mut data = pattern(1, length);
                comm.sending(&buffer(&mut data), 1, 0).unwrap().await.unwrap();
                return;
            }
            dawdle(seed as u32 % 2 * 100).await;
            let mut room = vec![0u8; length];
            let error = comm.receiving(&buffer(&mut room[..length / 2]), 0, 0).unwrap().await.unwrap_err();
            assert_eq!(error.class(), ErrorClass::Truncate);
            assert!(error.cause().contains(&format!("sent {length} bytes")), "{error}");
            assert_eq!(room, [pattern(1, length / 2), vec![0; length / 2]].concat(), "seed {seed}");
        });
    }
}

#[test]
fn a_flood_is_held_back_but_its_envelopes_are_not() {
    const MESSAGES: usize = 2000;
    let mut sim = sim(2, 1);
    sim.conditions = crate::sim::Conditions::CALM;
    sim.settings.unexpected_limit = 10 * EAGER_LIMIT;
    sim.run(async |comm| {
        let mut data = pattern(2, EAGER_LIMIT);
        if comm.rank() == 0 {
            let mut requests = Vec::new();
            for tag in 0..MESSAGES as i32 {
                requests.push(comm.isend(&buffer(&mut data), 1, tag, Mode::Standard).unwrap());
                dawdle(2).await;
            }
            for request in requests {
                end(&comm, request).await;
            }
            return;
        }
        probe(&comm, 0, MESSAGES as i32 - 1).await;
        let held = comm.engine().state.lock().messaging.held;
        let envelopes = MESSAGES * comm.engine().state.lock().messaging.held_per_message;
        assert!(held - envelopes < 20 * EAGER_LIMIT, "{held} bytes are held");
        for tag in (0..MESSAGES as i32).rev() {
            data.fill(0);
            comm.receiving(&buffer(&mut data), 0, tag).unwrap().await.unwrap();
            assert_eq!(data, pattern(2, EAGER_LIMIT));
        }
        let messaging = &comm.engine().state.lock().messaging;
        assert_eq!((messaging.held, messaging.throttling.len()), (0, 0));
    });
}

#[test]
fn a_cancelled_send_is_either_received_or_withdrawn() {
    let mut outcomes = [0; 2];
    for seed in 0..200 {
        let cancelled = sim(2, seed).run(async |comm| {
            let mut data = pattern(3, [10, 2000][seed as usize % 2]);
            let mut random = fastrand::Rng::with_seed(seed + u64::from(comm.rank()));
            dawdle(random.u32(0..30)).await;
            let request = if comm.rank() == 0 {
                let request = comm.isend(&buffer(&mut data), 1, 0, Mode::Synchronous).unwrap();
                dawdle(random.u32(0..10)).await;
                comm.engine().cancel(request).unwrap();
                let status = end(&comm, request).await;
                comm.sending(&Buffer::EMPTY, 1, 1).unwrap().await.unwrap();
                return status.cancelled;
            } else {
                comm.irecv(&buffer(&mut data), 0, 0).unwrap()
            };
            comm.receiving(&Buffer::EMPTY, 0, 1).unwrap().await.unwrap();
            comm.engine().cancel(request).unwrap();
            assert_eq!(comm.peek(0, 0), None);
            end(&comm, request).await.cancelled
        });
        assert_eq!(cancelled[0], cancelled[1], "seed {seed}");
        outcomes[usize::from(cancelled[0])] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 10), "{outcomes:?}");
}

#[test]
fn an_abandoned_send_no_longer_reads_its_buffer() {
    for seed in 0..20 {
        sim(2, seed).run(async |comm| {
            let mut data = if comm.rank() == 0 { pattern(4, 5000) } else { vec![0; 5000] };
            if comm.rank() == 0 {
                drop(comm.sending(&buffer(&mut data), 1, 0).unwrap());
                data.fill(0);
            } else {
                comm.receiving(&buffer(&mut data), 0, 0).unwrap().await.unwrap();
                assert_eq!(data, pattern(4, 5000), "seed {seed}");
            }
        });
    }
}

#[test]
fn messages_wait_for_a_channel_that_opens_later_and_leave_nothing_behind() {
    for seed in 0..20 {
        sim(2, seed).run(async |comm| {
            let (engine, mut value) = (comm.engine().clone(), [7u32]);
            if comm.rank() == 0 {
                comm.channel(Traffic::Construction).sending(&buffer(&mut value), 1, 0).unwrap().await.unwrap();
                comm.sending(&Buffer::EMPTY, 1, 0).unwrap().await.unwrap();
            } else {
                comm.receiving(&Buffer::EMPTY, 0, 0).unwrap().await.unwrap();
                value = [0];
                comm.channel(Traffic::Construction).receiving(&buffer(&mut value), 0, 0).unwrap().await.unwrap();
                assert_eq!(value, [7]);
            }
            drop(comm);
            assert_eq!(engine.state.lock().messaging.mailroom.len(), 0);
        });
    }
}

#[test]
fn a_finished_request_is_stale() {
    sim(1, 0).run(async |comm| {
        let request = comm.irecv(&Buffer::EMPTY, 0, 0).unwrap();
        comm.sending(&Buffer::EMPTY, 0, 0).unwrap().await.unwrap();
        end(&comm, request).await;
        let _reuses_the_slot = comm.receiving(&Buffer::EMPTY, 0, 0).unwrap();
        assert_eq!(comm.engine().take(request).unwrap_err().class(), ErrorClass::Request);
    });
}
