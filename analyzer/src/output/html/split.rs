//! Bars that show where requests spent their time.

use maud::{Markup, html};

use super::text::name;
use crate::units::percent;

const PARTS: [&str; 3] = ["queue", "device", "flush"];

pub struct Bar {
    pub label: String,
    /// The shares of queue, device and flush time.
    pub shares: [f64; 3],
    /// The bar's length, as a share of the full width.
    pub length: f64,
    pub figure: String,
}

pub fn bars(bars: &[Bar]) -> Markup {
    html! {
        @if !bars.is_empty() {
            figure { figcaption {
                h3 { "Where requests spent their time" }
                .legend { @for part in PARTS { span { i.swatch.(part) {} (part) } } }
            } }
            .split {
                @for bar in bars {
                    span.label { (name(&bar.label)) }
                    .bar style={ "width:" (format!("{:.2}", 100.0 * bar.length)) "%" } {
                        @for (part, share) in PARTS.into_iter().zip(bar.shares) {
                            @if share > 0.0 {
                                @let words = format!("{part} {}", percent(share));
                                span.(part) style={ "flex:" (format!("{:.2}", 1e3 * share)) } title=(words) {
                                    b { (words) }
                                }
                            }
                        }
                    }
                    span.figure { (bar.figure) }
                }
            }
        }
    }
}
