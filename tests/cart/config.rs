use std::fs;
use std::path::Path;

use endocart::config::{Config, ModeSetting, ModelSource};
use endocart::inference::bundled;
use endocart::inference::model::Model;
use endocart::model::card::Mode;
use endocart::video::Source;

use crate::kit::*;

fn load(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    let path = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    fs::write(&path, bytes).unwrap();
    Config::load(Some(path.path())).map_err(|error| error.to_string())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = "mode = \"auto\"\n[models]\neus = \"off\"\n[inference]\nbackend = \"cpu\"\nprecision = \"fp16\"\n";
    let expected = load(clean).unwrap();
    assert_eq!((expected.mode, &expected.models.eus), (ModeSetting::Auto, &Some(ModelSource::Off)));
    let shouted = ["auto", "off", "cpu", "fp16"]
        .iter()
        .fold(clean.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in
        [format!("\u{feff}{clean}").into_bytes(), clean.replace('\n', "\r\n").into_bytes(), shouted.into_bytes(), utf16]
    {
        assert_eq!(load(variant).unwrap(), expected);
    }
}

#[test]
fn a_mistake_is_named() {
    for (text, named) in [
        ("[latency]\nmax_video = 5", "max_video_ms"),
        ("mode = 'gastro'", "`eus`"),
        ("markers.confirm_ms = 2001", "from 0 to 2000"),
        ("inference.threads = 0", "threads"),
        ("capture = { file = 'a', device = 'b' }", "only one of"),
        (&"#".repeat(2 << 20), "larger than"),
    ] {
        let message = load(text).unwrap_err();
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn damage_to_the_shipped_file_never_panics() {
    let shipped = fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("config/cart.toml")).unwrap();
    assert_eq!(load(&shipped).unwrap().latency, Config::default().latency);
    let mut rng = fastrand::Rng::with_seed(5);
    let mut refused = 0;
    for _ in 0..300 {
        let mut damaged = shipped.clone();
        damaged[rng.usize(..shipped.len())] = rng.u8(..);
        refused += usize::from(load(damaged).is_err());
    }
    assert!(refused > 30);
}

#[test]
fn paths_are_relative_to_the_file_and_check_prints_what_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cart.toml");
    fs::write(&path, "capture.file = 'clip.mp4'").unwrap();
    fs::write(folder.path().join("clip.mp4"), "").unwrap();
    let config = Config::load(Some(&path)).unwrap();
    assert_eq!(config.capture.file, Some(folder.path().join("clip.mp4")));
    let output = endocart(Path::new("/")).args(["check", "--config"]).arg(&path).output().unwrap();
    assert_eq!(load(&output.stdout).unwrap(), config);
}

#[test]
fn only_files_and_test_rigs_are_known_not_to_be_a_patient() {
    let may_be_a_device = |pipeline: &str| Source::Pipeline(pipeline.into()).may_be_a_device();
    assert!(
        ["v4l2src", "decklinkvideosrc ! deinterlace", "uridecodebin uri=rtsp://scope", "filesrc ! c. v4l2src ! c."]
            .into_iter()
            .all(may_be_a_device)
    );
    assert!(!["filesrc location=a.src ! decodebin", "videotestsrc name=src"].into_iter().any(may_be_a_device));
    assert!(Source::Device("/dev/video0".into()).may_be_a_device() && !Source::File("a.mp4".into()).may_be_a_device());
}

#[test]
fn each_bundled_keyword_gives_its_models_and_every_card_in_engines_is_bundled() {
    let (large, small) = (bundled::large_colon_model().card, bundled::model(Mode::Colon).card);
    for (keyword, expected) in
        [("bundled", [&large, &small]), ("Bundled-Large", [&large, &large]), ("bundled-small", [&small, &small])]
    {
        let config = load(format!("models.colon = '{keyword}'")).unwrap();
        let by_backend = config.models.open(Mode::Colon).unwrap().unwrap();
        assert_eq!([&by_backend.tensorrt.card, &by_backend.cpu.card], expected, "{keyword}");
        assert_eq!(load(toml::to_string(&config).unwrap()).unwrap(), config);
    }
    assert!(load("models.eus = 'bundled-large'").unwrap().models.open(Mode::Eus).is_err());

    let cards = [large, small, bundled::model(Mode::Eus).card];
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("engines")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|ending| ending == "toml") {
            assert!(cards.contains(&Model::open(&path).unwrap().card), "{path:?} is not in the binary");
        }
    }
}

#[test]
fn on_a_cpu_the_daemon_runs_the_small_model_unless_the_large_one_is_named() {
    for (keyword, expected) in
        [("bundled", bundled::model(Mode::Colon)), ("bundled-large", bundled::large_colon_model())]
    {
        let settings = format!("display.pipeline = 'fakesink'\ninference.backend = 'cpu'\nmodels.colon = '{keyword}'");
        let cart = Cart::start(&Screen::polyp().image, &frozen("UYVY"), &settings);
        let status = cart.until_status(|status| status.results.results > 0);
        assert_eq!(status.model.unwrap().name, expected.card.name);
    }
}
