//! A FUSE filesystem whose root is one file, which follows a script.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fuser::{
    Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, INodeNo, LockOwner, OpenFlags,
    ReplyAttr, ReplyData, ReplyEmpty, ReplyOpen, ReplyWrite, Request as Caller, WriteFlags,
};
use nix::fcntl::{FallocateFlags, fallocate};

use super::script::{Request, Script};
use crate::scratch::memory_file;

pub struct ScriptedFile {
    data: File,
    size: u64,
    script: Arc<Script>,
}

impl ScriptedFile {
    pub fn new(size: u64, script: Arc<Script>) -> Self {
        Self { data: memory_file(size), size, script }
    }

    fn serve(&self, request: Request, work: impl FnOnce() -> io::Result<()>) -> Result<(), Errno> {
        if self.script.admit(&request) { Ok(work()?) } else { Err(Errno::EIO) }
    }
}

impl Filesystem for ScriptedFile {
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
        match self.serve(request, || self.data.read_exact_at(&mut buffer, offset)) {
            Ok(()) => reply.data(&buffer),
            Err(errno) => reply.error(errno),
        }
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
        match self.serve(request, || self.data.write_all_at(data, offset)) {
            Ok(()) => reply.written(data.len() as u32),
            Err(errno) => reply.error(errno),
        }
    }

    fn fsync(&self, _: &Caller, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        match self.serve(Request::Flush, || Ok(())) {
            Ok(()) => reply.ok(),
            Err(errno) => reply.error(errno),
        }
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
        match self.serve(Request::Discard(offset..offset + length), punch) {
            Ok(()) => reply.ok(),
            Err(errno) => reply.error(errno),
        }
    }
}
