//! The structs of `shim.cpp`, field for field, and the way back for TensorRT's messages.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;

pub type Factory = unsafe extern "C" fn(logger: *mut c_void, version: i32) -> *mut c_void;
pub type ParserFactory = unsafe extern "C" fn(network: *mut c_void, logger: *mut c_void, version: c_int) -> *mut c_void;

#[repr(C)]
pub struct Hooks {
    pub log: unsafe extern "C" fn(severity: i32, message: *const c_char),
    pub create_builder: Factory,
    pub create_runtime: Factory,
    pub create_parser: ParserFactory,
    /// For the first two factories.
    pub version: i32,
}

#[repr(C)]
pub struct Bytes<'a> {
    data: *const u8,
    size: usize,
    borrow: PhantomData<&'a [u8]>,
}

#[repr(C)]
pub struct Sink<'a> {
    write: unsafe extern "C" fn(target: &mut Vec<u8>, bytes: Bytes),
    target: &'a mut Vec<u8>,
}

#[repr(C)]
#[derive(Default)]
pub struct Tensor {
    pub name: *const c_char,
    pub shape: [i64; 8],
    pub rank: i32,
    pub is_input: bool,
    pub is_f32: bool,
}

/// A table and not loose functions, so that all the Rust above it is compiled with or without headers.
#[repr(C)]
pub struct Shim {
    pub header_version: i32,
    pub library: *const c_char,
    pub parser_library: *const c_char,
    pub connect: unsafe extern "C" fn(hooks: Hooks),
    pub build: unsafe extern "C" fn(onnx: Bytes, timings: Bytes, plan: Sink, new_timings: Sink) -> bool,
    pub open: unsafe extern "C" fn(plan: Bytes) -> *mut c_void,
    pub close: unsafe extern "C" fn(session: *mut c_void),
    pub tensor_count: unsafe extern "C" fn(session: *const c_void) -> i32,
    pub tensor: unsafe extern "C" fn(session: *const c_void, index: i32, tensor: &mut Tensor) -> bool,
    pub bind: unsafe extern "C" fn(session: *mut c_void, name: *const c_char, address: u64) -> bool,
    pub enqueue: unsafe extern "C" fn(session: *mut c_void, stream: *mut c_void) -> bool,
}

// SAFETY: the table is constant, and its two pointers are to string literals.
unsafe impl Sync for Shim {}

/// `None` in a build that found no TensorRT headers.
pub fn linked() -> Option<&'static Shim> {
    #[cfg(tensorrt_shim)]
    {
        // SAFETY: `shim.cpp` defines it as a constant of this layout.
        unsafe extern "C" {
            safe static endocart_tensorrt_shim: Shim;
        }
        Some(&endocart_tensorrt_shim)
    }
    #[cfg(not(tensorrt_shim))]
    None
}

impl<'a> From<&'a [u8]> for Bytes<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { data: bytes.as_ptr(), size: bytes.len(), borrow: PhantomData }
    }
}

impl<'a> From<&'a mut Vec<u8>> for Sink<'a> {
    fn from(target: &'a mut Vec<u8>) -> Self {
        unsafe extern "C" fn write(target: &mut Vec<u8>, bytes: Bytes) {
            // SAFETY: the shim passes a block of TensorRT's that is not empty and outlives this call.
            target.extend_from_slice(unsafe { std::slice::from_raw_parts(bytes.data, bytes.size) });
        }
        Self { write, target }
    }
}

thread_local! {
    /// The first error of the call in progress. Later ones are mostly its consequences.
    static FIRST_ERROR: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Passes a message of TensorRT's to the log. It is called from TensorRT's own threads too.
///
/// # Safety
/// `message` must be a C string.
pub unsafe extern "C" fn log(severity: i32, message: *const c_char) {
    // SAFETY: the caller's promise.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let message = message.trim();
    // `ILogger::Severity`. TensorRT's "info" is a running commentary, so it goes one level down.
    let level = match severity {
        ..=1 => log::Level::Error,
        2 => log::Level::Warn,
        3 => log::Level::Debug,
        _ => log::Level::Trace,
    };
    log::log!(level, "TensorRT: {message}");
    if level == log::Level::Error {
        // A thread that is ending has no storage left, and no caller to tell.
        let _ = FIRST_ERROR.try_with(|first| {
            first.borrow_mut().get_or_insert_with(|| message.into());
        });
    }
}

/// Why a call into the shim failed, in TensorRT's own words.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ShimError(String);

/// Runs a call into the shim that returns whether it worked, and gives TensorRT's reason if it did not.
pub fn checked(call: impl FnOnce() -> bool) -> Result<(), ShimError> {
    FIRST_ERROR.take();
    if call() {
        return Ok(());
    }
    Err(ShimError(FIRST_ERROR.take().unwrap_or_else(|| "no reason was given".into())))
}
