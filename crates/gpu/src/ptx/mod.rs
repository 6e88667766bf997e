//! Writes the kernels as PTX, the assembly language that every CUDA driver compiles for its own GPU.
//!
//! A kernel's parameters are 64-bit words, of which the first is the number of its items.

mod copy;
mod reduce;

use std::ffi::CStr;

pub use copy::{MOST_LOOPS, WIDEST_MOVE};
pub use reduce::Arithmetic;

pub const ENTRY: &CStr = c"volley";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// Each item is `width` bytes, a power of two that divides all addresses and lengths.
    Copy {
        width: usize,
    },
    Reduce(Arithmetic),
}

impl Program {
    pub fn text(self) -> String {
        match self {
            Program::Copy { width } => copy::kernel(width),
            Program::Reduce(arithmetic) => arithmetic.kernel(),
        }
    }
}

/// A kernel that runs `body` for each `%item`. Each parameter is in a register of its name.
fn for_each_item(parameters: &[String], registers: &str, body: &str) -> String {
    let names = || ["count"].into_iter().chain(parameters.iter().map(String::as_str));
    let declared = names().map(|name| format!(".param .u64 p_{name}")).collect::<Vec<_>>().join(", ");
    let loaded: String =
        names().map(|name| format!(".reg .b64 %{name};\nld.param.u64 %{name}, [p_{name}];\n")).collect();
    let entry = ENTRY.to_string_lossy();
    format!(
        ".version 7.0
.target sm_52
.address_size 64
.visible .entry {entry}({declared})
{{
.reg .pred %p;
.reg .b32 %block, %blocks, %thread, %threads;
.reg .b64 %item, %step;
{registers}
{loaded}
mov.u32 %block, %ctaid.x;
mov.u32 %blocks, %nctaid.x;
mov.u32 %thread, %tid.x;
mov.u32 %threads, %ntid.x;
mad.lo.u32 %thread, %block, %threads, %thread;
mul.lo.u32 %threads, %blocks, %threads;
cvt.u64.u32 %item, %thread;
cvt.u64.u32 %step, %threads;
next_item:
setp.ge.u64 %p, %item, %count;
@%p ret;
{body}
add.u64 %item, %item, %step;
bra next_item;
}}
"
    )
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use volley_datatype::{Op, Predefined};

    use super::*;

    #[test]
    #[ignore = "needs CUDA's ptxas on the PATH"]
    fn nvidias_assembler_accepts_every_kernel() {
        let mut programs: Vec<_> = (0..=WIDEST_MOVE.ilog2()).map(|bits| Program::Copy { width: 1 << bits }).collect();
        for (op, element) in Op::ALL.into_iter().flat_map(|op| Predefined::ALL.map(|element| (op, element))) {
            let found = Arithmetic::find(op, element.representation()).filter(|_| op.is_defined_on(element));
            programs.extend(found.map(Program::Reduce).filter(|program| !programs.contains(program)));
        }
        for text in programs.into_iter().map(Program::text) {
            let output =
                Command::new("ptxas").args(["-arch=sm_90", "-o", "/dev/null", "-ias", &text]).output().unwrap();
            assert!(output.status.success(), "{}\n{text}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
