//! Zhang et al.'s equations on cases small enough to work by hand. Those of GFP are in `gfp`.

use std::collections::BTreeMap;
use std::f32::consts::LN_2;

use endocart::model::card::Mode;
use endocart_train::network::eus::{self, cam_loss, enhance};
use endocart_train::network::graph::{Conv, Op};
use endocart_train::network::losses::{cross_entropy, dice_loss, mask_loss};
use endocart_train::network::pyramid;
use endocart_train::network::run::Pass;
use endocart_train::network::weights::{NORM_EPSILON, Weights, assign};
use tch::{Device, Kind, Tensor};

use crate::fixture::{assert_near, batch, largest_difference, network_on, recipe, seeded, set_weight, tensor};

#[test]
fn equation_1_adds_each_level_to_the_enlarged_one_below() {
    let (mut network, input) = network_on([1, 8, 8]);
    let mut stages = [input; 4];
    for level in 1..4 {
        stages[level] = network.apply(Op::MaxPool { kernel: 2, stride: 2, padding: 0 }, &[stages[level - 1]]);
    }
    let levels = pyramid::top_down(&mut network, stages, 1);
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    for (level, gain) in [1.0, 10.0, 100.0, 1000.0].into_iter().enumerate() {
        set_weight(&weights, &format!("pyramid.reduce{level}"), &[gain * (1.0 + NORM_EPSILON as f32).sqrt()]);
    }
    let activations = network.run(&weights, &tensor([1, 1, 8, 8], &[1.0; 64]), Pass::EXACT);
    for (level, (cells, sum)) in levels.into_iter().zip([(64, 1111.0), (16, 1110.0), (4, 1100.0), (1, 1000.0)]) {
        assert_near(activations.value(level), &vec![sum; cells]);
    }
}

#[test]
fn equations_2_and_3_raise_the_features_under_each_map() {
    let (mut network, input) = network_on([4, 1, 2]);
    let [features, wall, tumour] = [("features", 2), ("wall", 1), ("tumour", 1)]
        .map(|(name, channels)| network.conv(input, Conv::last(name, channels)));
    let for_location = enhance(&mut network, features, [Some(wall)]).unwrap();
    let for_layer = enhance(&mut network, features, [Some(wall), Some(tumour)]).unwrap();
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    set_weight(&weights, "features", &[1., 0., 0., 0., 0., 1., 0., 0.]);
    set_weight(&weights, "wall", &[0., 0., 1., 0.]);
    set_weight(&weights, "tumour", &[0., 0., 0., 1.]);
    // F̂ is (2, 4) and (6, 8), the wall (0.5, 0) and the tumour (1, 0.25).
    let activations = network.run(&weights, &tensor([1, 4, 1, 2], &[2., 4., 6., 8., 0.5, 0., 1., 0.25]), Pass::EXACT);
    assert_near(activations.value(for_location), &[3.0, 4.0, 9.0, 8.0]);
    assert_near(activations.value(for_layer), &[5.0, 5.0, 15.0, 10.0]);
}

#[test]
fn equations_6_to_9_are_cross_entropy_and_dice_at_the_size_of_the_mask() {
    // Probabilities of 3/4 on the mask and 1/2 beside it.
    let (logits, mask) = (tensor([1, 1, 1, 2], &[3.0, 1.0]).log(), tensor([1, 1, 1, 2], &[1.0, 0.0]));
    let (entropy, dice) = (-(0.75_f32.ln() + 0.5_f32.ln()) / 2.0, 1.0 - (2.0 * 0.75 + 1.0) / (1.25 + 1.0 + 1.0));
    assert_near(&cross_entropy(&logits, &mask), &[entropy]);
    assert_near(&dice_loss(&logits.sigmoid(), &mask), &[dice]);
    assert_near(&mask_loss(&logits, &mask), &[entropy + dice]);
    assert_near(&mask_loss(&tensor([1, 1, 1, 1], &[0.0]), &mask), &[LN_2 + 1.0 - 2.0 / 3.0]);
}

#[test]
fn equation_11_draws_the_mean_map_toward_wall_and_tumour_and_leaves_those_alone() {
    // The mean logit is ln 3, a probability of 3/4; the target is (1/2, 1/4).
    let attention = tensor([1, 2, 1, 1], &[9.0, 1.0]).log().set_requires_grad(true);
    let [wall, tumour] = [[1.0, 0.5], [0.0, 0.0]].map(|map| tensor([1, 1, 1, 2], &map).set_requires_grad(true));
    let loss = cam_loss(&attention, &[&wall, &tumour]);
    assert_near(&loss, &[-(0.375 * 0.75_f32.ln() + 0.625 * 0.25_f32.ln())]);
    loss.sum(Kind::Float).backward();
    assert!(attention.grad().defined() && !wall.grad().defined() && !tumour.grad().defined());
}

