//! The computer itself: its software, power mode and temperature.

use super::{Check, Topic};
use crate::os::machine::{Machine, PowerModes};

/// An Orin slows itself down at 99 °C.
const WARM: f64 = 85.0;
const HOT: f64 = 95.0;

pub fn examine(machine: &Machine) -> Vec<Check> {
    let system = Topic("system").ok(machine.describe());
    [Some(system), machine.is_jetson().then(|| power(machine)), temperature(machine)].into_iter().flatten().collect()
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
