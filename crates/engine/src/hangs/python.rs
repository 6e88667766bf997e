//! The line of Python that a thread is at, from the C API of the interpreter that the process happens to be.

use std::ffi::{CStr, c_char, c_int, c_void};

type Object = *mut c_void;

/// Calls a function of the interpreter's, or returns `None` from the caller if there is no such function.
macro_rules! call {
    ($name:literal($($argument:expr => $type:ty),*) -> $result:ty) => {{
        let function = std::ptr::NonNull::new(libc::dlsym(libc::RTLD_DEFAULT, $name.as_ptr()))?.as_ptr();
        std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> $result>(function)($($argument),*)
    }};
}

fn present(object: Object) -> Option<Object> {
    (!object.is_null()).then_some(object)
}

pub(super) fn is_running() -> bool {
    // SAFETY: this is the function's type, and it may be called at any time.
    let ask = || Some(unsafe { call!(c"Py_IsInitialized"() -> c_int) });
    ask().is_some_and(|answer| answer != 0)
}

/// `None` if Python has other threads: one of them might keep the interpreter's lock until this one has made progress.
pub(super) fn place() -> Option<String> {
    if !is_running() {
        return None;
    }
    // SAFETY: these are the functions' types. The first four need no lock, and read only what this thread keeps alive.
    unsafe {
        let own = present(call!(c"PyGILState_GetThisThreadState"() -> Object))?;
        let interpreter = call!(c"PyThreadState_GetInterpreter"(own => Object) -> Object);
        let is_first = call!(c"PyInterpreterState_ThreadHead"(interpreter => Object) -> Object) == own;
        if !is_first || !call!(c"PyThreadState_Next"(own => Object) -> Object).is_null() {
            return None;
        }
        let lock = call!(c"PyGILState_Ensure"() -> c_int);
        let place = without_collection(|| innermost_line());
        call!(c"PyGILState_Release"(lock => c_int) -> ());
        place
    }
}

/// Collecting garbage could run the program's code.
///
/// # Safety
/// The thread holds the interpreter's lock.
unsafe fn without_collection(action: impl FnOnce() -> Option<String>) -> Option<String> {
    // SAFETY: these are the functions' types, and the caller holds the lock.
    unsafe {
        let was_enabled = call!(c"PyGC_Disable"() -> c_int) != 0;
        let result = action();
        if was_enabled {
            call!(c"PyGC_Enable"() -> c_int);
        }
        result
    }
}

/// # Safety
/// The thread holds the interpreter's lock.
unsafe fn innermost_line() -> Option<String> {
    // SAFETY: these are the functions' types. The frame keeps its code alive, and that its file's name.
    unsafe {
        // Failures below are cleared, which must not take an exception of the program's with them.
        if !call!(c"PyErr_Occurred"() -> Object).is_null() {
            return None;
        }
        let frame = present(call!(c"PyEval_GetFrame"() -> Object))?;
        let line = call!(c"PyFrame_GetLineNumber"(frame => Object) -> c_int);
        let code = call!(c"PyFrame_GetCode"(frame => Object) -> Object);
        let name = call!(c"PyObject_GetAttrString"(code => Object, c"co_filename".as_ptr() => *const c_char) -> Object);
        let text = if name.is_null() { name.cast() } else { call!(c"PyUnicode_AsUTF8"(name => Object) -> *mut c_char) };
        let place = (!text.is_null()).then(|| format!("at {}:{line}", CStr::from_ptr(text).to_string_lossy()));
        call!(c"PyErr_Clear"() -> ());
        call!(c"Py_DecRef"(name => Object) -> ());
        call!(c"Py_DecRef"(code => Object) -> ());
        place
    }
}
