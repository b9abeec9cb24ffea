// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The few kernel types that the programs read. libbpf finds each field's real offset at load time,
// so only names matter here. A `___suffix` marks another kernel's version of the same struct.
#pragma once

typedef signed char __s8;
typedef unsigned char __u8, u8;
typedef short __s16, s16;
typedef unsigned short __u16, __be16, u16;
typedef int __s32, s32;
typedef unsigned int __u32, __be32, __wsum, u32;
typedef long long __s64, s64;
typedef unsigned long long __u64, u64;
typedef _Bool bool;
#define true 1
#define false 0

// From the BPF ABI, which never changes.
enum bpf_map_type {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_HASH = 5,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_ARRAY_OF_MAPS = 12,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_ARENA = 33,
};
#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_F_USER_STACK (1U << 8)
#define BPF_F_MMAPABLE (1U << 10)
#define BPF_RB_AVAIL_DATA 0
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2

// The same on every supported kernel. Constants that differ arrive in `kernel`, in block/compat.h.
#define REQ_OP_MASK 0xff
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define REQ_OP_FIRST_PASSTHROUGH 32
#define REQ_SYNC (1 << 11)
#define REQ_IDLE (1 << 15)
#define BLK_STS_AGAIN 12
#define PF_IO_WORKER 0x00000010
#define PF_WQ_WORKER 0x00000020
#define PF_KTHREAD 0x00200000
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_DEAD 0x80
#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000

enum bpf_func_id { BPF_FUNC_get_current_task_btf, BPF_FUNC_task_pt_regs };
enum cgroup_subsys_id { io_cgrp_id };
enum pageflags { PG_locked, PG_writeback, PG_uptodate };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"

struct kernfs_node {
	const char *name;
	u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	u64 serial_nr;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long start_stack;
	unsigned long arg_start;
};

struct thread_struct {
	unsigned long sp;
	unsigned long fsbase;
};

struct pt_regs {
#if defined(__TARGET_ARCH_x86)
	unsigned long di, si, dx, cx, r8, r9, r10, r14, ax, bx, bp, sp, ip, cs, orig_ax;
#else
	u64 regs[31];
	u64 sp, pc, orig_x0;
	int syscallno;
#endif
};

struct sched_entity {
	u64 sum_exec_runtime;
	u64 prev_sum_exec_runtime;
};

struct thread_info {
	unsigned long flags;
	u32 status;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	struct sched_entity se;
	void *stack;
	struct vm_struct *stack_vm_area;
	int on_cpu;
	unsigned in_iowait : 1;
	struct mm_struct *mm;
	struct signal_struct *signal;
	u64 self_exec_id;
	unsigned int flags;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	u64 start_time;
	char comm[16];
	unsigned long nvcsw;
	struct files_struct *files;
	struct css_set *cgroups;
	void *worker_private;
	int *set_child_tid;
	struct thread_struct thread;
};

struct task_struct___with_state {
	long state;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct super_block {
	u32 s_dev;
	struct block_device *s_bdev;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	struct address_space *i_mapping;
	unsigned long i_ino;
	u32 i_generation;
	u32 i_rdev;
	struct hlist_head i_dentry;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct hlist_node d_alias;
};

struct dentry___with_d_u {
	union {
		struct hlist_node d_alias;
	} d_u;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct address_space {
	struct inode *host;
};

struct page {
	struct address_space *mapping;
	unsigned long compound_head;
};

struct page___with_info {
	unsigned long compound_info;
};

struct workqueue_struct {
	char name[24];
};

struct pool_workqueue {
	struct workqueue_struct *wq;
};

struct worker {
	struct pool_workqueue *current_pwq;
};

struct kthread {
	void *data;
};

struct blkcg {
	struct cgroup_subsys_state css;
};

struct blkcg_gq {
	struct blkcg *blkcg;
};

struct blk_mq_tags {
	unsigned int nr_tags;
	struct request **static_rqs;
};

struct blk_mq_hw_ctx {
	struct blk_mq_tags *tags;
	struct blk_mq_tags *sched_tags;
};

struct request_queue {
	const struct blk_mq_ops *mq_ops;
	struct gendisk *disk;
	unsigned int nr_hw_queues;
	struct blk_mq_hw_ctx **queue_hw_ctx;
};

struct xa_node {
	unsigned char shift;
	void *slots[1];
};

struct xarray {
	void *xa_head;
};

struct request_queue___with_table {
	struct xarray hctx_table;
};

struct gendisk {
	int major;
	int first_minor;
	char disk_name[32];
	struct request_queue *queue;
	u64 diskseq;
};

struct block_device {
	struct gendisk *bd_disk;
	const struct blk_holder_ops *bd_holder_ops;
};

struct bio_vec {
	struct page *bv_page;
};

struct bvec_iter {
	u64 bi_sector;
	unsigned int bi_size;
	unsigned int bi_idx;
};

struct bio_set {
	unsigned int front_pad;
};

struct bio {
	struct bio *bi_next;
	struct block_device *bi_bdev;
	unsigned int bi_opf;
	unsigned short bi_flags;
	u8 bi_status;
	struct bio_vec *bi_io_vec;
	struct bvec_iter bi_iter;
	void *bi_private;
	struct blkcg_gq *bi_blkg;
	struct bio_set *bi_pool;
};

struct iomap_dio_simple {
	struct bio bio;
};

struct bio___with_disk {
	struct gendisk *bi_disk;
};

struct request {
	struct request_queue *q;
	unsigned int cmd_flags;
	unsigned int rq_flags;
	unsigned int __data_len;
	u64 __sector;
	struct bio *bio;
	struct bio *biotail;
	u64 start_time_ns;
	// A refcount_t or an atomic_t: an int either way.
	struct {
		int counter;
	} ref;
};

struct request___with_disk {
	struct gendisk *rq_disk;
};

#pragma clang diagnostic pop
#pragma clang attribute pop
