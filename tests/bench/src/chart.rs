//! The manual's chart.

use crate::figures::rounded;

const LABELS: f64 = 190.0;
const LONGEST_BAR: f64 = 400.0;
const PITCH: usize = 34;

/// Horizontal bars as SVG. The first is Hostler's.
pub fn bars(title: &str, bars: &[(String, f64)]) -> String {
    let most = bars.iter().map(|(_, value)| *value).fold(0.0, f64::max);
    let height = 52 + PITCH * bars.len();
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"680\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"14\" role=\"img\">\n<rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#fff\"/>\n\
         <text x=\"16\" y=\"26\" font-weight=\"bold\">{title}</text>\n"
    );
    for (at, (name, value)) in bars.iter().enumerate() {
        let (top, width) = (42 + PITCH * at, LONGEST_BAR * value / most);
        let (baseline, fill) = (top + 17, if at == 0 { "#1f6f5c" } else { "#9aa5a1" });
        svg += &format!(
            "<text x=\"16\" y=\"{baseline}\">{name}</text>\
             <rect x=\"{LABELS}\" y=\"{top}\" width=\"{width:.1}\" height=\"24\" fill=\"{fill}\"/>\
             <text x=\"{:.1}\" y=\"{baseline}\">{}</text>\n",
            LABELS + width + 8.0,
            rounded(*value),
        );
    }
    svg + "</svg>\n"
}
