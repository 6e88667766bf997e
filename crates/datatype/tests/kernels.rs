//! Holds every reduction kernel against arithmetic on wide numbers.

use rustc_apfloat::ieee::{Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};
use volley_datatype::{Kernel, Op, Predefined};

/// Classifies by name, so that a slip in the crate's table shows.
fn is(element: Predefined, words: &[&str]) -> bool {
    words.iter().any(|word| element.name().contains(word))
}

fn is_floating(element: Predefined) -> bool {
    is(element, &["FLOAT", "DOUBLE", "REAL", "COMPLEX"])
}

/// The bytes of the integer `value` as a number of `size` bytes that is part of `element`.
fn encode(element: Predefined, size: usize, value: i128) -> Vec<u8> {
    fn bits<F: Float>(value: i128) -> u128
    where
        Quad: FloatConvert<F>,
    {
        Quad::from_i128(value).value.convert(&mut false).value.to_bits()
    }
    let bits = match size {
        _ if !is_floating(element) => value as u128,
        2 => bits::<Half>(value),
        4 => bits::<Single>(value),
        8 => bits::<Double>(value),
        _ if cfg!(target_arch = "x86_64") && is(element, &["LONG_DOUBLE"]) => bits::<X87DoubleExtended>(value),
        _ => bits::<Quad>(value),
    };
    bits.to_le_bytes()[..size].to_vec()
}

/// A random left and right operand, and their result.
fn sample(op: Op, element: Predefined, random: &mut impl FnMut() -> i128) -> [Vec<u8>; 3] {
    let size = element.size();
    // Small, so that floating-point results are exact, and odd, so that no product is a signed zero.
    let [a, b, c, d] = [(); 4].map(|()| (random() % 6) | 1);
    let values = if matches!(op, Op::Replace | Op::NoOp) {
        let [left, right] = [(); 2].map(|()| (0..size).map(|_| random() as u8).collect::<Vec<_>>());
        return [left.clone(), right.clone(), if op == Op::Replace { right } else { left }];
    } else if let Some((value, index)) = element.pair() {
        let sign = if op == Op::MinLoc { 1 } else { -1 };
        let chosen = if (sign * a, b) < (sign * c, d) { (a, b) } else { (c, d) };
        return [(a, b), (c, d), chosen]
            .map(|pair| [encode(value, value.size(), pair.0), encode(index, index.size(), pair.1)].concat());
    } else if is(element, &["COMPLEX"]) {
        let result = if op == Op::Sum { [a + c, b + d] } else { [a * c - b * d, a * d + b * c] };
        return [[a, b], [c, d], result].map(|parts| parts.map(|part| encode(element, size / 2, part)).concat());
    } else if is_floating(element) {
        [a, b]
    } else {
        let unsigned = is(element, &["UNSIGNED", "UINT"]) || element == Predefined::Char && std::ffi::c_char::MIN == 0;
        let spare = 128 - 8 * size;
        [(); 2].map(|()| match random() {
            bits if bits % 4 == 0 => 0,
            bits if unsigned => (bits as u128 >> spare) as i128,
            bits => bits >> spare,
        })
    };
    let [a, b] = values;
    let result = match op {
        Op::Sum => a.wrapping_add(b),
        Op::Prod => a.wrapping_mul(b),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Band => a & b,
        Op::Bor => a | b,
        Op::Bxor => a ^ b,
        Op::Land => (a != 0 && b != 0).into(),
        Op::Lor => (a != 0 || b != 0).into(),
        Op::Lxor => ((a != 0) != (b != 0)).into(),
        _ => unreachable!("{op:?} does not apply to {element}"),
    };
    [a, b, result].map(|value| encode(element, size, value))
}

#[test]
fn every_kernel_agrees_with_the_reference_at_any_length_alignment_and_aliasing() {
    let mut state = 1u128;
    let mut random = || {
        state = state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
        (state ^ state >> 64) as i128
    };
    for (element, op) in Predefined::ALL.into_iter().flat_map(|element| Op::ALL.map(|op| (element, op))) {
        let Some(kernel) = Kernel::find(op, element) else { continue };
        for (round, count) in [0, 1, 3, 16, 64, 67, 131, 200, 9].into_iter().enumerate() {
            let samples: Vec<_> = (0..count).map(|_| sample(op, element, &mut random)).collect();
            let array = |which: usize| -> Vec<u8> {
                let elements = samples.iter().flat_map(|sample| &sample[which]);
                [0x55].repeat(round).iter().chain(elements).chain(&[0x55; 64]).copied().collect()
            };
            let mut arrays = [array(0), array(1), array(0)];
            let pointers = arrays.each_mut().map(|array| array[round..].as_mut_ptr());
            // SAFETY: each array holds `count` elements from its pointer on.
            unsafe { kernel.apply(pointers[0], pointers[1], pointers[round % 3], count) };
            assert_eq!(arrays[round % 3], array(2), "{} on {count} {element}", op.name());
        }
    }
}

#[test]
fn each_type_allows_the_operations_of_its_group() {
    use Op::*;
    let integer = [Sum, Prod, Min, Max, Band, Bor, Bxor, Land, Lor, Lxor];
    for element in Predefined::ALL {
        let expected: &[Op] = match element {
            Predefined::Byte => &[Band, Bor, Bxor],
            _ if is(element, &["PACKED", "WCHAR", "CHARACTER"]) => &[],
            _ if element.pair().is_some() => &[MinLoc, MaxLoc],
            _ if is(element, &["BOOL", "LOGICAL"]) => &[Land, Lor, Lxor],
            _ if is(element, &["COMPLEX"]) => &integer[..2],
            _ if is_floating(element) => &integer[..4],
            _ => &integer,
        };
        let found: Vec<Op> = Op::ALL.into_iter().filter(|&op| Kernel::find(op, element).is_some()).collect();
        assert_eq!(found, [expected, &[Replace, NoOp]].concat(), "{element}");
    }
}
