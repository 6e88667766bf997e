use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use volley::op::Sum;
use volley::{Any, Comm, Error, ErrorClass, Request, Result, ScopedRequest};

use crate::{class, ring};

/// Too long to leave before it is received.
const LONG: usize = 1 << 20;

#[volley::test]
fn a_scope_waits_for_forgotten_requests(world: &mut Comm) -> Result<()> {
    let (other, data, mut room) = (1 - world.rank(), vec![world.rank() as u8 + 1; LONG], vec![0u8; LONG]);
    volley::scope(|scope| {
        std::mem::forget(scope.irecv(world, &mut room, other, 0)?);
        std::mem::forget(scope.isend(world, &data, other, 0)?);
        Ok(())
    })?;
    assert_eq!(room, vec![other as u8 + 1; LONG]);

    let mut flag = true;
    world.send(&9u8, other, 0)?;
    let outcome = volley::scope(|scope| scope.irecv(world, &mut flag, other, 0).map(std::mem::forget));
    assert_eq!((class(outcome), u8::from(flag)), (ErrorClass::Type, 0));
    Ok(())
}

#[volley::test]
fn a_scope_that_fails_or_unwinds_lets_go_of_its_buffers(world: &mut Comm) -> Result<()> {
    let other = 1 - world.rank();
    // Unlike `panic!`, this passes by the hook that ends the job.
    let ways: [fn() -> Result<()>; 2] = [|| Err(Error::other("stop")), || resume_unwind(Box::new(()))];
    for leave in ways {
        let (mut data, mut room, mut flag, mut sum) = (vec![7u8; LONG], 0, true, [1; 9]);
        world.send(&9u8, world.rank(), 2)?;
        world.probe::<u8>(world.rank(), 2)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            volley::scope(|scope| {
                scope.isend(world, &data, other, 0)?;
                scope.irecv(world, &mut room, other, 1)?;
                scope.irecv(world, &mut flag, world.rank(), 2)?;
                scope.iallreduce_in_place(world, &mut sum, Sum)?;
                leave()
            })
        }));
        assert!(!matches!(outcome, Ok(Ok(()))));
        assert_eq!((u8::from(flag), sum), (0, [2; 9]));
        data.fill(0);
        world.barrier()?;
        let mut later = 0;
        world.sendrecv(&5, other, &mut later, other, 1)?;
        assert_eq!((room, later), (0, 5));
        assert_eq!(world.recv_vec::<u8>(other, 0)?.0, vec![7; LONG]);
    }
    Ok(())
}

#[volley::test]
fn dropped_and_forgotten_requests_are_harmless(world: &mut Comm) -> Result<()> {
    let (other, shared) = (1 - world.rank(), Arc::<[u8]>::from(vec![3; LONG]));
    drop(world.irecv(vec![0u8; LONG], other, 0)?);
    std::mem::forget(world.irecv(vec![0u8; LONG], other, 1)?);
    world.barrier()?;
    drop(world.isend(shared.clone(), other, 0)?);
    world.ssend(&shared, other, 1)?;
    assert_eq!(world.recv_vec::<u8>(other, 0)?.0, *shared);

    // Rank 0 drops its request before rank 1 has even started.
    if other == 1 {
        drop(world.iallreduce(shared.clone(), vec![0; LONG], Sum)?);
        assert_eq!(Arc::strong_count(&shared), 2);
        world.send(&0, other, 2)?;
    } else {
        world.recv(&mut 0, other, 2)?;
        assert_eq!(world.iallreduce(shared.clone(), vec![0; LONG], Sum)?.wait()?.1, vec![6; LONG]);
    }
    while Arc::strong_count(&shared) > 1 {
        world.try_probe::<u8>(Any, Any)?;
    }
    Ok(())
}

