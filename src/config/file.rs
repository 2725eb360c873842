//! Reads the config file, and the files that it names, as text of a limited size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::Error;
use super::yaml::MAX_BYTES;

pub(super) fn read_file(path: &Path) -> Result<String, Error> {
    read_text(path).map_err(|error| Error::Unreadable {
        path: path.to_owned(),
        cause: match error.kind() {
            io::ErrorKind::NotFound => {
                "the file does not exist. Give the path of your config file with --config".to_owned()
            }
            _ => error.to_string(),
        },
    })
}

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other("the file is larger than the limit of 1 MiB"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        Err(io::Error::other("the file is not valid UTF-8: save it as UTF-8"))
    } else {
        Ok(text.into_owned())
    }
}
