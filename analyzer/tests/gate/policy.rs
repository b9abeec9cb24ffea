//! The policy file, as people write it.

use super::model::*;
use super::threads::{CALL, WAIT, calls};
use crate::support::{Io, READ, assert_says};

#[test]
fn the_example_in_the_manual_works_however_it_is_saved() {
    let manual = include_str!("../../../docs/policy.md");
    let example = manual.split_once("```toml").unwrap().1.split_once("```").unwrap().0;
    let job = |write: Io| run(4_000, move |n| if n % 2 == 0 { READ } else { write });
    let (quick, slow) = (job(WRITE), job(slowed(WRITE, 6.0)));
    for saved in [example.into(), format!("\u{feff}{}", example.replace('\n', "\r\n"))] {
        compare_by(&quick, &quick, &saved).is("pass");
        compare_by(&slow, &slow, &saved).is("regression, device");
    }
}

#[test]
fn the_example_for_functions_and_locks_works() {
    let manual = include_str!("../../../docs/policy.md");
    let example = manual.rsplit_once("```toml").unwrap().1.split_once("```").unwrap().0;
    let job = |waits| calls(2_000, |_| CALL).and_waits(waits, |_| WAIT);
    compare_by(&job(10), &job(10), example).is("pass");
    compare_by(&job(900), &job(900), example).is("regression, contention");
}

#[test]
fn later_rows_override_earlier_ones_and_all_override_the_command_line() {
    let (base, new) = (steady(READ), steady(slowed(READ, 1.3)));
    let lenient = "threshold = '1%'\n[[row]]\nop = 'read'\nthreshold = '50%'\n";
    compare(&base, &new, &["--threshold=2%", "--policy", text(policy(lenient).path())]).is("pass");
    let strict = format!("{lenient}[[row]]\ndisk = '/dev/sda'\nmetric = 'p50'\nthreshold = '20 %'");
    compare_by(&base, &new, &strict).is("regression, device");
    compare_by(&base, &new, &format!("{strict}\nmin_delta = '0.5 ms'")).is("pass");
    let file = policy("threshold = '1%'");
    compare(&base, &new, &["--threshold=50%", "--policy", text(file.path())]).is("pass");
}

#[test]
fn a_mistake_is_an_error_that_names_it() {
    let large = "#".repeat(70_000);
    let cases: [(&[u8], &str); 30] = [
        (b"treshold = '5%'", "line 1 (`treshold = '5%'`): unknown key `treshold`"),
        (b"[[budget]]\n\nerors = 0", "line 3 (`erors = 0`): unknown key `erors`"),
        (b"[[row]]\nthreshhold = '5%'", "unknown key `threshhold`"),
        (b"[[budgets]]\nerrors = 0", "unknown key `budgets`"),
        (b"[budget]\nerrors = 0", "two brackets"),
        (b"[[budget]]\np99.9 = '5ms'", "spelled p999"),
        (b"[[budget]]\np99 = 5", "\"5\" is not a duration such as"),
        (b"[[budget]]\nios = '5%'", "a rise such as \"+5%\""),
        (b"[[budget]]\nios = -1", "is not a count"),
        (b"[[budget]]\nop = 'wirte'\nios = 1", "\"wirte\" is not one of read, write"),
        (b"[[budget]]\nop = 'reads'\nios = 1", "did you mean read?"),
        (b"[[budget]]\npart = 'devcie'\nmax = '1s'", "did you mean device?"),
        (b"[[row]]\nmetric = 'stall'\nthreshold = '5%'", "did you mean stall_time?"),
        (b"[[budget]]\nflush = 0", "did you mean flushes?"),
        (b"[[budget]]\nop = 'write'", "line 1 (`[[budget]]`): it sets no limit"),
        (b"[[row]]\nmetric = 'p98'\nthreshold = '5%'", "`p98`"),
        (b"[[row]]\nop = 'read'", "neither threshold nor min_delta"),
        (b"[[budget]]\ncalls = 1", "calls needs a function"),
        (b"[[budget]]\nwait_time = '5s'", "need a lock"),
        (b"[[budget]]\nfunction = 'f'\nlock = 'l'\np50 = '1s'", "two of function, lock and reason"),
        (b"[[budget]]\nfunction = 'f'\nop = 'read'\np50 = '1s'", "disk, op and part do not go"),
        (b"[[budget]]\nlock = 'l'\nerrors = 0", "flushes do not go with"),
        (b"[[budget]]\nlock = 'l '\nwaits = 0", "ends with a space"),
        (b"threshold = 0.1", "a percentage such as"),
        (b"threshold = 'NaN%'", "a percentage such as"),
        (b"threshold = '5%'", "no [[budget]]"),
        (b"\xff\xfet\0", "not UTF-8"),
        (b"\n", "it is empty"),
        ("threshold =\u{a0}'5%'".as_bytes(), "no-break space"),
        (large.as_bytes(), "64 KiB"),
    ];
    let tape = run(10, |_| READ);
    for (contents, words) in cases {
        assert_says(
            &tape.run(&["check", "--policy", text(policy(contents).path())]).failure(),
            words,
        );
    }
    assert_says(&tape.run(&["check", "--policy", "absent.toml"]).failure(), "absent.toml");
    assert_says(&tape.run(&["compare"]).failure(), "two recordings");
}
