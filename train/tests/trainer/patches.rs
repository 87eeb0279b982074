//! The patches and changes of light: each must leave the masks true of the image.

use endocart::model::card::Mode;
use endocart_train::data::batch::{Augmentation, Batch};
use endocart_train::data::manifest::{Row, Split};
use endocart_train::data::patch::{self, image, lesion};
use endocart_train::data::{self, augment};
use endocart_train::recipe::Recipe;
use fastrand::Rng;
use tch::{Device, IndexOp, Kind, Tensor};

use crate::fixture::{CPU, Project, largest_difference, tensor};

const MUCOSA: [f32; 3] = [0.6, 0.35, 0.3];

fn painted(colour: [f32; 3]) -> Tensor {
    tensor([3, 1, 1], &colour).repeat([1, 128, 128])
}

/// Means over 8×8 pixels. A single pixel at a seam may stray.
fn in_patches(maps: &Tensor) -> Tensor {
    maps.avg_pool2d([8; 2], [8; 2], [0; 2], false, false, None)
}

/// Even mucosa with a white lesion at a random place.
fn stack(rng: &mut Rng) -> Tensor {
    let mask = Tensor::zeros([1, 128, 128], CPU);
    let (top, left) = (rng.i64(0..112), rng.i64(0..112));
    let _ = mask.i((.., top..top + 14, left..left + 14)).fill_(1.0);
    Tensor::cat(&[&painted(MUCOSA).maximum(&mask), &mask, &mask.zeros_like()], 0)
}

/// Runs `check` on the result of `change` for many seeds, most of which must find a place for the patch.
fn for_seeds(change: impl Fn(&Tensor, &mut Rng) -> Option<Tensor>, check: impl Fn(&Tensor, &Tensor)) {
    let changed = (0..30).map(Rng::with_seed).filter_map(|mut rng| {
        let before = stack(&mut rng);
        change(&before, &mut rng).map(|after| check(&before, &after))
    });
    assert!(changed.count() >= 15);
}

#[test]
fn an_erased_lesion_leaves_neither_a_trace_nor_a_mask() {
    for_seeds(patch::erase, |_, after| {
        assert!(largest_difference(&in_patches(&image(after)), &in_patches(&painted(MUCOSA))) < 0.1);
        assert_eq!(lesion(after).max().double_value(&[]), 0.0);
    });
}

#[test]
fn a_patch_beside_the_lesion_neither_hides_it_nor_copies_it() {
    for_seeds(patch::erase_nothing, |before, after| assert!(largest_difference(before, after) < 0.15));
}

#[test]
fn stool_is_pasted_beside_the_lesion_and_blood_is_not() {
    let donor_with = |colour: [f32; 3]| {
        let donor = painted(MUCOSA);
        donor.i((.., 32..96, 32..96)).copy_(&tensor([3, 1, 1], &colour));
        donor
    };
    let (stool, blood) = (donor_with([0.6, 0.5, 0.15]), donor_with([0.7, 0.1, 0.1]));
    let least_blue = |stack: &Tensor| in_patches(stack).get(2).min().double_value(&[]);
    for_seeds(
        |stack, rng| patch::add_distractor(stack, &stool, rng).filter(|after| least_blue(after) < 0.2),
        |before, after| assert_eq!(largest_difference(&(before * lesion(before)), &(after * lesion(after))), 0.0),
    );
    for_seeds(
        |stack, rng| patch::add_distractor(stack, &blood, rng),
        |_, after| assert!(least_blue(after) > 0.2, "blood was pasted"),
    );
}

#[test]
fn a_mask_follows_its_lesion_into_the_distance() {
    for_seeds(
        |stack, rng| Some(augment::zoom_out(stack, rng)),
        |_, after| {
            assert!(
                largest_difference(&image(after), &painted(MUCOSA).lerp_tensor(&painted([1.0; 3]), &lesion(after)))
                    < 1e-4
            )
        },
    );
}

#[test]
fn with_every_change_on_a_picture_from_outside_never_gets_a_lesion() {
    let project = Project::new(Mode::Colon);
    let changes =
        ["paste", "erase", "distractors", "redden", "distant", "exposure", "sharpen", "defocus", "other_light"];
    let changes = changes.map(|key| format!("{key} = 0.6")).join(", ");
    project.write_recipe("all.toml", &[("warp = 0.5", &changes), ("phantom\"", "phantom\", distractors = true")]);
    let recipe = Recipe::open(&project.path("all.toml"), None).unwrap();
    let sets = data::open(&recipe).unwrap();
    let mut rows = data::rows(&sets, Split::Train);
    let distractors: Vec<&Row> = rows.iter().copied().filter(|row| row.lends_distractors).collect();
    let outside = Row { outside: true, ..distractors[0].clone() };
    rows.insert(0, &outside);
    for seed in 0..10 {
        let augmentation = Augmentation { epoch: 0, rng: Rng::with_seed(seed), distractors: &distractors };
        let batch = Batch::load(&recipe, &rows, Some(augmentation), Device::Cpu).unwrap();
        assert!(batch.images.min().double_value(&[]) >= 0.0 && batch.images.max().double_value(&[]) <= 1.0 + 1e-5);
        assert_eq!([batch.inside.double_value(&[0]), batch.has_lesion().double_value(&[0])], [0.0; 2]);
        let may_be_a_lesion = batch.classes.narrow(1, 1, 2).amax(1, false);
        assert_eq!((batch.has_lesion() * may_be_a_lesion.eq(0.0)).sum(Kind::Float).double_value(&[]), 0.0);
    }
}
