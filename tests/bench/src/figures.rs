//! Rounds of a measurement, and tables of them.

use std::{fmt, time::Duration};

/// One value per round. It shows as the median, with the lowest and the highest.
#[derive(Debug, Clone, Default)]
pub struct Rounds(Vec<f64>);

impl Rounds {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
        self.0.sort_by(f64::total_cmp);
    }

    pub fn median(&self) -> f64 {
        self.0.get(self.0.len() / 2).copied().unwrap_or(f64::NAN)
    }
}

impl fmt::Display for Rounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => Ok(()),
            [only] => f.write_str(&rounded(*only)),
            [low, .., high] => write!(f, "{} ({}–{})", rounded(self.median()), rounded(*low), rounded(*high)),
        }
    }
}

/// Three significant digits, with thousands set apart.
pub fn rounded(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        ..999.5 => format!("{value:.0}"),
        _ => {
            let unit = 10_f64.powf(value.log10().floor() - 2.0);
            let digits = format!("{:.0}", (value / unit).round() * unit);
            let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
            groups.collect::<Vec<_>>().join(",")
        }
    }
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

pub fn row(cells: &[&dyn fmt::Display]) {
    println!("| {} |", cells.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "));
}
