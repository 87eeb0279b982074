//! A recording's name reaches neither the journal nor the support bundle, however it got into the configuration.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use crate::kit::*;

const NAMED: [&str; 6] = [
    "capture.device = 'Jane Roe.mp4'",
    "capture.file = 'Jane Roe.mp4'",
    "capture.pipeline = \'\'\'filesrc\n  location=Roe.mp4\n  ! nosuchelement name=Roe\'\'\'",
    "capture.pipeline = \'\'\'filesrc\n  location=Roe.mp4\n  ! decodebin\'\'\'",
    "capture.file = Roe",
    "capture.size = 'Jane Roe'",
];

#[test]
fn the_journal_and_the_bundle_withhold_a_name_that_a_terminal_shows() {
    for setting in NAMED {
        let mut setup = Setup::new(&format!("display.pipeline = 'fakesink'\nmodels.colon = 'off'\n{setting}"));
        // This is how systemd tells a service that its standard error is the journal.
        let journal = File::create(setup.path("log")).unwrap();
        let stream = journal.metadata().unwrap();
        setup.command.env("JOURNAL_STREAM", format!("{}:{}", stream.dev(), stream.ino())).env("RUST_LOG", "debug");
        let cart = setup.log_to(journal).start();
        cart.until_logged("[withheld]");

        let doctor = cart.run("doctor --bundle bundle.txt");
        let bundle = fs::read_to_string(cart.path("bundle.txt")).unwrap();
        assert!(!cart.log().contains("Roe") && !bundle.contains("Roe"), "{}\n{bundle}", cart.log());
        assert!(stdout(&doctor).contains("Roe") || setting.contains("pipeline"), "{}", stdout(&doctor));
    }
}
