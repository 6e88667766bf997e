//! Reduction operations: the program's own, and what any of them means for a datatype.

use volley_datatype::Buffer;
use volley_engine::coll::{Reduction, UserOp};

use super::are_aliased;
use crate::prelude::*;

pub fn op_create(user_fn: Callback, commute: bool, op: Out<Handle>) -> Result {
    op.create(Op::User { function: user_fn, is_commutative: commute })
}

/// Operations that are under way keep what they need of it.
pub fn op_free(op: InOut<Handle>) -> Result {
    op.free::<Op>().map(drop)
}

pub fn op_commutative(op: &Op, commute: Out<bool>) -> Result {
    commute.set(match *op {
        Op::Predefined(op) => op.is_commutative(),
        Op::User { is_commutative, .. } => is_commutative,
    })
}

pub fn reduce_local(inbuf: Buffer, inoutbuf: Buffer, datatype: Handle, op: &Op) -> Result {
    ensure!(!are_aliased(&inbuf, &inoutbuf), ERR_BUFFER, "inbuf and inoutbuf are the same memory";
        "pass separate buffers");
    Ok(reduction(op, datatype)?.accumulate(&inbuf, &inoutbuf)?)
}

#[inline(always)]
pub(super) fn reduction(op: &Op, datatype: Handle) -> Result<Reduction> {
    let map = &datatype.get::<Datatype>()?.map;
    match *op {
        // Only MPI_REPLACE and MPI_NO_OP do not commute, and they are for one-sided calls.
        Op::Predefined(op) => {
            op.is_commutative().then(|| Reduction::predefined(op, map)).flatten().ok_or_else(|| undefined(op, map))
        }
        Op::User { function, is_commutative } => {
            Ok(Reduction::user(Arc::new(UserFunction { function, is_commutative, handle: datatype, map: map.clone() })))
        }
    }
}

#[cold]
fn undefined(op: volley_datatype::Op, map: &volley_datatype::Datatype) -> Error {
    let name = op.name();
    match map.element() {
        _ if !op.is_commutative() => error!(ERR_OP, "{name} is only for one-sided accumulates"),
        Some(element) => error!(ERR_OP, "{name} is not defined on {}", element.name();
            "pass a datatype that the operation takes, or make an operation with MPI_Op_create"),
        None => error!(ERR_OP, "{name} is not defined on a datatype that mixes predefined types";
            "make an operation with MPI_Op_create"),
    }
}

/// A function of the program's, with the datatype of one call.
struct UserFunction {
    function: Callback,
    is_commutative: bool,
    handle: Handle,
    map: volley_datatype::Datatype,
}

impl UserFunction {
    /// # Safety
    /// As for [`UserOp::call`].
    unsafe fn call_with(&self, handle: Handle, left: *mut u8, right: *mut u8, count: usize) {
        /// The count and the handle are as wide as the ABI and the form say; both fit a word's low bytes.
        type Function = unsafe extern "C" fn(*mut u8, *mut u8, *mut Word, *mut Word);
        const { assert!(cfg!(target_endian = "little")) };
        let form = self.function.form();
        let most = if form.is_large() { usize::MAX } else { i32::MAX as usize };
        for first in (0..count).step_by(most) {
            let (mut len, mut datatype) = (most.min(count - first) as Word, form.export(Kind::Datatype, handle));
            let offset = first as isize * self.map.extent();
            let (left, right) = (left.wrapping_offset(offset), right.wrapping_offset(offset));
            // SAFETY: this is the type of `MPI_User_function`, and the items are among those of the caller's promise.
            unsafe { self.function.function::<Function>()(left, right, &raw mut len, &raw mut datatype) };
        }
    }
}

impl UserOp for UserFunction {
    unsafe fn call(&self, left: *mut u8, right: *mut u8, count: usize) -> volley_engine::Result<()> {
        // The program may have freed the datatype while the operation was under way. It then gets one on loan.
        let is_live =
            self.handle.find::<Datatype>().is_some_and(|now| std::ptr::eq(now.map.layout(), self.map.layout()));
        let loan = (!is_live).then(|| Handle::insert::<Datatype>(Datatype::new(self.map.clone(), true)));
        let loan = loan.transpose().map_err(|_| {
            volley_engine::Error::new(volley_engine::ErrorClass::NoMem, "all handles for datatypes are in use")
        })?;
        // SAFETY: the caller gives the same promise.
        unsafe { self.call_with(loan.unwrap_or(self.handle), left, right, count) };
        drop(loan.map(Handle::remove::<Datatype>));
        Ok(())
    }

    fn datatype(&self) -> &volley_datatype::Datatype {
        &self.map
    }

    fn is_commutative(&self) -> bool {
        self.is_commutative
    }
}
