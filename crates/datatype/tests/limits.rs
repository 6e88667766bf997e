//! Bad arguments, huge types and other edges.

use volley_datatype::Predefined::{Byte, Double, Int, Long};
use volley_datatype::*;

fn vector(count: i64, length: i64, stride: i64, old: impl Into<Datatype>) -> Result<Datatype, TypeError> {
    Datatype::new(Constructor::Vector { count, length, stride, unit: Unit::Extents, old: old.into() })
}

fn two(first: &Datatype, second: &Datatype, displacements: [i64; 2]) -> Result<Datatype, TypeError> {
    let types = [first.clone(), second.clone()].into();
    Datatype::new(Constructor::Struct { lengths: [1, 1].into(), displacements: displacements.into(), types })
}

fn runs(datatype: &Datatype, offset: usize, len: usize) -> Vec<(isize, usize)> {
    let mut runs = Vec::new();
    datatype.for_each_run(offset, len, |displacement, len| runs.push((displacement, len)));
    runs
}

#[test]
fn a_buffer_is_three_words() {
    assert_eq!(size_of::<Buffer>(), 3 * size_of::<usize>());
}

#[test]
fn bad_arguments_are_named() {
    assert_eq!(vector(-1, 1, 1, Int).unwrap_err(), TypeError::NegativeCount(-1));
    assert_eq!(vector(1, -2, 1, Int).unwrap_err(), TypeError::NegativeLength { block: 0, length: -2 });
    let dimensions = [SubarrayDimension { size: 4, length: 3, start: 2 }].into();
    let error = Datatype::new(Constructor::Subarray { dimensions, order: Order::C, old: Int.into() }).unwrap_err();
    assert_eq!(error.to_string(), "dimension 0 has size 4, which does not hold 3 elements that start at 2");
    let darray = |processes, rank, block| {
        let dimensions =
            [DistributedDimension { size: 10, distribution: Distribution::Block, block, processes: 3 }].into();
        Datatype::new(Constructor::Darray { processes, rank, dimensions, order: Order::C, old: Int.into() })
            .unwrap_err()
    };
    assert_eq!(darray(6, 0, None), TypeError::GridMismatch { processes: 6 });
    assert_eq!(darray(3, 3, None), TypeError::RankOutsideGrid { rank: 3, processes: 3 });
    assert_eq!(darray(3, 0, Some(3)), TypeError::BlocksTooSmall { dimension: 0, size: 10, processes: 3, block: 3 });
}

#[test]
fn overflow_is_refused() {
    let int = Datatype::from(Int);
    let resized = |lb, extent| Datatype::new(Constructor::Resized { lb, extent, old: int.clone() });
    for result in [
        vector(i64::MAX, 1, 0, Int),
        vector(1 << 40, 1 << 40, 0, Byte),
        vector(2, 1, i64::MAX, Int),
        vector(3, 1, 1 << 60, Int),
        two(&int, &int, [i64::MIN, i64::MAX - 8]),
        two(&int, &int, [0, i64::MAX]),
        resized(1, i64::MAX),
    ] {
        assert_eq!(result.unwrap_err(), TypeError::Overflow);
    }
    for (count, datatype) in [(1 << 61, int.clone()), (5, resized(0, 1 << 62).unwrap())] {
        // SAFETY: no buffer is made.
        let buffer = unsafe { Buffer::new(std::ptr::null_mut(), count, &datatype) };
        assert_eq!(buffer.unwrap_err(), TypeError::BufferOverflow { count });
    }
}

