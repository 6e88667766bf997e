//! Holds compiled datatypes against a naive expansion of their type maps.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use volley_datatype::*;

/// A type map as the standard writes it: every basic element, and the bound markers.
#[derive(Clone, Debug, Default)]
struct Map {
    entries: Vec<(Predefined, isize)>,
    /// Each lower and upper bound of a predefined or nested type, and whether it is a marker.
    bounds: Vec<(isize, isize, bool)>,
}

impl Map {
    fn of(datatype: &Datatype) -> Self {
        let Some(constructor) = datatype.constructor() else {
            let named = datatype.as_predefined().unwrap();
            let entries = match named.pair() {
                Some((value, index)) => vec![(value, 0), (index, value.size().max(index.size()) as isize)],
                None => vec![(named, 0)],
            };
            return Self { entries, bounds: vec![(0, named.extent() as isize, false)] };
        };
        let scale = |unit: &Unit, old: &Datatype| if *unit == Unit::Bytes { 1 } else { old.extent() as i64 };
        let mut map = Self::default();
        match constructor {
            Constructor::Dup { old } => map.add(old, 0, 1),
            Constructor::Contiguous { count, old } => map.add(old, 0, *count),
            Constructor::Vector { count, length, stride, unit, old } => {
                (0..*count).for_each(|block| map.add(old, block * stride * scale(unit, old), *length));
            }
            Constructor::Indexed { lengths, displacements, unit, old } => {
                for (block, displacement) in displacements.iter().enumerate() {
                    let length = match lengths {
                        Lengths::Same(length) => *length,
                        Lengths::Each(lengths) => lengths[block],
                    };
                    map.add(old, displacement * scale(unit, old), length);
                }
            }
            Constructor::Struct { lengths, displacements, types } => {
                (0..types.len()).for_each(|block| map.add(&types[block], displacements[block], lengths[block]));
            }
            Constructor::Resized { lb, extent, old } => {
                map.add(old, 0, 1);
                map.bounds = vec![(*lb as isize, (lb + extent) as isize, true)];
            }
            Constructor::Subarray { dimensions, order, old } => {
                let sizes = dimensions.iter().map(|dimension| dimension.size).collect();
                map.add_array(sizes, *order, old, |axis, index| {
                    (0..dimensions[axis].length).contains(&(index - dimensions[axis].start))
                });
            }
            Constructor::Darray { rank, dimensions, order, old, .. } => {
                let sizes = dimensions.iter().map(|dimension| dimension.size).collect();
                map.add_array(sizes, *order, old, |axis, index| {
                    let DistributedDimension { size, distribution, block, processes } = dimensions[axis];
                    let block = match distribution {
                        Distribution::Block => (size + processes - 1) / processes,
                        Distribution::Cyclic => block.unwrap_or(1),
                        Distribution::None => size,
                    };
                    let within: i64 = dimensions[axis + 1..].iter().map(|later| later.processes).product();
                    index / block % processes == rank / within % processes
                });
            }
            Constructor::Fortran(_) => unreachable!("not generated"),
        }
        map
    }

    fn add(&mut self, old: &Datatype, displacement: i64, length: i64) {
        let inner = Self::of(old);
        for item in 0..length as isize {
            let shift = displacement as isize + item * old.extent();
            self.entries.extend(inner.entries.iter().map(|&(element, at)| (element, at + shift)));
            self.bounds.extend(inner.bounds().map(|(lb, ub, marked)| (lb + shift, ub + shift, marked)));
        }
    }

    fn add_array(&mut self, sizes: Vec<i64>, order: Order, old: &Datatype, owns: impl Fn(usize, i64) -> bool) {
        let mut fastest_first: Vec<usize> = (0..sizes.len()).collect();
        if order == Order::C {
            fastest_first.reverse();
        }
        let cells: i64 = sizes.iter().product();
        for cell in 0..cells {
            let mut rest = cell;
            let owned = fastest_first.iter().all(|&axis| {
                let index = rest % sizes[axis];
                rest /= sizes[axis];
                owns(axis, index)
            });
            self.add(old, cell * old.extent() as i64, owned.into());
        }
        self.bounds = vec![(0, cells as isize * old.extent(), true)];
    }

    fn bounds(&self) -> Option<(isize, isize, bool)> {
        let marked = self.bounds.iter().any(|bounds| bounds.2);
        let counted = || self.bounds.iter().filter(move |bounds| bounds.2 == marked);
        let (lb, ub) = (counted().map(|bounds| bounds.0).min()?, counted().map(|bounds| bounds.1).max()?);
        let alignment = self.entries.iter().map(|entry| entry.0.alignment() as isize).max().unwrap_or(1);
        Some((lb, if marked { ub } else { ub + (lb - ub).rem_euclid(alignment) }, marked))
    }

