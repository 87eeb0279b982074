//! TensorRT's libraries, loaded at run time so that one binary starts with or without them.

use std::error::Error;
use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::OnceLock;

use super::shim::{self, Hooks, Shim, ShimError};

/// As TensorRT encodes it: 100300 is 10.3.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(i32);

#[derive(Clone, Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("this build has no TensorRT back end; install TensorRT's headers (`nvidia-jetpack`) and build again")]
    NotBuilt,
    #[error("cannot load TensorRT ({0}); install it, on a Jetson with `apt install nvidia-jetpack`")]
    Load(String),
    #[error("this build is for TensorRT {built}, but {found} is installed; build it again on this machine")]
    Version { built: Version, found: Version },
    #[error("TensorRT cannot build a plan from the model: {0}")]
    Build(ShimError),
}

pub struct Library {
    pub(super) shim: &'static Shim,
    pub version: Version,
    /// Never unloaded: the shim holds their functions, and TensorRT keeps threads of its own.
    _files: [libloading::Library; 2],
}

pub struct Built {
    pub plan: Vec<u8>,
    /// What the builder has measured so far, which shortens the next build. It can be empty.
    pub timings: Vec<u8>,
}

impl Library {
    pub fn get() -> Result<&'static Self, LibraryError> {
        static LIBRARY: OnceLock<Result<Library, LibraryError>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self, LibraryError> {
        let shim = shim::linked().ok_or(LibraryError::NotBuilt)?;
        // SAFETY: both names are literals of the shim's, and name NVIDIA's libraries, whose initialisers
        // ask nothing of us. Each symbol has the type that NVIDIA's headers give it.
        unsafe {
            let core = open(shim.library)?;
            let parser = open(shim.parser_library)?;
            let version = Version(symbol::<unsafe extern "C" fn() -> i32>(&core, "getInferLibVersion")?());
            let built = Version(shim.header_version);
            if !version.serves(built) {
                return Err(LibraryError::Version { built, found: version });
            }
            // The `OnceLock` makes this the only write to the shim's hooks, and orders it before any read.
            (shim.connect)(Hooks {
                log: shim::log,
                create_builder: symbol(&core, "createInferBuilder_INTERNAL")?,
                create_runtime: symbol(&core, "createInferRuntime_INTERNAL")?,
                create_parser: symbol(&parser, "createNvOnnxParser_INTERNAL")?,
            });
            Ok(Self { shim, version, _files: [core, parser] })
        }
    }

    /// Builds a plan for the current GPU, which can take minutes. `timings` is empty or an earlier build's.
    pub fn build(&self, onnx: &[u8], timings: &[u8]) -> Result<Built, LibraryError> {
        let mut built = Built { plan: Vec::new(), timings: Vec::new() };
        // SAFETY: the shim is connected, and keeps none of its arguments.
        shim::checked(|| unsafe {
            (self.shim.build)(onnx.into(), timings.into(), (&mut built.plan).into(), (&mut built.timings).into())
        })
        .map_err(LibraryError::Build)?;
        Ok(built)
    }
}

/// # Safety
/// `name` must be a C string that names a library which is safe to initialise.
unsafe fn open(name: *const c_char) -> Result<libloading::Library, LibraryError> {
    // SAFETY: the caller's promise.
    unsafe { libloading::Library::new(&*CStr::from_ptr(name).to_string_lossy()) }.map_err(load_error)
}

/// # Safety
/// `F` must be the function's type, and must not be called once `library` is dropped.
unsafe fn symbol<F: Copy>(library: &libloading::Library, name: &str) -> Result<F, LibraryError> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(name) }.map(|symbol| *symbol).map_err(load_error)
}

/// The loader's own words name the missing file, which is often one that TensorRT depends on.
fn load_error(error: libloading::Error) -> LibraryError {
    LibraryError::Load(error.source().unwrap_or(&error).to_string())
}

impl Version {
    /// That of the headers which this build was compiled against, if it was.
    pub fn built_for() -> Option<Self> {
        shim::linked().map(|shim| Self(shim.header_version))
    }

    /// Virtual tables only grow within a major version, so a newer library serves older headers.
    fn serves(self, headers: Self) -> bool {
        self.0 / 10_000 == headers.0 / 10_000 && self >= headers
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0 / 10_000, self.0 / 100 % 100, self.0 % 100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_serves_only_older_headers_of_its_own_major_version() {
        let headers = Version(100_300);
        assert_eq!(headers.to_string(), "10.3.0");
        let served = [100_100, 100_300, 101_601, 110_400].map(|library| Version(library).serves(headers));
        assert_eq!(served, [false, true, true, false]);
    }
}
