//! The role that a process gives itself in `argv[0]`.
//!
//! Programs put users, databases, addresses and queries there too, in no common syntax. So nothing is
//! copied from it: a title is made of this file's words alone.

/// Each program's roles. Of two with the same start, the longer comes first.
const ROLES: [(&str, &[&str]); 6] = [
    (
        POSTGRES,
        &[
            "archiver",
            "autovacuum launcher",
            "autovacuum worker",
            "background writer",
            "checkpointer",
            "io worker",
            "logger",
            "logical replication launcher",
            "logical replication",
            "parallel worker",
            "startup",
            "stats collector",
            "walreceiver",
            "walsender",
            "walsummarizer",
            "walwriter",
        ],
    ),
    (
        "nginx",
        &["cache loader process", "cache manager process", "master process", "worker process"],
    ),
    ("php-fpm", &["master process", "pool"]),
    ("gunicorn", &["master", "worker"]),
    ("redis", &["aof-rewrite", "rdb-bgsave", "rdb-to-slaves"]),
    ("valkey", &["aof-rewrite", "rdb-bgsave", "rdb-to-slaves"]),
];

const POSTGRES: &str = "postgres";

/// `argv0` is a C string, which may be cut short.
pub fn title_of(argv0: &[u8]) -> Option<String> {
    let argv0 = String::from_utf8_lossy(argv0.split(|&byte| byte == 0).next()?);
    let (program, roles, rest) = ROLES.iter().find_map(|(program, roles)| {
        let rest = argv0.strip_prefix(program)?;
        Some((*program, *roles, rest.strip_prefix(": ").or(rest.strip_prefix('-'))?))
    })?;
    // PostgreSQL may put its cluster's name first.
    let rest = rest.split_once(": ").map_or(rest, |(_, rest)| rest);
    let role = roles.iter().copied().find(|role| rest.starts_with(role));
    // A backend's title begins with its user, who may be named like a role.
    let has_client = program == POSTGRES && role != Some("walsender") && is_client(rest);
    Some(format!("{program}: {}", if has_client { "backend" } else { role? }))
}

/// Whether the words are a user, a database, and an address such as `[local]` or `10.0.0.1(5432)`.
fn is_client(words: &str) -> bool {
    words.split(' ').nth(2).is_some_and(|address| address == "[local]" || address.ends_with(')'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_has_the_role_and_nothing_else() {
        for (argv0, title) in [
            ("postgres: checkpointer ", Some("postgres: checkpointer")),
            ("postgres: 15/main: background writer ", Some("postgres: background writer")),
            ("postgres: alice payroll 10.0.0.7(51234) UPDATE", Some("postgres: backend")),
            ("postgres: 15/main: archiver vault [local] idle", Some("postgres: backend")),
            ("postgres: walsender alice 10.0.0.7(5) streaming 0/3", Some("postgres: walsender")),
            ("postgres: autovacuum worker payroll", Some("postgres: autovacuum worker")),
            ("postgres: alice a_database_whose_name_is_cut_sho", None),
            ("nginx: master process /usr/sbin/nginx -g hush", Some("nginx: master process")),
            ("redis-aof-rewrite 10.0.0.7:6379", Some("redis: aof-rewrite")),
            ("redis-server 10.0.0.7:6379", None),
            ("sshd: alice@pts/0", None),
            ("/usr/bin/postgres\0postgres: walwriter", None),
            ("", None),
        ] {
            assert_eq!(title_of(argv0.as_bytes()).as_deref(), title, "{argv0}");
        }
    }
}
