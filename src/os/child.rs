//! Starts a child process that takes nothing of the daemon's with it.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, set_parent_process_death_signal};

/// The first descriptor after standard input, output and error.
const FIRST_OTHER_DESCRIPTOR: i32 = 3;
/// The usual limit on open files, for a kernel without `close_range`.
const USUAL_DESCRIPTOR_LIMIT: i32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// The kernel kills the child when the thread that spawned it ends.
    Parents,
    /// It has work to finish when its parent has gone, and then ends by itself.
    Own,
}

pub fn isolate(command: &mut Command, lifetime: Lifetime) {
    // In a group of its own, so that Ctrl-C reaches the daemon alone and does not look like a crash.
    command.process_group(0);
    let prepare = move || {
        close_other_descriptors_on_exec();
        Ok(set_parent_process_death_signal((lifetime == Lifetime::Parents).then_some(Signal::KILL))?)
    };
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(prepare) };
}

/// `v4l2src` opens its device without `O_CLOEXEC`. A child that inherited it would keep an unplugged device's number
/// taken, and the device would come back under another.
fn close_other_descriptors_on_exec() {
    // SAFETY: neither call takes a pointer, and both only set a flag on descriptors of this process.
    unsafe {
        if libc::syscall(libc::SYS_close_range, FIRST_OTHER_DESCRIPTOR, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) != 0 {
            for descriptor in FIRST_OTHER_DESCRIPTOR..USUAL_DESCRIPTOR_LIMIT {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
    }
}
