//! Signals and their faults.

use crate::guest::Guest;

#[test]
fn the_picture_reaches_the_monitor() {
    let mut guest = Guest::boot("signals");
    guest.copy_in(env!("CARGO_BIN_EXE_endocart"), "/usr/bin/endocart");
    guest.write("/etc/endocart/cart.toml", "models.colon = 'off'");
    guest.run("v4l2-ctl --set-dv-bt-timings index=0; systemd-run -u cart endocart run");
    guest.until_screen("colour bars", |screen| {
        screen.pixels().filter(|pixel| pixel[0] > 150 && pixel[2] < 50).count() > 50_000
    });
}
