//! TLS to PostgreSQL, for the sink and for the state. psql is the reference.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::harness::{Kind, Running, Site, Target, assert_contains, eventually, numbered, postgres_url};

/// The server shows one certificate at a time.
static TURN: Mutex<()> = Mutex::new(());

/// tests/servers/postgres lists its certificates, and the roles and databases that need TLS or refuse it.
struct Server {
    port: String,
    folder: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Server {
    fn showing(certificate: &str) -> Self {
        let variable = |name| std::env::var(name).expect("run this through tests/with-servers");
        let server = Self {
            port: variable("LANDFALL_TEST_POSTGRES_TLS_PORT"),
            folder: variable("LANDFALL_TEST_POSTGRES_TLS_FOLDER").into(),
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
        };
        let owner = server.owner();
        let file = server.file(&format!("{certificate}.crt"));
        owner.sql(&format!("ALTER SYSTEM SET ssl_cert_file = '{file}'"));
        owner.sql("SELECT CAST(pg_reload_conf() AS TEXT)");
        eventually("the server has the certificate", || owner.sql("SHOW ssl_cert_file") == [file.as_str()]);
        server
    }

    fn owner(&self) -> Target {
        Target { kind: Kind::Postgres, url: self.url("postgres@127.0.0.1/postgres?sslmode=disable") }
    }

    fn file(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }

    /// `short` lacks the scheme and the port, and has `%` for the certificates' folder.
    fn url(&self, short: &str) -> String {
        format!("postgres://{}", short.replacen('/', &format!(":{}/", self.port), 1).replace('%', &self.file("")))
    }

    /// Gives the error of the state and that of the sink, with `~/.postgresql` holding `in_home`.
    fn check(&self, case: &Case) -> (Site, [Option<String>; 2]) {
        let site = Site::sqlite();
        for (name, source) in case.in_home {
            let path = format!(".home/.postgresql/{name}");
            site.write(&path, fs::read(self.file(source)).unwrap());
            site.set_mode(&path, 0o600);
        }
        let url = self.url(case.url);
        let config = format!(
            "state.url = '{url}'\nsinks.out = {{ type = 'postgres', url = '{url}' }}\n\
             sources.t = {{ url = 'in', sinks = 'out' }}"
        );
        site.write("landfall.toml", config);
        let checks = Running::start(site.command(&["check", "--json"]).envs(self.variables(case))).wait().json();
        let errors = ["state", "sink"].map(|kind| {
            let check = checks["checks"].as_array().unwrap().iter().find(|check| check["kind"] == kind).unwrap();
            check["error"].as_str().map(String::from)
        });
        (site, errors)
    }

    fn variables(&self, case: &Case) -> Vec<(&str, String)> {
        case.variables.iter().map(|(name, value)| (*name, value.replace('%', &self.file("")))).collect()
    }

    fn psql_connects(&self, case: &Case, home: &Path) -> bool {
        let mut psql = Command::new("psql");
        psql.args(["-Xwc", "SELECT 1", &self.url(case.url)]).env_clear().env("PATH", std::env::var("PATH").unwrap());
        psql.env("HOME", home).envs(self.variables(case)).output().unwrap().status.success()
    }

    /// Gives the site, whose home psql can use too.
    #[track_caller]
    fn assert_outcome(&self, case: &Case) -> Site {
        let (site, errors) = self.check(case);
        for error in errors {
            match (error, case.refusal) {
                (None, None) => {}
                (Some(error), Some(refusal)) if error.contains(refusal) => {}
                (error, _) => panic!("{case:?} gave {error:?}"),
            }
        }
        site
    }

    #[track_caller]
    fn assert_like_psql(&self, cases: &[Case]) {
        for case in cases {
            let site = self.assert_outcome(case);
            assert_eq!(self.psql_connects(case, &site.path(".home")), case.refusal.is_none(), "psql: {case:?}");
        }
    }
}

#[derive(Debug, Default)]
struct Case {
    url: &'static str,
    variables: &'static [(&'static str, &'static str)],
    in_home: &'static [(&'static str, &'static str)],
    /// A part of the error.
    refusal: Option<&'static str>,
}

fn connects(url: &'static str) -> Case {
    Case { url, ..Case::default() }
}

fn refused(url: &'static str, refusal: &'static str) -> Case {
    Case { url, refusal: Some(refusal), ..Case::default() }
}

const UNTRUSTED: &str = "UnknownIssuer";
const WRONG_NAME: &str = "not valid for name";
const SYSTEM_TRUSTS_IT: &[(&str, &str)] = &[("SSL_CERT_FILE", "%root.crt")];

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn each_sslmode_verifies_what_it_does_in_libpq() {
    Server::showing("localhost").assert_like_psql(&[
        refused("postgres@localhost/tls?sslmode=disable", "pg_hba.conf"),
        connects("postgres@localhost/tls?sslmode=allow"),
        connects("postgres@localhost/tls"),
        connects("postgres@localhost/plain"),
        refused("postgres@localhost/plain?sslmode=require", "pg_hba.conf"),
        connects("postgres@localhost/tls?sslmode=require"),
        connects("postgres@127.0.0.1/tls?sslmode=require&sslrootcert=%root.crt"),
        refused("postgres@localhost/postgres?sslmode=require&sslrootcert=%other.crt", UNTRUSTED),
        connects("postgres@localhost/postgres?sslmode=prefer&sslrootcert=%other.crt"),
        refused("postgres@localhost/tls?sslmode=prefer&sslrootcert=%other.crt", "pg_hba.conf"),
        connects("postgres@127.0.0.1/tls?sslmode=verify-ca&sslrootcert=%root.crt"),
        refused("postgres@localhost/postgres?sslmode=verify-ca&sslrootcert=%other.crt", UNTRUSTED),
        connects("postgres@localhost/tls?sslmode=verify-full&sslrootcert=%root.crt"),
        refused("postgres@127.0.0.1/postgres?sslmode=verify-full&sslrootcert=%root.crt", WRONG_NAME),
        connects("postgres@localhost/tls?sslmode=verify-full&sslrootcert=%root.crt&hostaddr=127.0.0.1"),
        connects("postgres@localhost/tls?ssl_min_protocol_version=TLSv1.3"),
    ]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn certificates_come_from_the_url_the_environment_or_the_home_folder_and_no_others_count() {
    let require = "postgres@localhost/tls?sslmode=require";
    let verify = "postgres@localhost/tls?sslmode=verify-full";
    let wrong_root = "postgres@localhost/tls?sslmode=verify-full&sslrootcert=%other.crt";
    let identity = &[("postgresql.crt", "client.crt"), ("postgresql.key", "client.key")];
    Server::showing("localhost").assert_like_psql(&[
        Case { variables: SYSTEM_TRUSTS_IT, ..refused(wrong_root, UNTRUSTED) },
        Case { variables: SYSTEM_TRUSTS_IT, ..refused(verify, "set sslrootcert") },
        Case { in_home: &[("root.crt", "root.crt")], ..connects(verify) },
        Case { in_home: &[("root.crt", "other.crt")], ..refused(require, UNTRUSTED) },
        Case { in_home: &[("root.crt", "root.crt"), ("root.crl", "root.crl")], ..refused(require, "Revoked") },
        Case { variables: &[("PGSSLROOTCERT", "%other.crt")], ..refused(require, UNTRUSTED) },
        Case { variables: &[("PGSSLROOTCERT", "%root.crt")], ..refused(wrong_root, UNTRUSTED) },
        Case {
            variables: &[("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "%root.crt")],
            ..refused("postgres@127.0.0.1/postgres", WRONG_NAME)
        },
        Case {
            variables: &[("PGSSLMODE", "verify_full")],
            ..refused("postgres@localhost/postgres", "sslmode must be")
        },
        refused("postgres@localhost/certified", "certificate"),
        Case { in_home: identity, ..connects("postgres@localhost/certified") },
    ]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_self_signed_certificate_with_only_a_common_name_is_its_own_root() {
    Server::showing("self_signed").assert_like_psql(&[
        connects("postgres@localhost/tls?sslmode=verify-full&sslrootcert=%self_signed.crt"),
        connects("postgres@127.0.0.1/tls?sslmode=require&sslrootcert=%self_signed.crt"),
        refused("postgres@127.0.0.1/tls?sslmode=verify-full&sslrootcert=%self_signed.crt", WRONG_NAME),
        refused("postgres@localhost/tls?sslmode=require&sslrootcert=%root.crt", "invalid peer certificate"),
    ]);
}

/// psql knows `system` only from version 16 on, and connects unverified when the file is missing.
#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn the_systems_roots_count_only_when_asked_for_and_a_missing_file_is_an_error() {
    let server = Server::showing("localhost");
    for case in [
        Case { variables: SYSTEM_TRUSTS_IT, ..connects("postgres@localhost/tls?sslrootcert=system") },
        Case { variables: SYSTEM_TRUSTS_IT, ..refused("postgres@127.0.0.1/postgres?sslrootcert=system", WRONG_NAME) },
        Case {
            variables: &[("SSL_CERT_FILE", "%other.crt")],
            ..refused("postgres@localhost/postgres?sslrootcert=system", UNTRUSTED)
        },
        refused("postgres@localhost/postgres?sslmode=require&sslrootcert=%missing.crt", "file of sslrootcert"),
    ] {
        server.assert_outcome(&case);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn rows_land_over_a_verified_connection_and_never_over_a_plain_one() {
    let server = Server::showing("localhost");
    let site = Site::sqlite();
    let sink = Target { kind: Kind::Postgres, url: server.url("postgres@localhost/tls?sslmode=require") };
    sink.sql("CREATE SCHEMA landing");
    let verified =
        server.url("postgres@localhost/tls?sslmode=verify-full&sslrootcert=%root.crt&options[search_path]=landing");
    site.write("in/a.csv", numbered(0..50_000));
    fs::create_dir(site.path("tmp")).unwrap();
    let mut run = site.command(&["run"]);
    run.env("LANDFALL__STATE__URL", &verified).env("TMPDIR", site.path("tmp"));
    run.env("LANDFALL__SINKS__OUT__TYPE", "postgres").env("LANDFALL__SINKS__OUT__URL", &verified);
    let daemon = Running::start(&mut run);
    daemon.wait_for_log("rows=50000");
    daemon.terminate().exits(0);
    assert_eq!(sink.sql("SELECT COUNT(*) || ' ' || SUM(id) FROM landing.t"), ["50000 1249975000"]);
    assert_eq!(sink.sql("SELECT state FROM landing._landfall_files"), ["loaded"]);
    assert_eq!(site.names_in("tmp"), [""; 0]);

    let plain =
        format!("{}&sslmode=require&sslrootcert={}", postgres_url(&site.path(""), "sink"), server.file("root.crt"));
    assert_contains(site.run(&["load", "in", "--to", &plain]).exits(1).stderr, "does not support TLS");
}
