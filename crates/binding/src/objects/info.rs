//! Info objects.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;

use crate::handle::object;
use crate::prelude::*;

/// Keys and values are bytes, since they may be paths.
type Entry = (Vec<u8>, Vec<u8>);

/// Keys and their values, in the order of their first setting.
#[derive(Default)]
pub struct Info(Mutex<Vec<Entry>>);

object!(Info {
    fn predefined(handle: Handle) -> Option<Self> {
        (handle == consts::INFO_ENV).then(|| Self::of_environment(None))
    }
});

impl Info {
    /// An object that says which kinds of memory MPI calls take, as the hints of every kind of object must.
    pub fn with_memory_kinds() -> Self {
        let info = Self::default();
        // A program that asks for a kind looks for it here in the same spelling.
        let cuda = if runtime::supports_cuda() { ",cuda,cuda:device,cuda:managed,cuda:host" } else { "" };
        info.set("mpi_memory_alloc_kinds", format!("mpi,system{cuda}"));
        info
    }

    /// How the program was started. That needs no contact with the launcher, so it is the same before `MPI_Init`.
    pub fn of_environment(command: Option<Vec<Vec<u8>>>) -> Self {
        let command = command.unwrap_or_else(|| std::env::args_os().map(OsString::into_vec).collect());
        let (program, arguments) = command.split_first().unzip();
        let entries = [
            ("command", program.cloned()),
            ("argv", arguments.filter(|arguments| !arguments.is_empty()).map(|arguments| arguments.join(&b' '))),
            ("maxprocs", Some(std::env::var_os("PMI_SIZE").map_or(b"1".into(), OsString::into_vec))),
            ("mpi_initial_errhandler", Some("mpi_errors_are_fatal".into())),
            ("host", Some(runtime::host().into())),
            ("arch", Some(std::env::consts::ARCH.into())),
            ("wdir", std::env::current_dir().ok().map(|folder| folder.into_os_string().into_vec())),
        ];
        let info = Self::with_memory_kinds();
        for (key, value) in entries {
            if let Some(mut value) = value {
                value.truncate(consts::MAX_INFO_VAL as usize - 1);
                info.set(key, value);
            }
        }
        info
    }

    pub fn get_bytes(&self, key: &[u8]) -> Option<Vec<u8>> {
        lock(&self.0).iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    /// The value of a hint, without the blanks around it.
    pub fn get(&self, key: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.get_bytes(key.as_bytes())?.trim_ascii()).into_owned())
    }

    /// The value of a hint that is `true` or `false`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.to_ascii_lowercase().parse().ok()
    }

    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (key, value, mut entries) = (key.as_ref(), value.as_ref(), lock(&self.0));
        match entries.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.into(),
            None => entries.push((key.into(), value.into())),
        }
    }

    /// Returns whether the key was there.
    pub fn delete(&self, key: &[u8]) -> bool {
        lock(&self.0).extract_if(.., |(known, _)| known == key).count() > 0
    }

    pub fn key_count(&self) -> usize {
        lock(&self.0).len()
    }

    pub fn key_at(&self, index: usize) -> Option<Vec<u8>> {
        Some(lock(&self.0).get(index)?.0.clone())
    }

    /// Every key and value, as text.
    pub fn entries(&self) -> Vec<(String, String)> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        lock(&self.0).iter().map(|(key, value)| (text(key), text(value))).collect()
    }
}

impl Clone for Info {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}
