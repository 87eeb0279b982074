//! Reads a video frame by frame, while `ffmpeg` decodes the next few.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::damage::Complaints;
use super::{Playback, Probe, Program, Running, pixel_format, widen};
use crate::files::Problem;
use crate::pixels::deinterlace::{Deinterlacer, Field};
use crate::pixels::format::Layout;
use crate::pixels::frame::FrameBuf;

const QUEUED_FRAMES: usize = 2;
/// No frame takes this long to decode.
const GIVE_UP_AFTER: Duration = Duration::from_secs(120);
/// Frames are stored out of order by up to three periods, so a smaller jump in time means nothing.
const JUMP_PERIODS: f64 = 3.5;
/// The sizes that a transport stream's packets may have.
const TRANSPORT_PACKET_BYTES: [u64; 3] = [188, 192, 204];

pub struct Video {
    pub playback: Playback,
    probe: Probe,
    file: File,
    /// Started for the first frame, so that opening a file to see what it is costs little.
    decoder: Option<Decoder>,
    timeline: Timeline,
    /// Whether the stream has no clock, so that frames are one period apart.
    ignores_timestamps: bool,
}

struct Decoder {
    child: Running,
    frames: Receiver<io::Result<Decoded>>,
    complaints: Option<JoinHandle<Complaints>>,
}

struct Decoded {
    /// `None` if FFmpeg has no time for it.
    timestamp: Option<Duration>,
    pixels: FrameBuf,
}

impl Video {
    /// `period` is for a bare H.264 or H.265 stream, whose wrapper may know its rate better than it does.
    pub fn new(file: File, probe: Probe, period: Option<Duration>) -> Result<Self, Problem> {
        let given_period = period.filter(|_| probe.is_format("h264") || probe.is_format("hevc"));
        let period = given_period.unwrap_or(probe.period());
        let playback = Playback::of(&probe, period, file.try_clone()?);
        let timeline = Timeline::new(period);
        Ok(Self { playback, probe, file, decoder: None, timeline, ignores_timestamps: given_period.is_some() })
    }

    /// Damage is reported at the end, after every frame that could be decoded.
    pub fn next_frame(&mut self) -> Result<Option<(Duration, FrameBuf)>, Problem> {
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => self.decoder.insert(Decoder::start(&self.file, &self.probe)?),
        };
        match decoder.frames.recv_timeout(GIVE_UP_AFTER) {
            Ok(decoded) => {
                let Decoded { timestamp, pixels } = decoded?;
                Ok(Some((self.timeline.place(timestamp.filter(|_| !self.ignores_timestamps)), pixels)))
            }
            Err(RecvTimeoutError::Timeout) => {
                Err(Problem::Damaged(format!("FFmpeg gave no frame for {} s", GIVE_UP_AFTER.as_secs())))
            }
            Err(RecvTimeoutError::Disconnected) => {
                let complaints = decoder.finish()?;
                self.check_whole(&complaints).map(|()| None)
            }
        }
    }

    /// Finds the losses that FFmpeg logs no error for.
    fn check_whole(&self, complaints: &Complaints) -> Result<(), Problem> {
        let last = self.timeline.last.ok_or_else(|| Problem::damaged("it has no frame that can be decoded"))?;
        let is_transport_stream = self.probe.is_format("mpegts");
        if complaints.has_corrupt_packet && (!is_transport_stream || self.timeline.has_gap) {
            return Err(Problem::damaged("some of its packets are missing or incomplete"));
        }
        let length = self.file.metadata()?.len();
        if is_transport_stream && !TRANSPORT_PACKET_BYTES.iter().any(|&size| length.is_multiple_of(size)) {
            return Err(Problem::damaged("it ends in the middle of a packet"));
        }
        match self.probe.avi_length() {
            Some(stated) if last + self.timeline.jump() < stated => {
                Err(Problem::Damaged(format!("its frames last {last:.2?} of the {stated:.2?} that its header states")))
            }
            _ => Ok(()),
        }
    }
}

