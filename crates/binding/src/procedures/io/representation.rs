//! Data representations: how the values in a file differ from those in memory.

use std::ops::Range;
use std::sync::Mutex;

use volley_datatype::{Buffer, Datatype as TypeMap, Predefined};
use volley_engine::io::{Direction, Prefix, prefix_in_file, type_in_file};

use crate::prelude::*;

#[derive(Clone, Copy)]
pub enum Representation {
    Native,
    /// The same as native.
    Internal,
    External32,
    Registered(&'static Registered),
}

/// A representation of the program's. It can never be removed.
pub struct Registered {
    name: Vec<u8>,
    /// For reads and for writes. Without one, the data is moved as it is.
    conversions: [Option<Callback>; 2],
    extent: Callback,
    state: Pointer,
}

static KNOWN: Mutex<Vec<Representation>> = Mutex::new(Vec::new());

pub fn register_datarep(
    datarep: &[u8],
    read_conversion_fn: Option<Callback>,
    write_conversion_fn: Option<Callback>,
    dtype_file_extent_fn: Callback,
    extra_state: Pointer,
) -> Result {
    let longest = dtype_file_extent_fn.form().abi().limit(Limit::DatarepString) - 1;
    ensure!((1..=longest).contains(&datarep.len()), ERR_ARG, "datarep has {} characters", datarep.len();
        "choose a name of 1 to {longest} characters");
    let mut known = lock(&KNOWN);
    ensure!(Representation::find(&known, datarep).is_none(), ERR_DUP_DATAREP,
        "the data representation \"{}\" exists already", datarep.escape_ascii(); "choose another name");
    known.push(Representation::Registered(Box::leak(Box::new(Registered {
        name: datarep.into(),
        conversions: [read_conversion_fn, write_conversion_fn],
        extent: dtype_file_extent_fn,
        state: extra_state,
    }))));
    Ok(())
}

impl Representation {
    fn find(registered: &[Self], name: &[u8]) -> Option<Self> {
        // Other MPIs take the standard's names in capitals too.
        let standard = [Self::Native, Self::Internal, Self::External32];
        (standard.iter().find(|known| known.name().eq_ignore_ascii_case(name)))
            .or_else(|| registered.iter().find(|known| known.name() == name))
            .copied()
    }

    pub(crate) fn named(name: &[u8]) -> Result<Self> {
        Self::find(&lock(&KNOWN), name).ok_or_else(|| {
            error!(ERR_UNSUPPORTED_DATAREP, "there is no data representation \"{}\"", name.escape_ascii();
                "pass \"native\", \"internal\", \"external32\" or a name given to MPI_Register_datarep")
        })
    }

    pub(crate) fn name(self) -> &'static [u8] {
        match self {
            Self::Native => b"native",
            Self::Internal => b"internal",
            Self::External32 => b"external32",
            Self::Registered(registered) => &registered.name,
        }
    }

    /// Gives the size in the file of each basic element, asking the program once for each.
    fn sizes(self) -> impl FnMut(Predefined) -> Result<usize> {
        let mut known = [None; Predefined::ALL.len()];
        move |element| match (self, known[element as usize]) {
            (Self::Native | Self::Internal, _) => Ok(element.size()),
            (Self::External32, _) => Ok(element.external32_size()),
            (Self::Registered(_), Some(size)) => Ok(size),
            (Self::Registered(registered), None) => Ok(*known[element as usize].insert(registered.size_of(element)?)),
        }
    }

    /// The type that describes `datatype` in the file.
    pub(crate) fn in_file(self, datatype: &TypeMap) -> Result<TypeMap> {
        match self {
            Self::Native | Self::Internal => Ok(datatype.clone()),
            _ => type_in_file(datatype, &mut self.sizes()),
        }
    }
}

impl Registered {
    fn size_of(&self, element: Predefined) -> Result<usize> {
        let (datatype, mut extent) = (self.extent.form().export(Kind::Datatype, Datatype::named(element)), 0);
        let mut arguments =
            [Passed::Value(datatype), Passed::address::<isize>(&mut extent), Passed::opaque(self.state)];
        // SAFETY: these are the arguments of an extent function.
        let code = unsafe { self.extent.call(&mut arguments) };
        ensure!(code == 0 && extent > 0, ERR_CONVERSION,
            "the extent function of \"{}\" returned {code}, and the extent {extent}, for {}",
            self.name.escape_ascii(), element.name(); "return MPI_SUCCESS and a positive extent");
        Ok(extent as usize)
    }
}

/// How the items of an access are converted.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    representation: Representation,
    direction: Direction,
    /// The size of one item in the file, which is not 0.
    pub item_size: usize,
}

impl Recipe {
    /// `None` if the items need no conversion.
    #[inline(always)]
    pub(super) fn find(representation: Representation, direction: Direction, items: Items) -> Result<Option<Self>> {
        match representation {
            Representation::Native | Representation::Internal => Ok(None),
            _ => Self::find_foreign(representation, direction, items),
        }
    }

