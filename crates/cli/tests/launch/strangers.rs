//! The socket of a job that the test has started lets in its ranks and nobody else.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use volley_bootstrap::protocol::{Decoder, Hello, Reply, Request, Ticket, VERSION, send};

use super::*;

#[test]
fn strangers_are_dropped_and_the_job_goes_on() {
    let shell = Shell::new();
    shell.run("mkfifo go").quiet_success();
    let (job, lines) = shell.start("mpirun -n 1 sh -c 'echo $VOLLEY_JOB_TICKET; cat go'", 1);
    let ticket = Ticket::from_text(&lines[0]).unwrap();
    let connect = || UnixStream::connect_addr(&ticket.address().unwrap()).unwrap();
    let assert_dropped = |mut socket: UnixStream| assert_eq!(socket.read(&mut [0]).unwrap_or(0), 0);
    let greet = |ticket, version: &str| {
        let socket = connect();
        send(&socket, &Hello { ticket, version: version.into() }).unwrap();
        socket
    };
    let reply = |socket: &UnixStream| Decoder::default().receive::<Reply>(socket).unwrap();

    assert_dropped(greet(Ticket { secret: [0; 32], ..ticket }, VERSION));
    assert_dropped(greet(ticket.for_rank(1), VERSION));
    let socket = connect();
    send(&socket, &Request::Abort { code: 9, message: "stop".into() }).unwrap();
    assert_dropped(socket);
    for noise in [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0, 0, 1, 0].repeat(100)] {
        let mut socket = connect();
        socket.write_all(noise).unwrap();
        assert_dropped(socket);
    }
    // Those that say nothing cannot use up the descriptors.
    let mut silent: Vec<_> = (0..100).map(|_| connect()).collect();
    assert_dropped(silent.remove(0));

    assert!(matches!(reply(&greet(ticket, "0.0.0")), Reply::Refused(reason) if reason.contains("one installation")));
    let rank = greet(ticket, VERSION);
    assert!(matches!(reply(&rank), Reply::Welcome(_)));
    assert!(matches!(reply(&greet(ticket, VERSION)), Reply::Refused(reason) if reason.contains("joined already")));

    std::fs::write(shell.path().join("go"), "done\n").unwrap();
    assert_eq!(Outcome::of(job).quiet_success(), "done\n");
}
