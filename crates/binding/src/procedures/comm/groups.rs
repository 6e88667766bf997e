//! Groups.

use volley_engine::comm::Likeness;

use crate::consts::Comparison;
use crate::prelude::*;

pub fn group_size(group: &Group, size: Out<u32>) -> Result {
    size.set(group.inner.size())
}

pub fn group_rank(group: &Group, rank: Out<Option<u32>>) -> Result {
    rank.set(group.inner.rank_of(runtime::engine().process()))
}

pub fn group_translate_ranks(group1: &Group, ranks1: Vec<i32>, group2: &Group, ranks2: Array<i32>) -> Result {
    let translate = |rank: i32| -> Result<_> {
        if rank == consts::PROC_NULL {
            return Ok(rank);
        }
        let process = group1.inner.process(group1.inner.check_rank(rank.into())?);
        Ok(group2.inner.rank_of(process).map_or(consts::UNDEFINED, u32::cast_signed))
    };
    ranks1.into_iter().enumerate().try_for_each(|(index, rank)| ranks2.set(index, translate(rank)?))
}

pub fn group_compare(group1: &Group, group2: &Group, result: Out<Comparison>) -> Result {
    result.set(match group1.inner.likeness(&group2.inner) {
        Likeness::SameOrder => Comparison::Ident,
        Likeness::SameMembers => Comparison::Similar,
        Likeness::Different => Comparison::Unequal,
    })
}

pub fn group_union(group1: &Group, group2: &Group, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, group1.inner.union(&group2.inner), group1.session.as_ref().or(group2.session.as_ref()))
}

pub fn group_intersection(group1: &Group, group2: &Group, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, group1.inner.intersection(&group2.inner), group1.session.as_ref())
}

pub fn group_difference(group1: &Group, group2: &Group, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, group1.inner.difference(&group2.inner), group1.session.as_ref())
}

pub fn group_incl(group: &Group, ranks: Vec<i64>, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, group.inner.including(ranks)?, group.session.as_ref())
}

pub fn group_excl(group: &Group, ranks: Vec<i64>, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, group.inner.difference(&group.inner.including(ranks)?), group.session.as_ref())
}

pub fn group_range_incl(group: &Group, ranges: Vec<i64>, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, in_ranges(group, &ranges)?, group.session.as_ref())
}

pub fn group_range_excl(group: &Group, ranges: Vec<i64>, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, group.inner.difference(&in_ranges(group, &ranges)?), group.session.as_ref())
}

fn in_ranges(group: &Group, ranges: &[i64]) -> Result<volley_engine::Group> {
    let (ranges, _) = ranges.as_chunks();
    for (index, &[first, last, stride]) in ranges.iter().enumerate() {
        ensure!(stride != 0 && (last - first) * stride.signum() >= 0, ERR_ARG,
            "range {index} cannot get from {first} to {last} in steps of {stride}";
            "give a positive stride to go up, and a negative one to go down");
    }
    let ranks = |&[first, last, stride]: &[i64; 3]| (0..=(last - first) / stride).map(move |n| first + n * stride);
    Ok(group.inner.including(ranges.iter().flat_map(ranks))?)
}

/// Any constructor may return `MPI_GROUP_EMPTY`, so it may be freed.
pub fn group_free(group: InOut<Handle>) -> Result {
    if group.get()? == consts::GROUP_EMPTY { group.set(Group::NULL) } else { group.free::<Group>().map(drop) }
}
