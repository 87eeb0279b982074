//! Endoscopic ultrasound of the gut wall, with or without a tumour in one of its layers.
//!
//! `anatomy` says what tissue lies at a point; `probe` sweeps a beam through it; `receiver` adds
//! speckle and compresses; `display` scan-converts. The masks take the same path as the echoes.

mod anatomy;
mod blob;
mod case;
mod display;
mod instrument;
mod live;
mod lumen;
mod marks;
mod probe;
mod receiver;
mod scanner;
mod surroundings;
mod tumour;
mod wall;

pub use live::Live;

use super::Still;

/// One picture, different for every seed, labelled `MM`, `SM`, `PM` or `normal`.
pub fn still(seed: u64) -> Still {
    case::Case::new(seed).still()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::phantom::{NORMAL, Scene};

    #[test]
    fn a_still_depends_on_its_seed_alone() {
        assert!(still(1) == still(1) && still(1).image != still(2).image);
    }

    #[test]
    fn a_tumour_is_in_view_within_the_wall_and_under_its_label() {
        for seed in (0..12).chain([u64::MAX]) {
            let (Still { image, lesion, wall, label }, case) = (still(seed), case::Case::new(seed));
            let wall = wall.unwrap();
            assert_eq!(label, case.tumour.map_or(NORMAL, |tumour| tumour.layer.label()));
            assert_eq!([lesion.dimensions(), wall.dimensions()], [image.dimensions(); 2]);
            let pairs = || lesion.iter().copied().zip(wall.iter().copied());
            assert!(pairs().all(|pair| matches!(pair, (0, 0) | (0, 255) | (255, 255))), "seed {seed}");
            assert!(pairs().filter(|&pair| pair == (0, 255)).count() > 1000, "seed {seed}");
        }
    }

    #[test]
    fn a_fifth_of_cases_are_normal_and_no_layer_has_half_of_the_rest() {
        let layers: Vec<_> = (0..2000).filter_map(|seed| Some(case::Case::new(seed).tumour?.layer)).collect();
        assert!((1540..1660).contains(&layers.len()), "{}", layers.len());
        for layer in tumour::Layer::ALL {
            assert!((340..720).contains(&layers.iter().filter(|&&other| other == layer).count()), "{layer:?}");
        }
    }

    #[test]
    fn each_instrument_is_used_and_a_linear_array_leaves_the_top_corners_dark() {
        use instrument::Instrument;
        let of_kind = |kind| (0..400).filter(move |&seed| case::Case::new(seed).instrument == kind);
        for kind in [Instrument::MiniProbe, Instrument::Radial, Instrument::Linear] {
            assert!(of_kind(kind).count() > 70, "{kind:?}");
        }
        for seed in of_kind(Instrument::Linear).take(4) {
            let Still { image, wall, .. } = still(seed);
            let (wall, right) = (wall.unwrap(), image.width() - 1);
            for x in [0, right] {
                assert_eq!((image[(x, 0)].0, wall[(x, 0)].0), ([0; 3], [0]), "seed {seed}");
            }
        }
    }

    #[test]
    fn live_tumours_come_and_go_with_the_layers_in_turn() {
        let mut live = Live::new(5, 96, 80);
        let labels = [0.9, 2.0, 3.9, 5.5, 9.0, 12.5].map(|seconds| live.picture(seconds).label);
        assert_eq!(labels, [NORMAL, "MM", NORMAL, "SM", "PM", "MM"]);
    }

    #[test]
    fn a_live_picture_depends_on_the_time_alone_at_any_size() {
        for (width, height) in [(41, 77), (0, 0)] {
            let mut live = Live::new(6, width, height);
            let first = live.picture(2.0);
            live.picture(43_200.0);
            assert!(first == live.picture(2.0));
        }
    }
}
