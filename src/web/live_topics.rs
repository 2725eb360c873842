//! What a live page shows, and the list of the pages that are being watched.

use std::collections::HashMap;
use std::sync::Mutex;

use askama::Template;
use bytestring::ByteString;
use tokio::sync::watch;

/// The HTML of the parts of a page that update. Each goes into the element whose `sse-swap` names it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snapshot {
    pub(super) parts: Vec<(&'static str, ByteString)>,
    /// Whether this is the last snapshot, after which the stream ends.
    pub is_final: bool,
}

impl Snapshot {
    pub fn set(&mut self, name: &'static str, part: impl Template) -> askama::Result<()> {
        // A bare carriage return would end a line of the stream, and what follows would be read as a field.
        self.put(name, part.render()?.replace('\r', "&#13;").into());
        Ok(())
    }

    /// Returns a part for the initial rendering of the page.
    pub fn part(&self, name: &str) -> askama::filters::Safe<&str> {
        askama::filters::Safe(self.get(name).map_or("", |html| html))
    }

    pub(super) fn get(&self, name: &str) -> Option<&ByteString> {
        self.parts.iter().find(|part| part.0 == name).map(|part| &part.1)
    }

    pub(super) fn put(&mut self, name: &'static str, html: ByteString) {
        self.parts.retain(|part| part.0 != name);
        self.parts.push((name, html));
    }
}

#[derive(Default)]
pub struct Topics(pub(super) Mutex<HashMap<String, watch::Sender<Snapshot>>>);