#[test]
fn the_attention_bias_lowers_the_cam_constraint_on_background_and_leaves_the_classes_alone() {
    let [even, low] = [0.0, -3.0].map(|bias| {
        let recipe = recipe(Mode::Eus, &[("decoder = 8", &format!("decoder = 8, attention_bias = {bias:.1}"))]);
        let network = eus::build(&recipe.network);
        let weights = seeded(0, || Weights::random(&network, Device::Cpu));
        let pass = Pass { norm_momentum: Some(0.1), ..Pass::EXACT };
        let activations = network.run(&weights, &batch(tensor([2, 3], &[1.0; 6])).images, pass);
        let loss = cam_loss(activations.logits("attention"), &[&activations.output("lesion").zeros_like()]);
        (activations.output("classes").detach(), loss.mean(Kind::Float).double_value(&[]))
    });
    assert!(largest_difference(&even.0, &low.0) < 1e-5);
    assert!(low.1 < even.1 / 5.0, "{} against {}", low.1, even.1);
}

#[test]
fn equations_10_and_12_sum_the_weighted_losses_of_the_images_that_have_each_label() {
    let paper =
        ("augment =", "loss = { class = 1, wall = 10, mask = 10, attention = 10, lesion_class = 0 }\naugment =");
    let recipe = recipe(Mode::Eus, &[paper]);
    let network = eus::build(&recipe.network);
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    // Every pixel has a half, and the layers have 1/7, 2/7 and 4/7, whose logits have a mean of zero.
    for weight in ["classifier", "lesion.conv3", "wall.conv3"]
        .iter()
        .flat_map(|layer| ["weight", "bias"].map(|part| weights.get(layer, part)))
    {
        assign(weight, &weight.zeros_like());
    }
    assign(weights.get("classifier", "bias"), &tensor([3], &[0.5, 1.0, 2.0]).log());
    // The second image has no tumour, so any layer is possible, and nobody has labelled its wall.
    let mut batch = batch(tensor([2, 3], &[0., 1., 0., 1., 1., 1.]));
    let _ = (batch.lesion.get(1).zero_(), batch.wall.get(1).zero_());
    batch.wall_known = tensor([2], &[1.0, 0.0]);

    let activations = network.run(&weights, &batch.images, Pass::EXACT);
    let terms: BTreeMap<_, _> = eus::loss(&recipe, &activations, &batch).into_iter().collect();
    let (half_dice, empty_dice) = (2048.0 / 4097.0, 2048.0 / 2049.0);
    assert_near(&terms["class"], &[3.5_f32.ln()]);
    assert_near(&terms["wall"], &[10.0 * (LN_2 + half_dice)]);
    assert_near(&terms["mask"], &[10.0 * (LN_2 + (half_dice + empty_dice) / 2.0)]);
    assert_near(&terms["attention"], &[10.0 * LN_2]);
    assert_near(&terms["lesion class"], &[0.0]);
}

#[test]
fn each_part_of_the_ablation_can_be_switched_off() {
    let baseline = "wall = false, lfe_str_tumour = false, gfp = false";
    // The parts that are off; the classifier's channels; whether the wall and the tumour heads bear on the layer,
    // and the wall head on the tumour.
    for (off, channels, bearing) in [
        ("", 800, [true, true, true]),
        ("gfp = false", 544, [true, true, true]),
        ("lfe_loc = false", 800, [true, true, false]),
        ("lfe_str_tumour = false", 800, [true, false, true]),
        ("lfe_loc = false, lfe_str_wall = false", 800, [false, true, false]),
        ("lfe_str_wall = false, lfe_str_tumour = false", 768, [false, false, true]),
        (baseline, 512, [false, false, false]),
    ] {
        let recipe = recipe(Mode::Eus, &[("decoder = 8", &format!("decoder = 8, parts = {{ {off} }}"))]);
        let network = eus::build(&recipe.network);
        let weights = seeded(0, || Weights::random(&network, Device::Cpu));
        let batch = batch(tensor([1, 3], &[0.0, 1.0, 0.0]));
        let activations = network.run(&weights, &batch.images, Pass::EXACT);
        let bears = |(head, output): (&str, &str)| {
            let Some(bias) = weights.0.get(&format!("{head}.conv3.bias")) else { return false };
            let sum = activations.logits(output).sum(Kind::Float);
            Tensor::run_backward(&[sum], &[bias], true, false)[0].defined()
        };
        assert_eq!(weights.get("classifier", "weight").size()[1], channels, "{off}");
        assert_eq!([("wall", "classes"), ("lesion", "classes"), ("wall", "lesion")].map(bears), bearing, "{off}");
        let has_wall_loss = eus::loss(&recipe, &activations, &batch).iter().any(|(name, _)| *name == "wall");
        assert_eq!([network.outputs.contains_key("wall"), has_wall_loss], [off != baseline; 2], "{off}");
    }
}
