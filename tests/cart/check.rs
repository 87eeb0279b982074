//! `endocart check`: file, line, cause and remedy.

use std::fs;
use std::path::Path;

use crate::kit::*;

const CARD: &str = r#"format = 1
name = "test"
mode = "colon"
simulated = false
classes = ["non-neoplastic", "neoplastic"]
files.int8 = { path = "test.onnx", sha256 = "" }
[input]
width = 64
height = 64
[thresholds]
lesion = 0.5
[thresholds.class_by_name]
non-neoplastic = 0.9
[reference]
image = "a.png"
lesion = "b.png"
level = 0.5
class = "neoplastic"
"#;

fn refusal(folder: &Path, text: &str) -> String {
    fs::write(folder.join("cart.toml"), text).unwrap();
    let output = endocart(folder).args(["check", "--config", "cart.toml"]).output().unwrap();
    assert!(!output.status.success(), "{text}");
    stderr(&output)
}

#[test]
fn a_mistake_gets_its_line_and_the_nearest_thing_that_is_valid() {
    let folder = tempfile::tempdir().unwrap();
    for (text, line, advice) in [
        ("\n[latency]\nmax_video = 5", 3, "did you mean `max_video_ms`?"),
        ("\n[captrue]", 2, "did you mean `capture`?"),
        ("[inference]\nprecision = 'fp61'", 2, "did you mean `fp16`?"),
        ("[latency]\nconfirm_ms = 5", 2, "it belongs under [markers]"),
        ("\nvolume = 0.5", 2, "it belongs under [sound]"),
        ("[markers]\nenabled = false", 2, "unknown key `enabled`. Valid here"),
        ("[inference]\nmode = 'eus'", 2, "above the first [table]"),
        ("[latency]\nmax_video_ms = '50 ms'", 2, "a whole number of 0 or more; write it with no quotes"),
        ("\nmode = “eus”", 2, "straight quotes"),
        ("[capture]\n\n[capture]", 3, "only once"),
        ("[latency]\nmax_video_ms = 0\nmax_result_age_ms = 0", 2, "from 1 to 10000"),
        ("# a\r\nMarkers.Confirm-MS = 2001\r\nlatency.max_video_ms = 2001", 2, "from 0 to 2000"),
        ("[capture]\ndevice = 'a'\nfile = 'b'\n[display]\npipeline = 'fakesink'", 3, "only one of"),
        ("[capture]\npipeline = 'videotestsrc'\n[display]\npipeline = ''", 4, "empty"),
        ("[display]\npipeline = 'fakesink'\n[capture]\npipeline = 'videotestscr'", 4, "did you mean `videotestsrc`?"),
        ("[capture]\nfile = 'absent.mp4'", 2, "does not exist"),
        ("mode = 'colon'\n[models]\ncolon = 'bundeld'\neus = 'off'", 3, "did you mean `bundled`?"),
        ("\nmode = 'eus'\n[models]\ncolon = 'off'", 2, "eus = \"bundled\""),
    ] {
        let message = refusal(folder.path(), text);
        assert!(
            message.contains(&format!("cart.toml, line {line}: ")) && message.contains(advice),
            "{text}\n{message}"
        );
    }
}

#[test]
fn a_mistake_in_a_card_gets_the_cards_line() {
    let folder = tempfile::tempdir().unwrap();
    for (right, wrong, advice) in [
        ("format = 1", "format = 9", "is unknown"),
        ("width = 64", "width = 4", "from 16 to 2048"),
        ("lesion = 0.5", "lesion = 50.0", "from 0 to 1"),
        ("non-neoplastic = 0.9", "non-neoplastc = 0.9", "did you mean `non-neoplastic`?"),
        ("mode = \"colon\"", "mode = \"colno\"", "did you mean `colon`?"),
        ("\nclass = \"", "\nclass = \"x", "did you mean"),
    ] {
        let line = CARD[..CARD.find(right).unwrap() + 1].matches('\n').count() + 1;
        fs::write(folder.path().join("card.toml"), CARD.replacen(right, wrong, 1)).unwrap();
        let message = refusal(folder.path(), "models.colon = 'card.toml'");
        assert!(message.contains(&format!("card.toml, line {line}: ")) && message.contains(advice), "{message}");
    }
}

#[test]
fn what_is_written_oddly_but_leaves_no_doubt_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let effect = |text: &str| {
        fs::write(folder.path().join("cart.toml"), text).unwrap();
        let output = endocart(folder.path()).args(["check", "--config", "cart.toml"]).output().unwrap();
        output.status.success().then_some(output.stdout)
    };
    let clean = effect("mode = 'auto'\n[latency]\nmax_video_ms = 70").unwrap();
    assert_eq!(effect("MODE = 'Auto'\r[Latency]\rMax-Video-MS = '70'"), Some(clean));
    assert_eq!(effect("latency.max_video_ms = '1.500'"), None);
    assert_eq!(effect("mode = 'auto'\nMode = 'colon'"), None);
}
