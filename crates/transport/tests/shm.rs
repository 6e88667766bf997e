//! The shared-memory transport, with the ranks of a node played by one process.
#![cfg(not(loom))]

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::{Arc, Barrier};
use std::thread;

use volley_transport::shm::{MAX_PAYLOAD, Mapping, Node, NodePlan, Visit};
use volley_transport::{Flow, Header, Network, Pace, Peer};

/// `salt` keeps the socket names of this process's tests apart.
fn job_id(salt: u32) -> u32 {
    std::process::id() << 4 | salt
}

fn node_of(ranks: u32, salt: u32) -> Vec<(Arc<Node>, Network)> {
    let barrier = &Barrier::new(ranks as usize);
    let join = |rank| {
        let plan = NodePlan {
            job: job_id(salt),
            secret: [7; 32],
            me: Peer(rank),
            peers: (0..ranks).map(Peer).collect(),
            commons: 0,
            single_copy: true,
            launcher_pid: None,
        };
        let meet = || {
            barrier.wait();
            Ok(())
        };
        let (node, shm) = Node::join(plan, meet).unwrap();
        (node, Network::new(Some(shm), None))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..ranks).map(|rank| scope.spawn(move || join(rank))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn order_holds_while_more_senders_than_rings_take_turns_at_being_busy() {
    const RANKS: usize = 40;
    let mut ranks = node_of(RANKS as u32, 0);
    let mut random = fastrand::Rng::with_seed(1);
    let (mut sent, mut received) = ([0u32; RANKS], [0u32; RANKS]);
    let mut poll = |network: &mut Network, random: &mut fastrand::Rng| {
        network.poll(|peer, frame| {
            let number = received[peer.index()];
            assert_eq!(frame.header.word, number, "from {peer:?}");
            assert!(frame.header.head.iter().chain(frame.payload).all(|&byte| byte == number as u8));
            received[peer.index()] += 1;
            if random.u8(..) < 8 { Flow::Enough } else { Flow::Continue }
        });
    };
    for step in 0..200_000 {
        let sender = (step / 4000 * 7 + random.usize(0..20)) % RANKS;
        let (number, len) = (sent[sender], random.usize(0..=MAX_PAYLOAD) >> random.u32(0..20));
        let head = vec![number as u8; 8 * random.usize(0..=6)];
        let (header, pace) = (Header { kind: 1, word: number, head: &head }, [Pace::Alone, Pace::Burst][step % 2]);
        sent[sender] += u32::from(ranks[sender].1.send(Peer(0), header, len, pace, |data| data.fill(number as u8)));
        if random.u8(..) < 3 {
            poll(&mut ranks[0].1, &mut random);
        }
        poll(&mut ranks[random.usize(1..RANKS)].1, &mut random);
    }
    (0..1000).for_each(|_| poll(&mut ranks[0].1, &mut random));
    assert_eq!(sent, received);
    assert!(sent.iter().all(|&count| count > 1000), "{sent:?}");
}

#[test]
fn a_sender_that_found_no_room_is_named() {
    let mut ranks = node_of(2, 1);
    // The first round fills the inbox, and the later ones a ring.
    for _ in 0..4 {
        while ranks[1].1.send(Peer(0), Header::bare(1, 0), MAX_PAYLOAD, Pace::Alone, |_| ()) {}
        ranks[0].1.poll(|_, _| Flow::Continue);
        assert!(ranks[0].1.stalled_senders().contains(&Peer(1)));
    }
}

#[test]
fn offered_memory_goes_to_the_job_and_not_to_a_stranger() {
    let ranks = node_of(2, 2);
    let (owner, guest) = (&ranks[0].0, &ranks[1].0);
    let (mapping, file) = Mapping::create(4096).unwrap();
    // SAFETY: the mapping outlives the region.
    unsafe { mapping.region() }.word(8).store(42, std::sync::atomic::Ordering::SeqCst);
    let key = owner.offer(file);

    let name = |name: String| SocketAddr::from_abstract_name(name).unwrap();
    let stranger = UnixDatagram::bind_addr(&name(format!("stranger-{}", job_id(2)))).unwrap();
    let request = [&[8; 32][..], &key.0.to_le_bytes()].concat();
    stranger.send_to_addr(&request, &name(format!("volley-{:08x}-rank-0", job_id(2)))).unwrap();
    assert_eq!(owner.await_visit().unwrap(), Visit::Other);
    stranger.set_nonblocking(true).unwrap();
    assert!(stranger.recv(&mut [0]).is_err());

    let fetched = thread::scope(|scope| {
        scope.spawn(|| owner.await_visit().unwrap());
        guest.fetch(0, key).unwrap()
    });
    // SAFETY: as above.
    assert_eq!(unsafe { fetched.region() }.word(8).load(std::sync::atomic::Ordering::SeqCst), 42);
}
