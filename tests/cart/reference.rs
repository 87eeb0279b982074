//! Keeps the shipped configuration and the manual complete.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clap::CommandFactory;
use endocart::config::Config;
use endocart::daemon::validate::{self, Depth};
use endocart::overlay::Message;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(file: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(file)).unwrap()
}

fn keys() -> BTreeSet<String> {
    endocart::text::keys::<Config>().into_iter().collect()
}

fn is_a_word(key: &str) -> bool {
    Message::ALL.iter().any(|word| key.strip_prefix("labels.") == Some(word.key()))
}

#[test]
fn the_shipped_file_explains_every_key_with_a_value_that_is_valid() {
    let (text, mut table, mut shown) = (read("config/cart.toml"), String::new(), BTreeSet::new());
    for line in text.lines() {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            table = format!("{name}.");
        }
        let line = line.trim_start_matches("# ");
        let Some((key, rest)) = line.split_once(" = ").filter(|(key, _)| !key.contains(' ')) else { continue };
        let key = format!("{table}{key}");
        let config: Config = toml::from_str(&format!("{table}{line}")).unwrap();
        // A label explains itself.
        assert!(if is_a_word(&key) { config == Config::default() } else { rest.contains(" # ") }, "{line}");
        shown.insert(key);
    }
    assert_eq!(shown.symmetric_difference(&keys()).collect::<Vec<_>>(), [""; 0]);
    let mut shipped: Config = toml::from_str(&text).unwrap();
    (shipped.capture.device, shipped.models.colon) = (None, None);
    assert_eq!(shipped, Config::default());
}

#[test]
fn the_reference_has_a_row_for_every_key_and_no_other() {
    let (text, mut table, mut rows) = (read("docs/configuration.md"), None, BTreeSet::new());
    for line in text.lines() {
        match line.strip_prefix("| `").and_then(|rest| rest.split_once('`')) {
            Some((name, _)) if name.starts_with('[') => table = Some(format!("{}.", name.trim_matches(['[', ']']))),
            Some((key, _)) => rows.extend(table.as_ref().map(|table| format!("{table}{key}"))),
            None if line.starts_with("| Key |") => table = Some(String::new()),
            None if line.is_empty() => table = None,
            None => {}
        }
    }
    let keys = keys().into_iter().filter(|key| !is_a_word(key)).collect();
    assert_eq!(rows.symmetric_difference(&keys).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn troubleshooting_covers_every_text_on_screen() {
    let page = read("docs/troubleshooting.md");
    let is_covered = |word: &&Message| page.contains(&format!("| {} | `{}` |", word.english(), word.key()));
    assert_eq!(Message::ALL.iter().filter(|word| !is_covered(word)).collect::<Vec<_>>(), [&Message::Still; 0]);
}

#[test]
fn every_command_is_in_the_manual() {
    let (page, program) = (read("docs/commands.md"), endocart::cli::Command::command());
    for command in program.get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(page.contains(&format!("| `endocart {}", command.get_name())), "{}", command.get_name());
    }
}

#[test]
fn every_profile_is_valid_and_listed() {
    let page = read("docs/configuration.md");
    for file in fs::read_dir(Path::new(ROOT).join("config")).unwrap().map(Result::unwrap) {
        assert_eq!(validate::all(&Config::load(Some(&file.path())).unwrap(), Depth::Cards), Ok(()));
        assert!(page.contains(&format!("../config/{}", file.file_name().display())), "{file:?}");
    }
}

#[test]
fn every_test_that_the_safety_page_names_exists() {
    let sources = ["src", "tests"].into_iter().flat_map(|folder| walkdir::WalkDir::new(Path::new(ROOT).join(folder)));
    let code: String = sources.filter_map(|file| fs::read_to_string(file.ok()?.path()).ok()).collect();
    let page = read("docs/safety.md");
    let tests: Vec<_> = page.split('`').skip(1).step_by(2).filter(|name| name.matches('_').count() > 3).collect();
    assert!(tests.len() > 10);
    for test in tests {
        assert!(code.contains(&format!("fn {test}(")), "{test}");
    }
}

#[test]
fn the_help_for_a_mode_lists_its_values_and_no_more() {
    let mut program = endocart::cli::Command::command();
    let help = program.find_subcommand_mut("analyze").unwrap().render_long_help().to_string();
    assert!(help.contains("[possible values: colon, eus, auto]"), "{help}");
}

#[test]
fn nothing_that_is_shipped_arms_fault_injection() {
    let shipped = ["config", "packaging", "systemd"].map(|folder| walkdir::WalkDir::new(Path::new(ROOT).join(folder)));
    let texts: Vec<_> =
        shipped.into_iter().flatten().filter_map(|file| fs::read_to_string(file.ok()?.path()).ok()).collect();
    assert!(texts.len() > 10 && !texts.iter().any(|text| text.contains(endocart::os::fault_injection::VARIABLE)));
}
