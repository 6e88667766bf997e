//! What passes from one rank to another under loom: a ring, and the units of shuttles.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use loom::cell::UnsafeCell;
use loom::thread;

use super::{assert_is_frame, check};
use crate::shm::Node;
use crate::shm::endpoint::Shm;
use crate::shm::shuttles::{LONGEST, Shuttle, Shuttles};
use crate::{Flow, Header, Pace, Peer};

/// It numbers the frames that it sends to rank 0, and checks the numbers of those that it gets.
struct Rank {
    shm: Shm,
    sent: u8,
    heard: [u8; 3],
}

impl Rank {
    fn new(node: Arc<Node>) -> Self {
        // SAFETY: each node is given to one rank.
        Rank { shm: unsafe { Shm::new(node) }, sent: 0, heard: [0; 3] }
    }

    /// Tells whether the frame took the ring.
    fn send(&mut self) -> bool {
        self.sent += 1;
        let (number, header) = (self.sent, Header::bare(self.sent, self.sent.into()));
        let fill = |payload: &mut [u8]| payload.fill(number);
        let by_ring = self.shm.try_ring(Peer(0), header, 8, Pace::Burst, fill);
        self.sent -= u8::from(!by_ring.unwrap_or_else(|| self.shm.send_to_inbox(Peer(0), header, 8, &fill)));
        by_ring == Some(true)
    }

    fn poll(&mut self) {
        self.shm.poll(&mut |peer, frame| {
            self.heard[peer.index()] += 1;
            assert_is_frame(frame, self.heard[peer.index()], 8);
            Flow::Continue
        });
    }
}

/// Rank 1 holds the only ring of rank 0, which has asked for it back.
fn ring_in_demand() -> [Rank; 3] {
    let [mut reader, mut holder, mut rival] = Node::for_each_rank().map(Rank::new);
    holder.send();
    rival.send();
    rival.send();
    reader.poll();
    [reader, holder, rival]
}

#[test]
fn frames_keep_their_order_while_a_sender_leaves_its_ring_and_enters_again() {
    static REENTRIES: AtomicU32 = AtomicU32::new(0);
    check(2, || {
        let [mut reader, mut holder, _] = ring_in_demand();
        let holder = thread::spawn(move || {
            assert!(holder.send());
            holder.poll();
            assert!(!holder.send());
            REENTRIES.fetch_add(holder.send().into(), Relaxed);
            holder.sent
        });
        reader.poll();
        let sent = holder.join().unwrap();
        reader.poll();
        assert_eq!(reader.heard[1], sent);
    });
    assert!(REENTRIES.load(Relaxed) > 0);
}

#[test]
fn a_ring_passes_to_one_of_two_rivals_who_starts_where_the_reader_stopped() {
    static HANDOVERS: AtomicU32 = AtomicU32::new(0);
    check(1, || {
        let [mut reader, mut holder, rival] = ring_in_demand();
        holder.send();
        holder.poll();
        let senders =
            [holder, rival].map(|mut sender| thread::spawn(move || (sender.send() | sender.send(), sender.sent)));
        reader.poll();
        let [(holder_won, holder_sent), (rival_won, rival_sent)] = senders.map(|sender| sender.join().unwrap());
        reader.poll();
        assert!(!(holder_won && rival_won) && reader.heard == [0, holder_sent, rival_sent]);
        HANDOVERS.fetch_add(rival_won.into(), Relaxed);
    });
    assert!(HANDOVERS.load(Relaxed) > 0);
}

/// The units of rank 0's home. Loom reports any use of one that is not ordered after the last.
struct Units([UnsafeCell<()>; 64]);

// SAFETY: nothing is accessed through the cells, which only tell loom who would.
unsafe impl Sync for Units {}

impl Units {
    fn touch(&self, shuttle: Shuttle) {
        assert_eq!(shuttle.seat(), 0);
        (0..64).filter(|unit| shuttle.units() >> unit & 1 != 0).for_each(|unit| self.0[unit].with_mut(|_| ()));
    }
}

#[test]
fn units_that_are_sent_home_are_used_again_only_after_their_readers_and_none_is_lost() {
    check(3, || {
        let units = Arc::new(Units(std::array::from_fn(|_| UnsafeCell::new(()))));
        let [mut owner, first, second, mut donor, mut other_donor] = Node::for_each_rank().map(Shuttles::new);
        let readers = [(first, &mut donor), (second, &mut other_donor)].map(|(mut reader, donor)| {
            // With these it holds too many to keep any more.
            (0..2).for_each(|_| reader.put(donor.take(LONGEST, Pace::Burst).unwrap().0));
            let (shuttle, units) = (owner.take(LONGEST, Pace::Burst).unwrap().0, units.clone());
            thread::spawn(move || {
                units.touch(shuttle);
                reader.put(shuttle);
            })
        });
        let mut take = || owner.take(LONGEST, Pace::Burst).map(|(shuttle, _)| units.touch(shuttle));
        let early = std::iter::from_fn(&mut take).count();
        readers.into_iter().for_each(|reader| reader.join().unwrap());
        assert_eq!(early + std::iter::from_fn(take).count(), 3);
    });
}
