//! Standard error, which may be the journal, a pipe, a terminal or a file.

use std::time::Duration;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::stdio::stderr;

/// systemd names the stream's device and inode, since the variable may have been inherited without the stream.
pub fn is_journal() -> bool {
    let ours = fs::fstat(stderr()).map(|stat| format!("{}:{}", stat.st_dev, stat.st_ino));
    ours.is_ok_and(|ours| std::env::var("JOURNAL_STREAM") == Ok(ours))
}

/// Makes a write fail where it would have waited, in this process and its children.
pub fn stop_blocking(is_journal: bool) -> rustix::io::Result<()> {
    match FileType::from_raw_mode(fs::fstat(stderr())?.st_mode) {
        FileType::Socket if is_journal => fs::fcntl_setfl(stderr(), fs::fcntl_getfl(stderr())? | OFlags::NONBLOCK),
        // Opened anew, since the flag would also reach the shell that shares the descriptor.
        FileType::Fifo | FileType::CharacterDevice => {
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
            rustix::stdio::dup2_stderr(fs::open("/proc/self/fd/2", flags, Mode::empty())?)
        }
        _ => Ok(()),
    }
}

/// Waits for as long as the reader takes. It holds no lock meanwhile, as `std`'s handle would.
pub fn write(text: &str) {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(stderr(), rest) {
            Ok(written @ 1..) => rest = &rest[written..],
            Err(Errno::AGAIN | Errno::INTR) => std::thread::sleep(Duration::from_millis(20)),
            Ok(0) | Err(_) => return,
        }
    }
}
