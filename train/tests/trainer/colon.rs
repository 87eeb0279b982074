//! Kwon and Choi's map, losses and schedule.

use std::f32::consts::LN_2;

use endocart::model::card::Mode;
use endocart_train::data::batch::{Batch, Task, plan};
use endocart_train::data::manifest::{Label, Lesion, Row, Split};
use endocart_train::network::colon::{self, lesion_attention, localisation_loss};
use endocart_train::network::graph::{LEAST_PEAK, Op};
use endocart_train::network::losses::{class_loss, mean_where, pool_over};
use endocart_train::network::pyramid;
use endocart_train::network::run::Pass;
use endocart_train::network::weights::{Weights, assign};
use tch::{Device, Kind, Tensor};

use crate::fixture::{CPU, assert_near, batch, largest_difference, network_on, recipe, seeded, set_weight, tensor};

#[test]
fn the_attention_map_is_grad_cam() {
    let (mut network, input) = network_on([6, 4, 5]);
    let attention = pyramid::class_head(&mut network, input, 3, 0.0);
    let shown = network.apply(Op::GradCam(pyramid::CLASSIFIER.into()), &[attention]);
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    let (weight, bias) = (weights.get("classifier", "weight"), weights.get("classifier", "bias"));
    assign(weight, &weight.randn_like());
    assign(bias, &bias.randn_like());
    let features = seeded(1, || Tensor::rand([1, 6, 4, 5], CPU)).set_requires_grad(true);
    let activations = network.run(&weights, &features, Pass::EXACT);

    // The classifier as the paper has it: pooling first.
    let logits = features.adaptive_avg_pool2d([1, 1]).flatten(1, -1).linear(&weight.flatten(1, -1), Some(bias));
    assert!(largest_difference(&logits, &activations.logits("classes").flatten(1, -1)) < 1e-5);
    for class in 0..3 {
        let gradient = Tensor::run_backward(&[logits.get(0).get(class)], &[&features], true, false).remove(0);
        let grad_cam = (gradient.adaptive_avg_pool2d([1, 1]) * &features).sum_dim_intlist(1, false, Kind::Float);
        // Grad-CAM, before its ReLU, lacks the bias and is smaller by the number of positions.
        let map = activations.output("attention").select(1, class) - bias.get(class);
        assert!(largest_difference(&(&grad_cam * 20.0), &map) < 1e-5);
        let positive = grad_cam.relu() * 20.0;
        let scaled = &positive / (positive.max() + f64::from(LEAST_PEAK));
        assert!(largest_difference(&scaled, &activations.value(shown).select(1, class)) < 1e-3);
    }
}

#[test]
fn the_class_loss_is_cross_entropy_toward_whatever_the_label_leaves_possible() {
    let logits = tensor([1, 3], &[1.0, 2.0, 5.0]).log().repeat([3, 1]);
    let possible = tensor([3, 3], &[0., 1., 0., 0., 1., 1., 1., 1., 1.]);
    assert_near(&class_loss(&logits, &possible), &[4.0_f32.ln(), (8.0_f32 / 7.0).ln(), 0.0]);
}

#[test]
fn equation_2_weighs_a_lesion_pixel_five_times() {
    // Probabilities of 1/2 on the lesion and 3/4 beside it.
    let (logits, mask) = (tensor([1, 1, 1, 2], &[1.0, 3.0]).log(), tensor([1, 1, 1, 2], &[1.0, 0.0]));
    assert_near(&localisation_loss(&logits, &mask, 5.0), &[(5.0 * LN_2 + 2.0 * LN_2) / 2.0]);
}

#[test]
fn the_supervised_map_is_the_labelled_class_or_else_the_strongest_lesion_class() {
    let attention = tensor([1, 3, 1, 1], &[10.0, 11.0, 12.0]).repeat([3, 1, 1, 1]);
    let logits = tensor([1, 3], &[9.0, 1.0, 2.0]).repeat([3, 1]);
    let possible = tensor([3, 3], &[0., 1., 0., 0., 1., 1., 1., 0., 0.]);
    assert_near(&lesion_attention(&attention, &logits, &possible, 0), &[11.0, 12.0, 12.0]);
}

#[test]
fn the_mean_map_is_the_labelled_class_or_else_favours_no_lesion_class() {
    let attention = tensor([1, 3, 1, 1], &[10.0, 11.0, 13.0]).repeat([3, 1, 1, 1]);
    let possible = tensor([3, 3], &[0., 1., 0., 0., 1., 1., 1., 0., 0.]);
    assert_near(&colon::mean_lesion_attention(&attention, &possible, 0), &[11.0, 12.0, 12.0]);
}

#[test]
fn logits_are_pooled_by_how_much_of_each_cell_the_lesion_covers() {
    let (attention, mask) = (tensor([1, 1, 1, 2], &[3.0, 9.0]), tensor([1, 1, 1, 4], &[1.0, 1.0, 1.0, 0.0]));
    assert_near(&pool_over(&attention, &mask), &[(3.0 + 4.5) / 1.5]);
}

