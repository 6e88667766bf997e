//! Attributes and their keys, for communicators, datatypes and windows alike.
//!
//! The program's copy and delete functions may call MPI, so no lock is held while they run.

use std::collections::BTreeMap;
use std::sync::{Mutex, Weak};

use crate::handle::{HandleKind, object};
use crate::prelude::*;

/// An attribute's value. C sees one that is an integer through its address.
#[derive(Clone)]
pub enum AttributeValue {
    Address(Pointer),
    Int(Arc<c_int>),
    Aint(Arc<isize>),
}

/// How a program passes attributes.
#[derive(Clone, Copy)]
pub enum Passing {
    Address,
    /// As a default `INTEGER`, in the Fortran procedures of MPI-1.
    Int,
    Aint,
}

impl Passing {
    pub fn of(form: Form) -> Self {
        if form.abi().is_fortran() { Self::Aint } else { Self::Address }
    }

    pub fn in_mpi_1(form: Form) -> Self {
        if form.abi().is_fortran() { Self::Int } else { Self::Address }
    }

    pub fn value(self, passed: Pointer) -> AttributeValue {
        match self {
            Self::Address => AttributeValue::Address(passed),
            Self::Int => AttributeValue::Int(Arc::new(passed.0.addr() as c_int)),
            Self::Aint => AttributeValue::Aint(Arc::new(passed.0.addr().cast_signed())),
        }
    }
}

impl AttributeValue {
    /// Fortran gets an integer itself.
    pub fn seen_from(&self, form: Form) -> Pointer {
        let integer = |value: isize| Pointer(std::ptr::without_provenance_mut(value.cast_unsigned()));
        match self {
            Self::Address(address) => *address,
            Self::Int(value) if form.abi().is_fortran() => integer(**value as isize),
            Self::Aint(value) if form.abi().is_fortran() => integer(**value),
            Self::Int(value) => Pointer(Arc::as_ptr(value).cast_mut().cast()),
            Self::Aint(value) => Pointer(Arc::as_ptr(value).cast_mut().cast()),
        }
    }
}

/// An object that has attributes.
pub trait Attributed: Object {
    /// The kind of parameter that holds its handle.
    const PARAMETER: Kind;

    fn attributes(&self) -> &Attributes;

    /// The value of a predefined attribute, or `None` if this kind of object has no such key.
    fn predefined_attribute(&self, key: i32, form: Form) -> Option<Pointer> {
        self.attributes().find(key, form)
    }
}

/// A key lives until the program has freed it and no attribute has it.
pub struct Key {
    handle: Handle,
    made_for: Kind,
    copy: Option<Callback>,
    delete: Option<Callback>,
    extra_state: Pointer,
    /// How the copy function gives its result.
    passing: Passing,
}

/// What a key's number names.
struct Keyval {
    key: Weak<Key>,
    held_by_program: Mutex<Option<Arc<Key>>>,
}

object!(Keyval);

impl Drop for Key {
    fn drop(&mut self) {
        _ = self.handle.remove::<Keyval>();
    }
}

impl Key {
    /// Makes a key, and returns its number.
    pub fn create(
        made_for: Kind,
        copy: Option<Callback>,
        delete: Option<Callback>,
        extra_state: Pointer,
        passing: Passing,
    ) -> Result<i32> {
        let handle = Handle::insert_with(|handle| {
            let key = Arc::new(Key { handle, made_for, copy, delete, extra_state, passing });
            Arc::new(Keyval { key: Arc::downgrade(&key), held_by_program: Mutex::new(Some(key)) })
        })?;
        Ok(handle.bits() as i32)
    }

    pub fn free(number: i32, kind: Kind) -> Result {
        let key = Key::find(number, kind)?;
        let held = lock(&key.handle.get::<Keyval>()?.held_by_program).take();
        ensure!(held.is_some(), ERR_KEYVAL, "the key has been freed before"; "free each key once");
        Ok(())
    }

