//! Frames from a network that has damaged them.

use fastrand::Rng;
use volley_transport::{Frame, Header, MAX_HEAD, Peer, Sink};
use zerocopy::IntoBytes;

use super::wire::{self, Announcement, Envelope};
use crate::request::NO_SLOT;
use crate::sim::{Sim, buffer};
use crate::{ANY_SOURCE, ANY_TAG, Mode};

const ROOM: usize = 64;

/// A frame that might have come from a peer, in which one bit in four frames is wrong.
fn draw(envelope: Envelope, random: &mut Rng) -> (u8, u32, Vec<u8>, usize) {
    let slot = |random: &mut Rng| if random.bool() { NO_SLOT } else { random.u32(..8) };
    let (length, envelope) = (random.u64(..3 * ROOM as u64), Envelope { slot: slot(random), ..envelope });
    let announcement = Announcement { envelope, length, eager: length >> random.u32(..2) };
    let (mut kind, mut word, mut head, len) = match random.u32(..8) {
        0 => (wire::WHOLE, 0, envelope.as_bytes().into(), length),
        1 => (wire::AGAIN, 0, Vec::new(), length),
        2 => (wire::FIRST, 0, announcement.as_bytes().into(), 0),
        3 => (wire::GO_AHEAD, slot(random), random.u64(..8).as_bytes().into(), 0),
        4 => (random.u8(1..wire::STREAM), slot(random), Vec::new(), 0),
        5 => (random.u8(wire::CANCEL..=wire::THROTTLE), slot(random), Vec::new(), 0),
        _ => (wire::STREAM, slot(random), Vec::new(), length / 4),
    };
    match random.u32(..16) {
        0 => kind = (kind ^ 1 << random.u32(..6)).max(1),
        1 => word ^= 1 << random.u32(..32),
        2 => head.resize(8 * random.usize(..=MAX_HEAD / 8), 0),
        3 => random.choice(&mut head).into_iter().for_each(|byte| *byte ^= 1 << random.u32(..8)),
        _ => {}
    }
    (kind, word, head, len as usize)
}

#[test]
fn a_damaged_frame_is_refused_or_stays_within_its_buffer() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..300 {
        let mut rooms = [[0u8; 3 * ROOM]; 40];
        let (rooms, random) = (std::cell::RefCell::new(&mut rooms), std::cell::RefCell::new(Rng::with_seed(seed)));
        let counts = Sim::new(1, seed).run(async |comm| {
            let mut first = [0u8];
            let request = comm.isend(&buffer(&mut first), 0, 0, Mode::Standard).unwrap();
            crate::Pending::new(comm.engine(), comm.irecv(&buffer(&mut first), 0, 0).unwrap()).await.unwrap();
            comm.engine().free(request).unwrap();
            let envelope = comm.engine().state.lock().messaging.links.get(Peer(0)).last_envelope;
            let (random, mut refusals) = (&mut *random.borrow_mut(), 0);
            for room in rooms.borrow_mut().iter_mut() {
                let room = buffer(&mut room[ROOM..2 * ROOM]);
                match random.u32(..4) {
                    0 => drop(comm.isend(&room, 0, 0, Mode::Synchronous).unwrap()),
                    1 => drop(comm.irecv(&room, ANY_SOURCE, ANY_TAG).unwrap()),
                    _ => {}
                }
                let (kind, word, head, len) = draw(envelope, random);
                let frame = Frame { header: Header { kind, word, head: &head }, payload: &vec![0xFF; len] };
                let protocol = &mut comm.engine().state.lock().messaging.protocol;
                refusals += usize::from(Sink::accept(protocol, Peer(0), frame).is_err());
            }
            refusals
        });
        let rooms = rooms.into_inner();
        assert!(rooms.iter().all(|room| [&room[..ROOM], &room[2 * ROOM..]] == [[0; ROOM]; 2]), "seed {seed}");
        (accepted, refused) = (accepted + rooms.len() - counts[0], refused + counts[0]);
    }
    assert!(accepted > 3000 && refused > 3000, "{accepted} frames were accepted, and {refused} refused");
}
