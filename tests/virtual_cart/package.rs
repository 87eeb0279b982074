//! The Debian package, from its installation to its purge.

use std::path::Path;

use image::RgbImage;
use serde_json::{Value, json};

use crate::guest::{Guest, until};
use crate::parcel::{self, is_marked, sh};

const EDITED: &str = "\
capture.pipeline = 'filesrc location=/opt/scene/screen.png ! pngdec ! videoconvert ! video/x-raw,format=BGRx ! imagefreeze is-live=true ! video/x-raw,framerate=3/1'
display.mode = '640x480'
models.colon = '/opt/scene/dye.toml'
latency = { max_video_ms = 5000, max_result_age_ms = 10000 }
markers.confirm_ms = 0
";

/// While `/run/hold` exists a restart waits, which leaves time to look at the monitor.
const HOLD: &str = "[Service]\nExecStartPre=+/bin/sh -c 'while [ -e /run/hold ]; do sleep 0.5; done'";
const DROP_IN: &str = "/etc/systemd/system/endocart.service.d";

#[test]
fn unpacked_anywhere_it_analyses_a_video() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "dpkg-deb -x '{}' root; endocart() {{ env -i HOME=\"$PWD\" root/usr/bin/endocart \"$@\"; }}
         endocart simulate colon --seed 12 --count 4 --out stills
         gst-launch-1.0 -q multifilesrc location=stills/images/%06d.png caps=image/png,framerate=2/1 ! pngdec \
             ! videoconvert ! video/x-raw,format=I420 ! x264enc pass=qual ! mp4mux ! filesink location=clip.mp4
         echo 'markers.confirm_ms = 0' >cart.toml; endocart analyze --config cart.toml clip.mp4",
        parcel::package().display()
    );
    let output = sh(folder.path(), &script);
    let frames: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(frames.len(), 4);
    assert!(frames.iter().any(|frame| frame["findings"] != json!([])), "{output}");
}

/// One test, since each step needs the one before and a boot is slow.
#[test]
fn a_cart_is_installed_upgraded_abused_and_purged() {
    let folder = tempfile::tempdir().unwrap();
    let mut guest = Guest::boot_on_its_own_time("package");
    install_and_upgrade(&mut guest, folder.path());
    lose_power_in_mid_write(&mut guest);
    inspect_the_sandbox(&mut guest);
    stay_black_while_down(&mut guest);
    for signal in ["KILL", "STOP"] {
        recover_from(&mut guest, signal);
    }
    show_the_key_colour_while_down(&mut guest);
    purge(&mut guest);
}

fn install_and_upgrade(guest: &mut Guest, folder: &Path) {
    std::fs::copy(parcel::earlier_package(folder), guest.folder.join("share/earlier.deb")).unwrap();
    std::fs::copy(parcel::package(), guest.folder.join("share/endocart.deb")).unwrap();
    guest.copy_in(parcel::dyed_scene(folder), "/opt/scene");
    guest.write(&format!("{DROP_IN}/hold.conf"), HOLD);
    guest.run("chmod -R a+rX /opt/scene; dpkg -i /share/earlier.deb; systemctl is-enabled endocart");
    guest.until_screen("a picture after the installation", |screen| screen.dimensions() == parcel::SIZE);

    guest.run(&format!("cat >/etc/endocart/cart.toml <<'END'\n{EDITED}END"));
    guest.run("dpkg --force-confold -i /share/endocart.deb; sync");
    assert_eq!(guest.run("cat /etc/endocart/cart.toml"), EDITED.trim_end());
    guest.until_screen("markers after the upgrade", is_marked);
}

/// The daemon has only just saved a reload's settings, and an editor is halfway through the next.
fn lose_power_in_mid_write(guest: &mut Guest) {
    guest.run("sed -i 's/confirm_ms = 0/confirm_ms = 1/' /etc/endocart/cart.toml; systemctl reload endocart");
    until("the reload is kept", || guest.attempt("grep -qx 'confirm_ms = 1' /var/lib/endocart/last-good.toml").ok());
    guest.run("truncate -s 40 /etc/endocart/cart.toml; sync /etc/endocart/cart.toml");
    guest.cut_power();
    let is_amber = |pixel: &&image::Rgb<u8>| pixel[0] > 230 && (150..220).contains(&pixel[1]) && pixel[2] < 60;
    guest.until_screen("markers and a caution after the power cut", |screen| {
        is_marked(screen) && screen.pixels().filter(is_amber).count() > 100
    });
    assert!(guest.run("endocart status --json").contains("\"last_good_config\":true"));
    guest.run("journalctl -b -u endocart -p err | grep 'cart.toml, line 1'");
    guest.run("grep -qx 'confirm_ms = 1' /var/lib/endocart/last-good.toml");
    guest.run(&format!("cat >/etc/endocart/cart.toml <<'END'\n{EDITED}END"));
}

