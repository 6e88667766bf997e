//! Info objects.

use std::sync::Mutex;

use crate::handle::object;
use crate::prelude::*;

/// Keys and their values, in the order of their first setting.
#[derive(Default)]
pub struct Info(Mutex<Vec<(String, String)>>);

object!(Info);

impl Info {
    pub fn get(&self, key: &str) -> Option<String> {
        lock(&self.0).iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    pub fn set(&self, key: &str, value: &str) {
        let mut entries = lock(&self.0);
        match entries.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.into(),
            None => entries.push((key.into(), value.into())),
        }
    }

    pub fn entries(&self) -> Vec<(String, String)> {
        lock(&self.0).clone()
    }
}
