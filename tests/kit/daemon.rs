//! The one harness for the real daemon.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use endocart::daemon::controls::client;
use endocart::daemon::status::Status;
use image::RgbImage;
use tempfile::TempDir;

use super::programs::{ENDOCART, Process, command, endocart, until};
use super::screen::{HEIGHT, WIDTH};

/// For tests that are not about the latency bounds. `tests/pure/bounds.rs` tests those, at their defaults.
pub const UNHURRIED: &str = "latency = { max_video_ms = 10000, max_result_age_ms = 10000 }";

pub fn caps(format: &str) -> String {
    format!("video/x-raw,format={format},width={WIDTH},height={HEIGHT}")
}

/// A live source that repeats `screen.png`. Its frames share one read-only memory.
pub fn frozen(format: &str) -> String {
    format!(
        "filesrc location=screen.png ! pngdec ! videoconvert ! {} ! imagefreeze is-live=true ! video/x-raw,framerate=15/1",
        caps(format)
    )
}

/// Two daemons at once would starve each other's models on a small machine.
pub fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A daemon that has not been started yet. It runs in a folder of its own, on `cart.toml`.
pub struct Setup {
    pub folder: Arc<TempDir>,
    pub command: Command,
    turn: MutexGuard<'static, ()>,
}

impl Setup {
    /// `settings` are lines of TOML with dotted keys. The display is standard output unless they name another.
    pub fn new(settings: &str) -> Self {
        Self::with(ENDOCART.into(), Arc::new(tempfile::tempdir().unwrap()), settings)
    }

