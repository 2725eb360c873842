//! Log lines, as the `logging` block asks. The fields of the enclosing spans, such as job and run, are on every line.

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

/// Progress bars belong here, so that log lines and reports are written above them.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

type Sink = Box<dyn Layer<Registry> + Send + Sync>;

/// With `spare_stdout`, lines that were meant for standard output go to standard error.
pub fn logger(settings: &Logging, spare_stdout: bool) -> anyhow::Result<Dispatch> {
    let console = if spare_stdout || settings.output == LogOutput::Stderr { Console::Stderr } else { Console::Stdout };
    let mut sinks = Vec::new();
    if let LogOutput::File(path) = &settings.output {
        let file = File::options().create(true).append(true).open(path);
        let file = file.with_context(|| format!("logging.output: cannot open {}", path.display()))?;
        sinks.push(sink(Arc::new(file), settings.format.unwrap_or(LogFormat::Json)));
    }
    if sinks.is_empty() || !settings.file_only {
        let fitting = if console.is_terminal() { LogFormat::Text } else { LogFormat::Json };
        sinks.push(sink(move || console, settings.format.unwrap_or(fitting)));
    }
    let level = match settings.level {
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Info => Level::INFO,
        LogLevel::Warn => Level::WARN,
        LogLevel::Error => Level::ERROR,
    };
    // Our spans pass at any level, or a warning would lose its job. Libraries can quote statements and addresses
    // below the level of an error.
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

/// One flat object to a line. The library's own format nests the spans' fields in a list, where a query for one job
/// cannot reach them.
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
