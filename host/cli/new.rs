//! `reprise new`: writes a plugin project that stands alone.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::Common;

/// The files under plugin-sdk/, by their paths there.
static SDK: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
static MODULE_WIT: &[u8] = include_bytes!("../../plugin-sdk/module.wit");
static CARGO_CONFIG: &[u8] = include_bytes!("../../.cargo/config.toml");

/// Write a plugin project that builds and passes its test
#[derive(Args)]
pub struct New {
    /// Where to write the project: a new or empty directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The plugin's language
    #[arg(long, ignore_case = true)]
    lang: Language,
    /// What the plugin decides
    #[arg(long, ignore_case = true, default_value = "handler")]
    hook: Hook,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Language {
    Rust,
    Python,
    #[value(alias = "js")]
    Javascript,
    #[value(alias = "ts")]
    Typescript,
    Go,
    C,
}

#[derive(Clone, Copy, ValueEnum)]
enum Hook {
    Handler,
    Filter,
    Retry,
    Recover,
}

/// A project's files, by their paths in it.
type Project = BTreeMap<String, &'static [u8]>;

impl New {
    pub fn execute(self, common: &Common) -> Result<()> {
        let directory = &self.directory;
        let shown = directory.display();
        let empty = is_empty(directory).with_context(|| format!("reading {shown}"))?;
        ensure!(empty, "{shown} is not empty; name a new or empty directory");

        let project = project(self.lang, self.hook);
        for (path, bytes) in &project {
            let path = directory.join(path);
            write(&path, bytes).with_context(|| format!("writing {}", path.display()))?;
        }

        if common.json {
            let files: Vec<_> = project.keys().collect();
            let directory = shown.to_string();
            let report = serde_json::json!({ "directory": directory, "files": files });
            println!("{report}");
        } else {
            let (language, hook) = (name(self.lang), name(self.hook));
            println!("Wrote a {hook} plugin in {language} to {shown}. In that directory, run:\n");
            println!("    ./build && reprise test test.toml");
        }
        Ok(())
    }
}

/// Later folders are laid over earlier ones.
fn project(language: Language, hook: Hook) -> Project {
    let sdk = match language {
        Language::Typescript => name(Language::Javascript),
        _ => name(language),
    };
    let hook = name(hook);
    let copy = |folder: &str| {
        let files = under(folder);
        files
            .map(|(path, bytes)| (format!("sdk/{folder}/{path}"), bytes))
            .collect::<Project>()
    };

    // The folders in templates/common belong to one hook each.
    let shared = under("templates/common").filter(|(path, _)| !path.contains('/'));
    let mut project: Project = shared.collect();
    project.extend(under(&format!("templates/common/{hook}")));
    project.extend(under(&format!("templates/{sdk}/common")));
    project.extend(under(&format!("templates/{sdk}/{hook}")));
    project.extend(copy(&sdk));
    project.extend(copy("wit"));
    match language {
        Language::Rust => {
            project.extend(copy("frames"));
            project.insert("sdk/module.wit".into(), MODULE_WIT);
            project.insert(".cargo/config.toml".into(), CARGO_CONFIG);
        }
        // JavaScript's starters are also TypeScript, since all their types are inferred.
        Language::Typescript => {
            project.extend(under("templates/typescript/common"));
            let starter = project.remove("plugin.js").expect("each hook has one");
            project.insert("plugin.ts".into(), starter);
        }
        _ => {}
    }
    project
}

fn under(folder: &str) -> impl Iterator<Item = (String, &'static [u8])> {
    SDK.iter().filter_map(move |&(path, bytes)| {
        let within = path.strip_prefix(folder)?.strip_prefix('/')?;
        Some((within.into(), bytes))
    })
}

fn name(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value().expect("none is hidden");
    value.get_name().into()
}

fn is_empty(directory: &Path) -> io::Result<bool> {
    match fs::read_dir(directory) {
        Ok(mut entries) => Ok(entries.next().is_none()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(error),
    }
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().expect("it is in the project"))?;
    let mode = if bytes.starts_with(b"#!/") {
        0o777
    } else {
        0o666
    };
    let mut options = fs::File::options();
    let mut file = options.write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(bytes)
}
