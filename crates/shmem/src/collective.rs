//! Collectives, which are the engine's. Their buffers must be symmetric, but no PE touches another's.

use std::ffi::c_int;

use volley_datatype::{Buffer, Datatype};
use volley_engine::Result;
use volley_engine::coll::{Allgather, Allreduce, Alltoall, Barrier, Bcast, Blocks, Reduction};

use crate::call::{Call, Op};
use crate::pe::{Pe, Use};
use crate::strided::Strided;
use crate::team::{Handle, Team};

impl Team {
    #[inline(always)]
    pub fn barrier(&self) -> Result<()> {
        self.comm.perform(&Barrier)
    }

    #[inline(always)]
    fn reduce(&self, input: Buffer, output: Buffer, op: Op, element: volley_datatype::Predefined) -> Result<()> {
        let reduction = Reduction::predefined(op.in_engine(), &Datatype::predefined(element));
        self.comm.perform(&Allreduce { input, output, reduction: reduction.expect("the table pairs them") })
    }

    /// The largest of the members' numbers. No member returns before all have called it.
    #[inline(never)]
    pub fn largest(&self, mut number: usize) -> Result<usize> {
        // SAFETY: the operation ends within this function.
        let buffer = unsafe { Buffer::contiguous((&raw mut number).cast(), size_of::<usize>()) };
        self.reduce(buffer.clone(), buffer, Op::Max, volley_datatype::Predefined::Uint64).map(|()| number)
    }

    /// Gathers `len` bytes of each member into `all`.
    fn gather_evenly(&self, own: Buffer, all: Buffer) -> Result<()> {
        self.comm.perform(&Allgather { all: Blocks::packed(all, own.len()), own: Some(own), is_even: true })
    }

    /// The bytes in `count` elements for each member.
    fn bytes_for_all(&self, call: &Call, count: usize) -> usize {
        call.bytes(count).saturating_mul(self.comm.size() as usize)
    }
}

impl Pe {
    /// The `dest` of a collective, which it writes, or its `source`, which it reads.
    #[inline(always)]
    fn buffer(&self, usage: Use, address: *mut u8, len: usize) -> Result<Buffer> {
        self.require_symmetric(usage.argument(), address, len, usage)?;
        // SAFETY: symmetric memory stays valid, and the program leaves it alone during the collective.
        Ok(if len == 0 { Buffer::EMPTY } else { unsafe { Buffer::contiguous(address, len) } })
    }
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_barrier(call: &'static Call, team: Handle) {
    call.run(|me| {
        if call.completes {
            me.complete()?;
        }
        Team::find(team)?.barrier()
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_reduce(call: &'static Call, team: Handle, dest: *mut u8, source: *mut u8, count: usize) {
    call.run(|me| {
        let (input, output) =
            (me.buffer(Use::Read, source, call.bytes(count))?, me.buffer(Use::Write, dest, call.bytes(count))?);
        Team::find(team)?.reduce(input, output, call.op, call.element())
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_broadcast(
    call: &'static Call,
    team: Handle,
    dest: *mut u8,
    source: *mut u8,
    count: usize,
    root: c_int,
) {
    call.run(|me| {
        let (team, len) = (Team::find(team)?, call.bytes(count));
        let is_root = team.member("PE_root", root)? == team.comm.rank();
        let (input, output) = (me.buffer(Use::Read, source, len)?, me.buffer(Use::Write, dest, len)?);
        team.comm.perform(&Bcast { data: if is_root { input.clone() } else { output.clone() }, root })?;
        if is_root && call.fills_root && dest != source {
            output.copy_from(0, &input, 0, len);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_fcollect(call: &'static Call, team: Handle, dest: *mut u8, source: *mut u8, count: usize) {
    call.run(|me| {
        let team = Team::find(team)?;
        let all = me.buffer(Use::Write, dest, team.bytes_for_all(call, count))?;
        team.gather_evenly(me.buffer(Use::Read, source, call.bytes(count))?, all)
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_collect(call: &'static Call, team: Handle, dest: *mut u8, source: *mut u8, count: usize) {
    call.run(|me| {
        let (team, own) = (Team::find(team)?, me.buffer(Use::Read, source, call.bytes(count))?);
        let (mut own_len, mut lens) = ([own.len()], vec![0; team.comm.size() as usize]);
        // SAFETY: the operation ends within this statement.
        let words = |words: &mut [usize]| unsafe { Buffer::contiguous(words.as_mut_ptr().cast(), size_of_val(words)) };
        team.gather_evenly(words(&mut own_len), words(&mut lens))?;
        me.require_symmetric("dest", dest, lens.iter().sum(), Use::Write)?;
        let mut next = dest;
        let all = lens.into_iter().map(|len| {
            next = next.wrapping_add(len);
            me.buffer(Use::Write, next.wrapping_sub(len), len)
        });
        team.comm.perform(&Allgather { own: Some(own), all: all.collect::<Result<_>>()?, is_even: false })
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_alltoall(
    call: &'static Call,
    team: Handle,
    dest: *mut u8,
    source: *mut u8,
    dest_stride: isize,
    source_stride: isize,
    count: usize,
) {
    call.run(|me| {
        let team = Team::find(team)?;
        let blocks = |usage: Use, first: *mut u8, stride: isize| -> Result<Blocks> {
            let (members, len) = (team.comm.size() as usize, call.bytes(count));
            if stride == 1 || count == 0 {
                return Ok(Blocks::packed(me.buffer(usage, first, team.bytes_for_all(call, count))?, len));
            }
            Strided::new(call, first, stride, count.saturating_mul(members))?.locate(
                me,
                usage.argument(),
                me.number,
                usage,
            )?;
            let block =
                |member| Strided::new(call, first.wrapping_offset((member * len) as isize * stride), stride, count);
            // SAFETY: each block is a part of the symmetric elements that have just been checked.
            (0..members).map(|member| Ok(unsafe { block(member)?.buffer() })).collect()
        };
        let (sent, received) = (blocks(Use::Read, source, source_stride)?, blocks(Use::Write, dest, dest_stride)?);
        team.comm.perform(&Alltoall { sent: Some(sent), received, is_even: true })
    })
}
