//! `endocart doctor` and `endocart devices`. The virtual cart runs them on real device nodes.

use std::fs;
use std::path::PathBuf;

use endocart::config::Config;
use endocart::daemon::service::sandbox::SandboxView;
use endocart::doctor::inventory::Inventory;
use endocart::doctor::{Verdict, platform, sandbox};
use endocart::os::machine::Machine;
use endocart::video::{CaptureDevice, Outage, Reception, UnreadableDevice};

use crate::kit::*;

fn machine_with(files: &[(&str, &str)]) -> (tempfile::TempDir, Machine) {
    let root = tempfile::tempdir().unwrap();
    for (file, text) in files {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let machine = Machine::at(root.path());
    (root, machine)
}

#[test]
fn a_slow_and_hot_jetson_is_told_its_own_boards_fastest_mode() {
    let modes = "# < POWER_MODEL ID=9 NAME=MAXN >\n< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >";
    let (_root, machine) = machine_with(&[
        ("sys/firmware/devicetree/base/compatible", "nvidia,p3767-0005\0nvidia,tegra234\0"),
        ("etc/nvpmodel.conf", modes),
        ("var/lib/nvpmodel/status", "pmode:0000 fmode:quiet\n"),
        ("sys/class/thermal/thermal_zone0/type", "cv0-thermal\n"),
        ("sys/class/thermal/thermal_zone1/type", "gpu-thermal\n"),
        ("sys/class/thermal/thermal_zone1/temp", "96500\n"),
    ]);
    let [_, power, heat] = &platform::examine(&machine)[..] else { panic!() };
    assert!(power.remedy.as_ref().unwrap().contains("nvpmodel -m 2 "), "{power}");
    assert!(heat.verdict == Verdict::Failure && heat.detail.contains("gpu-thermal"), "{heat}");
}

#[test]
fn a_jetson_is_told_of_clocks_that_scale_and_of_a_display_driver_without_modeset() {
    for (least, modeset, expected) in [("729600", "N", Verdict::Warning), ("1728000", "Y", Verdict::Ok)] {
        let (_root, machine) = machine_with(&[
            ("sys/firmware/devicetree/base/compatible", "nvidia,tegra234\0"),
            ("sys/devices/system/cpu/cpu0/cpufreq/scaling_min_freq", least),
            ("sys/devices/system/cpu/cpu0/cpufreq/scaling_max_freq", "1728000\n"),
            ("sys/module/nvidia_drm/parameters/modeset", modeset),
        ]);
        let [_, _, clocks, driver] = &platform::examine(&machine)[..] else { panic!() };
        assert_eq!([clocks.verdict, driver.verdict], [expected; 2]);
        assert!(clocks.remedy.iter().all(|remedy| remedy.contains("jetson_clocks")));
    }
}

#[test]
fn a_gpu_that_the_sandbox_hides_or_bars_is_a_failure() {
    let (_root, machine) = machine_with(&[]);
    let nodes = [("/dev/nvmap", "video"), ("/dev/dri/renderD128", "render"), ("/dev/video0", "video")];
    let view = SandboxView {
        devices: [("/dev/dri/renderD128".into(), Some("not permitted".into())), ("/dev/video0".into(), None)].into(),
        has_core_dumps: false,
        ..SandboxView::of_this_process(&Config::default().inference.cache)
    };
    let checks = sandbox::examine(&machine, &view, &nodes.map(|(node, group)| (PathBuf::from(node), group)));
    let failures: Vec<_> = checks.iter().filter(|check| check.verdict == Verdict::Failure).collect();
    assert!(
        matches!(failures[..], [hidden, barred] if hidden.detail.contains("nvmap") && barred.detail.contains("renderD"))
    );
}

#[test]
fn the_listing_is_a_configuration_whatever_a_device_calls_itself() {
    let device = |number: u32, signal| CaptureDevice {
        node: format!("/dev/video{number}").into(),
        path: format!("/dev/v4l/by-id/usb-\"{number}").into(),
        name: "Grabber\nmode = 'eus'".into(),
        driver: "uvcvideo".into(),
        inputs: vec!["HDMI\r\n[x".into(), "SDI".into()],
        input: 1,
        signal,
        lacks_edid: false,
    };
    let inputs = vec![
        Ok(device(0, Err(Outage::NoSignal))),
        Err(UnreadableDevice::new("/dev/video2", "barred")),
        Ok(device(1, Ok(Reception::Unknown))),
    ];
    let listing = Inventory { inputs, cards: vec![], pedals: vec![("/dev/input/event3".into(), "a\nb".into())] };
    let config: Config = toml::from_str(&listing.to_string()).unwrap();
    assert_eq!(config.capture.device, Some("/dev/v4l/by-id/usb-\"1".into()));
    assert_eq!((config.mode, config.pedal.device), (Config::default().mode, None));
}

#[test]
fn a_running_daemon_is_examined_and_its_bundle_names_no_patient() {
    let source = frozen("RGB").replacen("pngdec", "pngdec name=JaneRoe", 1);
    let settings =
        "display.pipeline = 'fakesink'\nmodels.colon = 'off'\npedal.device = '/srv/Jane Roe/pedal' # JaneRoe";
    let cart = Cart::start(&Screen::clear().image, &source, settings);
    cart.until_status(|status| status.size.is_some());
    let doctor = || {
        endocart(cart.folder.path())
            .args(["doctor", "--config", "cart.toml", "--json", "--bundle", "b"])
            .output()
            .unwrap()
    };
    let output = doctor();
    let checks = json_lines(&output).remove(0);
    let about = |topic: &str| checks.as_array().unwrap().iter().find(|check| check["topic"] == topic).unwrap();
    assert_eq!((&about("configuration")["verdict"], &about("analysis")["verdict"]), (&"ok".into(), &"failure".into()));
    assert!(about("sandbox")["detail"].is_string() && !output.status.success());

    let bundle = fs::read_to_string(cart.folder.path().join("b")).unwrap();
    assert!(
        bundle.contains("max_result_age_ms = 150") && bundle.contains("frames shown") && !bundle.contains("Roe"),
        "{bundle}"
    );
    assert!(stderr(&doctor()).contains("name a new file"));
}

#[test]
fn a_file_that_cannot_be_read_is_the_only_failure() {
    let folder = tempfile::tempdir().unwrap();
    let config = "capture.pipeline = 'videotestsrc'\ndisplay.pipeline = 'fakesink'\ncontrol.socket = 'control'\n\
                  latency.max_video_ms = 0";
    fs::write(folder.path().join("cart.toml"), config).unwrap();
    let output = endocart(folder.path()).args(["doctor", "--config", "cart.toml", "--json"]).output().unwrap();
    let checks = json_lines(&output).remove(0);
    let failures = checks.as_array().unwrap().iter().filter(|check| check["verdict"] == "failure");
    assert_eq!(failures.map(|check| &check["topic"]).collect::<Vec<_>>(), ["configuration"]);
}

#[test]
fn a_first_run_goes_on_past_a_failed_step_and_writes_one_file_without_the_recordings_name() {
    let setup = Setup::new(&format!(
        "capture.pipeline = 'videotestsrc name=Roe is-live=true ! video/x-raw,width=320,height=240,framerate=60/1'\n\
         display.pipeline = 'fakesink'\nmodels.colon = 'dye.toml'\nbypass.line = 'no-such-line'\n{UNHURRIED}"
    ));
    models::dye(setup.folder.path());
    let first_run =
        || endocart(setup.folder.path()).args(["doctor", "--first-run", "--config", "cart.toml"]).output().unwrap();
    let output = first_run();
    assert!(stderr(&output).contains("1 steps failed"), "{}", stdout(&output));
    let file = fs::read_to_string(setup.path("endocart-first-run.txt")).unwrap();
    for expected in
        ["frames of 320×240", "nothing flipped", "FAIL  heartbeat", "a Dice of", "ok    daemon", "======== bundle"]
    {
        assert!(file.contains(expected), "no {expected:?} in {file}");
    }
    assert!(!file.contains("Roe"), "{file}");
    assert!(stderr(&first_run()).contains("name a new file"));
}
