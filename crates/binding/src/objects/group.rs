//! Groups.

use crate::handle::object;

pub struct Group {}

object!(Group);