    fn find(number: i32, kind: Kind) -> Result<Arc<Key>> {
        ensure!(number != consts::KEYVAL_INVALID, ERR_KEYVAL, "the key is MPI_KEYVAL_INVALID";
            "check that it was created, and has not been freed since");
        ensure!(
            !is_predefined(number),
            ERR_KEYVAL,
            "the key is a predefined one, which can only be read, and only from its own kind of object"
        );
        let handle = Handle::from_bits(number as u32);
        let key = handle.find::<Keyval>().and_then(|keyval| keyval.key.upgrade());
        let key = key.ok_or_else(|| handle.invalid(HandleKind::Keyval, "the key"))?;
        let constructor = |kind| match kind {
            Kind::Datatype => "MPI_Type_create_keyval".to_owned(),
            _ => format!("MPI_{kind:?}_create_keyval"),
        };
        ensure!(key.made_for == kind, ERR_KEYVAL, "the key comes from {}", constructor(key.made_for);
            "use one from {}", constructor(kind));
        Ok(key)
    }

    fn number(&self) -> i32 {
        self.handle.bits() as i32
    }

    /// The object, the key, the value and the extra state, as a callback takes them.
    fn arguments(&self, callback: Callback, owner: Handle, value: &AttributeValue) -> [Passed; 4] {
        let form = callback.form();
        let (object, key) = (form.export(self.made_for, owner), form.export(Kind::Keyval, self.number()));
        [
            Passed::Value(object),
            Passed::Value(key),
            Passed::opaque(value.seen_from(form)),
            Passed::opaque(self.extra_state),
        ]
    }

    /// The value for a duplicate of `owner`, if it gets one.
    fn copy(&self, owner: Handle, value: AttributeValue) -> Result<Option<AttributeValue>> {
        let Some(callback) = self.copy.filter(|callback| !callback.is_dup()) else {
            return Ok(self.copy.map(|_| value));
        };
        let [object, key, original, state] = self.arguments(callback, owner, &value);
        let (mut copy, mut flag) = (Pointer(std::ptr::null_mut()), 0);
        let (to_copy, to_flag) = (Passed::address(&raw mut copy), Passed::address::<c_int>(&raw mut flag));
        // SAFETY: the copy functions of all three kinds of object take these.
        let code = unsafe { callback.call(&mut [object, key, state, original, to_copy, to_flag]) };
        callback.check(code, "an attribute's copy function")?;
        Ok((flag != 0).then(|| self.passing.value(copy)))
    }

    fn delete(&self, owner: Handle, value: &AttributeValue) -> Result {
        let Some(callback) = self.delete else { return Ok(()) };
        // SAFETY: the delete functions of all three kinds of object take these.
        let code = unsafe { callback.call(&mut self.arguments(callback, owner, value)) };
        callback.check(code, "an attribute's delete function")
    }
}

fn is_predefined(key: i32) -> bool {
    matches!(key, consts::TAG_UB..=consts::UNIVERSE_SIZE | consts::WIN_BASE..=consts::WIN_MODEL)
}

#[derive(Clone)]
struct Attribute {
    /// A predefined attribute has none.
    key: Option<Arc<Key>>,
    value: AttributeValue,
    /// Counts the settings on the object.
    serial: u64,
    /// While its delete function runs it can still be read, but that function is not called again.
    is_dying: bool,
}

#[derive(Default)]
struct Store {
    by_key: BTreeMap<i32, Attribute>,
    settings: u64,
}

/// The attributes of one object. A caller that passes `owner` keeps that object alive by an `Arc`.
#[derive(Default)]
pub struct Attributes(Mutex<Store>);

impl Attributes {
    /// Sets a predefined attribute, such as `MPI_WIN_BASE`.
    pub fn preset(&self, key: i32, value: AttributeValue) {
        self.insert(key, None, value);
    }

    fn insert(&self, number: i32, key: Option<Arc<Key>>, value: AttributeValue) {
        let mut store = lock(&self.0);
        store.settings += 1;
        let serial = store.settings;
        store.by_key.insert(number, Attribute { key, value, serial, is_dying: false });
    }

