//! Writes the assembly source of a public library: for each entry point, one jump into `libvolley.so`.
//!
//! The jumps go through one table there, so loading costs one symbol lookup instead of hundreds.

use crate::emit;
use crate::scan::Built;

const PRELUDE: &str = r#"/* Generated; do not edit. Compile with -DENTRIES=the_table_of_one_ABI. */
.macro entry name, offset
    .globl PMPI_\name
    .weak MPI_\name
    .type PMPI_\name, %function
    .type MPI_\name, %function
    .p2align 4
PMPI_\name:
MPI_\name:
#if defined(__x86_64__)
    movq ENTRIES@GOTPCREL(%rip), %r11
    jmp *\offset(%r11)
#elif defined(__aarch64__)
    adrp x16, :got:ENTRIES
    ldr x16, [x16, :got_lo12:ENTRIES]
    ldr x16, [x16, \offset]
    br x16
#else
#error "Volley runs on x86-64 and AArch64"
#endif
    .size PMPI_\name, . - PMPI_\name
    .size MPI_\name, . - MPI_\name
.endm

.section .note.GNU-stack, "", %progbits
.text
"#;

pub fn assembly(built: &[Built]) -> String {
    let mut text = PRELUDE.to_owned();
    for (index, (name, _)) in built.iter().flat_map(|(procedure, _)| procedure.forms()).enumerate() {
        emit!(text, "entry {name}, {}", index * size_of::<u64>());
    }
    text
}
