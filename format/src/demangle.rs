//! Demangles symbols, so that the recorder and the analyzer spell them alike.

/// The demangled name, with C++'s arguments and without Rust's hash.
pub fn demangle(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // A C name such as `f` would be demangled as a type.
    let cpp = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    cpp.and_then(|cpp| cpp.demangle().ok()).unwrap_or_else(|| symbol.into())
}

#[test]
fn only_mangled_names_change() {
    assert_eq!(["f", "rw", "_Z"].map(demangle), ["f", "rw", "_Z"]);
    assert_eq!(demangle("_ZN2db3getEl"), "db::get(long)");
    assert_eq!(demangle("_ZN4shop5count17h0123456789abcdefE"), "shop::count");
}
