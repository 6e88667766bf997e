//! Operations that combine data. For one in place, `input` is `output`. A buffer that a rank does not use is empty.

use volley_datatype::Buffer;

use super::boxed;
use crate::coll::call::Call;
use crate::coll::desk::Desk;
use crate::coll::signature::{Kind, Signature};
use crate::coll::span::{OnHost, Packed, Scratch, Span, gpu_for};
use crate::coll::{Operation, Reduction, across, desk, messages, tiered};
use crate::{Result, Runner};

/// Every rank gets the result.
pub struct Allreduce {
    pub input: Buffer,
    pub output: Buffer,
    pub reduction: Reduction,
}

impl Allreduce {
    /// The operands as a desk takes them, unless they must be packed. Without a `root`, every rank gets the result.
    #[inline(always)]
    fn for_desk(&self, desk: &Desk, root: Option<u32>) -> Option<(Span<'_>, Option<Span<'_>>)> {
        let (input, output) = (Span::of(&self.input)?, Span::of(&self.output)?);
        (desk.takes_at_once(&self.reduction, input.len()) && !desk.votes_on(input.len()))
            .then_some((input, root.is_none_or(|root| root == desk.rank()).then_some(output)))
    }

    /// The operands without their gaps.
    fn packed(&self) -> Result<(Packed<'_>, Packed<'_>)> {
        let gpu = self.reduction.runs_on(gpu_for(&self.input));
        Ok((Packed::input(&self.input, gpu)?, Packed::output(&self.output, gpu)?))
    }

    #[inline(always)]
    async fn reduce(&self, call: &Call<'_>, root: Option<i32>) -> Result<()> {
        let member = root.map(|root| root as u32);
        match call.sole_desk().and_then(|desk| Some((desk, self.for_desk(desk, member)?))) {
            Some((desk, operands)) => desk::reduce(desk, call.signature, &self.reduction, operands, member).await,
            None => boxed(|| self.reduce_anyhow(call, root)).await,
        }
    }

    async fn reduce_anyhow(&self, call: &Call<'_>, root: Option<i32>) -> Result<()> {
        let (packed, reduction) = (self.packed()?, &self.reduction);
        let (input, output) = (packed.0.span(), packed.1.span());
        match (root, call.comm.is_inter()) {
            (None, false) => tiered::allreduce(call, reduction, input, output).await,
            (None, true) => boxed(|| across::allreduce(call.comm, call.tag, reduction, input, output)).await,
            (Some(root), false) => tiered::reduce(call, reduction, (input, output), root as u32).await,
            (Some(root), true) => boxed(|| across::reduce(call.comm, call.tag, reduction, (input, output), root)).await,
        }?;
        packed.1.store();
        Ok(())
    }
}

impl Operation for Allreduce {
    fn kind(&self) -> Kind {
        Kind::Allreduce
    }

    #[inline(always)]
    fn short_cut(&self, desk: &Desk, signature: Signature) -> Option<Result<()>> {
        desk::short::reduce(desk, signature, &self.reduction, self.for_desk(desk, None)?, None)
    }

    fn runner(&self) -> Runner {
        self.reduction.runner()
    }

    fn size(&self) -> usize {
        self.input.len()
    }

    #[inline(always)]
    fn run(&self, call: &Call<'_>) -> impl Future<Output = Result<()>> + Send {
        self.reduce(call, None)
    }
}

/// Only the root gets the result.
pub struct Reduce {
    pub operands: Allreduce,
    pub root: i32,
}

impl Operation for Reduce {
    fn kind(&self) -> Kind {
        Kind::Reduce
    }

    #[inline(always)]
    fn short_cut(&self, desk: &Desk, signature: Signature) -> Option<Result<()>> {
        let root = Some(self.root as u32);
        desk::short::reduce(desk, signature, &self.operands.reduction, self.operands.for_desk(desk, root)?, root)
    }

    fn root(&self) -> i32 {
        self.root
    }

    fn runner(&self) -> Runner {
        self.operands.runner()
    }

    fn size(&self) -> usize {
        self.operands.size()
    }

    #[inline(always)]
    fn run(&self, call: &Call<'_>) -> impl Future<Output = Result<()>> + Send {
        self.operands.reduce(call, Some(self.root))
    }
}

/// Rank r gets the result's bytes from `bounds[r]` to `bounds[r + 1]`. In place, `output` is the start of `input`.
pub struct ReduceScatter {
    pub operands: Allreduce,
    pub bounds: Vec<usize>,
}

impl Operation for ReduceScatter {
    fn kind(&self) -> Kind {
        Kind::ReduceScatter
    }

    fn runner(&self) -> Runner {
        self.operands.runner()
    }

    fn size(&self) -> usize {
        self.operands.size()
    }

    async fn run(&self, call: &Call<'_>) -> Result<()> {
        let (packed, reduction) = (self.operands.packed()?, &self.operands.reduction);
        let (input, output) = (packed.0.span(), packed.1.span());
        let (bounds, signature) = (&self.bounds[..], call.signature);
        // Working piece by piece in place, uneven blocks would overwrite operands that are still needed.
        let is_even = || bounds.windows(2).all(|ends| ends[1] - ends[0] == output.len());
        let copy = (input.address() == output.address() && !is_even())
            .then(|| Scratch::on(output.gpu(), output.len()))
            .transpose()?;
        let sum = copy.as_ref().map_or(output, Scratch::span);
        if call.comm.is_inter() {
            boxed(|| across::reduce_scatter(call.comm, call.tag, reduction, (input, sum), bounds)).await?;
        } else if let Some(desk) = call.seek_sole_desk().await?
            && let Some(signature) = desk.route(signature, input.len(), input.gpu().is_some(), true).await?
            && let Some(reduction) = desk.adapt(signature, reduction, input.len()).await?
        {
            let (input, result) = (OnHost::input(input)?, OnHost::output(sum)?);
            desk::reduce_scatter(desk, signature, &reduction, (input.span(), result.span()), bounds).await?;
            result.store();
        } else {
            boxed(|| messages::reduce_scatter(call.team(), reduction, input, bounds, sum)).await?;
        }
        output.copy_from(sum);
        packed.1.store();
        Ok(())
    }
}

/// Each rank gets the result of the ranks up to itself, or before itself. Not for intercommunicators.
pub struct Scan {
    pub operands: Allreduce,
    pub is_exclusive: bool,
}

impl Operation for Scan {
    fn kind(&self) -> Kind {
        if self.is_exclusive { Kind::Exscan } else { Kind::Scan }
    }

    fn runner(&self) -> Runner {
        self.operands.runner()
    }

    fn size(&self) -> usize {
        self.operands.size()
    }

    async fn run(&self, call: &Call<'_>) -> Result<()> {
        // Its pieces are too short for a GPU.
        let Allreduce { input, output, reduction } = &self.operands;
        let (input, output) = (Packed::input(input, None)?, Packed::output(output, None)?);
        messages::scan::scan(call.team(), reduction, input.span(), output.span(), self.is_exclusive).await?;
        output.store();
        Ok(())
    }
}