    /// The displacement of each packed byte.
    fn bytes(&self) -> Vec<isize> {
        self.entries.iter().flat_map(|&(element, at)| at..at + element.size() as isize).collect()
    }

    fn repeat(datatype: &Datatype, count: usize) -> Self {
        let mut map = Self::default();
        map.add(datatype, 0, count as i64);
        map
    }
}

fn derived(old: BoxedStrategy<Datatype>, most: usize) -> impl Strategy<Value = Datatype> {
    let unit = || prop_oneof![Just(Unit::Extents), Just(Unit::Bytes)];
    let order = || prop_oneof![Just(Order::C), Just(Order::Fortran)];
    let length = || prop_oneof![4 => 0..4i64, 1 => 0..20i64];
    let distribution = prop_oneof![Just(Distribution::Block), Just(Distribution::Cyclic), Just(Distribution::None)];
    let cut = (0..3i64, 0..4i64, 0..3i64).prop_map(|(start, length, after)| SubarrayDimension {
        size: start + length + after,
        length,
        start,
    });
    let dealt = (1..8i64, distribution, proptest::option::of(1..4i64), 1..4i64).prop_map(
        |(size, distribution, block, processes)| DistributedDimension {
            size,
            distribution,
            block: block.filter(|_| distribution != Distribution::Block),
            processes,
        },
    );
    prop_oneof![
        old.clone().prop_map(|old| Constructor::Dup { old }),
        (0..most as i64, old.clone()).prop_map(|(count, old)| Constructor::Contiguous { count, old }),
        (0..most as i64, length(), prop_oneof![-4..9i64, -70..140i64], unit(), old.clone())
            .prop_map(|(count, length, stride, unit, old)| Constructor::Vector { count, length, stride, unit, old }),
        (vec((length(), -3..9i64), 0..most), proptest::option::of(0..3i64), unit(), old.clone()).prop_map(
            |(blocks, same, unit, old)| {
                let lengths =
                    same.map_or_else(|| Lengths::Each(blocks.iter().map(|block| block.0).collect()), Lengths::Same);
                let displacements =
                    blocks.iter().scan(0, |at, block| Some(std::mem::replace(at, *at + block.1))).collect();
                Constructor::Indexed { lengths, displacements, unit, old }
            }
        ),
        vec((length(), -40..90i64, old.clone()), 0..5).prop_map(|blocks| Constructor::Struct {
            lengths: blocks.iter().map(|block| block.0).collect(),
            displacements: blocks.iter().map(|block| block.1).collect(),
            types: blocks.into_iter().map(|block| block.2).collect(),
        }),
        (-20..20i64, -30..150i64, old.clone()).prop_map(|(lb, extent, old)| Constructor::Resized { lb, extent, old }),
        (vec(cut, 1..5), order(), old.clone()).prop_map(|(dimensions, order, old)| Constructor::Subarray {
            dimensions: dimensions.into(),
            order,
            old
        }),
        (vec(dealt, 1..3), 0..99i64, order(), old).prop_map(|(dimensions, rank, order, old)| {
            let processes = dimensions.iter().map(|dimension| dimension.processes).product();
            Constructor::Darray { processes, rank: rank % processes, dimensions: dimensions.into(), order, old }
        }),
    ]
    .prop_map(|constructor| Datatype::new(constructor).unwrap())
    .prop_filter("small enough to expand", |datatype| {
        datatype.size() < 8000 && datatype.true_extent() < 50_000 && datatype.extent().abs() < 50_000
    })
}

fn datatypes() -> impl Strategy<Value = Datatype> {
    use Predefined::*;
    let named =
        prop::sample::select(&[Byte, Short, Int, Double, Double, CDoubleComplex, ShortInt, DoubleInt, TwoInt][..]);
    let named = named.prop_map(Datatype::from).boxed();
    let nested = named.clone().prop_recursive(3, 12, 3, |old| derived(old, 6));
    prop_oneof![nested.clone(), derived(named, 200), derived(nested.boxed(), 40)]
}

/// Memory that covers `count` items of a type, and the model of where their bytes are in it.
struct Memory {
    bytes: Vec<u8>,
    places: Vec<usize>,
    buffer: Buffer,
}

