//! The facts on the set-up page.

use crate::daemon::observer::Snapshot;
use crate::daemon::status::Signal;
use crate::daemon::video_path::layers::SetupFacts;
use crate::pixels::format::Layout;
use crate::pixels::geometry::xywh;

/// More would not fit on one line.
const ADDRESSES_SHOWN: usize = 2;

pub fn facts(snapshot: &Snapshot, layout: Option<Layout>) -> SetupFacts {
    let system = rustix::system::uname();
    let kernel = system.release().to_string_lossy();
    vec![
        ("Signal", signal(snapshot, layout)),
        ("Picture area", picture_area(snapshot)),
        ("Model", model(snapshot)),
        ("Versions", format!("endocart {}, Linux {kernel}", env!("CARGO_PKG_VERSION"))),
        ("Host", system.nodename().to_string_lossy().into()),
        ("Address", addresses()),
        ("To close", "endocart ctl setup off".into()),
    ]
}

fn signal(snapshot: &Snapshot, layout: Option<Layout>) -> String {
    let (Signal::Live, Some(Layout { format, colour, width, height })) = (snapshot.signal, layout) else {
        return "none".into();
    };
    let rate = snapshot.period.map(|period| format!(" at {:.2} Hz", 1.0 / period.as_secs_f64())).unwrap_or_default();
    let encoding = format!("{format:?}, {:?}", colour.matrix).to_uppercase();
    let range = if colour.full_range { "full" } else { "limited" };
    format!("{width}×{height}{rate}, {encoding}, {range} range")
}

fn picture_area(snapshot: &Snapshot) -> String {
    let Some(area) = snapshot.live_survey().and_then(|survey| survey.area) else { return "none".into() };
    let is_configured = snapshot.settings.live.picture.fixed_area() == Some(area);
    format!("{:?}, {}", xywh(area), if is_configured { "as configured" } else { "found automatically" })
}

fn model(snapshot: &Snapshot) -> String {
    match snapshot.model() {
        Some(model) => format!("{} on {} in {}", model.card.name, model.choice.backend, model.choice.precision),
        None => snapshot.reason().unwrap_or_default(),
    }
}

fn addresses() -> String {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let mut addresses: Vec<_> = interfaces.iter().filter(|it| !it.is_loopback()).map(|it| it.ip()).collect();
    addresses.sort();
    let shown: Vec<_> = addresses.iter().take(ADDRESSES_SHOWN).map(ToString::to_string).collect();
    if shown.is_empty() { "no network".into() } else { shown.join(", ") }
}
