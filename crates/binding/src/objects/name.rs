//! The name of a communicator, datatype or window.

use std::sync::Mutex;

use crate::{consts, lock};

#[derive(Default)]
pub struct Name(Mutex<Vec<u8>>);

impl Name {
    pub fn new(name: &str) -> Self {
        Self(Mutex::new(name.into()))
    }

    pub fn get(&self) -> Vec<u8> {
        lock(&self.0).clone()
    }

    /// The standard has a long name cut, and trailing blanks dropped.
    pub fn set(&self, name: &[u8]) {
        *lock(&self.0) = name[..name.len().min(consts::MAX_OBJECT_NAME as usize - 1)].trim_ascii_end().to_vec();
    }
}
