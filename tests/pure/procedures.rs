//! Procedures, their lesions and the gate on stored pixels, on a clock that the test turns by hand.

use endocart::findings::{Finding, Reading};
use endocart::phantom::colon;
use endocart::pipeline::location::Presence::{self, Frozen, Inside, Outside};
use endocart::pixels::geometry::Rect;
use endocart::procedure::event::Happening;
use endocart::procedure::gate::Framing;
use endocart::procedure::record::{Coverage, Ending, Record};
use endocart::procedure::{Arm, Command, Conditions, Mark, Origin, Output, ProcedureTracker, Refusal};
use endocart::scene::motion::Texture;
use endocart::scene::tiles::Tint;

use crate::by_hand::at;
use crate::{card, round_finding};

const AREA: Rect = euclid::rect(0, 0, 448, 384);

/// Ten frames a second.
struct List {
    tracker: ProcedureTracker,
    now: u64,
    conditions: Conditions,
    card: endocart::model::card::Card,
    texture: Texture,
    framing: Framing,
    output: Vec<Output>,
}

fn scene(seed: u64) -> Texture {
    Texture::of(&(&colon::still(seed).image).into(), AREA)
}

fn track(id: u32, x: f32) -> Finding {
    Finding { id, ..round_finding(x, 190.0, 50.0, &[0.0, 0.0, 1.0]) }
}

impl List {
    fn new() -> Self {
        Self {
            tracker: ProcedureTracker::new(Origin::File { path: "list.mp4".into(), name: "list".into() }),
            now: 0,
            conditions: Conditions { coverage: Coverage::Active, markers_on: true, ..Conditions::default() },
            card: card(),
            texture: scene(1),
            framing: Framing { certain_area: AREA, is_scan: false },
            output: Vec::new(),
        }
    }

    fn frame(&mut self, presence: Presence, inside: f32, findings: &[Finding]) {
        let coverage = if presence == Outside { Coverage::Outside } else { self.conditions.coverage };
        self.tracker.on_conditions(at(self.now), Conditions { presence, coverage, ..self.conditions.clone() });
        let reading =
            Reading { findings: findings.iter().cloned().collect(), inside: Some(inside), ..Reading::default() };
        self.tracker.on_result(at(self.now), &self.card, &reading, &self.texture, self.framing);
        self.output.extend(self.tracker.take_output());
        self.now += 100;
    }

    fn play(&mut self, seconds: f32, presence: Presence, findings: &[Finding]) -> &mut Self {
        for _ in 0..(10.0 * seconds).round() as u32 {
            self.frame(presence, if presence == Outside { 0.0 } else { 1.0 }, findings);
        }
        self
    }

    fn order(&mut self, command: Command) -> Result<(), Refusal> {
        self.tracker.on_command(at(self.now), command)
    }

    fn start(&mut self, study_id: &str) -> &mut Self {
        self.order(Command::Start(Some(study_id.parse().unwrap()))).unwrap();
        self
    }

    fn records(&mut self) -> Vec<Record> {
        self.tracker.finish();
        self.output.extend(self.tracker.take_output());
        let finished = self.output.iter().filter_map(|output| match output {
            Output::Record(record) if record.ending != Ending::Unfinished => Some(*record.clone()),
            _ => None,
        });
        finished.collect()
    }

    fn times(&mut self) -> Vec<[f64; 2]> {
        self.records().iter().map(|record| [record.start_s, record.end_s]).collect()
    }

    fn lesion_count(&mut self) -> usize {
        self.records()[0].lesions.len()
    }
}

#[test]
fn two_minutes_outside_end_a_procedure_and_less_does_not() {
    for (out_s, expected) in [(110.0, vec![[3.0, 152.9]]), (125.0, vec![[3.0, 22.9], [148.0, 167.9]])] {
        let mut list = List::new();
        list.play(3.0, Outside, &[]).play(20.0, Inside, &[]).play(out_s, Outside, &[]).play(20.0, Inside, &[]);
        assert_eq!(list.play(5.0, Outside, &[]).times(), expected);
    }
}

#[test]
fn a_moment_that_passes_for_the_body_neither_starts_nor_prolongs_a_procedure() {
    let mut list = List::new();
    list.play(0.8, Inside, &[]).play(9.2, Outside, &[]).play(10.0, Inside, &[]);
    for _ in 0..5 {
        list.play(50.0, Outside, &[]).play(0.8, Inside, &[]);
    }
    assert_eq!(list.times(), [[10.0, 19.9]]);
}

#[test]
fn a_freeze_is_part_of_a_procedure_but_a_picture_that_is_left_frozen_is_not() {
    let mut list = List::new();
    list.play(10.0, Inside, &[]).play(60.0, Frozen, &[]).play(10.0, Inside, &[]);
    list.play(600.0, Frozen, &[]).play(10.0, Inside, &[]).play(20.0, Frozen, &[]).play(200.0, Outside, &[]);
    assert_eq!(list.times(), [[0.0, 79.9], [680.0, 709.9]]);
}

