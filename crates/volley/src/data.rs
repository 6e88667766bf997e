//! The types that can travel, and what is known of their bytes.

use std::any::TypeId;
use std::cell::RefCell;
use std::mem::offset_of;

use hashbrown::HashMap;
use volley_datatype::{Constructor, Datatype, Predefined};

/// A type whose values can be sent as bytes: numbers, `bool`, `char`, arrays and short tuples of such types, and those
/// with [`#[derive(Data)]`](macro@crate::Data).
///
/// Padding is never sent. Bytes that arrive are checked where a type has invalid ones, as `bool`, `char` and enums do.
///
/// # Safety
/// Only the derive macro may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent as bytes",
    note = "use `#[derive(volley::Data)]` on a type of your own, or serde and `send_value` for one that holds pointers"
)]
pub unsafe trait Data: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const DESCRIPTION: Description;

    /// Overwrites each invalid part of a value with a valid one, and tells whether there was any.
    ///
    /// # Safety
    /// `at` is valid for a value of any alignment, whose bytes are all initialized but for padding.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn repair(_at: *mut u8) -> bool {
        false
    }
}

/// Where a type keeps its data.
#[derive(Clone, Copy, Hash)]
pub struct Description {
    size: usize,
    /// The bytes that travel.
    pub(crate) packed: usize,
    /// Whether it travels as it lies in memory.
    pub(crate) is_plain: bool,
    /// Whether some bytes are no value of the type.
    pub(crate) is_checked: bool,
    parts: Parts,
}

