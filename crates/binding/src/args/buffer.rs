//! The caller's data.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use volley_datatype::Buffer;

use super::{Arg, Decode, Param, Take, source};
use crate::abi::Word;
use crate::consts;
use crate::error::{Result, ensure, error};
use crate::objects::Datatype;

/// Where a buffer starts. Take an `Option` to allow `MPI_IN_PLACE`. Otherwise that address will do only for no data,
/// since it is also where Rust keeps an empty slice of bytes.
#[derive(Clone, Copy)]
pub struct Address {
    address: Word,
    param: Param,
}

/// Some items of a committed datatype in the caller's memory.
#[derive(Clone, Copy)]
pub struct Items {
    pub base: *mut u8,
    pub count: usize,
    pub datatype: &'static Datatype,
}

/// No data lies this low, so a lower address is a null pointer or a sentinel.
const FIRST_PAGE_END: usize = 4096;

impl Address {
    #[inline(always)]
    fn of(arg: Arg) -> Option<Self> {
        Some(Self::any(arg)).filter(|found| found.address != consts::IN_PLACE)
    }

    #[inline(always)]
    fn any(arg: Arg) -> Self {
        Self { address: arg.address(), param: arg.param }
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// Whether this is `MPI_BUFFER_AUTOMATIC`.
    pub fn is_automatic(self) -> bool {
        self.address == consts::BUFFER_AUTOMATIC
    }

    /// For a place that is to hold data: fails if it is `MPI_IN_PLACE` or `MPI_BUFFER_AUTOMATIC`.
    pub fn refuse_sentinels(self) -> Result {
        let sentinel = match self.address {
            consts::IN_PLACE => "MPI_IN_PLACE",
            consts::BUFFER_AUTOMATIC => "MPI_BUFFER_AUTOMATIC",
            _ => return Ok(()),
        };
        Err(error!(ERR_BUFFER, "{} is {sentinel}, which has no meaning here", self.param.name();
            "pass the address of the data"))
    }

    /// The items that start here. The datatype must be committed, and the data must not lie at a null pointer.
    #[inline(always)]
    pub fn items(self, count: usize, datatype: &'static Datatype) -> Result<Items> {
        self.displaced_items(0, count, datatype)
    }

    /// The items that start so many bytes further.
    #[inline(always)]
    pub fn displaced_items(self, bytes: isize, count: usize, datatype: &'static Datatype) -> Result<Items> {
        datatype.require_committed()?;
        if (self.address as usize) < FIRST_PAGE_END {
            self.check_bottom(bytes, count, datatype)?;
        }
        Ok(Items { base: self.pointer().wrapping_offset(bytes), count, datatype })
    }

    /// A null pointer is `MPI_BOTTOM`, which is right if the displacement or the datatype holds absolute addresses.
    #[inline(never)]
    fn check_bottom(self, displacement: isize, count: usize, datatype: &Datatype) -> Result {
        if count == 0 || datatype.map.size() == 0 {
            return Ok(());
        }
        self.refuse_sentinels()?;
        let first = (self.address as isize).wrapping_add(displacement).wrapping_add(datatype.map.true_lb());
        ensure!(first >= FIRST_PAGE_END as isize, ERR_BUFFER,
            "{} is a null pointer, but the count is {count}", self.param.name();
            "pass the address of the data; MPI_BOTTOM needs a datatype of absolute addresses");
        Ok(())
    }
}

impl Items {
    /// The items as the engine takes them.
    #[inline(always)]
    pub fn buffer(self) -> Result<Buffer> {
        // SAFETY: the standard has the caller keep a buffer valid until its operation completes.
        Ok(volley_gpu::locate(unsafe { Buffer::new(self.base, self.count, &self.datatype.map) }?))
    }

    #[inline(always)]
    fn at(address: Address, source::Span(_, count, datatype): source::Span) -> Result<Self> {
        address.items(Decode::decode(count)?, Decode::decode(datatype)?)
    }
}

impl Take<source::Address> for Address {
    #[inline(always)]
    fn take(source: source::Address) -> Result<Self> {
        Ok(Self::any(source.0))
    }
}

impl Take<source::Address> for Option<Address> {
    #[inline(always)]
    fn take(source: source::Address) -> Result<Self> {
        Ok(Address::of(source.0))
    }
}

/// Implements `Take` for a type and for its `Option`, which is `None` for `MPI_IN_PLACE` and checks nothing then.
macro_rules! from_span {
    ($($type:ty: |$address:ident, $span:pat_param| $convert:expr;)*) => {$(
        impl Take<source::Span> for $type {
            #[inline(always)]
            fn take(source: source::Span) -> Result<Self> {
                let ($address, $span) = (Address::any(source.0), source);
                $convert
            }
        }

        impl Take<source::Span> for Option<$type> {
            #[inline(always)]
            fn take(source: source::Span) -> Result<Self> {
                if Address::of(source.0).is_some() { Take::take(source).map(Some) } else { Ok(None) }
            }
        }
    )*};
}

from_span! {
    Address: |address, _| Ok(address);
    Items: |address, span| Items::at(address, span);
    Buffer: |address, span| buffer_at(address, span);
}

/// By predefined handle, the size of a datatype without gaps that has been used before. Otherwise 0.
static PLAIN_SIZES: [AtomicU8; 256] = [const { AtomicU8::new(0) }; _];

/// Most messages are arrays of a predefined type, for which one byte of a table replaces the datatype's object.
#[inline(always)]
fn buffer_at(address: Address, span: source::Span) -> Result<Buffer> {
    let (count, handle) = (span.1.word as usize, span.2.handle());
    let known = PLAIN_SIZES.get(handle.bits().wrapping_sub(consts::DATATYPE_NULL.bits()) as usize);
    let size = known.map_or(0, |size| usize::from(size.load(Relaxed)));
    if size != 0
        && count <= isize::MAX as usize >> u8::BITS
        && address.address as usize >= FIRST_PAGE_END
        && !volley_gpu::is_possible()
    {
        // SAFETY: as in `Items::buffer`.
        return Ok(unsafe { Buffer::contiguous(address.pointer(), count * size) });
    }
    std::hint::cold_path();
    // MPICH lets an empty message do without a datatype, and its programs rely on that.
    if count == 0 && handle == consts::DATATYPE_NULL {
        return Ok(Buffer::EMPTY);
    }
    let items = Items::at(address, span)?;
    if size == 0
        && let Some(known) = known
        && items.datatype.map.is_contiguous()
    {
        known.store(u8::try_from(items.datatype.map.size()).unwrap_or(0), Relaxed);
    }
    items.buffer()
}
