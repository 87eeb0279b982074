//! Our optimisers against libtorch's, and the learning rate.

use endocart::model::card::Mode;
use endocart_train::average;
use endocart_train::network::weights::Weights;
use endocart_train::optimiser::{BETA1, BETA2, EPSILON, Method, Optimiser, clip};
use tch::nn::{self, OptimizerConfig};
use tch::{Device, Kind, Tensor};

use crate::fixture::{CPU, TRANSFORMER, assert_near, largest_difference, recipe, seeded, tensor};

/// Trains one tensor with our optimiser, at a weight decay of 0.1, and a copy with `theirs`.
#[track_caller]
fn assert_same_path(method: Method, shape: &[i64], theirs: impl OptimizerConfig) {
    let (start, store) = (seeded(1, || Tensor::randn(shape, CPU)), nn::VarStore::new(Device::Cpu));
    let copy = store.root().var_copy("weight", &start);
    let weights = Weights([("weight".into(), start.copy().set_requires_grad(true))].into());
    let (mut ours, mut theirs) = (Optimiser::new(method, &weights), theirs.build(&store, 1.0).unwrap());
    for step in 1..=20 {
        let (target, rate) = (seeded(i64::from(step) + 1, || Tensor::randn(shape, CPU)), 0.05 / f64::from(step));
        let loss = |weight: &Tensor| (weight - &target).square().sum(Kind::Float);
        loss(&weights.0["weight"]).backward();
        ours.step(&weights, |_| rate, 0.1);
        theirs.set_lr(rate);
        theirs.backward_step(&loss(&copy));
    }
    assert!(largest_difference(&copy, &start) > 0.01);
    assert!(largest_difference(&copy, &weights.0["weight"]) < 1e-5);
}

#[test]
fn adamw_follows_libtorchs_and_spares_biases_the_decay() {
    let adamw = |wd| nn::AdamW { beta1: BETA1, beta2: BETA2, wd, eps: EPSILON, amsgrad: false };
    assert_same_path(Method::AdamW, &[4, 3], adamw(0.1));
    assert_same_path(Method::AdamW, &[12], adamw(0.0));
}

#[test]
fn sgd_follows_libtorchs() {
    assert_same_path(Method::Sgd, &[4, 3], nn::Sgd { momentum: 0.9, dampening: 0.0, wd: 0.1, nesterov: false });
}

#[test]
fn the_rate_follows_its_decay() {
    let one_cycle = recipe(Mode::Eus, &[]).schedule;
    let steps = "{ steps = { at_epochs = [30, 60], factor = 0.05 } }";
    let steps = recipe(Mode::Eus, &[("epochs = 2", "epochs = 80"), ("\"one-cycle\"", steps)]).schedule;
    for (schedule, done, rate) in [
        (&one_cycle, 0.0, 4e-5),
        (&one_cycle, 0.08, 1e-3),
        (&one_cycle, 0.54, 5e-4),
        (&one_cycle, 1.0, 0.0),
        (&steps, 29.9 / 80.0, 1e-3),
        (&steps, 30.0 / 80.0, 5e-5),
        (&steps, 60.0 / 80.0, 2.5e-6),
    ] {
        assert!((schedule.rate_at(done) - rate).abs() < 1e-12, "{:?} at {done}", schedule.decay);
    }
}

#[test]
fn earlier_levels_of_the_backbone_learn_more_slowly() {
    let slower = ("batch = 4", "batch = 4, backbone_rate = 0.5, level_rate = 0.25");
    let (resnet, transformer) = (recipe(Mode::Colon, &[slower]), recipe(Mode::Colon, &[slower, TRANSFORMER]));
    let shares = ["classifier.weight", "layer4.1.bn2.bias", "layer3.0.conv1.weight", "conv1.weight"];
    assert_eq!(shares.map(|name| resnet.rate_share(name)), [1.0, 0.5, 0.125, 0.5 / 64.0]);
    let shares = ["detail.conv0.weight", "encoder.layer.1.norm1.bias", "embeddings.positions"];
    assert_eq!(shares.map(|name| transformer.rate_share(name)), [1.0, 0.5, 0.125]);
    assert_eq!(recipe(Mode::Colon, &[]).rate_share("conv1.weight"), 1.0);
}

#[test]
fn only_a_long_gradient_is_clipped_and_it_keeps_its_direction() {
    let weights =
        Weights(["a", "b", "unused"].map(|name| (name.into(), tensor([1], &[0.0]).set_requires_grad(true))).into());
    (&weights.0["a"] * 3.0_f64 + &weights.0["b"] * 4.0_f64).backward();
    for (longest, expected) in [(10.0, [3.0, 4.0]), (1.0, [0.6, 0.8])] {
        clip(&weights, longest);
        assert_near(&Tensor::cat(&["a", "b"].map(|name| weights.0[name].grad()), 0), &expected);
    }
}

#[test]
fn the_average_keeps_up_when_steps_are_left_out() {
    let [mean, weights] = [0.0, 1.0].map(|value| Weights([("weight".into(), tensor([1], &[value]))].into()));
    average::update(&mean, &weights, 1001..1003, 100.0);
    assert_near(&mean.0["weight"], &[0.0]);
    average::update(&mean, &weights, 1003..1009, 100.0);
    assert_near(&mean.0["weight"], &[0.08]);
}
