//! A type's signature: the basic elements in its packed data, in order.

use super::{Datatype, Kind};
use crate::Predefined;

/// A length of packed data, in bytes and in basic elements.
type Amount = [usize; 2];
const BYTES: usize = 0;
const ELEMENTS: usize = 1;

impl Datatype {
    /// The number of basic elements in the first `bytes` of any number of items, unless that cuts through one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        self.convert(bytes, BYTES)
    }

    /// The packed size of the first `elements` basic elements of any number of items, if there can be so many.
    pub fn size_of_elements(&self, elements: usize) -> Option<usize> {
        self.convert(elements, ELEMENTS)
    }

    fn amount(&self) -> Amount {
        [self.size(), self.summary().elements]
    }

    /// Measures a prefix of the packed data, of `length` in the unit `from`, in the other unit.
    fn convert(&self, length: usize, from: usize) -> Option<usize> {
        if length == 0 {
            return Some(0);
        }
        let (to, item) = (1 - from, self.amount());
        let whole = length.checked_div(item[from])?.checked_mul(item[to])?;
        let mut left = length % item[from];
        let partial = match &self.0 {
            _ if left == 0 => 0,
            Kind::Predefined(predefined) => {
                let value = Self::from(predefined.pair()?.0).amount();
                (left == value[from]).then_some(value[to])?
            }
            Kind::Derived(derived) => derived.parts().try_fold(0, |sum, part| {
                let taken = left.min(part.repeats * part.length * part.datatype.amount()[from]);
                left -= taken;
                Some(sum + part.datatype.convert(taken, from)?)
            })?,
        };
        whole.checked_add(partial)
    }

    /// Calls `visit(element, count)` for each stretch of equal basic elements in `items` items.
    pub fn for_each_stretch(&self, items: usize, visit: &mut dyn FnMut(Predefined, usize)) {
        match (self.element(), &self.0) {
            _ if self.size() == 0 => {}
            (Some(element), _) => {
                let count = items * (self.size() / element.size());
                match element.pair() {
                    None => visit(element, count),
                    Some((value, index)) => (0..count).flat_map(|_| [value, index]).for_each(|half| visit(half, 1)),
                }
            }
            (None, Kind::Derived(derived)) => {
                for part in (0..items).flat_map(|_| derived.parts()) {
                    part.datatype.for_each_stretch(part.repeats * part.length, visit);
                }
            }
            (None, Kind::Predefined(_)) => unreachable!("a predefined type is its own element"),
        }
    }
}
