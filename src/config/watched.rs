use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::file::read_file;
use super::{Config, Error};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A file that was modified more recently than this is not read, because a half-written file can be valid and contain
/// only half of a filter.
const MIN_FILE_AGE: Duration = Duration::from_millis(200);

/// A config that is reloaded when its file changes. After an invalid edit, the last valid config stays in use. It is
/// cheap to clone.
#[derive(Clone)]
pub struct WatchedConfig(Arc<Mutex<State>>);

struct State {
    path: Option<PathBuf>,
    last_valid: Arc<Config>,
    /// The text that `last_valid` was read from.
    text: String,
    error: Option<Error>,
    checked_at: Instant,
}

impl WatchedConfig {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text = read_file(path)?;
        Ok(Self::new(Some(path.to_owned()), Config::from_file(path, &text, true)?, text))
    }

    /// A config that has no file, and never changes.
    pub fn fixed(config: Config) -> Self {
        Self::new(None, config, String::new())
    }

    pub fn current(&self) -> Arc<Config> {
        self.refreshed().last_valid.clone()
    }

    /// The reason why the current contents of the file are not in use, if they are not.
    pub fn error(&self) -> Option<Error> {
        self.refreshed().error.clone()
    }

    fn new(path: Option<PathBuf>, config: Config, text: String) -> Self {
        Self(Arc::new(Mutex::new(State {
            path,
            last_valid: Arc::new(config),
            text,
            error: None,
            checked_at: Instant::now(),
        })))
    }

    fn refreshed(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = state.path.clone().filter(|_| state.checked_at.elapsed() >= CHECK_INTERVAL)
            && !is_being_written(&path)
        {
            let error = state.reload(&path).err();
            if let Some(error) = error.as_ref().filter(|&error| state.error.as_ref() != Some(error)) {
                tracing::warn!("Could not reload the config file, so the last valid config is still in use: {error}");
            }
            (state.error, state.checked_at) = (error, Instant::now());
        }
        state
    }
}

fn is_being_written(path: &Path) -> bool {
    let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age < MIN_FILE_AGE)
}

impl State {
    fn reload(&mut self, path: &Path) -> Result<(), Error> {
        let text = read_file(path)?;
        if text == self.text {
            return Ok(());
        }
        let config = Config::from_file(path, &text, true)?;
        // Sessions, the queue and the locks are in the tracking tables that the process opened when it started.
        if config.tracking != self.last_valid.tracking || config.accounts_schema != self.last_valid.accounts_schema {
            return Err(Error::NeedsRestart { path: path.to_owned() });
        }
        tracing::info!("Reloaded the config file {}", path.display());
        (self.last_valid, self.text) = (Arc::new(config), text);
        Ok(())
    }
}
