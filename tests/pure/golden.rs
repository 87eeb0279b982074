//! Whole screens on the phantoms, against stored pictures. After a deliberate change of looks, run with
//! `ENDOCART_BLESS=1` and look at what that writes. `ENDOCART_GALLERY=DIR` draws every screen at PAL, 1080p and 4K.

use std::path::{Path, PathBuf};

use endocart::daemon::analysis::health::{Demand, ModelState};
use endocart::daemon::settings::Settings;
use endocart::daemon::study::Storage;
use endocart::daemon::threads::Component;
use endocart::findings::NoClass;
use endocart::inference::bundled;
use endocart::inference::select::{Backend, EngineChoice, LoadStage};
use endocart::model::card::{Card, Mode, Precision, Thresholds};
use endocart::model::outputs::{Map, Outputs};
use endocart::overlay::{self, MarkerStyle, Message, Placement, StatusText, Style, Tone};
use endocart::phantom::{self, Scene, Still};
use endocart::pixels::format::Layout;
use endocart::pixels::frame::{Frame, FrameMut};
use endocart::pixels::geometry::Rect;
use endocart::procedure::{Arm, Mark};
use endocart::scene::motion::LumaThumbnail;
use endocart::scene::survey::Surveyor;
use endocart::scene::thumbnail::Thumbnail;
use image::imageops::{FilterType, resize};
use image::{GrayImage, RgbImage};

use crate::by_hand::{Daemon, at};
use crate::kit::{HEIGHT, Screen, WIDTH};
use crate::reading;

const SCREENS: [&str; 9] = ["on", "brackets", "starting", "paused", "degraded", "off", "tags", "setup", "notice"];

/// What a perfect model would answer.
fn outputs(still: &Still, card: &Card) -> Outputs {
    let map = |mask: &GrayImage, side: u32| {
        let values =
            resize(mask, side, side, FilterType::Triangle).iter().map(|&value| f32::from(value) / 255.0).collect();
        Map { width: side as usize, height: side as usize, values }
    };
    let lesion = map(&still.lesion, 12);
    let logits = card.classes.iter().flat_map(|name| {
        let lift = if name == "neoplastic" || card.mode == Mode::Eus { 14.0 } else { 0.0 };
        lesion.values.iter().map(move |value| value * lift - 4.0)
    });
    let classes = card.classes.iter().map(|name| if name == still.label { 0.92 } else { 0.04 });
    Outputs {
        attention: Some(Map { values: logits.collect(), ..lesion }),
        classes: Some(Map { width: 1, height: 1, values: classes.collect() }),
        wall: still.wall.as_ref().map(|wall| map(wall, 64)),
        lesion: map(&still.lesion, 64),
        ..Outputs::default()
    }
}

fn picture(mode: Mode, (width, height): (u32, u32)) -> Still {
    // A standard-definition processor leaves no room beside its picture.
    let (across, down) = if 2 * width < 3 * height { (width - 32, height - 16) } else { (height * 5 / 4, height) };
    match mode {
        Mode::Colon => phantom::colon::Live::new(12, across, down).picture(2.2),
        Mode::Eus => phantom::eus::Live::new(1, across, down).picture(2.2),
    }
}

fn screen(name: &str, mode: Mode, still: &Still, (width, height): (u32, u32)) -> RgbImage {
    let mut image = RgbImage::new(width, height);
    phantom::screen(&still.image, &mut image);
    let area = Rect::new(
        phantom::screen_corner(still.image.dimensions(), (width, height)).into(),
        still.image.dimensions().into(),
    );
    let card = Card {
        name: format!("{mode}-1"),
        thresholds: Thresholds::default(),
        calibration: None,
        ..bundled::model(mode).card
    };
    let (mut style, mut surveyor, layout) = (Style::default(), Surveyor::new(Some(area)), Layout::rgb(width, height));
    surveyor.still(&Thumbnail::of(&(&image).into()));
    let (placement, luma_thumbnail) =
        (Placement::find(layout, Some(area), surveyor.free_space()), LumaThumbnail::of(&Frame::from(&still.image)));
    let mut reading = reading(&card, &outputs(still, &card), area);
    let active = StatusText::active(
        &style,
        &card,
        &EngineChoice { backend: Backend::Cpu, precision: Precision::Int8, fallback: None },
    );
    let because = |state, tone, reason: Message| StatusText::new(state, tone, [reason.english().into()]);
    let text = match name {
        "starting" => because(Message::AnalysisStarting, Tone::Waiting, Message::BuildingEngine),
        "paused" => because(Message::AnalysisPaused, Tone::Waiting, Message::RedOut),
        "degraded" => StatusText::new(
            Message::AnalysisDegraded,
            Tone::Warning,
            [Message::ModelSlow.english().into()].into_iter().chain(active.details),
        ),
        "off" => because(Message::AnalysisOff, Tone::Warning, Message::ModelStopped),
        "tags" => StatusText { tags: vec![Message::MarkersOff, Message::Still], ..active },
        _ => active,
    };
    let pixels = &mut FrameMut::from(&mut image);
    if name == "brackets" {
        style.marker = MarkerStyle::Brackets;
        reading.findings[0].withhold(NoClass::Unsettled);
    }
    if ["on", "brackets", "degraded"].contains(&name) {
        overlay::markers(&style, &card, &reading, layout, area).apply(pixels);
    }
    let status = overlay::status(&style, &text, &placement);
    status.apply(pixels);
    match name {
        "on" => overlay::inset(&style, &placement, &luma_thumbnail, &reading.attention.unwrap()).apply(pixels),
        "off" => overlay::banner(&style, Message::VideoDelayed, &placement).apply(pixels),
        "setup" => overlay::setup_page(
            &style,
            layout,
            Some(area),
            &[("Signal", format!("{width}×{height}")), ("Host", "cart-1".into())],
        )
        .apply(pixels),
        "notice" => overlay::notice(&style, pixels, Message::NoSignal, Message::NoSignalAdvice),
        _ => {}
    }
    image
}

