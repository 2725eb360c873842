//! Writes log lines as the `logging` block of the config specifies. Every line includes the fields of its enclosing
//! spans, such as the job and the run.

use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, LazyLock};

use anyhow::Context;
use indicatif::MultiProgress;
use serde_json::{Map, Value};
use tracing::{Dispatch, Event, Level};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, Registry};

use crate::config::{LogFormat, LogLevel, LogOutput, Logging};

/// Every progress bar is added to this, so that log lines and reports can be written above the bars.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

type Sink = Box<dyn Layer<Registry> + Send + Sync>;

/// With `keep_stdout_clean`, log lines that would go to standard output go to standard error instead.
pub fn logger(settings: &Logging, keep_stdout_clean: bool) -> anyhow::Result<Dispatch> {
    let console =
        if keep_stdout_clean || settings.output == LogOutput::Stderr { Console::Stderr } else { Console::Stdout };
    let mut sinks = Vec::new();
    if let LogOutput::File(path) = &settings.output {
        let file = File::options().create(true).append(true).open(path);
        let file = file.with_context(|| format!("logging.output: cannot open {}", path.display()))?;
        sinks.push(sink(Arc::new(file), settings.format.unwrap_or(LogFormat::Json)));
    }
    if sinks.is_empty() || !settings.file_only {
        let default_format = if console.is_terminal() { LogFormat::Text } else { LogFormat::Json };
        sinks.push(sink(move || console, settings.format.unwrap_or(default_format)));
    }
    let level = match settings.level {
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Info => Level::INFO,
        LogLevel::Warn => Level::WARN,
        LogLevel::Error => Level::ERROR,
    };
    // Rowferry's spans are enabled at every level, because a warning would otherwise lose its job field. Libraries may
    // only log errors, because their other messages can contain SQL statements and addresses.
    let wanted = filter_fn(move |line| match line.target().starts_with(env!("CARGO_CRATE_NAME")) {
        true => line.is_span() || *line.level() <= level,
        false => line.is_event() && *line.level() == Level::ERROR,
    });
    Ok(Dispatch::new(Registry::default().with(sinks.with_filter(wanted))))
}

fn sink(writer: impl for<'w> MakeWriter<'w> + Send + Sync + 'static, format: LogFormat) -> Sink {
    let layer = tracing_subscriber::fmt::layer().with_writer(writer).with_ansi(false).log_internal_errors(false);
    match format {
        LogFormat::Text => layer.with_target(false).boxed(),
        LogFormat::Json => layer.fmt_fields(JsonFields::new()).event_format(FlatJson).boxed(),
    }
}

#[derive(Clone, Copy)]
enum Console {
    Stdout,
    Stderr,
}

impl Console {
    fn is_terminal(self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
        }
    }
}

impl Write for Console {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| match self {
            Self::Stdout => io::stdout().write_all(line),
            Self::Stderr => io::stderr().write_all(line),
        })?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Formats each line as one flat JSON object. The library's own format nests the spans' fields in a list, where a log
/// query cannot filter by job.
struct FlatJson;

impl FormatEvent<Registry, JsonFields> for FlatJson {
    fn format_event(
        &self,
        context: &FmtContext<'_, Registry, JsonFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = Map::new();
        line.insert("time".to_owned(), format!("{:.3}", jiff::Timestamp::now()).into());
        line.insert("level".to_owned(), event.metadata().level().as_str().to_lowercase().into());
        let mut add =
            |fields: &str| line.extend(serde_json::from_str::<Map<String, Value>>(fields).unwrap_or_default());
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(fields) = span.extensions().get::<FormattedFields<JsonFields>>() {
                add(fields);
            }
        }
        let mut own = String::new();
        context.format_fields(Writer::new(&mut own), event)?;
        add(&own);
        writeln!(out, "{}", Value::Object(line))
    }
}