    pub fn with(program: PathBuf, folder: Arc<TempDir>, settings: &str) -> Self {
        let turn = alone();
        write_config(&folder, settings);
        let mut command = command(program, folder.path());
        command.args(["run", "--config"]).arg(folder.path().join("cart.toml"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self { folder, command, turn }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Saves it as `screen.png`, which [`frozen`] plays.
    pub fn screen(self, screen: &RgbImage) -> Self {
        screen.save(self.path("screen.png")).unwrap();
        self
    }

    /// Sets a variable to a place in the daemon's folder.
    pub fn env_path(mut self, variable: &str, name: &str) -> Self {
        self.command.env(variable, self.folder.path().join(name));
        self
    }

    /// For [`Cart::inject`].
    pub fn with_fault_injection(self) -> Self {
        self.env_path(endocart::os::fault_injection::VARIABLE, "")
    }

    /// For [`Cart::log`].
    pub fn logged(self) -> Self {
        let log = File::create(self.path("log")).unwrap();
        self.log_to(log)
    }

    pub fn log_to(mut self, log: impl Into<Stdio>) -> Self {
        self.command.stderr(log);
        self
    }

    pub fn start(mut self) -> Cart {
        Cart { daemon: Process::spawn(&mut self.command), folder: self.folder, command: self.command, _turn: self.turn }
    }
}

fn write_config(folder: &TempDir, settings: &str) {
    let display = if settings.contains("display.") { "" } else { "display.pipeline = 'fdsink'" };
    fs::write(folder.path().join("cart.toml"), format!("control.socket = 'control'\n{display}\n{settings}\n")).unwrap();
}

/// A running daemon.
pub struct Cart {
    pub daemon: Process,
    pub folder: Arc<TempDir>,
    command: Command,
    _turn: MutexGuard<'static, ()>,
}

impl Cart {
    pub fn start(screen: &RgbImage, source: &str, settings: &str) -> Self {
        Setup::new(&format!("capture.pipeline = '{source}'\n{settings}")).screen(screen).start()
    }

    /// The id of the recorder's process, if it runs.
    pub fn recorder(&self) -> Option<u32> {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", self.daemon.id())).unwrap().flatten();
        let children: String =
            tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok()).collect();
        let is_recorder =
            |id: &&str| std::fs::read(format!("/proc/{id}/comm")).is_ok_and(|name| name == b"endocart-record\n");
        children.split_whitespace().find(is_recorder)?.parse().ok()
    }

    /// A daemon that gets only the frames that the test gives it, at the test's own pace.
    pub fn fed(settings: &str) -> Self {
        let source =
            format!("fdsrc blocksize=1000000 ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=1/3");
        let sink = format!("display.pipeline = 'capsfilter caps={} ! fdsink'", caps("RGB"));
        Self::start(&RgbImage::new(1, 1), &source, &format!("{sink}\n{settings}"))
    }

    /// Feeds a frame with a black corner, and returns it as it is shown.
    pub fn show(&mut self, frame: &RgbImage) -> RgbImage {
        self.daemon.stdin.as_mut().unwrap().write_all(frame).unwrap();
        self.until_frame(|shown| shown.get_pixel(0, 0).0 == [0; 3])
    }

    /// Kills the daemon if it still runs, and starts it as before.
    pub fn restart(&mut self) {
        self.daemon.kill_and_wait();
        self.daemon = Process::spawn(&mut self.command);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn socket(&self) -> PathBuf {
        self.path("control")
    }

    pub fn configure(&self, settings: &str) {
        write_config(&self.folder, settings);
    }

    pub fn edit_config(&self, change: impl FnOnce(String) -> String) {
        let path = self.path("cart.toml");
        fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
    }

    /// Runs another command of `endocart` with this daemon's configuration.
    pub fn run(&self, words: &str) -> Output {
        endocart(self.folder.path()).args(words.split(' ')).args(["--config", "cart.toml"]).output().unwrap()
    }

    pub fn ctl(&self, order: &str) -> Output {
        self.run(&format!("ctl {order}"))
    }

    /// `fault` is `THREAD.panic` or `THREAD.hang`. It lasts until the result is dropped.
    pub fn inject(&self, fault: &str) -> tempfile::TempPath {
        File::create(self.path(fault)).unwrap();
        tempfile::TempPath::try_from_path(self.path(fault)).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    #[track_caller]
    pub fn until_logged(&self, words: &str) {
        until(|| self.log().contains(words).then_some(()));
    }

    pub fn status(&self) -> Status {
        self.until_status(|_| true)
    }

    #[track_caller]
    pub fn until_status(&self, holds: impl Fn(&Status) -> bool) -> Status {
        until(|| client::status(&self.socket()).ok().filter(&holds))
    }

    pub fn frame(&mut self, bytes: usize) -> Vec<u8> {
        let mut frame = vec![0; bytes];
        self.daemon.stdout.as_mut().unwrap().read_exact(&mut frame).unwrap();
        frame
    }

    /// Reads RGB frames until one satisfies `holds`.
    #[track_caller]
    pub fn until_frame(&mut self, holds: impl Fn(&RgbImage) -> bool) -> RgbImage {
        until(|| RgbImage::from_raw(WIDTH, HEIGHT, self.frame((WIDTH * HEIGHT * 3) as usize)).filter(&holds))
    }

    #[track_caller]
    pub fn until_exit(&mut self) -> ExitStatus {
        until(|| self.daemon.try_wait().unwrap())
    }
}

/// A socket in systemd's place.
pub struct Systemd(Arc<Mutex<String>>);

impl Systemd {
    pub fn supervise(setup: Setup) -> (Self, Cart) {
        let socket = UnixDatagram::bind(setup.path("notify")).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_millis(200))).unwrap();
        let heard = Arc::new(Mutex::new(String::new()));
        let listener = Arc::downgrade(&heard);
        std::thread::spawn(move || {
            let mut message = [0; 4096];
            while let Some(heard) = listener.upgrade() {
                let length = socket.recv(&mut message).unwrap_or(0);
                *heard.lock().unwrap() += str::from_utf8(&message[..length]).unwrap();
            }
        });
        (Self(heard), setup.env_path("NOTIFY_SOCKET", "notify").start())
    }

    /// What the daemon has sent since the last call.
    pub fn heard(&self) -> String {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    #[track_caller]
    pub fn until_heard(&self, word: &str) {
        until(|| self.heard().contains(word).then_some(()));
    }
}
