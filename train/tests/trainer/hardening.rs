//! The measures against false alarms: losses, pasted lesions, and how often each set is seen.

use endocart::model::card::Mode;
use endocart_train::data::batch::plan;
use endocart_train::data::manifest::{Row, Split};
use endocart_train::data::paste::{lesion_into, make_pairs};
use endocart_train::network::losses::{edge_loss, false_mark_loss, peak_loss};
use tch::{IndexOp, Tensor};

use crate::fixture::{CPU, assert_near, recipe, row};

fn square_mask(side: i64) -> Tensor {
    let mask = Tensor::zeros([1, 1, side, side], CPU);
    let _ = mask.i((.., .., 24..40, 24..40)).fill_(1.0);
    mask
}

#[test]
fn the_peak_loss_sees_one_false_cell_but_forgives_the_lesions_rim() {
    let (mask, softplus) = (square_mask(64), |x: f32| x.exp().ln_1p());
    let logits = Tensor::full([1, 1, 64, 64], -9.0, CPU);
    for (x, value) in [(30, 2.0), (42, 5.0), (60, 1.0)] {
        let _ = logits.i((0, 0, 30, x)).fill_(value);
    }
    assert_near(&peak_loss(&logits, &mask), &[softplus(-2.0) + softplus(1.0)]);
    assert_near(&peak_loss(&logits, &mask.zeros_like()), &[softplus(5.0)]);
}

#[test]
fn the_edge_loss_sees_only_the_edge() {
    let mask = square_mask(64);
    let loss_with_a_mistake_at = |x: i64| {
        let logits: Tensor = (&mask - 0.5) * 60.0;
        let _ = logits.i((0, 0, 30, x)).fill_(30.0);
        edge_loss(&logits, &mask).double_value(&[0])
    };
    assert!(loss_with_a_mistake_at(40) > 0.05 && loss_with_a_mistake_at(50) < 1e-6);
}

#[test]
fn a_false_mark_of_the_stated_area_costs_a_half() {
    let logits: Tensor = (square_mask(64) - 0.5) * 60.0;
    assert_near(&false_mark_loss(&logits, 1.0 / 16.0), &[0.5]);
    assert_near(&false_mark_loss(&logits.full_like(-30.0), 1.0 / 16.0), &[0.0]);
}

#[test]
fn a_pasted_lesion_takes_the_hosts_tint_and_stays_out_of_the_dark() {
    let mask = square_mask(128).squeeze_dim(0);
    let stack = |level: f64, mask: &Tensor| {
        let image: Tensor = (mask + 1.0).repeat([3, 1, 1]) * level;
        Tensor::cat(&[&image, mask, &mask.zeros_like()], 0)
    };
    let (donor, empty) = (stack(0.4, &mask), mask.zeros_like());
    let pasted = lesion_into(&stack(0.3, &empty), &donor).unwrap();
    assert!(pasted.allclose(&stack(0.3, &mask), 1e-4, 1e-4, false));
    assert!(lesion_into(&stack(0.05, &empty), &donor).is_none());
}

#[test]
fn a_second_lesion_is_mirrored_clear_of_the_first_or_not_pasted() {
    let stack = |mask: &Tensor| Tensor::cat(&[&mask.full_like(0.5).repeat([3, 1, 1]), mask, &mask.zeros_like()], 0);
    let pairs = |mask: &Tensor| {
        let mut stacks = [stack(mask), stack(mask), stack(mask)];
        (make_pairs(&mut stacks, &[0, 2], 1.0, &mut fastrand::Rng::with_seed(0)), stacks)
    };
    let corner = square_mask(128).squeeze_dim(0);
    let (guests, stacks) = pairs(&corner);
    assert_eq!(guests, [Some(2), None, Some(0)]);
    assert!(stacks[0] == stack(&(&corner + corner.flip(2))) && stacks[1] == stack(&corner));
    assert_eq!(pairs(&square_mask(64).squeeze_dim(0)).0, [None; 3]);
}

#[test]
fn each_image_is_seen_as_often_as_its_set_repeats() {
    let rows: Vec<Row> =
        (0..16).map(|group| Row { repeat: if group < 8 { 0.25 } else { 1.75 }, ..row(group, Split::Train) }).collect();
    let (rows, schedule) = (Vec::from_iter(&rows), recipe(Mode::Colon, &[]).schedule);
    let seen: Vec<&Row> = (0..4).flat_map(|epoch| plan(&rows, &schedule, epoch)).flat_map(|(_, batch)| batch).collect();
    let turns: Vec<usize> = rows.iter().map(|row| seen.iter().filter(|other| other == &row).count()).collect();
    assert_eq!(turns, [[1; 8], [7; 8]].concat());
}
