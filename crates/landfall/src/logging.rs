//! Logs and the progress bar, which share standard error.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use landfall_core::Error;
use landfall_engine::Progress;
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use crate::output::printable;

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);
static FORMAT: OnceLock<LogFormat> = OnceLock::new();

/// The `[log]` section.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogSettings {
    level: LogLevel,
    format: LogFormat,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum LogFormat {
    #[default]
    Text,
    Json,
}

impl LogSettings {
    pub fn start(&self) {
        let level = match self.level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
            LogLevel::Trace => Level::TRACE,
        };
        let layer = fmt::layer().with_writer(|| AboveBar).with_target(false);
        let layer = match FORMAT.get_or_init(|| self.format) {
            LogFormat::Text => {
                layer.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).boxed()
            }
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        // Libraries' own logs can hold URLs and statements, and what matters in them comes back as our errors.
        tracing_subscriber::registry().with(layer.with_filter(Targets::new().with_target("landfall", level))).init();
    }
}

/// Reports the error that ends the process.
pub fn fatal(error: &Error) {
    match FORMAT.get() {
        Some(LogFormat::Json) => tracing::error!(%error, "exiting"),
        _ => note("error", &error.to_string()),
    }
}

/// A line for whoever ran the command, apart from its result.
pub fn note(kind: &str, text: &str) {
    // With standard error closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(text));
}

/// Runs `work`, with a progress bar if standard error is a terminal.
pub async fn with_progress_bar<T>(progress: Arc<Progress>, work: impl Future<Output = T>) -> T {
    if !io::stderr().is_terminal() {
        return work.await;
    }
    let template = "{wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, {eta} left";
    BAR.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    BAR.set_draw_target(ProgressDrawTarget::stderr());
    let redraw = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if let (read, total @ 1..) = progress.position() {
                BAR.set_length(total);
                BAR.set_position(read);
            }
        }
    };
    let done = tokio::select! {
        done = work => done,
        never = redraw => never,
    };
    BAR.finish_and_clear();
    done
}

struct AboveBar;

impl Write for AboveBar {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(line).map(|()| line.len());
        if BAR.length().is_some() { BAR.suspend(write) } else { write() }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