    fn find(&self, key: i32, form: Form) -> Option<Pointer> {
        Some(lock(&self.0).by_key.get(&key)?.value.seen_from(form))
    }

    pub fn get<T: Attributed>(object: &T, key: i32, form: Form) -> Result<Option<Pointer>> {
        if is_predefined(key)
            && let Some(value) = object.predefined_attribute(key, form)
        {
            return Ok(Some(value));
        }
        Key::find(key, T::PARAMETER)?;
        Ok(object.attributes().find(key, form))
    }

    pub fn set<T: Attributed>(object: &T, owner: Handle, key: i32, value: AttributeValue) -> Result {
        let key = Key::find(key, T::PARAMETER)?;
        object.attributes().remove(owner, &key)?;
        object.attributes().insert(key.number(), Some(key), value);
        Ok(())
    }

    pub fn delete<T: Attributed>(object: &T, owner: Handle, key: i32) -> Result {
        object.attributes().remove(owner, &*Key::find(key, T::PARAMETER)?)
    }

    /// If its delete function fails, the attribute stays.
    fn remove(&self, owner: Handle, key: &Key) -> Result {
        let (serial, value) = match lock(&self.0).by_key.get_mut(&key.number()) {
            Some(attribute) if !attribute.is_dying => {
                attribute.is_dying = true;
                (attribute.serial, attribute.value.clone())
            }
            _ => return Ok(()),
        };
        let result = key.delete(owner, &value);
        let by_key = &mut lock(&self.0).by_key;
        if let Some(attribute) = by_key.get_mut(&key.number()).filter(|attribute| attribute.serial == serial) {
            attribute.is_dying = false;
            if result.is_ok() {
                by_key.remove(&key.number());
            }
        }
        result
    }

    /// The program's keys that are set, oldest first.
    fn keys(&self) -> Vec<Arc<Key>> {
        let store = lock(&self.0);
        let mut attributes: Vec<_> = store.by_key.values().filter(|attribute| !attribute.is_dying).collect();
        attributes.sort_unstable_by_key(|attribute| attribute.serial);
        attributes.into_iter().filter_map(|attribute| attribute.key.clone()).collect()
    }

    /// Deletes the program's attributes, the last that was set first, and any that their delete functions set.
    pub fn clear<T: Attributed>(owner: Handle) -> Result {
        if lock(&owner.get::<T>()?.attributes().0).by_key.is_empty() {
            return Ok(());
        }
        let object = owner.share::<T>()?;
        loop {
            let keys = object.attributes().keys();
            if keys.is_empty() {
                return Ok(());
            }
            keys.into_iter().rev().try_for_each(|key| object.attributes().remove(owner, &key))?;
        }
    }

    /// Gives `duplicate` what the copy functions make of the attributes of `original`. If one fails, frees it.
    pub fn copy<T: Attributed>(original: Handle, duplicate: &Out<Handle>) -> Result {
        let (from, to) = (original.share::<T>()?, duplicate.read::<Arc<T>>()?);
        let copy = |key: Arc<Key>| {
            let value = lock(&from.attributes().0).by_key.get(&key.number()).map(|found| found.value.clone());
            if let Some(value) = value.map(|value| key.copy(original, value)).transpose()?.flatten() {
                to.attributes().insert(key.number(), Some(key), value);
            }
            Ok(())
        };
        let result = from.attributes().keys().into_iter().try_for_each(copy);
        if result.is_err() {
            // The copy function's error is the one to report.
            _ = Self::clear::<T>(duplicate.get()?);
            duplicate.free::<T>()?;
        }
        result
    }
}

impl Out<Handle> {
    /// Like [`Self::free`], after deleting the object's attributes. If that fails, the object stays.
    pub fn free_with_attributes<T: Attributed>(&self) -> Result<Arc<T>> {
        self.read::<&T>()?;
        let handle = self.get()?;
        if !handle.is_predefined() {
            Attributes::clear::<T>(handle)?;
        }
        // A delete function may have changed the caller's variable.
        let object = handle.remove()?;
        self.set(T::NULL)?;
        Ok(object)
    }
}
