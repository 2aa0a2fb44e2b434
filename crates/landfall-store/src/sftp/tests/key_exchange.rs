use std::sync::Arc;

use russh::{
    Preferred,
    client::GexParams,
    kex::{
        DH_GEX_SHA256,
        dh::groups::{DH_GROUP1, DH_GROUP14, DhGroup},
    },
    keys::{HashAlg, PrivateKey, ssh_key::private::Ed25519Keypair},
    server,
};
use tokio::net::TcpListener;

use super::*;

async fn read_from_sshd_with(exchange: &str) -> object_store::Result<bytes::Bytes> {
    let folder = Folder::new();
    let store = store_at(&sshd_with(&format!("KexAlgorithms={exchange}")), good_keys()).unwrap();
    store.get(&folder.write("file", "abc")).await?.bytes().await
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn a_nist_curve_or_a_group_of_2048_bits_is_enough_and_sha1_is_not() {
    for exchange in ["ecdh-sha2-nistp256", "ecdh-sha2-nistp384", "ecdh-sha2-nistp521", "diffie-hellman-group14-sha256"]
    {
        assert_eq!(read_from_sshd_with(exchange).await.unwrap(), "abc", "{exchange}");
    }
    let weak = "diffie-hellman-group1-sha1,diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1";
    assert_fails(read_from_sshd_with(weak).await, ErrorClass::Setup, "that is safe to use");
}

/// A server with one group, which refuses every user. OpenSSH would fall back on a larger group of its own.
struct OneGroup(DhGroup);

impl server::Handler for OneGroup {
    type Error = russh::Error;

    async fn lookup_dh_gex_group(&mut self, _: &GexParams) -> Result<Option<DhGroup>, Self::Error> {
        Ok(Some(self.0.clone()))
    }
}

#[tokio::test]
async fn a_group_that_the_server_chooses_must_have_2048_bits() {
    for (group, class, words) in [
        (DH_GROUP14, ErrorClass::Setup, "the password was refused"),
        (DH_GROUP1, ErrorClass::Transient, "at least 2048 bits"),
    ] {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32]));
        let keys = json!({"password": "any", "host_key": key.fingerprint(HashAlg::Sha256).to_string()});
        let config = Arc::new(server::Config {
            keys: vec![key],
            preferred: Preferred { kex: vec![DH_GEX_SHA256].into(), ..Preferred::DEFAULT },
            auth_rejection_time: std::time::Duration::ZERO,
            ..server::Config::default()
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("sftp://user@{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                drop(server::run_stream(config.clone(), stream, OneGroup(group.clone())).await);
            }
        });
        assert_fails(store_at(&url, keys).unwrap().head(&"file".into()).await, class, words);
    }
}
