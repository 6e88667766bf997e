//! What a datatype becomes in a file whose basic elements have other sizes than in memory.

use std::collections::HashMap;

use volley_datatype::{Constructor, Datatype, Predefined, TypeError};

/// The type that describes `datatype` in the file, given the size there of each basic element.
///
/// As the standard says, distances in extents scale with the elements, and distances in bytes stay.
pub fn type_in_file<E: From<TypeError>>(
    datatype: &Datatype,
    size_of: &mut dyn FnMut(Predefined) -> Result<usize, E>,
) -> Result<Datatype, E> {
    Translation { size_of, done: HashMap::new() }.translate(datatype)
}

struct Translation<'a, E> {
    size_of: &'a mut dyn FnMut(Predefined) -> Result<usize, E>,
    /// By the address of the layout, so that a part that is used many times is translated once.
    done: HashMap<*const volley_datatype::Layout, Datatype>,
}

impl<E: From<TypeError>> Translation<'_, E> {
    fn translate(&mut self, datatype: &Datatype) -> Result<Datatype, E> {
        let key = std::ptr::from_ref(datatype.layout());
        if let Some(translated) = self.done.get(&key) {
            return Ok(translated.clone());
        }
        let mut constructor = datatype.constructor().cloned();
        match &mut constructor {
            None | Some(Constructor::Fortran(_)) => {
                let element = datatype.element().expect("a named type is its own element");
                let size = match element.pair() {
                    Some((value, index)) => (self.size_of)(value)?.saturating_add((self.size_of)(index)?),
                    None => (self.size_of)(element)?,
                };
                constructor = Some(Constructor::Contiguous { count: size as i64, old: Predefined::Byte.into() });
            }
            Some(Constructor::Struct { types, .. }) => {
                for part in types {
                    *part = self.translate(part)?;
                }
            }
            Some(
                Constructor::Dup { old }
                | Constructor::Contiguous { old, .. }
                | Constructor::Vector { old, .. }
                | Constructor::Indexed { old, .. }
                | Constructor::Subarray { old, .. }
                | Constructor::Darray { old, .. }
                | Constructor::Resized { old, .. },
            ) => *old = self.translate(old)?,
        }
        let translated = Datatype::new(constructor.expect("every case has a constructor"))?;
        self.done.insert(key, translated.clone());
        Ok(translated)
    }
}

/// Some whole basic elements at the start of a datatype's items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Prefix {
    pub elements: usize,
    /// Their packed size in memory.
    pub native_len: usize,
}

/// The elements of one item that its first `len` bytes in the file hold whole.
pub fn prefix_in_file<E>(
    datatype: &Datatype,
    mut len: usize,
    size_of: &mut dyn FnMut(Predefined) -> Result<usize, E>,
) -> Result<Prefix, E> {
    let mut prefix = Ok(Prefix::default());
    datatype.for_each_stretch(1, &mut |element, count| {
        let (Ok(Prefix { elements, native_len }), 1..) = (&prefix, len) else { return };
        prefix = size_of(element).map(|size| {
            let whole = count.min(len / size);
            len = if whole < count { 0 } else { len - whole * size };
            Prefix { elements: elements + whole, native_len: native_len + whole * element.size() }
        });
    });
    prefix
}
