use std::fmt::Display;
use std::path::PathBuf;

use serde::Serialize;
use tracing::Dispatch;

use super::{Failure, Outcome, logging, print};
use crate::config::{Config, Job, LogFormat, LogLevel, Logging, WatchedConfig};
use crate::exit_code::ExitCode;

// The options that every command takes, before or after its name.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Path to the config file
    #[arg(short, long, global = true, value_name = "FILE", default_value = "archiver.yaml")]
    pub config: PathBuf,
    /// The name of a job in the config
    #[arg(short, long, global = true, value_name = "NAME")]
    pub job: Option<String>,
    /// Print the result as JSON, and send log lines to standard error
    #[arg(long, global = true)]
    pub json: bool,
    /// Override logging.level in the config
    #[arg(long, global = true, value_name = "LEVEL", ignore_case = true)]
    pub log_level: Option<LogLevel>,
    /// Override logging.format in the config
    #[arg(long, global = true, value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<LogFormat>,
    /// Do not compare the copied rows with the source before deleting them
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true",
          default_value_t = false, hide_default_value = true, hide_possible_values = true, value_name = "BOOL",
          action = clap::ArgAction::Set)]
    pub skip_verify: bool,
}

impl Globals {
    /// Reads the config and applies `--skip-verify` to its jobs. Starts logging with the selected job's settings, or
    /// with the top-level ones if no job is selected.
    pub fn load(&self) -> Outcome<Config> {
        let mut config = Config::load(&self.config)?;
        for job in config.jobs.values_mut() {
            job.verification.skip |= self.skip_verify;
        }
        let job = self.job.as_ref().and_then(|name| config.job(name).ok());
        self.start_logging(job.map_or(&config.logging, |job| &job.logging))?;
        Ok(config)
    }

    /// Reads the config so that it is reloaded when its file changes. Starts logging with the top-level settings.
    pub fn watch(&self) -> Outcome<WatchedConfig> {
        let watched = WatchedConfig::load(&self.config)?;
        self.start_logging(&watched.current().logging)?;
        Ok(watched)
    }

    /// Returns the job that `--job` names. The option is required even if the config has only one job.
    pub fn job<'a>(&self, config: &'a Config) -> Outcome<&'a Job> {
        match &self.job {
            Some(name) => Ok(config.job(name)?),
            None => Err(Failure::new(
                ExitCode::Usage,
                format!("choose a job with --job. The config has these jobs: {}", config.job_names()),
            )),
        }
    }

    /// Returns the job that `--job` names, if the option was given.
    pub fn optional_job<'a>(&self, config: &'a Config) -> Outcome<Option<&'a Job>> {
        Ok(self.job.as_ref().map(|name| config.job(name)).transpose()?)
    }

    /// Returns the job that `--job` names, or all jobs if the option was not given.
    pub fn jobs<'a>(&self, config: &'a Config) -> Outcome<Vec<&'a Job>> {
        Ok(if self.job.is_some() { vec![self.job(config)?] } else { config.jobs.values().collect() })
    }

    /// Like [`Self::jobs`], but fails if the config has no jobs.
    pub fn some_jobs<'a>(&self, config: &'a Config) -> Outcome<Vec<&'a Job>> {
        let message = || format!("{} has no jobs. Run `rowferry suggest` to draft one", self.config.display());
        Some(self.jobs(config)?).filter(|jobs| !jobs.is_empty()).ok_or_else(|| Failure::new(ExitCode::Usage, message()))
    }

    /// Prints `data` as JSON if `--json` was given, and the result of `text` otherwise.
    pub fn report<T: Display>(&self, data: &impl Serialize, text: impl FnOnce() -> T) -> Outcome {
        if self.json { print(serde_json::to_string_pretty(data)?) } else { print(text()) }
    }

    fn start_logging(&self, settings: &Logging) -> Outcome {
        let logger = self.logger(settings).map_err(|error| Failure::new(ExitCode::Usage, format!("{error:#}")))?;
        tracing::dispatcher::set_global_default(logger).ok();
        Ok(())
    }

    pub(super) fn logger(&self, settings: &Logging) -> anyhow::Result<Dispatch> {
        let (level, format) = (self.log_level.unwrap_or(settings.level), self.log_format.or(settings.format));
        logging::logger(&Logging { level, format, ..settings.clone() }, self.json)
    }
}
