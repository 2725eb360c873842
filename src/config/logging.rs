use std::path::PathBuf;

use super::field::Field;
use super::setting::Inheritance;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Logging {
    pub level: LogLevel,
    /// If it is not set, the format is text on a terminal and JSON elsewhere.
    pub format: Option<LogFormat>,
    pub output: LogOutput,
    /// Whether logs that go to a file are kept off standard output.
    pub file_only: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogLevel {
    Debug,
    #[default]
    Info,
    #[value(alias = "warning")]
    Warn,
    Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum LogOutput {
    #[default]
    Stdout,
    Stderr,
    File(PathBuf),
}

impl Logging {
    pub(super) fn read(inheritance: &mut Inheritance) -> Self {
        use LogLevel::{Debug, Error, Info, Warn};
        let mut layers = inheritance.layers("logging", &["level", "format", "output", "file_only"]);
        let levels = [("debug", Debug), ("info", Info), ("warn", Warn), ("warning", Warn), ("error", Error)];
        let formats = [("text", LogFormat::Text), ("json", LogFormat::Json)];
        let logging = Self {
            level: layers.read("level", "info", |field| field.choice(&levels)).unwrap_or_default(),
            format: layers.read("format", "text on a terminal, otherwise json", |field| field.choice(&formats)),
            output: match layers.read("output", "stdout", Field::text) {
                None | Some("stdout") => LogOutput::Stdout,
                Some("stderr") => LogOutput::Stderr,
                Some(path) => LogOutput::File(path.into()),
            },
            file_only: layers.read("file_only", "false", Field::flag).unwrap_or(false),
        };
        let file_only = layers.job.get("file_only").filter(|_| logging.file_only);
        if let Some(field) = file_only.filter(|_| !matches!(logging.output, LogOutput::File(_))) {
            field.report("this is true, but `output` is not a file: set `output` to the path of a log file");
        }
        logging
    }
}
