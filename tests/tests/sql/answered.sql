select min(bytes), max(bytes) from block
SELECT COUNT(*), Count(Sector), COUNT(DISTINCT Comm) FROM Block;
select op, count(*), sum(bytes), avg(bytes) from block group by op order by op
select op, count(*) from block group by 1 order by 2 desc, 1
select op, max(device_ns) from block group by all order by all
select op, count(*) from block group by op order by count(*) desc, op
select comm, count(comm) from block group by comm having count(*) > 1 order by comm
select op, sum(bytes) as Total from block group by op order by TOTAL desc, op
select op, count(*) filter (where bytes > 4096), count(*) from block group by op order by op
select count(*) from block where device_ns > 1e6
select max(total_ns) / 1e9, min(total_ns) / 1E+3, 25e-1 * min(bytes) from block
select count(*) from block where device_ns > 1_000_000
select percentile_cont(0.99) within group (order by device_ns) from block
select op, percentile_disc(0.5) within group (order by device_ns) from block group by op order by op
select median(device_ns), quantile_cont(device_ns, 0.9), quantile(device_ns, 0.9) from block
select mean(device_ns), stddev(device_ns) from block
select round(avg(total_ns) / 1e6, 2) from block
select time_ns // 1000000000 as second, count(*) from block group by second order by second
select floor(time_ns / 1e9) as second, count(*) from block group by 1 order by 1
select time_ns - time_ns % 1000000000, sum(bytes) from block group by 1 order by 1
select (device_ns / 1e6)::int as ms, count(*) from block group by ms order by ms
select cast(avg(device_ns) as bigint) from block
select case when bytes > 4096 then 'large' else 'small' end as size, count(*) from block group by size order by size
select sector from block order by sector desc limit 3
select distinct op from block order by op
select count(*) from block where op in ('read', 'write') and bytes between 1 and 65536
select count(*) from block where op ilike 'W%' or comm is null
select coalesce(comm, '?') || ':' || op as name, count(*) from block group by name order by name
select count(*) from block where pid not in (select pid from tasks)
select count(*) from block b join tasks t on b.pid = t.pid
select w.reason, count(*), max(b.bytes) from waits w join block b using (tid) group by w.reason order by w.reason
with slow as (select * from block where total_ns > 1e6) select min(bytes), max(bytes) from slow
select min(bytes), max(bytes) from block union all select min(pid), max(pid) from tasks order by 1
select row_number() over (order by time_ns, device_ns) as n, device_ns from block order by n limit 5
select time_ns - lag(time_ns) over (order by time_ns) as gap from block order by gap desc limit 5
select distinct op, max(bytes) over (partition by op) from block order by op
select sum(bytes) over (order by time_ns) as running from block order by running desc limit 3
select time_ns, max(device_ns) over (order by time_ns desc) from block order by time_ns limit 9
select op, device_ns from block qualify row_number() over (partition by op order by device_ns desc) = 1 order by op
select op, sector from block qualify row_number() over (partition by op order by sector desc) = 1 order by op
select sum(bytes), count(*) from block where op = 'none'
select op, sum(sector) from block group by op order by op
select count(1), count(null) from block
select op, sum(bytes) as s from block group by op order by s desc limit 2
select op, device_ns from block qualify row_number() over (partition by op order by device_ns) = 1 order by op
select time_ns, last_value(bytes) over (order by time_ns) as s, first_value(bytes) over (order by time_ns) as t from block order by time_ns limit 9
select cast(round(device_ns / 1e6) as int) as ms, count(*) from block group by ms order by ms
select op, max(bytes) from block group by op order by max(bytes) desc, op
select op, max(bytes) as m from block group by op having max(device_ns) > 2e8 order by op
select op, min(bytes), max(bytes) from block group by op having max(bytes) > 0 order by 3 desc, 1
select count(*) from block where sector not in (select sector from block where op <> 'read')
select op, sum(bytes) * 100 / count(*) as x from block group by op order by op
with timed as (select device_ns / 1e6 as ms from block) select ms::int as whole, count(*) from timed group by whole order by whole
select time_ns, sum(bytes) over (order by time_ns), lag(bytes) over (order by time_ns desc) from block order by time_ns limit 9
select count(*), count(w.pid), sum(w.duration_ns) from block b join waits w on w.request_time_ns = b.time_ns and w.comm = 'indexer'
select count(*), count(w.pid), sum(w.duration_ns) from block b join waits w on w.request_time_ns = b.time_ns and 'disk' = w.reason and (b.bytes > 4096 or w.duration_ns > b.device_ns)
select count(*), count(w.pid), sum(w.duration_ns) from block b join waits w on w.request_time_ns = b.time_ns and b.time_ns + w.duration_ns < w.time_ns + 2 * b.device_ns
select count(*), count(w.pid), sum(w.duration_ns) from block b left join waits w on w.request_time_ns = b.time_ns and w.comm = 'indexer'
select count(*), count(w.pid), sum(w.duration_ns) from block b left join waits w on w.request_time_ns = b.time_ns and w.duration_ns > 1e8 where w.pid is null
select t.comm, count(*) from block b join tasks t on t.pid = b.pid group by t.comm order by t.comm
