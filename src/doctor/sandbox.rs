//! Compares what the daemon can reach with what the machine has.

use std::path::PathBuf;

use super::{Check, Topic};
use crate::daemon::service::sandbox::SandboxView;
use crate::os::machine::Machine;

const TOPIC: Topic = Topic("sandbox");
const USE_THE_UNIT: &str = "run it as the packaged service, and undo overrides: systemctl cat endocart";

/// `nodes` are the device nodes that are seen from outside, each with its usual group.
pub fn examine(machine: &Machine, view: &SandboxView, nodes: &[(PathBuf, &str)]) -> Vec<Check> {
    let mut checks = devices(view, nodes);
    checks.extend([real_time(view), privacy(machine, view)]);
    if !view.can_write_cache {
        let detail = format!("it cannot write to {}, so engines are built at every start", view.cache.display());
        checks.push(TOPIC.warning(detail, "take [inference] cache out of the configuration"));
    }
    checks
}

fn devices(view: &SandboxView, nodes: &[(PathBuf, &str)]) -> Vec<Check> {
    let complaint = |(node, group): &(PathBuf, &str)| {
        // Without a pedal, a chime or a relay there is still a marked picture.
        let complain = if ["video", "render"].contains(group) { Topic::failure } else { Topic::warning };
        let (detail, remedy) = match view.devices.get(node) {
            Some(None) => return None,
            Some(Some(refusal)) => (
                format!("user {} cannot use {}: {refusal}", view.user, node.display()),
                format!("give it to the group `{group}` with a udev rule, and keep DeviceAllow out of the unit"),
            ),
            None => (format!("{} is hidden from it", node.display()), "take PrivateDevices out of the unit".into()),
        };
        Some(complain(TOPIC, detail, remedy))
    };
    let complaints: Vec<_> = nodes.iter().filter_map(complaint).collect();
    let names: Vec<_> = nodes.iter().map(|(node, _)| node.to_string_lossy().replace("/dev/", "")).collect();
    if !complaints.is_empty() {
        complaints
    } else if names.is_empty() {
        vec![TOPIC.ok(format!("user {}; this machine has no devices to reach", view.user))]
    } else {
        vec![TOPIC.ok(format!("user {} reaches {}", view.user, names.join(", ")))]
    }
}

fn real_time(view: &SandboxView) -> Check {
    const NONE: &str = "video has no real-time priority";
    match (view.real_time_threads.as_slice(), view.real_time_limit) {
        ([], Some(0)) => TOPIC.warning(NONE, USE_THE_UNIT),
        // A kernel built with RT_GROUP_SCHED gives a service's control group no real-time budget.
        ([], _) => TOPIC.warning(
            format!("{NONE}, though it is allowed"),
            "echo kernel.sched_rt_runtime_us=-1 | sudo tee /etc/sysctl.d/endocart.conf && sudo reboot",
        ),
        (threads, _) => TOPIC.ok(format!("real-time threads: {}", threads.join(", "))),
    }
}

fn privacy(machine: &Machine, view: &SandboxView) -> Check {
    if view.has_core_dumps {
        TOPIC.failure("a crash could write pictures to disk", USE_THE_UNIT)
    } else if !view.is_memory_locked && machine.has_swap_on_disk() {
        TOPIC.failure("pictures could reach swap", format!("switch swap off, or {USE_THE_UNIT}"))
    } else {
        TOPIC.ok("no picture can reach a core dump or swap")
    }
}
