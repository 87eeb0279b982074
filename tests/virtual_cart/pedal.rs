//! A USB keyboard stands in for the pedal.

use serde_json::{Value, json};

use crate::guest::{Guest, until};

const CONFIG: &str = "capture.pipeline = 'videotestsrc is-live=true ! video/x-raw,width=320,height=180,framerate=2/1'
display.pipeline = 'fakesink'
models.colon = 'off'
markers.back_on_after_s = 3600
pedal = { device = 'DEVICE', keys = { a = 'markers', b = 'sound' } }";

fn press(guest: &mut Guest, key: &str, hold_ms: u32) {
    guest.qmp("send-key", json!({ "keys": [{ "type": "qcode", "data": key }], "hold-time": hold_ms }));
}

fn until_switches(guest: &mut Guest, markers: bool, sound: bool) {
    until("the switches follow the pedal", || {
        let status: Value = serde_json::from_str(&guest.attempt("endocart status --json").ok()?).unwrap();
        (status["switches"]["markers"] == markers && status["switches"]["sound"] == sound).then_some(())
    });
}

fn until_logged(guest: &mut Guest, line: &str, times: usize) {
    until(line, || (guest.run("journalctl -u cart -o cat").matches(line).count() >= times).then_some(()));
}

#[test]
fn a_pedal_is_grabbed_ignores_repeats_and_survives_replugging() {
    let mut guest = Guest::boot("pedal");
    guest.copy_in(env!("CARGO_BIN_EXE_endocart"), "/usr/bin/endocart");
    let device = until("the keyboard is there", || guest.attempt("ls /dev/input/by-id/*-event-kbd").ok());
    guest.write("/etc/endocart/cart.toml", CONFIG.replace("DEVICE", &device));
    guest.run(&format!(
        "systemd-run -u cart endocart run; systemd-run -u other -p StandardOutput=file:/run/seen cat {device}"
    ));
    until_logged(&mut guest, "listening to the pedal", 1);

    // Held long enough for the kernel to repeat it many times.
    press(&mut guest, "a", 2000);
    press(&mut guest, "b", 100);
    until_switches(&mut guest, false, false);
    assert_eq!(guest.run("journalctl -u cart -o cat").matches("KEY_A").count(), 1);
    assert_eq!(guest.run("wc -c </run/seen"), "0", "another reader saw the keys");

    guest.qmp("device_del", json!({ "id": "pedal" }));
    until_logged(&mut guest, "no pedal at", 1);
    guest.qmp("device_add", json!({ "driver": "usb-kbd", "id": "pedal", "port": "1" }));
    until_logged(&mut guest, "listening to the pedal", 2);
    press(&mut guest, "a", 100);
    until_switches(&mut guest, true, false);
}
