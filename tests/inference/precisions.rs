use endocart::inference::comparison::dice;
use endocart::inference::model::ModelError;
use endocart::model::card::Precision::{Fp16, Fp32, Int8};

use crate::support::{answers, model_with, models, on_cpu};

#[test]
fn derived_fp16_is_within_a_hundredth_of_fp32_in_dice() {
    for model in models() {
        let [half, full] = [Fp16, Fp32].map(|precision| answers(&model, &mut on_cpu(&model, precision)));
        let (half_dice, full_dice) = (dice(&half.marked, &half.truth), dice(&full.marked, &full.truth));
        let agreement = dice(&half.marked, &full.marked);
        println!("{}: Dice {half_dice:.4} in FP16, {full_dice:.4} in FP32, {agreement:.4} between", model.card.name);
        assert!((half_dice - full_dice).abs() <= 0.01 && agreement >= 0.99);
        assert_eq!(half.classes, full.classes);
    }
}

#[cfg(feature = "tensorrt")]
#[test]
fn in_an_int8_plan_all_that_is_not_quantised_is_fp16_and_the_answers_stay() {
    use endocart::inference::cpu::CpuEngine;
    use endocart::inference::onnx::proto::{FLOAT, INT8, ModelProto};
    use endocart::inference::tensorrt::PlanSource;

    for model in models() {
        let mixed = PlanSource::of(&model, Int8).unwrap().onnx;
        let [stored, derived] =
            [&model.onnx(Int8).unwrap(), &mixed].map(|onnx| ModelProto::from_bytes(onnx).unwrap().graph.unwrap());
        let is_float = |name: &String| derived.initializer.iter().any(|it| it.name == *name && it.data_type == FLOAT);
        for node in derived.node.iter().filter(|node| node.input.iter().any(is_float)) {
            let is_quantised =
                || derived.node.iter().any(|it| it.op_type == "DequantizeLinear" && it.output[0] == node.input[1]);
            match &*node.op_type {
                "Conv" => assert!(is_quantised(), "{}", node.name),
                // An addition is fused into the convolution before it.
                kind => assert!(["Resize", "QuantizeLinear", "DequantizeLinear", "Add"].contains(&kind), "{kind}"),
            }
        }
        assert!(
            stored
                .initializer
                .iter()
                .filter(|tensor| tensor.data_type == INT8)
                .all(|tensor| derived.initializer.contains(tensor))
        );

        let before = answers(&model, &mut on_cpu(&model, Int8));
        let mut engine = CpuEngine::load(&model.card, &mixed, 1).unwrap();
        let after = answers(&model, &mut engine);
        let agreement = dice(&before.marked, &after.marked);
        println!("{}: a Dice of {agreement:.4} with the stored file", model.card.name);
        assert!(agreement >= 0.98);
        endocart::inference::selftest::check(&model, &mut engine).unwrap();
    }
}

#[test]
fn derived_files_are_the_same_each_time_so_that_their_plans_stay_cached() {
    for model in models() {
        assert!(model.onnx(Fp16).unwrap() == model.onnx(Fp16).unwrap());
    }
}

#[test]
fn a_file_that_the_card_names_is_used_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let model = model_with(folder.path(), Fp16, b"a true export");
    assert_eq!(*model.onnx(Fp16).unwrap(), *b"a true export");
    assert!(matches!(model.onnx(Int8), Err(ModelError::Precision { .. })));
}

#[test]
fn nothing_is_derived_from_a_file_that_is_not_onnx() {
    let folder = tempfile::tempdir().unwrap();
    for bytes in [&b""[..], b"not a model"] {
        assert!(matches!(model_with(folder.path(), Int8, bytes).onnx(Fp16), Err(ModelError::NotOnnx { .. })));
    }
}
