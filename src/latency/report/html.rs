//! One page that needs no other file, laid out as the four bench tests of 21 CFR 876.1520(b)(2).

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::{RgbImage, imageops};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::text::{Rows, figure};
use super::{Detail, Report, plots};
use crate::latency::figures::Timed;

const PICTURE_WIDTH: u32 = 960;

pub fn page(report: &Report, Detail { figures, example }: &Detail) -> anyhow::Result<String> {
    let measured = &report.measured;
    let subject = &report.subject;
    let title = subject.name.as_ref().map_or("Latency report".into(), |name| format!("Latency report: {name}"));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (title) }
                p.note {
                    (report.rig.time) " · " (report.seconds) " s of " (report.stimulus.format) ". "
                    "The sections follow the bench tests of 21 CFR 876.1520(b)(2). This is no regulatory submission."
                }
                div.cards {
                    div { "Video delay, median" b { (figure(measured.video_delay_ms.p50, " ms")) } }
                    div { "Marker delay, median" b { (figure(measured.marker_delay_ms.p50, " ms")) } }
                    div { "Frames dropped" b { (measured.frames.dropped) " of " (measured.frames.sent) } }
                    div { "Picture visibly changed" b { (figure(measured.pixels.visibly_changed_pct, "%")) } }
                }
                (budgets(report))

                h2 { "(i) The algorithm alone" }
                p.note { "The rig shows a few plain lesions in order to time them. That says nothing of accuracy on patients." }
                (table(report.lesion_rows()))
                @for model in subject.models.iter().filter(|model| !model.figures.is_empty()) {
                    details {
                        summary {
                            "Figures from the card of " (model.name) ", not measured in this run"
                            @if model.simulated { "; it learned from simulated images" }
                        }
                        table { @for (name, value) in &model.figures { tr { th scope="row" { (name) } td { (value) } } } }
                    }
                }

                h2 { "(ii) Pixel-level degradation" }
                p.note { "Frames that came back, against those that were sent. The zone round a lesion is left out." }
                (table(report.pixel_rows()))
                @if let Some(example) = example {
                    div.pair {
                        (picture(&example.returned, "A frame as it came back.")?)
                        (picture(&example.changes, "Its changed pixels: blue in the zone round the lesion, amber elsewhere.")?)
                    }
                }

                h2 { "(iii) Marker delay" }
                p.note { "From sending a lesion's first frame until a frame comes back with something drawn round it." }
                (table(report.marker_rows()))
                (delay_plots(&figures.markers, &[], report.seconds, "Lesions", "Each lesion, by the time of its onset.")?)

                h2 { "(iv) Video delay" }
                p.note { "From sending a frame until it first comes back, told by the number in its pixels." }
                (table(report.video_rows()))
                @let caption = "Median and longest delay over the run. Orange ticks are dropped frames.";
                (delay_plots(&figures.video, &figures.drops, report.seconds, "Frames", caption)?)

                (set_up(report))
            }
        }
    };
    Ok(page.into_string())
}

fn table(rows: Rows) -> Markup {
    html! { table { @for (name, value) in rows { tr { th scope="row" { (name) } td { (value) } } } } }
}

fn budgets(report: &Report) -> Markup {
    html! {
        @if !report.budgets.is_empty() {
            table {
                tr { th { "Budget" } th { "Measured" } th { "Limit" } th { "Verdict" } }
                @for result in &report.budgets {
                    @let word = if result.met { "met" } else { "missed" };
                    tr {
                        td { code { (result.figure) } }
                        td { (figure(result.measured, "")) }
                        td { (result.limit) }
                        td class=(word) { (word) }
                    }
                }
            }
        }
    }
}

fn delay_plots(delays: &[Timed], drops: &[f64], seconds: f64, of_what: &str, caption: &str) -> anyhow::Result<Markup> {
    Ok(html! {
        @if !delays.is_empty() {
            div.pair {
                figure { (PreEscaped(plots::distribution(delays, of_what)?)) figcaption { (of_what) " by their delay." } }
                figure { (PreEscaped(plots::time_line(delays, drops, seconds)?)) figcaption { (caption) } }
            }
        }
    })
}

fn picture(image: &RgbImage, caption: &str) -> anyhow::Result<Markup> {
    let width = image.width().min(PICTURE_WIDTH);
    let mut jpeg = Vec::new();
    let small = imageops::thumbnail(image, width, (image.height() * width / image.width()).max(1));
    JpegEncoder::new_with_quality(&mut jpeg, 88).encode_image(&small)?;
    let address = format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg));
    Ok(html! { figure { img src=(address) alt=(caption); figcaption { (caption) } } })
}

fn set_up(Report { rig, stimulus, sensor, subject, .. }: &Report) -> Markup {
    let mut rows = vec![
        ("Rig's hardware", rig.hardware.clone()),
        ("Rig's software", format!("endocart {}, {}, {}", rig.endocart, rig.gstreamer, rig.system)),
        ("Stimulus", format!("{}: {}", stimulus.format, stimulus.pipeline)),
        ("Sensor", format!("{}: {}", sensor.format, sensor.pipeline)),
    ];
    for model in &subject.models {
        let files = model.sha256.iter();
        rows.extend(files.map(|(precision, hash)| ("Model", format!("{} in {precision}, SHA-256 {hash}", model.name))));
    }
    html! {
        h2 { "Set-up" }
        (table(rows))
        @match &subject.configuration {
            Some(toml) => details { summary { "The box's configuration, as given to the rig" } pre { (toml) } },
            None => p.note { "The box's model and configuration are not known to the rig. For an endocart, give --config." },
        }
    }
}
