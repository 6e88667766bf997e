//! A deadlocked Rust program, which has the engine linked in, is explained in its own terms.
//!
//! It has no test harness, whose threads would leave only a suspicion.

use volley_tests::{finish, mpirun, prefix, printed};

const FIRST_CALL: u32 = line!() + 5;

fn get_stuck() {
    volley::run(|world| {
        if world.rank() == 0 {
            world.recv_vec::<u8>(1, 7)?;
        }
        world.barrier()?;
        Ok(())
    });
}

fn main() {
    if std::env::args().any(|word| word == "--stuck") {
        return get_stuck();
    }
    let output = finish(mpirun(prefix(), "2", &std::env::current_exe().unwrap()).arg("--stuck"));
    let text = printed(&output);
    assert_eq!(output.status.code(), Some(242), "{text}");
    for (call, line) in [("recv_vec at ", FIRST_CALL), ("barrier at ", FIRST_CALL + 2)] {
        let place = format!("deadlock.rs:{line} waits");
        assert!(text.lines().any(|line| line.contains(call) && line.contains(&place)), "{text}");
    }
    assert!(text.contains("from rank 1 with tag 7") && text.contains("cycle: 0 -> 1 -> 0"), "{text}");
}
