//! Views, and positions in them.

use volley_engine::io::{View, Whence};

use super::representation::Representation;
use super::{finish, for_engine, hints};
use crate::objects::ViewTypes;
use crate::prelude::*;

pub fn file_set_view(
    fh: &File,
    disp: Arg,
    etype: Later<&Datatype>,
    filetype: Later<&Datatype>,
    datarep: &[u8],
    info: Option<&Info>,
) -> Result {
    let (given, disp, mut types) = (disp.word(), disp.address(), None);
    let mut describe = || {
        fh.require_no_split()?;
        let (etype, filetype, representation) = (etype.get()?, filetype.get()?, Representation::named(datarep)?);
        etype.require_committed().and(filetype.require_committed())?;
        ensure!(disp >= 0 || disp == consts::DISPLACEMENT_CURRENT, ERR_ARG, "disp is negative: {given}";
            "pass the place in the file, in bytes, where the view starts");
        types = Some(ViewTypes { etype: etype.map.clone(), filetype: filetype.map.clone(), representation });
        let (etype, filetype) = (representation.in_file(&etype.map)?, representation.in_file(&filetype.map)?);
        Ok(View::new(disp.try_into().ok(), &etype, &filetype)?)
    };
    finish(fh.inner.set_view(describe().map_err(for_engine)))?;
    *fh.view.lock() = types.expect("the view was valid");
    finish(fh.inner.set_hints(&hints(info)))
}

pub fn file_get_view(fh: &File, disp: Out<u64>, etype: Out<Handle>, filetype: Out<Handle>, datarep: Text) -> Result {
    let view = fh.view.lock().clone();
    disp.set(fh.inner.displacement())?;
    datarep.set(view.representation.name())?;
    etype.set(Datatype::handle_to(&view.etype)?)?;
    filetype.set(Datatype::handle_to(&view.filetype)?)
}

pub fn file_get_type_extent(fh: &File, datatype: &Datatype, extent: Out<isize>) -> Result {
    extent.set_or_undefined(fh.representation().in_file(&datatype.map)?.extent())
}

pub fn file_get_byte_offset(fh: &File, offset: i64, disp: Out<u64>) -> Result {
    disp.set(fh.inner.byte_offset(offset)?)
}

pub fn file_get_position(fh: &File, offset: Out<u64>) -> Result {
    offset.set(fh.inner.position())
}

pub fn file_get_position_shared(fh: &File, offset: Out<u64>) -> Result {
    offset.set(finish(fh.inner.shared_position())?)
}

fn origin(whence: consts::Whence) -> Whence {
    match whence {
        consts::Whence::Set => Whence::Start,
        consts::Whence::Cur => Whence::Current,
        consts::Whence::End => Whence::End,
    }
}

pub fn file_seek(fh: &File, offset: i64, whence: consts::Whence) -> Result {
    Ok(fh.inner.seek(offset, origin(whence))?)
}

pub fn file_seek_shared(fh: &File, offset: i64, whence: consts::Whence) -> Result {
    finish(fh.inner.seek_shared(offset, origin(whence)))
}