impl Memory {
    fn new(datatype: &Datatype, layout: &Layout, count: usize, seed: usize) -> Self {
        const MARGIN: isize = 70;
        let span = layout.span(count).unwrap();
        let origin = MARGIN - span.start;
        let len = (span.end + origin + MARGIN) as usize;
        let mut bytes: Vec<u8> = (0..len).map(|at| ((at + seed).wrapping_mul(0x9e37_79b9) >> 13) as u8).collect();
        let places = Map::repeat(datatype, count).bytes().iter().map(|at| (at + origin) as usize).collect();
        // SAFETY: the vector covers the span, and lives as long as the buffer.
        let buffer = unsafe { Buffer::with_layout(bytes.as_mut_ptr().wrapping_offset(origin), count, layout) };
        Self { bytes, places, buffer: buffer.unwrap() }
    }

    fn packed(&self) -> Vec<u8> {
        self.places.iter().map(|&place| self.bytes[place]).collect()
    }

    /// Checks that `store` puts `data` at `offset` and changes nothing else. Places that repeat may hold anything.
    fn check_store(&self, offset: usize, data: &[u8], store: impl FnOnce(&Buffer)) {
        let (mut expected, mut writes) = (self.bytes.clone(), vec![0u32; self.bytes.len()]);
        for (&place, &byte) in self.places[offset..].iter().zip(data) {
            (expected[place], writes[place]) = (byte, writes[place] + 1);
        }
        store(&self.buffer);
        let wrong = (0..expected.len()).find(|&place| writes[place] < 2 && self.bytes[place] != expected[place]);
        assert_eq!(wrong, None);
    }
}

/// The whole of `len` bytes, and the three ranges that two cuts make of it.
fn ranges(len: usize, cuts: [usize; 2]) -> [std::ops::Range<usize>; 4] {
    let [a, b] = cuts.map(|cut| cut % (len + 1));
    [0..len, 0..a.min(b), a.min(b)..a.max(b), a.max(b)..len]
}

fn counts() -> impl Strategy<Value = usize> {
    prop_oneof![0..4usize, 0..80usize]
}

/// Limits a count so that the model stays small.
fn bounded(count: usize, datatype: &Datatype) -> usize {
    count.min(1 + 20_000 / (1 + datatype.size().max(datatype.extent().unsigned_abs())))
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn sizes_and_bounds_follow_the_type_map(datatype in datatypes()) {
        let map = Map::of(&datatype);
        let (lb, ub, _) = map.bounds().unwrap_or_default();
        prop_assert_eq!((datatype.lb(), datatype.extent()), (lb, ub - lb));
        let bytes = map.bytes();
        let (low, high) = (bytes.iter().min().map_or(0, |&low| low), bytes.iter().max().map_or(0, |high| high + 1));
        prop_assert_eq!((datatype.size(), datatype.true_lb(), datatype.true_extent()), (bytes.len(), low, high - low));
        if let Some(element) = datatype.element() {
            let one = Map::of(&element.into()).entries;
            prop_assert!(map.entries.iter().zip(one.iter().cycle()).all(|(found, expected)| found.0 == expected.0));
        } else {
            prop_assert!(map.entries.is_empty() || map.entries.len() > 1);
        }
    }

    #[test]
    fn any_range_packs_and_unpacks(datatype in datatypes(), count in counts(), cuts: [usize; 2], by_wire: bool, shared: bool) {
        let mut encoded = Vec::new();
        datatype.layout().encode(&mut encoded);
        let decoded = Layout::decode(&encoded).unwrap().0;
        let memory = Memory::new(&datatype, if by_wire { &decoded } else { datatype.layout() }, bounded(count, &datatype), 0);
        prop_assert_eq!(memory.buffer.len(), memory.places.len());
        for range in ranges(memory.buffer.len(), cuts) {
            let mut out = vec![0x55; range.len() + 70];
            let pack = if shared { Buffer::pack_shared } else { Buffer::pack };
            pack(&memory.buffer, range.start, &mut out[..range.len()]);
            prop_assert_eq!(out.split_off(range.len()), [0x55; 70]);
            prop_assert_eq!(&out, &memory.packed()[range.clone()]);

            let mut visited: Vec<usize> = Vec::new();
            memory.buffer.for_each_run(range.start, range.len(), |address, len| {
                let start = address.addr() - memory.bytes.as_ptr().addr();
                assert!(len > 0 && visited.last().is_none_or(|last| last + 1 != start), "runs are maximal");
                visited.extend(start..start + len);
            });
            prop_assert_eq!(&visited, &memory.places[range.clone()]);

            out.iter_mut().for_each(|byte| *byte = !*byte);
            memory.check_store(range.start, &out, |buffer| buffer.unpack(range.start, &out));
        }
    }

    #[test]
    fn any_two_layouts_copy(types in [datatypes(), datatypes()], counts in [counts(), counts()], cuts: [usize; 2]) {
        let [source, target] = [0, 1].map(|side| {
            Memory::new(&types[side], types[side].layout(), bounded(counts[side], &types[side]), side)
        });
        let shift = source.buffer.len().saturating_sub(target.buffer.len());
        for range in ranges(source.buffer.len() - shift, cuts) {
            target.check_store(range.start, &source.packed()[shift..][range.clone()], |buffer| {
                buffer.copy_from(range.start, &source.buffer, shift + range.start, range.len());
            });
        }
    }

    #[test]
    fn elements_are_counted_at_every_byte(datatype in datatypes(), cut: usize) {
        let mut ends = vec![0];
        Map::repeat(&datatype, 2).entries.iter().for_each(|entry| ends.push(ends.last().unwrap() + entry.0.size()));
        let elements = cut % ends.len();
        prop_assert_eq!(datatype.size_of_elements(elements), Some(ends[elements]));
        for bytes in ends[elements].saturating_sub(20)..=ends[elements] {
            prop_assert_eq!(datatype.elements_in(bytes), ends.binary_search(&bytes).ok());
        }
    }

    #[test]
    fn external32_reverses_each_number(datatype in datatypes(), count in 0..3usize) {
        let memory = Memory::new(&datatype, datatype.layout(), count, 0);
        let (native, mut at) = (memory.packed(), 0);
        let mut expected = native.clone();
        for (element, _) in Map::repeat(&datatype, count).entries {
            expected[at..at + element.size()].chunks_mut(element.alignment()).for_each(<[u8]>::reverse);
            at += element.size();
        }
        let mut external = vec![0; count * datatype.external32_size()];
        datatype.pack_external32(&memory.buffer, &mut external);
        prop_assert_eq!(&external, &expected);
        Memory::new(&datatype, datatype.layout(), count, 1).check_store(0, &native, |buffer| datatype.unpack_external32(buffer, &external));
    }

    #[test]
    fn a_damaged_encoding_is_refused_or_stays_within_its_span(datatype in datatypes(), damage in vec(any::<(usize, u8)>(), 1..4)) {
        let mut encoded = Vec::new();
        datatype.layout().encode(&mut encoded);
        prop_assert!(Layout::decode(&encoded[..damage[0].0 % encoded.len()]).is_err());
        let len = encoded.len();
        damage.iter().for_each(|&(at, byte)| encoded[at % len] = byte);
        if let Ok((layout, _)) = Layout::decode(&encoded) {
            let span = layout.span(1).unwrap();
            layout.for_each_run(0, layout.size().min(10_000), |at, len| assert!(span.start <= at && at + len as isize <= span.end));
        }
    }
}

