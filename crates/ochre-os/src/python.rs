//! Asks the interpreter of a Python process which line it is running. Nothing is linked or loaded for that.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

type Object = *mut c_void;

/// Declares the functions of Python's C interface that are used, all of which 3.9 and later have.
macro_rules! interface {
    ($($field:ident = $symbol:literal: fn($($param:ty),*) $(-> $result:ty)?,)*) => {
        struct Interface {
            $($field: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Interface {
            fn find() -> Option<Interface> {
                Some(Interface {
                    // SAFETY: the name is a C string, and Python's function of that name has this type.
                    $($field: unsafe {
                        let address = libc::dlsym(libc::RTLD_DEFAULT, $symbol.as_ptr());
                        std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($param),*) $(-> $result)?>>(address)?
                    },)*
                })
            }
        }
    };
}

interface! {
    is_initialized = c"Py_IsInitialized": fn() -> c_int,
    thread_state = c"PyGILState_GetThisThreadState": fn() -> Object,
    lock = c"PyGILState_Ensure": fn() -> c_int,
    unlock = c"PyGILState_Release": fn(c_int),
    current_frame = c"PyThreadState_GetFrame": fn(Object) -> Object,
    calling_frame = c"PyFrame_GetBack": fn(Object) -> Object,
    code = c"PyFrame_GetCode": fn(Object) -> Object,
    line = c"PyFrame_GetLineNumber": fn(Object) -> c_int,
    attribute = c"PyObject_GetAttrString": fn(Object, *const c_char) -> Object,
    text = c"PyUnicode_EncodeFSDefault": fn(Object) -> Object,
    bytes = c"PyBytes_AsString": fn(Object) -> *const c_char,
    release = c"Py_DecRef": fn(Object),
}

/// The file and line of the innermost frame that is the user's, if Python code has called on this thread.
///
/// This takes the interpreter's lock, so the caller may hold none of its own.
pub fn python_line() -> Option<(String, u32)> {
    static INTERFACE: OnceLock<Option<Interface>> = OnceLock::new();
    let python = INTERFACE.get_or_init(Interface::find).as_ref()?;
    // SAFETY: the first two need no lock. The others have it, and are given objects that the ones before have made.
    unsafe {
        let thread = ((python.is_initialized)() != 0).then(|| (python.thread_state)()).filter(|it| !it.is_null())?;
        let (state, mut frame, mut found) = ((python.lock)(), (python.current_frame)(thread), None);
        while !frame.is_null() {
            let file = python.file_of(frame);
            let is_users = !is_library(&file);
            if is_users || found.is_none() {
                found = Some((file, (python.line)(frame).max(0) as u32));
            }
            let caller = if is_users { std::ptr::null_mut() } else { (python.calling_frame)(frame) };
            (python.release)(std::mem::replace(&mut frame, caller));
        }
        (python.unlock)(state);
        found
    }
}

/// Installed packages, and the code that they generate, which has a description in angle brackets for a name.
fn is_library(file: &str) -> bool {
    file.contains("-packages/") || file.starts_with('<') && file.contains(' ')
}

impl Interface {
    /// # Safety
    ///
    /// The thread has the interpreter's lock, and `frame` is a frame.
    unsafe fn file_of(&self, frame: Object) -> String {
        // SAFETY: the caller's promise. Each object is used only if it is there, and releasing null does nothing.
        unsafe {
            let code = (self.code)(frame);
            let name = (self.attribute)(code, c"co_filename".as_ptr());
            let encoded = if name.is_null() { name } else { (self.text)(name) };
            let file =
                (!encoded.is_null()).then(|| CStr::from_ptr((self.bytes)(encoded)).to_string_lossy().into_owned());
            [encoded, name, code].into_iter().for_each(|object| (self.release)(object));
            file.unwrap_or_default()
        }
    }
}
