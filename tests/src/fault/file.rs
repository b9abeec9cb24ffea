//! A FUSE filesystem whose root is one file, which follows a script.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fuser::{
    Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, INodeNo, InitFlags,
    KernelConfig, LockOwner, OpenFlags, ReplyAttr, ReplyData, ReplyEmpty, ReplyOpen, ReplyWrite,
    Request as Caller, WriteFlags,
};
use nix::fcntl::{FallocateFlags, fallocate};

use super::script::{Request, Script};
use super::timer::Timer;
use crate::scratch::memory_file;

/// More than a loop device ever has out.
const MAX_IN_FLIGHT: u16 = 1024;

pub struct ScriptedFile {
    data: File,
    size: u64,
    script: Arc<Script>,
    /// `None` if the file serves one request at a time.
    timer: Option<Timer>,
}

impl ScriptedFile {
    pub fn new(size: u64, script: Arc<Script>, is_concurrent: bool) -> Self {
        let timer = is_concurrent.then(|| Timer::start(Arc::clone(&script)));
        Self { data: memory_file(size), size, script, timer }
    }

    fn serve<T: Send + 'static>(
        &self,
        request: Request,
        work: impl FnOnce() -> io::Result<T>,
        reply: impl FnOnce(Result<T, Errno>) + Send + 'static,
    ) {
        let result =
            |succeeds| if succeeds { work().map_err(Errno::from) } else { Err(Errno::EIO) };
        let Some(timer) = &self.timer else { return reply(result(self.script.admit(&request))) };
        let (due, succeeds) = self.script.schedule(&request);
        let result = result(succeeds);
        timer.send_at(due, Box::new(move || reply(result)));
    }
}

fn acknowledge(reply: ReplyEmpty) -> impl FnOnce(Result<(), Errno>) {
    |result| match result {
        Ok(()) => reply.ok(),
        Err(errno) => reply.error(errno),
    }
}

impl Filesystem for ScriptedFile {
    fn init(&mut self, _: &Caller, config: &mut KernelConfig) -> io::Result<()> {
        if self.timer.is_some() {
            config.add_capabilities(InitFlags::FUSE_ASYNC_DIO).expect("the kernel has it");
            config.set_max_background(MAX_IN_FLIGHT).expect("it is not 0");
            config.set_congestion_threshold(MAX_IN_FLIGHT).expect("it is not 0");
        }
        Ok(())
    }

    fn getattr(&self, _: &Caller, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let attributes = FileAttr {
            ino,
            size: self.size,
            blocks: self.size / 512,
            atime: UNIX_EPOCH,
            mtime: UNIX_EPOCH,
            ctime: UNIX_EPOCH,
            crtime: UNIX_EPOCH,
            kind: FileType::RegularFile,
            perm: 0o600,
            nlink: 1,
            uid: 0,
            gid: 0,
            rdev: 0,
            flags: 0,
            blksize: 512,
        };
        reply.attr(&Duration::from_hours(24), &attributes);
    }

    fn open(&self, _: &Caller, _: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        // The page cache must not answer in the script's place.
        reply.opened(FileHandle(0), FopenFlags::FOPEN_DIRECT_IO);
    }

    fn read(
        &self,
        _: &Caller,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let mut buffer = vec![0; size as usize];
        let request = Request::Read(offset..offset + u64::from(size));
        let read = || self.data.read_exact_at(&mut buffer, offset).map(|()| buffer);
        self.serve(request, read, |result| match result {
            Ok(buffer) => reply.data(&buffer),
            Err(errno) => reply.error(errno),
        });
    }

    fn write(
        &self,
        _: &Caller,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let request = Request::Write(offset..offset + data.len() as u64);
        let write = || self.data.write_all_at(data, offset).map(|()| data.len() as u32);
        self.serve(request, write, |result| match result {
            Ok(bytes) => reply.written(bytes),
            Err(errno) => reply.error(errno),
        });
    }

    fn fsync(&self, _: &Caller, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.serve(Request::Flush, || Ok(()), acknowledge(reply));
    }

    fn fallocate(
        &self,
        _: &Caller,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        length: u64,
        _: i32,
        reply: ReplyEmpty,
    ) {
        // The loop driver asks either for a hole or for zeroes, and a hole is both.
        let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        let punch = || Ok(fallocate(&self.data, hole, offset.cast_signed(), length.cast_signed())?);
        self.serve(Request::Discard(offset..offset + length), punch, acknowledge(reply));
    }
}
