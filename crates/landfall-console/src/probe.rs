//! Asks a daemon on this machine whether it is ready, for a container image that has no other HTTP client.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

use landfall_core::{Error, Result};

use crate::{ConsoleOptions, READINESS_TIMEOUT, options::from_this_machine};

impl ConsoleOptions {
    /// Asks the daemon's `/readyz`. This call blocks.
    pub fn ask_if_ready(&self) -> Result<()> {
        let address = self.listen.ok_or_else(|| Error::setup("console.listen is false, so there is nobody to ask"))?;
        let address = from_this_machine(address);
        let ask = || {
            let mut stream = TcpStream::connect_timeout(&address, READINESS_TIMEOUT)?;
            stream.set_read_timeout(Some(2 * READINESS_TIMEOUT))?;
            stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
            io::read_to_string(stream.take(8 << 10))
        };
        let answer = ask().map_err(|error| Error::transient(format!("no daemon answers on {address}: {error}")))?;
        match answer.split(' ').nth(1) {
            Some("200") => Ok(()),
            _ => {
                Err(Error::transient(format!("the daemon is not ready: {}", answer.lines().last().unwrap_or_default())))
            }
        }
    }
}