#[test]
fn nesting_works_up_to_the_limit_on_a_small_stack() {
    let nest = || {
        let mut datatype = vector(20, 1, 2, Byte).unwrap();
        for level in 1..MAX_NESTING as i64 {
            datatype = two(&datatype, &Byte.into(), [0, 40 + 2 * level]).unwrap();
        }
        assert_eq!(Datatype::new(Constructor::Dup { old: datatype.clone() }).unwrap_err(), TypeError::TooDeep);
        assert_eq!(runs(&datatype, 1, datatype.size() - 1).len(), datatype.size() - 1);
        assert_eq!(datatype.elements_in(3), Some(3));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(nest).unwrap().join().unwrap();
}

#[test]
fn memory_follows_the_description() {
    let mut tree = vector(2, 1, 2, Byte).unwrap();
    for _ in 0..50 {
        let with_byte = two(&tree, &Byte.into(), [0, tree.extent() as i64 + 1]).unwrap();
        tree = two(&with_byte, &tree, [0, with_byte.extent() as i64 + 1]).unwrap();
    }
    let mut encoded = Vec::new();
    tree.layout().encode(&mut encoded);
    assert!(tree.size() > 1 << 50 && encoded.len() < 4000);
    assert_eq!(Layout::decode(&encoded).unwrap().0.span(1), tree.span(1));
    assert_eq!(runs(&tree, tree.size() - 1, 1), [(tree.extent() - 1, 1)]);

    let long = vector(1 << 50, 1, 3, Double).unwrap();
    assert_eq!(runs(&long, (8 << 49) + 4, 8), [((24 << 49) + 4, 4), ((24 << 49) + 24, 4)]);
    assert_eq!(long.elements_in(8 << 49), Some(1 << 49));
}

#[test]
fn offsets_beyond_32_bits_are_kept() {
    let displacements = [0, 1 << 33, 16].into();
    let indexed = Constructor::Indexed { lengths: Lengths::Same(1), displacements, unit: Unit::Bytes, old: Int.into() };
    assert_eq!(runs(&Datatype::new(indexed).unwrap(), 0, 12), [(0, 4), (1 << 33, 4), (16, 4)]);
}

#[test]
fn absolute_addresses_work_from_a_null_base() {
    let (a, b) = (Box::new(7i32), 9i32);
    let addresses = [&raw const *a, &raw const b].map(|field| field.expose_provenance() as i64);
    let datatype = two(&Int.into(), &Int.into(), addresses).unwrap();
    let mut packed = [0; 8];
    // SAFETY: the type covers `a` and `b`, which are only read.
    unsafe { Buffer::new(std::ptr::null_mut(), 1, &datatype) }.unwrap().pack(0, &mut packed);
    assert_eq!(packed, [7, 0, 0, 0, 9, 0, 0, 0]);
}

#[test]
#[should_panic(expected = "outside the buffer")]
fn a_range_past_the_end_panics() {
    Buffer::EMPTY.unpack(0, &[1]);
}

#[test]
fn external32_has_its_own_sizes_and_formats() {
    let minus_three_halves = if cfg!(target_arch = "x86_64") { 0xbfff_c000u128 << 48 } else { 0xbfff_8000 << 96 };
    for (element, native, external) in [
        (Long, &(-2i64).to_le_bytes()[..], &[0xff, 0xff, 0xff, 0xfe][..]),
        (Predefined::UnsignedLong, &0xffff_fffeu64.to_le_bytes(), &[0xff, 0xff, 0xff, 0xfe]),
        (Predefined::Wchar, &0x20acu32.to_le_bytes(), &[0x20, 0xac]),
        (Predefined::LongDouble, &minus_three_halves.to_le_bytes(), &(0xbfff_8000u128 << 96).to_be_bytes()),
    ] {
        let (datatype, mut memory) = (Datatype::from(element), vec![0x55; native.len()]);
        // SAFETY: the vector outlives the buffer.
        let buffer = unsafe { Buffer::contiguous(memory.as_mut_ptr(), memory.len()) };
        let mut packed = vec![0; datatype.external32_size()];
        datatype.unpack_external32(&buffer, external);
        datatype.pack_external32(&buffer, &mut packed);
        assert_eq!((&memory[..], &packed[..]), (native, external), "{element}");
    }
}

#[test]
fn fortran_kinds_are_those_of_the_compiler() {
    let element = |kind| Datatype::new(Constructor::Fortran(kind)).ok().and_then(|datatype| datatype.element());
    assert_eq!(element(FortranKind::Integer { range: 10 }), Some(Predefined::Integer8));
    assert_eq!(element(FortranKind::Real { precision: Some(6), range: Some(38) }), Some(Predefined::Real8));
    assert_eq!(element(FortranKind::Complex { precision: Some(30), range: None }), Some(Predefined::Complex32));
    assert_eq!(element(FortranKind::Real { precision: Some(34), range: None }), None);
    assert_eq!(element(FortranKind::Real { precision: None, range: None }), None);
    assert_eq!(Predefined::match_size(TypeClass::Complex, 16), Some(Predefined::Complex16));
    assert_eq!(Predefined::value_index(Double, Int), Some(Predefined::DoubleInt));
}
