//! What the package's tests take to the cart: the package, an earlier one, and a model that an emulator can run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use endocart::phantom::{self, Scene};
use image::{Rgb, RgbImage};

use crate::kit::models;

pub const SIZE: (u32, u32) = (640, 480);
const SPOT: (u32, u32) = (400, 220);
const RADIUS: u32 = 40;
/// Settings that cost an emulator little.
const LIGHT: &str =
    "capture.pipeline = 'videotestsrc is-live=true ! video/x-raw,format=BGRx,width=640,height=480,framerate=3/1'
display.mode = '640x480'
models.colon = 'off'";

/// Runs a script on this machine, and returns what it printed.
pub fn sh(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

pub fn package() -> &'static Path {
    static PACKAGE: OnceLock<PathBuf> = OnceLock::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    PACKAGE.get_or_init(|| root.join(sh(root, "scripts/make-deb.sh")))
}

/// An earlier release with another shipped configuration. It has no CPU runtime, which saves unpacking one.
pub fn earlier_package(folder: &Path) -> PathBuf {
    let script = format!(
        "dpkg-deb -R '{}' earlier; rm -r earlier/usr/lib/endocart/openvino earlier/DEBIAN/md5sums
         sed -i 's/^Version: .*/Version: 0.0.1/' earlier/DEBIAN/control
         echo \"{LIGHT}\" >earlier/etc/endocart/cart.toml
         dpkg-deb --root-owner-group -Zzstd -z1 --build earlier earlier.deb",
        package().display()
    );
    sh(folder, &script);
    folder.join("earlier.deb")
}

/// A phantom with a spot of blue dye, and a one-layer model that finds it. An emulated processor takes minutes over
/// a picture with the bundled model.
pub fn dyed_scene(folder: &Path) -> PathBuf {
    let folder = folder.join("scene");
    fs::create_dir(&folder).unwrap();
    let mut screen = RgbImage::new(SIZE.0, SIZE.1);
    phantom::screen(&phantom::colon::Live::new(12, 480, 400).picture(0.0).image, &mut screen);
    for (_, _, pixel) in screen.enumerate_pixels_mut().filter(|&(x, y, _)| from_spot(x, y) < f64::from(RADIUS)) {
        *pixel = Rgb([pixel[0] / 4, pixel[1] / 2, 170]);
    }
    screen.save(folder.join("screen.png")).unwrap();

    models::dye(&folder);
    folder
}

fn from_spot(x: u32, y: u32) -> f64 {
    f64::from(x.abs_diff(SPOT.0)).hypot(f64::from(y.abs_diff(SPOT.1)))
}

pub fn is_marked(screen: &RgbImage) -> bool {
    let near = screen.enumerate_pixels().filter(|&(x, y, _)| from_spot(x, y) < f64::from(2 * RADIUS));
    let green = near.filter(|(_, _, pixel)| pixel[1] > pixel[0].saturating_add(80) && pixel[1] > pixel[2]);
    screen.dimensions() == SIZE && green.count() > 4 * RADIUS as usize
}
