//! `libvolley.so`, the private library that holds the engine, the binding and every face.
//!
//! It exports one table of entry points for each ABI. The public libraries jump through those tables.

use volley_abi_standard::Standard;
use volley_binding::EntryTable;

#[unsafe(export_name = "volley_standard_entries")]
static STANDARD: EntryTable = EntryTable::of::<Standard>();