#[test]
fn a_procedure_that_is_started_by_hand_outlasts_a_change_of_scope_but_not_the_patient() {
    let mut list = List::new();
    list.start("a").play(1200.0, Outside, &[]).play(10.0, Inside, &[]).play(300.0, Outside, &[]);
    list.play(10.0, Inside, &[]).play(901.0, Outside, &[]).play(10.0, Inside, &[]);
    let records = list.records();
    assert_eq!((records[0].end_s, records[0].in_body_s), (1519.9, Some([1200.0, 1519.9])));
    assert_eq!((records[0].analysed_share, records.len(), &records[1].study_id), (Some(1.0), 2, &None));
    assert_eq!(records[0].longest_outside_s, 300.1);
}

#[test]
fn a_study_id_names_the_patient_who_is_being_examined_and_never_the_one_before() {
    let mut list = List::new();
    list.play(10.0, Inside, &[]).start("late").play(10.0, Inside, &[]).order(Command::End).unwrap();
    // The scope is still in, and starts nothing.
    list.play(10.0, Inside, &[track(1, 100.0)]).play(5.0, Outside, &[]).play(10.0, Inside, &[]);
    list.play(30.0, Outside, &[]).start("early").play(10.0, Inside, &[]);
    let named =
        |record: &Record| (record.study_id.as_ref().map(|id| id.as_str().to_owned()), record.start_s, record.end_s);
    let expected = [(Some("late".into()), 0.0, 20.0), (None, 35.0, 44.9), (Some("early".into()), 75.0, 84.9)];
    assert_eq!(list.records().iter().map(named).collect::<Vec<_>>(), expected);
    assert_eq!(list.order(Command::End), Err(Refusal::NoProcedure));
}

#[test]
fn a_picture_that_one_patient_leaves_frozen_gives_the_next_neither_record_nor_lesion() {
    let mut list = List::new();
    list.play(10.0, Inside, &[]).play(5.0, Frozen, &[track(1, 200.0)]).start("next");
    let frames_before = list.play(0.1, Frozen, &[]).output.len();
    list.play(900.0, Frozen, &[track(2, 200.0)]);
    assert_eq!(list.output.len(), frames_before);
    // The arm is chosen, and the barcode read again, before the scope enters.
    list.conditions.arm = Arm::Shadow;
    list.play(5.0, Outside, &[]).start("next").play(10.0, Inside, &[]);
    let [first, second] = &list.records()[..] else { panic!("not two records") };
    assert_eq!((&first.study_id, first.lesions.len(), second.lesions.len()), (&None, 1, 0));
    assert_eq!((second.arm, second.arm_changed, second.longest_outside_s), (Arm::Shadow, false, 0.0));
}

#[test]
fn the_optical_view_that_follows_a_scan_is_not_stored_while_the_eus_model_still_gets_it() {
    let mut list = List::new();
    list.card.mode = endocart::model::card::Mode::Eus;
    list.framing.is_scan = true;
    list.play(3.0, Inside, &[]).framing.is_scan = false;
    list.play(2.0, Inside, &[]).records();
    let stored = list
        .output
        .iter()
        .filter_map(|output| if let Output::Frame(frame) = output { Some(frame.time_s) } else { None });
    assert_eq!(stored.reduce(f64::max), Some(2.5));
}

#[test]
fn a_flag_on_a_marker_that_follows_a_lesion_leaves_that_lesion() {
    let mut list = List::new();
    list.play(3.0, Inside, &[track(1, 100.0)]).play(1.0, Inside, &[]).play(0.5, Inside, &[track(2, 350.0)]);
    list.order(Command::Mark(Mark::FalseAlarm)).unwrap();
    let record = &list.records()[0];
    let lesions: Vec<_> =
        record.lesions.iter().map(|lesion| (lesion.first_s, lesion.last_s, lesion.false_alarm)).collect();
    assert_eq!(lesions, [(0.0, 2.9, false), (4.0, 4.4, true)]);
}

#[test]
fn withdrawal_runs_from_the_caecum_until_the_scope_leaves_and_the_share_counts_only_real_analysis() {
    let mut list = List::new();
    assert_eq!(list.order(Command::Mark(Mark::Caecum)), Err(Refusal::NoProcedure));
    list.play(20.0, Inside, &[]).order(Command::Mark(Mark::Caecum)).unwrap();
    list.play(20.0, Inside, &[]).play(30.0, Outside, &[]);
    for (coverage, seconds) in [(Coverage::Off, 10.0), (Coverage::Paused, 5.0), (Coverage::Degraded, 5.0)] {
        list.conditions.coverage = coverage;
        list.play(seconds, Inside, &[]);
    }
    list.conditions.coverage = Coverage::Active;
    list.play(20.1, Inside, &[]).play(60.0, Outside, &[]).order(Command::Mark(Mark::Snapshot)).unwrap();
    assert_eq!(list.tracker.withdrawal_s(), Some(90.0));
    let record = &list.records()[0];
    assert_eq!((record.caecum_s, record.withdrawal_s, record.analysed_share), (Some(20.0), Some(90.0), Some(0.75)));
}

