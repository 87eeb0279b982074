use endocart::inference::cpu::CpuEngine;
use endocart::inference::engine::Engine;
use endocart::inference::model::Model;
use endocart::inference::selftest::{Failure, check};
use endocart::model::card::{Mode, Precision};
use endocart::model::outputs::Outputs;
use endocart::model::outputs::likeliest;

use crate::support::{models, on_cpu};

/// A sound engine with a fault before it and a fault after it.
struct Faulty {
    engine: CpuEngine,
    before: fn(&mut [f32]),
    after: fn(&mut Outputs),
    outputs: Outputs,
}

impl Engine for Faulty {
    fn input(&mut self) -> &mut [f32] {
        self.engine.input()
    }

    fn run(&mut self) -> anyhow::Result<&Outputs> {
        (self.before)(self.engine.input());
        self.outputs = self.engine.run()?.clone();
        (self.after)(&mut self.outputs);
        Ok(&self.outputs)
    }
}

fn failure(model: &Model, before: fn(&mut [f32]), after: fn(&mut Outputs)) -> Failure {
    let mut faulty = Faulty { engine: on_cpu(model, Precision::Int8), before, after, outputs: Outputs::default() };
    let failure = check(model, &mut faulty).expect_err(&model.card.name);
    println!("{}: {failure}", model.card.name);
    failure
}

#[test]
fn each_bundled_model_passes_in_every_precision() {
    for model in models() {
        assert!(model.card.reference.is_some(), "{} has no reference", model.card.name);
        let precisions = [Precision::Int8, Precision::Fp16, Precision::Fp32];
        let checked = precisions.map(|precision| (precision, check(&model, &mut on_cpu(&model, precision))));
        assert!(checked.iter().all(|(_, result)| result.is_ok()), "{}: {checked:?}", model.card.name);
    }
}

#[test]
fn swapped_red_and_blue_fail() {
    let swap = |input: &mut [f32]| {
        let plane = input.len() / 3;
        let (red, rest) = input.split_at_mut(plane);
        red.swap_with_slice(&mut rest[plane..]);
    };
    // Ultrasound is grey, so swapping its channels changes nothing. The large colon model outlines its reference
    // alike in either order of colours.
    for colon in models().iter().filter(|model| model.card.mode == Mode::Colon && model.card.name != "colon-3-large") {
        assert!(matches!(failure(colon, swap, |_| ()), Failure::Lesion { .. } | Failure::Class { .. }));
    }
}

#[test]
fn an_input_that_never_arrives_or_an_output_of_zeros_fails() {
    for model in models() {
        assert!(matches!(failure(&model, |input| input.fill(0.0), |_| ()), Failure::Lesion { .. }));
        assert!(matches!(failure(&model, |_| (), |outputs| outputs.lesion.values.fill(0.0)), Failure::Lesion { .. }));
    }
}

#[test]
fn another_class_fails() {
    for mut model in models() {
        // A card leaves the class out where it is a close call, so it is taken from a sound engine.
        let mut sound = on_cpu(&model, Precision::Int8);
        check(&model, &mut sound).unwrap();
        let class = likeliest(&sound.run().unwrap().classes.as_ref().unwrap().values).unwrap();
        model.card.reference.as_mut().unwrap().class = Some(model.card.classes[class].clone());
        let shift = |outputs: &mut Outputs| outputs.classes.as_mut().unwrap().values.rotate_left(1);
        assert!(matches!(failure(&model, |_| (), shift), Failure::Class { .. }));
    }
}

#[test]
fn one_nan_fails_even_without_a_reference() {
    for mut model in models() {
        let spoil = |outputs: &mut Outputs| outputs.named_mut().last().unwrap().1.values[0] = f32::NAN;
        assert!(matches!(failure(&model, |_| (), spoil), Failure::NotFinite));
        model.card.reference = None;
        assert!(matches!(failure(&model, |_| (), spoil), Failure::NotFinite));
        check(&model, &mut on_cpu(&model, Precision::Int8)).unwrap();
    }
}
