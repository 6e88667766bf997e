//! Making and freeing communicators.

use volley_engine::comm::{Bridge, Criterion, Resource};

use crate::consts::SplitType;
use crate::prelude::*;
use crate::procedures::agreement::{agree, for_engine};

pub fn comm_dup(comm: &Comm, newcomm: Out<Handle>, launch: Launch) -> Result {
    comm_dup_with_info(comm, None, newcomm, launch)
}
pub use self::comm_dup as comm_idup;

/// A duplicate needs no message, so the nonblocking form has ended when it returns.
pub fn comm_dup_with_info(comm: &Comm, info: Option<&Info>, newcomm: Out<Handle>, launch: Launch) -> Result {
    comm.give_child(&newcomm, Some(comm.inner.dup()), CommHints::new(info))?;
    Attributes::copy::<Comm>(comm.handle, &newcomm)?;
    launch.finish(volley_engine::Request::DONE)
}
pub use self::comm_dup_with_info as comm_idup_with_info;

pub fn comm_create(comm: &Comm, group: &Group, newcomm: Out<Handle>) -> Result {
    let child = runtime::engine().block_on(comm.inner.create(&group.inner))?;
    comm.give_child(&newcomm, child, CommHints::default())
}

pub fn comm_create_group(comm: &Comm, group: &Group, tag: Tag, newcomm: Out<Handle>) -> Result {
    let child = runtime::engine().block_on(comm.inner.create_group(&group.inner, tag.0))?;
    comm.give_child(&newcomm, child, CommHints::default())
}

pub fn comm_create_from_group(
    form: Form,
    group: &Group,
    stringtag: &[u8],
    info: Option<&Info>,
    errhandler: Arc<Errhandler>,
    newcomm: Out<Handle>,
) -> Result {
    let (engine, errhandler) = (runtime::engine(), HandlerSlot::new(errhandler, Kind::Comm)?);
    check_meeting(form, group, stringtag)?;
    let comm = engine.block_on(volley_engine::Comm::from_group(engine, &group.inner, stringtag))?;
    Comm::give(&newcomm, comm, errhandler, group.session.clone(), CommHints::new(info))
}

fn check_meeting(form: Form, group: &Group, stringtag: &[u8]) -> Result {
    let limit = form.abi().limit(Limit::StringtagLen);
    ensure!(stringtag.len() <= limit, ERR_ARG, "stringtag has {} characters", stringtag.len();
        "keep it within MPI_MAX_STRINGTAG_LEN, which is {limit}");
    ensure!(group.inner.is_empty() || group.inner.contains(runtime::engine().process()), ERR_GROUP,
        "the calling process is not in the group"; "pass MPI_GROUP_EMPTY on the others, or leave the call out");
    Ok(())
}

pub fn comm_split(comm: &Comm, color: i32, key: i32, newcomm: Out<Handle>) -> Result {
    // A rank with a bad color takes part as one with none, so that the others do not wait for it.
    let child = runtime::engine().block_on(comm.inner.split(color.try_into().ok(), key))?;
    ensure!(color >= 0 || color == consts::UNDEFINED, ERR_ARG, "color is {color}, which is negative";
        "pass 0 or more, or MPI_UNDEFINED to join no communicator");
    comm.give_child(&newcomm, child, CommHints::default())
}

