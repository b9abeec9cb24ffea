//! Finds the manual's pages, so that a result can point to one.

use std::env;
use std::path::Path;

use crate::diagnosis::stalls::Cause;

pub const CAUSES: &str = "docs/causes.md";
/// Where scripts/package puts the manual, under the prefix that it is installed to.
const PACKAGED: &str = "share/doc/iotape";

/// The section that explains `cause`: in the installed manual, or else as the source tree names it.
pub fn section_on(cause: Cause) -> String {
    let program = env::current_exe().unwrap_or_default();
    // The prefix is the program's folder in an unpacked tarball, and that folder's parent once installed.
    let prefixes = program.ancestors().skip(1).take(2);
    let installed = prefixes.map(|it| it.join(PACKAGED).join(CAUSES)).find(|page| page.is_file());
    let page = installed.as_deref().unwrap_or(Path::new(CAUSES));
    format!("{}#{}", page.display(), <&str>::from(cause))
}
