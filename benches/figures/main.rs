//! Takes the figures of `docs/performance.md`, and prints them as its tables. Run it on a quiet machine.
//!
//! usage: make figures [ROW_SECONDS=10] [ONLY="rig monitor video markers record stages analyze"]

#[path = "../../tests/hil/boxes.rs"]
mod boxes;
#[path = "../../tests/kit/mod.rs"]
mod kit;
mod live;
mod monitor;
mod offline;
mod record;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let seconds = arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(10.0);
    let parts = [
        ("rig", live::rig as fn(f64)),
        ("monitor", monitor::table),
        ("video", live::video),
        ("markers", live::markers),
        ("record", record::record),
        ("stages", offline::stages),
        ("analyze", offline::analyze),
    ];
    let only: Vec<_> = arguments.iter().filter(|argument| argument.parse::<f64>().is_err()).collect();
    assert!(only.iter().all(|name| parts.iter().any(|(part, _)| part == name)), "no such part among {only:?}");
    let machine = endocart::latency::stamp::MachineStamp::this();
    println!("{}; {}; {}; {seconds} s a row", machine.hardware, machine.system, machine.gstreamer);
    for (name, part) in parts.into_iter().filter(|(name, _)| only.is_empty() || only.iter().any(|it| it == name)) {
        println!("\n## {name}\n");
        part(seconds);
    }
}

fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn ms(value: Option<f64>) -> String {
    value.map_or("none".into(), |value| format!("{value:.2}"))
}

fn less(a: Option<f64>, b: Option<f64>) -> String {
    ms(a.zip(b).map(|(a, b)| a - b))
}
