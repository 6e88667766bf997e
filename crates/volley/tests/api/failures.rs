//! In each of these jobs one rank fails while another waits for it.

use volley::{Comm, Error, Result, Window};

fn on_rank_one(world: &mut Comm, fail: impl FnOnce() -> Result<()>) -> Result<()> {
    if world.rank() == 1 { fail() } else { world.recv(&mut 0, 1, 0).map(drop) }
}

#[volley::test(ranks = 3)]
#[should_panic(expected = "volley: rank 1 of 3")]
fn a_panic_names_its_rank(world: &mut Comm) -> Result<()> {
    on_rank_one(world, || panic!())
}

#[volley::test]
#[should_panic(expected = "the answer is 41")]
fn a_panic_on_any_thread_gives_its_message(world: &mut Comm) -> Result<()> {
    std::thread::scope(|threads| {
        (world.rank() == 1).then(|| threads.spawn(|| panic!("the answer is {}", 41)));
        world.recv(&mut 0, volley::Any, 0).map(drop)
    })
}

#[volley::test]
#[should_panic(expected = "no mesh")]
fn an_error_ends_the_job_although_objects_are_dropped_on_one_rank_only(world: &mut Comm) -> Result<()> {
    let _window = Window::new(world, 1, 0)?;
    on_rank_one(world, || Err(Error::other("no mesh")))
}

#[volley::test]
#[should_panic(expected = "SIGABRT")]
fn a_crash_is_reported(world: &mut Comm) -> Result<()> {
    on_rank_one(world, || std::process::abort())
}

#[volley::test]
#[should_panic(expected = "panicked: in the closure")]
fn a_reduction_cannot_unwind_into_the_engine(world: &mut Comm) {
    std::panic::set_hook(Box::new(|_| {}));
    let mut reduce = || world.allreduce_in_place(&mut 1, |_: i32, _: i32| -> i32 { panic!("in the closure") });
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut reduce));
}

#[volley::test]
#[should_panic(expected = "panicked: in the epoch")]
fn an_epoch_cannot_be_left_open(world: &mut Comm) -> Result<()> {
    let mut window = Window::new(world, 1, 0)?;
    let mut leave = || window.fence::<()>(|_| std::panic::resume_unwind(Box::new("in the epoch")));
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut leave));
    Ok(())
}

#[volley::test(ranks = 1)]
#[should_panic(expected = "the world was swapped")]
fn the_world_cannot_be_taken_away(world: &mut Comm) -> Result<()> {
    *world = world.dup()?;
    Ok(())
}

#[volley::test]
#[should_panic(expected = "deadlock: no rank can go on")]
fn a_deadlock_fails_the_test(world: &mut Comm) -> Result<()> {
    world.recv(&mut 0, 1 - world.rank(), 0).map(drop)
}

/// In a window, rank 0 would use the addresses of each of the others in the memory of the third.
#[volley::test(ranks = 3)]
#[should_panic(expected = "deadlock: no rank can go on")]
fn ranks_that_number_a_group_differently_never_meet(world: &mut Comm) -> Result<()> {
    let group = world.group().include(if world.rank() == 0 { [0, 1, 2] } else { [0, 2, 1] })?;
    Window::new(&mut world.create(&group)?.unwrap(), 1, 0).map(drop)
}

/// The only test here that runs MPI in the harness's own process.
#[test]
fn objects_that_outlive_mpi_give_errors() {
    let (mut comm, mut window, request) =
        volley::run(|world| Ok((world.dup()?, Window::new(world, 1, 0)?, world.irecv(vec![0], 0, 0)?)));
    let results = [comm.send(&0, 0, 0), comm.barrier(), window.with_local(|_| ()), request.wait().map(drop)];
    assert!(results.iter().all(|result| result.as_ref().is_err_and(|error| error.to_string().contains("has ended"))));
}
