//! A rank under a launcher whose PMI is damaged. The launcher is this test, at the other end of a pair of sockets.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use volley_tests::{compile, prefix, printed, scratch};

/// Answers one rank, with whatever `damage` makes of each reply.
fn launch(program: &Path, size: &str, mut damage: impl FnMut(&mut Vec<u8>)) -> Output {
    let (mut socket, inherited) = UnixStream::pair().unwrap();
    let rank = Command::new(program)
        .envs([("PMI_FD", "0"), ("PMI_RANK", "0"), ("PMI_SIZE", size)])
        .env_remove("LD_LIBRARY_PATH")
        .stdin(OwnedFd::from(inherited))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut store = HashMap::from([("PMI_process_mapping".to_owned(), "(vector,(0,1,1))".to_owned())]);
    for request in BufReader::new(socket.try_clone().unwrap()).lines().map_while(Result::ok) {
        let field = |key| request.split(' ').find_map(|word| word.strip_prefix(key)).unwrap_or_default().to_owned();
        if field("cmd=") == "put" {
            store.insert(field("key="), field("value="));
        }
        let value = store.get(&field("key=")).map_or("", String::as_str);
        let mut reply = format!("cmd=reply rc=0 kvsname=store appnum=0 size=1 value={value}").into_bytes();
        damage(&mut reply);
        // Without the end of its line, a reply would only be late.
        _ = socket.write_all(&[&reply[..], b"\n"].concat());
    }
    rank.wait_with_output().unwrap()
}

fn is_one_message(output: &Output) -> bool {
    output.status.code() == Some(1) && printed(output).matches("volley: ").count() == 1
}

#[test]
fn a_damaged_reply_changes_nothing_or_gives_one_message() {
    let program = compile(prefix(), "fixtures/vendor.c", &scratch("pmi"));
    assert_eq!(printed(&launch(&program, "1", |_| {})), "Volley, 1 ranks\n");
    let mut failures = 0;
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let output = launch(&program, "1", |reply| {
            let place = random.usize(..reply.len());
            match random.u32(..8) {
                0 => reply.truncate(place),
                1 => reply[place] = random.u8(..),
                2 => drop(reply.splice(place..place, *b"4000000000")),
                _ => {}
            }
        });
        assert!(output.status.success() || is_one_message(&output), "seed {seed}: {output:?}");
        failures += usize::from(!output.status.success());
    }
    assert!((10..90).contains(&failures), "{failures}");
    for size in ["0", "-1", "x", "4000000000"] {
        let output = launch(&program, size, |_| {});
        assert!(is_one_message(&output), "{size}: {output:?}");
    }
}