#[test]
fn every_switch_and_fault_is_on_the_time_line() {
    let mut list = List::new();
    list.conditions.switches.insert("sound".into(), "on".into());
    list.play(2.0, Inside, &[]).conditions.switches.insert("sound".into(), "off".into());
    list.play(1.0, Inside, &[]).conditions.faults.insert("pedal".into());
    list.play(1.0, Inside, &[]).conditions.faults.clear();
    list.play(1.0, Inside, &[]).conditions.arm = Arm::Shadow;
    let record = &list.play(1.0, Inside, &[]).records()[0];
    let switch = |name: &str, value: &str| Happening::Switch { name: name.into(), value: value.into() };
    let expected = [
        (2.0, switch("sound", "off")),
        (3.0, Happening::Fault { name: "pedal".into() }),
        (4.0, Happening::FaultCleared { name: "pedal".into() }),
        (5.0, switch("arm", "shadow")),
    ];
    assert_eq!(record.timeline.iter().map(|entry| (entry.time_s, entry.what.clone())).collect::<Vec<_>>(), expected);
    assert_eq!((record.arm, record.arm_changed, record.switches["sound"].as_str()), (Arm::Full, true, "on"));
}

#[test]
fn sightings_are_joined_by_time_and_appearance() {
    let pale = Finding {
        view: endocart::findings::view::View { tint: Tint { red: 0.5, blue: 0.0 }, is_blurred: false },
        ..track(2, 200.0)
    };
    for (gap_s, later_scene, later, lesions) in [
        (1.5, 2, track(2, 300.0), 1),
        (1.5, 2, pale, 2),
        (4.0, 2, track(2, 200.0), 2),
        (60.0, 1, track(2, 200.0), 1),
        (60.0, 1, track(2, 350.0), 2),
        (130.0, 1, track(2, 200.0), 2),
    ] {
        let mut list = List::new();
        list.play(2.0, Inside, &[track(1, 200.0)]).play(gap_s, Inside, &[]).texture = scene(later_scene);
        assert_eq!(list.play(2.0, Inside, &[later]).lesion_count(), lesions, "after {gap_s} s");
    }
    let mut list = List::new();
    list.play(1.0, Inside, &[track(1, 100.0)]).play(1.0, Inside, &[track(2, 300.0), track(1, 100.0)]);
    assert_eq!(list.lesion_count(), 2);
}

#[test]
fn a_lesion_has_its_times_and_the_class_that_it_had_for_longest() {
    let benign = Finding { probabilities: [0.0, 1.0, 0.0].into_iter().collect(), ..track(1, 200.0) };
    let mut list = List::new();
    list.play(3.0, Inside, &[]).play(1.0, Inside, &[benign]).play(2.0, Inside, &[track(1, 200.0)]);
    list.play(10.0, Inside, &[]).play(1.0, Inside, &[track(2, 200.0)]).play(1.0, Inside, &[]);
    let lesion = &list.records()[0].lesions[0];
    assert_eq!((lesion.first_s, lesion.last_s, lesion.marked_s), (3.0, 16.9, 3.8));
    assert_eq!((&lesion.sightings[..], lesion.label.as_deref()), (&[[3.0, 5.9], [16.0, 16.9]][..], Some("neoplastic")));
    assert_eq!(lesion.label_s["non-neoplastic"], 0.9);
}

#[test]
fn a_flag_reaches_a_brief_marker_that_has_gone_and_hides_no_lesion_after_it() {
    let mut list = List::new();
    list.play(2.0, Inside, &[]).play(0.2, Inside, &[track(1, 100.0)]).play(5.0, Inside, &[]);
    assert_eq!(list.order(Command::Mark(Mark::FalseAlarm)), Err(Refusal::NoMarker));
    list.play(0.2, Inside, &[track(2, 100.0)]).play(1.0, Inside, &[]).order(Command::Mark(Mark::FalseAlarm)).unwrap();
    list.play(2.0, Inside, &[track(3, 350.0)]).conditions.arm = Arm::Shadow;
    assert_eq!(
        list.play(1.0, Inside, &[track(3, 350.0)]).order(Command::Mark(Mark::FalseAlarm)),
        Err(Refusal::NoMarker)
    );
    let record = &list.records()[0];
    let flags: Vec<bool> = record.lesions.iter().map(|lesion| lesion.false_alarm).collect();
    assert_eq!((flags, record.brief_markers, record.lesion_count()), (vec![true, false], 1, 1));
}

