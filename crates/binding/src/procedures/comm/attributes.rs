//! Attributes and keys of communicators, datatypes and windows.

use crate::prelude::*;

fn set<T: Attributed>(owner: Handle, key: i32, value: AttributeValue) -> Result {
    Attributes::set(&*owner.share::<T>()?, owner, key, value)
}

fn get<T: Attributed>(form: Form, object: &T, key: i32, value: Out<Pointer>, flag: Out<bool>) -> Result {
    let found = Attributes::get(object, key, form)?;
    flag.set(found.is_some())?;
    found.map_or(Ok(()), |found| value.set(found))
}

fn delete<T: Attributed>(owner: Handle, key: i32) -> Result {
    Attributes::delete(&*owner.share::<T>()?, owner, key)
}

fn free_key(kind: Kind, key: InOut<i32>) -> Result {
    Key::free(key.get()?, kind)?;
    key.set(consts::KEYVAL_INVALID)
}

pub fn comm_create_keyval(
    form: Form,
    comm_copy_attr_fn: Option<Callback>,
    comm_delete_attr_fn: Option<Callback>,
    comm_keyval: Out<i32>,
    extra_state: Pointer,
) -> Result {
    comm_keyval.set(Key::create(Kind::Comm, comm_copy_attr_fn, comm_delete_attr_fn, extra_state, Passing::of(form))?)
}

pub fn comm_free_keyval(comm_keyval: InOut<i32>) -> Result {
    free_key(Kind::Comm, comm_keyval)
}

pub fn comm_set_attr(form: Form, comm: Handle, comm_keyval: i32, attribute_val: Pointer) -> Result {
    set::<Comm>(comm, comm_keyval, Passing::of(form).value(attribute_val))
}

pub fn comm_get_attr(
    form: Form,
    comm: &Comm,
    comm_keyval: i32,
    attribute_val: Out<Pointer>,
    flag: Out<bool>,
) -> Result {
    get(form, comm, comm_keyval, attribute_val, flag)
}

pub fn comm_delete_attr(comm: Handle, comm_keyval: i32) -> Result {
    delete::<Comm>(comm, comm_keyval)
}

pub fn type_create_keyval(
    form: Form,
    type_copy_attr_fn: Option<Callback>,
    type_delete_attr_fn: Option<Callback>,
    type_keyval: Out<i32>,
    extra_state: Pointer,
) -> Result {
    type_keyval.set(Key::create(
        Kind::Datatype,
        type_copy_attr_fn,
        type_delete_attr_fn,
        extra_state,
        Passing::of(form),
    )?)
}

pub fn type_free_keyval(type_keyval: InOut<i32>) -> Result {
    free_key(Kind::Datatype, type_keyval)
}

pub fn type_set_attr(form: Form, datatype: Handle, type_keyval: i32, attribute_val: Pointer) -> Result {
    set::<Datatype>(datatype, type_keyval, Passing::of(form).value(attribute_val))
}

pub fn type_get_attr(
    form: Form,
    datatype: &Datatype,
    type_keyval: i32,
    attribute_val: Out<Pointer>,
    flag: Out<bool>,
) -> Result {
    get(form, datatype, type_keyval, attribute_val, flag)
}

pub fn type_delete_attr(datatype: Handle, type_keyval: i32) -> Result {
    delete::<Datatype>(datatype, type_keyval)
}

pub fn win_create_keyval(
    form: Form,
    win_copy_attr_fn: Option<Callback>,
    win_delete_attr_fn: Option<Callback>,
    win_keyval: Out<i32>,
    extra_state: Pointer,
) -> Result {
    win_keyval.set(Key::create(Kind::Win, win_copy_attr_fn, win_delete_attr_fn, extra_state, Passing::of(form))?)
}

pub fn win_free_keyval(win_keyval: InOut<i32>) -> Result {
    free_key(Kind::Win, win_keyval)
}

pub fn win_set_attr(form: Form, win: Handle, win_keyval: i32, attribute_val: Pointer) -> Result {
    set::<Win>(win, win_keyval, Passing::of(form).value(attribute_val))
}

pub fn win_get_attr(form: Form, win: &Win, win_keyval: i32, attribute_val: Out<Pointer>, flag: Out<bool>) -> Result {
    get(form, win, win_keyval, attribute_val, flag)
}

pub fn win_delete_attr(win: Handle, win_keyval: i32) -> Result {
    delete::<Win>(win, win_keyval)
}

pub fn keyval_create(
    form: Form,
    copy_fn: Option<Callback>,
    delete_fn: Option<Callback>,
    keyval: Out<i32>,
    extra_state: Pointer,
) -> Result {
    keyval.set(Key::create(Kind::Comm, copy_fn, delete_fn, extra_state, Passing::in_mpi_1(form))?)
}

pub fn keyval_free(keyval: InOut<i32>) -> Result {
    free_key(Kind::Comm, keyval)
}

pub fn attr_put(form: Form, comm: Handle, keyval: i32, attribute_val: Pointer) -> Result {
    set::<Comm>(comm, keyval, Passing::in_mpi_1(form).value(attribute_val))
}

pub fn attr_get(form: Form, comm: &Comm, keyval: i32, attribute_val: Out<Pointer>, flag: Out<bool>) -> Result {
    get(form, comm, keyval, attribute_val, flag)
}

pub fn attr_delete(comm: Handle, keyval: i32) -> Result {
    delete::<Comm>(comm, keyval)
}
