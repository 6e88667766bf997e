use proptest::prelude::*;
use volley_bootstrap::handshake::{Dialer, Greeting, Refusal};
use volley_bootstrap::protocol::{Decoder, Hello, Request, Ticket};
use volley_bootstrap::topology::{self, Level, Topology, format_cpu_list, parse_cpu_list};

#[test]
fn a_ticket_admits_only_its_own_job() {
    let ticket = Ticket::for_new_job().unwrap();
    let mut copy = Ticket::from_text(&ticket.for_rank(7).to_text()).unwrap();
    assert!(ticket.admits(&copy) && copy.process.rank == 7);
    copy.secret[31] ^= 1;
    assert!(!ticket.admits(&copy));
}

#[test]
fn each_level_of_this_machine_covers_its_cpus_once() {
    let allowed = topology::allowed_cpus().unwrap();
    for level in [Level::HwThread, Level::Core, Level::L1Cache, Level::L3Cache, Level::Numa, Level::Package] {
        let mut cpus: Vec<_> = Topology::of_this_machine().groups(level, &allowed).into_iter().flatten().collect();
        cpus.sort();
        assert_eq!(cpus, Vec::from_iter(allowed.clone()), "{level:?}");
    }
}

/// Runs a handshake in which `damage` sees each of the three messages.
fn shake(dialers_secret: u8, mut damage: impl FnMut(usize, &mut [u8])) -> Result<(), Refusal> {
    let ticket = Ticket::for_new_job().unwrap();
    let dialer = Dialer::new(&[dialers_secret; 32], ticket.for_rank(1).process, ticket.for_rank(2).process);
    let mut greeting = *dialer.greeting();
    damage(0, &mut greeting);
    let greeting = Greeting::decode(&greeting)?;
    let (listener, mut challenge) = greeting.challenge(&[7; 32]);
    damage(1, &mut challenge);
    let mut proof = dialer.answer(&challenge)?;
    assert_eq!((greeting.from.rank, greeting.to.rank, greeting.to.job), (1, 2, ticket.process.job));
    damage(2, &mut proof);
    listener.verify(&proof)
}

#[test]
fn a_handshake_needs_the_secret_and_cannot_be_replayed() {
    let mut recorded = Vec::new();
    assert_eq!(shake(7, |_, bytes| recorded.push(bytes.to_vec())), Ok(()));
    assert_eq!(shake(8, |_, _| {}), Err(Refusal::Stranger));
    let (listener, _) = Greeting::decode(recorded[0][..].try_into().unwrap()).unwrap().challenge(&[7; 32]);
    assert_eq!(listener.verify(recorded[2][..].try_into().unwrap()), Err(Refusal::Stranger));
}

proptest! {
    #[test]
    fn any_damage_fails_a_handshake(step in 0usize..3, place: prop::sample::Index, bits in 1u8..) {
        let outcome = shake(7, |at, bytes| *place.get_mut(bytes) ^= if at == step { bits } else { 0 });
        prop_assert_eq!(outcome, Err(Refusal::Stranger));
    }

    #[test]
    fn cpu_lists_read_back(cpus in prop::collection::btree_set(0u32..40, 0..30)) {
        prop_assert_eq!(parse_cpu_list(&format_cpu_list(&cpus)), Some(cpus));
    }

    #[test]
    fn messages_survive_any_cuts(code: i32, message in ".{0,300}", cut in 1usize..40) {
        let sent = [Request::Active(true), Request::Abort { code, message }, Request::Publish(vec![1; cut])];
        let (writer, mut reader) = std::os::unix::net::UnixStream::pair().unwrap();
        sent.iter().for_each(|request| volley_bootstrap::protocol::send(&writer, request).unwrap());
        drop(writer);
        let (mut bytes, mut decoder, mut received) = (Vec::new(), Decoder::default(), Vec::<Request>::new());
        std::io::Read::read_to_end(&mut reader, &mut bytes).unwrap();
        for piece in bytes.chunks(cut) {
            decoder.feed(piece);
            received.extend(std::iter::from_fn(|| decoder.take::<Request>().unwrap()));
        }
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn a_frame_too_short_for_a_secret_is_never_a_hello(body in prop::collection::vec(any::<u8>(), 0..34)) {
        let mut decoder = Decoder::default();
        decoder.feed(&(body.len() as u32).to_le_bytes());
        decoder.feed(&body);
        prop_assert!(decoder.take::<Hello>().is_err());
    }
}
