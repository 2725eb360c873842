use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::load::read_file;
use super::{Config, Error};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A file that is being written can be valid when half done, with half a filter.
const SETTLE: Duration = Duration::from_millis(200);

/// A config that follows its file. A broken edit leaves the last good config in force. Cheap to clone.
#[derive(Clone)]
pub struct Watched(Arc<Mutex<State>>);

struct State {
    path: Option<PathBuf>,
    good: Arc<Config>,
    /// The text that `good` was read from.
    text: String,
    error: Option<Error>,
    looked_at: Instant,
}

impl Watched {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text = read_file(path)?;
        Ok(Self::new(Some(path.to_owned()), Config::from_file(path, &text, true)?, text))
    }

    /// One that has no file, and never changes.
    pub fn fixed(config: Config) -> Self {
        Self::new(None, config, String::new())
    }

    pub fn current(&self) -> Arc<Config> {
        self.refreshed().good.clone()
    }

    /// What is wrong with the file, while it is not the config in force.
    pub fn error(&self) -> Option<Error> {
        self.refreshed().error.clone()
    }

    fn new(path: Option<PathBuf>, config: Config, text: String) -> Self {
        Self(Arc::new(Mutex::new(State { path, good: Arc::new(config), text, error: None, looked_at: Instant::now() })))
    }

    fn refreshed(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = state.path.clone().filter(|_| state.looked_at.elapsed() >= LOOK_EVERY)
            && !is_being_written(&path)
        {
            let error = state.reload(&path).err();
            if let Some(error) = error.as_ref().filter(|&error| state.error.as_ref() != Some(error)) {
                tracing::warn!("the last good config stays in force: {error}");
            }
            (state.error, state.looked_at) = (error, Instant::now());
        }
        state
    }
}

fn is_being_written(path: &Path) -> bool {
    let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age < SETTLE)
}

impl State {
    fn reload(&mut self, path: &Path) -> Result<(), Error> {
        let text = read_file(path)?;
        if text == self.text {
            return Ok(());
        }
        let config = Config::from_file(path, &text, true)?;
        // Sessions, the queue and the locks are in the tracking tables that the process opened at its start.
        if config.tracking() != self.good.tracking() || config.accounts_schema != self.good.accounts_schema {
            return Err(Error::NeedsRestart { path: path.to_owned() });
        }
        tracing::info!("reloaded {}", path.display());
        (self.good, self.text) = (Arc::new(config), text);
        Ok(())
    }
}
