//! The computer itself: its software, power mode, clocks, temperature and NVIDIA's display driver.

use super::{Check, Topic};
use crate::os::machine::{Machine, PowerModes};

/// An Orin slows itself down at 99 °C.
const WARM: f64 = 85.0;
const HOT: f64 = 95.0;

pub fn examine(machine: &Machine) -> Vec<Check> {
    let system = Topic("system").ok(machine.describe());
    let checks = [
        Some(system),
        machine.is_jetson().then(|| power(machine)),
        clocks(machine),
        temperature(machine),
        modeset(machine),
    ];
    checks.into_iter().flatten().collect()
}

fn power(machine: &Machine) -> Check {
    const TOPIC: Topic = Topic("power mode");
    match machine.power_modes() {
        Some(PowerModes { current, fastest }) if current == fastest => TOPIC.ok(current.name),
        Some(PowerModes { current, fastest }) => TOPIC.warning(
            format!("{}, which is slower than {}", current.name, fastest.name),
            format!(
                "if supply and cooling allow: sudo nvpmodel -m {} && sudo endocart engine build --force",
                fastest.id
            ),
        ),
        None => TOPIC.warning("nvpmodel's files do not name one", "ask it yourself: sudo nvpmodel -q"),
    }
}

/// `jetson_clocks` raises the least frequency of every clock to its greatest. The first core's stands for them all.
fn clocks(machine: &Machine) -> Option<Check> {
    const TOPIC: Topic = Topic("clocks");
    let megahertz = |limit: &str| {
        let kilohertz = machine.read(format!("sys/devices/system/cpu/cpu0/cpufreq/scaling_{limit}_freq"))?;
        Some(kilohertz.parse::<u32>().ok()? / 1000)
    };
    let (least, most) = megahertz("min").zip(megahertz("max")).filter(|_| machine.is_jetson())?;
    Some(if least < most {
        TOPIC.warning(
            format!(
                "they fall from {most} to {least} MHz under a light load, which delays the picture and the markers"
            ),
            "if supply and cooling allow, run this at each boot: sudo jetson_clocks",
        )
    } else {
        TOPIC.ok(format!("held at {most} MHz"))
    })
}

/// `None` if the driver is not loaded. Only root may read its parameter.
fn modeset(machine: &Machine) -> Option<Check> {
    const TOPIC: Topic = Topic("nvidia-drm");
    Some(match machine.read("sys/module/nvidia_drm/parameters/modeset")?.as_str() {
        "Y" => TOPIC.ok("loaded with modeset=1"),
        _ => TOPIC.warning(
            "loaded without modeset=1, so it offers no monitor",
            "sudo modprobe -r nvidia-drm && sudo modprobe nvidia-drm modeset=1",
        ),
    })
}

fn temperature(machine: &Machine) -> Option<Check> {
    const TOPIC: Topic = Topic("temperature");
    const COOL: &str = "clear the vents and check the fan; a hot processor slows down, and markers then lapse";
    let hottest = machine.temperatures().into_iter().max_by(|a, b| a.celsius.total_cmp(&b.celsius))?;
    let detail = format!("{:.0} °C at the hottest sensor, {}", hottest.celsius, hottest.name);
    Some(match hottest.celsius {
        HOT.. => TOPIC.failure(detail, COOL),
        WARM.. => TOPIC.warning(detail, COOL),
        _ => TOPIC.ok(detail),
    })
}
