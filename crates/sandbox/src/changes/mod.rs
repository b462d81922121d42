//! A run's writes as a change set: collected from the overlay, kept on a shelf, landed, and undone.

pub(crate) mod any_path;
mod collect;
mod landing;
mod shelf;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

#[cfg(target_os = "linux")]
pub(crate) use collect::COPIED;
use serde::{Deserialize, Serialize};
pub use shelf::{ChangeSet, Error, Shelf, State};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// Something else changed the real file while the run went on.
    pub is_contested: bool,
    /// It held a credential, which the stored content lacks.
    pub is_redacted: bool,
}

/// Enough of a file to tell that it is no longer the same one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    File {
        mode: u32,
        size: u64,
        modified: (i64, i64),
    },
    Folder {
        mode: u32,
    },
    Link {
        #[serde(with = "any_path")]
        target: PathBuf,
    },
}

impl Node {
    /// `None` where there is nothing, or only a socket, pipe or device. Set-uid and set-gid bits are left behind.
    pub(crate) fn at(path: &Path) -> io::Result<Option<Self>> {
        let metadata = match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            metadata => metadata?,
        };
        let mode = metadata.mode() & 0o777;
        Ok(match metadata.file_type() {
            kind if kind.is_file() => {
                Some(Self::File { mode, size: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) })
            }
            kind if kind.is_dir() => Some(Self::Folder { mode }),
            kind if kind.is_symlink() => Some(Self::Link { target: fs::read_link(path)? }),
            _ => None,
        })
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn size(&self) -> u64 {
        if let Self::File { size, .. } = self { *size } else { 0 }
    }
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "overwrite",
        }
    }
}
