//! What a program can ask of a communicator, and its name and hints.

use volley_engine::comm::{Likeness, Shape};

use crate::consts::{Comparison, Topology};
use crate::prelude::*;

#[inline(always)]
pub fn comm_rank(comm: &Comm, rank: Out<u32>) -> Result {
    rank.set(comm.inner.rank())
}

#[inline(always)]
pub fn comm_size(comm: &Comm, size: Out<u32>) -> Result {
    size.set(comm.inner.size())
}

pub fn comm_remote_size(comm: &Comm, size: Out<u32>) -> Result {
    size.set(comm.inner.require_inter()?.size())
}

pub fn comm_test_inter(comm: &Comm, flag: Out<bool>) -> Result {
    flag.set(comm.is_inter())
}

pub fn comm_group(comm: &Comm, group: Out<Handle>) -> Result {
    Group::give(&group, comm.inner.group().clone(), comm.session.as_ref())
}

pub fn comm_remote_group(comm: &Comm, group: Out<Handle>) -> Result {
    Group::give(&group, comm.inner.require_inter()?.clone(), comm.session.as_ref())
}

pub fn comm_compare(comm1: &Comm, comm2: &Comm, result: Out<Comparison>) -> Result {
    result.set(match comm1.inner.likeness(&comm2.inner) {
        _ if comm1.handle == comm2.handle => Comparison::Ident,
        Likeness::SameOrder => Comparison::Congruent,
        Likeness::SameMembers => Comparison::Similar,
        Likeness::Different => Comparison::Unequal,
    })
}

pub fn topo_test(comm: &Comm, status: Out<Option<Topology>>) -> Result {
    status.set(comm.inner.shape().map(|shape| match shape {
        Shape::Cartesian(_) => Topology::Cart,
        Shape::Graph(_) => Topology::Graph,
        Shape::Distributed(_) => Topology::DistGraph,
    }))
}

pub fn comm_set_name(comm: &Comm, comm_name: &[u8]) -> Result {
    comm.set_name(comm_name);
    Ok(())
}

/// The null handle has a name too.
pub fn comm_get_name(comm: Option<&Comm>, comm_name: Text, resultlen: Out<usize>) -> Result {
    resultlen.set(comm_name.set(comm.map_or_else(|| Comm::NULL.to_string().into(), |comm| comm.name.get()))?)
}

pub fn comm_set_info(comm: &Comm, info: Option<&Info>) -> Result {
    comm.hints.update(info);
    Ok(())
}

pub fn comm_get_info(comm: &Comm, info_used: Out<Handle>) -> Result {
    info_used.create(comm.hints.to_info())
}