/// Reaches every block loop and every density of window, with cuts inside blocks and more than one staged part.
#[test]
fn every_block_size_and_stride_copies() {
    let dense = (1..140).flat_map(|length| [-200, 1, 2, 3, 4, 8, 13, 30, 63].map(|gap| (length, length + gap)));
    let paced = [1, 8, 16, 31].into_iter().flat_map(|length| [512, -1024, 2048, 8192].map(|stride| (length, stride)));
    for (length, stride) in dense.chain(paced) {
        let count = if stride % 512 == 0 { 100 } else { 17_000 / length };
        let vector = Constructor::Vector { count, length, stride, unit: Unit::Bytes, old: Predefined::Byte.into() };
        let datatype = Datatype::new(vector).unwrap();
        let memory = Memory::new(&datatype, datatype.layout(), 1, 0);
        let mut out = vec![0; datatype.size() - 5];
        memory.buffer.pack_shared(3, &mut out);
        assert!(out == memory.packed()[3..][..out.len()], "blocks of {length}, {stride} apart");
        memory.check_store(1, &out, |buffer| buffer.unpack(1, &out));
    }
}

#[test]
fn the_columns_of_a_matrix_copy_in_either_direction() {
    for (element, columns, step) in [(Predefined::Double, 21, 1), (Predefined::Short, 43, -1), (Predefined::Int, 3, 2)]
    {
        let column =
            Constructor::Vector { count: 37, length: 1, stride: 1024, unit: Unit::Extents, old: element.into() };
        let column =
            Constructor::Resized { lb: 0, extent: step * element.size() as i64, old: Datatype::new(column).unwrap() };
        let datatype = Datatype::new(column).unwrap();
        let memory = Memory::new(&datatype, datatype.layout(), columns, 0);
        for range in ranges(memory.buffer.len(), [5, memory.buffer.len() - 3]) {
            let mut out = vec![0; range.len()];
            memory.buffer.pack(range.start, &mut out);
            assert_eq!(out, memory.packed()[range.clone()]);
            out.reverse();
            memory.check_store(range.start, &out, |buffer| buffer.unpack(range.start, &out));
        }
    }
}
