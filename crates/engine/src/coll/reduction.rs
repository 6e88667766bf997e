//! A reduction operation on packed data.

use std::sync::Arc;

use volley_datatype::{Buffer, Datatype, Kernel, Op, Predefined};
use volley_gpu::{Gpu, Reducer};

use super::span::{OnHost, Packed, Scratch, Span};
use crate::{Error, ErrorClass, Result, Runner};

/// An operation that the program defines.
pub trait UserOp: Send + Sync {
    /// Computes `right[i] = left[i] op right[i]` on `count` items that are laid out as the datatype says.
    ///
    /// # Safety
    /// Both addresses are valid for those items.
    unsafe fn call(&self, left: *mut u8, right: *mut u8, count: usize) -> Result<()>;

    fn datatype(&self) -> &Datatype;

    fn is_commutative(&self) -> bool;
}

#[derive(Clone)]
enum Function {
    Predefined(Op, Predefined, Kernel),
    /// With the size of the items that cannot be cut.
    User(Arc<dyn UserOp>, usize),
}

/// An operation, together with the type that it works on.
#[derive(Clone)]
pub struct Reduction(Function);

impl Reduction {
    /// `None` unless the type consists of one predefined type that `op` is defined on.
    #[inline(always)]
    pub fn predefined(op: Op, datatype: &Datatype) -> Option<Self> {
        let element = datatype.element()?;
        Some(Reduction(Function::Predefined(op, element, Kernel::find(op, element)?)))
    }

    pub fn user(op: Arc<dyn UserOp>) -> Self {
        let unit = op.datatype().size().max(1);
        Reduction(Function::User(op, unit))
    }

    /// For reductions of no data.
    pub fn of_nothing() -> Self {
        Reduction::predefined(Op::Bor, &Predefined::Byte.into()).expect("bytes have bits")
    }

    /// The size of the items that cannot be cut.
    #[inline(always)]
    pub(super) fn unit(&self) -> usize {
        match &self.0 {
            Function::Predefined(.., kernel) => kernel.element_size(),
            Function::User(_, unit) => *unit,
        }
    }

    /// The length of the pieces, of about `most` bytes, into which all members cut `len` bytes with no agreement.
    /// For a program's operation that is all of them.
    pub(super) fn piece_len(&self, len: usize, most: usize) -> usize {
        if len > most && self.op().is_some() { most - most % self.unit() } else { len }
    }

