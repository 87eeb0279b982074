//! A capture device, through a descriptor of our own beside `v4l2src`'s.
//!
//! GStreamer passes on noise from a receiver that has lost its lock, so we ask the driver ourselves.

mod edid;
mod ioctl;
mod list;
pub(super) mod offer;
mod quirks;

use std::fmt;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub(super) use list::stable_path;
pub use list::{CaptureDevice, capture_devices};
pub(super) use quirks::Quirks;

use super::outage::{Fault, Outage};
use crate::config::{self, Input};

/// Rates that differ by less than this share are the same. A receiver's measurement of the pixel clock jitters.
const SAME_RATE: f64 = 0.01;
/// V4L2's standards PAL M, PAL 60 and every NTSC.
const OF_525_LINES: u64 = 0xf900;

/// The signal on the cable, as a digital receiver measures it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timings {
    pub width: u32,
    pub height: u32,
    pub is_interlaced: bool,
    /// Of fields, if it is interlaced.
    pub hertz: f64,
}

/// What a device says of a signal that it does not report as missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reception {
    Digital(Timings),
    /// A set of V4L2 standards.
    Analogue(u64),
    /// USB dongles tell nothing.
    Unknown,
}

pub(super) struct Device {
    file: File,
    input: u32,
    /// Whether the driver tells of a change, so that it need seldom be asked.
    pub has_events: bool,
    pub quirks: Quirks,
}

impl Device {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let file = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path);
        let file = file.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => {
                Fault::new(Outage::Failed, format!("{error}; add this user to the group `video`"))
            }
            _ => Fault::new(Outage::NoDevice, format!("{error}; `endocart devices` lists those that there are")),
        })?;
        let capability = ioctl::capability(&file).ok().filter(|found| found.capabilities & ioctl::CAN_CAPTURE != 0);
        let Some(capability) = capability else {
            return Err(Fault::new(Outage::NoDevice, "it captures no video; `endocart devices` lists those that do"));
        };
        let quirks = Quirks::of(&text(&capability.driver), &text(&capability.bus));
        Ok(Self { input: ioctl::selected_input(&file).unwrap_or(0), file, has_events: false, quirks })
    }

    /// Selects the configured input, and gives it an EDID if it takes one and has none.
    pub fn prepare(&mut self, settings: &config::Capture) -> Result<(), Fault> {
        let refused = |what, error| Fault::new(Outage::Failed, format!("cannot {what}: {error}"));
        if let Some(wanted) = &settings.input {
            let index = find_input(wanted, &self.inputs())?;
            if index != self.input {
                ioctl::select_input(&self.file, index).map_err(|error| refused("select the input", error))?;
                self.input = index;
            }
        }
        let mut wanted = edid::bytes(settings.rate);
        let is_outdated = || {
            ioctl::first_edid_block(&self.file, self.input)
                .is_ok_and(|loaded| edid::is_another_of_ours(&loaded, &wanted))
        };
        if ioctl::edid_blocks(&self.file, self.input).is_ok_and(|blocks| blocks == 0 || is_outdated()) {
            ioctl::set_edid(&self.file, self.input, &mut wanted).map_err(|error| refused("load an EDID", error))?;
            log::info!("the capture device had no EDID for this rate, and now has one");
        }
        self.has_events = ioctl::subscribe_to_source_changes(&self.file, self.input).is_ok();
        Ok(())
    }

    fn inputs(&self) -> Vec<String> {
        (0..64).map_while(|index| ioctl::input(&self.file, index).ok()).map(|input| text(&input.name)).collect()
    }

    pub fn reception(&self) -> Result<Reception, Outage> {
        let input = match ioctl::input(&self.file, self.input) {
            Ok(input) => input,
            Err(error) if error.raw_os_error() == Some(libc::ENODEV) => return Err(Outage::NoDevice),
            Err(_) => return Ok(Reception::Unknown),
        };
        if input.capabilities & ioctl::INPUT_HAS_TIMINGS != 0 {
            match ioctl::detect_timings(&self.file).map_err(|error| error.raw_os_error()) {
                Ok(timings) => return Ok(Reception::Digital(timings.into())),
                Err(Some(libc::ENOLINK)) => return Err(Outage::NoSignal),
                Err(Some(libc::ENOLCK)) => return Err(Outage::NoLock),
                Err(Some(libc::ERANGE)) => return Err(Outage::OutOfRange),
                Err(_) => {}
            }
        }
        if self.quirks.lacks_signal(input.status) {
            return Err(Outage::NoSignal);
        }
        if input.status & ioctl::NO_LOCK != 0 {
            return Err(Outage::NoLock);
        }
        let has_standards = input.capabilities & ioctl::INPUT_HAS_STANDARDS != 0;
        let standard = has_standards.then(|| ioctl::detect_standard(&self.file).ok()).flatten();
        Ok(standard.filter(|&standard| standard != 0).map_or(Reception::Unknown, Reception::Analogue))
    }

    /// Sets the receiver to the signal. One that refuses may have set itself; if not, capture fails and says why.
    pub fn lock_on(&self, reception: Reception) {
        let _ = match reception {
            Reception::Digital(_) => {
                ioctl::detect_timings(&self.file).and_then(|timings| ioctl::set_timings(&self.file, timings))
            }
            Reception::Analogue(found) => ioctl::standard(&self.file).and_then(|set| {
                standard_to_set(set, found).map_or(Ok(()), |wanted| ioctl::set_standard(&self.file, wanted))
            }),
            Reception::Unknown => Ok(()),
        };
    }

    /// Empties the driver's queue of source-change events. Returns whether it held any.
    pub fn take_events(&self) -> bool {
        self.has_events && (0..16).take_while(|_| ioctl::take_event(&self.file).is_ok()).count() > 0
    }
}

