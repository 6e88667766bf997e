//! Writes the assembly source of a Fortran library's procedures: each is a jump through a table that `libvolley.so`
//! fills when the library is loaded.

use super::{Convention, Entry, f08_name, has_narrow_addresses};
use crate::emit;

const PRELUDE: &str = r#"/* Generated; do not edit. Compile with -DSTANDARD, -DMPICH or -DOPEN_MPI. */
.macro entry name, index, profiling=pmpi
    .globl \profiling\()_\name
    .weak mpi_\name
    .type \profiling\()_\name, %function
    .type mpi_\name, %function
    .p2align 3
\profiling\()_\name:
mpi_\name:
#if defined(__x86_64__)
    jmp *volley_fortran_entries + 8 * \index(%rip)
#elif defined(__aarch64__)
    adrp x16, volley_fortran_entries + 8 * \index
    ldr x16, [x16, :lo12:volley_fortran_entries + 8 * \index]
    br x16
#else
#error "Volley runs on x86-64 and AArch64"
#endif
    .size \profiling\()_\name, . - mpi_\name
    .size mpi_\name, . - mpi_\name
.endm

.section .note.GNU-stack, "", %progbits
.text
"#;

pub fn assembly(entries: &[Entry]) -> String {
    let [mut every, mut standard, mut mpich, mut open_mpi] = [const { String::new() }; _];
    for (index, &entry) in entries.iter().enumerate() {
        let Entry { procedure, large, convention, .. } = entry;
        let name = procedure.name;
        let jump = |text: &mut String, name: &str| emit!(text, "entry {}_, {index}", name.to_lowercase());
        if convention == Convention::Plain && !large {
            jump(&mut every, name);
            if procedure.position("baseptr").is_some() {
                jump(&mut every, &format!("{name}_cptr"));
            }
        }
        if has_narrow_addresses(procedure) {
            continue;
        }
        if convention == entry.f08_convention() {
            jump(&mut standard, &f08_name(procedure, large));
            // MPICH 4.0 named the large-count forms in its own way.
            let older = large.then(|| f08_name(procedure, false) + "_large");
            for name in [f08_name(procedure, large)].into_iter().chain(older) {
                emit!(mpich, "entry {}_, {index}, pmpir", name.to_lowercase());
            }
        }
        // Open MPI's `mpi_f08` passes buffers by address, and has no large counts.
        let is_detach = entry.f08_convention() == Convention::Detach;
        if !large && convention == if is_detach { Convention::Detach } else { Convention::Plain } {
            jump(&mut open_mpi, &format!("{name}_f08"));
        }
    }
    let mut text = format!("{PRELUDE}{every}");
    for (abi, jumps) in [("STANDARD", standard), ("MPICH", mpich), ("OPEN_MPI", open_mpi)] {
        emit!(text, "#ifdef {abi}\n{jumps}#endif");
    }
    emit!(text, ".hidden volley_fortran_entries\n.comm volley_fortran_entries, {}, 64", 8 * entries.len());
    text
}