#[test]
fn the_detect_arm_shows_the_marker_and_no_class() {
    let reading = Reading { findings: [track(1, 100.0)].into_iter().collect(), ..Reading::default() };
    let card = card();
    let shown = [Arm::Full, Arm::Detect, Arm::Shadow].map(|arm| {
        let named = |finding: &Finding| finding.label(&card).is_some() || finding.has_unnamed_class(&card);
        arm.shown(&reading).findings.first().map(named)
    });
    assert_eq!(shown, [Some(true), Some(false), None]);
}

#[test]
fn no_frame_is_stored_from_outside_the_body_or_from_beside_such_a_frame() {
    let mut rng = fastrand::Rng::with_seed(17);
    for _ in 0..40 {
        let mut list = List::new();
        list.start("a");
        let mut insides = Vec::new();
        while insides.len() < 300 {
            let inside = rng.choice([0.0, 0.3, 0.7, 0.95, 1.0, 1.0]).unwrap();
            insides.extend(std::iter::repeat_n(inside, rng.usize(1..30)));
        }
        // The pipeline's own judgement comes late, so the gate must do without it.
        insides.iter().for_each(|&inside| list.frame(Inside, inside, &[]));
        list.records();
        let stored = list.output.iter().filter_map(|output| match output {
            Output::Frame(frame) => Some((10.0 * frame.time_s).round() as usize),
            _ => None,
        });
        let is_safe = |&index: &usize| {
            insides[index] >= 0.9
                && insides.iter().take(index + 5).skip(index.saturating_sub(4)).all(|&near| near >= 0.5)
        };
        // The first half second goes, while the scope does not count as in yet, and so does the last, which no later
        // frames vouch for.
        assert_eq!(stored.collect::<Vec<_>>(), (5..insides.len() - 5).filter(is_safe).collect::<Vec<_>>());
    }
}

#[test]
fn a_picture_that_has_shrunk_is_cut_down_from_before_the_survey_noticed() {
    let smaller = euclid::rect(100, 0, 348, 384);
    let mut list = List::new();
    list.play(3.0, Inside, &[]).framing.certain_area = smaller;
    list.play(1.0, Inside, &[]).records();
    for output in &list.output {
        if let Output::Frame(frame) = output {
            assert_eq!(frame.area, if frame.time_s < 2.6 { AREA } else { smaller }, "at {} s", frame.time_s);
        }
    }
}

#[test]
fn an_eight_hour_list_leaves_nothing_behind_and_every_record_is_consistent() {
    let (mut list, mut rng, mut id) = (List::new(), fastrand::Rng::with_seed(8), 0);
    let mut sizes = Vec::new();
    for _ in 0..16 {
        let end = list.now + 20 * 60_000;
        while list.now < end {
            id += 1;
            list.play(rng.f32() * 60.0 + 2.0, Inside, &[]).play(
                rng.f32() * 3.0,
                Inside,
                &[track(id, 400.0 * rng.f32())],
            );
            let _ = list.order(Command::Mark(rng.choice([Mark::Caecum, Mark::Snapshot, Mark::FalseAlarm]).unwrap()));
            list.play(rng.f32() * 20.0, rng.choice([Inside, Frozen, Outside]).unwrap(), &[]);
        }
        list.play(600.0, Outside, &[]).output.retain(|output| matches!(output, Output::Record(_)));
        sizes.push(format!("{:?}", list.tracker).len());
    }
    assert!(sizes.iter().all(|size| size.abs_diff(sizes[0]) < 20), "{sizes:?}");
    let records = list.records();
    assert_eq!(records.len(), 16);
    for record in records {
        let is_within = |time_s: f64| (record.start_s..=record.end_s).contains(&time_s);
        assert!(record.timeline.iter().all(|entry| is_within(entry.time_s)));
        assert!((1..).zip(&record.lesions).all(|(number, lesion)| lesion.number == number));
        assert!(record.lesions.iter().all(|lesion| is_within(lesion.first_s) && is_within(lesion.last_s)));
        assert!(record.analysis.windows(2).all(|pair| pair[0].to_s == pair[1].from_s));
        assert_eq!(serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(), record);
    }
}

#[test]
fn a_record_that_is_full_goes_on_in_the_next_under_its_study_id() {
    let mut list = List::new();
    list.start("long");
    for step in 0..12_000 {
        list.conditions.coverage = if step % 2 == 0 { Coverage::Active } else { Coverage::Paused };
        list.frame(Inside, 0.7, &[]);
    }
    let [first, second] = &list.records()[..] else { panic!("not two records") };
    assert_eq!((first.ending, first.end_s, &first.study_id), (Ending::Full, second.start_s, &second.study_id));
}
