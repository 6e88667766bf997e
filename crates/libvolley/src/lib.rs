//! `libvolley.so`, the private library that holds the engine, the binding and every face.
//!
//! It exports one table of entry points for each ABI. The public libraries jump through those tables.

use volley_abi_mpich::Mpich;
use volley_abi_openmpi::OpenMpi;
use volley_abi_standard::Standard;
use volley_binding::{EntryTable, Handle, Word};

#[unsafe(export_name = "volley_standard_entries")]
static STANDARD: EntryTable = EntryTable::of::<Standard>();

#[unsafe(export_name = "volley_mpich_entries")]
static MPICH: EntryTable = EntryTable::of::<Mpich>();

#[unsafe(export_name = "volley_openmpi_entries")]
static OPEN_MPI: EntryTable = EntryTable::of::<OpenMpi>();

#[unsafe(no_mangle)]
extern "C" fn volley_standard_load() {
    volley_binding::load(&Standard);
}

#[unsafe(no_mangle)]
extern "C" fn volley_mpich_load() {
    volley_binding::load(&Mpich);
}

#[unsafe(no_mangle)]
extern "C" fn volley_openmpi_load() {
    volley_binding::load(&OpenMpi);
}

#[unsafe(no_mangle)]
extern "C" fn volley_openmpi_define(object: Word, handle: u32) {
    volley_abi_openmpi::define(object, Handle::from_bits(handle));
}
