//! Charts rows and rejects over time, as two strips of bars. Each has a scale of its own, since rejects are far fewer.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use landfall_engine::{Activity, Live, SourceHealth};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    frame::ErrorPage,
    words::{counted, number, tile},
};

/// How far back a page looks. The default spans a weekend.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) enum Range {
    #[serde(rename = "24h")]
    Day,
    #[default]
    #[serde(rename = "3d")]
    Days,
    #[serde(rename = "30d")]
    Month,
}

impl Range {
    pub fn key(self) -> &'static str {
        ["24h", "3d", "30d"][self as usize]
    }

    pub fn label(self) -> &'static str {
        ["24 hours", "3 days", "30 days"][self as usize]
    }

    /// Returns the number of bars, and the time that each stands for.
    fn bars(self) -> (i32, TimeDelta) {
        [(24, TimeDelta::hours(1)), (72, TimeDelta::hours(1)), (30, TimeDelta::days(1))][self as usize]
    }

    pub fn start(self) -> DateTime<Utc> {
        let (bars, step) = self.bars();
        let now = Utc::now();
        now.duration_trunc(step).unwrap_or(now) - step * (bars - 1)
    }

    /// Returns the label under the bar that starts at `time`, if it has one.
    fn tick(self, time: DateTime<Utc>) -> Option<String> {
        let (hours_apart, pattern) = [(6, "%H:%M"), (24, "%a %-d %b"), (7 * 24, "%-d %b")][self as usize];
        (time.timestamp() / 3600 % hours_apart == 0).then(|| time.format(pattern).to_string())
    }
}

/// Renders the totals and the chart for one source or all. `address` is the page's own address.
pub(super) async fn activity(
    live: &Live,
    source: Option<&str>,
    sources: &[SourceHealth],
    range: Range,
    address: &str,
) -> Result<Markup, ErrorPage> {
    let start = range.start();
    let (count, step) = range.bars();
    let hours = live.activity(source, start).await?;
    let bar = |index| {
        let from = start + step * index;
        (from, hours.range(from..from + step).map(|(_, activity)| *activity).sum::<Activity>())
    };
    let bars: Vec<_> = (0..count).map(bar).collect();
    let total: Activity = hours.values().copied().sum();
    let open = |of: fn(&_) -> u64| sources.iter().map(|source| source.total(of)).sum();
    Ok(html! {
        section .card aria-labelledby="activity" {
            header {
                h2 #activity { "The last " (range.label()) }
                nav .switch aria-label="Time range" {
                    @for other in [Range::Day, Range::Days, Range::Month] {
                        a href={ (address) "?range=" (other.key()) } aria-current=[(other == range).then_some("true")] { (other.label()) }
                    }
                }
            }
            dl .tiles {
                (tile("Files landed", total.files, ""))
                (tile("Rows landed", total.rows, ""))
                (tile("Rows rejected", total.rejects, "warn"))
                (tile("Files waiting now", open(|lane| lane.backlog), ""))
                (tile("Files failed now", open(|lane| lane.failed), "bad"))
            }
            @if total.files == 0 {
                p .empty { "Nothing has landed in this time." }
            } @else {
                figure .chart {
                    (strip(&bars, "row", 88, |activity| activity.rows))
                    (strip(&bars, "reject", 32, |activity| activity.rejects))
                    svg .axis height="18" aria-hidden="true" {
                        @for (index, (time, _)) in bars.iter().enumerate().take(bars.len() * 9 / 10) {
                            @if let Some(tick) = range.tick(*time) {
                                @let x = share(index as f64, bars.len());
                                line x1=(x) x2=(x) y1="0" y2="16" {}
                                text x=(x) dx="5" y="15" { (tick) }
                            }
                        }
                    }
                    figcaption {
                        "Each bar is " (if range == Range::Month { "a day" } else { "an hour" }) ", in UTC."
                        @if sources.iter().any(|source| source.sinks.len() > 1) { " A file counts once for each of its sinks." }
                    }
                }
            }
        }
    })
}

fn strip(bars: &[(DateTime<Utc>, Activity)], noun: &str, pixels: u64, value: fn(&Activity) -> u64) -> Markup {
    let peak = bars.iter().map(|(_, activity)| value(activity)).max().unwrap_or(0);
    html! {
        div class={ "strip " (noun) } {
            p { span { (noun) "s" } span .faint { "peak " (number(peak)) } }
            svg height=(pixels) role="img" aria-label={ "At most " (counted(peak, noun)) " in one bar" } {
                @for (index, (time, activity)) in bars.iter().enumerate().filter(|(_, (_, it))| value(it) > 0) {
                    @let height = (value(activity) * pixels / peak).max(2);
                    rect x=(share(index as f64 + 0.1, bars.len())) width=(share(0.8, bars.len())) y=(pixels - height) height=(height) rx="1.5" {
                        title { (time.format("%a %-d %b %H:%M")) ": " (counted(value(activity), noun)) ", " (counted(activity.files, "file")) }
                    }
                }
            }
        }
    }
}

fn share(bars: f64, of: usize) -> String {
    format!("{:.2}%", 100.0 * bars / of as f64)
}
