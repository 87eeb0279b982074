//! The files of an export, and which picture an annotation means by a name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail};
use endocart::files::{self, FileError, Listing, MediaFile, PassedOver, Problem};

use super::Picture;
use super::derived::DERIVED;
use crate::data::manifest::Split;

/// Where tools keep annotations, and where the pictures then are.
const ANNOTATION_FOLDERS: [&str; 2] = ["labels", "annotations"];
pub const PICTURE_FOLDERS: [&str; 2] = ["images", "jpegimages"];
/// What the name of a split's folder may hold besides the split: `obj_train_data`, `test_images`.
const FILLER_WORDS: [&str; 6] = ["obj", "data", "set", "images", "labels", "split"];

pub struct Folder {
    pub root: PathBuf,
    pub pictures: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
    /// The pictures by their [`key`]s, each with and without its ending.
    by_path: HashMap<String, Vec<usize>>,
    /// The same for every tail of those paths.
    by_tail: HashMap<String, Vec<usize>>,
    /// Found when a frame is first asked for.
    videos: std::cell::OnceCell<Vec<PathBuf>>,
    used: HashSet<PathBuf>,
    passed_over: PassedOver,
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// A path as any system may have written it: in lower case, with `/`, and without `.` and `..`.
pub fn key(path: impl AsRef<Path>) -> String {
    let text = files::display_name(path.as_ref()).to_lowercase();
    let mut parts = Vec::new();
    for part in text.split(['/', '\\']).map(str::trim) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

/// `a/b/c`, `b/c` and `c`.
pub fn tails(key: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(key), |tail| Some(tail.split_once('/')?.1))
}

/// The split that a word names.
pub fn split_of_word(word: &str) -> Option<Split> {
    match word.to_lowercase().as_str() {
        "train" | "training" => Some(Split::Train),
        "val" | "valid" | "validation" => Some(Split::Validation),
        "test" | "testing" => Some(Split::Test),
        _ => None,
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty())
}

/// The split of a folder such as `val2017`, but not of `test patient`.
pub fn split_of_folder(name: &str) -> Option<Split> {
    let telling: Vec<_> = words(name).filter(|word| !FILLER_WORDS.contains(&word.to_lowercase().as_str())).collect();
    if let [word] = telling[..] { split_of_word(word) } else { None }
}

/// The split of a file such as `instances_train.json`.
pub fn split_of_file(path: &Path) -> Option<Split> {
    let stem = path.file_stem()?.to_string_lossy();
    let named: Vec<_> = words(&stem).filter_map(split_of_word).collect();
    if let [split] = named[..] { Some(split) } else { None }
}

/// The number in a name such as CVAT gives frames: `frame_000012.png`.
fn frame_number(name: &str) -> Option<u64> {
    Path::new(name).file_stem()?.to_str()?.strip_prefix("frame_")?.parse().ok()
}

impl Folder {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let Listing { entries, passed_over } = Listing::of(&[root.into()], None);
        let mut folder = Self {
            root: root.into(),
            pictures: Vec::new(),
            others: Vec::new(),
            by_path: HashMap::new(),
            by_tail: HashMap::new(),
            videos: Default::default(),
            used: HashSet::new(),
            passed_over,
        };
        for entry in entries {
            let entry = entry?;
            let is_ours = entry.name.as_os_str().as_encoded_bytes().starts_with(DERIVED.as_bytes());
            if is_ours {
                continue;
            }
            let is_media =
                || !matches!(MediaFile::open(&entry.path), Err(FileError { problem: Problem::NotMedia, .. }));
            if files::has_media_ending(&entry.path) || is_media() {
                folder.add_picture(entry.path, &entry.name);
            } else {
                folder.others.push(entry.path);
            }
        }
        Ok(folder)
    }

    fn add_picture(&mut self, path: PathBuf, name: &Path) {
        let index = self.pictures.len();
        self.pictures.push(path);
        for key in BTreeSet::from([key(name), key(name.with_extension(""))]) {
            tails(&key).for_each(|tail| self.by_tail.entry(tail.into()).or_default().push(index));
            self.by_path.entry(key).or_default().push(index);
        }
    }

    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// A folder directly in the root, whatever its letter case.
    pub fn subfolder(&self, name: &str) -> Option<PathBuf> {
        let mut entries = std::fs::read_dir(&self.root).ok()?.flatten();
        entries
            .find(|entry| entry.file_name().eq_ignore_ascii_case(name) && entry.path().is_dir())
            .map(|entry| entry.path())
    }

