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
    #[error("this build is for TensorRT {oldest} and later {}.x, but {found} is installed", oldest.major())]
    Version { oldest: Version, found: Version },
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
                return Err(LibraryError::Version { oldest: built.oldest_library(), found: version });
            }
            // The `OnceLock` makes this the only write to the shim's hooks, and orders it before any read.
            (shim.connect)(Hooks {
                log: shim::log,
                create_builder: symbol(&core, "createInferBuilder_INTERNAL")?,
                create_runtime: symbol(&core, "createInferRuntime_INTERNAL")?,
                create_parser: symbol(&parser, "createNvOnnxParser_INTERNAL")?,
                // A factory refuses a caller whose headers are newer than itself.
                version: version.min(built).0,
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
    /// JetPack 6.1's. The shim calls nothing that is newer.
    const OLDEST: Self = Self(100_300);

    /// The oldest library that this build can drive, if it has the shim.
    pub fn oldest_served() -> Option<Self> {
        shim::linked().map(|shim| Self(shim.header_version).oldest_library())
    }

    pub fn major(self) -> i32 {
        self.0 / 10_000
    }

    /// Virtual tables only grow within a major version. So the headers of any 10.x put the shim's calls where 10.3 has
    /// them, and one build serves JetPack 6 and 7.
    fn oldest_library(self) -> Self {
        if self.major() == Self::OLDEST.major() { Self::OLDEST } else { self }
    }

    fn serves(self, headers: Self) -> bool {
        self.major() == headers.major() && self >= headers.oldest_library()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major(), self.0 / 100 % 100, self.0 % 100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_with_any_headers_of_tensorrt_10_serves_jetpack_6_and_7() {
        assert_eq!(Version(100_300).to_string(), "10.3.0");
        let served = |headers| {
            [100_100, 100_300, 101_601, 110_000, 110_400].map(|library| Version(library).serves(Version(headers)))
        };
        assert_eq!([served(100_300), served(101_601)], [[false, true, true, false, false]; 2]);
        assert_eq!(served(110_400), [false, false, false, false, true]);
    }
}