fn inspect_the_sandbox(guest: &mut Guest) {
    let report = guest.run("endocart doctor --bundle /share/bundle.txt || true; endocart devices");
    std::fs::write(guest.folder.join("doctor.txt"), &report).unwrap();
    let sandbox: Vec<_> = report.lines().filter(|line| line.contains(" sandbox ")).collect();
    assert!(sandbox.len() >= 3 && sandbox.iter().all(|line| line.starts_with("ok")), "{report}");
    for reached in ["dri/card0", "input/event0", "video0", "real-time threads: ", "device = \"/dev/v4l/by-path/"] {
        assert!(report.contains(reached), "{reached}: {report}");
    }
    let classes = guest.run("ps -Lo cls= -C endocart-model | sort -u");
    assert_eq!(classes.trim(), "TS");
    let status_as = |groups| format!("setpriv --reuid nobody --regid nogroup {groups} endocart status");
    assert!(guest.attempt(&status_as("--clear-groups")).unwrap_err().contains("Permission denied"));
    guest.run(&status_as("--groups endocart"));
    guest.run("setpriv --reuid nobody grep '^endocart_frames_shown_total' /run/endocart/endocart.prom");
}

fn stay_black_while_down(guest: &mut Guest) {
    let is_black = |screen: &RgbImage| screen.iter().all(|&level| level == 0);
    guest.run("touch /run/hold; kill -STOP $(systemctl show -P MainPID endocart)");
    guest.until_screen("black in place of a frozen frame", is_black);
    guest.qmp("send-key", json!({ "keys": [{ "type": "qcode", "data": "b" }] }));
    guest.run("echo '<0>a message from the kernel' >/dev/kmsg; echo text >/dev/tty0");
    assert!(is_black(&guest.screen()));
    guest.run(&format!("rm -r /run/hold {DROP_IN}; systemctl daemon-reload"));
    guest.until_screen("markers after the hold", is_marked);
    // That was one crash, and two more follow. A third would mean pass-through, but a clean restart forgets it.
    guest.run("systemctl restart endocart");
    guest.until_screen("markers after the restart", is_marked);
}

/// Leaves the seconds until the new daemon's first frame, by the guest's own clock, in `recovery-SIGNAL.txt`.
fn recover_from(guest: &mut Guest, signal: &str) {
    let script = format!(
        "old=$(systemctl show -P MainPID endocart); read -r killed _ </proc/uptime; kill -{signal} $old; sleep 4
         until [ $(systemctl show -P MainPID endocart) != $old ] && systemctl -q is-active endocart; do sleep 1; done
         systemctl show -P ActiveEnterTimestampMonotonic endocart | awk \"{{ print \\$1 / 1e6 - $killed }}\""
    );
    let seconds = guest.run(&script);
    std::fs::write(guest.folder.join(format!("recovery-{signal}.txt")), seconds).unwrap();
    guest.until_screen(&format!("markers after SIG{signal}"), is_marked);
}

/// Black would hide the processor's picture behind a keyer.
fn show_the_key_colour_while_down(guest: &mut Guest) {
    let key_pixels = |screen: &RgbImage| screen.pixels().filter(|pixel| pixel.0 == [255, 0, 255]).count();
    guest.write(&format!("{DROP_IN}/hold.conf"), HOLD);
    guest.run("echo 'display.picture = false' >>/etc/endocart/cart.toml; systemctl daemon-reload");
    guest.run("systemctl restart endocart-screen");
    guest.until_screen("markers on the key colour", |screen| is_marked(screen) && key_pixels(screen) > 250_000);
    guest.run("touch /run/hold; kill -KILL $(systemctl show -P MainPID endocart)");
    guest.until_screen("the key colour alone", |screen| key_pixels(screen) == screen.pixels().len());
    guest.run(&format!("rm -r /run/hold {DROP_IN}; systemctl daemon-reload"));
}

fn purge(guest: &mut Guest) {
    guest.run("dpkg --purge endocart");
    assert_eq!(guest.run("find /etc /run /usr /var -xdev -iname '*endocart*' ! -path '/run/systemd/*'"), "");
    assert!(guest.attempt("getent passwd endocart || pgrep endocart").is_err());
    assert_eq!(guest.run("cat /sys/class/tty/tty0/active"), "tty1");
}
