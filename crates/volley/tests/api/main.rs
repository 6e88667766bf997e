//! The crate as a program uses it. Every test is a job of its own.

#![forbid(unsafe_code)]

mod collectives;
mod data;
mod failures;
mod files;
mod requests;
mod windows;

use volley::{Comm, Data, ErrorClass};

#[derive(Clone, Copy, Debug, PartialEq, Data)]
#[repr(u16)]
enum Kind {
    Light = 3,
    Heavy = 300,
}

/// It has padding, and the compiler reorders its fields.
#[derive(Clone, Copy, Debug, PartialEq, Data)]
struct Particle {
    is_alive: bool,
    position: [f64; 2],
    kind: Kind,
}

impl Particle {
    const PACKED: usize = 19;

    fn number(number: usize) -> Particle {
        let kind = if number.is_multiple_of(3) { Kind::Heavy } else { Kind::Light };
        Particle { is_alive: number.is_multiple_of(2), position: [number as f64, -1.0], kind }
    }
}

/// The ranks before and after this one, in a ring.
fn ring(comm: &Comm) -> (usize, usize) {
    ((comm.rank() + comm.size() - 1) % comm.size(), (comm.rank() + 1) % comm.size())
}

#[track_caller]
fn class<T: std::fmt::Debug>(result: volley::Result<T>) -> ErrorClass {
    result.unwrap_err().class()
}

/// Over TCP, windows work by messages and collectives have no shared memory.
#[test]
fn the_other_tests_pass_over_tcp() {
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["collectives::", "files::", "requests::", "windows::"]).env("VOLLEY_TRANSPORTS", "tcp,self");
    volley_tests::succeed(&mut volley_tests::on_private_network(&again));
}
