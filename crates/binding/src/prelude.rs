//! What a module of procedures needs: `use crate::prelude::*`.

#![allow(unused_imports, reason = "it offers every argument type, whether or not a procedure asks for it today")]

pub(crate) use std::ffi::{CStr, c_int, c_void};
pub(crate) use std::sync::Arc;

pub(crate) use crate::abi::{Form, Limit, Status, Word};
pub(crate) use crate::args::{
    Address, Arg, Array, Callback, Dest, InOut, Items, Kind, Later, Launch, Out, Passed, Pointer, RecvTag, Root,
    Source, StatusRef, Statuses, Tag, Text,
};
pub(crate) use crate::error::{Error, Result, ensure, error};
pub(crate) use crate::handle::{Handle, Object};
pub(crate) use crate::objects::*;
pub(crate) use crate::{consts, lock, runtime};
