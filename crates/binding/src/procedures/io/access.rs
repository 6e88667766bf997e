//! The procedures that read and write, each a choice of direction, position and coordination.

use volley_engine::io::Direction::{Read, Write};

use super::transfer::Position::{At, Individual, Shared};
use super::transfer::{alone, begin, end, together};
use crate::prelude::*;

pub fn file_read_at(fh: &File, offset: i64, buf: Items, launch: Launch) -> Result {
    alone(fh, Read, At(offset), buf, launch)
}
pub use self::file_read_at as file_iread_at;

pub fn file_read(fh: &File, buf: Items, launch: Launch) -> Result {
    alone(fh, Read, Individual, buf, launch)
}
pub use self::file_read as file_iread;

pub fn file_read_shared(fh: &File, buf: Items, launch: Launch) -> Result {
    alone(fh, Read, Shared, buf, launch)
}
pub use self::file_read_shared as file_iread_shared;

pub fn file_read_at_all(fh: &File, offset: i64, buf: Later<Items>, launch: Launch) -> Result {
    together(fh, Read, At(offset), buf, launch)
}
pub use self::file_read_at_all as file_iread_at_all;

pub fn file_read_at_all_begin(fh: &File, offset: i64, buf: Later<Items>) -> Result {
    begin(fh, "read_at_all", Read, At(offset), buf)
}

pub fn file_read_at_all_end(fh: &File, status: StatusRef) -> Result {
    end(fh, "read_at_all", status)
}

pub fn file_read_all(fh: &File, buf: Later<Items>, launch: Launch) -> Result {
    together(fh, Read, Individual, buf, launch)
}
pub use self::file_read_all as file_iread_all;

pub fn file_read_all_begin(fh: &File, buf: Later<Items>) -> Result {
    begin(fh, "read_all", Read, Individual, buf)
}

pub fn file_read_all_end(fh: &File, status: StatusRef) -> Result {
    end(fh, "read_all", status)
}

pub fn file_read_ordered(fh: &File, buf: Later<Items>, launch: Launch) -> Result {
    together(fh, Read, Shared, buf, launch)
}

pub fn file_read_ordered_begin(fh: &File, buf: Later<Items>) -> Result {
    begin(fh, "read_ordered", Read, Shared, buf)
}

pub fn file_read_ordered_end(fh: &File, status: StatusRef) -> Result {
    end(fh, "read_ordered", status)
}

pub fn file_write_at(fh: &File, offset: i64, buf: Items, launch: Launch) -> Result {
    alone(fh, Write, At(offset), buf, launch)
}
pub use self::file_write_at as file_iwrite_at;

pub fn file_write(fh: &File, buf: Items, launch: Launch) -> Result {
    alone(fh, Write, Individual, buf, launch)
}
pub use self::file_write as file_iwrite;

pub fn file_write_shared(fh: &File, buf: Items, launch: Launch) -> Result {
    alone(fh, Write, Shared, buf, launch)
}
pub use self::file_write_shared as file_iwrite_shared;

pub fn file_write_at_all(fh: &File, offset: i64, buf: Later<Items>, launch: Launch) -> Result {
    together(fh, Write, At(offset), buf, launch)
}
pub use self::file_write_at_all as file_iwrite_at_all;

pub fn file_write_at_all_begin(fh: &File, offset: i64, buf: Later<Items>) -> Result {
    begin(fh, "write_at_all", Write, At(offset), buf)
}

pub fn file_write_at_all_end(fh: &File, status: StatusRef) -> Result {
    end(fh, "write_at_all", status)
}

pub fn file_write_all(fh: &File, buf: Later<Items>, launch: Launch) -> Result {
    together(fh, Write, Individual, buf, launch)
}
pub use self::file_write_all as file_iwrite_all;

pub fn file_write_all_begin(fh: &File, buf: Later<Items>) -> Result {
    begin(fh, "write_all", Write, Individual, buf)
}

pub fn file_write_all_end(fh: &File, status: StatusRef) -> Result {
    end(fh, "write_all", status)
}

pub fn file_write_ordered(fh: &File, buf: Later<Items>, launch: Launch) -> Result {
    together(fh, Write, Shared, buf, launch)
}

pub fn file_write_ordered_begin(fh: &File, buf: Later<Items>) -> Result {
    begin(fh, "write_ordered", Write, Shared, buf)
}

pub fn file_write_ordered_end(fh: &File, status: StatusRef) -> Result {
    end(fh, "write_ordered", status)
}
