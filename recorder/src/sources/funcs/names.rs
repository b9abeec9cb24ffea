//! The ways in which a symbol can be spelt.

use cpp_demangle::DemangleOptions;
use iotape_format::demangle;

pub struct Names {
    /// Demangled, with C++'s arguments and without Rust's hash.
    pub shown: String,
    /// Without arguments, and without the suffix of a compiler's specialised copy.
    pub plain: String,
    /// Other spellings: the raw symbol, and the C++ signature or the Rust name with its hash.
    others: [String; 2],
}

impl Names {
    pub fn from_symbol(symbol: &str) -> Self {
        let original = [".isra.", ".constprop.", ".llvm.", ".lto_priv."]
            .iter()
            .fold(symbol, |name, suffix| name.split(suffix).next().unwrap_or(name));
        let shown = demangle(symbol);
        if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
            return Self { plain: shown.clone(), shown, others: [symbol.into(), rust.to_string()] };
        }
        let whole = DemangleOptions::new();
        let plain = cpp(original, whole.no_params().no_return_type());
        let signature = cpp(original, whole.no_return_type()).unwrap_or_default();
        Self {
            shown,
            plain: plain.unwrap_or_else(|| original.into()),
            others: [symbol.into(), signature],
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        [&self.shown, &self.plain].into_iter().chain(&self.others).map(String::as_str)
    }

    /// Whether `typed` is one of the names. Spaces are ignored, since demanglers disagree about
    /// them.
    pub fn include(&self, typed: &str) -> bool {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| *byte != b' ')
        }
        self.all().any(|name| letters(name).eq(letters(typed)))
    }

    /// Similarity to `typed`, from 0 to 1. A name typed without its namespace scores nearly 1.
    pub fn similarity(&self, typed: &str) -> f64 {
        let typed = typed.split('(').next().unwrap_or(typed).replace('*', "").to_lowercase();
        let plain = self.plain.to_lowercase();
        let last = plain.rsplit("::").next().unwrap_or(&plain);
        let alike = |name: &str| match name.len().abs_diff(typed.len()) <= typed.len() {
            true => strsim::normalized_damerau_levenshtein(name, &typed),
            false => 0.0,
        };
        let contained = if typed.len() > 2 && plain.contains(&typed) { 0.7 } else { 0.0 };
        alike(&plain).max(0.99 * alike(last)).max(contained)
    }
}

fn cpp(symbol: &str, options: DemangleOptions) -> Option<String> {
    // A C name such as `f` would be demangled as a type.
    let symbol = cpp_demangle::Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    symbol.demangle_with_options(&options).ok()
}
