//! What is plugged in, printed as TOML to paste: the first likely choice as settings, and the rest as comments.

use std::fmt::{self, Formatter};
use std::path::{Path, PathBuf};

use crate::daemon::controls::pedal;
use crate::video::{CaptureDevice, Cards, Reception, UnreadableDevice, capture_devices, display_cards};

const MODES_LISTED: usize = 6;

pub struct Inventory {
    pub inputs: Vec<Result<CaptureDevice, UnreadableDevice>>,
    pub cards: Cards,
    pub pedals: Vec<(PathBuf, String)>,
}

impl Inventory {
    pub fn take() -> Self {
        Self { inputs: capture_devices(), cards: display_cards(), pedals: pedal::list() }
    }

    /// One with a measured signal, or else one that cannot tell, or else any.
    pub fn best_input(&self) -> Option<&CaptureDevice> {
        self.inputs.iter().flatten().min_by_key(|device| match device.signal {
            Ok(Reception::Digital(_) | Reception::Analogue(_)) => 0,
            Ok(Reception::Unknown) => 1,
            Err(_) => 2,
        })
    }

    fn write_inputs(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "[capture]")?;
        if self.inputs.is_empty() {
            comment(f, "No capture device was found. Plug one in, or load its driver.")?;
        }
        for device in &self.inputs {
            let device = match device {
                Ok(device) => device,
                Err(refusal) => {
                    comment(f, &refusal.to_string())?;
                    continue;
                }
            };
            let is_chosen = self.best_input().is_some_and(|best| best.node == device.node);
            comment(f, &format!("{} ({}, {}): {}", device.name, device.node.display(), device.driver, signal(device)))?;
            setting(f, is_chosen, "device", text(&device.path), "")?;
            if device.inputs.len() > 1 {
                for (index, name) in (0..).zip(&device.inputs) {
                    setting(f, is_chosen && index == device.input, "input", toml::Value::Integer(index.into()), name)?;
                }
            }
        }
        Ok(())
    }

    fn write_monitors(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "\n[display]")?;
        if self.cards.is_empty() {
            comment(f, "No display device was found. On a Jetson: sudo modprobe nvidia-drm modeset=1")?;
        }
        for refusal in self.cards.iter().filter_map(|card| card.as_ref().err()) {
            comment(f, &format!("{refusal}; run this with sudo"))?;
        }
        let connectors = || self.cards.iter().flatten().flat_map(|card| &card.connectors);
        let chosen = connectors().position(|connector| connector.has_monitor());
        for (index, connector) in connectors().enumerate() {
            let mut modes: Vec<_> = connector.modes.iter().map(ToString::to_string).collect();
            modes.dedup();
            let more = modes.len().saturating_sub(MODES_LISTED);
            modes.truncate(MODES_LISTED);
            if more > 0 {
                modes.push(format!("and {more} more"));
            }
            let note = if modes.is_empty() { "no monitor".into() } else { modes.join(", ") };
            setting(f, chosen == Some(index), "connector", connector.name.as_str().into(), &note)?;
        }
        Ok(())
    }

    /// None is chosen, since a pedal looks like any keyboard, and the daemon takes all of its keys.
    fn write_pedals(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "\n[pedal]")?;
        let advice = if self.pedals.is_empty() {
            "No pedal or keyboard was found. Only root and the group `input` can see them."
        } else {
            "Take the # from the pedal's line."
        };
        comment(f, advice)?;
        self.pedals.iter().try_for_each(|(path, name)| setting(f, false, "device", text(path), name))
    }
}

pub fn signal(device: &CaptureDevice) -> String {
    match device.signal {
        Ok(Reception::Unknown) => "it does not tell whether it has a signal".into(),
        Ok(reception) => reception.to_string(),
        Err(outage) if device.lacks_edid => format!("{outage}, until the daemon gives it an EDID"),
        Err(outage) => outage.to_string(),
    }
}

fn text(path: &Path) -> toml::Value {
    path.to_string_lossy().as_ref().into()
}

/// A device names itself, and must not be able to end the comment.
fn comment(f: &mut Formatter, text: &str) -> fmt::Result {
    writeln!(f, "# {}", text.replace(char::is_control, " "))
}

fn setting(f: &mut Formatter, is_chosen: bool, key: &str, value: toml::Value, note: &str) -> fmt::Result {
    write!(f, "{}{key} = {value}", if is_chosen { "" } else { "# " })?;
    if note.is_empty() { writeln!(f) } else { write!(f, "  ").and_then(|()| comment(f, note)) }
}

impl fmt::Display for Inventory {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        comment(f, "Put these lines under the same headings in /etc/endocart/cart.toml, in place of those there.")?;
        self.write_inputs(f)?;
        self.write_monitors(f)?;
        self.write_pedals(f)
    }
}