    fn find_foreign(representation: Representation, direction: Direction, items: Items) -> Result<Option<Self>> {
        let datatype = &items.datatype.map;
        let item_size = match representation {
            _ if items.buffer()?.is_empty() => return Ok(None),
            Representation::External32 => datatype.external32_size(),
            _ => representation.in_file(datatype)?.size(),
        };
        if matches!(representation, Representation::Registered(own) if own.conversions[direction as usize].is_none()) {
            ensure!(item_size == datatype.size(), ERR_CONVERSION,
                "an item has {} bytes in memory and {item_size} in the file, but nothing converts it", datatype.size();
                "register a conversion function in place of MPI_CONVERSION_FN_NULL");
            return Ok(None);
        }
        Ok(Some(Recipe { representation, direction, item_size }))
    }
}

/// Some items of one access, and their copy in the file's representation.
pub(super) struct Conversion {
    representation: Representation,
    direction: Direction,
    /// The access's buffer, and how many of its items come before these.
    base: Pointer,
    first: usize,
    datatype: TypeMap,
    native: Buffer,
    item_size: usize,
    stored: Vec<u8>,
}

impl Conversion {
    /// Converts a `part` of the items of a write, or makes room for that of a read.
    pub(super) fn start(recipe: Recipe, all: Items, part: Range<usize>) -> Result<Self> {
        let (Recipe { representation, direction, item_size }, first) = (recipe, part.start);
        let datatype = all.datatype.map.clone();
        let items =
            Items { base: all.base.wrapping_offset(first as isize * datatype.extent()), count: part.len(), ..all };
        let native = items.buffer()?;
        let (len, mut stored) = (item_size.saturating_mul(items.count), Vec::new());
        ensure!(stored.try_reserve_exact(len).is_ok(), ERR_NO_MEM, "there is no memory to convert {len} bytes";
            "access less data in one call");
        stored.resize(len, 0);
        let base = Pointer(all.base.cast());
        let mut conversion = Self { representation, direction, base, first, datatype, native, item_size, stored };
        match (direction, representation) {
            (Direction::Read, _) => {}
            (_, Representation::Registered(registered)) => conversion.call(registered, items.count, 0)?,
            _ => conversion.datatype.pack_external32(&conversion.native, &mut conversion.stored),
        }
        Ok(conversion)
    }

    /// What the file gets or gives.
    ///
    /// # Safety
    /// The buffer must not be used after [`finish`](Self::finish), or after the conversion is dropped.
    pub(super) unsafe fn stored(&mut self) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe { Buffer::contiguous(self.stored.as_mut_ptr(), self.stored.len()) }
    }

    /// Ends an access that has moved `len` bytes of the file, and returns how many bytes of memory those are.
    pub(super) fn finish(mut self, len: usize) -> Result<usize> {
        if self.direction == Direction::Write {
            return Ok(self.native.len());
        }
        // The end of the file may cut an item short.
        let (items, rest) = (len / self.item_size, len % self.item_size);
        let Prefix { elements, native_len } = match rest {
            0 => Prefix::default(),
            _ => prefix_in_file(&self.datatype, rest, &mut self.representation.sizes())?,
        };
        let found = items * self.datatype.size() + native_len;
        match self.representation {
            Representation::Registered(registered) => self.call(registered, items, elements)?,
            _ if found == self.native.len() => self.datatype.unpack_external32(&self.native, &self.stored),
            _ => {
                let mut packed = vec![0; found.next_multiple_of(self.datatype.size())];
                // SAFETY: the buffer is used only here.
                let whole_items = unsafe { Buffer::contiguous(packed.as_mut_ptr(), packed.len()) };
                self.datatype.unpack_external32(&whole_items, &self.stored);
                self.native.unpack(0, &packed[..found]);
            }
        }
        Ok(found)
    }

    /// Has the program convert so many items, and then so many basic elements, in calls whose counts fit an int.
    fn call(&mut self, registered: &Registered, items: usize, more_elements: usize) -> Result {
        let callback = registered.conversions[self.direction as usize].expect("without one, nothing is converted");
        let per_item = self.datatype.elements_in(self.datatype.size()).expect("an item has whole elements");
        let most = if callback.form().is_large() { usize::MAX } else { c_int::MAX as usize };
        ensure!(per_item <= most, ERR_VALUE_TOO_LARGE, "an item has {per_item} elements, which an int cannot count";
            "register the representation with MPI_Register_datarep_c");

        let handle = Datatype::handle_to(&self.datatype)?;
        let (datatype, total) = (callback.form().export(Kind::Datatype, handle), items * per_item + more_elements);
        let step = most - most % per_item;
        let converted = (0..total).step_by(step).try_for_each(|position| {
            let (count, stored) =
                (step.min(total - position), &mut self.stored[position / per_item * self.item_size..]);
            let position = self.first * per_item + position;
            let [datatype, count, position] = [datatype, count as Word, position as Word].map(Passed::Value);
            let (native, stored) = (Passed::address(self.base.0), Passed::address(stored.as_mut_ptr()));
            let state = Passed::opaque(registered.state);
            // SAFETY: these are the arguments of a conversion function.
            let code = unsafe { callback.call(&mut [native, datatype, count, stored, position, state]) };
            ensure!(
                code == 0,
                ERR_CONVERSION,
                "a conversion function of \"{}\" returned {code}",
                registered.name.escape_ascii()
            );
            Ok(())
        });
        if !matches!(self.datatype.constructor(), None | Some(volley_datatype::Constructor::Fortran(_))) {
            handle.remove::<Datatype>()?;
        }
        converted
    }
}
