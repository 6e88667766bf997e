//! Making, describing and freeing windows.

use std::ptr;

use volley_engine::rma::{Flavor, Storage, Window};

use super::hints;
use super::memory::check_size;
use crate::prelude::*;
use crate::procedures::agreement::agree;

fn pointer(address: Option<usize>) -> Pointer {
    Pointer(ptr::with_exposed_provenance_mut(address.unwrap_or(0)))
}

/// Returns the base of this rank's part.
fn make(
    comm: &Comm,
    storage: Result<Storage>,
    disp_unit: i64,
    info: Option<&Info>,
    win: Out<Handle>,
) -> Result<Pointer> {
    let checked = storage.and_then(|storage| {
        ensure!(disp_unit > 0, ERR_DISP, "disp_unit is {disp_unit}, which is not positive";
            "pass the size of one element, or 1 to count in bytes");
        Ok(storage)
    });
    let storage = agree(comm, checked)?;
    // SAFETY: the standard has the program keep its memory until it frees the window.
    let inner = runtime::engine().block_on(unsafe { Window::create(&comm.inner, storage, disp_unit as usize) })?;
    let part = inner.part(inner.rank() as i32)?;
    let flavor = match inner.flavor() {
        Flavor::Create => consts::WIN_FLAVOR_CREATE,
        Flavor::Allocate => consts::WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => consts::WIN_FLAVOR_SHARED,
        Flavor::Dynamic => consts::WIN_FLAVOR_DYNAMIC,
    };
    let attributes = Attributes::default();
    attributes.preset(consts::WIN_BASE, AttributeValue::Address(pointer(part.address)));
    attributes.preset(consts::WIN_SIZE, AttributeValue::Aint(Arc::new(part.size as _)));
    attributes.preset(
        consts::WIN_DISP_UNIT,
        AttributeValue::Int(Arc::new(disp_unit.try_into().unwrap_or(consts::UNDEFINED))),
    );
    let constant = |kind, value| AttributeValue::Int(Arc::new(crate::loaded::export_code(kind, value)));
    attributes.preset(consts::WIN_CREATE_FLAVOR, constant(Kind::Flavor, flavor));
    attributes.preset(consts::WIN_MODEL, constant(Kind::Model, consts::WIN_UNIFIED));
    let (hints, session) = (hints::initial(info), comm.session.clone());
    let (errhandler, name) = Default::default();
    win.set(Handle::insert_with(|handle| {
        Arc::new(Win { inner, handle, errhandler, name, hints, attributes, session })
    })?)?;
    Ok(pointer(part.address))
}

/// The size of memory that the program gives to a window.
fn check_memory(base: Address, size: isize) -> Result<usize> {
    if size > 0 {
        base.refuse_sentinels()?;
        ensure!(!base.pointer().is_null(), ERR_BASE, "base is a null pointer, but the size is {size}";
            "pass the address of the memory, or the size 0; to address all memory, use MPI_Win_create_dynamic");
    }
    check_size(size)
}

pub fn win_create(
    base: Address,
    size: isize,
    disp_unit: i64,
    info: Option<&Info>,
    comm: &Comm,
    win: Out<Handle>,
) -> Result {
    let storage =
        check_memory(base, size).map(|size| Storage::Program { base: base.pointer().expose_provenance(), size });
    make(comm, storage, disp_unit, info, win).map(drop)
}

pub fn win_allocate(
    size: isize,
    disp_unit: i64,
    info: Option<&Info>,
    comm: &Comm,
    baseptr: Out<Pointer>,
    win: Out<Handle>,
) -> Result {
    let storage = check_size(size).map(|size| Storage::Allocated { size, alignment: hints::alignment(info) });
    baseptr.set(make(comm, storage, disp_unit, info, win)?)
}

pub fn win_allocate_shared(
    size: isize,
    disp_unit: i64,
    info: Option<&Info>,
    comm: &Comm,
    baseptr: Out<Pointer>,
    win: Out<Handle>,
) -> Result {
    let is_contiguous = info.and_then(|info| info.flag(hints::APART)) != Some(true);
    let storage =
        check_size(size).map(|size| Storage::Shared { size, alignment: hints::alignment(info), is_contiguous });
    baseptr.set(make(comm, storage, disp_unit, info, win)?)
}

pub fn win_create_dynamic(info: Option<&Info>, comm: &Comm, win: Out<Handle>) -> Result {
    make(comm, Ok(Storage::Dynamic), 1, info, win).map(drop)
}

pub fn win_attach(win: &Win, base: Address, size: isize) -> Result {
    // SAFETY: the standard has the program keep the memory until it detaches it.
    Ok(unsafe { win.inner.attach(base.pointer(), check_memory(base, size)?) }?)
}

pub fn win_detach(win: &Win, base: Address) -> Result {
    Ok(win.inner.detach(base.pointer())?)
}

/// A part that loads and stores cannot reach has the size 0. `MPI_PROC_NULL` stands for the first that has any.
pub fn win_shared_query(
    win: &Win,
    rank: i32,
    size: Out<usize>,
    disp_unit: Out<usize>,
    baseptr: Out<Pointer>,
) -> Result {
    ensure!(win.inner.flavor() != Flavor::Dynamic, ERR_RMA_FLAVOR, "a dynamic window shares no memory";
        "make the window with MPI_Win_allocate_shared");
    let has_memory = |&rank: &i32| win.inner.part(rank).is_ok_and(|part| part.address.is_some() && part.size > 0);
    let first = || (0..win.inner.group().size() as i32).find(has_memory).unwrap_or(0);
    let part = win.inner.part(if rank == consts::PROC_NULL { first() } else { rank })?;
    size.set(part.address.map_or(0, |_| part.size))?;
    disp_unit.set(part.unit)?;
    baseptr.set(pointer(part.address))
}

pub fn win_free(win: InOut<Handle>) -> Result {
    let object = win.read::<Arc<Win>>()?;
    object.inner.require_idle()?;
    Attributes::clear::<Win>(object.handle)?;
    // The other ranks free theirs whatever this one finds, so it must not try again.
    let outcome = runtime::engine().block_on(object.inner.fence(false));
    win.free::<Win>()?;
    Ok(outcome?)
}

pub fn win_get_group(win: &Win, group: Out<Handle>) -> Result {
    Group::give(&group, win.inner.group().clone(), win.session.as_ref())
}

pub fn win_set_name(win: &Win, win_name: &[u8]) -> Result {
    win.name.set(win_name);
    win.inner.set_name(&String::from_utf8_lossy(&win.name.get()));
    Ok(())
}

/// The null handle has a name too.
pub fn win_get_name(win: Option<&Win>, win_name: Text, resultlen: Out<usize>) -> Result {
    resultlen.set(win_name.set(win.map_or_else(|| Win::NULL.to_string().into(), |win| win.name.get()))?)
}

pub fn win_set_info(win: &Win, info: Option<&Info>) -> Result {
    hints::update(&win.hints, info);
    Ok(())
}

pub fn win_get_info(win: &Win, info_used: Out<Handle>) -> Result {
    info_used.create(win.hints.clone())
}