impl Decoder {
    fn start(file: &File, probe: &Probe) -> Result<Self, Problem> {
        let layout = probe.layout();
        let (times, times_inlet) = io::pipe()?;
        let mut program = Program::ffmpeg("info");
        program.input(file, probe.demuxer)?;
        let filters = filters(layout, program.share(times_inlet)?);
        program.0.args(["-map", "0:V:0", "-vf", &filters, "-pix_fmt", pixel_format(layout.format).0]);
        program.keep_every_frame();
        program.0.args(["-c:v", "rawvideo", "-threads", "1", "-f", "rawvideo", "-"]);
        let mut child = program.spawn()?;

        let pictures = child.0.stdout.take().expect("it is piped");
        let log = child.0.stderr.take().expect("it is piped");
        widen(&pictures);
        let (sender, frames) = sync_channel(QUEUED_FRAMES);
        let top_field_first = probe.is_top_field_first();
        thread::spawn(move || {
            if let Err(error) = forward(BufReader::new(times), pictures, layout, top_field_first, &sender) {
                let _ = sender.send(Err(error));
            }
        });
        let complaints = thread::spawn(move || Complaints::read(BufReader::new(log)));
        Ok(Self { child, frames, complaints: Some(complaints) })
    }

    fn finish(&mut self) -> Result<Complaints, Problem> {
        let status = self.child.0.wait()?;
        let complaints = self.complaints.take().and_then(|reader| reader.join().ok()).unwrap_or_default();
        complaints.verdict(status)?;
        Ok(complaints)
    }
}

/// Brings every frame to one layout, and prints its time in microseconds to the pipe `times` before it is written.
fn filters(layout: Layout, times: i32) -> String {
    let Layout { width, height, colour, .. } = layout;
    let range = if colour.full_range { "pc" } else { "tv" };
    // The filter prints only for frames that have metadata.
    let print_time = format!("metadata=add:key=t:value=1,metadata=print:key=t:direct=1:file='pipe\\:{times}'");
    format!("scale={width}:{height}:out_range={range},format={},settb=AVTB,{print_time}", pixel_format(layout.format).0)
}

/// Pairs each picture with its time, until either ends or nobody wants more.
fn forward(
    times: impl BufRead,
    mut pictures: impl Read,
    layout: Layout,
    top_field_first: Option<bool>,
    sender: &SyncSender<io::Result<Decoded>>,
) -> io::Result<()> {
    let mut deinterlacer = top_field_first.map(|is_top_first| (Deinterlacer::new(layout), is_top_first));
    for line in times.lines() {
        // As in `frame:12   pts:480000  pts_time:0.48`.
        let line = line?;
        let Some(pts) = line.split_whitespace().find_map(|field| field.strip_prefix("pts:")) else { continue };
        let timestamp = pts.parse::<i64>().ok().map(|pts| Duration::from_micros(pts.max(0) as u64));
        let mut pixels = FrameBuf::new(layout);
        match pictures.read_exact(pixels.bytes_mut()) {
            // FFmpeg has failed, and its log says why.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            read => read?,
        }
        if let Some((deinterlacer, is_top_first)) = &mut deinterlacer {
            for is_top in [*is_top_first, !*is_top_first] {
                deinterlacer.take(Field::Woven(&pixels.view()), is_top);
            }
            deinterlacer.paint(&mut pixels.view_mut());
        }
        if sender.send(Ok(Decoded { timestamp, pixels })).is_err() {
            break;
        }
    }
    Ok(())
}

/// Makes times that never go back. After a join that restarts the clock, they go on from the part before.
struct Timeline {
    period: Duration,
    offset: Duration,
    last: Option<Duration>,
    has_gap: bool,
}

impl Timeline {
    fn new(period: Duration) -> Self {
        Self { period, offset: Duration::ZERO, last: None, has_gap: false }
    }

    fn jump(&self) -> Duration {
        self.period.mul_f64(JUMP_PERIODS)
    }

    fn place(&mut self, timestamp: Option<Duration>) -> Duration {
        let expected = self.last.map_or(Duration::ZERO, |last| last + self.period);
        let mut time = timestamp.map_or(expected, |timestamp| timestamp + self.offset);
        if let Some(last) = self.last {
            if time + self.jump() < last {
                self.offset += expected - time;
                time = expected;
            }
            self.has_gap |= time > last + self.jump();
            time = time.max(last);
        }
        self.last = Some(time);
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_parts_run_on_at_their_own_pace() {
        let mut rng = fastrand::Rng::with_seed(19);
        for _ in 0..100 {
            let period = Duration::from_millis(rng.u64(10..2000));
            let mut timeline = Timeline::new(period);
            let timestamps: Vec<u32> = (0..4).flat_map(|_| 0..rng.u32(5..50)).collect();
            for (number, timestamp) in (0..).zip(timestamps) {
                assert_eq!(timeline.place(Some(period * timestamp)), period * number);
            }
            assert!(!timeline.has_gap);
        }
    }
}
