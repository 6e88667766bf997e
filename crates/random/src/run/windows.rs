//! A step that makes a window, goes through its epochs and frees it.

use std::collections::BTreeSet;

use volley_engine::rma::{self, Finish, LockKind, Reach, Remote};

use super::collectives::predefined;
use super::room::{Room, Typed, check, element};
use super::{Member, Thread};
use crate::model::windows::{Admitted, Memory};
use crate::program::{Draw, Ending, Epoch, PLAIN, Step, Storage, Synchrony, Verb, Window};

const DRAWS: usize = 3;

struct Open<'a> {
    thread: &'a Thread,
    step: &'a Step,
    member: &'a Member,
    window: rma::Window,
    width: usize,
    /// Where each rank's part starts, if the window is dynamic.
    bases: Option<Vec<usize>>,
}

impl Thread {
    pub(super) async fn window(&self, step: &Step, member: &Member, &Window { storage, width, ref epochs }: &Window) {
        let (Member { comm, view }, waiter) = (member, &self.waiter);
        if comm.is_inter() {
            return;
        }
        let mut model = Memory::new(width, epochs, self.dice(step));
        let (size, alignment) = (model.start_of(2), 8);
        let own = Room::new(PLAIN, size, 1);
        let can_share = comm.group().processes().all(|process| waiter.engine.seat_of(process).is_some());
        let chosen = match storage {
            Storage::Create => rma::Storage::Program { base: own.address().expose_provenance(), size },
            Storage::Shared if can_share => {
                rma::Storage::Shared { size, alignment, is_contiguous: step.id.is_multiple_of(2) }
            }
            Storage::Allocate | Storage::Shared => rma::Storage::Allocated { size, alignment },
            Storage::Dynamic => rma::Storage::Dynamic,
        };
        // SAFETY: the room outlives the window.
        let window = waiter
            .drive(unsafe { rma::Window::create(comm, chosen, if storage == Storage::Dynamic { 1 } else { width }) })
            .await;
        let (mut base, mut bases) = (own.address(), None);
        if storage == Storage::Dynamic {
            // SAFETY: as above.
            unsafe { window.attach(base, size) }.unwrap();
            bases = Some(waiter.drive(comm.collective().allgather_value(base.addr())).await.to_vec());
        } else {
            base = std::ptr::with_exposed_provenance_mut(
                window.part(comm.rank() as i32).unwrap().address.expect("its own"),
            );
        }
        let initial = [vec![0; model.start_of(0)], model.of(view.me)].concat();
        // SAFETY: the part has this size, and no epoch is open.
        unsafe { base.copy_from(initial.as_ptr(), size) };

        let open = Open { thread: self, step, member, window, width, bases };
        for (number, epoch) in epochs.iter().enumerate() {
            self.dawdle(step, number + 1).await;
            match *epoch {
                Epoch::Accesses(synchrony, ref accesses) => {
                    let admitted = model.apply(view, number, synchrony, accesses);
                    open.epoch(synchrony, &admitted, &model).await;
                }
                Epoch::Contest { draw, target } => {
                    open.contest(draw, (target % view.group.len()) as i32, number * width).await
                }
            }
        }
        waiter.drive(open.window.fence(false)).await;
        // SAFETY: as above.
        let part = unsafe { std::slice::from_raw_parts(base, size) };
        check(&part[model.start_of(0)..], &model.of(view.me), &format!("{}, window", self.label(step)));
        waiter.drive(open.window.fence(false)).await;
    }
}

