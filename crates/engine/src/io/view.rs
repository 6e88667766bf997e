//! Views, and the places in the file that a stretch of one covers.

use std::ops::Range;

use volley_datatype::{Datatype, Layout, Predefined};

use crate::{Error, ErrorClass, Result};

/// The bytes of a file that a rank sees, in order.
#[derive(Clone)]
pub struct View {
    /// `None` stands for the place of the shared pointer, until the view is set.
    pub(super) displacement: Option<u64>,
    etype_size: usize,
    layout: Layout,
    tile_ascends: bool,
}

impl Default for View {
    fn default() -> Self {
        let byte = Datatype::from(Predefined::Byte);
        View::new(Some(0), &byte, &byte).expect("bytes make a valid view")
    }
}

impl View {
    /// Both types must have the sizes that they have in the file. No displacement means `MPI_DISPLACEMENT_CURRENT`.
    pub fn new(displacement: Option<u64>, etype: &Datatype, filetype: &Datatype) -> Result<View> {
        let (etype_size, size) = (etype.size(), filetype.size());
        let invalid = |cause: String, cure| Err(Error::new(ErrorClass::Type, cause).with_cure(cure));
        if size.checked_rem(etype_size).unwrap_or(size) != 0 {
            let cause = format!("the filetype's {size} bytes are not a whole number of etypes of {etype_size} bytes");
            return invalid(cause, "build the filetype from the etype, or pass MPI_BYTE as the etype");
        }
        if size > 0 && filetype.true_lb() < 0 {
            let cause = format!("the filetype has data at the negative displacement {}", filetype.true_lb());
            return invalid(cause, "start the filetype at 0 or later, and move the view with disp");
        }
        let layout = filetype.layout().clone();
        Ok(View { displacement, etype_size, tile_ascends: layout.is_ascending(), layout })
    }

    pub(super) fn origin(&self) -> u64 {
        self.displacement.unwrap_or(0)
    }

    /// How many etypes `len` bytes are.
    #[inline(always)]
    pub(super) fn etypes_in(&self, len: usize) -> Result<u64> {
        let size = self.etype_size;
        match len.checked_div(size) {
            _ if len == 0 => Ok(0),
            Some(count) if count * size == len => Ok(count as u64),
            _ => Err(Error::new(
                ErrorClass::Type,
                format!("{len} bytes are not a whole number of the view's etypes, which have {size} bytes"),
            )
            .with_cure("access whole etypes, or set a view whose etype is MPI_BYTE")),
        }
    }

    /// Where `len` bytes lie, from the etype at `position` on.
    #[inline(always)]
    pub(super) fn region(&self, position: u64, len: usize) -> Result<Region> {
        if len == 0 {
            return Ok(Region::contiguous(0..0));
        }
        if self.layout.size() == 0 {
            return Err(Error::new(ErrorClass::Type, "the view's filetype holds no data, so nothing can be accessed")
                .with_cure("pass a count of 0 on this rank, or set another view"));
        }
        self.locate(position, len).ok_or_else(|| {
            let cause = format!("{len} bytes at offset {position} of the view lie outside any possible file");
            Error::new(ErrorClass::Arg, cause).with_cure("offsets count etypes; check for one that has overflowed")
        })
    }

    #[inline(always)]
    fn locate(&self, position: u64, len: usize) -> Option<Region> {
        let skip = usize::try_from(position).ok()?.checked_mul(self.etype_size)?;
        let end = skip.checked_add(len)?;
        if !self.layout.is_contiguous() {
            return self.locate_in_tiles(skip..end);
        }
        let end = self.place(self.layout.span(1).ok()?.start.checked_add_unsigned(end)?)?;
        Some(Region::contiguous(end - len as u64..end))
    }

    /// The place in the file of a displacement in the view, if there can be one.
    #[inline(always)]
    fn place(&self, displacement: isize) -> Option<u64> {
        u64::try_from((self.origin() as i64).checked_add(displacement as i64)?).ok()
    }

