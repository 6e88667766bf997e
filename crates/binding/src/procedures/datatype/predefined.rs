//! Finding a predefined datatype by its properties.

use volley_datatype::{FortranKind, Predefined, TypeClass};

use crate::consts::Typeclass;
use crate::prelude::*;

fn defined(digits: i32) -> Option<i32> {
    (digits != consts::UNDEFINED).then_some(digits)
}

pub fn type_create_f90_integer(r: i32, newtype: Out<Handle>) -> Result {
    ensure!(r != consts::UNDEFINED, ERR_ARG, "r is MPI_UNDEFINED"; "pass the number of decimal digits that the integer needs");
    newtype.set(Datatype::of_kind(FortranKind::Integer { range: r })?)
}

pub fn type_create_f90_real(p: i32, r: i32, newtype: Out<Handle>) -> Result {
    newtype.set(Datatype::of_kind(FortranKind::Real { precision: defined(p), range: defined(r) })?)
}

pub fn type_create_f90_complex(p: i32, r: i32, newtype: Out<Handle>) -> Result {
    newtype.set(Datatype::of_kind(FortranKind::Complex { precision: defined(p), range: defined(r) })?)
}

pub fn type_match_size(typeclass: Typeclass, size: usize, datatype: Out<Handle>) -> Result {
    let (class, noun) = match typeclass {
        Typeclass::Integer => (TypeClass::Integer, "integer"),
        Typeclass::Real => (TypeClass::Real, "real"),
        Typeclass::Complex => (TypeClass::Complex, "complex"),
    };
    let sized = Predefined::match_size(class, size);
    datatype
        .set(Datatype::named(sized.ok_or_else(|| error!(ERR_ARG, "no {noun} datatype has a size of {size} bytes"))?))
}

pub fn type_get_value_index(value_type: &Datatype, index_type: &Datatype, pair_type: Out<Handle>) -> Result {
    let named = value_type.map.as_predefined().zip(index_type.map.as_predefined());
    let pair = named.and_then(|(value, index)| Predefined::value_index(value, index));
    pair_type.set(pair.map_or(Datatype::NULL, Datatype::named))
}
