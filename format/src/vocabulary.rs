//! The fixed words of columns and of the manifest. Later releases may add to them.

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

            pub fn is_word(text: &str) -> bool {
                Self::parse(text).is_some()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(self.as_str())
            }
        }

        impl From<$name> for String {
            fn from(word: $name) -> Self {
                word.as_str().into()
            }
        }
    };
}
pub(crate) use words;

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
        /// Still in flight at the stop, so its times are lower bounds.
        Unfinished = "unfinished",
        /// The event's start was not seen.
        Partial = "partial",
        /// The request has ended, but the kernel skipped the probe that would have shown when and how.
        EndUnseen = "end-unseen",
    }
}

words! {
    /// What an imported capture did not hold.
    MissingField {
        WallClock = "wall-clock",
        QueueTime = "queue-time",
        /// Queue time starts when the request exists, not at Q.
        EarlyQueueTime = "early-queue-time",
        DeviceTime = "device-time",
        FlushTime = "flush-time",
        /// How many bios each request carried.
        Merges = "merges",
        /// `op` is `other` and `bytes` null, and latencies are in whole milliseconds.
        OpsAndSizes = "ops-and-sizes",
        Tasks = "tasks",
        /// `pid` repeats `tid`.
        ProcessIds = "process-ids",
        ThreadIds = "thread-ids",
        Cgroups = "cgroups",
        /// `error` is 0 whatever happened.
        Errors = "errors",
        /// Requests that never completed have no row, or one that does not say so.
        Unfinished = "unfinished",
        /// Some request never completed, unless it did so on a CPU whose events are all missing.
        CpuCount = "cpu-count",
    }
}

words! {
    /// The `cause` of a row of `loss`. docs/recording.md explains each.
    LossCause {
        RingFull = "ring-full",
        OutputBacklog = "output-backlog",
        NoSpace = "no-space",
        StateFull = "state-full",
        OutAtStart = "out-at-start",
        MissedCompletion = "missed-completion",
        MissedSwitch = "missed-switch",
        StackNotTaken = "stack-not-taken",
        StackMissing = "stack-missing",
        NamingBacklog = "naming-backlog",
        Throttled = "throttled",
        TooDeep = "too-deep",
        LateProbe = "late-probe",
        DroppedEvents = "dropped-events",
    }
}

impl LossCause {
    pub fn remedy(self) -> &'static str {
        match self {
            Self::RingFull => "record with a larger --buffer",
            Self::OutputBacklog => "use a faster output, or a larger --backlog",
            Self::NoSpace => "allow more with --max-size or --min-free",
            Self::StateFull => "record with a larger --max-inflight",
            Self::OutAtStart => "this I/O was hanging before the recording began, and still is",
            Self::MissedCompletion | Self::MissedSwitch => {
                "the kernel skipped a probe, which no option prevents"
            }
            Self::StackNotTaken => "the kernel could not walk these stacks; their rows are there",
            Self::StackMissing => "their rows are there; record with a larger --buffer",
            Self::NamingBacklog => {
                "naming frames fell behind: lower --frequency, or raise --backlog"
            }
            Self::Throttled => "the kernel limited the rate of samples: lower --frequency",
            Self::TooDeep => {
                "calls nest at most 1,024 deep, or 64 with --uretprobes: probe a caller"
            }
            Self::LateProbe => "that many processes ran for a moment before they got their probes",
            Self::DroppedEvents => {
                "the tool that made the capture dropped them; give it larger buffers"
            }
        }
    }
}

words! {
    /// Why a recording ended.
    EndCause {
        Duration = "duration",
        Signal = "signal",
        Command = "command",
        MaxSize = "max-size",
        FreeSpace = "free-space",
        Latency = "latency",
        /// The folder is a save of a recording that went on.
        Saved = "saved",
        ClockStep = "clock-step",
        Error = "error",
        Import = "import",
    }
}

words! {
    /// The keys of a source's `diagnostics` in the manifest.
    Diagnostic {
        BioChainsTooLong = "bio_chains_too_long",
        BiosFailedWithoutRequest = "bios_failed_without_request",
        Calls32Bit = "calls_32_bit",
        EndsUnseen = "ends_unseen",
        ForgottenInGaps = "forgotten_in_gaps",
        LostMappingRecords = "lost_mapping_records",
        MappingsNotFound = "mappings_not_found",
        NeverCompleted = "never_completed",
        NamesNotStored = "names_not_stored",
        NegativeIntervals = "negative_intervals",
        NowaitBiosRefused = "nowait_bios_refused",
        SamplesOfReapedThreads = "samples_of_reaped_threads",
        ShortSleeps = "short_sleeps",
        ShortSleepsNs = "short_sleeps_ns",
        SkippedProbeRuns = "skipped_probe_runs",
        StatesNotDeleted = "states_not_deleted",
        StatesNotStored = "states_not_stored",
        UnpairedCompletions = "unpaired_completions",
        UnreadableLines = "unreadable_lines",
    }
}