    fn locate_in_tiles(&self, Range { start: skip, end }: Range<usize>) -> Option<Region> {
        let (layout, tile, len) = (&self.layout, self.layout.span(1).ok()?, end - skip);
        let tiles = end.div_ceil(layout.size());
        let span = layout.span(tiles).ok()?;
        let tiles_ascend = layout.extent() >= tile.len() as isize || skip / layout.size() + 1 == tiles;
        let mut region = Region {
            bounds: self.place(span.start)?..self.place(span.end)?,
            len,
            ascends: self.tile_ascends && tiles_ascend,
            tiling: Some(Tiling { origin: self.origin(), layout: layout.clone(), skip }),
        };
        if region.ascends {
            region.bounds = region.address(0)..region.address(len - 1) + 1;
            if region.span() == len as u64 {
                region.tiling = None;
            }
        }
        Some(region)
    }

    /// The place in the file of the etype at `position`.
    pub(super) fn byte_offset(&self, position: u64) -> Result<u64> {
        if self.layout.size() == 0 { Ok(self.origin()) } else { Ok(self.region(position, 1)?.address(0)) }
    }

    /// The position of the first etype that starts at or after the end of a file.
    pub(super) fn end_of_file(&self, size: u64) -> u64 {
        if self.layout.size() == 0 {
            return 0;
        }
        let is_inside = |position| self.locate(position, 1).is_some_and(|region| region.address(0) < size);
        count_while(i64::MAX as u64, is_inside)
    }
}

/// How many of `0..limit` satisfy a condition that holds for a prefix of them.
fn count_while(limit: u64, holds: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, limit);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

/// Consecutive bytes of a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub at: u64,
    pub len: usize,
}

impl Run {
    pub fn end(self) -> u64 {
        self.at + self.len as u64
    }
}

/// The places in the file of a stretch of a view. Offsets count the bytes of that stretch.
pub(super) struct Region {
    /// All places lie within these, which are tight if the region ascends.
    pub bounds: Range<u64>,
    pub len: usize,
    /// Whether each byte lies after the one before. A view for reading may repeat bytes.
    pub ascends: bool,
    tiling: Option<Tiling>,
}

struct Tiling {
    origin: u64,
    layout: Layout,
    skip: usize,
}

impl Region {
    pub fn contiguous(bounds: Range<u64>) -> Region {
        Region { len: (bounds.end - bounds.start) as usize, bounds, ascends: true, tiling: None }
    }

    pub fn is_contiguous(&self) -> bool {
        self.tiling.is_none()
    }

    pub fn span(&self) -> u64 {
        self.bounds.end - self.bounds.start
    }

    /// An estimate, and at least 1.
    pub fn mean_run(&self) -> usize {
        self.tiling.as_ref().map_or(self.len, |tiling| tiling.layout.mean_run().min(self.len)).max(1)
    }

    pub fn for_each_run(&self, part: Range<usize>, mut visit: impl FnMut(Run)) {
        match &self.tiling {
            _ if part.is_empty() => {}
            None => visit(Run { at: self.bounds.start + part.start as u64, len: part.len() }),
            Some(Tiling { origin, layout, skip }) => layout.for_each_run(skip + part.start, part.len(), |at, len| {
                visit(Run { at: origin.wrapping_add_signed(at as i64), len });
            }),
        }
    }

    /// The places of some of the bytes, at least one.
    pub fn part(&self, part: Range<usize>) -> Region {
        assert!(part.start < part.end && part.end <= self.len);
        let tight = || self.address(part.start)..self.address(part.end - 1) + 1;
        let shift =
            |tiling: &Tiling| Tiling { layout: tiling.layout.clone(), skip: tiling.skip + part.start, ..*tiling };
        Region {
            bounds: if self.ascends { tight() } else { self.bounds.clone() },
            len: part.len(),
            ascends: self.ascends,
            tiling: self.tiling.as_ref().map(shift),
        }
    }

    fn address(&self, offset: usize) -> u64 {
        let mut address = 0;
        self.for_each_run(offset..offset + 1, |run| address = run.at);
        address
    }

    /// The offsets of an ascending region that lie within a range of the file.
    pub fn part_within(&self, range: &Range<u64>) -> Range<usize> {
        let before = |place| count_while(self.len as u64, |offset| self.address(offset as usize) < place) as usize;
        before(range.start)..before(range.end)
    }
}
