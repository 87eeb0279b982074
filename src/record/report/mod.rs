//! A procedure's report: one page that needs no other file, laid out for printing.

mod log;
mod time_line;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, ImageResult};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::picture::jpeg;
use crate::model::card::Mode;
use crate::procedure::event::Happening;
use crate::procedure::record::{Ending, Lesion, Record, Subject};
use crate::procedure::{Arm, ENDS_AFTER};
use crate::time::minutes_and_seconds;

/// Enough for a third of an A4 page's width at 240 dots an inch.
const THUMBNAIL_SIDE: u32 = 560;
const THUMBNAIL_QUALITY: u8 = 82;

/// A stored picture, made small and ready to be put into the page.
pub(super) struct Thumbnail {
    address: String,
}

type Thumbnails = BTreeMap<Subject, Thumbnail>;

impl Thumbnail {
    pub fn of(stored: &[u8]) -> ImageResult<Self> {
        let mut image = image::load_from_memory_with_format(stored, ImageFormat::Jpeg)?;
        if image.width().max(image.height()) > THUMBNAIL_SIDE {
            image = image.thumbnail(THUMBNAIL_SIDE, THUMBNAIL_SIDE);
        }
        let bytes = jpeg(&image.into_rgb8(), THUMBNAIL_QUALITY)?;
        Ok(Self { address: format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(bytes)) })
    }
}

pub(super) fn page(record: &Record, thumbnails: &Thumbnails) -> String {
    let heading = match record.mode() {
        Some(Mode::Colon) => "Colonoscopy: computer-aided findings",
        Some(Mode::Eus) => "Endoscopic ultrasound: computer-aided findings",
        None => "Endoscopy: no analysis took place",
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (record.study_id.as_ref().map_or(record.id.as_str(), |id| id.as_str())) " · " (heading) }
                style { (PreEscaped(include_str!("page.css"))) (footer(record)) }
            }
            body {
                h1 { (heading) }
                p.note { "Research software, not a medical device. These are a model's findings, and no diagnosis." }
                (identity(record))
                @for warning in warnings(record) { p.warning { (warning) } }
                (summary(record))
                (time_line::draw(record))
                (lesions(record, thumbnails))
                (snapshots(record, thumbnails))
                (log::events(record))
                (log::analysis(record))
                div.signature { span { "Endoscopist" } span { "Date and signature" } }
            }
        }
    };
    page.into_string()
}

/// Names the record on each printed page. Its id holds nothing that means anything in CSS.
fn footer(record: &Record) -> PreEscaped<String> {
    let content = format!(r#""{} · page " counter(page) " of " counter(pages)"#, record.id);
    PreEscaped(format!("@page {{ @bottom-right {{ content: {content}; font: 8pt system-ui; color: #56616d; }} }}"))
}

fn identity(record: &Record) -> Markup {
    let arm = match record.arm {
        Arm::Full => "Full: markers and classes are shown",
        Arm::Detect => "Detection only: markers are shown, and classes are not",
        Arm::Shadow => "Shadow: no finding is shown",
    };
    html! {
        table {
            tr { th { "Study id" } td { bdi { (record.study_id.as_ref().map_or("none given", |id| id.as_str())) } } }
            @if let Some(started) = record.started {
                tr { th { "Started" } td { (started.format("%-d %B %Y, %H:%M:%S (UTC%:z)")) } }
            }
            @if let Some(source) = &record.source {
                tr { th { "Recording" } td { (source) ", from " (range(record.start_s, record.end_s)) } }
            }
            tr { th { "Study arm" } td { (arm) } }
            tr { th { "Record" } td { (record.id) } }
        }
    }
}

fn warnings(record: &Record) -> impl Iterator<Item = &'static str> {
    let is_simulated = record.models.iter().any(|model| model.simulated);
    let warnings = [
        (
            record.ending == Ending::Unfinished,
            "This record is not closed. The procedure is still running, or the cart failed during it.",
        ),
        (record.ending == Ending::Full, "This record reached its limit. The procedure goes on in the next one."),
        (
            record.longest_outside_s >= ENDS_AFTER.as_secs_f64(),
            "The scope was out for over two minutes. Check that this record is of one patient.",
        ),
        (record.arm_changed, "The study arm was changed during the procedure. The list of events says when."),
        (is_simulated, "The model learned from simulated images, so its findings may say nothing of a patient."),
    ];
    warnings.into_iter().filter_map(|(holds, text)| holds.then_some(text))
}