#[derive(Clone, Copy, Hash)]
enum Parts {
    Scalar(Predefined),
    Array(&'static Description, usize),
    Fields(&'static [(usize, Description)]),
}

impl Description {
    const fn scalar(element: Predefined) -> Self {
        let size = element.size();
        Description { size, packed: size, is_plain: true, is_checked: false, parts: Parts::Scalar(element) }
    }

    const fn array(item: &'static Description, len: usize) -> Self {
        Description { size: item.size * len, packed: item.packed * len, parts: Parts::Array(item, len), ..*item }
    }

    /// From the offset and the description of each of `T`'s fields.
    pub const fn fields<T>(fields: &'static [(usize, Description)]) -> Self {
        let (mut packed, mut is_plain, mut is_checked, mut rest) = (0, true, false, fields);
        while let [(offset, field), others @ ..] = rest {
            is_plain &= field.size == 0 || field.is_plain && *offset == packed;
            is_checked |= field.is_checked;
            packed += field.packed;
            rest = others;
        }
        let size = size_of::<T>();
        Description { size, packed, is_plain: is_plain && packed == size, is_checked, parts: Parts::Fields(fields) }
    }

    /// The same, for a type that has invalid values.
    pub const fn checked(self) -> Self {
        Description { is_checked: true, ..self }
    }

    pub(crate) const fn element(&self) -> Predefined {
        let Parts::Scalar(element) = self.parts else { panic!("only scalars have predefined operations") };
        element
    }

    /// The type of one value without its gaps.
    pub(crate) fn packed_type(&self) -> Datatype {
        derived(Constructor::Contiguous { count: self.packed as i64, old: Predefined::Byte.into() })
    }

    fn compile(&self) -> Datatype {
        match self.parts {
            Parts::Scalar(element) => element.into(),
            _ if self.is_plain => self.packed_type(),
            Parts::Array(item, len) => derived(Constructor::Contiguous { count: len as i64, old: item.compile() }),
            Parts::Fields(fields) => {
                let old = derived(Constructor::Struct {
                    lengths: fields.iter().map(|_| 1).collect(),
                    displacements: fields.iter().map(|&(offset, _)| offset as i64).collect(),
                    types: fields.iter().map(|(_, field)| field.compile()).collect(),
                });
                derived(Constructor::Resized { lb: 0, extent: self.size as i64, old })
            }
        }
    }
}

fn derived(constructor: Constructor) -> Datatype {
    Datatype::new(constructor).expect("a type that Rust can lay out has a type map")
}

/// The engine's form of a type. It belongs to no engine, so it can be made before MPI starts and kept after it ends.
pub(crate) fn datatype<T: Data>() -> Datatype {
    thread_local!(static COMPILED: RefCell<HashMap<TypeId, Datatype>> = RefCell::default());
    let compile = || T::DESCRIPTION.compile();
    let found = COMPILED.try_with(|all| all.borrow_mut().entry(TypeId::of::<T>()).or_insert_with(compile).clone());
    found.unwrap_or_else(|_| compile())
}

/// [`Data::repair`] for a type that is an integer with forbidden values.
///
/// # Safety
/// As there, and the type starts with `Bits`.
#[inline(always)]
pub unsafe fn replace_unless<T, Bits>(at: *mut u8, substitute: T, is_valid: impl FnOnce(Bits) -> bool) -> bool {
    // SAFETY: the caller's promise.
    let is_invalid = !is_valid(unsafe { at.cast::<Bits>().read_unaligned() });
    if is_invalid {
        // SAFETY: as above.
        unsafe { at.cast::<T>().write_unaligned(substitute) };
    }
    is_invalid
}

/// [`Data::repair`] for each of `len` adjacent values.
///
/// # Safety
/// As there.
#[inline]
pub(crate) unsafe fn repair_all<T: Data>(start: *mut u8, len: usize) -> bool {
    // SAFETY: the caller's promise.
    let repair = |any, index| any | unsafe { T::repair(start.add(index * size_of::<T>())) };
    T::DESCRIPTION.is_checked && (0..len).fold(false, repair)
}

macro_rules! unchecked {
    ($($type:ty: $description:expr,)*) => {$(
        // SAFETY: any bytes are a value, and the assertion holds the size.
        unsafe impl Data for $type {
            const DESCRIPTION: Description = $description;
        }
        const _: () = assert!(<$type>::DESCRIPTION.size == size_of::<$type>());
        crate::__buffer_of_one!([] $type, []);
    )*};
}

unchecked! {
    i8: Description::scalar(Predefined::Int8),
    u8: Description::scalar(Predefined::Uint8),
    i16: Description::scalar(Predefined::Int16),
    u16: Description::scalar(Predefined::Uint16),
    i32: Description::scalar(Predefined::Int32),
    u32: Description::scalar(Predefined::Uint32),
    i64: Description::scalar(Predefined::Int64),
    u64: Description::scalar(Predefined::Uint64),
    isize: i64::DESCRIPTION,
    usize: u64::DESCRIPTION,
    i128: <[u64; 2]>::DESCRIPTION,
    u128: <[u64; 2]>::DESCRIPTION,
    f32: Description::scalar(Predefined::Float),
    f64: Description::scalar(Predefined::Double),
}

macro_rules! checked {
    ($($type:ty: $element:ident, $substitute:expr, $is_valid:expr;)*) => {$(
        // SAFETY: the element has the type's size, and the test admits only the type's values.
        unsafe impl Data for $type {
            const DESCRIPTION: Description = Description::scalar(Predefined::$element).checked();

            #[inline(always)]
            unsafe fn repair(at: *mut u8) -> bool {
                // SAFETY: the caller gives the same promise.
                unsafe { replace_unless(at, $substitute, $is_valid) }
            }
        }
        crate::__buffer_of_one!([] $type, []);
    )*};
}

checked! {
    bool: CBool, false, |bits: u8| bits <= 1;
    char: Uint32, char::REPLACEMENT_CHARACTER, |bits| char::from_u32(bits).is_some();
}

// SAFETY: an array is its items, one after the other.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    const DESCRIPTION: Description = Description::array(&T::DESCRIPTION, N);

    #[inline]
    unsafe fn repair(at: *mut u8) -> bool {
        // SAFETY: the caller gives the same promise.
        unsafe { repair_all::<T>(at, N) }
    }
}

macro_rules! tuple {
    ($($index:tt $type:ident),*) => {
        // SAFETY: as for a derived struct, every field is listed with the offset that the compiler gave it.
        unsafe impl<$($type: Data),*> Data for ($($type),*) {
            const DESCRIPTION: Description =
                Description::fields::<Self>(const { &[$((offset_of!(Self, $index), $type::DESCRIPTION)),*] });

            #[inline]
            unsafe fn repair(at: *mut u8) -> bool {
                // SAFETY: the caller gives the same promise.
                unsafe { $($type::repair(at.add(offset_of!(Self, $index))))|* }
            }
        }
        crate::__buffer_of_one!([<$($type: Data),*>] ($($type),*), []);
    };
}

tuple!(0 A, 1 B);
tuple!(0 A, 1 B, 2 C);
tuple!(0 A, 1 B, 2 C, 3 D);