impl Open<'_> {
    fn remote<'t>(&self, rank: i32, offset: usize, typed: &'t Typed) -> Remote<'t> {
        let offset = offset + typed.offset;
        let displacement = self.bases.as_ref().map_or(offset / self.width, |bases| bases[rank as usize] + offset);
        Remote { rank, displacement: displacement as isize, count: typed.count, datatype: &typed.datatype }
    }

    /// Orders a passive epoch with its neighbours, and with the ranks' own stores.
    async fn barrier(&self) {
        self.window.sync();
        self.thread.waiter.drive(self.member.comm.barrier()).await;
    }

    async fn flush(&self, rank: i32, reach: Reach) {
        if !self.thread.waiter.is_real {
            self.window.reaching(rank, reach).await.unwrap();
        }
        self.window.flush(rank, reach).unwrap();
    }

    async fn epoch(&self, synchrony: Synchrony, admitted: &[Admitted<'_>], model: &Memory) {
        let (window, waiter, view) = (&self.window, &self.thread.waiter, &self.member.view);
        let own = || admitted.iter().filter(|access| access.origin == view.me);
        // Locks are taken in the order of ranks, or they could deadlock.
        let targets: BTreeSet<_> = own().map(|access| view.peer_rank(access.target)).collect();
        if synchrony.is_passive() {
            self.barrier().await;
        }
        let opening = async {
            match synchrony {
                Synchrony::Fence => window.fence(true).await?,
                Synchrony::PostAndStart => {
                    let origins: BTreeSet<_> =
                        admitted.iter().filter(|it| it.target == view.me).map(|it| it.origin).collect();
                    window.post(&self.thread.group(origins), true)?;
                    window
                        .start(&self.thread.group(targets.iter().map(|&rank| view.group[rank as usize])), true)
                        .await?;
                }
                Synchrony::SharedLocks | Synchrony::ExclusiveLocks => {
                    let kind = if synchrony == Synchrony::SharedLocks { LockKind::Shared } else { LockKind::Exclusive };
                    for &rank in &targets {
                        window.lock(rank, kind, true).await?;
                    }
                }
                Synchrony::LockAll => window.lock_all(true).await?,
            }
            Ok(())
        };
        waiter.drive(opening).await;
        let mut checks = Vec::new();
        for access in own() {
            let ending = if synchrony.is_passive() { access.access.ending } else { Ending::Epoch };
            let check = self.access(access, ending, model).await;
            if ending == Ending::Epoch { checks.push(check) } else { check() }
        }
        let closing = async {
            match synchrony {
                Synchrony::Fence => window.fence(false).await?,
                Synchrony::PostAndStart => window.complete().await?,
                Synchrony::SharedLocks | Synchrony::ExclusiveLocks => {
                    for &rank in &targets {
                        window.unlock(rank).await?;
                    }
                }
                Synchrony::LockAll => window.unlock_all().await?,
            }
            Ok(())
        };
        waiter.drive(closing).await;
        checks.into_iter().for_each(|check| check());
        if synchrony == Synchrony::PostAndStart {
            waiter.until(|| window.try_end_exposure().unwrap().then_some(())).await;
        } else if synchrony.is_passive() {
            self.barrier().await;
        }
    }

    /// Returns what holds the origin's buffers, and checks them.
    async fn access(&self, admitted: &Admitted<'_>, ending: Ending, model: &Memory) -> impl FnOnce() {
        let (Admitted { access, operands, found, .. }, window) = (admitted, &self.window);
        let (rank, [own_layout, target_layout]) =
            (self.member.view.peer_rank(admitted.target), access.transfer.layouts);
        if admitted.needs_flush {
            self.flush(rank, Reach::Target).await;
        }
        let (origin, mut result) =
            (Room::holding(own_layout, operands, self.width), Room::new(own_layout, found.len(), self.width));
        let typed = Typed::new(target_layout, access.transfer.len, self.width);
        let remote = self.remote(rank, model.start_of(access.half), &typed);
        let finish = if ending == Ending::Request { Finish::ByRequest { owner: 0 } } else { Finish::WithEpoch };
        let fetches = matches!(access.verb, Verb::Get | Verb::GetAccumulate(_));
        let request = match access.verb {
            Verb::Put => window.put(&origin.buffer(), remote, finish),
            Verb::Get => window.get(&result.buffer(), remote, finish),
            Verb::Accumulate(op) | Verb::GetAccumulate(op) => {
                let op = predefined(op).expect("windows take no other");
                window.accumulate(&origin.buffer(), fetches.then_some(&result.buffer()), remote, op, finish)
            }
        };
        self.thread.waiter.wait(request.unwrap()).await;
        if ending == Ending::LocalFlush {
            self.flush(rank, Reach::Origin).await;
        }
        move || {
            result.check(
                if fetches { found } else { &[] },
                &format!("{}, {:?}", self.thread.label(self.step), access.verb),
            );
            drop(origin);
        }
    }

    /// In whatever order the ranks get their turns, each number is drawn once.
    async fn contest(&self, draw: Draw, rank: i32, offset: usize) {
        let (window, waiter, width) = (&self.window, &self.thread.waiter, self.width);
        let typed = Typed { offset: 0, count: 1, datatype: element(width) };
        let (counter, finish) = (self.remote(rank, offset, &typed), Finish::WithEpoch);
        let number = |value: u8| Room::holding(PLAIN, &u64::from(value).to_le_bytes()[..width], width);
        let kind = if draw == Draw::GetAndPutUnderLock { LockKind::Exclusive } else { LockKind::Shared };
        self.barrier().await;
        let mut drawn = [0; DRAWS];
        for drawn in &mut drawn {
            let mut old = number(0);
            let result = old.buffer();
            let mut fetch = async || {
                self.flush(rank, Reach::Origin).await;
                old.data()[0]
            };
            waiter.drive(window.lock(rank, kind, true)).await;
            let mut operand = number(1);
            match draw {
                Draw::FetchAndAdd => {
                    window
                        .accumulate(&operand.buffer(), Some(&result), counter, volley_datatype::Op::Sum, finish)
                        .unwrap();
                    *drawn = fetch().await;
                }
                Draw::CompareAndSwap => loop {
                    let (guess, new, expected) = (*drawn, number(*drawn + 1), number(*drawn));
                    window.compare_and_swap(&new.buffer(), &expected.buffer(), &result, counter).unwrap();
                    *drawn = fetch().await;
                    if *drawn == guess {
                        break;
                    }
                },
                Draw::GetAndPutUnderLock => {
                    window.get(&result, counter, finish).unwrap();
                    *drawn = fetch().await;
                    operand = number(*drawn + 1);
                    window.put(&operand.buffer(), counter, finish).unwrap();
                }
            }
            waiter.drive(window.unlock(rank)).await;
        }
        let mut all = waiter.drive(self.member.comm.collective().allgather_value(drawn)).await.concat();
        all.sort_unstable();
        let label = self.thread.label(self.step);
        assert!(drawn.is_sorted() && all.iter().copied().eq(0..all.len() as u8), "{label}: drew {drawn:?} of {all:?}");
    }
}
