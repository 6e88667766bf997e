//! Absolute addresses, for datatypes that are used with `MPI_BOTTOM`.

use crate::prelude::*;

pub fn get_address(location: Arg, address: Out<i64>) -> Result {
    // Fortran's MPI_BOTTOM is a variable, but stands for the address 0.
    address.set(if location.address() == consts::BOTTOM { 0 } else { location.word() })
}
pub use self::get_address as address;

pub fn aint_add(base: i64, disp: i64) -> i64 {
    base.wrapping_add(disp)
}

pub fn aint_diff(addr1: i64, addr2: i64) -> i64 {
    addr1.wrapping_sub(addr2)
}
