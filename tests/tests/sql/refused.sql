select count(*) from block where device_ns > (select avg(device_ns) from block)
select b.pid, t.pid, count(*) from block b left join tasks t on b.pid = t.pid group by b.pid, t.pid order by 1
select count(*) from waits w where exists (select 1 from block b where b.tid = w.tid)
select time_ns, avg(bytes) over (order by time_ns) from block order by time_ns limit 9
select rank() over (order by bytes) as r from block order by r desc limit 3
select avg(bytes) over (order by time_ns rows between 2 preceding and current row) from block limit 1
select date_trunc('second', to_timestamp(time_ns / 1e9)), count(*) from block group by 1
select arg_max(comm, total_ns) from block
select percentile_cont(0.9) within group (order by bytes desc) from block
select op, count(*) from block group by rollup (op) order by op
select op from block group by op order by max(device_ns) desc, op
select sum(distinct bytes), avg(distinct bytes) from block
select count(*), count(w.pid), sum(w.duration_ns) from block b left join waits w on w.request_time_ns = b.time_ns and w.duration_ns > b.device_ns
select count(*), count(w.pid), sum(w.duration_ns) from block b right join waits w on w.request_time_ns = b.time_ns and b.bytes > 4096
select count(*), count(w.pid), sum(w.duration_ns) from block b full join waits w on w.request_time_ns = b.time_ns and w.duration_ns > 1e8
select string_agg(distinct op, ',') from block
select comm, row_number() over (order by comm) from block group by comm
select bytes / 1024 as kb from block where kb > 4
select op, count(*) as ios, count(*) over () from block group by op
