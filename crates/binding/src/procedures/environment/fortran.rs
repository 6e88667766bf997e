//! The properties of the Fortran compiler, which a Fortran layer on top of the standard ABI registers and reads.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use volley_datatype::Predefined;

use crate::prelude::*;

static PROPERTIES: OnceLock<Vec<(String, String)>> = OnceLock::new();
/// The bytes of `.TRUE.` and `.FALSE.`, by the size of the `LOGICAL`.
static BOOLEANS: Mutex<BTreeMap<usize, [Vec<u8>; 2]>> = Mutex::new(BTreeMap::new());

const SIZES: [(&str, Predefined); 4] = [
    ("mpi_logical_size", Predefined::Logical),
    ("mpi_integer_size", Predefined::Integer),
    ("mpi_real_size", Predefined::Real),
    ("mpi_double_precision_size", Predefined::DoublePrecision),
];

pub fn abi_set_fortran_info(info: &Info) -> Result {
    for (key, datatype) in SIZES {
        let size = datatype.size().to_string();
        let given = info.get(key).unwrap_or(size.clone());
        ensure!(given == size, ERR_ABI, "{key} is {given}, but Volley's {datatype} has {size} bytes";
            "compile the Fortran code with the default sizes of its types");
    }
    PROPERTIES.set(info.entries()).map_err(|_| error!(ERR_ABI, "the Fortran properties are already set"))
}

pub fn abi_get_fortran_info(info: Out<Handle>) -> Result {
    let Some(properties) = PROPERTIES.get() else { return info.set(Info::NULL) };
    let copy = Info::default();
    properties.iter().for_each(|(key, value)| copy.set(key, value));
    info.create(copy)
}

pub fn abi_set_fortran_booleans(logical_size: usize, logical_true: Arg, logical_false: Arg) -> Result {
    let values = logicals(logical_size, logical_true, logical_false)?;
    let mut booleans = lock(&BOOLEANS);
    ensure!(!booleans.contains_key(&logical_size), ERR_ABI, "the values of a LOGICAL of this size are already set");
    // SAFETY: each argument points to a LOGICAL of this size.
    booleans
        .insert(logical_size, values.map(|value| unsafe { std::slice::from_raw_parts(value, logical_size) }.to_vec()));
    Ok(())
}

pub fn abi_get_fortran_booleans(
    logical_size: usize,
    logical_true: Arg,
    logical_false: Arg,
    is_set: Out<bool>,
) -> Result {
    let places = logicals(logical_size, logical_true, logical_false)?;
    let booleans = lock(&BOOLEANS);
    let values = booleans.get(&logical_size);
    for (place, value) in places.into_iter().zip(values.into_iter().flatten()) {
        // SAFETY: each argument points to a LOGICAL of this size, which is the length of the value.
        unsafe { place.copy_from(value.as_ptr(), logical_size) };
    }
    is_set.set(values.is_some())
}

fn logicals(size: usize, truth: Arg, falsity: Arg) -> Result<[*mut u8; 2]> {
    ensure!(size.is_power_of_two() && size <= 16, ERR_ARG, "no LOGICAL has {size} bytes"; "pass 1, 2, 4, 8 or 16");
    Ok([truth.not_null()?.pointer(), falsity.not_null()?.pointer()])
}
