//! Listing a local folder. It holds one open folder per level, one batch and the links that are yet to be followed,
//! whatever the number of files. It asks only for the metadata of files that are taken, relative to their folder's
//! descriptor.
//!
//! Links are followed last, in the order of their paths, and no folder is entered through more than one. So each file
//! is listed once: under its own path if that is selected, and otherwise under the first link that leads to it.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, DirEntry, ReadDir},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use landfall_core::{Error, FileVersion, Result};

use super::{
    entry::{met_link, refusal},
    is_absence,
    names::{is_shadowed, spelt},
    path_error, version_of,
};
use crate::{
    Bounds, Link, OnLink, OwnPaths, Refusal, Selection,
    place::{Batches, FILES_PER_BATCH},
    resolved,
};

pub(crate) fn list(root: &Path, bounds: &Bounds, selection: &Selection, on_link: &OnLink, batches: &Batches) {
    let start = selection.only.as_ref().map_or_else(|| root.to_owned(), |name| root.join(name));
    let mut walk = Walk {
        selection,
        follow_links: bounds.follow_links,
        own_paths: bounds.own_paths.resolved(),
        on_link,
        top: resolved(&start),
        levels: Vec::new(),
        links: BTreeMap::new(),
        followed: HashMap::new(),
        path: selection.only.clone().unwrap_or_default(),
        file: PathBuf::new(),
    };
    let mut batch = Vec::new();
    let mut step = Some(walk.start(&start));
    while let Some(found) = step {
        let message = found.map(|version| {
            batch.extend(version);
            (batch.len() == FILES_PER_BATCH).then(|| std::mem::take(&mut batch))
        });
        if message.transpose().is_some_and(|message| batches.blocking_send(message).is_err()) {
            return;
        }
        step = walk.step();
    }
    // If nobody listens any more, there is nobody to tell.
    let _ = batches.blocking_send(Ok(batch));
}

/// A walk of a local tree. Its full paths are all resolved ones.
struct Walk<'a> {
    selection: &'a Selection,
    follow_links: bool,
    own_paths: OwnPaths,
    on_link: &'a OnLink,
    /// The folder that is listed.
    top: PathBuf,
    levels: Vec<Level>,
    /// The targets of the links that are yet to be followed, by their paths below the root.
    links: BTreeMap<(Target, String), PathBuf>,
    /// The paths below the root of the links that were followed, by their targets.
    followed: HashMap<PathBuf, String>,
    /// This is the path of the current entry below the root.
    path: String,
    /// This is the full path of the current entry.
    file: PathBuf,
}

/// Folders go first, since a link to a file may lead into one of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Folder,
    File,
}

struct Level {
    entries: ReadDir,
    folder: PathBuf,
    /// This many bytes of `path` name this folder, with its closing `/`.
    path_bytes: usize,
}

