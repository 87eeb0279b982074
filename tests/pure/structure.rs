//! Rules of `docs/architecture.md` that the compiler does not hold, checked on the source's text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each file's path under `src/`, and its code without comments and unit tests.
fn sources() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        (name, code.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n"))
    };
    let is_product = |path: &std::path::PathBuf| {
        path.extension().is_some_and(|ending| ending == "rs") && !path.parent().unwrap().ends_with("tests")
    };
    files.filter(is_product).map(read).collect()
}

fn module_of(file: &str) -> Vec<&str> {
    file.trim_end_matches(".rs").split('/').filter(|part| !["mod", "lib", "main"].contains(part)).collect()
}

/// Every path in `code` that starts with `crate` or `super`, from the crate's root. Braces are expanded.
fn paths_named<'a>(code: &'a str, module: &[&'a str]) -> Vec<Vec<&'a str>> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut paths = Vec::new();
    for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if code[..start].ends_with(|letter| is_word(letter) || letter == ':') {
            continue;
        }
        let (mut path, mut prefixes, mut rest) = (module.to_vec(), Vec::new(), &code[start..]);
        loop {
            let (word, after) = rest.split_at(rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()));
            match word {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "" => {}
                name => path.push(name),
            }
            let after = after.trim_start();
            if let Some(more) = after.strip_prefix("::") {
                rest = more;
                continue;
            }
            paths.push(path.clone());
            match (after.chars().next(), prefixes.last()) {
                (Some('{'), _) if word.is_empty() => prefixes.push(path.clone()),
                (Some(','), Some(prefix)) => path = prefix.clone(),
                (Some('}'), Some(_)) => drop(prefixes.pop()),
                _ => break,
            }
            rest = after[1..].trim_start();
        }
    }
    paths
}

/// A cycle among the folders and files directly under `parent`.
fn cycle_under(parent: &[&str], sources: &BTreeMap<String, String>) -> Option<Vec<String>> {
    let child = |path: &[&str]| path.strip_prefix(parent)?.first().map(|name| name.to_string());
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (file, code) in sources {
        let module = module_of(file);
        let Some(user) = child(&module) else { continue };
        let named = paths_named(code, &module);
        let used = named.iter().filter_map(|path| child(path)).filter(|used| *used != user);
        uses.entry(user.clone()).or_default().extend(used);
    }
    // What uses nothing that is left is in no cycle. Whatever remains at the end leads into one.
    while let Some(leaf) = uses.iter().find(|(_, used)| !used.iter().any(|name| uses.contains_key(name))) {
        let leaf = leaf.0.clone();
        uses.remove(&leaf);
    }
    let mut walk = vec![uses.keys().next()?.clone()];
    loop {
        let next = uses[walk.last()?].iter().find(|name| uses.contains_key(*name))?.clone();
        if let Some(start) = walk.iter().position(|name| *name == next) {
            return Some(walk.split_off(start));
        }
        walk.push(next);
    }
}

#[test]
fn no_folder_depends_on_one_that_depends_on_it() {
    let sources = sources();
    for parent in [&[][..], &["daemon"], &["video"]] {
        assert_eq!(cycle_under(parent, &sources), None, "under src/{}", parent.join("/"));
    }
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    for (parent, file, line) in [
        (&[][..], "pixels/frame.rs", "use crate::scene::survey::Survey;"),
        (&[], "pixels/frame.rs", "use crate::{time::{Clock, MaxAge}, scene};"),
        (&[], "pixels/mod.rs", "fn f() { super::scene::g() }"),
        (&["daemon"], "daemon/video_path/stats.rs", "use super::super::analysis::health;"),
    ] {
        let mut sources = sources();
        sources.get_mut(file).unwrap().push_str(&format!("\n{line}\n"));
        assert!(cycle_under(parent, &sources).is_some(), "{line}");
    }
}

#[test]
fn the_pipeline_reads_no_clock_and_no_file() {
    for (file, code) in sources() {
        if ["pipeline/", "scene/", "findings/", "model/", "procedure/"].iter().any(|folder| file.starts_with(folder)) {
            for word in ["Instant", "SystemTime", "Clock", "std::fs", "std::io", "std::thread", "log::"] {
                assert!(!code.contains(word), "{file} names {word}");
            }
        }
    }
}

/// Every file that names a lock or a channel that can block, and who takes it. A video thread is capture, display
/// or one of its helpers, the watchdog or the heartbeat.
const LOCKS: &[(&str, &str)] = &[
    ("daemon/video_path/mailbox.rs", "video threads only"),
    ("os/workers.rs", "the display thread and its helpers"),
    ("video/capture/attempt.rs", "`deliver`: capture threads only; reports: ordinary threads only"),
    ("video/capture/pipeline.rs", "`Stream`: the capture thread, once frames flow"),
    ("video/capture/stream.rs", "the capture thread only"),
    ("video/capture/source.rs", "the demo's painter: the capture thread only"),
    ("video/capture/supervisor.rs", "makes `deliver` and never locks it; reports: ordinary threads only"),
    ("video/display/monitor/hotplug.rs", "a channel that is only polled"),
    ("os/logging/mod.rs", "the log's writer only; its channel is only polled"),
    ("overlay/patch/label_cache.rs", "whoever rasterises markers, which no video thread does"),
    ("daemon/switchboard.rs", "ordinary threads only"),
    ("daemon/study/mod.rs", "ordinary threads only"),
    ("daemon/study/subscribers.rs", "ordinary threads only"),
    ("daemon/recorder/child.rs", "in the recorder's own process"),
    ("daemon/controls/reload.rs", "ordinary threads only"),
    ("daemon/controls/chime.rs", "ordinary threads only"),
    ("daemon/analysis/markers.rs", "ordinary threads only"),
    ("daemon/wiring.rs", "makes the chime's channel"),
    ("doctor/first_run/hardware.rs", "not in the daemon"),
    ("cli/demo.rs", "makes the demo's painter"),
    ("files/ffmpeg/decode.rs", "not in the daemon"),
    ("latency/ends.rs", "not in the daemon"),
    ("latency/session.rs", "not in the daemon"),
];

#[test]
fn no_lock_is_shared_between_a_video_thread_and_an_ordinary_one() {
    let sources = sources();
    let names_a_lock =
        |code: &str| ["Mutex", "RwLock", "Condvar", "mpsc", ".lock()"].iter().any(|word| code.contains(word));
    let with_locks: BTreeSet<_> =
        sources.iter().filter(|(_, code)| names_a_lock(code)).map(|(file, _)| file.as_str()).collect();
    assert_eq!(with_locks, LOCKS.iter().map(|&(file, _)| file).collect(), "say in LOCKS which threads take each lock");

    // The video path can reach no other part of the daemon than these, which hold none of those locks.
    let lock_free = ["video_path", "exchange", "status", "threads"];
    for (file, code) in sources.iter().filter(|(file, _)| file.starts_with("daemon/video_path/")) {
        for path in paths_named(code, &module_of(file)) {
            let is_allowed = !matches!(path[..], ["daemon", part, ..] if !lock_free.contains(&part));
            assert!(is_allowed && !path.contains(&"markers"), "{file} names {}", path.join("::"));
        }
    }
    for (file, code) in sources.iter().filter(|(file, _)| file.starts_with("daemon/")) {
        let may_hold_the_mailbox = file.starts_with("daemon/video_path/") || file == "daemon/wiring.rs";
        assert!(may_hold_the_mailbox || !code.contains("Mailbox"), "{file} holds the mailbox");
    }
}
