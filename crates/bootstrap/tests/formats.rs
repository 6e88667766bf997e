use proptest::prelude::*;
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

proptest! {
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