    /// The names of the folders that a file lies in, from the root down.
    pub fn folders_of<'a>(&self, path: &'a Path) -> impl Iterator<Item = String> + use<'a> {
        let parent = self.relative(path).parent().unwrap_or(Path::new(""));
        parent.components().map(Component::as_os_str).map(key)
    }

    pub fn split_by_folder(&self, path: &Path) -> Option<Split> {
        self.folders_of(path).find_map(|name| split_of_folder(&name))
    }

    /// The picture that has the name of this annotation file, in the folder for pictures or else beside it.
    pub fn beside(&self, annotation: &Path) -> anyhow::Result<Option<Picture>> {
        let own = key(self.relative(annotation).with_extension(""));
        let parts: Vec<&str> = own.split('/').collect();
        let place = parts[..parts.len() - 1].iter().rposition(|part| ANNOTATION_FOLDERS.contains(part));
        let moved = place.into_iter().flat_map(|place| {
            PICTURE_FOLDERS.map(|pictures| [&parts[..place], &[pictures], &parts[place + 1..]].concat().join("/"))
        });
        let found = moved.chain([own.clone()]).find_map(|key| self.by_path.get(&key));
        found.map(|found| self.only(found, &own).map(Picture::File)).transpose()
    }

    /// The picture that the file `annotation` means by `name`. `subset` is a folder that it may be in, and `video` the
    /// file that it may be a frame of.
    pub fn find(&self, name: &str, annotation: &Path, subset: &str, video: Option<&str>) -> anyhow::Result<Picture> {
        let Some(number) = frame_number(&key(name)) else {
            let found = self.file(name, annotation, subset)?;
            return found
                .map(Picture::File)
                .with_context(|| format!("the image `{name}` is not in {}", self.root.display()));
        };
        // `analyze --coco` names a frame as if its video were a folder.
        let parent = key(Path::new(&key(name)).parent().unwrap_or(Path::new("")));
        let has_that_name = |found: &&Vec<usize>| Path::new(&key(&self.pictures[found[0]])).ends_with(&parent);
        let by_parent = self.by_tail.get(&parent).filter(has_that_name);
        if let Some(found) = by_parent {
            return Ok(Picture::Frame(self.only(self.by_path.get(&parent).unwrap_or(found), &parent)?, number));
        }
        // Every video has frames of these names, so its own go before any other file.
        if let Some(own) = video.map(|video| self.file(video, annotation, "")).transpose()?.flatten() {
            return Ok(Picture::Frame(own, number));
        }
        match self.file(name, annotation, subset)? {
            Some(file) => Ok(Picture::File(file)),
            None => Ok(Picture::Frame(self.video(video, annotation)?, number)),
        }
    }

    /// The video of this name, or else the only one.
    pub fn video(&self, name: Option<&str>, annotation: &Path) -> anyhow::Result<PathBuf> {
        if let Some(name) = name {
            let found = self.file(name, annotation, "")?;
            return found.with_context(|| format!("the video `{name}` is not in {}", self.root.display()));
        }
        let has_frames = |path: &&PathBuf| {
            !files::is_plain_still(path) && MediaFile::open(path).is_ok_and(|media| !media.is_single())
        };
        match &self.videos.get_or_init(|| self.pictures.iter().filter(has_frames).cloned().collect())[..] {
            [only] => Ok(only.clone()),
            videos => {
                bail!("it annotates frames of one video, but {} holds {} videos", self.root.display(), videos.len())
            }
        }
    }

    /// Looks where tools put pictures, from the annotation's folder up. Then it takes the one whose path ends most like
    /// the name, which may be from another machine. Last it tries the usual places for another ending.
    fn file(&self, name: &str, annotation: &Path, subset: &str) -> anyhow::Result<Option<PathBuf>> {
        let in_images = format!("images/{subset}");
        let places = [subset, &in_images, "", PICTURE_FOLDERS[0], PICTURE_FOLDERS[1]];
        let near = |name: &Path| {
            let bases = self.relative(annotation).ancestors().skip(1);
            let mut keys =
                bases.flat_map(|base| places.map(|place| key(format!("{}/{place}/{}", key(base), name.display()))));
            keys.find_map(|key| self.by_path.get(&key))
        };
        let by_tail = || tails(&key(name)).find_map(|tail| self.by_tail.get(tail));
        let found = near(name.as_ref()).or_else(by_tail).or_else(|| near(&Path::new(name).with_extension("")));
        found.map(|found| self.only(found, name)).transpose()
    }

    fn only(&self, found: &[usize], name: &str) -> anyhow::Result<PathBuf> {
        match *found {
            [first, second, ..] => {
                bail!("`{name}` could be {} or {}", self.pictures[first].display(), self.pictures[second].display())
            }
            _ => Ok(self.pictures[found[0]].clone()),
        }
    }

    pub fn mark_used(&mut self, path: &Path) {
        self.used.insert(path.into());
    }

    /// Counts the pictures that are in no row, and the files that could have been annotations.
    pub fn announce_unused(mut self) {
        let others = self.others.iter().filter(|path| !has_ending(path, &["yaml", "yml", "names"]));
        for path in self.pictures.iter().chain(others).filter(|path| !self.used.contains(*path)) {
            self.passed_over.add_file(path);
        }
        self.passed_over.announce();
    }
}
