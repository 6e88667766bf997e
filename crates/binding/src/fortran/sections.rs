//! The buffers of `mpi_f08`, which come as gfortran's array descriptors and may be sections such as `a(1:n:2, :)`.
//!
//! A call treats a section as if its elements lay side by side. Where the buffer has a count and a datatype of its
//! own, they are replaced by a datatype that skips the gaps, and nothing is copied.

use volley_datatype::{Buffer, Constructor, Datatype as TypeMap, Lengths, Predefined, Unit};

use super::face::loaded_form;
use super::{Staging, at, int, set_ierror, set_int, wide, word_of};
use crate::handle::HandleKind;
use crate::prelude::*;
use crate::report::raise;

/// The layout since gfortran 8.
#[repr(C)]
struct Descriptor {
    base: Word,
    _offset: Word,
    element_size: Word,
    _version: i32,
    rank: u8,
    _span: Word,
    dimensions: [Dimension; 0],
}

#[repr(C)]
struct Dimension {
    /// In elements.
    stride: Word,
    lower: Word,
    upper: Word,
}

impl Dimension {
    #[inline(always)]
    fn extent(&self) -> Word {
        self.upper - self.lower + 1
    }
}

struct Section<'a> {
    base: Word,
    element_size: Word,
    dimensions: &'a [Dimension],
}

impl Section<'_> {
    /// # Safety
    /// `descriptor` must be the address of one, which outlives the value.
    #[inline(always)]
    unsafe fn of(descriptor: Word) -> Self {
        let descriptor = at::<Descriptor>(descriptor);
        // SAFETY: the caller's promise; a descriptor ends in as many dimensions as its rank says.
        unsafe {
            let first = (&raw const (*descriptor).dimensions).cast();
            let dimensions = std::slice::from_raw_parts(first, (*descriptor).rank.into());
            Self { base: (*descriptor).base, element_size: (*descriptor).element_size, dimensions }
        }
    }

    #[inline(always)]
    fn is_contiguous(&self) -> bool {
        let mut elements = 1;
        for dimension in self.dimensions {
            if dimension.stride != elements && dimension.extent() != 1 {
                std::hint::cold_path();
                // An empty array has no gaps, and nor has one of assumed size, whose last extent is negative.
                return self.element_size == 0 || self.dimensions.iter().any(|dimension| dimension.extent() <= 0);
            }
            elements *= dimension.extent();
        }
        true
    }

    /// The whole section, with `count` items of `old` in each element.
    fn filled_with(&self, count: Word, old: TypeMap) -> Result<TypeMap> {
        let element = TypeMap::new(Constructor::Contiguous { count, old })?;
        Ok(self.dimensions.iter().try_fold(element, |old, dimension| {
            let (count, stride) = (dimension.extent(), dimension.stride * self.element_size);
            TypeMap::new(Constructor::Vector { count, length: 1, stride, unit: Unit::Bytes, old })
        })?)
    }

    fn bytes(&self) -> Result<TypeMap> {
        self.filled_with(self.element_size, Predefined::Byte.into())
    }

    /// Where `count` items of `map` lie in the section.
    fn describe(&self, count: usize, map: &TypeMap) -> Result<TypeMap> {
        let size = self.dimensions.iter().map(Dimension::extent).product::<Word>() * self.element_size;
        let (span, extent) = (map.span(count)?, map.extent() as Word);
        ensure!(span.start >= 0 && span.end as Word <= size, ERR_BUFFER,
            "the count and the datatype reach bytes {} to {} of an array section of {size} bytes", span.start, span.end;
            "pass a larger section, or a smaller count");
        let stays_in_extent = map.true_lb() >= 0 && map.true_lb() + map.true_extent() <= map.extent();
        if stays_in_extent && extent.checked_mul(count as Word) == Some(size) && self.element_size % extent == 0 {
            return self.filled_with(self.element_size / extent, map.clone());
        }

        let (bytes, mut runs) = (self.bytes()?, Vec::new());
        let items = TypeMap::new(Constructor::Contiguous { count: count as Word, old: map.clone() })?;
        items.for_each_run(0, items.size(), |offset, len| {
            bytes.for_each_run(offset as usize, len, |displacement, len| runs.push((displacement as Word, len)));
        });
        // Accumulates and file conversions need to know the type of the elements.
        let fits = |element: &Predefined| element.is_contiguous() && runs.iter().all(|run| run.1 % element.size() == 0);
        let element = map.element().filter(fits).unwrap_or(Predefined::Byte);
        Ok(TypeMap::new(Constructor::Indexed {
            lengths: Lengths::Each(runs.iter().map(|run| (run.1 / element.size()) as Word).collect()),
            displacements: runs.iter().map(|run| run.0).collect(),
            unit: Unit::Bytes,
            old: element.into(),
        })?)
    }
}

