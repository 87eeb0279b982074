//! The facts on the set-up page.

use super::shared::Shared;
use crate::overlay::{self, Patch};
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Rect, xywh};

pub fn page(shared: &Shared, layout: Layout, picture: Option<Rect>) -> Patch {
    let (status, settings) = (shared.status(), shared.settings());
    let Layout { format, colour, width, height } = layout;
    let rate = shared
        .video
        .lock()
        .period
        .map(|period| format!(" at {:.2} Hz", 1.0 / period.as_secs_f64()))
        .unwrap_or_default();
    let range = if colour.full_range { "full" } else { "limited" };
    let signal = status.size.map(|_| {
        format!("{width}×{height}{rate}, {}, {range} range", format!("{format:?}, {:?}", colour.matrix).to_uppercase())
    });
    let origin = if picture.is_some() && picture == settings.config.picture.fixed_area() {
        "as configured"
    } else {
        "found automatically"
    };
    let model =
        status.model.map(|model| format!("{} on {} in {}", model.name, model.choice.backend, model.choice.precision));
    let interfaces =
        if_addrs::get_if_addrs().unwrap_or_default().into_iter().filter(|interface| !interface.is_loopback());
    let mut addresses: Vec<_> = interfaces.map(|interface| interface.ip()).collect();
    addresses.sort();
    let addresses: Vec<_> = addresses.iter().take(2).map(ToString::to_string).collect();
    let system = rustix::system::uname();
    let facts = [
        ("Signal", signal.unwrap_or("none".into())),
        ("Picture area", picture.map_or("none".into(), |area| format!("{:?}, {origin}", xywh(area)))),
        ("Model", model.or(status.reason).unwrap_or_default()),
        ("Versions", format!("endocart {}, Linux {}", env!("CARGO_PKG_VERSION"), system.release().to_string_lossy())),
        ("Host", system.nodename().to_string_lossy().into()),
        ("Address", if addresses.is_empty() { "no network".into() } else { addresses.join(", ") }),
        ("To close", "endocart ctl setup off".into()),
    ];
    overlay::setup_page(&settings.style, layout, picture, &facts)
}
