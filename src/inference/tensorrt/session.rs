//! A plan loaded on the GPU: TensorRT's runtime, engine and execution context, with one owner.

use std::ffi::{CStr, CString, c_void};

use cudarc::driver::CudaStream;

use super::gpu::{Gpu, GpuError};
use super::library::Library;
use super::shim::{self, Shim, ShimError};
use crate::model::outputs::Port;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error(transparent)]
    Gpu(#[from] GpuError),
    #[error("TensorRT cannot load the plan: {0}")]
    Open(ShimError),
    #[error("TensorRT cannot describe the model's inputs and outputs: {0}")]
    Describe(ShimError),
    #[error("TensorRT cannot use the buffer for `{name}`: {reason}")]
    Bind { name: String, reason: ShimError },
    #[error("TensorRT cannot run the model: {0}")]
    Enqueue(ShimError),
}

/// An input or output of a plan.
pub struct Tensor {
    pub port: Port,
    pub is_input: bool,
    name: CString,
}

/// The raw pointer keeps a session on the thread that opened it, where its CUDA context is current.
pub struct Session {
    shim: &'static Shim,
    raw: *mut c_void,
    /// TensorRT's objects must not outlive the CUDA context.
    _gpu: Gpu,
}

impl Session {
    /// TensorRT trusts a plan as it would a program, so `plan` comes only from the builder or the cache.
    pub fn open(library: &Library, gpu: &Gpu, plan: &[u8]) -> Result<Self, SessionError> {
        gpu.make_current()?;
        let mut raw = std::ptr::null_mut();
        shim::checked(|| {
            // SAFETY: a `Library` means that the shim is connected. TensorRT copies what it needs of the plan.
            raw = unsafe { (library.shim.open)(plan.into()) };
            !raw.is_null()
        })
        .map_err(SessionError::Open)?;
        Ok(Self { shim: library.shim, raw, _gpu: gpu.clone() })
    }

    pub fn tensors(&self) -> Result<Vec<Tensor>, SessionError> {
        // SAFETY: `raw` is a live session.
        let count = unsafe { (self.shim.tensor_count)(self.raw) };
        (0..count).map(|index| self.tensor(index)).collect()
    }

    fn tensor(&self, index: i32) -> Result<Tensor, SessionError> {
        let mut raw = shim::Tensor::default();
        // SAFETY: `self.raw` is a live session.
        shim::checked(|| unsafe { (self.shim.tensor)(self.raw, index, &mut raw) }).map_err(SessionError::Describe)?;
        // SAFETY: on success the name is a C string that lives as long as the session.
        let name = unsafe { CStr::from_ptr(raw.name) };
        let shape = raw.shape[..raw.rank as usize].into();
        let port = Port { name: name.to_string_lossy().into(), shape, is_f32: raw.is_f32 };
        Ok(Tensor { port, is_input: raw.is_input, name: name.into() })
    }

    /// Says where on the GPU a tensor lies. Nothing is read or written there before `enqueue`.
    pub fn bind(&mut self, tensor: &Tensor, address: u64) -> Result<(), SessionError> {
        // SAFETY: `raw` is a live session, and the name is a C string.
        shim::checked(|| unsafe { (self.shim.bind)(self.raw, tensor.name.as_ptr(), address) })
            .map_err(|reason| SessionError::Bind { name: tensor.port.name.clone(), reason })
    }

    /// Puts one run of the model on a stream.
    ///
    /// # Safety
    /// Every tensor must be bound to GPU memory that holds it. That memory and the session must live
    /// until the work is done, and for as long as a graph that captured the work is launched.
    pub unsafe fn enqueue(&mut self, stream: &CudaStream) -> Result<(), SessionError> {
        // SAFETY: the caller's promise. The driver's `CUstream` and the runtime's `cudaStream_t` are one type.
        shim::checked(|| unsafe { (self.shim.enqueue)(self.raw, stream.cu_stream().cast()) })
            .map_err(SessionError::Enqueue)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: `raw` came from `open`, and is closed only here.
        unsafe { (self.shim.close)(self.raw) }
    }
}
