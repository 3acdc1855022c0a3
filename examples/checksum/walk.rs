//! Lists regular files depth first and in name order, without following links.
//!
//! Sorting a folder would take memory in proportion to its size. So a folder is read in passes,
//! each of which keeps only the next `NAMES_PER_PASS` names. All but huge folders take one pass.

use std::{
    collections::BinaryHeap,
    ffi::OsStr,
    fs::{self, FileType},
    io,
    path::PathBuf,
    vec,
};

const NAMES_PER_PASS: usize = 100_000;

/// A regular file, or a path that could not be looked into.
pub type Found = Result<PathBuf, (PathBuf, io::Error)>;

pub struct Files {
    roots: vec::IntoIter<PathBuf>,
    /// The folder being listed, after its ancestors.
    folders: Vec<Folder>,
}

impl Files {
    pub fn under(roots: Vec<PathBuf>) -> Self {
        Self {
            roots: roots.into_iter(),
            folders: Vec::new(),
        }
    }

    fn next_path(&mut self) -> Option<(PathBuf, io::Result<Kind>)> {
        while let Some(folder) = self.folders.last_mut() {
            match folder.next_entry() {
                Ok(Some((name, kind))) => return Some((folder.path.join(&*name), Ok(kind))),
                Ok(None) => _ = self.folders.pop(),
                Err(error) => return Some((self.folders.pop()?.path, Err(error))),
            }
        }
        let root = self.roots.next()?;
        let kind = fs::symlink_metadata(&root).map(|metadata| metadata.file_type().into());
        Some((root, kind))
    }
}

impl Iterator for Files {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        loop {
            let (path, kind) = self.next_path()?;
            match kind {
                Ok(Kind::File) => return Some(Ok(path)),
                Ok(Kind::Folder) => self.folders.push(Folder::new(path)),
                Ok(Kind::Other) => {}
                Err(error) => return Some(Err((path, error))),
            }
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    File,
    Folder,
    /// A link, a pipe, a socket or a device.
    Other,
}

impl From<FileType> for Kind {
    fn from(file_type: FileType) -> Self {
        if file_type.is_file() {
            Self::File
        } else if file_type.is_dir() {
            Self::Folder
        } else {
            Self::Other
        }
    }
}

type Entry = (Box<OsStr>, Kind);

struct Folder {
    path: PathBuf,
    pass: vec::IntoIter<Entry>,
    /// The next pass takes the names after this one. `None` once a pass has reached the end.
    resume_after: Option<Box<OsStr>>,
}

impl Folder {
    fn new(path: PathBuf) -> Self {
        Self {
            path,
            pass: Default::default(),
            resume_after: Some(Default::default()),
        }
    }

    fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        if self.pass.len() == 0
            && let Some(after) = self.resume_after.take()
        {
            self.read_pass(&after)?;
        }
        Ok(self.pass.next())
    }

    fn read_pass(&mut self, after: &OsStr) -> io::Result<()> {
        let mut lowest = BinaryHeap::<Entry>::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name();
            let is_full = lowest.len() == NAMES_PER_PASS;
            if *name <= *after || (is_full && lowest.peek().is_some_and(|last| *name > *last.0)) {
                continue;
            }
            if is_full {
                lowest.pop();
            }
            // An entry of unknown type counts as a file, so that opening it reports the cause.
            let kind = entry.file_type().map_or(Kind::File, Kind::from);
            lowest.push((name.into(), kind));
        }
        if lowest.len() == NAMES_PER_PASS {
            self.resume_after = lowest.peek().map(|(name, _)| name.clone());
        }
        let mut entries = lowest.into_vec();
        entries.sort_unstable();
        self.pass = entries.into_iter();
        Ok(())
    }
}
