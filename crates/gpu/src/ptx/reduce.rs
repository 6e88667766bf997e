//! The kernels of the predefined operations. The parameters are the addresses of the two operands and the result.
//!
//! Each floating-point step names its rounding, which keeps the compiler from fusing it with the next.

use volley_datatype::{Op, Representation};

/// A number in memory: PTX's letter for its kind, and its size in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Number(char, usize);

impl Number {
    /// The type of the registers that compute with it.
    fn wide(self) -> String {
        format!("{}{}", self.0, self.1.max(32))
    }

    fn load(self, register: &str, place: &str) -> String {
        match self {
            Number('f', 16) => format!("ld.global.b16 %half, [{place}];\ncvt.f32.f16 {register}, %half;\n"),
            Number(kind, bits) => format!("ld.global.{kind}{bits} {register}, [{place}];\n"),
        }
    }

    fn store(self, register: &str, place: &str) -> String {
        match self {
            Number('f', 16) => format!("cvt.rn.f16.f32 %half, {register};\nst.global.b16 [{place}], %half;\n"),
            Number(kind, bits) => format!("st.global.{kind}{bits} [{place}], {register};\n"),
        }
    }
}

/// An operation on elements of one number, or of two of the same size: a complex number, or a value and its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arithmetic {
    op: Op,
    first: Number,
    second: Option<Number>,
}

impl Arithmetic {
    pub fn find(op: Op, representation: Representation) -> Option<Self> {
        use Representation::*;
        // Only comparisons tell signed integers from unsigned ones.
        let signed = if matches!(op, Op::Min | Op::Max) { 's' } else { 'u' };
        let (int, float, double) = (Number('s', 32), Number('f', 32), Number('f', 64));
        let (first, second) = match representation {
            _ if !op.is_commutative() => return None,
            I8 => (Number(signed, 8), None),
            I16 => (Number(signed, 16), None),
            I32 => (Number(signed, 32), None),
            I64 => (Number(signed, 64), None),
            U8 => (Number('u', 8), None),
            U16 => (Number('u', 16), None),
            U32 => (Number('u', 32), None),
            U64 => (Number('u', 64), None),
            F16 => (Number('f', 16), None),
            F32 => (float, None),
            F64 => (double, None),
            ComplexF32 | PairF32F32 => (float, Some(float)),
            ComplexF64 | PairF64F64 => (double, Some(double)),
            PairI32I32 => (int, Some(int)),
            PairF32I32 => (float, Some(int)),
            _ => return None,
        };
        Some(Arithmetic { op, first, second })
    }

    pub fn alignment(self) -> usize {
        self.first.1 / 8
    }

    pub fn size(self) -> usize {
        self.alignment() * self.numbers().count()
    }

    fn numbers(self) -> impl Iterator<Item = Number> {
        [self.first].into_iter().chain(self.second)
    }

    pub fn kernel(self) -> String {
        let (bits, size) = (self.first.1.max(32), self.size());
        let registers = format!(
            ".reg .pred %q, %r;\n.reg .b16 %half;\n.reg .b64 %at;\n.reg .b{bits} %a0, %a1, %b0, %b1, %c0, %c1, %t;"
        );
        let access = |array: &str, register: &str, instruction: fn(Number, &str, &str) -> String| {
            let place = |part| format!("%at+{}", part * self.alignment());
            let parts =
                self.numbers().zip(0..).map(|(it, part)| instruction(it, &format!("%{register}{part}"), &place(part)));
            format!("mad.lo.u64 %at, %item, {size}, %{array};\n{}", parts.collect::<String>())
        };
        let (left, right) = (access("left", "a", Number::load), access("right", "b", Number::load));
        let body = format!("{left}{right}{}\n{}", self.compute(), access("out", "c", Number::store));
        super::for_each_item(&["left", "right", "out"].map(String::from), &registers, &body)
    }

    /// Computes `%c` from `%a` and `%b`.
    fn compute(self) -> String {
        let (wide, bits, is_float) = (self.first.wide(), self.first.1.max(32), self.first.0 == 'f');
        let on_each = |instruction: String| {
            let parts =
                (0..self.numbers().count()).map(|part| format!("{instruction} %c{part}, %a{part}, %b{part};\n"));
            parts.collect()
        };
        let logical = |name| {
            format!(
                "setp.ne.{wide} %p, %a0, 0;\nsetp.ne.{wide} %q, %b0, 0;
{name}.pred %p, %p, %q;\nselp.b{bits} %c0, 1, 0, %p;"
            )
        };
        let order = if matches!(self.op, Op::Min | Op::MinLoc) { "lt" } else { "gt" };
        match self.op {
            Op::Sum => on_each(format!("add.{}{wide}", if is_float { "rn." } else { "" })),
            Op::Prod if self.second.is_some() => format!(
                "mul.rn.{wide} %c0, %a0, %b0;\nmul.rn.{wide} %t, %a1, %b1;\nsub.rn.{wide} %c0, %c0, %t;
mul.rn.{wide} %c1, %a0, %b1;\nmul.rn.{wide} %t, %a1, %b0;\nadd.rn.{wide} %c1, %c1, %t;"
            ),
            Op::Prod => on_each(format!("mul.{}.{wide}", if is_float { "rn" } else { "lo" })),
            Op::Min | Op::Max => format!("setp.{order}.{wide} %p, %a0, %b0;\nselp.b{bits} %c0, %a0, %b0, %p;"),
            Op::Band => on_each(format!("and.b{bits}")),
            Op::Bor => on_each(format!("or.b{bits}")),
            Op::Bxor => on_each(format!("xor.b{bits}")),
            Op::Land => logical("and"),
            Op::Lor => logical("or"),
            Op::Lxor => logical("xor"),
            Op::MinLoc | Op::MaxLoc => format!(
                "setp.{order}.{wide} %p, %a0, %b0;\nsetp.eq.{wide} %q, %a0, %b0;\nsetp.lt.{} %r, %a1, %b1;
and.pred %q, %q, %r;\nor.pred %p, %p, %q;\nselp.b{bits} %c0, %a0, %b0, %p;\nselp.b{bits} %c1, %a1, %b1, %p;",
                self.second.expect("the operation is defined on pairs").wide()
            ),
            Op::Replace | Op::NoOp => unreachable!("`find` refuses them"),
        }
    }
}
