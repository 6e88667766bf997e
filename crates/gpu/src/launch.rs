//! Puts copies and reductions in a GPU's stream. The driver compiles each kernel when it is first needed.

use std::ffi::CString;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use volley_datatype::{Buffer, Flat, Op, Predefined, Table};

use crate::context::Current;
use crate::driver::{Handle, call, fail};
use crate::pool::{Block, Memory};
use crate::ptx::{self, Arithmetic, MOST_LOOPS, Program, WIDEST_MOVE};
use crate::{Gpu, lock};

const THREADS: usize = 256;
/// Several times what any GPU runs at once. Each thread loops over the rest.
const MOST_BLOCKS: usize = 1 << 14;

struct Uploaded {
    table: Arc<Table>,
    block: Arc<Block>,
    last_use: Instant,
}

#[derive(Default)]
pub(crate) struct Programs {
    compiled: Mutex<Vec<(Program, Handle)>>,
    tables: Mutex<Vec<Uploaded>>,
}

impl Programs {
    pub fn forget_tables(&self, is_stale: impl Fn(Instant) -> bool) {
        lock(&self.tables).retain(|uploaded| !is_stale(uploaded.last_use));
    }
}

impl Gpu {
    /// Each buffer is on this GPU or in its pinned memory.
    pub(crate) fn enqueue_copy(
        &'static self,
        current: &Current,
        to: (&Buffer, usize),
        from: (&Buffer, usize),
        len: usize,
    ) {
        if len == 0 {
            return;
        }
        if let ((target, None), (source, None)) = (to.0.placement(), from.0.placement()) {
            // SAFETY: the makers of the buffers vouch for their memory.
            return unsafe {
                call!(self.driver, cuMemcpyAsync(target.addr() + to.1, source.addr() + from.1, len, self.stream))
            };
        }
        let (mut arguments, mut grain, mut tables) = (Vec::new(), len | WIDEST_MOVE, Vec::new());
        for (buffer, offset) in [to, from] {
            let (base, layout) = buffer.placement();
            let flat = layout.map_or_else(Flat::default, |layout| layout.flatten(MOST_LOOPS));
            let first = base.addr().wrapping_add_signed(flat.offset);
            let table = flat.table.map(|table| self.upload(current, table));
            arguments.extend([first, offset, table.as_ref().map_or(0, |block| block.address())]);
            let loops = flat.loops.into_iter().chain(std::iter::repeat((0, 0))).take(MOST_LOOPS);
            arguments.extend(loops.flat_map(|(size, stride)| [size, stride as usize]));
            grain |= flat.grain | first | offset;
            tables.push(table);
        }
        let width = 1 << grain.trailing_zeros();
        self.launch(current, Program::Copy { width }, len / width, &arguments);
    }

    /// A block that is reused is overwritten in the same stream, so after the kernels that read its table.
    fn upload(&'static self, _: &Current, table: Arc<Table>) -> Arc<Block> {
        let mut tables = lock(&self.programs.tables);
        if let Some(known) = tables.iter_mut().find(|known| Arc::ptr_eq(&known.table, &table)) {
            known.last_use = Instant::now();
            return known.block.clone();
        }
        tables.retain(|known| Arc::strong_count(&known.table) > 1);
        let (words, len) = (table.words.as_ptr().addr(), size_of_val(&table.words[..]));
        let block = self.take_block(Memory::Device, len).or_else(|| self.take_block(Memory::Pinned, len));
        let block = Arc::new(block.unwrap_or_else(|| fail("there is no memory to describe a datatype", "free some")));
        // SAFETY: the block has room. The driver has read ordinary memory by the time that it returns, or else the
        // wait below sees to it.
        unsafe {
            call!(self.driver, cuMemcpyAsync(block.address(), words, len, self.stream));
            call!(self.driver, cuStreamSynchronize(self.stream));
        }
        tables.push(Uploaded { table, block: block.clone(), last_use: Instant::now() });
        block
    }

    /// Runs a program on `count` items.
    fn launch(&self, current: &Current, program: Program, count: usize, arguments: &[usize]) {
        let function = self.compile(current, program);
        let places: Vec<_> =
            [&count].into_iter().chain(arguments).map(|word| std::ptr::from_ref(word).cast()).collect();
        let (blocks, threads) = (count.div_ceil(THREADS).min(MOST_BLOCKS) as u32, THREADS as u32);
        // SAFETY: the callers pass the program's parameters, and the makers of the buffers vouch for their memory.
        unsafe {
            call!(
                self.driver,
                cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, self.stream, places.as_ptr(), 0)
            )
        };
    }

    fn compile(&self, _: &Current, program: Program) -> Handle {
        let mut compiled = lock(&self.programs.compiled);
        if let Some(&(_, function)) = compiled.iter().find(|(known, _)| *known == program) {
            return function;
        }
        let text = CString::new(program.text()).expect("PTX has no zero byte");
        let (mut module, mut function) = (Handle::default(), Handle::default());
        // SAFETY: both strings are terminated, and the results go to locals.
        unsafe {
            call!(self.driver, cuModuleLoadData(&raw mut module, text.as_ptr()));
            call!(self.driver, cuModuleGetFunction(&raw mut function, module, ptx::ENTRY.as_ptr()));
        }
        compiled.push((program, function));
        function
    }
}

/// A predefined operation that GPUs can compute. It gives the same bits as the processor, except within a NaN.
#[derive(Clone, Copy, Debug)]
pub struct Reducer(Arithmetic);

impl Reducer {
    /// `op` must be defined on `element`.
    pub fn find(op: Op, element: Predefined) -> Option<Self> {
        Arithmetic::find(op, element.representation()).map(Reducer)
    }

    /// Computes `out = left op right` on the whole elements that make up `len` bytes, unless they are misaligned.
    ///
    /// # Safety
    /// The three are so many bytes on `gpu`. `out` may equal `left` or `right`, but must not overlap them otherwise.
    pub unsafe fn apply(self, gpu: &Gpu, [left, right, out]: [*mut u8; 3], len: usize) -> bool {
        let addresses = [left.addr(), right.addr(), out.addr()];
        let is_aligned = addresses.iter().all(|address| address.is_multiple_of(self.0.alignment()));
        if is_aligned && len > 0 {
            let current = gpu.enter();
            gpu.launch(&current, Program::Reduce(self.0), len / self.0.size(), &addresses);
            gpu.finish(&current);
        }
        is_aligned
    }
}