/// The address of an array that has no gaps.
///
/// # Safety
/// `descriptor` must be the address of one.
#[inline(always)]
pub(super) unsafe fn contiguous(descriptor: Word) -> Option<Word> {
    // SAFETY: the caller's promise.
    let section = unsafe { Section::of(descriptor) };
    match section.dimensions {
        [] | [Dimension { stride: 1, .. }] => Some(section.base),
        _ => {
            std::hint::cold_path();
            section.is_contiguous().then_some(section.base)
        }
    }
}

/// What a procedure does with a buffer, which decides what becomes of a section with gaps.
#[derive(Clone, Copy)]
pub(super) enum Usage {
    /// The arguments at these positions describe this buffer alone.
    Described {
        count: u8,
        datatype: u8,
    },
    Staged {
        is_written: bool,
    },
    /// MPI keeps the memory, so it must have no gaps.
    Kept,
    /// Only the first element matters.
    First,
}

/// Which arguments of a procedure matter here, by their positions.
pub(super) struct Signature {
    pub large: bool,
    pub buffers: Buffers,
    /// The object whose handler gets errors.
    pub owner: Option<(u8, Kind)>,
    pub request: Option<u8>,
    pub ierror: u8,
}

/// Not a slice, which would cost a relocation for each procedure.
type Buffers = [Option<(u8, Usage)>; 3];

pub(super) const fn padded(buffers: &[(u8, Usage)]) -> Buffers {
    let (mut padded, mut index) = ([None; _], 0);
    while index < buffers.len() {
        padded[index] = Some(buffers[index]);
        index += 1;
    }
    padded
}

/// The arguments of the longest procedure, and more.
type Arguments = [Word; 16];

/// What stands in for the program's arguments during a call.
#[derive(Default)]
struct Substitutes {
    /// Each with its number in Fortran.
    datatypes: [Option<(Handle, Word)>; 3],
    staging: Staging,
}

impl Drop for Substitutes {
    fn drop(&mut self) {
        self.datatypes.iter().flatten().for_each(|(handle, _)| drop(handle.remove::<Datatype>()));
    }
}

