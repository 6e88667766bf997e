//! Single values that the caller passes by address.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Arg, Decode, Encode, Take, class, source};
use crate::consts;
use crate::error::Result;
use crate::handle::{Handle, Object};

/// A variable of the caller's. It is known not to be null before the procedure does anything.
pub struct Out<T>(Arg, PhantomData<fn(T)>);

/// A variable that the procedure reads as well.
pub type InOut<T> = Out<T>;

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T: Encode> Take<source::Reference<T::Class>> for Out<T> {
    #[inline(always)]
    fn take(source: source::Reference<T::Class>) -> Result<Self> {
        Ok(Self(source.0.not_null()?, PhantomData))
    }
}

/// A null pointer, or a parameter that only the `_c` form has, is `None`.
impl<T: Encode> Take<source::Reference<T::Class>> for Option<Out<T>> {
    #[inline(always)]
    fn take(source: source::Reference<T::Class>) -> Result<Self> {
        Ok((source.0.word != 0).then_some(Out(source.0, PhantomData)))
    }
}

impl<T: Encode> Out<T> {
    /// Fails with `MPI_ERR_VALUE_TOO_LARGE` if the caller's type cannot hold the value.
    #[inline(always)]
    pub fn set(&self, value: T) -> Result {
        // SAFETY: the argument is the address of one value, and is not null.
        unsafe { self.0.store(0, value) }
    }

    /// The caller's value, as any type of its class: a handle can be read as `&Comm`, say.
    #[inline(always)]
    pub fn read<U: Decode<Class = T::Class>>(&self) -> Result<U> {
        // SAFETY: the argument is the address of one value, and is not null.
        U::decode(unsafe { self.0.load(0) })
    }
}

impl<T: Encode + Decode<Class = <T as Encode>::Class>> Out<T> {
    #[inline(always)]
    pub fn get(&self) -> Result<T> {
        self.read()
    }
}

impl<T: Encode<Class = class::Number>> Out<T> {
    /// Gives `MPI_UNDEFINED` if the caller's type cannot hold the value.
    pub fn set_or_undefined(&self, value: T) -> Result {
        // SAFETY: the argument is the address of one value, and is not null.
        self.set(value).or_else(|_| unsafe { self.0.store(0, consts::UNDEFINED) })
    }
}

impl Out<Handle> {
    /// Gives the caller a new handle to `object`.
    pub fn create<T: Object>(&self, object: impl Into<Arc<T>>) -> Result {
        self.set(Handle::insert(object)?)
    }

    /// Frees the caller's handle, sets it to null, and returns the object.
    pub fn free<T: Object>(&self) -> Result<Arc<T>> {
        self.read::<&T>()?;
        let object = self.get()?.remove()?;
        self.set(T::NULL)?;
        Ok(object)
    }
}
