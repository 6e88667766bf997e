//! Arrays of numbers or handles, whose width depends on the form and the ABI.

use std::marker::PhantomData;

use super::{Arg, Decode, Encode, Kind, Take, source};
use crate::abi::Word;
use crate::consts;
use crate::error::{Result, ensure};

/// As many as there are addresses in a process.
const MOST_ELEMENTS: usize = 1 << 48;

/// An array of the caller's. Where the table names no length, it is empty until [`Array::with_len`] gives it one.
pub struct Array<T> {
    arg: Arg,
    len: usize,
    elements: PhantomData<fn(T) -> T>,
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Array<T> {}

impl<T: Decode> Take<source::Array<T::Class>> for Array<T> {
    #[inline(always)]
    fn take(source: source::Array<T::Class>) -> Result<Self> {
        let len = source.1.map_or(Ok(0), usize::decode)?;
        // Only the large forms can fail here, and for the others this compiles to nothing.
        ensure!(len <= MOST_ELEMENTS, ERR_COUNT, "{} cannot have {len} elements, which no memory holds", source.0.name();
            "check that the count is initialized, and has not overflowed");
        let per_element = if source.0.kind() == Kind::Range { 3 } else { 1 };
        Self { arg: source.0, len: 0, elements: PhantomData }.with_len(len * per_element)
    }
}

impl<T: Decode> Take<source::Array<T::Class>> for Vec<T> {
    fn take(source: source::Array<T::Class>) -> Result<Self> {
        assert!(source.1.is_some(), "an array of unknown length must be taken as Array");
        Array::take(source)?.to_vec()
    }
}

/// For an array that may be a null pointer.
impl<T: Decode> Take<source::Array<T::Class>> for Option<Vec<T>> {
    fn take(source: source::Array<T::Class>) -> Result<Self> {
        (source.0.address() != 0).then(|| Vec::take(source)).transpose()
    }
}

impl<T> Array<T> {
    /// The array with the length that the standard gives it.
    #[inline(always)]
    pub fn with_len(self, len: usize) -> Result<Self> {
        if len > 0 {
            let is_empty = self.arg.kind() == Kind::Weight && self.address() == consts::WEIGHTS_EMPTY;
            Arg { word: if is_empty { 0 } else { self.arg.word }, ..self.arg }.not_null()?;
        }
        Ok(Self { len, ..self })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The argument itself, which knows the parameter's kind.
    pub fn arg(&self) -> Arg {
        self.arg
    }

    /// To compare with sentinels such as `consts::UNWEIGHTED`.
    #[inline(always)]
    pub fn address(&self) -> Word {
        self.arg.address()
    }
}

impl<T: Decode> Array<T> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Result<T> {
        assert!(index < self.len);
        // SAFETY: the index is within the caller's array.
        T::decode(unsafe { self.arg.load(index) })
    }

    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Result<T>> + Clone {
        (0..self.len).map(move |index| self.get(index))
    }

    /// The first `len` elements, each checked.
    pub fn read(self, len: usize) -> Result<Vec<T>> {
        self.with_len(len)?.to_vec()
    }

    pub fn to_vec(self) -> Result<Vec<T>> {
        // To collect results would grow the vector step by step.
        let mut elements = Vec::with_capacity(self.len);
        for element in self.iter() {
            elements.push(element?);
        }
        Ok(elements)
    }
}

impl<T: Encode> Array<T> {
    #[inline(always)]
    pub fn set(&self, index: usize, value: T) -> Result {
        assert!(index < self.len);
        // SAFETY: the index is within the caller's array.
        unsafe { self.arg.store(index, value) }
    }

    /// Writes as many of the values as there is room for.
    pub fn write(&self, values: impl IntoIterator<Item = T>) -> Result {
        (0..self.len).zip(values).try_for_each(|(index, value)| self.set(index, value))
    }
}
