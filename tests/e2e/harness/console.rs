//! A daemon, and a client for its console that sends exactly the headers that it is given.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use serde_json::Value;

use super::{Running, Site, eventually};

pub struct Console {
    pub daemon: Running,
    pub address: String,
    /// Sent with each request, each with its line end. At first they hold the token, if there is one.
    pub headers: String,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Console {
    pub fn of(site: &Site) -> Self {
        Self::start(&mut site.command(&["run"]))
    }

    pub fn start(command: &mut Command) -> Self {
        let daemon = Running::start(command);
        daemon.wait_for_log("started");
        let log = daemon.log();
        let address = log.split_once("url=http://").unwrap().1.split_whitespace().next().unwrap().to_owned();
        let token = Running::start(&mut beside(command, &["console", "--token"])).wait().stdout;
        let headers = String::from_iter(token.lines().map(|token| format!("Authorization: Bearer {token}\r\n")));
        Self { daemon, address, headers }
    }

    /// Its requests are from now on those of somebody who has no token.
    pub fn anonymous(self) -> Self {
        Self { headers: String::new(), ..self }
    }

    pub fn ask(&self, method: &str, path: &str, headers: &str, body: &str) -> Answer {
        let host = if headers.contains("Host:") { String::new() } else { format!("Host: {}\r\n", self.address) };
        let kind = if body.starts_with('{') { "json" } else { "x-www-form-urlencoded" };
        let head = format!(
            "{host}{}{headers}Content-Type: application/{kind}\r\nContent-Length: {}",
            self.headers,
            body.len()
        );
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        // A server that refuses a body may close the connection on it.
        let _ = stream.write_all(format!("{method} {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes());
        let _ = stream.read_to_end(&mut answer);
        let answer = String::from_utf8(answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.ask("GET", path, "", "")
    }

    pub fn post(&self, path: &str, body: &str) -> Answer {
        self.ask("POST", path, "", body)
    }

    /// Those of every page of a list of the API.
    pub fn items(&self, list: &str) -> Vec<Value> {
        let (mut items, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("/api/v1/{list}{after}")).has(200).json();
            items.extend(page["items"].as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else { return items };
            after = format!("{}after={next}", if list.contains('?') { '&' } else { '?' });
        }
    }

    /// Waits until that many files are loaded or failed.
    pub fn wait_for_files(&self, count: usize) {
        eventually("the files are done", || self.items("files?state=loaded,failed&limit=1000").len() == count);
    }
}

/// Makes a command of Landfall's with the folder and the variables of another.
fn beside(other: &Command, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_landfall"));
    command.args(arguments).current_dir(other.get_current_dir().unwrap()).env_clear();
    command.envs(other.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

impl Answer {
    #[track_caller]
    pub fn has(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}
