//! Random views, hints and placements against a serial model of the file.

use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use volley_datatype::{Buffer, Constructor, Datatype, Lengths, Predefined, Unit};

use super::Direction::{Read, Write};
use super::hints::choose_aggregators;
use super::{File, OpenMode, View, Whence};
use crate::sim::{Sim, buffer, dawdle};
use crate::{Comm, ErrorClass};

const UNTOUCHED: u8 = 0xee;

fn scratch_path(name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("volley-io-{}-{name}", std::process::id()))
}

async fn open(comm: &Comm, name: &str, info: &[(String, String)]) -> Arc<File> {
    let mode = OpenMode { reads: true, writes: true, creates: true, deletes_on_close: true, ..OpenMode::default() };
    Arc::new(File::open(comm, &scratch_path(name), Ok(mode), info).await.unwrap())
}

fn uneven_job(seed: u64, random: &mut Rng) -> Sim {
    let (mut sim, nodes) = (Sim::new(random.u32(1..8), seed), random.u32(1..4));
    sim.nodes.iter_mut().for_each(|node| *node = random.u32(..nodes));
    sim
}

/// A tiled type, with the offset of each of its bytes worked out by hand.
struct Shape {
    datatype: Datatype,
    offsets: Vec<usize>,
    extent: usize,
}

impl Shape {
    /// Blocks that may overlap and go backwards, unless they must ascend.
    fn random(random: &mut Rng, ascends: bool) -> Shape {
        let (longest, widest) = (1 << random.u32(0..9), 1 << random.u32(0..9));
        let (mut blocks, mut end) = (Vec::new(), 0);
        for _ in 0..random.usize(1..6) {
            let start = if ascends { end + random.usize(..widest) } else { random.usize(..=end) };
            blocks.push(start..start + random.usize(1..=longest));
            end = end.max(blocks[blocks.len() - 1].end);
        }
        let extent = end + random.usize(..widest);
        let indexed = Constructor::Indexed {
            lengths: Lengths::Each(blocks.iter().map(|block| block.len() as i64).collect()),
            displacements: blocks.iter().map(|block| block.start as i64).collect(),
            unit: Unit::Bytes,
            old: Predefined::Byte.into(),
        };
        let resized = Constructor::Resized { lb: 0, extent: extent as i64, old: Datatype::new(indexed).unwrap() };
        Shape { datatype: Datatype::new(resized).unwrap(), offsets: blocks.into_iter().flatten().collect(), extent }
    }

    fn place(&self, index: usize) -> usize {
        index / self.offsets.len() * self.extent + self.offsets[index % self.offsets.len()]
    }
}

/// One rank's access.
struct Part {
    filetype: Shape,
    displacement: usize,
    offset: usize,
    memory: Shape,
    items: usize,
}

impl Part {
    fn random(random: &mut Rng, ascends: bool) -> Part {
        let (filetype, memory) = (Shape::random(random, ascends), Shape::random(random, true));
        let items = if random.u32(..6) == 0 { 0 } else { random.usize(..4000) / memory.offsets.len() + 1 };
        Part { filetype, displacement: random.usize(..300), offset: random.usize(..300), memory, items }
    }

    /// The place in the file and in memory of each byte.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.items * self.memory.offsets.len())
            .map(|index| (self.displacement + self.filetype.place(self.offset + index), self.memory.place(index)))
    }

    fn blank_memory(&self) -> Vec<u8> {
        vec![UNTOUCHED; self.items * self.memory.extent]
    }

    async fn transfer(&self, file: &Arc<File>, direction: super::Direction, memory: &mut [u8], alone: bool) -> usize {
        let view = View::new(Some(self.displacement as u64), &Predefined::Byte.into(), &self.filetype.datatype);
        file.set_view(view).await.unwrap();
        // SAFETY: the memory holds the items, and outlives the access.
        let data = unsafe { Buffer::new(memory.as_mut_ptr(), self.items, &self.memory.datatype) }.unwrap();
        let access = file.place(direction, Some(self.offset as i64), data.len()).map(|access| access.with(data));
        if alone { file.transfer(&access.unwrap()) } else { file.transfer_all(access).await }.unwrap()
    }
}

/// What a write puts at a place. It is the same for all ranks, so their views may overlap.
fn content(place: usize, pass: usize) -> u8 {
    (place % 101 + pass) as u8
}

