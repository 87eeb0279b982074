//! Asks Linux's scheduler for short or long time slices, which needs no privilege.
//!
//! Since Linux 6.12, a waking thread that asks for shorter slices than the running one may take its core at once.
//! Otherwise a frame can wait for the rest of the model's slice. Nobody's share of the processor changes, and older
//! kernels ignore the request.

use std::cell::Cell;
use std::time::Duration;

const SHORT_SLICE: Duration = Duration::from_micros(700);
const LONG_SLICE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeSlice {
    /// Less than the kernel's default, but enough to pass a frame on.
    Short,
    Long,
}

thread_local!(static ASKED: Cell<Option<TimeSlice>> = const { Cell::new(None) });

/// For this thread and those that it starts. Asking again costs nothing, and a real-time thread stays as it is.
pub fn request(slice: TimeSlice) {
    if ASKED.replace(Some(slice)) == Some(slice) {
        return;
    }
    let length = if slice == TimeSlice::Short { SHORT_SLICE } else { LONG_SLICE };
    let Some(mut settings) = settings().filter(|settings| settings.sched_policy == libc::SCHED_OTHER as u32) else {
        return;
    };
    settings.sched_runtime = length.as_nanos() as u64;
    // SAFETY: the kernel only reads `settings`, whose size it filled in itself. 0 means the calling thread.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const settings, 0) };
}

fn settings() -> Option<libc::sched_attr> {
    // SAFETY: the structure holds only integers, and the kernel writes no more than the size that it is given.
    unsafe {
        let mut settings: libc::sched_attr = std::mem::zeroed();
        let result = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut settings, size_of::<libc::sched_attr>(), 0);
        (result == 0).then_some(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_length_of_a_slice_changes() {
        let asker = std::thread::spawn(|| {
            let niceness = rustix::process::nice(3).unwrap();
            request(TimeSlice::Long);
            // A kernel that ignores the request reports 0.
            let is_as_asked = |now: libc::sched_attr| [0, 20_000_000].contains(&now.sched_runtime);
            assert!(settings().is_none_or(is_as_asked) && rustix::process::nice(0).unwrap() == niceness);
        });
        asker.join().unwrap();
    }
}
