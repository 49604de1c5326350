//! Making the directory for what a host keeps.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use tempfile::TempDir;

use crate::{Error, ErrorCode, Result};

/// One that only its owner can enter, and that git ignores.
pub(super) fn create(dir: &Path) -> Result<()> {
    let create = || -> io::Result<()> {
        fs::create_dir_all(dir.parent().unwrap_or(dir))?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let ignore = dir.join(".gitignore");
        if ignore.exists() { Ok(()) } else { fs::write(ignore, "*\n") }
    };
    create().map_err(|error| {
        let message = format_args!("cannot create the state directory in {}: {error}", dir.display());
        Error::new(ErrorCode::StorageUnavailable, message, "Name a directory that you can write with --state.")
    })
}

/// One that leaves nothing behind.
pub(super) fn temporary() -> Result<TempDir> {
    TempDir::with_prefix("hostler-").map_err(|error| {
        let message = format_args!("cannot make a temporary directory: {error}");
        Error::new(ErrorCode::StorageUnavailable, message, "Check TMPDIR.")
    })
}