pub fn comm_split_type(
    comm: &Comm,
    split_type: Option<SplitType>,
    key: i32,
    info: Option<&Info>,
    newcomm: Out<Handle>,
) -> Result {
    let hint = |key| info?.get(key);
    let resource = || Some(Criterion::Sharing(Resource::named(&hint(CommHints::RESOURCE_KEY)?)?));
    let process_set = || {
        let set = comm.session.as_ref()?.process_set(&hint("mpi_pset_name")?).ok()?;
        Some(Criterion::Led(set.group().process(0)))
    };
    let criterion = split_type.and_then(|split_type| match split_type {
        SplitType::Shared => Some(Criterion::Sharing(Resource::NODE)),
        SplitType::HwUnguided => Some(Criterion::Unguided),
        SplitType::HwGuided => resource(),
        SplitType::ResourceGuided => resource().or_else(process_set),
    });
    let (child, resource) = runtime::engine().block_on(comm.inner.split_by(criterion, key))?.unzip();
    let mut hints = CommHints::new(info);
    hints.resource = resource.flatten();
    // Only the implementation knows what it has split by, so the standard has it tell.
    if let (Some(SplitType::HwUnguided), Some(info), Some(resource)) = (split_type, info, hints.resource) {
        info.set(CommHints::RESOURCE_KEY, resource.name);
    }
    comm.give_child(&newcomm, child, hints)
}

pub fn get_hw_resource_info(hw_info: Out<Handle>) -> Result {
    let info = Info::default();
    Resource::ALL.iter().for_each(|resource| info.set(resource.name, resource.instance().is_some().to_string()));
    hw_info.create(info)
}

pub fn intercomm_create(
    local_comm: &Comm,
    local_leader: i64,
    peer_comm: Later<&Comm>,
    remote_leader: i64,
    tag: Later<Tag>,
    newintercomm: Out<Handle>,
) -> Result {
    let local = &local_comm.inner;
    let bridge = || -> Result<_> {
        let peers = &peer_comm.get()?.inner;
        Ok(Bridge::new(peers, peers.peers().check_rank(remote_leader)?, tag.get()?.0))
    };
    let arguments = || {
        let leader = local.group().check_rank(local_leader)?;
        Ok((leader, (local.rank() == leader).then(bridge).transpose()?))
    };
    let (leader, bridge) = agree(local_comm, arguments())?;
    let joined = runtime::engine().block_on(local.join(leader, bridge))?;
    local_comm.give_child(&newintercomm, Some(joined), CommHints::default())
}

#[expect(clippy::too_many_arguments, reason = "the standard's")]
pub fn intercomm_create_from_groups(
    form: Form,
    local_group: &Group,
    local_leader: i64,
    remote_group: Handle,
    remote_leader: i64,
    stringtag: &[u8],
    info: Option<&Info>,
    errhandler: Arc<Errhandler>,
    newintercomm: Out<Handle>,
) -> Result {
    let (engine, errhandler) = (runtime::engine(), HandlerSlot::new(errhandler, Kind::Comm)?);
    check_meeting(form, local_group, stringtag)?;
    let group = &local_group.inner;
    if group.is_empty() || remote_group == consts::GROUP_EMPTY {
        return newintercomm.set(Comm::NULL);
    }
    let leader = group.check_rank(local_leader)?;
    let other_leader = || -> Result<_> {
        let remote = &remote_group.get::<Group>()?.inner;
        Ok(remote.process(remote.check_rank(remote_leader)?))
    };
    let other_leader = (group.process(leader) == engine.process()).then(other_leader).transpose().map_err(for_engine);
    let joined = engine.block_on(volley_engine::Comm::join_groups(engine, group, leader, other_leader, stringtag))?;
    Comm::give(&newintercomm, joined, errhandler, local_group.session.clone(), CommHints::new(info))
}

pub fn intercomm_merge(intercomm: &Comm, high: bool, newintracomm: Out<Handle>) -> Result {
    let merged = runtime::engine().block_on(intercomm.inner.merge(high))?;
    intercomm.give_child(&newintracomm, Some(merged), CommHints::default())
}

/// Operations in progress hold their own references to what they need.
pub fn comm_free(comm: InOut<Handle>) -> Result {
    comm.free_with_attributes::<Comm>().map(drop)
}

pub fn comm_disconnect(comm: InOut<Handle>) -> Result {
    let comm = comm.free_with_attributes::<Comm>()?;
    comm.send_buffer.detach();
    Ok(runtime::engine().block_on(comm.inner.barrier())?)
}
