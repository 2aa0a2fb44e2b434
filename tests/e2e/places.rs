//! Sources and lakes on real servers.

mod given_once;

use std::{
    env, fs,
    io::{Cursor, Write},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Command, Stdio},
};

use landfall_core::options::from_value;
use landfall_store::Locator;
use object_store::{ObjectStoreExt, PutPayload};
use rustix::process::Signal;
use serde_json::{Value, json};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    formats::openpgp::Party,
    harness::{Kind, Site, assert_contains, eventually, gzip, numbered},
};

fn variable(name: &str) -> String {
    env::var(format!("LANDFALL_TEST_{name}")).expect("run this through tests/with-servers")
}

/// A new folder on a server, and the connection `far` that reaches it.
struct Far {
    url: String,
    keys: Value,
}

impl Far {
    fn folder_name(site: &Site) -> String {
        format!("e2e{}", site.path("").file_name().unwrap().to_string_lossy().replace('.', "-"))
    }

    fn s3(site: &Site) -> Self {
        let keys = json!({
            "endpoint": variable("S3_ENDPOINT"), "allow_http": true, "region": "us-east-1",
            "access_key_id": variable("S3_KEY_ID"), "secret_access_key": variable("S3_SECRET"),
        });
        Self { url: format!("s3://{}/{}", variable("S3_BUCKET"), Self::folder_name(site)), keys }
    }

    fn gcs(site: &Site) -> Self {
        let keys = json!({ "service_account_key": variable("GCS_SERVICE_ACCOUNT_KEY"), "allow_http": true });
        Self { url: format!("gs://{}/{}", variable("GCS_BUCKET"), Self::folder_name(site)), keys }
    }

    fn azure(site: &Site) -> Self {
        let keys = json!({
            "endpoint": variable("AZURE_ENDPOINT"), "allow_http": true,
            "account_name": variable("AZURE_ACCOUNT"), "access_key": variable("AZURE_KEY"),
        });
        Self { url: format!("az://{}/{}", variable("AZURE_CONTAINER"), Self::folder_name(site)), keys }
    }

    fn sftp(site: &Site) -> Self {
        let folder = Self::sftp_folder(site);
        for folder in [&folder, &folder.join("in")] {
            fs::create_dir(folder).unwrap();
            fs::set_permissions(folder, PermissionsExt::from_mode(0o777)).unwrap();
        }
        let url = format!("sftp://{}@127.0.0.1:{}{}", variable("SFTP_USER"), variable("SFTP_PORT"), folder.display());
        Self { url, keys: json!({ "password": variable("SFTP_PASSWORD"), "host_key": variable("SFTP_HOST_KEY") }) }
    }

    /// Where the server keeps it.
    fn sftp_folder(site: &Site) -> PathBuf {
        PathBuf::from(variable("SFTP_ROOT")).join(Self::folder_name(site))
    }

    fn section(&self) -> String {
        let keys = self.keys.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}\n"));
        format!("[connections.far]\n{}", keys.collect::<String>())
    }

    /// Makes its folder `in` the site's source.
    fn configure(&self, site: &Site, more: &str) {
        site.configure(&format!("connection = 'far'\n{more}\n{}", self.section()));
        let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
        site.write("landfall.toml", config.replace("url = \"in\"", &format!("url = \"{}/in\"", self.url)));
    }

    fn put(&self, path: &str, content: impl Into<PutPayload>) {
        let connection = ("far".to_owned(), from_value(&self.keys).unwrap());
        let place = Locator::new("/".as_ref(), vec![connection]).unwrap().folder(&self.url, Some("far")).unwrap();
        let put = async { place.store().put(&place.location(path).unwrap(), content.into()).await };
        tokio::runtime::Runtime::new().unwrap().block_on(put).unwrap();
    }
}

macro_rules! on_servers {
    ($test:ident: $($server:ident)*) => {
        mod $test {
            $(
                #[test]
                #[ignore = "needs servers: run tests/with-servers"]
                fn $server() {
                    let site = crate::harness::Site::sqlite();
                    super::$test(&super::Far::$server(&site), &site)
                }
            )*
        }
    };
}

