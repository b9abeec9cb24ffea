//! Names and numbers that were made to do harm.

use super::figures::steady;
use crate::support::{Io, MS, READ, SECOND, Synthetic, assert_says, disk};

const NAME: &str = r#"</script><img src=x onerror=alert(1)>"'<!--&lt;"#;

#[test]
fn names_stay_text_and_absurd_numbers_break_nothing() {
    let mut browser = browser!();
    let named = Io { disk: NAME, comm: Some(NAME), cgroup: Some(NAME), sector: Some(8), ..READ };
    let hung = Io { at_ns: SECOND, device_ns: Some(4 * SECOND), state: "unfinished", ..named };
    let others = [hung, Io { op: NAME, comm: Some("a\u{202e}\nb"), ..READ }];
    let tape = Synthetic::of([&steady(0, named)[..1_000], &others].concat()).with(|manifest| {
        (manifest.host, manifest.kernel) = (NAME.into(), NAME.into());
        manifest.disks.push(disk(NAME, &[]));
    });
    let elements = "[document.scripts.length, document.images.length]";
    browser.open(tape.path(), &["report"]);
    assert_says(&browser.text("#submitters"), r"a\u{202e}\nb");
    browser.click(".finding button");
    for place in
        ["#about", ".finding p", "#evidence h3", "#disk", "#latency-chart h3", "#submitters"]
    {
        assert_says(&browser.text(place), NAME);
    }
    assert_eq!(browser.eval("document.title"), format!("iotape report: {NAME}"));
    assert_eq!(browser.eval(elements).to_string(), "[2,0]");
    let fetched = "fetch('data:,x').then(() => 'allowed', () => 'refused')";
    assert_eq!(browser.eval(fetched), "refused");
    let parsed = "try { document.body.innerHTML = '<b>'; 'allowed' } catch { 'refused' }";
    assert_eq!(browser.eval(parsed), "refused");

    browser.open(tape.path(), &["compare", tape.path().to_str().unwrap()]);
    assert_says(&browser.text("#figures"), NAME);
    assert_eq!(browser.eval(elements).to_string(), "[2,0]");

    let most = Some(i64::MAX);
    let absurd = [
        Io { at_ns: i64::MAX, sector: most, bytes: i64::MAX, ..READ },
        Io { at_ns: i64::MIN, sector: Some(0), device_ns: most, queue_ns: most, ..READ },
        Io { device_ns: most, queue_ns: most, flush_ns: most, ..READ },
        Io { at_ns: MS, device_ns: Some(-1), sector: Some(-1), bytes: -1, ..READ },
        Io { device_ns: Some(0), ..READ },
    ];
    for (start_ns, end_ns) in [(i64::MIN, i64::MAX), (i64::MAX, i64::MAX), (0, 1)] {
        let tape = Synthetic::spanning(start_ns, end_ns, &absurd);
        assert_eq!(browser.open(tape.path(), &["report"]), 0);
        assert_ne!(browser.hover("latency", 0.5), "");
    }
    // No segment can belong to a recording that ends before it starts.
    let tape = Synthetic::of(absurd).with(|it| (it.start_ns, it.end_ns) = (i64::MAX, 0));
    assert_eq!(browser.open(tape.path(), &["report"]), 0);
    assert_says(&browser.text("body"), "covers another time");
}
