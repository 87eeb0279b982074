//! The shipped bounds, at their defaults, on a clock that is turned by hand. The figures are written out here, so
//! that changing a budget fails a test.

use std::time::Duration;

use endocart::config::{Config, Latency, ModeSetting, ModelSource};
use endocart::daemon::analysis::health::{Demand, Health, ModelState};
use endocart::daemon::analysis::protocol::{Job, Report, Request};
use endocart::daemon::analysis::supervisor::Supervisor;
use endocart::daemon::service::crash_loop::is_crash_loop;
use endocart::daemon::status::Analysis;
use endocart::daemon::video_path::watchdog::{DisplayHealth, Progress, Watchdog};
use endocart::inference::select::{Backend, EngineId, LoadStage};
use endocart::model::card::{Mode, Precision};
use endocart::overlay::Message;
use endocart::pixels::geometry::Rect;
use endocart::video::DisplayKind;
use image::{Rgb, RgbImage};

use crate::by_hand::{Daemon, at, loaded_model, running_health};
use crate::kit::{HEIGHT, Screen, amber, colour_bars, green, is_marked};

fn beside_the_picture(daemon: &Daemon) -> Rect {
    euclid::rect(0, 0, daemon.screen.area.min_x(), HEIGHT)
}

#[test]
fn a_marker_goes_150_ms_after_its_frame_and_the_status_follows() {
    let mut daemon = Daemon::new(Screen::polyp());
    let lesion = daemon.screen.lesion.unwrap();
    daemon.result(1020, 1000);
    let seen = [1020, 1150, 1151, 1300, 1301].map(|now| {
        let analysis = daemon.tick(now);
        (is_marked(&daemon.show(now, 5).unwrap(), lesion), analysis)
    });
    use Analysis::{Active, Degraded, Off};
    assert_eq!(seen, [(true, Active), (true, Active), (false, Degraded), (false, Degraded), (false, Off)]);
}

#[test]
fn a_bridged_marker_goes_150_ms_after_its_lesion_was_last_seen() {
    let mut daemon = Daemon::new(Screen::polyp());
    let lesion = daemon.screen.lesion.unwrap();
    daemon.result_of_missed_lesion(1020, 1000, 100);
    let seen = [1050, 1051].map(|now| {
        daemon.tick(now);
        is_marked(&daemon.show(now, 5).unwrap(), lesion)
    });
    assert_eq!(seen, [true, false]);
}

#[test]
fn a_frame_older_than_50_ms_is_skipped_for_100_ms_and_then_shown_under_video_delayed() {
    let mut daemon = Daemon::new(Screen::polyp());
    let area = daemon.screen.area;
    let top = euclid::rect(area.min_x() + 60, area.min_y(), area.width() - 120, 70);
    let frames = [(0, 50), (20, 51), (99, 51), (100, 51), (120, 5), (600, 5), (601, 5)];
    let is_under_warning = frames.map(|(now, age)| {
        daemon.tick(now);
        daemon.show(now, age).map(|frame| amber(&frame, top) > 300)
    });
    assert_eq!(is_under_warning, [Some(false), None, None, Some(true), Some(true), Some(true), Some(false)]);
}

#[test]
fn a_status_that_is_not_updated_for_a_second_reads_off_stands_still_and_takes_the_markers_with_it() {
    let mut daemon = Daemon::new(Screen::polyp());
    let (lesion, beside) = (daemon.screen.lesion.unwrap(), beside_the_picture(&daemon));
    daemon.result(20, 0);
    assert_eq!(daemon.tick(20), Analysis::Active);
    let [earlier, alive, stale, later] = [900, 1020, 1021, 1200].map(|now| {
        daemon.result(now, now - 15);
        daemon.show(now, 5).unwrap()
    });
    assert!(green(&alive, beside) > 0 && is_marked(&alive, lesion) && alive != earlier);
    assert!(green(&stale, beside) == 0 && amber(&stale, beside) > 0 && !is_marked(&stale, lesion) && stale == later);
}

#[test]
fn an_analysis_thread_that_is_silent_for_a_second_reads_off_even_in_a_pause() {
    let mut daemon = Daemon::new(Screen::polyp());
    daemon.analysis.health.set_demand(at(0), Demand::Pause(Message::RedOut));
    daemon.tick(0);
    assert_eq!([1000, 1001].map(|now| daemon.tick_status_alone(now)), [Analysis::Paused, Analysis::Off]);
}