impl Walk<'_> {
    fn start(&mut self, start: &Path) -> Result<Option<FileVersion>> {
        let explain = |error| path_error(start, &error);
        let metadata = start.metadata().map_err(explain)?;
        self.file.clone_from(&self.top);
        if metadata.is_dir() {
            return self.enter().map(|()| None).map_err(explain);
        }
        if !metadata.is_file() {
            return Err(Error::setup(format!("{} is a pipe or a device; save it as a file", start.display())));
        }
        // A root that was not there at the start may turn out to be a file, which is then known by its name.
        self.path = start.file_name().unwrap_or_default().to_string_lossy().into();
        if start.is_symlink() && self.own_paths.contains(&self.top) {
            self.report(Err(Refusal::Own));
            return Ok(None);
        }
        self.selection.takes(&self.path).then(|| version_of(self.path.clone(), &metadata)).transpose().map_err(explain)
    }

    /// Looks at one more entry or link, if there is one.
    fn step(&mut self) -> Option<Result<Option<FileVersion>>> {
        let found = match self.levels.last_mut() {
            Some(level) => match level.entries.next() {
                Some(Ok(entry)) => {
                    let name = entry.file_name();
                    self.path.truncate(level.path_bytes);
                    self.path.push_str(&spelt(&name));
                    self.file.clone_from(&level.folder);
                    self.file.push(name);
                    self.visit(&entry)
                }
                end => {
                    let folder = self.levels.pop()?.folder;
                    return Some(end.transpose().map(|_| None).map_err(|error| path_error(&folder, &error)));
                }
            },
            None => {
                let ((target, path), file) = self.links.pop_first()?;
                self.path = path;
                self.file = file;
                self.follow(target)
            }
        };
        Some(match found {
            // It was removed meanwhile, or is a link that leads to nothing or in a circle.
            Err(error) if is_absence(&error) || met_link(&error) => Ok(None),
            found => found.map_err(|error| path_error(&self.file, &error)),
        })
    }

    fn visit(&mut self, entry: &DirEntry) -> io::Result<Option<FileVersion>> {
        let kind = entry.file_type()?;
        let as_file = (kind.is_file() || kind.is_symlink()) && self.selection.takes_once_entered(&self.path);
        let as_folder = (kind.is_dir() || kind.is_symlink()) && self.selection.enters(&self.path);
        if !(as_file || as_folder) || self.own_paths.contains(&self.file) {
            return Ok(None);
        }
        if is_shadowed(&self.file) {
            return Err(io::Error::other(format!("its name is not UTF-8, and {} is taken; rename it", self.path)));
        }
        let is_behind_link = !self.followed.is_empty();
        if is_behind_link && self.is_listed_elsewhere(if kind.is_dir() { Target::Folder } else { Target::File }) {
            return Ok(None);
        }
        if kind.is_symlink() {
            self.judge_link(as_file, as_folder).map(|()| None)
        } else if kind.is_dir() {
            self.enter().map(|()| None)
        } else {
            version_of(self.path.clone(), &entry.metadata()?).map(Some)
        }
    }

    /// Refuses the current entry, or puts it by to be followed.
    fn judge_link(&mut self, as_file: bool, as_folder: bool) -> io::Result<()> {
        let target = match self.file.canonicalize() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !self.follow_links => {
                self.report(Err(Refusal::Outside));
                return Ok(());
            }
            target => target?,
        };
        let kind = match target.metadata()? {
            metadata if metadata.is_dir() && as_folder => Target::Folder,
            metadata if metadata.is_file() && as_file => Target::File,
            _ => return Ok(()),
        };
        let leads_back = target.starts_with(&self.top) && self.file.starts_with(&target);
        match refusal(&target, &self.top, self.follow_links, &self.own_paths) {
            Some(refusal) => self.report(Err(refusal)),
            None if leads_back => {}
            None => drop(self.links.insert((kind, self.path.clone()), target)),
        }
        Ok(())
    }

    /// The current entry is the link's target.
    fn follow(&mut self, target: Target) -> io::Result<Option<FileVersion>> {
        if self.is_listed_elsewhere(target) {
            return Ok(None);
        }
        self.followed.insert(self.file.clone(), self.path.clone());
        self.report(Ok(self.file.clone()));
        match target {
            Target::Folder => self.enter().map(|()| None),
            Target::File => version_of(self.path.clone(), &self.file.metadata()?).map(Some),
        }
    }

    fn enter(&mut self) -> io::Result<()> {
        let entries = fs::read_dir(&self.file)?;
        if !self.path.is_empty() {
            self.path.push('/');
        }
        self.levels.push(Level { entries, folder: self.file.clone(), path_bytes: self.path.len() });
        Ok(())
    }

    /// Whether the current entry, which a link has led to, belongs under another path or to Landfall's own output.
    fn is_listed_elsewhere(&self, kind: Target) -> bool {
        let path_from = |folder: &Path, folder_path: &str| {
            let rest = self.file.strip_prefix(folder).ok()?;
            Some(spelt(&Path::new(folder_path).join(rest)).trim_end_matches('/').to_owned())
        };
        let own_path = path_from(&self.top, self.selection.only.as_deref().unwrap_or_default());
        if self.file == self.top || own_path.as_ref().is_some_and(|path| self.selection.is_hidden(path)) {
            return true;
        }
        let linked_paths = self.file.ancestors().filter_map(|folder| path_from(folder, self.followed.get(folder)?));
        let mut others = linked_paths.filter(|path| *path != self.path);
        match kind {
            // A folder's own path does not count, since the patterns may take other files of it by the link's name.
            Target::Folder => others.any(|path| self.selection.enters_in_a_full_scan(&path)),
            Target::File => others.chain(own_path).any(|path| self.selection.takes_in_a_full_scan(&path)),
        }
    }

    fn report(&self, target: Result<PathBuf, Refusal>) {
        (self.on_link)(Link { path: self.path.clone(), target });
    }
}