#[test]
fn images_without_a_label_do_not_count_toward_a_loss() {
    let losses = tensor([3], &[1.0, 100.0, 3.0]);
    assert_near(&mean_where(&losses, &tensor([3], &[1.0, 0.0, 1.0])), &[2.0]);
    assert_near(&mean_where(&losses, &losses.zeros_like()), &[0.0]);
}

#[test]
fn without_a_decoder_the_map_is_the_winners_and_empty_when_normal_wins() {
    let (mut network, input) = network_on([2, 1, 2]);
    let attention = pyramid::class_head(&mut network, input, 2, 0.0);
    let map = network.apply(Op::WinningMap { except: 0 }, &[attention, network.logits["classes"]]);
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    set_weight(&weights, "classifier", &[1.0, 0.0, 0.0, 1.0]);
    let features = tensor([2, 2, 1, 2], &[1.0, 1.0, 4.0, 0.5, 3.0, 3.0, 4.0, 0.5]);
    assert_near(network.run(&weights, &features, Pass::EXACT).value(map), &[4.0, 0.5, 0.0, 0.0]);
}

#[test]
fn each_task_has_its_own_weighted_terms() {
    let recipe = recipe(Mode::Colon, &[]);
    let network = colon::build(&recipe.network);
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    // With these at zero, every class has a third and every pixel a half.
    for weight in
        ["classifier", "lesion.conv3"].iter().flat_map(|layer| ["weight", "bias"].map(|part| weights.get(layer, part)))
    {
        assign(weight, &weight.zeros_like());
    }
    let class = 0.3 * 3.0_f32.ln();
    let all =
        [("class", class), ("lesion class", class), ("attention", 0.3 * 3.0 * LN_2), ("mask", LN_2 + 2048.0 / 4097.0)];
    for (task, expected) in [(Task::Joint, &all[..]), (Task::Classify, &all[..2]), (Task::Localise, &all[2..])] {
        let batch = Batch { task, ..batch(tensor([1, 3], &[0.0, 0.0, 1.0])) };
        let terms = colon::loss(&recipe, &network.run(&weights, &batch.images, Pass::EXACT), &batch);
        assert_eq!(terms.len(), expected.len());
        for ((name, term), (expected_name, value)) in terms.iter().zip(expected) {
            assert_eq!(name, expected_name);
            assert_near(term, &[*value]);
        }
    }
}

#[test]
fn each_lesion_of_a_pair_is_taught_its_own_class() {
    let (mut network, input) = network_on([3, 1, 2]);
    pyramid::class_head(&mut network, input, 3, 0.0);
    let weights = seeded(0, || Weights::random(&network, Device::Cpu));
    set_weight(&weights, "classifier", &[1., 0., 0., 0., 1., 0., 0., 0., 1.]);
    // Class 1 has a half on the left, and class 2 has three quarters on the right.
    let features = tensor([1, 3, 1, 2], &[1.0, 1.0, 2.0, 1.0, 1.0, 6.0]).log();
    let pair = Batch {
        task: Task::Classify,
        lesion: tensor([1, 1, 1, 2], &[1.0, 1.0]),
        guest: tensor([1, 1, 1, 2], &[0.0, 1.0]),
        guest_classes: tensor([1, 3], &[0.0, 0.0, 1.0]),
        ..batch(tensor([1, 3], &[0.0, 1.0, 0.0]))
    };
    let terms = colon::loss(&recipe(Mode::Colon, &[]), &network.run(&weights, &features, Pass::EXACT), &pair);
    assert_near(&terms[1].1, &[0.3 * (LN_2 + (LN_2 - 0.75_f32.ln()) / 2.0)]);
}

#[test]
fn the_classifier_trains_alone_at_first_and_then_five_steps_to_one() {
    let row = |number: usize| {
        let (label, lesion) = match number {
            0..40 => (Label::Class(1), Lesion::NotAnnotated),
            _ => (Label::Unknown, Lesion::Mask("mask.png".into())),
        };
        Row { lesion, label, ..Row::new(number.to_string().into(), String::new(), Split::Train) }
    };
    let rows: Vec<Row> = (0..44).map(row).collect();
    let rows: Vec<&Row> = rows.iter().collect();
    let alternate = ("batch = 4", "batch = 4, alternate = { classifier_epochs = 1, class_steps = 5 }");
    let schedule = recipe(Mode::Colon, &[alternate]).schedule;
    let tasks = |epoch| -> String {
        let letter = |(task, rows): (Task, Vec<&Row>)| {
            assert!(
                rows.len() == 4 && rows.iter().all(|row| (row.label == Label::Unknown) == (task == Task::Localise))
            );
            if task == Task::Classify { 'c' } else { 'L' }
        };
        plan(&rows, &schedule, epoch).into_iter().map(letter).collect()
    };
    assert_eq!([tasks(0), tasks(1)], ["cccccccccc", "cccccLcccccL"]);
    assert_eq!(plan(&rows, &schedule, 1), plan(&rows, &schedule, 1));
    assert_ne!(plan(&rows, &schedule, 1), plan(&rows, &schedule, 2));
}