    /// The same reduction, with a unit at which every member may cut the data: for a program's operation, their
    /// datatypes may group the same elements differently. `allreduce` combines a word of each member's in place.
    pub(super) async fn with_common_unit<F: Future<Output = Result<()>>>(
        &self,
        allreduce: impl FnOnce(Reduction, Span<'static>) -> F,
    ) -> Result<Self> {
        let Function::User(op, unit) = &self.0 else { return Ok(self.clone()) };
        let mut unit = *unit as u64;
        // SAFETY: the word is left alone until the only future that has the span has ended.
        let word = unsafe { Span::new((&raw mut unit).cast(), size_of::<u64>()) };
        allreduce(Reduction::user(Arc::new(LeastCommonMultiple(Predefined::Uint64.into()))), word).await?;
        Ok(Reduction(Function::User(op.clone(), unit as usize)))
    }

    #[inline(always)]
    pub(super) fn op(&self) -> Option<Op> {
        match self.0 {
            Function::Predefined(op, ..) => Some(op),
            Function::User(..) => None,
        }
    }

    pub(super) fn is_commutative(&self) -> bool {
        match &self.0 {
            Function::Predefined(op, ..) => op.is_commutative(),
            Function::User(op, _) => op.is_commutative(),
        }
    }

    pub(super) fn runner(&self) -> Runner {
        if self.op().is_some() { Runner::AnyThread } else { Runner::ProgramThread }
    }

    fn reducer(&self) -> Option<Reducer> {
        let Function::Predefined(op, element, _) = self.0 else { return None };
        Reducer::find(op, element)
    }

    /// `gpu`, if it can compute this. A program's own operation always gets its operands on the host.
    #[inline(always)]
    pub(super) fn runs_on(&self, gpu: Option<&'static Gpu>) -> Option<&'static Gpu> {
        gpu.filter(|_| self.reducer().is_some())
    }

    /// Computes `right = left op right`, as `MPI_Reduce_local` does.
    #[inline]
    pub fn accumulate(&self, left: &Buffer, right: &Buffer) -> Result<()> {
        match Span::of(left).zip(Span::of(right)) {
            Some((left, right)) => self.apply(left, right, right),
            None => self.accumulate_packed(left, right),
        }
    }

    fn accumulate_packed(&self, left: &Buffer, right: &Buffer) -> Result<()> {
        let gpu = self.runs_on(Gpu::of(right));
        let (left, right) = (Packed::input(left, gpu)?, Packed::input(right, gpu)?);
        self.apply(left.span(), right.span(), right.span())?;
        right.store();
        Ok(())
    }

    /// Computes `out = left op right`. `out` may be one of the operands, but must not overlap them otherwise.
    #[inline(always)]
    pub(super) fn apply(&self, left: Span, right: Span, out: Span) -> Result<()> {
        assert!(left.len() == out.len() && right.len() == out.len());
        if left.gpu().or(right.gpu()).or(out.gpu()).is_some() {
            return self.apply_with_gpu(left, right, out);
        }
        match &self.0 {
            Function::Predefined(.., kernel) => {
                // SAFETY: the makers of the spans vouch for their bytes, which are whole elements.
                unsafe { kernel.apply_to_bytes(left.address(), right.address(), out.address(), out.len()) };
                Ok(())
            }
            Function::User(op, _) => apply_user_op(&**op, left, right, out),
        }
    }

    #[cold]
    fn apply_with_gpu(&self, left: Span, right: Span, out: Span) -> Result<()> {
        if let Some((gpu, reducer)) = out.gpu().filter(|_| left.gpu() == out.gpu() && right.gpu() == out.gpu()).zip(self.reducer())
            // SAFETY: as in `apply`.
            && unsafe { reducer.apply(gpu, [left, right, out].map(Span::address), out.len()) }
        {
            return Ok(());
        }
        let (left, right, out) = (OnHost::input(left)?, OnHost::input(right)?, OnHost::output(out)?);
        self.apply(left.span(), right.span(), out.span()).map(|()| out.store())
    }
}

struct LeastCommonMultiple(Datatype);

impl UserOp for LeastCommonMultiple {
    unsafe fn call(&self, left: *mut u8, right: *mut u8, count: usize) -> Result<()> {
        assert_eq!(count, 1);
        // SAFETY: each address holds one word.
        let [a, b] = [left, right].map(|word| unsafe { word.cast::<u64>().read_unaligned() }.max(1));
        let (mut divisor, mut rest) = (a, b);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        // SAFETY: as above.
        unsafe { right.cast::<u64>().write_unaligned((a / divisor).saturating_mul(b)) };
        Ok(())
    }

    fn datatype(&self) -> &Datatype {
        &self.0
    }

    fn is_commutative(&self) -> bool {
        true
    }
}

#[inline(never)]
fn apply_user_op(op: &dyn UserOp, left: Span, right: Span, out: Span) -> Result<()> {
    let datatype = op.datatype();
    if out.len() == 0 {
        return Ok(());
    }
    let count = out.len() / datatype.size();
    if datatype.is_contiguous() && out.address() != left.address() {
        out.copy_from(right);
        let base = |span: Span| span.address().wrapping_offset(-datatype.true_lb());
        // SAFETY: the items of a contiguous type are their packed bytes, from the true lower bound on.
        return unsafe { op.call(base(left), base(out), count) };
    }
    let (left, right) = (Unpacked::new(left, count, datatype)?, Unpacked::new(right, count, datatype)?);
    // SAFETY: each copy holds `count` items.
    unsafe { op.call(left.base, right.base, count) }?;
    out.pack(&right.items, 0);
    Ok(())
}

/// A copy of packed items in the layout that the program's function expects.
struct Unpacked {
    base: *mut u8,
    items: Buffer,
    _memory: Scratch,
}

impl Unpacked {
    fn new(packed: Span, count: usize, datatype: &Datatype) -> Result<Self> {
        const ALIGNMENT: isize = align_of::<u128>() as isize;
        let overflow = |error| Error::new(ErrorClass::Count, format!("{error}"));
        let data = datatype.span(count).map_err(overflow)?;
        // A function may assign whole structures, padding and all, so nearby bounds are covered too.
        let padded_end = datatype.lb().saturating_add(datatype.extent().saturating_mul(count as isize));
        let end = padded_end.clamp(data.end, data.end.saturating_add(datatype.extent().max(0)));
        let start = datatype.lb().clamp(data.start.saturating_sub(datatype.extent().max(0)), data.start);
        let start = start - start.rem_euclid(ALIGNMENT);
        let memory = Scratch::new(end.abs_diff(start))?;
        let base = memory.span().address().wrapping_offset(-start);
        // SAFETY: the scratch memory covers every byte of the items, and lives as long as the buffer.
        let items = unsafe { Buffer::new(base, count, datatype) }.map_err(overflow)?;
        packed.unpack(&items, 0);
        Ok(Unpacked { base, items, _memory: memory })
    }
}
