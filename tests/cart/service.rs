//! The daemon as systemd sees it, with a socket of ours in systemd's place.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::MutexGuard;

use endocart::daemon::control;
use endocart::daemon::status::{Signal, Status};
use tempfile::TempDir;

use crate::rig::*;

const BARS: &str = "capture.pipeline = 'videotestsrc is-live=true ! video/x-raw,width=320,height=180,framerate=15/1'";

struct Service {
    folder: TempDir,
    systemd: UnixDatagram,
    daemon: Option<Child>,
    _turn: MutexGuard<'static, ()>,
}

impl Service {
    fn new(settings: &str) -> Self {
        let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
        let systemd = UnixDatagram::bind(folder.path().join("notify")).unwrap();
        systemd.set_nonblocking(true).unwrap();
        let service = Self { folder, systemd, daemon: None, _turn };
        service.configure(settings);
        service
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn configure(&self, settings: &str) {
        let display = if settings.contains("display.") { "" } else { "display.pipeline = 'fakesink'" };
        fs::write(self.path("cart.toml"), format!("control.socket = 'control'\n{display}\n{settings}\n")).unwrap();
    }

    fn start(&mut self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> &mut Child {
        self.stop();
        let mut command = endocart(self.folder.path());
        command.args(["run", "--config"]).arg(self.path("cart.toml")).env("NOTIFY_SOCKET", self.path("notify"));
        self.daemon.insert(adjust(&mut command).spawn().unwrap())
    }

    fn stop(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }

    fn heard(&self) -> String {
        let mut message = [0; 4096];
        std::iter::from_fn(|| self.systemd.recv(&mut message).ok().map(|size| message[..size].to_vec()))
            .map(|message| String::from_utf8(message).unwrap())
            .collect()
    }

    fn until_heard(&self, word: &str) {
        until(|| self.heard().contains(word).then_some(()));
    }

    fn until_status(&self, holds: impl Fn(&Status) -> bool) -> Status {
        until(|| {
            self.heard();
            control::status(&self.path("control")).ok().filter(&holds)
        })
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn a_no_signal_notice_feeds_the_watchdog() {
    let mut service = Service::new("capture.device = 'unplugged'\nmodels.colon = 'off'");
    service.start(|command| command);
    service.until_heard("READY=1");
    service.until_heard("WATCHDOG=1");
    assert_eq!(service.until_status(|_| true).signal, Signal::None);
}

#[test]
fn a_display_that_takes_nothing_starves_the_watchdog() {
    let mut service = Service::new(&format!("{BARS}\nmodels.colon = 'off'\ndisplay.pipeline = 'fdsink'"));
    let mut frames = service.start(|command| command.stdout(Stdio::piped())).stdout.take().unwrap();
    until(|| {
        std::io::copy(&mut std::io::Read::take(&mut frames, 100_000), &mut std::io::sink()).unwrap();
        service.heard().contains("WATCHDOG=1").then_some(())
    });
    // The daemon's own clock measures the two waits.
    let stalled = service.until_status(|status| status.display_stalled).uptime_s;
    service.until_status(|status| status.uptime_s > stalled + 1);
    let mut heard = String::new();
    until(|| {
        heard += &service.heard();
        control::status(&service.path("control")).ok().filter(|status| status.uptime_s > stalled + 2)
    });
    assert!(!heard.contains("WATCHDOG"), "{heard}");
}

#[test]
fn a_log_that_nobody_reads_holds_nothing_up() {
    let (_reader, mut log) = std::io::pipe().unwrap();
    let flags = rustix::fs::fcntl_getfl(&log).unwrap();
    rustix::fs::fcntl_setfl(&log, flags | rustix::fs::OFlags::NONBLOCK).unwrap();
    while log.write(b"full").is_ok() {}
    rustix::fs::fcntl_setfl(&log, flags).unwrap();

    let mut service = Service::new(BARS);
    // GStreamer's own lines do not go through the logger.
    let daemon = service.start(|command| command.stderr(log).env("GST_DEBUG", "4")).id();
    // The supervisor logs before it starts a second process.
    let first = service.until_status(|status| status.frames.shown > 5 && status.analysis_pid.is_some());
    signal(first.analysis_pid.unwrap(), rustix::process::Signal::KILL);
    service.until_status(|status| status.analysis_pid.is_some_and(|pid| Some(pid) != first.analysis_pid));
    signal(daemon, rustix::process::Signal::TERM);
    assert!(until(|| service.daemon.as_mut().unwrap().try_wait().unwrap()).success());
}

#[test]
fn a_bad_file_at_boot_falls_back_to_the_last_good_one() {
    let mut service = Service::new(&format!("{BARS}\nmodels.colon = 'off'"));
    let state = service.path("state");
    service.start(|command| command.env("STATE_DIRECTORY", &state));
    until(|| service.path("state/last-good.toml").exists().then_some(()));
    let good = fs::read(service.path("state/last-good.toml")).unwrap();

    let no_display = "display.pipeline = 'filesink location=absent/shown'";
    for bad in
        ["mode = 'colno'", "", no_display, "\0\0\0\0", "capture.pipeline = 'nosuchsrc'", "models.colon = 'absent.toml'"]
    {
        service.stop();
        fs::write(service.path("cart.toml"), bad).unwrap();
        // Under systemd it would first wait for the display to come.
        service.start(|command| command.env("STATE_DIRECTORY", &state).env_remove("NOTIFY_SOCKET"));
        let status = service.until_status(|status| status.size.is_some());
        assert_eq!((status.size, status.last_good_config), (Some([320, 180]), true), "{bad}");
    }
    assert_eq!(fs::read(service.path("state/last-good.toml")).unwrap(), good);
}

#[test]
fn status_reaches_the_daemon_though_the_file_has_a_mistake() {
    let mut service = Service::new(&format!("{BARS}\nmodels.colon = 'off'"));
    service.start(|command| command);
    service.until_status(|_| true);
    service.configure("mode = 'colno'");
    let output = endocart(service.folder.path()).args(["status", "--config", "cart.toml"]).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn the_metrics_count_frames_delays_and_restarts() {
    let mut service = Service::new(&format!("{BARS}\nmodels.colon = 'off'\nmetrics.interval_s = 1"));
    let folder = service.folder.path().to_owned();
    let value = |text: &str, name: &str| -> Option<f64> {
        text.lines()
            .find_map(|line| line.strip_prefix("endocart_")?.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    };
    for restarts in [0.0, 1.0] {
        service.start(|command| command.env("RUNTIME_DIRECTORY", &folder));
        let text = until(|| {
            service.heard();
            let text = fs::read_to_string(folder.join("endocart.prom")).ok()?;
            let is_this_run = value(&text, "restarts_total{process=\"daemon\"}")? == restarts;
            (is_this_run
                && value(&text, "signal{state=\"live\"}")? == 1.0
                && value(&text, "video_delay_seconds_count")? > 0.0)
                .then_some(text)
        });
        let all = value(&text, "video_delay_seconds_bucket{le=\"+Inf\"}").unwrap();
        assert!(all <= value(&text, "frames_shown_total").unwrap(), "{text}");
        assert_eq!(value(&text, "analysis{state=\"off\"}"), Some(1.0));
    }
}
