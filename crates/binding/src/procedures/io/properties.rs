//! A file's size, group, mode, hints and consistency.

use std::os::unix::ffi::OsStrExt;

use super::{finish, for_engine, hints};
use crate::prelude::*;

pub fn file_get_size(fh: &File, size: Out<u64>) -> Result {
    size.set(fh.inner.size()?)
}

pub fn file_set_size(fh: &File, size: i64) -> Result {
    finish(fh.inner.set_size(size))
}

pub fn file_preallocate(fh: &File, size: i64) -> Result {
    finish(fh.inner.preallocate(size))
}

pub fn file_get_group(fh: &File, group: Out<Handle>) -> Result {
    Group::give(&group, fh.inner.comm().group().clone(), fh.session.as_ref())
}

pub fn file_get_amode(fh: &File, amode: Out<i32>) -> Result {
    amode.set(fh.amode)
}

pub fn file_set_info(fh: &File, info: Option<&Info>) -> Result {
    finish(fh.inner.set_hints(&hints(info)))
}

pub fn file_get_info(fh: &File, info_used: Out<Handle>) -> Result {
    let info = Info::with_memory_kinds();
    let filename = fh.inner.path().as_os_str().as_bytes();
    if filename.len() < consts::MAX_INFO_VAL as usize {
        info.set("filename", filename);
    }
    fh.inner.hints().into_iter().for_each(|(key, value)| info.set(key, value));
    info_used.create(info)
}

pub fn file_set_atomicity(fh: &File, flag: bool) -> Result {
    finish(fh.inner.set_atomic(flag))
}

pub fn file_get_atomicity(fh: &File, flag: Out<bool>) -> Result {
    flag.set(fh.inner.is_atomic())
}

pub fn file_sync(fh: &File) -> Result {
    finish(fh.inner.sync(fh.require_no_split().map_err(for_engine)))
}
