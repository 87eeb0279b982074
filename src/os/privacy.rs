//! Keeps pictures out of core dumps and swap. Names are kept out of the log by [`withhold`](super::withhold).

use rustix::mm::{MlockAllFlags, mlockall};
use rustix::process::{Resource, Rlimit, setrlimit};

/// Keeps this process's memory out of core dumps and, where it may, out of swap.
pub fn keep_pixels_off_disk() {
    let limit = |resource, bytes| setrlimit(resource, Rlimit { current: bytes, maximum: bytes });
    // A crash handler that is fed through a pipe may ignore the limit, but it gets only what the filter passes.
    if let Err(error) = limit(Resource::Core, Some(0))
        .map_err(std::io::Error::from)
        .and_then(|()| std::fs::write("/proc/self/coredump_filter", "0"))
    {
        log::warn!("cannot switch core dumps off: {error}");
    }
    // Under a finite limit, locking future memory would make allocations fail.
    let locked = limit(Resource::Memlock, None)
        .and_then(|()| mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE | MlockAllFlags::ONFAULT));
    if locked.is_err() && crate::os::machine::Machine::this().has_swap_on_disk() {
        log::warn!("pictures could reach swap: switch swap off, or lift the limit on locked memory");
    }
}
