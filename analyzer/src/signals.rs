//! Deletes temporary files before Ctrl-C or a request to terminate ends the program.

use anyhow::Result;
use iotape_format::temporary;

/// The program still dies of the signal, so that a shell's loop around it stops too.
#[cfg(unix)]
pub fn clean_up_on_termination() -> Result<()> {
    use signal_hook::consts::TERM_SIGNALS;
    use signal_hook::iterator::Signals;

    let fatal = TERM_SIGNALS.iter().chain(&[libc::SIGHUP]).filter(|signal| !is_ignored(**signal));
    let mut signals = Signals::new(fatal)?;
    std::thread::Builder::new().spawn(move || {
        let signal = signals.forever().next()?;
        temporary::clean_up();
        signal_hook::low_level::emulate_default_handler(signal).ok()
    })?;
    Ok(())
}

/// Whether the signal is ignored, as SIGHUP is under nohup. A handler would undo that.
#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
pub fn clean_up_on_termination() -> Result<()> {
    const STATUS_CONTROL_C_EXIT: i32 = 0xC000_013A_u32.cast_signed();
    Ok(ctrlc::set_handler(|| {
        temporary::clean_up();
        std::process::exit(STATUS_CONTROL_C_EXIT)
    })?)
}
