//! The 80-bit `long double` of x86-64, computed by the x87 unit as C computes it.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

/// Ten bytes of number and six of padding. Computed results have zeros in the padding.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Extended(u128);

/// Runs instructions that may use the whole x87 stack, and must leave it empty.
macro_rules! x87 {
    ($($code:tt)*) => {
        std::arch::asm!(
            $($code)*
            out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
            out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
            options(nostack),
        )
    };
}

macro_rules! operator {
    ($($operator:ident $method:ident $instruction:literal),*) => {$(
        impl $operator for Extended {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                let mut result = Self(0);
                // SAFETY: each operand has more than the ten bytes that are moved, and both pushes are popped.
                unsafe {
                    x87!(
                        "fld tbyte ptr [{}]", "fld tbyte ptr [{}]", $instruction, "fstp tbyte ptr [{}]",
                        in(reg) &self, in(reg) &other, in(reg) &mut result,
                    );
                }
                result
            }
        }
    )*};
}
operator!(Add add "faddp st(1), st", Sub sub "fsubp st(1), st", Mul mul "fmulp st(1), st");

impl PartialEq for Extended {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Extended {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let (above, below, unordered): (u8, u8, u8);
        // SAFETY: each operand has more than the ten bytes that are read, and both pushes are popped.
        unsafe {
            x87!(
                "fld tbyte ptr [{}]", "fld tbyte ptr [{}]", "fucomip st, st(1)", "fstp st(0)",
                "seta {}", "setb {}", "setp {}",
                in(reg) other, in(reg) self, out(reg_byte) above, out(reg_byte) below, out(reg_byte) unordered,
            );
        }
        (unordered == 0).then(|| above.cmp(&below))
    }
}