fn summary(record: &Record) -> Markup {
    // Rounded down, so that 100% means all of it.
    let share = record.analysed_share.map(|share| format!("{:.0}%", (100.0 * share).floor()));
    html! {
        div.summary {
            div { "Duration" b { (minutes_and_seconds(record.duration_s())) } }
            @match record.withdrawal_s {
                Some(seconds) => div { "Withdrawal time" b { (minutes_and_seconds(seconds)) } },
                None if record.mode() == Some(Mode::Eus) => {}
                None => div { "Withdrawal time" b { "–" } small { "the caecum was not marked" } },
            }
            div { "Lesions" b { (record.lesion_count()) } small { "an estimate" } }
            div { "Analysis on" b { (share.as_deref().unwrap_or("–")) } small { "of the time in the body" } }
        }
    }
}

fn lesions(record: &Record, thumbnails: &Thumbnails) -> Markup {
    html! {
        h2 { "Lesions" }
        p.note {
            "The count is an estimate. Sightings are joined by time and appearance, so one lesion can be listed twice, "
            "and two can be listed as one. Markers too brief to be listed: " (record.brief_markers) "."
        }
        @if record.lesions.is_empty() { p { "No lesion was marked. That does not rule one out." } }
        div.cards {
            @for lesion in &record.lesions {
                figure .flagged[lesion.false_alarm] {
                    (picture(record, thumbnails, Subject::Lesion(lesion.number)))
                    (lesion_caption(lesion))
                }
            }
        }
    }
}

fn lesion_caption(lesion: &Lesion) -> Markup {
    let unnamed = if lesion.mode == Mode::Eus { "layer not named" } else { "class not named" };
    let others = lesion.label_s.iter().filter(|&(class, _)| Some(class) != lesion.label.as_ref());
    html! {
        figcaption {
            b { "Lesion " (lesion.number) ": " (lesion.label.as_deref().unwrap_or(unnamed)) }
            @if lesion.false_alarm { span.flag { "Flagged as a false alarm" } }
            @for (class, seconds) in others { span.flag { "Also called " (class) (format!(" for {seconds:.1} s")) } }
            span { "Seen " (range(lesion.first_s, lesion.last_s)) }
            span {
                (format!("Marked for {:.1} s", lesion.marked_s))
                @if lesion.sightings.len() > 1 { ", in " (lesion.sightings.len()) " sightings" }
            }
        }
    }
}

fn snapshots(record: &Record, thumbnails: &Thumbnails) -> Markup {
    let pictured = record.timeline.iter().filter_map(|entry| match entry.what {
        Happening::Snapshot { number } if thumbnails.contains_key(&Subject::Snapshot(number)) => {
            Some((number, entry.time_s))
        }
        _ => None,
    });
    let pictured: Vec<(u32, f64)> = pictured.collect();
    html! {
        @if !pictured.is_empty() {
            h2 { "Snapshots" }
            div.cards {
                @for (number, time_s) in pictured {
                    figure {
                        (picture(record, thumbnails, Subject::Snapshot(number)))
                        figcaption { b { "Snapshot " (number) } span { "At " (minutes_and_seconds(time_s)) } }
                    }
                }
            }
        }
    }
}

/// The box is laid over the picture by the page, so the picture itself stays as it was captured.
fn picture(record: &Record, thumbnails: &Thumbnails, subject: Subject) -> Markup {
    let place = |bounds: [f32; 4]| {
        let [left, top, width, height] = bounds.map(|share| 100.0 * share);
        format!("left:{left:.1}%;top:{top:.1}%;width:{width:.1}%;height:{height:.1}%")
    };
    html! {
        @if let (Some(picture), Some(thumbnail)) = (record.picture_of(subject), thumbnails.get(&subject)) {
            div.picture {
                img src=(thumbnail.address) alt=(picture.file);
                @if let Some(bounds) = picture.bounds { i style=(place(bounds)) {} }
            }
        }
    }
}

fn range(from_s: f64, to_s: f64) -> String {
    format!("{} to {}", minutes_and_seconds(from_s), minutes_and_seconds(to_s))
}
