//! The words that the `op` and `state` columns hold. Later releases may add to them.

/// The `comm` of the recorder's thread that syncs after the command.
pub const SYNC_COMM: &str = "iotape-sync";

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$word_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$word_doc])* $variant,)+
        }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant,)+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.as_str() == word)
            }
        }
    };
}

words! {
    Op {
        Read = "read",
        Write = "write",
        /// A caller's empty flush, as fsync sends.
        Flush = "flush",
        /// The flush command that the disk gets. It may serve many callers and stays out of totals.
        DeviceFlush = "device-flush",
        Discard = "discard",
        Zeroes = "zeroes",
        Passthrough = "passthrough",
        Other = "other",
    }
}

words! {
    State {
        Done = "done",
        /// Still out at the stop, so its times are lower bounds.
        Unfinished = "unfinished",
        /// Its start was not seen.
        Partial = "partial",
    }
}
