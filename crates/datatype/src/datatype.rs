//! A datatype's type map.

use crate::Predefined;

/// An immutable type map, cheap to clone.
#[derive(Clone, Debug)]
pub struct Datatype(Predefined);

impl From<Predefined> for Datatype {
    #[inline]
    fn from(predefined: Predefined) -> Self {
        Self::predefined(predefined)
    }
}

impl Datatype {
    pub const fn predefined(predefined: Predefined) -> Self {
        Self(predefined)
    }
    pub fn as_predefined(&self) -> Option<Predefined> {
        Some(self.0)
    }
    pub fn element(&self) -> Option<Predefined> {
        Some(self.0)
    }
    pub fn size(&self) -> usize {
        self.0.size()
    }
    pub fn lb(&self) -> isize {
        0
    }
    pub fn extent(&self) -> isize {
        self.0.extent() as isize
    }
    pub fn true_lb(&self) -> isize {
        0
    }
    pub fn true_extent(&self) -> isize {
        if self.0 == Predefined::ShortInt { 8 } else { self.0.size() as isize }
    }
    pub fn is_contiguous(&self) -> bool {
        self.0.is_contiguous()
    }
}
