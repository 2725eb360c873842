use std::fmt::Display;
use std::path::PathBuf;

use serde::Serialize;
use tracing::Dispatch;

use super::{Exit, Failure, Outcome, logging, print};
use crate::config::{Config, Job, LogFormat, LogLevel, Logging, Watched};

// The options that every command takes, before or after its name.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// The config file
    #[arg(short, long, global = true, value_name = "FILE", default_value = "archiver.yaml")]
    pub config: PathBuf,
    /// The job
    #[arg(short, long, global = true, value_name = "NAME")]
    pub job: Option<String>,
    /// Print the report as JSON; log lines then go to standard error
    #[arg(long, global = true)]
    pub json: bool,
    /// Override logging.level
    #[arg(long, global = true, value_name = "LEVEL", ignore_case = true)]
    pub log_level: Option<LogLevel>,
    /// Override logging.format
    #[arg(long, global = true, value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<LogFormat>,
    /// Do not compare the copy with the source before deleting
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true",
          default_value_t = false, hide_default_value = true, hide_possible_values = true, value_name = "BOOL",
          action = clap::ArgAction::Set)]
    pub skip_verify: bool,
}

impl Globals {
    /// Reads the config, applies `--skip-verify` to its jobs, and starts logging as the selected job or the site asks.
    pub fn load(&self) -> Outcome<Config> {
        let mut config = Config::load(&self.config)?;
        for job in config.jobs.values_mut() {
            job.verification.skip |= self.skip_verify;
        }
        let job = self.job.as_ref().and_then(|name| config.job(name).ok());
        self.start_logging(job.map_or(&config.logging, |job| &job.logging))?;
        Ok(config)
    }

    /// Reads the config so that it follows its file, and starts logging as the site asks.
    pub fn watch(&self) -> Outcome<Watched> {
        let watched = Watched::load(&self.config)?;
        self.start_logging(&watched.current().logging)?;
        Ok(watched)
    }

    /// The job that `--job` names. It is never guessed, not even where there is only one.
    pub fn job<'a>(&self, config: &'a Config) -> Outcome<&'a Job> {
        match &self.job {
            Some(name) => Ok(config.job(name)?),
            None => Err(Failure::new(Exit::Usage, format!("name a job with --job: {}", config.job_names()))),
        }
    }

    /// The job that `--job` names, if it is given.
    pub fn optional_job<'a>(&self, config: &'a Config) -> Outcome<Option<&'a Job>> {
        Ok(self.job.as_ref().map(|name| config.job(name)).transpose()?)
    }

    /// The job that `--job` names, or else all of them.
    pub fn jobs<'a>(&self, config: &'a Config) -> Outcome<Vec<&'a Job>> {
        Ok(if self.job.is_some() { vec![self.job(config)?] } else { config.jobs.values().collect() })
    }

    /// Like [`Self::jobs`], for a command that has nothing to do without one.
    pub fn some_jobs<'a>(&self, config: &'a Config) -> Outcome<Vec<&'a Job>> {
        let message = || format!("{} has no jobs: `rowferry suggest` drafts one", self.config.display());
        Some(self.jobs(config)?).filter(|jobs| !jobs.is_empty()).ok_or_else(|| Failure::new(Exit::Usage, message()))
    }

    /// Prints a report: `data` under `--json`, else what `text` gives.
    pub fn report<T: Display>(&self, data: &impl Serialize, text: impl FnOnce() -> T) -> Outcome {
        if self.json { print(serde_json::to_string_pretty(data)?) } else { print(text()) }
    }

    fn start_logging(&self, settings: &Logging) -> Outcome {
        let logger = self.logger(settings).map_err(|error| Failure::new(Exit::Usage, format!("{error:#}")))?;
        tracing::dispatcher::set_global_default(logger).ok();
        Ok(())
    }

    pub(super) fn logger(&self, settings: &Logging) -> anyhow::Result<Dispatch> {
        let (level, format) = (self.log_level.unwrap_or(settings.level), self.log_format.or(settings.format));
        logging::logger(&Logging { level, format, ..settings.clone() }, self.json)
    }
}
