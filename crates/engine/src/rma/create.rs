//! How the ranks of a communicator make a window: each prepares its part, and all exchange cards that describe them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::device::exchange_offers;
use super::exposure::{Backing, Exposure};
use super::heap::{Block, Place, out_of_memory};
use super::messages::Address;
use super::rdma::Keys;
use super::shared::Control;
use super::window::{Flavor, Hosting, Part, Target, Window};
use crate::coll::Collective;
use crate::{BiasedLock, Comm, Engine, Error, ErrorClass, Result};

/// Where this rank's part of a window comes from. Alignments are powers of two.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Program {
        base: usize,
        size: usize,
    },
    Allocated {
        size: usize,
        alignment: usize,
    },
    /// Every rank can load from and store to every part. If all ask for it, each part starts where the last one ends.
    Shared {
        size: usize,
        alignment: usize,
        is_contiguous: bool,
    },
    Dynamic,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Card {
    base: u64,
    size: u64,
    unit: u64,
    data: Place,
    control: Place,
    window: u32,
    /// 0 if the rank got no memory.
    is_ready: u16,
    is_on_device: u8,
    /// Whether its part is exposed to RDMA.
    has_key: u8,
}

/// One block of rank 0's that holds all the parts of a shared window.
struct Joint {
    block: Option<Block>,
    start: usize,
    offsets: Vec<usize>,
}

fn is_direct(engine: &Engine) -> bool {
    engine.settings().direct_windows && engine.settings().osc.allows(&["sm", "rdma", "ucx"])
}

impl Window {
    /// Called by all ranks of an intracommunicator, each with the same kind of storage. `unit` is not 0.
    ///
    /// # Safety
    /// The program's memory stays valid while the window lives.
    pub async unsafe fn create(comm: &Comm, storage: Storage, unit: usize) -> Result<Window> {
        // SAFETY: the caller vouches for the memory.
        unsafe { Window::make(comm, storage, unit, true) }.await
    }

    /// The same for memory that RDMA must not pin, because it is sparse or partly read-only.
    ///
    /// # Safety
    /// As for [`create`](Self::create).
    pub async unsafe fn create_unpinned(comm: &Comm, storage: Storage, unit: usize) -> Result<Window> {
        // SAFETY: the caller vouches for the memory.
        unsafe { Window::make(comm, storage, unit, false) }.await
    }

    async unsafe fn make(comm: &Comm, storage: Storage, unit: usize, may_pin: bool) -> Result<Window> {
        let (engine, rank, all) = (comm.engine(), comm.rank() as usize, comm.collective());
        let (flavor, size, alignment) = match storage {
            Storage::Program { size, .. } => (Flavor::Create, size, None),
            Storage::Allocated { size, alignment } => (Flavor::Allocate, size, Some(alignment)),
            Storage::Shared { size, alignment, .. } => (Flavor::Shared, size, Some(alignment)),
            Storage::Dynamic => (Flavor::Dynamic, 0, None),
        };
        let mut joint = match storage {
            Storage::Shared { alignment, is_contiguous, .. } => join(comm, all, size, alignment, is_contiguous).await?,
            _ => None,
        };
        let data = alignment.filter(|_| joint.is_none() && size > 0).map(|alignment| (size, alignment));
        let prepared = Backing::new(engine, data, flavor == Flavor::Dynamic).map(|mut backing| {
            let base = match (storage, &joint, &backing.data) {
                (Storage::Program { base, .. }, ..) => base,
                (_, Some(joint), _) => joint.start + joint.offsets[rank],
                (_, _, data) => data.as_ref().map_or(0, |block| block.start.expose_provenance().get()),
            };
            if let Some(joint) = &mut joint {
                backing.data = joint.block.take();
            }
            host(engine, backing, base, size, unit)
        });

        let mut card = prepared.as_ref().map_or(Card::new_zeroed(), |&(_, card)| card);
        let spans_nodes =
            engine.watch.get().is_some() && comm.group().processes().any(|it| engine.seat_of(it).is_none());
        let size_on_host = if card.is_on_device == 0 { card.size as usize } else { 0 };
        // SAFETY: the keys are dropped before the hosting, on every path.
        let exposed =
            (may_pin && spans_nodes).then(|| unsafe { Keys::expose(engine, card.base as usize, size_on_host) });
        let (mut keys, key) = exposed.unzip();
        card.has_key = key.as_ref().is_some_and(|key| !key.is_empty()).into();

        let cards = all.allgather_value(card).await?;
        if let Some((keys, key)) = keys.as_mut().zip(key).filter(|_| cards.iter().any(|card| card.has_key != 0)) {
            keys.exchange(all, &key).await?;
        }
        let hosting = &prepared.as_ref().map_err(Error::clone)?.0;
        if let Some(rank) = cards.iter().position(|card| card.is_ready == 0) {
            return Err(Error::new(ErrorClass::NoMem, format!("rank {rank} got no memory for its part of the window"))
                .with_cure(volley_bootstrap::limits::MORE_MEMORY));
        }
        let joint_part = |rank: u32| joint.as_ref().map(|joint| joint.start + joint.offsets[rank as usize]);
        let target = |(rank, card)| reach(comm, hosting, flavor, rank, card, joint_part(rank));
        let mut targets: Box<[Target]> = (0..).zip(&cards).map(target).collect();
        if cards.iter().any(|card| card.is_on_device != 0) {
            let offers = exchange_offers(all, cards[rank].base as usize, size, engine.settings().cuda_ipc).await?;
            targets.iter_mut().zip(offers).for_each(|(target, offer)| target.offer = offer.map(Box::new));
        }
        if flavor == Flavor::Shared {
            agree_on_sharing(all, targets.iter().all(|target| target.part.address.is_some())).await?;
        }
        let (comm, epochs) = (comm.private_dup(), Arc::<BiasedLock<_>>::default());
        comm.role.get_or_init(|| crate::hangs::Role::Window(Arc::downgrade(&epochs), Default::default()));
        Ok(Window {
            unsettled: targets.chunks(64).map(|_| AtomicU64::new(0)).collect(),
            targets,
            is_open: AtomicBool::new(false),
            is_passive: AtomicBool::new(false),
            has_sent: AtomicBool::new(false),
            has_stored: AtomicBool::new(false),
            flushes: AtomicU32::new(0),
            epochs,
            flavor,
            is_counted: true,
            comm,
            keys,
            hosting: prepared?.0,
        })
    }
}

