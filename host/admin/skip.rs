//! Saves stuck messages before they are skipped. The file may then be all that is left of them.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::broker::topic_safe;
use crate::message::{frame_of, jsonl};
use crate::service::Listed;

#[derive(Serialize, Deserialize)]
pub struct Skipped {
    pub skipped: usize,
    pub file: String,
}

/// Returns the file's path, once it would survive a power cut.
pub async fn save(listed: &Listed, frames: Vec<Bytes>) -> Result<String> {
    let admin = listed.config.admin.as_ref();
    let directory = std::path::absolute(&admin.context("[admin] has been removed")?.skipped)?;
    let failed = format!(
        "nothing was skipped, because it could not be saved in {}; set `skipped` in [admin]",
        directory.display()
    );
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let stem = format!("{}-{time}-", topic_safe(&listed.plan.config.name));
    let saving = tokio::task::spawn_blocking(move || write(&directory, &stem, &frames));
    Ok(saving.await?.context(failed)?.display().to_string())
}

fn write(directory: &Path, stem: &str, frames: &[Bytes]) -> io::Result<PathBuf> {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700).create(directory)?;
    // It is new, only its owner may read it, and it is removed unless it is kept.
    let file = tempfile::Builder::new()
        .prefix(stem)
        .suffix(".jsonl")
        .tempfile_in(directory)?;
    let mut lines = BufWriter::new(file.as_file());
    for frame in frames {
        jsonl::write(&frame_of(frame), &mut lines)?;
    }
    lines.flush()?;
    drop(lines);
    file.as_file().sync_all()?;
    for changed in directory.ancestors().take(2) {
        File::open(changed)?.sync_all()?;
    }
    Ok(file.keep()?.1)
}