impl Substitutes {
    /// # Safety
    /// The arguments must be those of a procedure with this signature.
    unsafe fn replace_buffers(&mut self, form: Form, signature: &Signature, arguments: &mut Arguments) -> Result {
        static ONE: Word = 1;
        for (&(position, usage), slot) in signature.buffers.iter().flatten().zip(&mut self.datatypes) {
            let buffer = &mut arguments[usize::from(position)];
            // SAFETY: the caller's promise.
            let section = unsafe { Section::of(*buffer) };
            *buffer = section.base;
            match usage {
                _ if section.is_contiguous() => {}
                Usage::First => {}
                Usage::Kept => {
                    return Err(error!(ERR_BUFFER, "the buffer is an array section with gaps";
                        "pass a contiguous array, since MPI keeps using this memory"));
                }
                Usage::Staged { is_written } => {
                    // SAFETY: the standard has the caller keep a buffer valid until its operation completes.
                    let section = volley_gpu::locate(unsafe { Buffer::new(at(section.base), 1, &section.bytes()?) }?);
                    *buffer = self.staging.add(section, is_written);
                }
                Usage::Described { count, datatype } => {
                    let [count, datatype] = [count, datatype].map(usize::from);
                    let load_count = if signature.large { wide } else { int };
                    // SAFETY: the caller's promise.
                    let (items, handle) = unsafe { (load_count(arguments[count]), int(arguments[datatype])) };
                    // The procedure itself reports a wrong count or datatype, unless it ignores them.
                    let old = form.abi().import_handle(Kind::Datatype, handle).find::<Datatype>();
                    if let Some(old) = old.filter(|old| items > 0 && old.map.size() > 0) {
                        old.require_committed()?;
                        let new = Datatype::new(section.describe(items as usize, &old.map)?, true);
                        let new = Handle::insert::<Datatype>(new)?;
                        let (_, number) = slot.insert((new, form.export(Kind::Datatype, new)));
                        (arguments[count], arguments[datatype]) = (word_of(&ONE), word_of(number));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Calls `plain`, the entry point that takes buffers by address.
///
/// # Safety
/// `given` must be the arguments of the procedure `name`, and `signature` and `plain` must be that procedure's.
#[inline(never)]
pub(super) unsafe fn call_with_sections(name: &str, signature: &Signature, plain: *const (), given: &[Word]) {
    let (form, mut arguments, mut code) = (loaded_form(signature.large), Arguments::default(), 0);
    arguments[..given.len()].copy_from_slice(given);
    let ierror = std::mem::replace(&mut arguments[usize::from(signature.ierror)], word_of(&raw mut code));
    let owner = || {
        // SAFETY: the caller's promise.
        let import = |(at, kind)| form.abi().import_handle(kind, unsafe { int(given[usize::from(at)]) });
        signature.owner.map_or(Comm::NULL, import)
    };
    // SAFETY: the caller's promise.
    let outcome = crate::entry::guard(|| unsafe {
        let mut substitutes = Substitutes::default();
        substitutes.replace_buffers(form, signature, &mut arguments)?;
        if substitutes.staging.is_empty() {
            call(plain, arguments);
            return Ok(());
        }
        let staging = std::mem::take(&mut substitutes.staging);
        staging.lend();
        call(plain, arguments);
        match signature.request {
            _ if code != 0 => staging.take_back(),
            Some(at) => hand_over(form, staging, given[usize::from(at)], owner())?,
            None => staging.deliver(),
        }
        Ok(())
    });
    // SAFETY: the caller's promise; `raise` gets no arguments to read.
    unsafe {
        set_ierror(ierror, outcome.map_or_else(|error| raise(form, name, &[], &[], error.on(owner())), |()| code))
    };
}

/// # Safety
/// `entry` must be a Fortran entry point, and the arguments must start with its own.
#[inline(always)]
unsafe fn call(entry: *const (), [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p]: Arguments) {
    type W = Word;
    type Entry = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W);
    // SAFETY: the caller's promise. On both architectures a C function ignores further arguments.
    unsafe {
        std::mem::transmute::<*const (), Entry>(std::hint::black_box(entry))(
            a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p,
        )
    }
}

/// Leaves the copies with the request that a procedure has just written to the address `request`.
///
/// # Safety
/// `request` must be the address of a writable handle.
unsafe fn hand_over(form: Form, staging: Staging, request: Word, owner: Handle) -> Result {
    // SAFETY: the caller's promise.
    let mut handle = form.abi().import_handle(Kind::Request, unsafe { int(request) });
    if let Some(bits) = handle.payload(HandleKind::Transient) {
        handle = Handle::insert(Request::new(owner, Role::Nonblocking, Some(volley_engine::Request::from_bits(bits))))?;
        // SAFETY: the caller's promise.
        unsafe { set_int(request, form.export(Kind::Request, handle)) };
    }
    let request = handle.get::<Request>()?;
    if request.is_persistent() {
        staging.take_back();
    }
    request.staging.get_or_init(|| Box::new(staging));
    Ok(())
}
