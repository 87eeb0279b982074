//! Things to put between the rig's two ends on one machine. The benchmark uses them too.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use endocart::latency::report::Report;
use rustix::fs::{CWD, FileType, Mode, mknodat};
use tempfile::TempDir;

use crate::kit::{Cart, ENDOCART, Process, Setup};

pub fn caps(format: &str, width: u32, height: u32, rate: u32) -> String {
    format!("video/x-raw,format={format},width={width},height={height},framerate={rate}/1,pixel-aspect-ratio=1/1")
}

/// The report of a run, whether or not it met its budgets.
pub fn report(output: &Output) -> Report {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// Two links in a folder of their own: `in` from the rig to the box, and `out` back again.
pub struct Loop {
    pub folder: Arc<TempDir>,
    pub stimulus: String,
    pub sensor: String,
    /// The box's own two ends.
    source: String,
    sink: String,
}

impl Loop {
    pub fn shared_memory(sent: &str, returned: &str) -> Self {
        // Room for twelve 4K frames. Only the pages that are used cost anything.
        let sink = |link, caps| {
            format!("{caps} ! shmsink socket-path={link} shm-size=200000000 wait-for-connection=false sync=false")
        };
        let source =
            |link, caps| format!("shmsrc socket-path={link} is-live=true do-timestamp=true ! capsfilter caps={caps}");
        Self {
            folder: tempfile::tempdir().unwrap().into(),
            stimulus: sink("in", sent),
            source: source("in", sent),
            sink: sink("out", returned),
            sensor: source("out", returned),
        }
    }

    /// The box gets the rig's frames as MJPEG, and decodes them. The rig's encoding counts towards the delay.
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub fn compressed(mut self) -> Self {
        self.stimulus = self.stimulus.replacen(" ! ", " ! jpegenc ! ", 1);
        self.source = self.source.replacen("video/x-raw", "image/jpeg", 1) + " ! jpegdec";
        self
    }

    /// Pipes, which lose nothing, through a thread that is given each 320×180 RGB frame with its number and
    /// returns the frames to pass on.
    pub fn relay(mut pass: impl FnMut(usize, Vec<u8>) -> Vec<Vec<u8>> + Send + 'static) -> Self {
        const BYTES: usize = 320 * 180 * 3;
        let folder = tempfile::tempdir().unwrap();
        let [from, to] = ["in", "out"].map(|link| folder.path().join(link));
        for pipe in [&from, &to] {
            mknodat(CWD, pipe, FileType::Fifo, Mode::RWXU, 0).unwrap();
        }
        std::thread::spawn(move || -> std::io::Result<()> {
            let (mut from, mut to) = (File::open(from)?, File::create(to)?);
            (0..).try_for_each(|number| {
                let mut frame = vec![0; BYTES];
                from.read_exact(&mut frame)?;
                pass(number, frame).iter().try_for_each(|frame| to.write_all(frame))
            })
        });
        Self {
            folder: folder.into(),
            stimulus: format!(
                "{} ! filesink location=in buffer-mode=unbuffered async=false",
                caps("RGB", 320, 180, 60)
            ),
            sensor: format!(
                "filesrc location=out blocksize={BYTES} ! queue ! rawvideoparse format=rgb width=320 height=180"
            ),
            source: String::new(),
            sink: String::new(),
        }
    }

    /// Bare GStreamer: `filters` lead up to the sink, and `properties` are set on it. It starts once the rig has.
    pub fn bare(&self, filters: &str, properties: &str) -> Process {
        let pipeline = format!("{} ! {filters} {} {properties}", self.source, self.sink);
        let script = "while [ ! -e in ]; do sleep 0.05; done; exec gst-launch-1.0 -q \"$@\"";
        let mut command = Command::new("sh");
        command.current_dir(self.folder.path()).args(["-c", script, "sh"]).args(pipeline.split_whitespace());
        let mut process = Process::spawn(command.stderr(Stdio::null()));
        process.is_stopped_politely = true;
        process
    }

    /// The daemon, with further lines of TOML in dotted keys.
    pub fn daemon(&self, settings: &str) -> Cart {
        let (source, sink) = (&self.source, &self.sink);
        let settings =
            format!("capture.pipeline = '{source}'\ndisplay.pipeline = '{sink}'\nsound.enabled = false\n{settings}");
        let mut setup = Setup::with(ENDOCART.into(), self.folder.clone(), &settings).logged();
        // `shmsrc` trips an assertion whenever its socket is not there yet.
        setup.command.env_remove("G_DEBUG");
        let mut cart = setup.start();
        cart.daemon.is_stopped_politely = true;
        cart
    }

    pub fn measure(&self, seconds: f64, options: &[&str]) -> Output {
        let mut command = Command::new(ENDOCART);
        command.current_dir(self.folder.path()).args([
            "latency",
            "--json",
            "--wait",
            "60",
            "--seconds",
            &seconds.to_string(),
        ]);
        command.args(["--stimulus", &self.stimulus, "--sensor", &self.sensor]).args(options).output().unwrap()
    }
}
