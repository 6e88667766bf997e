//! Teams, active sets and contexts.
//!
//! A team is a communicator, whose members and context id each PE works out alone. All contexts share the PE's two
//! windows, so one is only a team's handle with a serial number.

use std::collections::HashMap;
use std::ffi::c_int;
use std::hash::Hash;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Arc, Mutex};

use volley_engine::{Comm, Error, Group, Result};

use crate::call::{Call, bad};
use crate::locked;
use crate::pe::{Pe, Peer};

/// A team's handle is a slot's index and, above that, how often the slot has been freed. A context's has its serial
/// number above that. The constants of `shmem.h` are these three, and `SHMEM_CTX_DEFAULT` is `WORLD`. Its short cuts
/// know the world's contexts by their low half.
pub type Handle = usize;
const INVALID: Handle = 0;
const WORLD: Handle = 1;
const SHARED: Handle = 2;
const MOST_TEAMS: usize = 1 << 16;

struct Slot {
    handle: AtomicU32,
    team: AtomicPtr<Team>,
}

/// Read without a lock. Only the pages in use take memory.
static SLOTS: [Slot; MOST_TEAMS] =
    [const { Slot { handle: AtomicU32::new(0), team: AtomicPtr::new(ptr::null_mut()) } }; MOST_TEAMS];

pub struct Team {
    pub comm: Arc<Comm>,
    contexts: c_int,
}

pub struct Teams {
    world: &'static Team,
    spare: Mutex<Spare>,
    active_sets: Mutex<HashMap<[c_int; 3], Handle>>,
    contexts_made: AtomicU32,
}

/// The slots that are free.
#[derive(Default)]
struct Spare {
    highest_used: usize,
    /// The next handle of each slot that has been freed.
    freed: Vec<u32>,
}

impl Spare {
    fn admit(&mut self, comm: Arc<Comm>, contexts: c_int) -> Result<Handle> {
        let handle = match self.freed.pop() {
            Some(handle) => handle as Handle,
            None if self.highest_used + 1 < MOST_TEAMS => {
                self.highest_used += 1;
                self.highest_used
            }
            None => return Err(bad!("this PE is in too many teams", "call shmem_team_destroy; a PE can be in 65,535")),
        };
        let slot = &SLOTS[handle % MOST_TEAMS];
        slot.team.store(Box::into_raw(Box::new(Team { comm, contexts })), Relaxed);
        // ORDERING(team): pairs with the Acquire in `Team::find`.
        slot.handle.store(handle as u32, Release);
        Ok(handle)
    }
}

fn group_of(parent: &Comm, members: impl Iterator<Item = u32>) -> Group {
    Group::of(&Vec::from_iter(members.map(|pe| parent.group().process(pe))))
}

/// The communicator of some PEs of `parent`, if this PE is among them, for a call that the others do not make.
fn child(parent: &Comm, label: impl Hash, members: impl Iterator<Item = u32>) -> Option<Arc<Comm>> {
    let group = group_of(parent, members);
    let rank = group.rank_of(parent.engine().process())?;
    Some(Comm::new(parent.engine().clone(), parent.context().derive((label, &group)), group, rank, None))
}

