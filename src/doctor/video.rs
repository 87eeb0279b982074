//! Checks of the video path: GStreamer's plugins, the capture device and the monitor. Also the pedal.

use super::inventory::{self, Inventory};
use super::{Check, Topic, output_of};
use crate::config::{Config, DEFAULT_DEVICE};
use crate::daemon::service::sandbox::refusal;
use crate::os::machine::Machine;
use crate::os::withhold::Text;
use crate::video::{has_desktop, plugins};

const LIST: &str = "copy its line from `sudo endocart devices` into the configuration";

pub fn examine(machine: &Machine, config: &Config, is_running: bool) -> Vec<Check> {
    let inventory = Inventory::take();
    let mut checks = elements(config);
    let others = [
        capture(config, &inventory),
        monitor(config, &inventory, is_running),
        heartbeat(machine, config),
        pedal(config),
    ];
    checks.extend(others.into_iter().flatten());
    checks
}

fn uses_a_device(config: &Config) -> bool {
    config.capture.file.is_none() && config.capture.pipeline.is_none()
}

fn uses_a_monitor(config: &Config) -> bool {
    config.display.pipeline.is_none() && (config.display.names_a_monitor() || !has_desktop())
}

fn elements(config: &Config) -> Vec<Check> {
    const TOPIC: Topic = Topic("GStreamer");
    let chimes = config.sound.enabled && config.sound.pipeline.is_none();
    // Each with its package, whether this cart uses it, and what is lost without it, if not the picture.
    let wanted = [
        ("videoconvert", "gstreamer1.0-plugins-base", true, None),
        ("v4l2src", "gstreamer1.0-plugins-good", uses_a_device(config), None),
        ("alsasink", "gstreamer1.0-alsa", chimes, Some("there is no chime")),
        ("avdec_h264", "gstreamer1.0-libav", true, Some("most recordings cannot be read")),
    ];
    let present = plugins::elements();
    let missing =
        wanted.into_iter().filter(|(name, _, is_used, _)| *is_used && !present.iter().any(|found| found == name));
    let complaints = missing.map(|(name, package, _, loss)| match (loss, format!("sudo apt install {package}")) {
        (Some(loss), remedy) => TOPIC.warning(format!("{name} is missing, so {loss}"), remedy),
        (None, remedy) => TOPIC.failure(format!("{name} is missing"), remedy),
    });
    std::iter::once(TOPIC.ok(plugins::version())).chain(complaints).collect()
}

fn capture(config: &Config, inventory: &Inventory) -> Option<Check> {
    const TOPIC: Topic = Topic("capture");
    let path = uses_a_device(config).then(|| config.capture.device.clone().unwrap_or(DEFAULT_DEVICE.into()))?;
    let name = Text::of_device_path(&path);
    let node = path.canonicalize().ok();
    let device = inventory.inputs.iter().flatten().find(|device| Some(&device.node) == node.as_ref());
    Some(match (device, refusal(&path)) {
        _ if node.is_none() => {
            TOPIC.failure(format!("{name} does not exist"), format!("plug the device in, and {LIST}"))
        }
        (None, Some(refusal)) => {
            TOPIC.failure(format!("{name}: {refusal}"), "run this with sudo, or join the group `video`")
        }
        (None, None) => {
            TOPIC.failure(format!("{name} captures no video"), format!("choose another device, and {LIST}"))
        }
        (Some(device), _) if path == device.node && path != device.path => TOPIC.warning(
            format!("{name} is {}, but may get another number when it is replugged", device.name),
            format!("under [capture], set: device = \"{}\"", device.path.display()),
        ),
        (Some(device), _) => TOPIC.ok(format!("{}: {}", device.name, inventory::signal(device))),
    })
}

fn monitor(config: &Config, Inventory { cards, .. }: &Inventory, is_running: bool) -> Option<Check> {
    const TOPIC: Topic = Topic("monitor");
    const NO_DESKTOP: &str = "sudo systemctl set-default multi-user.target && sudo reboot";
    if !uses_a_monitor(config) {
        return None;
    }
    if output_of("systemctl", &["is-active", "display-manager.service"]).as_deref() == Some("active") {
        return Some(TOPIC.failure("a desktop holds the display", NO_DESKTOP));
    }
    let wanted = config.display.connector.as_deref();
    let mut connectors =
        cards.iter().flatten().flat_map(|card| card.connectors.iter().map(move |connector| (card, connector)));
    let found = connectors.find(|(_, connector)| {
        connector.has_monitor() && wanted.is_none_or(|name| name.eq_ignore_ascii_case(&connector.name))
    });
    let Some((card, connector)) = found else {
        return Some(match (cards.iter().find_map(|card| card.as_ref().err()), wanted) {
            (Some(refusal), _) => TOPIC.failure(refusal, "run this with sudo, or join the group `video`"),
            _ if cards.is_empty() => TOPIC.failure(
                "there is no display device",
                "load its driver; on a Jetson: sudo modprobe nvidia-drm modeset=1",
            ),
            (None, Some(name)) => TOPIC.failure(format!("there is none on {name}"), format!("switch it on, or {LIST}")),
            (None, None) => TOPIC.failure("none is connected", "connect it and switch it on"),
        });
    };
    let lacking = config.display.mode.filter(|&wanted| !connector.modes.iter().any(|mode| mode.is(wanted)));
    Some(match lacking {
        Some(mode) => TOPIC.failure(format!("{} has no mode {mode}", connector.name), "take `mode` out of [display]"),
        None if !card.is_atomic => TOPIC.failure(
            format!("the driver {} has no atomic mode setting", card.driver),
            "under [display], set: pipeline = \"kmssink force-modesetting=true\"",
        ),
        None if card.is_held && !is_running => TOPIC.failure(
            format!("another program holds {}", card.device.display()),
            format!("stop it; `sudo fuser -v {}` names it", card.device.display()),
        ),
        None => TOPIC.ok(format!("{} on {}, which prefers {}", connector.name, card.driver, connector.modes[0])),
    })
}

/// The kernel drives such a pin without complaint, and cannot see that nothing comes out.
fn heartbeat(machine: &Machine, config: &Config) -> Option<Check> {
    (machine.is_jetson() && config.bypass.line.is_some()).then(|| {
        Topic("heartbeat").warning(
            "since JetPack 6 a header pin stays dead until the pinmux makes it a GPIO output, and no program can tell",
            "measure 10 Hz on the pin while the picture is live; if there is none, see \"Bypass heartbeat\" in docs/signals.md",
        )
    })
}

fn pedal(config: &Config) -> Option<Check> {
    let path = config.pedal.device.as_ref()?;
    let name = Text::of_device_path(path);
    Some(if path.exists() {
        Topic("pedal").ok(name)
    } else {
        Topic("pedal").warning(format!("{name} does not exist"), format!("plug it in, and {LIST}"))
    })
}
