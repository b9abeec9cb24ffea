//! Opening and reading recordings. All rows here are synthetic.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use iotape_format::read::{Damage, OpenError, Recording, Segment};
use iotape_format::tables::{LOSS, Loss};
use iotape_format::{Entry, FORMAT_VERSION, IntervalMeta, Manifest, SegmentWriter, Span};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;

const ROWS: i64 = 3_000;

fn manifest(next_segment: u64) -> Entry {
    let tables = vec![LOSS.name.into()];
    Entry::manifest(&Manifest {
        format_version: FORMAT_VERSION,
        tables,
        next_segment,
        end_ns: next_segment as i64,
        ..Manifest::default()
    })
}

fn segment(number: u64) -> Entry {
    let mut writer = SegmentWriter::new(&LOSS).unwrap();
    for count in 0..ROWS {
        let disk = (count % 2 == 1).then(|| writer.text("sda"));
        writer
            .push(&Loss { time_ns: count + 7, disk, count: count % 5, ..Loss::default() })
            .unwrap();
    }
    let span = Span { start_ns: number as i64, end_ns: number as i64 + 1 };
    writer.finish(IntervalMeta { recording: None, number, span }).unwrap()
}

fn named(path: &str, entry: Entry) -> Entry {
    Entry { path: path.into(), ..entry }
}

/// A segment as another program, or another release, might write it: with no dictionaries.
fn foreign(number: u64, columns: Vec<(&str, ArrayRef)>) -> Entry {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let plain = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(plain)).unwrap();
    writer.write(&batch).unwrap();
    Entry { bytes: writer.into_inner().unwrap(), ..segment(number) }
}

fn folder(entries: impl IntoIterator<Item = Entry>) -> TempDir {
    let folder = TempDir::new().unwrap();
    for entry in entries {
        let path = folder.path().join(entry.path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, entry.bytes).unwrap();
    }
    folder
}

/// Writes names as they are, where `tar` itself would refuse some.
fn header(path: &str, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_size(size);
    header.set_cksum();
    header
}

