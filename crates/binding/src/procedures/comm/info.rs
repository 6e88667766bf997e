//! Info objects, which work whether or not MPI is running.

use std::ffi::c_char;

use crate::prelude::*;

pub fn info_create(info: Out<Handle>) -> Result {
    info.create(Info::default())
}

pub fn info_create_env(argc: usize, argv: Pointer, info: Out<Handle>) -> Result {
    let argv = argv.0.cast::<*const c_char>();
    let command = (argc > 0 && !argv.is_null()).then(|| {
        // SAFETY: these are the arguments of `main`: `argc` pointers, each null or to a string.
        let words = unsafe { std::slice::from_raw_parts(argv, argc) }.iter().take_while(|word| !word.is_null());
        // SAFETY: as above.
        words.map(|&word| unsafe { CStr::from_ptr(word) }.to_bytes().to_vec()).collect()
    });
    info.create(Info::of_environment(command))
}

pub fn info_dup(info: &Info, newinfo: Out<Handle>) -> Result {
    newinfo.create(info.clone())
}

pub fn info_free(info: InOut<Handle>) -> Result {
    info.free::<Info>().map(drop)
}

fn checked(form: Form, key: &[u8]) -> Result<&[u8]> {
    let limit = form.abi().limit(Limit::InfoKey);
    ensure!((1..limit).contains(&key.len()), ERR_INFO_KEY, "the key has {} characters", key.len();
        "give it from 1 to {}", limit - 1);
    Ok(key)
}

pub fn info_set(form: Form, info: &Info, key: &[u8], value: &[u8]) -> Result {
    let limit = form.abi().limit(Limit::InfoVal);
    ensure!(value.len() <= limit, ERR_INFO_VALUE, "the value has {} characters", value.len();
        "keep it within MPI_MAX_INFO_VAL, which is {limit}");
    info.set(checked(form, key)?, value);
    Ok(())
}

pub fn info_delete(form: Form, info: &Info, key: &[u8]) -> Result {
    ensure!(info.delete(checked(form, key)?), ERR_INFO_NOKEY, "the info object has no key \"{}\"", key.escape_ascii());
    Ok(())
}

/// Tells the caller whether the key is set, and hands its value to `give` if it is.
fn look_up(form: Form, info: &Info, key: &[u8], flag: Out<bool>, give: impl FnOnce(Vec<u8>) -> Result) -> Result {
    let value = info.get_bytes(checked(form, key)?);
    flag.set(value.is_some())?;
    value.map_or(Ok(()), give)
}

pub fn info_get_string(
    form: Form,
    info: &Info,
    key: &[u8],
    buflen: InOut<usize>,
    value: Text,
    flag: Out<bool>,
) -> Result {
    look_up(form, info, key, flag, |found| value.set_sized(&buflen, found))
}

pub fn info_get(form: Form, info: &Info, key: &[u8], valuelen: usize, value: Text, flag: Out<bool>) -> Result {
    look_up(form, info, key, flag, |found| value.set_within(valuelen + 1, found).map(drop))
}

pub fn info_get_valuelen(form: Form, info: &Info, key: &[u8], valuelen: Out<usize>, flag: Out<bool>) -> Result {
    look_up(form, info, key, flag, |found| valuelen.set(found.len()))
}

pub fn info_get_nkeys(info: &Info, nkeys: Out<usize>) -> Result {
    nkeys.set(info.key_count())
}

pub fn info_get_nthkey(info: &Info, n: usize, key: Text) -> Result {
    let found = info.key_at(n).ok_or_else(
        || error!(ERR_ARG, "n is {n}, but the info object has {} keys", info.key_count(); "number the keys from 0"),
    )?;
    key.set(found).map(drop)
}