/// Starts to serve this rank's part, before any other rank can know of it.
fn host(engine: &Arc<Engine>, backing: Backing, base: usize, size: usize, unit: usize) -> (Hosting, Card) {
    let (node, attached) = (engine.node().cloned(), backing.attached.clone());
    let is_on_device = size > 0 && volley_gpu::is_on_device(std::ptr::without_provenance(base));
    let exposure = Exposure { base, size, is_on_device, control: backing.control, node, attached };
    let number = engine.with_dispatcher(|dispatcher, _| dispatcher.host(exposure));
    let card = Card {
        base: base as u64,
        size: size as u64,
        unit: unit as u64,
        data: engine.place_of(base, size),
        control: if is_direct(engine) { backing.control_block.place } else { Place::NOWHERE },
        window: number,
        is_ready: 1,
        is_on_device: is_on_device.into(),
        has_key: 0,
    };
    (Hosting { engine: engine.clone(), number, backing }, card)
}

/// Finds the best route to a rank. Whatever cannot be mapped is reached by the next best.
fn reach(comm: &Comm, hosting: &Hosting, flavor: Flavor, rank: u32, card: &Card, joint_part: Option<usize>) -> Target {
    let (engine, process, is_own) = (comm.engine(), comm.group().process(rank), rank == comm.rank());
    let (base, size) = (card.base as usize, card.size as usize);
    let (node, seat) = (engine.node().map(Arc::as_ref), engine.seat_of(process));
    let map = |place, len| engine.map_place(seat?, place, len).ok();

    let control = if is_own {
        Some(hosting.backing.control)
    } else {
        let block = is_direct(engine).then(|| map(card.control, Control::size(node))).flatten();
        // SAFETY: the owner zeroed the block before it sent its card, and frees it after the window's last barrier.
        block.map(|block| unsafe { Control::new(block, node) })
    };
    let address = match flavor {
        Flavor::Dynamic => None,
        _ if is_own => Some(base),
        _ if size == 0 => joint_part.or(Some(0)),
        Flavor::Create | Flavor::Allocate if control.is_none() => None,
        _ => joint_part.or_else(|| map(card.data, size).map(|data| data.expose_provenance().get())),
    };
    let is_on_host = card.is_on_device == 0;
    let needs_attach = control.is_some() && address.is_none() && !is_own && is_on_host;
    Target {
        mapped: control.and(address).filter(|_| is_on_host).unwrap_or(0),
        limit: if flavor == Flavor::Dynamic { usize::MAX } else { size },
        is_open: AtomicBool::new(false),
        last_order: AtomicU64::new(0),
        last_holder: AtomicU64::new(0),
        control,
        part: Part { address, size, unit: card.unit as usize },
        address: Address { peer: engine.peer(process), rank, window: card.window, own_window: hosting.number },
        base,
        seat,
        offer: None,
        memory: node.zip(seat).filter(|_| needs_attach).and_then(|(node, seat)| node.remote_memory(seat)),
    }
}

/// Lays the parts of a shared window end to end, unless some rank lets them lie apart.
async fn join(
    comm: &Comm,
    all: Collective<'_>,
    size: usize,
    alignment: usize,
    is_contiguous: bool,
) -> Result<Option<Joint>> {
    let engine = comm.engine();
    let wishes = all.allgather_value([size, alignment, is_contiguous.into()]).await?;
    if wishes.iter().any(|&[_, _, is_contiguous]| is_contiguous == 0) {
        return Ok(None);
    }
    let mut total = 0usize;
    let offsets = wishes.iter().map(|&[size, ..]| {
        let offset = total;
        total = total.saturating_add(size);
        offset
    });
    let offsets = offsets.collect();
    let alignment = wishes.iter().map(|&[_, alignment, _]| alignment).fold(1, usize::max);

    let block = (comm.rank() == 0).then(|| Block::new(engine, total, alignment).ok()).flatten();
    let offer = block.as_ref().map_or([0, 0], |block| [1, block.place.0]);
    let [is_allocated, place] = all.bcast_value(offer, 0).await?;
    if is_allocated == 0 {
        return Err(out_of_memory(total));
    }
    let start = block.as_ref().map(|block| block.start).or_else(|| {
        let seat = engine.seat_of(comm.group().process(0))?;
        engine.map_place(seat, Place(place), total).ok()
    });
    agree_on_sharing(all, start.is_some()).await?;
    Ok(start.map(|start| Joint { block, start: start.expose_provenance().get(), offsets }))
}

async fn agree_on_sharing(all: Collective<'_>, has_mapped: bool) -> Result<()> {
    if all.allreduce_value(u8::from(has_mapped), u8::min).await? == 1 {
        return Ok(());
    }
    Err(Error::new(ErrorClass::RmaShared, "some ranks of the communicator cannot map each other's memory").with_cure(
        "use a communicator from MPI_Comm_split_type with MPI_COMM_TYPE_SHARED, and check the limits on open files \
         and address space (ulimit -n and -v)",
    ))
}
