//! Counts what the daemon allocates on the threads that move the picture, while it draws markers.
//!
//! This program is the daemon, with its allocators counted. Rust's must stay idle. GStreamer takes small
//! headers from C's for every buffer, so there only blocks that could hold a picture count.

mod kit;

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use clap::Parser;
use endocart::daemon::controls::client;
use kit::{Screen, Setup};

const PICTURE_BYTES: usize = 64 * 1024;
/// Long enough for several surveys and steps of the spinner.
const FRAMES: u64 = 20;

static RUST_CALLS: AtomicUsize = AtomicUsize::new(0);
static C_PICTURES: AtomicUsize = AtomicUsize::new(0);

fn count(counter: &AtomicUsize) {
    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    if name.starts_with(b"display") || name.starts_with(b"camera:") {
        counter.fetch_add(1, Ordering::Relaxed);
    }
}

struct Counted;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(&RUST_CALLS);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(&RUST_CALLS);
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counted = Counted;

unsafe extern "C" {
    safe fn __libc_malloc(size: usize) -> *mut c_void;
}

/// Takes the place of the C library's, for GStreamer too.
#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> *mut c_void {
    if size >= PICTURE_BYTES {
        count(&C_PICTURES);
    }
    __libc_malloc(size)
}

fn counts() -> [usize; 2] {
    [&RUST_CALLS, &C_PICTURES].map(|counter| counter.load(Ordering::Relaxed))
}

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("run") => drop(std::thread::spawn(|| std::process::exit(i32::from(!is_quiet())))),
        Some("analysis-process") => {}
        _ => return test(),
    }
    endocart::os::program::run(|| endocart::cli::Command::parse().run())
}

/// Whether three stretches in a row allocate nothing.
fn is_quiet() -> bool {
    let deadline = Instant::now() + Duration::from_secs(120);
    let marked = || client::status(Path::new("control")).map_or(0, |status| status.frames.marked);
    let over_some_frames = || {
        let (before, goal) = (counts(), marked() + FRAMES);
        while marked() < goal && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        [0, 1].map(|which| counts()[which] - before[which])
    };
    // Setting up allocates in both ways, which shows that both counters work.
    let setting_up = over_some_frames();
    let later = [(); 3].map(|()| over_some_frames());
    println!("Rust calls and C pictures: {later:?}");
    later == [[0, 0]; 3] && setting_up.iter().all(|&count| count > 0) && Instant::now() < deadline
}

fn test() -> ExitCode {
    let screen = Screen::polyp().image;
    for (name, filters, sink) in [
        ("copied", "identity", "fakesink"),
        ("scaled to BGRx", "identity", "video/x-raw,format=BGRx,width=500,height=400 ! fakesink"),
        ("converted", "videoconvert ! video/x-raw,format=NV16", "fakesink"),
        ("deinterlaced", "capssetter caps=video/x-raw,interlace-mode=interleaved", "fakesink"),
    ] {
        println!("{name}");
        let config = format!(
            "capture.pipeline = 'filesrc location=screen.png ! pngdec ! videoconvert ! video/x-raw,format=YUY2 \
             ! imagefreeze name=camera is-live=true ! video/x-raw,framerate=30/1 ! {filters}'\n\
             display.pipeline = '{sink}'\nsound.enabled = false\nlatency.max_result_age_ms = 1000"
        );
        let folder = tempfile::tempdir().unwrap().into();
        let mut setup = Setup::with(std::env::current_exe().unwrap(), folder, &config).screen(&screen);
        setup.command.stdout(Stdio::inherit());
        let status = setup.start().daemon.wait().unwrap();
        assert!(status.success(), "the video path allocates, or drew no markers, for a frame that is {name}");
    }
    ExitCode::SUCCESS
}
