//! Synchronization.

use volley_engine::rma::{LockKind, Reach};

use crate::consts::{LockType, MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED};
use crate::prelude::*;

/// Whether `assert` lacks `mode`. Assertions that mean nothing to a call are ignored.
#[inline(always)]
fn lacks(assert: i32, mode: i32) -> Result<bool> {
    const ALL: i32 = MODE_NOCHECK | MODE_NOPRECEDE | MODE_NOPUT | MODE_NOSTORE | MODE_NOSUCCEED;
    ensure!(assert & !ALL == 0, ERR_ASSERT, "assert has bits that stand for no assertion";
        "pass 0, or combine the constants MPI_MODE_NOCHECK, _NOPRECEDE, _NOPUT, _NOSTORE and _NOSUCCEED with |");
    Ok(assert & mode == 0)
}

pub fn win_fence(assert: i32, win: &Win) -> Result {
    Ok(win.inner.engine().block_on(win.inner.fence(lacks(assert, MODE_NOSUCCEED)?))?)
}

pub fn win_post(group: &Group, assert: i32, win: &Win) -> Result {
    Ok(win.inner.post(&group.inner, lacks(assert, MODE_NOCHECK)?)?)
}

pub fn win_start(group: &Group, assert: i32, win: &Win) -> Result {
    Ok(win.inner.engine().block_on(win.inner.start(&group.inner, lacks(assert, MODE_NOCHECK)?))?)
}

pub fn win_complete(win: &Win) -> Result {
    Ok(win.inner.engine().block_on(win.inner.complete())?)
}

pub fn win_wait(win: &Win) -> Result {
    let has_ended = || win.inner.try_end_exposure().map(|has_ended| has_ended.then_some(())).transpose();
    Ok(win.inner.engine().wait_until(has_ended)?)
}

pub fn win_test(win: &Win, flag: Out<bool>) -> Result {
    win.inner.engine().progress();
    flag.set(win.inner.try_end_exposure()?)
}

pub fn win_lock(lock_type: LockType, rank: i32, assert: i32, win: &Win) -> Result {
    let kind = match lock_type {
        LockType::Exclusive => LockKind::Exclusive,
        LockType::Shared => LockKind::Shared,
    };
    Ok(win.inner.engine().block_on(win.inner.lock(rank, kind, lacks(assert, MODE_NOCHECK)?))?)
}

pub fn win_unlock(rank: i32, win: &Win) -> Result {
    Ok(win.inner.engine().block_on(win.inner.unlock(rank))?)
}

pub fn win_lock_all(assert: i32, win: &Win) -> Result {
    Ok(win.inner.engine().block_on(win.inner.lock_all(lacks(assert, MODE_NOCHECK)?))?)
}

pub fn win_unlock_all(win: &Win) -> Result {
    Ok(win.inner.engine().block_on(win.inner.unlock_all())?)
}

#[inline(always)]
pub fn win_flush(rank: i32, win: &Win) -> Result {
    Ok(win.inner.flush(rank, Reach::Target)?)
}

pub fn win_flush_local(rank: i32, win: &Win) -> Result {
    Ok(win.inner.flush(rank, Reach::Origin)?)
}

pub fn win_flush_all(win: &Win) -> Result {
    Ok(win.inner.flush_all(Reach::Target)?)
}

pub fn win_flush_local_all(win: &Win) -> Result {
    Ok(win.inner.flush_all(Reach::Origin)?)
}

pub fn win_sync(win: &Win) -> Result {
    win.inner.sync();
    Ok(())
}