impl Team {
    #[inline(always)]
    pub fn find(handle: Handle) -> Result<&'static Team> {
        let slot = &SLOTS[handle % MOST_TEAMS];
        // ORDERING(team): pairs with the Release in `admit`.
        if handle == INVALID || slot.handle.load(Acquire) as Handle != handle {
            return Err(no_such_team(handle));
        }
        // SAFETY: a slot with a handle has a team, which the program must not destroy while it uses it.
        Ok(unsafe { &*slot.team.load(Relaxed) })
    }

    /// `None` for `SHMEM_TEAM_INVALID`.
    fn find_valid(handle: Handle) -> Result<Option<&'static Team>> {
        (handle != INVALID).then(|| Team::find(handle)).transpose()
    }

    /// Checks the number of a member. `name` is the argument that gave it.
    #[inline(always)]
    pub fn member(&self, name: &str, pe: c_int) -> Result<u32> {
        if (pe as u32) < self.comm.size() { Ok(pe as u32) } else { Err(no_such_pe(name, pe, self.comm.size())) }
    }

    /// `size` members, from `start` on and `stride` apart, if all are there and none comes twice.
    fn strided(&self, start: c_int, stride: i64, size: c_int) -> Option<impl Iterator<Item = u32> + use<>> {
        let member = move |index: c_int| i64::from(start) + stride * i64::from(index);
        let is_there = |index| (0..self.comm.size().into()).contains(&member(index));
        (size > 0 && (stride != 0 || size == 1) && is_there(0) && is_there(size - 1))
            .then(|| (0..size).map(move |index| member(index) as u32))
    }

    /// Makes the next child of this team, and gives its members its handle.
    fn split(&self, me: &Pe, members: impl Iterator<Item = u32>, contexts: c_int) -> Result<Handle> {
        let comm = me.engine.block_on(self.comm.create(&group_of(&self.comm, members)))?;
        comm.map_or(Ok(INVALID), |comm| locked(&me.teams.spare).admit(comm, contexts))
    }
}

#[cold]
fn no_such_team(handle: Handle) -> Error {
    match handle {
        INVALID => bad!("the team is SHMEM_TEAM_INVALID", "call this only on the PEs that are in the team"),
        _ => bad!("the team ({handle:#x}) has been destroyed, or was never made", "pass the result of a split"),
    }
}

#[cold]
fn no_such_pe(name: &str, pe: c_int, size: u32) -> Error {
    let last = size - 1;
    bad!("{name} is {pe}, but the number of PEs is {size}", "pass a PE from 0 to {last}")
}

#[inline(always)]
fn team_of(context: Handle) -> Result<&'static Team> {
    #[cold]
    fn no_such_context(context: Handle) -> Error {
        match context {
            INVALID => bad!("the context is SHMEM_CTX_INVALID", "check the result of shmem_team_create_ctx"),
            _ => bad!("the context ({context:#x}) was never made, or its team is destroyed", "pass a live context"),
        }
    }
    Team::find(context as u32 as Handle).map_err(|_| no_such_context(context))
}

