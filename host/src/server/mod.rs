//! The doors that speak HTTP. They translate onto [`Host`](crate::Host), and hold no rules.

mod a2a;
mod api;
mod auth;
pub(crate) mod bodies;
mod connections;
mod console;
mod extract;
mod first_tokens;
mod gateway;
pub(crate) mod mcp;
mod openapi;
mod reply;
mod sign_in;
mod sse;

use axum::{Router, extract::OriginalUri, http::Method};
use tokio::net::TcpListener;

#[cfg(feature = "cli")]
pub(crate) use self::connections::listen;
use self::{auth::Auth, reply::Refusal};
pub(crate) use self::{connections::serve, first_tokens::FirstTokens};
use crate::{Approver, Error, ErrorCode, Result, Role};

impl Approver {
    /// Serves what `hostler serve` does, until the host has been [shut down](crate::Host::shutdown).
    ///
    /// It accepts the [named tokens](Self::create_token), and the two from `HOSTLER_TOKEN` and
    /// `HOSTLER_APPROVER_TOKEN`. Where one of those is unset, it is kept in the state directory.
    pub async fn serve(&self, listener: TcpListener) -> Result<()> {
        let host = self.host_for(FirstTokens::identity(Role::Approver));
        let tokens = FirstTokens::establish(&host)?;
        serve(listener, router(self.clone(), &tokens), &host).await;
        Ok(())
    }
}

/// Every route. It is a `tower` service too, so a command can call it with no socket.
pub(crate) fn router(approver: Approver, tokens: &FirstTokens) -> Router {
    routes(Auth::new(approver, tokens))
}

/// As [`router`], with the code of a link that signs the first approver in to the console.
#[cfg(feature = "cli")]
pub(crate) fn router_with_code(approver: Approver, tokens: &FirstTokens) -> Result<(Router, String)> {
    let auth = Auth::new(approver, tokens);
    let code = auth.sign_in().new_code(None)?;
    Ok((routes(auth), code))
}

fn routes(auth: Auth) -> Router {
    openapi::described_router(api::routes())
        .merge(console::router())
        // Other doors are merged here: the fallback for methods covers only the routes above it.
        .method_not_allowed_fallback(wrong_method)
        .merge(a2a::router())
        .merge(gateway::router())
        .merge(mcp::router())
        .fallback(wrong_path)
        .with_state(auth)
}

async fn wrong_path(OriginalUri(uri): OriginalUri) -> Refusal {
    let message = format_args!("there is nothing at {}", uri.path());
    Error::new(ErrorCode::NotFound, message, "/openapi.json lists the routes.").into()
}

async fn wrong_method(method: Method, OriginalUri(uri): OriginalUri) -> Refusal {
    let message = format_args!("{} does not take {method}", uri.path());
    Error::new(ErrorCode::MethodNotAllowed, message, "The `Allow` header lists the methods that it takes.").into()
}
