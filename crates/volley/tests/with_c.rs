//! A rank in Rust and a rank in C, in one job under an installed `mpirun`.

use std::process::Command;

use volley::op::Sum;
use volley::{Comm, Result};
use volley_tests::{compile, prefix, scratch, succeed};

const LONG: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, volley::Data)]
struct Sample {
    is_valid: bool,
    value: f64,
}

fn check_sum(comm: &mut Comm) -> Result<()> {
    let mut sum = 10;
    comm.allreduce_in_place(&mut sum, Sum).map(|()| assert_eq!(sum, 11))
}

fn the_rust_rank(world: &mut Comm) -> Result<(), Box<dyn std::error::Error>> {
    let other = 1 - world.rank();
    let mut samples = [Sample { is_valid: false, value: 1.5 }, Sample { is_valid: true, value: 2.5 }];
    world.send(&samples, other, 7)?;
    world.recv(&mut samples, other, 8)?;
    assert_eq!(samples[0], Sample { is_valid: false, value: -1.0 });

    let mut numbers = vec![1.0; LONG];
    world.allreduce_in_place(&mut numbers, Sum)?;
    assert!(numbers.into_iter().eq((1..=LONG).map(|number| number as f64)));
    world.ibcast(vec![3.0; LONG], world.rank())?.wait()?;
    let mut letters = [0; 2];
    world.allgatherv(b"r", &mut letters, &[1, 1])?;
    assert_eq!(letters[other], b'c');
    world.barrier()?;

    check_sum(&mut world.dup()?)?;
    check_sum(&mut world.split(3, -(world.rank() as i32))?)?;
    check_sum(&mut world.split_shared()?)?;
    check_sum(&mut world.create(&world.group())?.expect("both ranks are members"))?;
    let mut grid = world.cartesian([2], [true])?;
    grid.neighbor_allgather(b"r", &mut letters)?;
    assert_eq!(&letters, b"cc");
    check_sum(&mut grid)?;
    println!("the Rust rank agrees");
    Ok(())
}

#[test]
fn rust_and_c_share_a_job() {
    if std::env::var_os("IS_THE_RUST_RANK").is_some() {
        return volley::run(the_rust_rank);
    }
    let c = [compile(prefix(), "tests/with_c.c", &scratch("with-c")).into_os_string()].to_vec();
    let rust = [std::env::current_exe().unwrap().into_os_string(), "--nocapture".into()].to_vec();
    for (first, second) in [(&rust, &c), (&c, &rust)] {
        let mut job = Command::new(prefix().join("bin/mpirun"));
        job.args(["--timeout", "120", "-n", "1"]).args(first).args([":", "-n", "1"]).args(second);
        assert!(succeed(job.env("IS_THE_RUST_RANK", "1")).contains("the Rust rank agrees"));
    }
}