on_servers!(files_load_once_are_replaced_and_move_away: s3 gcs azure sftp);
on_servers!(a_followed_log_is_read_on_from_its_offset: s3 azure sftp);
on_servers!(a_large_zip_takes_no_more_memory_than_a_small_one: s3);
on_servers!(a_lake_takes_each_row_once_through_kills_and_a_replacement: s3 azure sftp);
on_servers!(a_file_is_split_from_one_place_into_another_through_kills: s3 sftp);

fn a_file_is_split_from_one_place_into_another_through_kills(far: &Far, site: &Site) {
    far.put("in/a b.csv.gz", gzip(numbered(0..5)));
    let split = format!(
        "[sources.cut]\nurl = '{0}/in'\nconnection = 'far'\nsettle = '0s'\nsplit = {{ to = '{0}/parts', connection = 'far', max_records = 2 }}",
        far.url
    );
    far.configure(site, &split);
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replacen("/in\"", "/parts\"", 1));
    for fault in ["written=kill", "part-published=kill"] {
        assert!(site.start_with_fault(fault, &["run", "--once", "--source", "cut"]).wait().was_killed(), "{fault}");
    }
    for source in ["cut", "t"] {
        site.run(&["run", "--once", "--source", source]).exits(0);
    }
    let expected = ["0|a b_00001.csv", "1|a b_00001.csv", "2|a b_00002.csv", "3|a b_00002.csv", "4|a b_00003.csv"];
    assert_eq!(site.sink.rows("t", &["id", "_file"]), expected);
}

fn files_load_once_are_replaced_and_move_away(far: &Far, site: &Site) {
    let (odd, keys) = ("x/50% [#1] заказы.csv", "marker = '{name}.ok'\non_change = 'replace'");
    far.configure(site, keys);
    far.put(&format!("in/{odd}"), numbered([1]));
    far.put(&format!("in/{odd}.ok"), String::new());
    assert_contains(site.run(&["check"]).exits(0).stdout, "1 file matches");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "_file"]), [format!("1|{odd}")]);
    // A file is claimed before it is read.
    site.start_with_fault("claimed=kill", &["run", "--once"]).wait().exits(0);
    assert_contains(site.run(&["explain", "t", odd]).exits(0).stdout, "it was loaded");

    far.configure(site, &format!("{keys}\nafter_load = 'move'\nmove_to = '{}/in/done'", far.url));
    far.put(&format!("in/{odd}"), numbered([2, 3]));
    far.put(&format!("in/{odd}.ok"), "again");
    site.once().exits(0);
    assert_contains(site.run(&["check"]).exits(0).stdout, "0 files match");
    site.run(&["reprocess", "t"]).exits(0);
    site.assert_ids([2, 3]);
}

fn a_lake_takes_each_row_once_through_kills_and_a_replacement(far: &Far, site: &Site) {
    let (url, connection, back) = (&far.url, far.section(), &site.sink.url);
    site.write(
        "landfall.toml",
        format!(
            "[sinks.lake]\ntype = 'parquet'\nurl = '{url}/lake'\nconnection = 'far'\n\
             [sinks.back]\ntype = 'sqlite'\nurl = '{back}'\n\
             [sources.up]\nurl = 'in'\nsettle = '0s'\non_change = 'replace'\nsinks = 'lake'\n\
             [sources.t]\nurl = '{url}/lake/up'\nconnection = 'far'\nsettle = '0s'\nsinks = 'back'\n{connection}"
        ),
    );
    let upload = ["run", "--once", "--source", "up"];
    for (step, id) in ["written", "sink-committing", "sink-committed", "part-published"].iter().zip(0..) {
        site.write(&format!("in/{id}.csv"), numbered([id]));
        site.write("in/same.csv", numbered([100 + id]));
        assert!(site.start_with_fault(&format!("{step}=kill"), &upload).wait().was_killed(), "{step}");
        site.run(&upload).exits(0);
    }
    site.delete_state();
    site.run(&upload).exits(0);
    site.run(&["verify", "--source", "up"]).exits(0);
    site.run(&["run", "--once", "--source", "t"]).exits(0);
    site.assert_ids([0, 1, 2, 3, 103]);
}