#[volley::test(ranks = 1)]
fn wait_any_gives_the_request_that_has_ended(world: &mut Comm) -> Result<()> {
    let mut requests = vec![world.irecv(vec![0], 0, 0)?, world.irecv(vec![0], 0, 1)?];
    for tag in [1, 0] {
        assert!(!requests[0].test());
        world.send(&(tag + 5), 0, tag)?;
        let (index, result) = Request::wait_any(&mut requests).unwrap();
        assert_eq!((index as u32, result?.0), (tag, vec![tag + 5]));
    }
    assert!(Request::wait_any(&mut requests).is_none());
    let [mut first, mut second] = [0; 2];
    volley::scope(|scope| {
        let mut requests = vec![scope.irecv(world, &mut first, 0, 0)?, scope.irecv(world, &mut second, 0, 1)?];
        world.send(&8, 0, 1)?;
        let (index, result) = ScopedRequest::wait_any(&mut requests).unwrap();
        world.send(result?.0, 0, 0).map(|()| assert_eq!(index, 1))
    })?;
    assert_eq!(first, 8);
    Ok(())
}

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

#[volley::test]
fn a_future_stops_asking_for_polls_and_is_woken_by_its_message(world: &mut Comm) -> Result<()> {
    for round in 0..20 {
        if world.rank() == 1 {
            world.recv(&mut 0, 0, 0)?;
            world.send(&vec![round; LONG >> round], 0, 0)?;
            continue;
        }
        let (bell, rings) = mpsc::channel();
        let (waker, mut request) = (Waker::from(Arc::new(Bell(bell))), world.irecv(vec![0u8; LONG], 1, 0)?);
        let mut poll = || Pin::new(&mut request).poll(&mut Context::from_waker(&waker));
        while poll().is_pending() && rings.try_recv().is_ok() {}
        world.send(&0, 1, 0)?;
        rings.recv().unwrap();
        let Poll::Ready(result) = poll() else { panic!("it was woken for nothing") };
        let (data, status) = result?;
        assert_eq!(data[..status.len], vec![round; LONG >> round]);
    }
    Ok(())
}

#[volley::test(ranks = 3)]
fn tokio_tasks_await_requests(world: &mut Comm) -> Result<(), Box<dyn std::error::Error>> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    let task = async |mut comm: Comm, number: usize| {
        let (left, right) = ring(&comm);
        for round in 0..20 {
            let receiving = comm.irecv(vec![0], left, 0)?;
            comm.isend(vec![number + round], right, 0)?.await?;
            let sum = comm.iallreduce_in_place(receiving.await?.0, |a: usize, b: usize| a + b)?.await?;
            assert_eq!(sum, [3 * (number + round)]);
        }
        Ok::<_, Error>(())
    };
    let tasks: Vec<_> = (0..8).map(|number| Ok(runtime.spawn(task(world.dup()?, number)))).collect::<Result<_>>()?;
    tasks.into_iter().try_for_each(|task| Ok(runtime.block_on(task)??))
}

#[volley::test]
fn threads_share_a_communicator_for_messages(world: &mut Comm) {
    let (world, other) = (&*world, 1 - world.rank());
    let trade = |tag| {
        for round in 0..200 {
            let mut theirs = (0, 0);
            world.sendrecv(&(tag, round), other, &mut theirs, other, tag).unwrap();
            assert_eq!(theirs, (tag, round));
        }
    };
    std::thread::scope(|threads| (0..3).for_each(|tag| _ = threads.spawn(move || trade(tag))));
}

#[volley::test(ranks = 1)]
fn an_exchange_with_a_bad_source_sends_nothing(world: &mut Comm) -> Result<()> {
    assert_eq!(class(world.sendrecv(&1, 0, &mut 0, 1, 0)), ErrorClass::Rank);
    world.send(&2, 0, 0)?;
    assert_eq!(world.recv_vec::<i32>(0, 0)?.0, [2]);
    Ok(())
}

#[volley::test(ranks = 1)]
fn a_scope_checks_the_lengths_that_nobody_asks_for(world: &mut Comm) -> Result<()> {
    for (len, expected) in
        [(0, None), (4, None), (6, Some(ErrorClass::Type)), (8, None), (9, Some(ErrorClass::Truncate))]
    {
        let mut room = [0u32; 2];
        world.send(&vec![1u8; len], 0, 0)?;
        let outcome = volley::scope(|scope| scope.irecv(world, &mut room, 0, 0).map(drop));
        assert_eq!(outcome.err().map(|error| error.class()), expected, "{len}");
    }
    Ok(())
}
