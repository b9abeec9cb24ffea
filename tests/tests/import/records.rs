//! blktrace's records, read and written with none of the importer's code.

use std::fs;

pub const QUEUE: u64 = 1;
pub const ISSUE: u64 = 7;
pub const COMPLETE: u64 = 8;
pub const REMAP: u64 = 15;
pub const NOTE: u64 = 1 << 26;

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub sequence: u64,
    pub time_ns: u64,
    pub sector: u64,
    pub bytes: u64,
    pub action: u64,
    pub pid: u64,
    pub device: u64,
    pub cpu: u64,
    pub error: u64,
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    pub is_v2: bool,
    pub is_big_endian: bool,
    /// Each payload begins with a cgroup's ID.
    pub has_cgroups: bool,
}

impl Record {
    pub fn is(&self, action: u64) -> bool {
        self.action & (NOTE | 0xff) == action
    }

    pub fn is_note(&self) -> bool {
        self.action & NOTE != 0
    }

    fn encode(&self, Dialect { is_v2, is_big_endian, has_cgroups }: Dialect) -> Vec<u8> {
        let mut payload = self.payload.clone();
        // The wall clock alone is in the writer's byte order.
        if is_big_endian && self.is(NOTE | 1) {
            payload.chunks_mut(4).for_each(<[u8]>::reverse);
        }
        if has_cgroups {
            payload.splice(..0, [7; 8]);
        }
        let action = self.action | u64::from(has_cgroups) << 8;
        let mut fields = vec![(0x6561_7407 + u64::from(is_v2), 4), (self.sequence, 4)];
        fields.extend([(self.time_ns, 8), (self.sector, 8), (self.bytes, 4)]);
        fields.extend(if is_v2 {
            [(self.pid, 4), (action, 8)]
        } else {
            [(action, 4), (self.pid, 4)]
        });
        fields.extend([
            (self.device, 4),
            (self.cpu, 4),
            (self.error, 2),
            (payload.len() as u64, 2),
        ]);
        fields.extend(is_v2.then_some([(0, 4); 3]).into_iter().flatten());
        let encode = |(value, width): (u64, usize)| match is_big_endian {
            true => value.to_be_bytes()[8 - width..].to_vec(),
            false => value.to_le_bytes()[..width].to_vec(),
        };
        fields.into_iter().flat_map(encode).chain(payload).collect()
    }
}

pub fn encode<'a>(records: impl IntoIterator<Item = &'a Record>, dialect: Dialect) -> Vec<u8> {
    records.into_iter().flat_map(|record| record.encode(dialect)).collect()
}

/// Every record of a folder of little-endian version 1 files, in order of time.
pub fn read(folder: &str) -> Vec<Record> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut records = Vec::new();
    for path in paths.filter(|path| path.to_string_lossy().contains(".blktrace.")) {
        let file = fs::read(path).unwrap();
        let mut rest = &file[..];
        while !rest.is_empty() {
            let [_, sequence, time_ns, sector, bytes, action, pid, device, cpu, error, length] =
                [4, 4, 8, 8, 4, 4, 4, 4, 4, 2, 2].map(|width| {
                    let field = rest.split_off(..width).unwrap();
                    field.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
                });
            let payload = rest.split_off(..length as usize).unwrap().to_vec();
            records.push(Record {
                sequence,
                time_ns,
                sector,
                bytes,
                action,
                pid,
                device,
                cpu,
                error,
                payload,
            });
        }
    }
    records.sort_by_key(|record| record.time_ns);
    records
}

/// Numbers the events afresh, as if the kernel had traced no others.
pub fn renumber(records: &mut [Record]) {
    let mut counts = std::collections::BTreeMap::new();
    for record in records.iter_mut().filter(|record| !record.is_note()) {
        let count = counts.entry((record.device, record.cpu)).or_insert(0);
        *count += 1;
        record.sequence = *count;
    }
}
