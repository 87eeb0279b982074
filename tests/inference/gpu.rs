//! The whole TensorRT back end. This needs a GPU and TensorRT, as on a Jetson.

use endocart::inference::cache::Cache;
use endocart::inference::select::{self, Backend, EngineChoice, LoadStage, Settings};
use endocart::inference::tensorrt::TensorRt;
use endocart::model::card::Precision;

use crate::kit::or_skip;
use crate::support::{answers, models, on_cpu};
use crate::turn;

#[test]
fn tensorrt_agrees_with_openvino_on_the_phantom() {
    let _turn = turn::take();
    let folder = tempfile::tempdir().unwrap();
    let Some(_) = or_skip(TensorRt::open(Cache::new(folder.path()))) else { return };
    for model in models() {
        for precision in [Precision::Int8, Precision::Fp16] {
            let settings = Settings { precision, cache: folder.path().into(), ..Settings::default() };
            let expected = answers(&model, &mut on_cpu(&model, precision));
            for cached in [false, true] {
                let mut built = false;
                let (mut engine, choice) =
                    select::load(&(&model).into(), &settings, &[], &mut |stage| built |= stage == LoadStage::Building)
                        .unwrap();
                assert_eq!(choice, EngineChoice { backend: Backend::TensorRt, precision, fallback: None });
                assert_eq!(built, !cached);
                let uncaptured = turn::complaints().into_iter().find(|line| line.contains("without a CUDA graph"));
                assert_eq!(uncaptured, None);
                let found = answers(&model, &mut *engine);
                let agreement = found.agreement_with(&expected);
                assert!(
                    agreement.dice >= 0.95 && agreement.other_classes <= 1,
                    "{} {precision}: {agreement}",
                    model.card.name
                );
            }
        }
    }
}
