//! The loops that apply an operation to arrays. All have the contract of [`Kernel::apply`](super::Kernel::apply).

use half::f16;
use half::slice::HalfFloatSliceExt;

/// The bytes that one step of a vectorised loop combines.
pub const STEP: usize = 64;

/// Combines one `T` at a time. `T` may be an array, which the compiler then treats as a vector.
#[inline(always)]
pub unsafe fn each<T>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize, combine: impl Fn(T, T) -> T) {
    let mut at = 0;
    while at < bytes {
        // SAFETY: `bytes` is a multiple of the size of `T`, and both operands are read before the result is written.
        unsafe {
            let result = combine(left.add(at).cast::<T>().read_unaligned(), right.add(at).cast::<T>().read_unaligned());
            out.add(at).cast::<T>().write_unaligned(result);
            // Keeps the compiler from unrolling and vectorising this loop again, which only multiplies the code.
            std::arch::asm!("", options(nomem, nostack, preserves_flags));
        }
        at += size_of::<T>();
    }
}

/// Combines `LANES` elements at a time with the widest instructions that the processor has, and the rest singly.
#[inline(always)]
pub unsafe fn vectorised<T: Copy, const LANES: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    combine: impl Fn(T, T) -> T + Copy,
) {
    let (body, tail) = (bytes - bytes % STEP, bytes % STEP);
    // SAFETY: the two loops cover the arrays between them, and `STEP` holds whole elements.
    unsafe {
        each(left.add(body), right.add(body), out.add(body), tail, combine);
        if body > 0 {
            widest::<T, LANES>(left, right, out, body, combine);
        }
    }
}

#[inline(always)]
unsafe fn steps<T: Copy, const LANES: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    combine: impl Fn(T, T) -> T,
) {
    let combine_lanes = |mut left: [T; LANES], right: [T; LANES]| {
        for lane in 0..LANES {
            left[lane] = combine(left[lane], right[lane]);
        }
        left
    };
    // SAFETY: the caller passes whole steps.
    unsafe { each(left, right, out, bytes, combine_lanes) }
}

#[inline(never)]
unsafe fn widest<T: Copy, const LANES: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    combine: impl Fn(T, T) -> T,
) {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! use_if_detected {
            ($name:ident: $($feature:tt),*) => {
                $(#[target_feature(enable = $feature)])*
                unsafe fn $name<T: Copy, const LANES: usize>(
                    left: *const u8, right: *const u8, out: *mut u8, bytes: usize, combine: impl Fn(T, T) -> T,
                ) {
                    // SAFETY: the caller passes whole steps.
                    unsafe { steps::<T, LANES>(left, right, out, bytes, combine) }
                }
                if $(is_x86_feature_detected!($feature))&&* {
                    // SAFETY: the processor has the features, and the caller passes whole steps.
                    return unsafe { $name::<T, LANES>(left, right, out, bytes, combine) };
                }
            };
        }
        use_if_detected!(avx512: "avx512bw", "avx512dq");
        use_if_detected!(avx2: "avx2");
    }
    // SAFETY: the caller passes whole steps. SSE2 and NEON need no detection.
    unsafe { steps::<T, LANES>(left, right, out, bytes, combine) }
}

/// Combines half-precision numbers in single precision, which has enough bits to give the same rounded result.
pub unsafe fn widened(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    combine: impl Fn(f32, f32) -> f32,
) {
    const BATCH: usize = 256;
    if bytes < STEP {
        // SAFETY: the contract is the same.
        return unsafe { each(left, right, out, bytes, |a: f16, b| f16::from_f32(combine(a.into(), b.into()))) };
    }
    let (mut halves, mut lefts, mut rights) = ([f16::ZERO; BATCH], [0.0; BATCH], [0.0; BATCH]);
    for at in (0..bytes).step_by(size_of_val(&halves)) {
        let count = BATCH.min((bytes - at) / size_of::<f16>());
        let (halves, lefts, rights) = (&mut halves[..count], &mut lefts[..count], &mut rights[..count]);
        for (operand, singles) in [(left, &mut *lefts), (right, &mut *rights)] {
            // SAFETY: the batch lies within the operand.
            unsafe { operand.add(at).copy_to(halves.as_mut_ptr().cast(), size_of_val(halves)) };
            halves.convert_to_f32_slice(singles);
        }
        lefts.iter_mut().zip(rights).for_each(|(left, right)| *left = combine(*left, *right));
        halves.convert_from_f32_slice(lefts);
        // SAFETY: the batch lies within the result, and both operands have been read.
        unsafe { out.add(at).copy_from(halves.as_ptr().cast(), size_of_val(halves)) };
    }
}