on_servers!(a_vacuum_before_the_log_lists_a_part_does_not_stop_a_delta_sink: sftp);

fn a_vacuum_before_the_log_lists_a_part_does_not_stop_a_delta_sink(far: &Far, site: &Site) {
    let sink = format!("[sinks.lake]\ntype = 'delta'\nurl = '{}/lake'\nconnection = 'far'", far.url);
    let source = "[sources.t]\nurl = 'in'\nsettle = '0s'\nsinks = 'lake'";
    site.write("landfall.toml", format!("{sink}\n{source}\n{}", far.section()));
    let table = Far::sftp_folder(site).join("lake/t");
    let paths = || Vec::from_iter(fs::read_dir(&table).unwrap().map(|entry| entry.unwrap().path()));
    site.write("in/1.csv", numbered([1]));
    site.once().exits(0);
    let listed = paths();
    site.write("in/2.csv", numbered([2]));
    assert!(site.start_with_fault("part-published=kill", &["run", "--once"]).wait().was_killed());
    let unlisted = paths().into_iter().find(|path| !listed.contains(path)).unwrap();
    fs::remove_file(&unlisted).unwrap();
    site.once().exits(0);
    assert!(unlisted.exists());
    site.run(&["verify"]).exits(0);
}

#[test]
#[ignore = "needs servers: run tests/with-servers"]
fn a_lake_inside_a_remote_source_is_not_taken_for_data() {
    let site = Site::sqlite();
    let far = Far::s3(&site);
    far.configure(&site, &format!("[sinks.lake]\ntype = 'jsonl'\nurl = '{}/in/lake'\nconnection = 'far'", far.url));
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace(r#"["out"]"#, r#"["out", "lake"]"#));
    far.put("in/a.csv", numbered([1]));
    site.once().exits(0);
    site.once().exits(0);
    site.assert_ids([1]);
}

#[test]
#[ignore = "needs MinIO: run tests/with-servers"]
fn a_profile_signs_in_by_its_key_or_by_the_environment() {
    let site = Site::sqlite();
    let far = Far::s3(&site);
    let keys =
        format!("aws_access_key_id = {}\naws_secret_access_key = {}", variable("S3_KEY_ID"), variable("S3_SECRET"));
    site.write(".home/.aws/credentials", format!("[own]\n{keys}\n[wrong]\n{keys}x"));
    site.write("aws-config", "[profile reader]\nrole_arn = arn:aws:iam::1:role/reader\nsource_profile = own");
    let run = |key: Option<&str>, environment: &str| {
        // Whatever becomes of the profile, no request leaves loopback.
        let endpoint = variable("S3_ENDPOINT");
        let mut keys = json!({"endpoint": endpoint, "metadata_endpoint": endpoint, "allow_http": true});
        if let Some(name) = key {
            keys["profile"] = name.into();
        }
        Far { url: far.url.clone(), keys }.configure(&site, "");
        let mut command = site.command(&["run", "--once"]);
        command.env("AWS_PROFILE", environment).env("AWS_CONFIG_FILE", site.path("aws-config"));
        crate::harness::Running::start(&mut command).wait()
    };
    for ((key, environment), id) in [(Some("own"), "wrong"), (None, "own"), (Some("reader"), "")].into_iter().zip(0..) {
        far.put(&format!("in/{id}.csv"), numbered([id]));
        run(key, environment).exits(0);
        site.assert_ids(0..=id);
    }
    assert_contains(run(None, "wrong").stderr, "the credentials were refused");
    assert_contains(run(None, "absent").stderr, "there is no profile `absent`");
}

#[test]
#[ignore = "needs servers: run tests/with-servers"]
fn load_knows_a_remote_file_by_its_url_however_it_is_named() {
    let site = Site::sqlite();
    let far = Far::s3(&site);
    far.put("in/a.csv", numbered([1]));
    for path in ["in/a.csv", "in", "in/*.csv"] {
        let mut command = site.command(&site.load_arguments(&format!("{}/{path}", far.url)));
        for (key, value) in far.keys.as_object().unwrap() {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            command.env(format!("LANDFALL__CONNECTIONS__FAR__{}", key.to_uppercase()), text);
        }
        crate::harness::Running::start(command.args(["-o", "connection=far"])).wait().exits(0);
        assert_eq!(site.sink.rows("t", &["id", "_file"]), ["1|a.csv"]);
    }
}

#[test]
#[ignore = "needs servers: run tests/with-servers"]
fn check_tells_each_fault_of_an_sftp_source_apart() {
    let site = Site::sqlite();
    let far = Far::sftp(&site);
    far.configure(&site, "");
    fs::create_dir(Far::sftp_folder(&site).join("shut")).unwrap();
    fs::set_permissions(Far::sftp_folder(&site).join("shut"), PermissionsExt::from_mode(0o700)).unwrap();
    site.write("known_hosts", "");
    let (config, password) = (fs::read_to_string(site.path("landfall.toml")).unwrap(), variable("SFTP_PASSWORD"));
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let host_key = format!("host_key = \"{}\"", variable("SFTP_HOST_KEY"));
    for (right, wrong, advice) in [
        (&*format!("127.0.0.1:{}", variable("SFTP_PORT")), &*closed_port, "port"),
        (&password, "wrong-secret", "password"),
        (&host_key, "known_hosts = 'known_hosts'", &*host_key),
        ("/in\"", "/nowhere\"", "does not exist"),
        ("/in\"", "/shut\"", "permission"),
    ] {
        site.write("landfall.toml", config.replace(right, wrong));
        let said = site.run(&["check"]).exits(1).stdout;
        assert_contains(&said, advice);
        assert!(!said.contains(&password) && !said.contains("wrong-secret"), "{said}");
    }
}

#[test]
#[ignore = "needs servers: run tests/with-servers"]
fn a_delete_that_is_refused_is_pending_and_retried_with_no_second_load() {
    let site = Site::sqlite();
    let (far, inbox) = (Far::sftp(&site), Far::sftp_folder(&site).join("in"));
    far.configure(&site, "after_load = 'delete'");
    far.put("in/a.csv", numbered([1]));
    fs::set_permissions(&inbox, PermissionsExt::from_mode(0o755)).unwrap();
    for _ in 0..2 {
        assert_contains(site.once().exits(1).stderr, "it could not be deleted");
        assert_eq!(site.file("a.csv")["tidying"], "pending");
    }
    fs::set_permissions(&inbox, PermissionsExt::from_mode(0o777)).unwrap();
    site.once().exits(0);
    assert_eq!(fs::read_dir(inbox).unwrap().count(), 0);
    site.assert_ids([1]);
}

/// With OpenSSH's client, under its final name and at 8 kB a second.
fn upload_slowly(site: &Site, name: &str, content: Vec<u8>) {
    site.write("outgoing", content);
    let mut sftp = Command::new("sftp");
    sftp.args(["-F", "/dev/null", "-b", "-", "-l", "64", "-B", "1024", "-R", "1", "-P", &variable("SFTP_PORT")]);
    sftp.args(["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR"]);
    sftp.args(["-i", &variable("SFTP_KEY_FILE"), &format!("{}@127.0.0.1", variable("SFTP_USER"))]);
    let mut sftp = sftp.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let (from, to) = (site.path("outgoing"), Far::sftp_folder(site).join("in").join(name));
    writeln!(sftp.stdin.take().unwrap(), "put {} {}", from.display(), to.display()).unwrap();
    assert!(sftp.wait().unwrap().success());
}

#[test]
#[ignore = "needs servers: run tests/with-servers"]
fn an_encrypted_fixed_width_feed_goes_from_sftp_to_postgres_through_its_whole_life() {
    let (site, us) = (Site::new(Kind::Postgres), Party::new());
    let (far, folder) = (Far::sftp(&site), Far::sftp_folder(&site));
    let keys = format!(
        "settle = '3s'\nschedule = '200ms'\non_change = 'replace'\n{key}\
         format = {{ widths = [6, 20], names = ['id', 'reference'], header = false }}\n\
         control.pattern = '^TRAILER(?<rows>\\d{{6}})$'\n\
         after_load = 'move'\nmove_to = '{url}/archive'\nmove_failed_to = '{url}/failed'",
        key = us.private_key(),
        url = far.url
    );
    far.configure(&site, &keys);
    let send = |ids: std::ops::Range<u64>, stated: u64| {
        // References that do not compress make the upload last a few seconds.
        let records: String = ids.map(|id| format!("{id:6}{:020}\n", rand::random::<u64>())).collect();
        upload_slowly(&site, "pay.txt.pgp", us.receive(format!("{records}TRAILER{stated:06}\n"), None));
        eventually("it is tidied", || site.file("pay.txt.pgp")["tidying"] == "done");
        site.run(&["verify"]).exits(0);
    };
    let daemon = site.start(&["run"]);

    send(0..2000, 2000);
    site.assert_ids(0..2000);
    assert!(folder.join("archive/pay.txt.pgp").exists() && !folder.join("in/pay.txt.pgp").exists());
    assert_eq!(site.states("pay.txt.pgp"), ["loaded"]);

    send(5000..6500, 1501);
    assert_contains(site.file("pay.txt.pgp")["error"].to_string(), "says 1501 rows, and there are 1500");
    assert!(folder.join("failed/pay.txt.pgp").exists());
    site.assert_ids(0..2000);
    site.run(&["status"]).exits(1);

    send(5000..6501, 1501);
    site.assert_ids(5000..6501);
    site.run(&["status"]).exits(0);

    site.run(&["undo", "t", "pay.txt.pgp"]).exits(0);
    site.assert_ids([]);
    site.run(&["verify"]).exits(0);
    site.run(&["reprocess", "t"]).exits(0);
    site.assert_ids(5000..6501);
    site.run(&["verify"]).exits(0);
    site.sink.sql("DELETE FROM t WHERE id = 5007");
    assert_contains(site.run(&["verify"]).exits(1).stdout, "t has 1500 rows and 0 rejects of pay.txt.pgp");
    daemon.terminate().exits(0);
}

fn a_large_zip_takes_no_more_memory_than_a_small_one(far: &Far, site: &Site) {
    far.configure(site, "format.members = '*.csv'");
    let [small, large] = [16, 208].map(|mib| {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in [("scans.bin", vec![0; mib << 20]), ("a.csv", numbered([mib as u64]).into())] {
            zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
            zip.write_all(&content).unwrap();
        }
        far.put(&format!("in/{mib}.zip"), zip.finish().unwrap().into_inner());
        let run = site.start_with_fault("marked=stop", &["run", "--once"]);
        run.wait_until_frozen();
        let peak = run.peak_memory_mib();
        run.signal(Signal::CONT);
        run.wait().exits(0);
        peak
    });
    site.assert_ids([16, 208]);
    assert!(large < small + 64, "{small} MiB, and then {large}");
}

on_servers!(a_remote_file_stays_until_a_source_of_the_folder_above_has_it: s3 sftp);

fn a_remote_file_stays_until_a_source_of_the_folder_above_has_it(far: &Far, site: &Site) {
    let other = format!("[sources.u]\nurl = '{}'\nconnection = 'far'\nsettle = '0s'\nsinks = 'out'", far.url);
    far.configure(site, &format!("after_load = 'delete'\n{other}"));
    far.put("in/a.csv", numbered([1]));
    site.run(&["run", "--once", "--source", "t"]).exits(0);
    assert_contains(site.run(&["check"]).exits(0).stdout, "1 file matches");
    site.once().exits(0);
    assert_eq!(site.sink.rows("u", &["id", "_file"]), ["1|in/a.csv"]);
    assert_eq!(site.run(&["check"]).exits(0).stdout.matches("0 files match").count(), 2);
}

fn a_followed_log_is_read_on_from_its_offset(far: &Far, site: &Site) {
    let log =
        |count: u64| (0..count).map(|id| format!("{{\"id\":{id},\"note\":\"{:01000}\"}}\n", 0)).collect::<String>();
    far.configure(site, "follow = true");
    far.put("in/app.log", log(600));
    site.once().exits(0);
    // The file would land again if its middle were read.
    far.put("in/app.log", log(610).replace("\"id\":300,", "\"id\":999,"));
    site.once().exits(0);
    site.assert_ids(0..610);
    assert_eq!(site.sink.sql("SELECT CAST(MAX(_row) AS TEXT) FROM t"), ["610"]);
}