impl Teams {
    pub fn new(world: Arc<Comm>, peers: &[Peer]) -> Self {
        let sharers = (0..world.size()).filter(|&pe| pe == world.rank() || peers[pe as usize].heap.is_some());
        let shared = child(&world, "shared", sharers).expect("this PE is a member");
        world.set_name("SHMEM_TEAM_WORLD");
        shared.set_name("SHMEM_TEAM_SHARED");
        let mut spare = Spare::default();
        assert_eq!([world, shared].map(|comm| spare.admit(comm, 0).ok()), [Some(WORLD), Some(SHARED)]);
        Teams {
            world: Team::find(WORLD).expect("it has been admitted"),
            spare: Mutex::new(spare),
            active_sets: Mutex::default(),
            contexts_made: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub fn world(&self) -> &Team {
        self.world
    }
}

impl Pe {
    /// The number in the world of the PE that a context calls `pe`.
    #[inline(always)]
    pub fn target(&self, context: Handle, pe: c_int) -> Result<u32> {
        if context as u32 as Handle == WORLD && (pe as usize) < self.peers.len() {
            return Ok(pe as u32);
        }
        let team = team_of(context)?;
        Ok(team.comm.group().process(team.member("pe", pe)?).rank)
    }
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_team_size(call: &'static Call, team: Handle) -> c_int {
    call.run(|_| Ok(Team::find_valid(team)?.map_or(-1, |team| team.comm.size() as c_int)))
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_team_contexts(call: &'static Call, team: Handle) -> c_int {
    call.run(|_| Ok(Team::find(team)?.contexts))
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_team_translate(call: &'static Call, from: Handle, pe: c_int, to: Handle) -> c_int {
    let translate =
        |(from, to): (&Team, &Team)| to.comm.group().rank_of(from.comm.group().process(from.member("", pe).ok()?));
    call.run(|_| {
        Ok(Team::find_valid(from)?.zip(Team::find_valid(to)?).and_then(translate).map_or(-1, |pe| pe as c_int))
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_split_strided(
    call: &'static Call,
    parent: Handle,
    start: c_int,
    stride: c_int,
    size: c_int,
    contexts: c_int,
    team: &mut Handle,
) -> c_int {
    call.run(|me| {
        let parent = Team::find_valid(parent)?;
        let made =
            parent.and_then(|parent| Some(parent.split(me, parent.strided(start, stride.into(), size)?, contexts)));
        let made = made.transpose()?;
        *team = made.unwrap_or(INVALID);
        Ok(made.map_or(-1, |_| 0))
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_split_2d(
    call: &'static Call,
    parent: Handle,
    width: c_int,
    row_contexts: c_int,
    row: &mut Handle,
    column_contexts: c_int,
    column: &mut Handle,
) -> c_int {
    call.run(|me| {
        (*row, *column) = (INVALID, INVALID);
        let Some(parent) = Team::find_valid(parent)?.filter(|_| width > 0) else { return Ok(-1) };
        let (own, size, width) = (parent.comm.rank(), parent.comm.size(), width as u32);
        let (x, first) = (own % width, own - own % width);
        *row = parent.split(me, first..size.min(first + width), row_contexts)?;
        *column = parent.split(me, (x..size).step_by(width as usize), column_contexts)?;
        Ok(0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_team_destroy(call: &'static Call, team: Handle) {
    call.run(|me| {
        if team == WORLD || team == SHARED {
            return Err(bad!("the team is predefined", "destroy only the results of a split"));
        }
        if Team::find_valid(team)?.is_some() {
            // This destroys the team's contexts too.
            me.complete()?;
            let slot = &SLOTS[team % MOST_TEAMS];
            slot.handle.store(INVALID as u32, Relaxed);
            // SAFETY: `admit` made the box, and its handle no longer finds it.
            drop(unsafe { Box::from_raw(slot.team.load(Relaxed)) });
            locked(&me.teams.spare).freed.push((team + MOST_TEAMS) as u32);
        }
        Ok(())
    })
}

/// An active set is a team that is made on its first use, and kept.
#[unsafe(no_mangle)]
extern "C" fn volley_shmem_active_set(call: &'static Call, start: c_int, log_stride: c_int, size: c_int) -> Handle {
    call.run(|me| {
        let (world, all, key) = (me.teams.world, me.peers.len(), [start, log_stride, size]);
        if key == [0, 0, all as c_int] {
            return Ok(WORLD);
        }
        let mut known = locked(&me.teams.active_sets);
        if let Some(&handle) = known.get(&key) {
            return Ok(handle);
        }
        let set = format!("the active set of PE_start={start}, logPE_stride={log_stride} and PE_size={size}");
        let members = (0..32).contains(&log_stride).then(|| world.strided(start, 1 << log_stride, size)).flatten();
        let members =
            members.ok_or_else(|| bad!("{set} is not within the job's {all} PEs", "check all three numbers"))?;
        let comm = child(&world.comm, ("active set", key), members)
            .ok_or_else(|| bad!("this PE is not in {set}", "call this only on the set's PEs"))?;
        let handle = locked(&me.teams.spare).admit(comm, 0)?;
        known.insert(key, handle);
        Ok(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_new_context(call: &'static Call, team: Handle) -> Handle {
    call.run(|me| {
        let serial = me.teams.contexts_made.fetch_add(1, Relaxed) % u32::MAX + 1;
        Ok(Team::find_valid(team)?.map_or(INVALID, |_| (serial as Handle) << u32::BITS | team))
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_team_of(call: &'static Call, context: Handle) -> Handle {
    call.run(|_| if context == INVALID { Ok(INVALID) } else { team_of(context).map(|_| context as u32 as Handle) })
}
