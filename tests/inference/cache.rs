use std::fs;
use std::os::unix::fs::PermissionsExt;

use endocart::inference::cache::{Cache, CacheError, Key, Platform};
use endocart::model::card::Precision;
use tempfile::TempDir;

const PLAN: &[u8] = b"a plan\nof two lines";

fn key(onnx: &str, precision: Precision) -> Key {
    Key::Plan { model: "colon".into(), precision, onnx: onnx.into() }
}

fn platform(tensorrt: &str, gpu: &str) -> Platform {
    Platform { tensorrt: tensorrt.into(), gpu: gpu.into() }
}

/// A cache with one plan, in a folder that it had to make.
fn filled() -> (TempDir, Cache, Key, Platform) {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(&folder.path().join("new"));
    assert!(cache.plans().unwrap().is_empty());
    let (key, orin) = (key("aa", Precision::Int8), platform("10.3.0", "Orin"));
    cache.write(&key, &orin, PLAN).unwrap();
    (folder, cache, key, orin)
}

#[test]
fn a_plan_is_found_only_for_its_own_model_and_precision() {
    let (_folder, cache, kept, orin) = filled();
    assert_eq!(cache.read(&kept, &orin).unwrap().unwrap(), PLAN);
    assert_eq!(cache.read(&key("bb", Precision::Int8), &orin).unwrap(), None);
    assert_eq!(cache.read(&key("aa", Precision::Fp16), &orin).unwrap(), None);
}

#[test]
fn a_plan_of_another_tensorrt_or_gpu_is_stale_and_its_successor_replaces_it() {
    let (folder, cache, key, _) = filled();
    for other in [platform("10.16.1", "Orin"), platform("10.16.1", "Thor")] {
        let error = cache.read(&key, &other).unwrap_err();
        assert!(matches!(error, CacheError::Stale { .. }) && error.to_string().ends_with(&other.to_string()));
        cache.write(&key, &other, b"new").unwrap();
        assert_eq!(cache.read(&key, &other).unwrap().unwrap(), b"new");
    }
    assert_eq!(fs::read_dir(folder.path().join("new")).unwrap().count(), 1);
}

#[test]
fn a_plan_cut_short_anywhere_or_with_a_flipped_bit_is_damaged() {
    let (_folder, cache, key, orin) = filled();
    let whole = fs::read(cache.path(&key)).unwrap();
    let mut flipped = whole.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for bytes in (0..whole.len()).map(|length| &whole[..length]).chain([&flipped[..]]) {
        fs::write(cache.path(&key), bytes).unwrap();
        assert!(matches!(cache.read(&key, &orin), Err(CacheError::Damaged { .. })), "{} bytes", bytes.len());
    }
}

#[test]
fn a_plan_under_another_models_name_is_refused() {
    let (_folder, cache, kept, orin) = filled();
    let other = key("bb", Precision::Int8);
    fs::rename(cache.path(&kept), cache.path(&other)).unwrap();
    assert!(matches!(cache.read(&other, &orin), Err(CacheError::Damaged { .. })));
}

#[test]
fn a_reader_never_sees_half_of_a_write() {
    let (_folder, cache, key, orin) = filled();
    let large = vec![7; 1 << 20];
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (0..10).for_each(|_| cache.write(&key, &orin, &large).unwrap()));
        while !writer.is_finished() {
            let read = cache.read(&key, &orin).unwrap().unwrap();
            assert!(read == PLAN || read == large);
        }
    });
}

#[test]
fn the_list_holds_plans_alone_and_any_user_can_read_them() {
    let (_folder, cache, key, orin) = filled();
    cache.write(&Key::Timings, &orin, b"timings").unwrap();
    assert_eq!(cache.plans().unwrap(), [cache.path(&key)]);
    assert_eq!(fs::metadata(cache.path(&key)).unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn a_folder_that_cannot_be_made_is_reported_with_advice() {
    let (_folder, cache, key, orin) = filled();
    let error = Cache::new(&cache.path(&key).join("under a file")).write(&key, &orin, PLAN).unwrap_err();
    assert!(error.to_string().contains("[inference] cache"), "{error}");
}
