//! Shows the lines of a file that are neither rows nor rejects.

use landfall_core::{LeftOut, LeftOutLine, truncated};
use maud::{Markup, html};

use super::words::number;

const LINES_OPEN: usize = 20;
const LINE_CHARS_MAX: usize = 2000;

pub(super) fn card(left_out: &LeftOut) -> Markup {
    let (open, rest) = left_out.lines.split_at(left_out.lines.len().min(LINES_OPEN));
    html! {
        @if !left_out.is_empty() {
            section .card.rejects {
                header { h2 { "Lines left out" } }
                div .group {
                    (list(open))
                    @if !rest.is_empty() { details { summary { "Show " (rest.len()) " more" } (list(rest)) } }
                }
                @if left_out.more > 0 { footer .faint { "The text of " (number(left_out.more)) " more is not kept." } }
            }
        }
    }
}

fn list(lines: &[LeftOutLine]) -> Markup {
    html! {
        ol {
            @for line in lines {
                li {
                    span .line { (line.place()) }
                    div { pre { (truncated(&line.text, LINE_CHARS_MAX)) } p .why { (line.reason.as_str()) } }
                }
            }
        }
    }
}
