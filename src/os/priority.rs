//! Real-time priority for the threads that move the picture.

use std::cell::Cell;
use std::io;

use rustix::process::{Resource, getrlimit, setpriority_process};

use crate::os::scheduling::{self, TimeSlice};

/// Below the kernel's interrupt threads, at 50, which deliver the frames.
const HIGHEST: u64 = 40;
/// The next best thing, on a kernel that gives a service no real-time budget.
const NICENESS: i32 = -10;

thread_local!(static IS_RAISED: Cell<bool> = const { Cell::new(false) });

/// Takes the priority that the limit `RLIMIT_RTPRIO` grants, as the unit or `ulimit -r` sets it. Root needs no such
/// grant, but a software decoder could then starve a workstation. Only a thread's first call does anything.
pub fn raise_this_thread() {
    if IS_RAISED.replace(true) {
        return;
    }
    scheduling::request(TimeSlice::Short);
    let granted = getrlimit(Resource::Rtprio).current.map_or(HIGHEST, |limit| limit.min(HIGHEST));
    if granted > 0
        && let Err(error) = set_real_time(granted as i32)
    {
        log::warn!("video has no real-time priority: {error}; `endocart doctor` gives the remedy");
        let _ = setpriority_process(Some(rustix::thread::gettid()), NICENESS);
    }
}

/// No thread or process that this thread starts inherits it.
fn set_real_time(priority: i32) -> io::Result<()> {
    let parameters = libc::sched_param { sched_priority: priority };
    // SAFETY: the call only reads `parameters`. On Linux, 0 means the calling thread.
    let result = unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK, &parameters) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The names of this process's threads that have real-time priority now.
pub fn real_time_threads() -> Vec<String> {
    let name_if_raised = |task: std::fs::DirEntry| {
        let id = task.file_name().to_str()?.parse().ok()?;
        // SAFETY: the call takes no pointer, and gives -1 for a thread that has ended.
        let policy = unsafe { libc::sched_getscheduler(id) } & !libc::SCHED_RESET_ON_FORK;
        let name = std::fs::read_to_string(task.path().join("comm")).ok()?;
        (policy == libc::SCHED_FIFO).then(|| name.trim().into())
    };
    std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(name_if_raised).collect()
}
