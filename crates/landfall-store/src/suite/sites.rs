//! A fresh folder on each kind of server.

use std::{any::Any, fs, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use landfall_core::options::from_value;
use serde_json::{Value, json};

use super::proxy::Proxy;
use crate::{Locator, Place, dbfs::stand_in::StandIn};

#[derive(Clone)]
pub struct Site {
    /// The address has no closing `/`.
    pub address: String,
    /// An address whose bucket, container or folder does not exist.
    pub missing: String,
    pub keys: Value,
    /// The key that limits how long the server may be silent.
    stall_key: &'static str,
    _alive: Arc<dyn Any + Send + Sync>,
}

impl Site {
    pub fn locator(&self) -> Locator {
        let connection = from_value(&self.keys).unwrap();
        Locator::new(Path::new("/"), vec![("test".to_owned(), connection)]).unwrap()
    }

    pub fn place(&self) -> Place {
        self.locator().folder(&self.address, Some("test")).unwrap()
    }

    /// Returns two folders in this one, reached over one connection.
    pub fn places(&self, names: [&str; 2]) -> [Place; 2] {
        let locator = self.locator();
        names.map(|name| locator.folder(&format!("{}/{name}", self.address), Some("test")).unwrap())
    }

    pub fn with(&self, key: &str, value: impl Into<Value>) -> Self {
        let mut site = self.clone();
        site.keys[key] = value.into();
        site
    }

    pub fn impatient(&self) -> Self {
        self.with(self.stall_key, "2s")
    }

    /// Returns the same folder, by way of a proxy.
    pub async fn proxied(&self) -> (Self, Proxy) {
        let text = format!("{} {}", self.address, self.keys);
        let server = regex::Regex::new(r"127\.0\.0\.1:\d+").unwrap().find(&text).unwrap().as_str();
        let proxy = Proxy::start(server.parse().unwrap()).await;
        let reroute = |text: &str| text.replace(server, &proxy.address.to_string());
        let keys = serde_json::from_str(&reroute(&self.keys.to_string())).unwrap();
        (Self { address: reroute(&self.address), keys, ..self.clone() }, proxy)
    }
}

pub fn variable(name: &str) -> String {
    std::env::var(format!("LANDFALL_TEST_{name}")).expect("this test needs its server: run tests/with-servers")
}

fn in_bucket(scheme: &str, bucket: &str, keys: Value) -> Site {
    let unique = tempfile::Builder::new().prefix("suite-").rand_bytes(12).tempdir().unwrap();
    let address = format!("{scheme}://{bucket}/{}", unique.path().file_name().unwrap().display());
    Site { address, missing: format!("{scheme}://absent/in"), keys, stall_key: "read_timeout", _alive: Arc::new(()) }
}

pub fn local() -> Site {
    let folder = tempfile::Builder::new().prefix("suite-").tempdir().unwrap();
    let address = folder.path().display().to_string();
    Site { missing: format!("{address}/absent"), address, keys: json!({}), stall_key: "", _alive: Arc::new(folder) }
}

pub fn s3() -> Site {
    let keys = json!({
        "endpoint": variable("S3_ENDPOINT"),
        "allow_http": true,
        "access_key_id": variable("S3_KEY_ID"),
        "secret_access_key": variable("S3_SECRET"),
    });
    in_bucket("s3", &variable("S3_BUCKET"), keys)
}

pub fn gcs() -> Site {
    in_bucket("gs", &variable("GCS_BUCKET"), json!({"service_account_key": variable("GCS_SERVICE_ACCOUNT_KEY")}))
}

pub fn azure() -> Site {
    let keys = json!({
        "endpoint": variable("AZURE_ENDPOINT"),
        "allow_http": true,
        "account_name": variable("AZURE_ACCOUNT"),
        "access_key": variable("AZURE_KEY"),
    });
    in_bucket("az", &variable("AZURE_CONTAINER"), keys)
}

pub fn sftp() -> Site {
    let folder = tempfile::Builder::new().prefix("suite-").tempdir_in(variable("SFTP_ROOT")).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let user = variable("SFTP_USER");
    let port = variable("SFTP_PORT");
    let address = format!("sftp://{user}@127.0.0.1:{port}{}", folder.path().display());
    let keys = json!({"password": variable("SFTP_PASSWORD"), "host_key": variable("SFTP_HOST_KEY")});
    Site { missing: format!("{address}/absent"), address, keys, stall_key: "timeout", _alive: Arc::new(folder) }
}

pub fn dbfs() -> Site {
    let stand_in = StandIn::start();
    let address = "dbfs:/suite".to_owned();
    let keys = stand_in.keys();
    Site { missing: format!("{address}/absent"), address, keys, stall_key: "timeout", _alive: Arc::new(stand_in) }
}
