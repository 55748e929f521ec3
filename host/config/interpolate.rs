//! `${NAME}`, `${NAME:-default}` and `${file:PATH}`.

use std::env::VarError;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Secrets;
use super::source::read_text;

const ESCAPE: &str = "write `$${` for a literal `${`";

/// Replaces each reference in `text` with what `resolve` makes of the part between its braces.
/// A replacement is never read for references of its own.
pub(super) fn expand(
    text: &str,
    mut resolve: impl FnMut(&str) -> Result<String>,
) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (reference, after) = after
            .split_once('}')
            .with_context(|| format!("`${{` has no closing `}}`; {ESCAPE}"))?;
        ensure!(
            !reference.contains('{'),
            "`${{…}}` cannot hold another `{{`"
        );
        expanded.extend([before, &resolve(reference)?]);
        rest = after;
    }
    Ok(expanded + rest)
}

/// Expands `text` from the environment and from files in `directory`.
pub(super) fn interpolate(text: &str, directory: &Path, secrets: &mut Secrets) -> Result<String> {
    let expanded = expand(text, |reference| {
        let value = match reference.strip_prefix("file:") {
            Some(path) => read_text(&directory.join(path.trim()))?
                .trim_end_matches(['\r', '\n'])
                .to_owned(),
            None => variable(reference)?,
        };
        secrets.insert(&value);
        Ok(value)
    })?;
    secrets.insert_credentials(&expanded);
    Ok(expanded)
}

/// As in a shell, a default also stands in for an empty variable.
fn variable(reference: &str) -> Result<String> {
    let (name, default) = match reference.split_once(":-") {
        Some((name, default)) => (name.trim(), Some(default)),
        None => (reference.trim(), None),
    };
    ensure!(
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "expected `${{NAME}}`, `${{NAME:-default}}` or `${{file:PATH}}`; {ESCAPE}"
    );
    match (std::env::var(name), default) {
        (Ok(value), None) => Ok(value),
        (Ok(value), _) if !value.is_empty() => Ok(value),
        (Err(VarError::NotUnicode(_)), _) => bail!("the environment variable {name} is not UTF-8"),
        (_, Some(default)) => Ok(default.to_owned()),
        (_, None) => bail!("the environment variable {name} is not set"),
    }
}
