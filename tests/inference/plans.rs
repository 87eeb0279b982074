//! Plans built by NVIDIA's own parser and builder. `scripts/test-tensorrt.sh` runs these on TensorRT-RTX.

use std::fs;
use std::sync::MutexGuard;

use endocart::inference::cache::{Cache, Key};
use endocart::inference::onnx::proto::ModelProto;
use endocart::inference::select::{self, Backend, LoadStage, Settings};
use endocart::inference::tensorrt::PlanSource;
use endocart::inference::tensorrt::gpu::Gpu;
use endocart::inference::tensorrt::library::Library;
use endocart::inference::tensorrt::plans::Plans;
use endocart::model::card::Precision;
use tempfile::TempDir;

use crate::kit::or_skip;
use crate::support::{models, small_colon_model};
use crate::turn::{self, complaints};

struct Bench {
    plans: Plans,
    folder: TempDir,
    gpu: String,
    _context: Option<Gpu>,
    _turn: MutexGuard<'static, ()>,
}

fn bench() -> Option<Bench> {
    let library = or_skip(Library::get())?;
    let turn = turn::take();
    let (folder, context) = (tempfile::tempdir().unwrap(), Gpu::open().ok());
    let gpu = context.as_ref().map_or("no GPU".into(), |gpu| gpu.describe().unwrap());
    let plans = Plans::new(library, gpu.clone(), Cache::new(folder.path()));
    Some(Bench { plans, folder, gpu, _context: context, _turn: turn })
}

#[test]
fn each_bundled_model_builds_in_int8_and_fp16_with_no_warning() {
    let Some(bench) = bench() else { return };
    for model in models() {
        let plans_before = bench.plans.cache.plans().unwrap().len();
        let [int8, fp16] = [Precision::Int8, Precision::Fp16].map(|precision| {
            let PlanSource { onnx, key } = PlanSource::of(&model, precision).unwrap();
            assert!(bench.plans.cached(&key).is_none());
            let fresh = bench.plans.build(&key, &onnx).unwrap();
            fresh.kept.unwrap();
            assert_eq!(complaints(), [""; 0], "{key}");
            assert!(bench.plans.cached(&key).unwrap() == fresh.plan);
            // Reading timings back takes a real GPU, and TensorRT-RTX complains of having none.
            fs::remove_file(bench.plans.cache.path(&Key::Timings)).unwrap();
            println!("{key}: {} bytes", fresh.plan.len());
            fresh.plan.len()
        });
        assert_eq!(bench.plans.cache.plans().unwrap().len(), plans_before + 2, "a plan replaced another model's");
        // Weights are most of a plan, so this shows that each precision was honoured.
        assert!((1.4..2.2).contains(&(fp16 as f64 / int8 as f64)), "{int8} and {fp16} bytes");
    }
}

#[test]
fn a_corrupt_onnx_file_is_refused_in_tensorrts_own_words() {
    let Some(bench) = bench() else { return };
    let model = small_colon_model();
    let sound = model.onnx(Precision::Int8).unwrap();
    let mut unknown = ModelProto::from_bytes(&sound).unwrap();
    unknown.graph.as_mut().unwrap().node.last_mut().unwrap().op_type = "Palpate".into();
    let cases = [
        (&b"not a model"[..], "Failed to parse"),
        (&sound[..sound.len() / 2], "Failed to parse"),
        (&unknown.to_bytes(), "Palpate"),
        (&[], "at least one output"),
    ];
    for (onnx, word) in cases {
        let key = Key::plan(&model.card, Precision::Int8, onnx);
        let error = bench.plans.build(&key, onnx).err().unwrap().to_string();
        println!("{error}");
        let reason = error.strip_prefix("TensorRT cannot build a plan from the model: ").unwrap();
        assert!(reason.contains(word), "{error}");
        assert!(complaints().iter().any(|logged| logged.contains(reason)));
    }
    assert!(bench.plans.cache.plans().unwrap().is_empty());
}

#[test]
fn timings_that_tensorrt_cannot_read_do_not_stop_a_build() {
    let Some(bench) = bench() else { return };
    let built = bench.plans.library.build(&small_colon_model().onnx(Precision::Int8).unwrap(), &[0; 256]).unwrap();
    assert!(!built.plan.is_empty());
}

/// With the stand-in driver we find a GPU and TensorRT does not, so plans build but none loads.
#[test]
fn a_damaged_plan_is_built_again_and_a_tensorrt_that_cannot_load_it_gives_way_to_the_cpu() {
    let Some(bench) = bench() else { return };
    let Some(_) = or_skip(bench.gpu.strip_prefix("Stand-in").ok_or("it needs the stand-in driver")) else { return };
    let model = small_colon_model();
    let key = PlanSource::of(&model, Precision::Int8).unwrap().key;
    fs::write(bench.plans.cache.path(&key), "{\"key\":").unwrap();

    let settings = Settings { cache: bench.folder.path().into(), ..Settings::default() };
    let mut builds = 0;
    let (_, choice) =
        select::load(&(&model).into(), &settings, &[], &mut |stage| builds += u32::from(stage == LoadStage::Building))
            .unwrap();
    assert_eq!(builds, 2, "INT8, then FP16");
    assert!(bench.plans.cached(&key).is_some());
    assert_eq!((choice.backend, choice.fallback.as_deref()), (Backend::Cpu, Some("TensorRT int8 failed to load")));
}