fn assert_as_approved(name: &str, drawn: &RgbImage) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}.png"));
    if std::env::var_os("ENDOCART_BLESS").is_some() {
        drawn.save(&path).unwrap();
    }
    let approved = image::open(&path).unwrap().into_rgb8();
    // Processors round a little differently.
    let differing = approved.iter().zip(drawn.iter()).filter(|(a, b)| a.abs_diff(**b) > 24).count();
    assert!(approved.dimensions() == drawn.dimensions() && differing < 60, "{path:?}: {differing} values differ");
}

/// Drawn by the daemon's own status renderer and compositor.
#[test]
fn fault_screens_look_as_they_were_approved() {
    type Cause = fn(&mut Daemon);
    let faults: [(&str, Cause); 13] = [
        ("starting", |daemon| {
            daemon.analysis.health.set_model(at(0), Mode::Colon, ModelState::Busy(LoadStage::Building))
        }),
        ("paused", |daemon| daemon.analysis.health.set_demand(at(0), Demand::Pause(Message::RedOut))),
        ("degraded", |daemon| daemon.result(2000, 1990)),
        ("off", |daemon| daemon.analysis.health.process_ended()),
        ("delayed", |daemon| drop(daemon.show(0, 5))),
        ("pedal", |daemon| daemon.snapshot.faults.push(Component::Pedal)),
        ("configuration", |daemon| {
            daemon.snapshot.settings = Settings::new(daemon.snapshot.settings.live.clone(), true).unwrap().into();
        }),
        ("pass-through", |daemon| {
            daemon.snapshot.is_pass_through = true;
            daemon.analysis.survey = None;
        }),
        ("setup", |daemon| daemon.snapshot.switches.setup = true),
        ("stale", |_| ()),
        ("disk-full", |daemon| {
            daemon.snapshot.study.storage = Storage::DiskFull;
            daemon.snapshot.study.withdrawal_s = Some(367.0);
        }),
        ("shadow", |daemon| {
            daemon.snapshot.switches.arm = Arm::Shadow;
            daemon.snapshot.study.storage = Storage::Working;
            daemon.snapshot.study.withdrawal_s = Some(67.0);
        }),
        ("snapshot", |daemon| daemon.snapshot.study.just_marked = Some(Mark::Snapshot)),
    ];
    // Coarse blocks keep the stored files small.
    let mut still = picture(Mode::Colon, (620, 344));
    still.image = resize(&resize(&still.image, 43, 43, FilterType::Triangle), 430, 344, FilterType::Nearest);
    for (name, cause) in faults {
        let mut daemon = Daemon::new(Screen::of(&still));
        if name == "degraded" {
            daemon.result(1000, 990);
        } else if !["starting", "paused", "off", "pass-through"].contains(&name) {
            daemon.result(2000, 1990);
        }
        cause(&mut daemon);
        daemon.tick(2000);
        let (now, age) = match name {
            "stale" => (4000, 5),
            "delayed" => (2000, 80),
            _ => (2000, 5),
        };
        assert_as_approved(&format!("fault-{name}"), &daemon.show(now, age).unwrap());
    }
    let mut notice = RgbImage::new(WIDTH, HEIGHT);
    overlay::notice(&Style::default(), &mut (&mut notice).into(), Message::NoSignal, Message::NoSignalAdvice);
    assert_as_approved("fault-no-signal", &notice);
}

#[test]
fn screens_look_as_they_were_approved() {
    let (wide, narrow) = ((768, 432), (480, 384));
    for (name, mode, size) in [
        ("on", Mode::Colon, wide),
        ("on", Mode::Eus, wide),
        ("brackets", Mode::Colon, narrow),
        ("tags", Mode::Colon, narrow),
    ] {
        assert_as_approved(&format!("{mode}-{name}"), &screen(name, mode, &picture(mode, size), size));
    }
    let Some(folder) = std::env::var_os("ENDOCART_GALLERY").map(PathBuf::from) else { return };
    for (mode, size) in [Mode::Colon, Mode::Eus]
        .into_iter()
        .flat_map(|mode| [(720, 576), (1920, 1080), (3840, 2160)].map(|size| (mode, size)))
    {
        let still = picture(mode, size);
        for name in SCREENS {
            screen(name, mode, &still, size).save(folder.join(format!("{}-{mode}-{name}.bmp", size.1))).unwrap();
        }
    }
}
