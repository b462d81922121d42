//! JSON and TOML as agents accept them: with a byte-order mark, comments and trailing commas.

use std::fs;
use std::io::Read;
use std::path::Path;

use grantwall_core::text::without_bom;
use grantwall_core::{Limits, nesting};
use serde_json::Value;

use crate::error::{Error, past_limit};

/// The error gives a position and never the text there, which may be a secret.
pub fn parse_config(name: &str, text: &str, limits: &Limits) -> Result<Value, String> {
    let text = without_bom(text);
    if text.starts_with("\u{fffd}\u{fffd}") && text.contains('\0') {
        return Err("it is UTF-16, which agents do not read; save it as UTF-8".to_owned());
    }
    let value = if name.ends_with(".toml") {
        toml::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| line_at(text, span.start));
            format!("it is not valid TOML at line {line}: {}", error.message())
        })?
    } else {
        // The strict parser is the quicker one, and most files satisfy it.
        let strict = nesting::check(text, limits.nesting).ok().and_then(|()| nesting::parse_checked(text).ok());
        if let Some(value) = strict {
            return Ok(value);
        }
        jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| {
            match nesting::check(text, limits.nesting) {
                Ok(()) => format!("it is not valid JSON: {error}"),
                Err(_) => past_limit("nesting", limits.nesting),
            }
        })?
    };
    if depth(&value) > limits.nesting { Err(past_limit("nesting", limits.nesting)) } else { Ok(value) }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(crate) fn line_at(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1
}

/// Refuses pipes and devices, on which a read would wait for ever.
pub(crate) fn read_file(path: &Path, limits: &Limits) -> Result<Vec<u8>, Error> {
    read_known(path, &fs::metadata(path).map_err(Error::io(path))?, limits)
}

pub(crate) fn read_known(path: &Path, metadata: &fs::Metadata, limits: &Limits) -> Result<Vec<u8>, Error> {
    if !metadata.is_file() {
        return Err(Error::invalid(path, "it is not a regular file"));
    }
    if metadata.len() > limits.file_bytes {
        return Err(Error::invalid(path, past_limit("file_bytes", limits.file_bytes)));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let file = fs::File::open(path).map_err(Error::io(path))?;
    file.take(limits.file_bytes).read_to_end(&mut bytes).map_err(Error::io(path))?;
    Ok(bytes)
}

pub(crate) fn read_config(path: &Path, limits: &Limits) -> Result<(Value, String), Error> {
    let text = String::from_utf8_lossy(&read_file(path, limits)?).into_owned();
    let value = parse_config(&path.to_string_lossy(), &text, limits).map_err(|why| Error::invalid(path, why))?;
    Ok((value, text))
}
