//! Decides which token is in force, for the daemon and for `landfall console`, and makes the link that signs a browser
//! in.

use std::net::SocketAddr;

use landfall_core::{Error, Result, Secret};

use crate::{
    ConsoleOptions,
    options::{TokenOption, from_this_machine},
    pages::SIGN_IN,
    token::Token,
    token_file::{self, TokenFile},
};

impl ConsoleOptions {
    /// Gives the daemon's token, or none if `console.token` is false. It creates nothing.
    pub fn token(&self, file: Option<&TokenFile>) -> Result<Option<Secret>> {
        self.resolve_token(|| file.ok_or_else(no_home_folder)?.read())
    }

    /// Gives a link to the console of the daemon on this machine.
    pub fn sign_in_link(&self, file: Option<&TokenFile>) -> Result<String> {
        let address = self.listen.ok_or_else(|| Error::setup("console.listen is false, so there is no console"))?;
        if address.port() == 0 {
            return Err(Error::setup(
                "console.listen has port 0; set LANDFALL__CONSOLE__LISTEN to the address that the daemon's log names",
            ));
        }
        Ok(link(address, self.token(file)?.as_ref().map(Token::new).as_ref()))
    }

    /// Gives the daemon its token. If the token file cannot be written, a throwaway token is used, so that loading and
    /// health checks go on while the console stays closed.
    pub(crate) fn token_for_daemon(&self, file: Option<&TokenFile>) -> Result<Option<Secret>> {
        self.resolve_token(|| {
            file.ok_or_else(no_home_folder).and_then(TokenFile::read_or_create).or_else(|error| {
                tracing::warn!(%error, "`landfall console` will not be able to sign in; set console.token");
                token_file::generate()
            })
        })
    }

    fn resolve_token(&self, generated: impl FnOnce() -> Result<Secret>) -> Result<Option<Secret>> {
        match &self.token {
            TokenOption::Generated => generated().map(Some),
            TokenOption::Configured(token) => Ok(Some(token.clone())),
            TokenOption::Off => Ok(None),
        }
    }
}

pub(crate) fn link(listen: SocketAddr, token: Option<&Token>) -> String {
    let address = from_this_machine(listen);
    match token {
        Some(token) => format!("http://{address}{SIGN_IN}?code={}", token.link_code()),
        None => format!("http://{address}/"),
    }
}

fn no_home_folder() -> Error {
    Error::setup("this user has no home folder for the console's token; set XDG_STATE_HOME")
}