#[test]
fn the_status_stays_on_screen_when_a_smaller_frame_that_is_all_lit_follows() {
    let mucosa = RgbImage::from_fn(320, 180, |x, y| Rgb([200, 90 + ((x * y) % 40) as u8, 80]));
    let bars = colour_bars(320, 180);
    for smaller in [mucosa, bars] {
        let mut daemon = Daemon::new(Screen::polyp());
        daemon.tick(0);
        daemon.screen.image = smaller;
        daemon.survey(500);
        assert_eq!(daemon.tick(500), Analysis::Off);
        let shown = daemon.show(500, 5).unwrap();
        // The corner marks are amber too, so only the middle counts.
        let is_lettering =
            |&(x, y, pixel): &(u32, u32, &Rgb<u8>)| (40..280).contains(&x) && *pixel != daemon.screen.image[(x, y)];
        assert!(shown.enumerate_pixels().filter(is_lettering).count() > 300);
    }
}

/// The states seen in the second half of a run with a model that takes `each` a frame.
fn states(each: u64) -> Vec<Analysis> {
    let mut health = running_health();
    let mut seen = Vec::new();
    for now in 1..4000 {
        if now % each == 0 {
            health.note_result(at(now), at(now - each), None);
        }
        assert!(!health.is_hung(at(now)));
        if now > 2000 {
            seen.push(health.judge(at(now)).0);
        }
    }
    seen.dedup();
    seen
}

#[test]
fn the_state_follows_the_models_speed_without_flicker() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..20 {
        assert_eq!(states(rng.u64(1..=75)), [Analysis::Active]);
        assert_eq!(states(rng.u64(76..=150)), [Analysis::Degraded]);
        assert_eq!(states(rng.u64(151..2000)), [Analysis::Off]);
    }
}

#[test]
fn three_seconds_of_silence_are_a_hang_but_not_in_a_pause_or_an_engine_build() {
    let mut health = running_health();
    health.note_result(at(20), at(0), None);
    assert_eq!([3020, 3021].map(|now| health.is_hung(at(now))), [false, true]);
    health.set_demand(at(30), Demand::Pause(Message::NoSignal));
    assert!(!health.is_hung(at(60_000)));
    health.set_demand(at(60_000), Demand::Analyse(Mode::Colon));
    assert!(!health.is_hung(at(61_000)));
    health.set_model(at(61_000), Mode::Colon, ModelState::Busy(LoadStage::Building));
    assert!(!health.is_hung(at(900_000)));
    assert_eq!(health.judge(at(900_000)), (Analysis::Starting, Message::BuildingEngine));
}

#[test]
fn results_that_no_frame_can_show_read_off() {
    let mut health = running_health();
    for captured in (0..2000).step_by(200) {
        health.note_result(at(captured + 12), at(captured), Some(Duration::from_millis(200)));
    }
    assert_eq!((health.judge(at(1900)).0, health.counts.late), (Analysis::Off, 10));
}

#[test]
fn a_model_that_has_failed_or_died_reads_off_until_it_is_back() {
    let mut failed = Health::new(Latency::default().max_result_age(), &[Mode::Colon]);
    failed.set_model(at(10), Mode::Colon, ModelState::Failed("no such file".into()));
    assert_eq!((failed.judge(at(20)).0, failed.failure()), (Analysis::Off, Some("no such file")));

    let mut dead = running_health();
    dead.process_ended();
    dead.set_model(at(300), Mode::Colon, ModelState::Busy(LoadStage::Loading));
    assert_eq!(dead.judge(at(400)).0, Analysis::Off);
}

const INT8: EngineId = EngineId { mode: Mode::Colon, backend: Backend::TensorRt, precision: Precision::Int8 };

fn job(mode: ModeSetting) -> Job {
    Job::new(&Config::default().split().1, mode, true, 0)
}

/// Starts a process, and gives the engines that it is told to step past.
fn start(supervisor: &mut Supervisor, now: u64) -> Vec<EngineId> {
    match supervisor.start_if_due(at(now)) {
        Some(Request::Analyse { unreliable, .. }) => unreliable,
        other => panic!("{other:?} at {now} ms"),
    }
}

#[test]
fn restarts_back_off_from_250_ms_to_30_s_and_start_again_after_a_steady_run() {
    let mut supervisor = Supervisor::new(job(ModeSetting::Colon));
    let mut now = 0;
    let waits = [10, 10, 10, 10, 10, 10, 10, 10, 30_000, 30_001, 10].map(|uptime| {
        start(&mut supervisor, now);
        assert_eq!(supervisor.start_if_due(at(now + uptime)), None, "two processes ran at once");
        let wait = supervisor.on_fault(at(now + uptime), None).as_millis() as u64;
        now += uptime + wait;
        assert_eq!(supervisor.start_if_due(at(now - 1)), None);
        wait
    });
    assert_eq!(waits, [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000, 250, 500]);
}

