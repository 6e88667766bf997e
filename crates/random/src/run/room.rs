//! A program's buffer: memory with guards, and a datatype over it.

use volley_datatype::{Buffer, Constructor, Datatype, Lengths, Predefined, Unit};

use crate::model::BLANK;
use crate::model::layout::{Map, gcd};
use crate::program::Layout;

const GUARD: usize = 16;

/// A layout in MPI's terms.
pub struct Typed {
    /// The bytes from the start of the memory to the buffer's address.
    pub offset: usize,
    pub count: usize,
    pub datatype: Datatype,
}

pub fn element(width: usize) -> Datatype {
    [Predefined::Uint8, Predefined::Uint16, Predefined::Uint32, Predefined::Uint64][width.ilog2() as usize].into()
}

impl Typed {
    pub fn new(layout: Layout, len: usize, width: usize) -> Self {
        let (old, derived) = (element(width), |constructor| Datatype::new(constructor).expect("a valid datatype"));
        match layout {
            Layout::Plain { skip } => Typed { offset: skip * width, count: len, datatype: old },
            Layout::Items { length, gap } => {
                let length = gcd(length, len);
                let old = derived(Constructor::Contiguous { count: length as i64, old });
                let datatype = derived(Constructor::Resized { lb: 0, extent: ((length + gap) * width) as i64, old });
                Typed { offset: 0, count: len / length, datatype }
            }
            Layout::Vector { length, gap, backwards } => {
                let [count, rest, length, stride] =
                    [len / length, len % length, length, length + gap].map(|n| n as i64);
                let (first, step) = if backwards { ((count - 1).max(0), -stride) } else { (0, stride) };
                let vector =
                    derived(Constructor::Vector { count, length, stride: step, unit: Unit::Extents, old: old.clone() });
                let displacements = [0, (count - first) * stride * width as i64].into();
                let datatype = derived(Constructor::Struct {
                    lengths: [1, rest].into(),
                    displacements,
                    types: [vector, old].into(),
                });
                Typed { offset: (first * stride) as usize * width, count: 1, datatype }
            }
            Layout::Shuffled { .. } => {
                let runs = Map::new(layout, len, width).runs;
                let lengths = Lengths::Each(runs.iter().map(|run| (run.len() / width) as i64).collect());
                let displacements = runs.iter().map(|run| run.start as i64).collect();
                Typed {
                    offset: 0,
                    count: 1,
                    datatype: derived(Constructor::Indexed { lengths, displacements, unit: Unit::Bytes, old }),
                }
            }
        }
    }
}

/// The interpreter keeps a room until its operation has ended, and does not touch it meanwhile.
pub struct Room {
    memory: *mut [u8],
    map: Map,
    typed: Typed,
}

impl Room {
    /// Room for `bytes` of data.
    pub fn new(layout: Layout, bytes: usize, width: usize) -> Self {
        let map = Map::new(layout, bytes / width, width);
        let memory = Box::into_raw(vec![BLANK; map.span() + 2 * GUARD].into_boxed_slice());
        Room { memory, map, typed: Typed::new(layout, bytes / width, width) }
    }

    pub fn holding(layout: Layout, data: &[u8], width: usize) -> Self {
        let mut room = Room::new(layout, data.len(), width);
        room.fill(data);
        room
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the room owns the memory, and no operation is using it.
        unsafe { &mut *self.memory }
    }

    pub fn address(&self) -> *mut u8 {
        self.memory.cast::<u8>().wrapping_add(GUARD + self.typed.offset)
    }

    pub fn buffer(&self) -> Buffer {
        self.first_items(self.typed.count)
    }

    /// The first `bytes`, which are whole items.
    pub fn start(&self, bytes: usize) -> Buffer {
        self.first_items(bytes.checked_div(self.typed.datatype.size()).unwrap_or(0))
    }

    fn first_items(&self, count: usize) -> Buffer {
        // SAFETY: the memory spans the items, and outlives the operation.
        unsafe { Buffer::new(self.address(), count, &self.typed.datatype) }.expect("a valid buffer")
    }

    /// The memory as it is with `data` at the start of the buffer, and nothing else written.
    fn image(&self, data: &[u8]) -> Vec<u8> {
        let mut image = vec![BLANK; self.memory.len()];
        self.map.scatter(data, &mut image[GUARD..]);
        image
    }

    pub fn fill(&mut self, data: &[u8]) {
        let image = self.image(data);
        self.bytes().copy_from_slice(&image);
    }

    pub fn data(&mut self) -> Vec<u8> {
        let memory = self.bytes().to_vec();
        self.map.gather(&memory[GUARD..])
    }

    pub fn check(&mut self, data: &[u8], what: &str) {
        let image = self.image(data);
        check(self.bytes(), &image, what);
    }
}

impl Drop for Room {
    /// Spoils the data, so that an operation that still reads it is found out.
    fn drop(&mut self) {
        self.bytes().fill(!BLANK);
        // SAFETY: `new` took the memory from a box.
        drop(std::hint::black_box(unsafe { Box::from_raw(self.memory) }));
    }
}

pub fn check(found: &[u8], expected: &[u8], what: &str) {
    if found != expected {
        let wrong: Vec<_> = (0..found.len()).filter(|&at| found[at] != expected[at]).collect();
        let (first, last, len) = (wrong[0], wrong[wrong.len() - 1], found.len());
        let [found, expected] = [found, expected].map(|bytes| &bytes[first..len.min(first + 8)]);
        panic!(
            "{what}: {} of {len} bytes of memory are wrong, from {first} to {last}: {found:02x?}, not {expected:02x?}",
            wrong.len()
        );
    }
}
