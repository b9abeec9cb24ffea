//! What the tests do with a page, through Playwright and Chromium.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempPath;

use crate::support::iotape;

const PROGRAMS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
pub const MISSING: &str =
    "the browser tests need chromium and `npm ci`, as `scripts/setup test` installs them";

/// A `desktop` unless it says `phone`. Skips the test if there is no browser, except in CI.
macro_rules! browser {
    () => {
        browser!("desktop")
    };
    ($screen:expr) => {
        match crate::html::browser::Browser::take($screen) {
            Some(browser) => browser,
            None if std::env::var_os("CI").is_some() => panic!("{}", crate::html::browser::MISSING),
            None => return eprintln!("SKIPPED: {}", crate::html::browser::MISSING),
        }
    };
}

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    page: Option<TempPath>,
}

/// Removes the test's page, since the browser that all tests share is never dropped.
pub struct Turn(MutexGuard<'static, Browser>);

impl Browser {
    /// Tests take turns with one, since starting it takes seconds.
    pub fn take(screen: &str) -> Option<Turn> {
        static SHARED: LazyLock<Option<Mutex<Browser>>> =
            LazyLock::new(|| Browser::start().map(Mutex::new));
        let mut turn = Turn(SHARED.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner));
        turn.call(json!(["start", screen]));
        Some(turn)
    }

    /// It quits when the tests end, and so close its input.
    fn start() -> Option<Self> {
        let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH")?));
        let mut places =
            PROGRAMS.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
        let (program, root) =
            (places.find(|path| path.is_file())?, Path::new(env!("CARGO_MANIFEST_DIR")));
        root.join("../node_modules/playwright-core").exists().then_some(())?;
        let mut node = Command::new("node");
        node.arg(root.join("tests/html/playwright.js")).arg(program);
        let mut process = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
        Some(Self { replies: BufReader::new(process.stdout.take()?), process, page: None })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.page = None;
    }
}

impl Turn {
    /// A method of Playwright's `Page`, and then its arguments.
    #[track_caller]
    pub fn call(&mut self, call: Value) -> Value {
        writeln!(self.0.process.stdin.as_ref().unwrap(), "{call}").unwrap();
        let mut line = String::new();
        self.0.replies.read_line(&mut line).unwrap();
        let mut reply: Value = serde_json::from_str(&line).expect("the browser has gone");
        assert_eq!(reply["faults"], json!([]), "{call}");
        reply["value"].take()
    }

    /// Runs a view with `--html`, opens what it wrote, and returns its exit status.
    #[track_caller]
    pub fn open(&mut self, tape: &Path, arguments: &[&str]) -> i32 {
        let file = tempfile::Builder::new().suffix(".html").tempfile().unwrap().into_temp_path();
        let outcome = iotape(tape, &[arguments, &["--html", file.to_str().unwrap()]].concat());
        assert_eq!(outcome.stderr, "");
        self.call(json!(["mouse.move", 0, 0]));
        self.call(json!(["goto", format!("file://{}", file.display())]));
        self.0.page = Some(file);
        outcome.status.unwrap()
    }

    fn page(&self) -> PathBuf {
        self.0.page.as_ref().unwrap().to_path_buf()
    }

    pub fn page_bytes(&self) -> u64 {
        fs::metadata(self.page()).unwrap().len()
    }

    /// Copies the page to `target/tmp`, to be looked at.
    pub fn keep_as(&self, name: &str) {
        fs::copy(self.page(), Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)).unwrap();
    }

    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        self.call(json!(["evaluate", script]))
    }

    /// Maps each visible match through a JavaScript expression of `it`.
    #[track_caller]
    pub fn each<T: DeserializeOwned>(&mut self, selector: &str, expression: &str) -> Vec<T> {
        let all = format!(
            "[...document.querySelectorAll({selector:?})].filter((it) => it.checkVisibility())"
        );
        serde_json::from_value(self.eval(&format!("{all}.map((it) => {expression})"))).unwrap()
    }

    /// What each visible match shows, with its white space as single spaces.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        self.each(selector, r"it.innerText.replace(/\s+/g, ' ').trim()")
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join(" ")
    }

    /// Returns the tooltip at `share` of the way along a chart's axis.
    pub fn hover(&mut self, chart: &str, share: f64) -> String {
        let [x, y] = self.on_chart(chart, share);
        self.call(json!(["mouse.move", x, y]));
        self.text("#tooltip")
    }

    pub fn drag(&mut self, chart: &str, from: f64, to: f64) {
        for (share, button) in [(from, "mouse.down"), (to, "mouse.up")] {
            self.hover(chart, share);
            self.call(json!([button]));
        }
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.call(json!(["click", selector]));
    }

    #[track_caller]
    pub fn press(&mut self, selector: &str, key: &str) {
        self.call(json!(["press", selector, key]));
    }

    /// Presses a key wherever the focus is, and returns the text of what has it then.
    pub fn key(&mut self, key: &str) -> String {
        self.call(json!(["keyboard.press", key]));
        self.text(":focus")
    }

    pub fn choose(&mut self, selector: &str, index: usize) {
        self.call(json!(["selectOption", selector, { "index": index }]));
    }

    /// A chart's pixels.
    pub fn picture(&mut self, chart: &str) -> Value {
        self.eval(&format!("document.querySelector('#{chart}-chart canvas').toDataURL()"))
    }

    /// Scrolls to a chart, and returns a point half-way up it.
    pub fn on_chart(&mut self, chart: &str, share: f64) -> [f64; 2] {
        const MARGINS: [f64; 2] = [74.0, 8.0];
        let bounds = "(it.scrollIntoView({ block: 'center' }), Object.values(it.getBoundingClientRect().toJSON()).slice(0, 4))";
        let [x, y, width, height] =
            self.each::<[f64; 4]>(&format!("#{chart}-chart canvas"), bounds)[0];
        [x + MARGINS[0] + share * (width - MARGINS[0] - MARGINS[1]), y + height / 2.0]
    }
}
