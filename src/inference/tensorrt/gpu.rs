//! Finds the GPU. The CUDA driver is loaded at run time, so building needs no toolkit.

use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError, sys};

#[derive(Debug, thiserror::Error)]
pub enum GpuError {
    #[error("there is no NVIDIA driver (libcuda.so) on this machine")]
    NoDriver,
    #[error("CUDA cannot open a GPU: {0}; on a Jetson, this user must be in the `video` and `render` groups")]
    Open(DriverError),
    #[error("CUDA cannot {action}: {cause}")]
    Call { action: &'static str, cause: DriverError },
}

/// For `map_err`: names what a CUDA call was meant to do.
pub(super) fn cannot(action: &'static str) -> impl Fn(DriverError) -> GpuError {
    move |cause| GpuError::Call { action, cause }
}

/// The first GPU's primary context, which is the one that TensorRT's CUDA runtime uses too.
#[derive(Clone)]
pub struct Gpu {
    pub(super) context: Arc<CudaContext>,
}

impl Gpu {
    pub fn open() -> Result<Self, GpuError> {
        // SAFETY: this only loads the driver. Without one, any other call into cudarc would panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(GpuError::NoDriver);
        }
        let context = CudaContext::new(0).map_err(GpuError::Open)?;
        // SAFETY: the events order a buffer's use across streams, and each of ours stays on one stream.
        unsafe { context.disable_event_tracking() };
        Ok(Self { context })
    }

    /// What a plan depends on. Every Orin module is named "Orin", so its size is part of the description.
    pub fn describe(&self) -> Result<String, GpuError> {
        let describe = || {
            let (major, minor) = self.context.compute_capability()?;
            let size = self.context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
            Ok(format!("{} (sm_{major}{minor}, {size} SMs)", self.context.name()?))
        };
        describe().map_err(cannot("describe the GPU"))
    }

    /// The newest CUDA that the driver serves, such as "12.6".
    pub fn cuda_version(&self) -> Result<String, GpuError> {
        let mut version = 0;
        // SAFETY: `open` has loaded the driver, and the call only writes to `version`.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(cannot("tell its version"))?;
        Ok(format!("{}.{}", version / 1000, version % 1000 / 10))
    }

    pub(super) fn make_current(&self) -> Result<(), GpuError> {
        self.context.bind_to_thread().map_err(cannot("use the GPU from this thread"))
    }
}