/// Receivers report NTSC as a set of standards, but `v4l2src` takes the bottom field first only for exactly one.
fn standard_to_set(set: u64, found: u64) -> Option<u64> {
    const NTSC: [u64; 3] = [0x1000, 0x2000, 0x8000];
    let is_ntsc = found & NTSC[0] != 0 && found & !OF_525_LINES == 0;
    if is_ntsc { (!NTSC.contains(&set)).then_some(NTSC[0]) } else { (set & found == 0).then_some(found) }
}

fn find_input(wanted: &Input, names: &[String]) -> Result<u32, Fault> {
    let found = (0..).zip(names).find(|&(index, name)| match wanted {
        Input::Number(number) => *number == index,
        Input::Name(wanted) => wanted.trim().eq_ignore_ascii_case(name) || wanted.trim().parse() == Ok(index),
    });
    found.map(|(index, _)| index).ok_or_else(|| {
        let names: Vec<_> = names.iter().enumerate().map(|(index, name)| format!("{index} ({name:?})")).collect();
        Fault::new(Outage::Failed, format!("[capture] input must be one of {}", names.join(", ")))
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().into()
}

impl Reception {
    /// Whether capture that was set up for `self` can go on.
    pub(super) fn holds_for(self, now: Self) -> bool {
        match (self, now) {
            (Self::Digital(then), Self::Digital(now)) => {
                Timings { hertz: now.hertz, ..then } == now && (now.hertz - then.hertz).abs() <= SAME_RATE * then.hertz
            }
            (Self::Analogue(then), Self::Analogue(now)) => then & now != 0,
            // Some receivers cannot measure while they capture.
            _ => now == Self::Unknown,
        }
    }
}

impl From<ioctl::DvTimings> for Timings {
    fn from(timings: ioctl::DvTimings) -> Self {
        let ioctl::DvTimings { width, height, interlaced, pixel_clock, blank_columns, blank_rows, flags, .. } = timings;
        let total = |active, blank: &[u32]| f64::from(active) + blank.iter().copied().map(f64::from).sum::<f64>();
        let fields = if interlaced != 0 { 2 } else { 1 };
        let pixels = total(width, &blank_columns) * total(height, &blank_rows[..3 * fields]);
        let slowed = if flags & ioctl::REDUCED_RATE != 0 { 1.001 } else { 1.0 };
        let hertz = pixel_clock as f64 * fields as f64 / pixels.max(1.0) / slowed;
        Self { width, height, is_interlaced: fields == 2, hertz }
    }
}

impl fmt::Display for Reception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Digital(Timings { width, height, is_interlaced, hertz }) => {
                let scan = if *is_interlaced { 'i' } else { 'p' };
                write!(f, "{width}×{height}{scan} at {} Hz", (hertz * 100.0).round() / 100.0)
            }
            Self::Analogue(standards) if standards & !OF_525_LINES == 0 => f.write_str("analogue, 525 lines"),
            Self::Analogue(standards) if standards & OF_525_LINES == 0 => f.write_str("analogue, 625 lines"),
            Self::Analogue(_) => f.write_str("analogue"),
            Self::Unknown => f.write_str("not reported by the device"),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ntsc_is_set_as_one_standard() {
        let (pal, ntsc, japan) = (0xff, 0xb000, 0x2000);
        let cases = [(pal, ntsc), (ntsc, ntsc), (japan, ntsc), (ntsc, pal), (pal, pal)];
        assert_eq!(
            cases.map(|(set, found)| super::standard_to_set(set, found)),
            [Some(0x1000), Some(0x1000), None, Some(pal), None]
        );
    }
}