fn archive(entries: impl IntoIterator<Item = Entry>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for Entry { path, bytes, .. } in entries {
        builder.append(&header(&path, bytes.len() as u64), &bytes[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

fn open_bytes(bytes: &[u8]) -> Result<Recording, OpenError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Recording::open(file.path())
}

fn whole(recording: &Recording) -> Vec<u64> {
    recording.segments(LOSS.name).iter().map(|segment| segment.number).collect()
}

type TimeAndDisk = (Option<i64>, Option<String>);

fn rows(segment: &Segment) -> Result<Vec<TimeAndDisk>, Damage> {
    let mut all = Vec::new();
    for group in segment.row_groups() {
        group.read(&["time_ns", "disk"], |batch| {
            all.extend(
                batch.numbers("time_ns").into_iter().zip(batch.texts("disk", str::to_owned)),
            );
        })?;
    }
    Ok(all)
}

#[test]
fn what_was_written_is_read_back() {
    let folder = folder([manifest(1), segment(0)]);
    let recording = Recording::open(&folder.path().join("manifest.json")).unwrap();
    let segment = &recording.segments(LOSS.name)[0];
    let expected = (0..ROWS).map(|n| (Some(n + 7), (n % 2 == 1).then(|| "sda".into())));
    assert_eq!(rows(segment).unwrap(), Vec::from_iter(expected));
    assert_eq!(segment.span(), Some(Span { start_ns: 0, end_ns: 1 }));
    assert_eq!(segment.row_groups().next().unwrap().range("time_ns"), Some(7..=ROWS + 6));
}

#[test]
fn segments_are_whole_missing_damaged_or_none_of_ours() {
    let strays = ["loss/000001.parquet.tmp", "loss/._000001.parquet", "loss/1.parquet", "._loss"];
    let empty = Entry { bytes: Vec::new(), ..segment(3) };
    let entries = [manifest(5), segment(0), empty, segment(4), segment(6)];
    let folder = folder(entries.into_iter().chain(strays.map(|path| named(path, segment(1)))));
    let mut recording = Recording::open(folder.path()).unwrap();
    assert_eq!(whole(&recording), [0, 4, 6]);
    assert_eq!(recording.tables().len(), 1);
    assert_eq!(recording.tables()[LOSS.name].missing, [1..3, 5..6]);

    recording.set_aside(Damage { table: LOSS.name.into(), number: 0, cause: "bad page".into() });
    let damaged = recording.tables()[LOSS.name].damaged.iter().map(|damage| damage.number);
    assert_eq!((whole(&recording), Vec::from_iter(damaged)), (vec![4, 6], vec![0, 3]));
}

#[test]
fn absent_columns_are_null_and_unknown_ones_ignored_but_other_types_are_damage() {
    let integers: ArrayRef = Arc::new(Int64Array::from(vec![9]));
    let floats: ArrayRef = Arc::new(Float64Array::from(vec![0.5]));
    let folder = folder([
        manifest(3),
        foreign(0, vec![("time_ns", integers.clone()), ("newer", floats.clone())]),
        foreign(1, vec![("time_ns", floats)]),
        foreign(2, vec![("unrelated", integers)]),
    ]);
    let recording = Recording::open(folder.path()).unwrap();
    assert_eq!(whole(&recording), [0]);
    let segment = &recording.segments(LOSS.name)[0];
    assert_eq!((rows(segment).unwrap(), segment.span()), (vec![(Some(9), None)], None));
}

#[test]
fn text_without_a_dictionary_is_read_whole() {
    for disks in [[Some("sda"), None, Some("")], [None; 3]] {
        let times: ArrayRef = Arc::new(Int64Array::from(vec![9; 3]));
        let texts: ArrayRef = Arc::new(StringArray::from(disks.to_vec()));
        let folder = folder([manifest(1), foreign(0, vec![("time_ns", times), ("disk", texts)])]);
        let recording = Recording::open(folder.path()).unwrap();
        let expected = disks.map(|disk| (Some(9), disk.map(String::from)));
        assert_eq!(rows(&recording.segments(LOSS.name)[0]).unwrap(), expected);
    }
}

#[test]
fn no_corrupt_byte_causes_a_panic() {
    let Entry { path, bytes, .. } = segment(0);
    let folder = folder([manifest(1), segment(0)]);
    let mut noticed = 0;
    for at in 0..bytes.len() {
        let mut corrupt = bytes.clone();
        corrupt[at] ^= [0xff, 0x01, 0x40][at % 3];
        fs::write(folder.path().join(&path), corrupt).unwrap();
        let recording = Recording::open(folder.path()).unwrap();
        let segment = recording.segments(LOSS.name).first();
        noticed += usize::from(
            segment.is_none_or(|segment| segment.row_groups().any(|group| group.verify().is_err())),
        );
    }
    assert!(noticed > bytes.len() / 3, "{noticed} of {}", bytes.len());
}

#[cfg(unix)]
#[test]
fn a_recording_that_is_private_to_another_user_says_so() {
    use std::os::unix::fs::PermissionsExt;

    let folder = folder([manifest(1), segment(0)]);
    let private = folder.path().join("loss/000000.parquet");
    fs::set_permissions(&private, fs::Permissions::from_mode(0o000)).unwrap();
    // Root can read it all the same.
    match fs::read(&private) {
        Ok(_) => assert_eq!(whole(&Recording::open(folder.path()).unwrap()), [0]),
        Err(_) => assert!(
            matches!(Recording::open(folder.path()), Err(OpenError::Forbidden { path }) if path == private)
        ),
    }
}

#[test]
fn archives_hold_the_files_at_the_top_or_in_a_folder() {
    for top in ["", "./", "db1.tape/"] {
        let entries = [segment(0), manifest(1), named("._manifest.json", segment(0))];
        let plain = archive(entries.map(|entry| named(&format!("{top}{}", entry.path), entry)));
        for bytes in [zstd::encode_all(&plain[..], 1).unwrap(), plain] {
            let recording = open_bytes(&bytes).unwrap();
            assert!(!recording.is_cut_off());
            assert_eq!(rows(&recording.segments(LOSS.name)[0]).unwrap().len(), ROWS as usize);
        }
    }
}

#[test]
fn a_stream_that_is_cut_anywhere_opens_up_to_its_last_whole_file() {
    let entries = || [manifest(0), segment(0), manifest(1), segment(1), manifest(2)];
    let mut ends = Vec::new();
    for entry in entries() {
        ends.push(ends.last().unwrap_or(&0usize).next_multiple_of(512) + 512 + entry.bytes.len());
    }
    let stream = archive(entries());
    for cut in (1..ends[4]).step_by(101).chain(ends.iter().map(|end| end.next_multiple_of(512))) {
        let whole_files = ends.iter().filter(|end| **end <= cut).count() as u64;
        let opened = open_bytes(&stream[..cut]);
        assert_eq!(opened.is_ok(), whole_files > 0, "cut at {cut}");
        if let Ok(recording) = opened {
            assert!(recording.is_cut_off(), "cut at {cut}");
            assert_eq!(whole(&recording), Vec::from_iter(0..whole_files / 2), "cut at {cut}");
            assert_eq!(recording.manifest().next_segment, (whole_files - 1) / 2, "cut at {cut}");
        }
    }
}

#[test]
fn a_compressed_stream_that_is_cut_opens_too() {
    let frames = [archive([manifest(1), segment(0)]), archive([segment(1)])];
    let [first, second] = frames.map(|tar| zstd::encode_all(&tar[..tar.len() - 1024], 1).unwrap());
    let recording = open_bytes(&[&first, &second[..second.len() / 2]].concat()).unwrap();
    assert_eq!((whole(&recording), recording.is_cut_off()), (vec![0], true));
}

#[test]
fn unpacking_writes_only_to_a_folder_that_it_deletes() {
    let outside = TempDir::new().unwrap();
    let escape = |prefix: &str| format!("{prefix}{}/loss/000001.parquet", outside.path().display());
    let mut link = header("loss", 0);
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_link_name(outside.path()).unwrap();
    link.set_cksum();
    let escapes = [escape(""), escape("../../..")].map(|path| named(&path, segment(1)));
    let files = archive([manifest(1), segment(0)].into_iter().chain(escapes));

    let recording = open_bytes(&[link.as_bytes(), &files[..]].concat()).unwrap();
    assert_eq!(whole(&recording), [0]);
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    let unpacked = recording.segments(LOSS.name)[0].keep_unpacked().unwrap().remove(0);
    assert!(unpacked.exists());
    drop(recording);
    assert!(!unpacked.exists());
}

#[test]
fn absurd_sizes_are_refused_before_they_are_unpacked() {
    let bomb = zstd::encode_all(&header("loss/000000.parquet", 1 << 40).as_bytes()[..], 1).unwrap();
    assert!(matches!(open_bytes(&bomb), Err(OpenError::TooLarge { .. })));
}

#[test]
fn an_archive_of_several_recordings_is_refused() {
    let both = archive(["a", "b"].map(|top| named(&format!("{top}/manifest.json"), manifest(0))));
    assert!(open_bytes(&both).unwrap_err().to_string().contains("several folders"));
}
