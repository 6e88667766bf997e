use volley_datatype::Buffer;

use super::*;
use crate::coll::{Allgather, Alltoall, Barrier, Bcast, Blocks, Gather, Operation};
use crate::sim::{Sim, buffer};
use crate::{Mode, Pending};

fn tally(count: u64, bytes: u64) -> Tally {
    Tally { count, bytes }
}

fn counting(ranks: u32, seed: u64, mode: u64) -> Sim {
    let mut sim = Sim::new(ranks, seed);
    sim.settings.pml_monitoring_enable = mode;
    sim
}

fn take(monitor: Monitor<'_>) -> Snapshot {
    let snapshot = monitor.snapshot();
    monitor.discount(&snapshot);
    snapshot
}

async fn perform(comm: &std::sync::Arc<Comm>, operation: impl Operation) {
    Pending::new(comm.engine(), comm.start(operation).unwrap()).await.unwrap();
}

#[test]
fn the_program_and_the_library_are_counted_apart_or_together() {
    for mode in [1, 2] {
        let snapshots = counting(2, 1, mode).run(async |world| {
            for len in [0, 1, 8, 1000] {
                let data = &mut vec![0u8; len][..];
                let transfer = match world.rank() {
                    0 => world.sending(&buffer(data), 1, 0),
                    _ => world.receiving(&buffer(data), 0, 0),
                };
                transfer.unwrap().await.unwrap();
            }
            let mut data = [0u8; 100];
            perform(&world, Bcast { data: buffer(&mut data), root: 0 }).await;
            world.engine().monitor().snapshot()
        });
        let [peer] = &snapshots[0].peers[..] else { panic!("{:?}", snapshots[0]) };
        let expected = if mode == 1 { [tally(5, 1109), tally(0, 0)] } else { [tally(4, 1009), tally(1, 100)] };
        assert_eq!((peer.rank, [peer.program, peer.internal], peer.collective), (1, expected, tally(1, 100)));
        assert_eq!(peer.sizes[..12], [1, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0]);
        assert_eq!(snapshots[0].comms[0].collectives.one_to_all, tally(1, 100));
        assert_eq!(snapshots[1].peers, []);
    }
}

#[test]
fn uneven_collectives_count_each_block() {
    let len = |from: u32, to: u32| (from * 2 + to) as usize % 3 * 5;
    let snapshots = counting(5, 2, 2).run(async |world| {
        let (me, mut memory) = (world.rank(), [[0u8; 10]; 10]);
        let (sent, received) = memory.split_at_mut(5);
        let blocks = |rows: &mut [[u8; 10]], len: &dyn Fn(u32) -> usize| -> Blocks {
            (0..).zip(rows).map(|(rank, row)| buffer(&mut row[..len(rank)])).collect()
        };
        let (out, into) = (blocks(sent, &|to| len(me, to)), blocks(received, &|from| len(from, me)));
        perform(&world, Alltoall { sent: Some(out.clone()), received: into.clone(), is_even: false }).await;
        perform(&world, Gather { own: Some(out.get(3)), all: (me == 3).then_some(into), root: 3, is_even: false })
            .await;
        perform(&world, Allgather { own: None, all: Blocks::same(Buffer::EMPTY), is_even: true }).await;
        world.engine().monitor().snapshot()
    });
    for (me, snapshot) in (0..).zip(snapshots) {
        let expected = |peer| match me {
            3 => tally(3, (len(me, peer) + len(peer, me)) as u64),
            _ => tally(2, len(me, peer) as u64),
        };
        let counted = snapshot.peers.iter().map(|peer| (peer.rank, peer.collective));
        assert!(counted.eq((0..5).filter(|&peer| peer != me).map(|peer| (peer, expected(peer)))), "rank {me}");
    }
}

#[test]
fn a_discount_leaves_what_came_after_its_snapshot() {
    for mode in [1, 2] {
        counting(3, 3, mode).run(async |world| {
            let monitor = world.engine().monitor();
            perform(&world, Barrier).await;
            let first = monitor.snapshot();
            perform(&world, Barrier).await;
            monitor.discount(&first);
            assert_eq!(take(monitor), first);
            assert_eq!(monitor.snapshot().peers, []);
        });
    }
}

#[test]
fn freed_communicators_stay_only_while_they_matter() {
    counting(1, 4, 0).run(async |world| {
        let monitor = world.engine().monitor();
        world.dup().set_name("unseen");
        let kept = world.dup();
        kept.set_name("kept");
        monitor.switch(true);
        perform(&world.dup(), Barrier).await;
        let comms = monitor.snapshot().comms;
        let found: Vec<_> =
            comms.iter().map(|comm| (&*comm.name, comm.is_freed, comm.collectives.all_to_all)).collect();
        assert_eq!(found, [("kept", false, tally(0, 0)), ("MPI COMM 2", true, tally(1, 0))]);
        let names = || Vec::from_iter(take(monitor).comms.into_iter().map(|comm| comm.name));
        assert_eq!((names().len(), names()), (2, vec!["kept".into()]));
        drop(kept);
        monitor.reset();
        assert_eq!(names().len(), 0);
    });
}

#[test]
fn past_a_limit_freed_communicators_share_an_entry_and_no_count_is_lost() {
    counting(2, 1, 1).run(async |world| {
        let (monitor, count) = (world.engine().monitor(), super::comms::MOST_FREED as u64 + 5);
        let last = world.dup();
        perform(&last, Barrier).await;
        for _ in 0..count {
            perform(&world.dup(), Barrier).await;
        }
        let barriers =
            |snapshot: &Snapshot| snapshot.comms.iter().map(|comm| comm.collectives.all_to_all).sum::<Tally>();
        let taken = monitor.snapshot();
        assert_eq!(taken.comms.len(), super::comms::MOST_FREED + 2);
        assert_eq!([barriers(&taken), taken.peers[0].collective], [tally(count + 1, 0); 2]);
        perform(&last, Barrier).await;
        drop(last);
        monitor.discount(&taken);
        let rest = monitor.snapshot();
        assert_eq!([barriers(&rest), rest.peers[0].collective], [tally(1, 0); 2]);
    });
}

#[test]
fn no_message_is_lost_between_threads_and_resets() {
    counting(1, 5, 2).run(async |world| {
        let monitor = world.engine().monitor();
        let send = || (0..2000).for_each(|_| _ = world.isend(&Buffer::EMPTY, 0, 0, Mode::Standard).unwrap());
        let take = || take(monitor).peers.iter().map(|peer| peer.program.count).sum::<u64>();
        let early: u64 = std::thread::scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(send));
            std::iter::repeat_with(take).take(500).sum()
        });
        assert_eq!(early + take(), 6000);
    });
}
