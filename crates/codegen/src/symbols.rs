//! Writes the C source of what a public library holds besides its jumps.

use std::collections::BTreeMap;

use crate::emit;
use crate::peers::Peer;

/// Programs copy these objects into their executables, so each must have Open MPI's size.
fn object_size(kind: &str) -> usize {
    match kind {
        "group" | "info" | "request" | "message" => 256,
        "errhandler" => 1024,
        "file" => 1536,
        "op" => 2048,
        _ => 512,
    }
}

pub fn open_mpi() -> String {
    let constants = Peer::OpenMpi.constants();
    let objects: BTreeMap<_, _> = constants.iter().filter_map(|it| Some((it.symbol?, it))).collect();
    let mut list = String::new();
    for (symbol, constant) in objects {
        emit!(list, "    X({symbol}, {}, {:#x}) \\", object_size(constant.kind), constant.standard);
    }
    include_str!("../tables/openmpi.c.in").replace("@OBJECTS@\n", &list)
}