#[test]
fn random_views_match_a_serial_model() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let sim = uneven_job(seed, random);
        let writes: Vec<_> = sim.nodes.iter().map(|_| Part::random(random, true)).collect();
        let ascends = random.u32(..4) != 0;
        let reads: Vec<_> = sim.nodes.iter().map(|_| Part::random(random, ascends)).collect();
        let buffering = random.choice(["automatic", "enable", "enable", "disable"]).unwrap();
        let info = [
            ("cb_nodes", random.u32(1..6).to_string()),
            ("cb_buffer_size", random.u32(200..20_000).to_string()),
            ("striping_unit", random.u32(1..1000).to_string()),
            ("romio_cb_read", buffering.into()),
            ("romio_cb_write", buffering.into()),
        ]
        .map(|(key, value)| (key.to_owned(), value));
        let (alone, atomic) = (random.u32(..5) == 0, random.u32(..8) == 0);

        let mut model = vec![UNTOUCHED; random.usize(..5000)];
        std::fs::write(scratch_path("model"), &model).unwrap();
        for (place, _) in writes.iter().flat_map(Part::places) {
            model.resize(model.len().max(place + 1), 0);
            model[place] = content(place, 1);
        }
        sim.run(async |comm| {
            let (write, read) = (&writes[comm.rank() as usize], &reads[comm.rank() as usize]);
            let file = open(&comm, "model", &info).await;
            file.set_atomic(atomic).await.unwrap();
            // The second pass rewrites dirty pages, which goes another way.
            for pass in 0..2 {
                let mut memory = write.blank_memory();
                write.places().for_each(|(place, address)| memory[address] = content(place, pass));
                assert_eq!(write.transfer(&file, Write, &mut memory, alone).await, write.places().count());
            }
            comm.barrier().await.unwrap();
            assert!(std::fs::read(file.path()).unwrap() == model, "seed {seed}: the file differs");

            let (mut memory, mut expected) = (read.blank_memory(), read.blank_memory());
            let found = read.places().take_while(|&(place, _)| place < model.len());
            let count = found.map(|(place, address)| expected[address] = model[place]).count();
            assert_eq!(read.transfer(&file, Read, &mut memory, alone).await, count, "seed {seed}");
            assert!(memory == expected, "seed {seed}: rank {} has read other data", comm.rank());
            if ascends {
                let end = (0..).find(|&index| read.displacement + read.filetype.place(index) >= model.len());
                file.seek(0, Whence::End).unwrap();
                assert_eq!(Some(file.position() as usize), end, "seed {seed}");
            }
            file.close().await.unwrap();
        });
        assert!(!scratch_path("model").exists());
    }
}

#[test]
fn a_layout_ascends_exactly_if_its_bytes_do() {
    for seed in 0..2000 {
        let Shape { datatype, offsets, .. } = Shape::random(&mut Rng::with_seed(seed), seed % 2 == 0);
        assert_eq!(datatype.layout().is_ascending(), offsets.is_sorted_by(|a, b| a < b), "seed {seed}");
    }
}

#[test]
fn the_shared_pointer_gives_each_access_its_own_place() {
    for seed in 0..30 {
        uneven_job(seed, &mut Rng::with_seed(seed)).run(async |comm| {
            let (file, rank, size) = (open(&comm, "shared", &[]).await, comm.rank() as u8, comm.size() as u8);
            let mut record = [rank; 3];
            for turn in 0..4 {
                dawdle(u32::from(rank) * turn).await;
                let data = buffer(&mut record);
                file.transfer(&file.place_shared(Write, data.len()).await.unwrap().with(data)).unwrap();
            }
            let ordered = file.access_ordered(Write, Ok(buffer(&mut record[..usize::from(rank % 3)]))).await;
            file.transfer_all(ordered).await.unwrap();

            let mut contents = std::fs::read(file.path()).unwrap();
            assert_eq!(file.shared_position().await.unwrap(), contents.len() as u64);
            let in_order: Vec<u8> = (0..size).flat_map(|rank| vec![rank; usize::from(rank % 3)]).collect();
            assert_eq!(contents.split_off(12 * usize::from(size)), in_order, "seed {seed}");
            assert_eq!(contents.chunks(3).filter(|found| *found == record).count(), 4, "seed {seed}");
            file.close().await.unwrap();
        });
    }
}

#[test]
fn one_ranks_bad_offset_fails_all_and_writes_nothing() {
    Sim::new(4, 1).run(async |comm| {
        let (file, mut data) = (open(&comm, "offset", &[]).await, [1u8; 8]);
        let (offset, data) = (if comm.rank() == 2 { -8 } else { 0 }, buffer(&mut data));
        let access = file.place(Write, Some(offset), data.len()).map(|access| access.with(data));
        let error = file.transfer_all(access).await.unwrap_err();
        assert_eq!(error.class(), ErrorClass::Arg);
        assert_eq!(error.cause().starts_with("on rank 2"), comm.rank() != 2);
        assert_eq!(file.size().unwrap(), 0);
        file.close().await.unwrap();
    });
}

#[test]
fn aggregators_spread_over_the_nodes() {
    let sim = Sim { nodes: vec![0, 0, 0, 0, 1, 2, 2], ..Sim::new(7, 0) };
    assert_eq!(sim.run(async |comm| choose_aggregators(&comm, 5))[0], [0, 4, 5, 1, 6]);
}
