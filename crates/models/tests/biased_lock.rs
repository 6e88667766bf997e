//! The engine's lock under loom, which reports a data race on its value or on its own record.

use volley_models::biased::BiasedLock;
use volley_models::check;

fn take_turns(lock: &BiasedLock<u32>, _: usize, turns: u32) {
    for _ in 0..turns {
        *lock.lock() += 1;
    }
}

#[test]
fn threads_that_win_and_withdraw_the_bias_never_meet() {
    check(2, BiasedLock::default, &[3, 1], take_turns);
    check(1, BiasedLock::default, &[3, 2], take_turns);
}

#[test]
fn a_thread_that_acts_on_a_stale_bias_does_not_free_its_successor() {
    let biased = || {
        let lock = BiasedLock::default();
        take_turns(&lock, 0, 2);
        lock
    };
    check(2, biased, &[2, 3], take_turns);
    check(1, biased, &[1, 2, 1], take_turns);
}