#[test]
fn an_engine_that_crashes_twice_just_after_its_build_is_stepped_past() {
    const HOUR: u64 = 3_600_000;
    let mut supervisor = Supervisor::new(job(ModeSetting::Auto));
    for hour in 0..2 {
        assert_eq!(start(&mut supervisor, hour * HOUR), []);
        for stage in [LoadStage::Loading, LoadStage::Trying(INT8), LoadStage::Building, LoadStage::Loading] {
            supervisor.on_report(&Report::Busy(Mode::Colon, stage));
        }
        // The other mode's model has loaded, and is not to blame.
        supervisor.on_fault(at(hour * HOUR + HOUR / 2), Some(EngineId { mode: Mode::Eus, ..INT8 }));
    }
    assert_eq!(start(&mut supervisor, 2 * HOUR), [INT8]);

    supervisor.change_job(job(ModeSetting::Colon));
    assert_eq!(start(&mut supervisor, 2 * HOUR), [INT8], "a change of mode cleared the record");
    let mut other_model = job(ModeSetting::Colon);
    other_model.models.colon = Some(ModelSource::BundledSmall);
    supervisor.change_job(other_model);
    assert_eq!(start(&mut supervisor, 2 * HOUR), []);
}

#[test]
fn an_engine_that_crashes_at_work_is_stepped_past_after_three_crashes_within_ten_minutes_of_each_other() {
    let mut rng = fastrand::Rng::with_seed(15);
    for _ in 0..200 {
        let mut supervisor = Supervisor::new(job(ModeSetting::Colon));
        let (mut now, mut in_a_row) = (0, 0);
        while in_a_row < 3 {
            assert_eq!(start(&mut supervisor, now + 30_000), []);
            supervisor.on_report(&Report::Busy(Mode::Colon, LoadStage::Trying(INT8)));
            supervisor.on_report(&Report::Ready(Mode::Colon, Box::new((*loaded_model()).clone())));
            let gap = rng.choice([31_000, 600_000, 600_001, 5_000_000]).unwrap();
            now += gap;
            in_a_row = if gap <= 600_000 { in_a_row + 1 } else { 1 };
            supervisor.on_fault(at(now), Some(INT8));
        }
        assert_eq!(start(&mut supervisor, now + 30_000), [INT8]);
    }
}

#[test]
fn three_crashes_of_the_daemon_within_ten_minutes_mean_pass_through() {
    let after_starts =
        |seconds: &[u64]| is_crash_loop(&seconds.iter().map(|second| at(1000 * second)).collect::<Vec<_>>());
    assert!(!after_starts(&[0]) && !after_starts(&[0, 1, 2]) && !after_starts(&[0, 100, 400, 701]));
    assert!(after_starts(&[0, 1, 2, 3]) && after_starts(&[0, 9000, 9300, 9600]));
}

/// How long after its last round the watchdog finds fault with a display thread. It looks every 100 ms.
fn noticed_after(kind: DisplayKind, is_changing_mode: bool) -> (u64, DisplayHealth) {
    let mut watchdog = Watchdog::new(kind, Latency::default().max_video(), at(0));
    let progress = Progress { rounds: 1, mode_changes: is_changing_mode.into() };
    let looks = (0..10_000).step_by(100).map(|now| (now, watchdog.observe(at(now), progress)));
    { looks }.find(|&(_, health)| health != DisplayHealth::Working).unwrap()
}

#[test]
fn a_monitor_is_given_up_after_a_second_unless_it_is_changing_its_mode() {
    assert_eq!(noticed_after(DisplayKind::Monitor, false), (1100, DisplayHealth::Hung));
    assert_eq!(noticed_after(DisplayKind::Monitor, true), (3000, DisplayHealth::Hung));
    assert_eq!(noticed_after(DisplayKind::Window, false), (3100, DisplayHealth::Hung));
    assert_eq!(noticed_after(DisplayKind::Pipeline, false), (3100, DisplayHealth::Stalled));
}

#[test]
fn a_process_that_was_suspended_is_not_taken_for_a_hung_display() {
    let mut watchdog = Watchdog::new(DisplayKind::Monitor, Latency::default().max_video(), at(0));
    assert_eq!(watchdog.observe(at(60_000), Progress::default()), DisplayHealth::Working);
}
