//! Routes that describe themselves.
//!
//! The router and `/openapi.json` are made from one list of [`Route`]s, and each operation from the
//! types in its handler's signature, so neither can drift from the other.

mod document;
mod operation;

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    body::Bytes,
    handler::Handler,
    http::header::CONTENT_TYPE,
    routing::{self, MethodRouter},
};

pub(super) use self::operation::Operation;
use super::auth::Auth;
use crate::ErrorCode;

/// An extractor or a reply, which says what it adds to its operation.
pub(super) trait Describe {
    fn describe(operation: &mut Operation<'_>);
}

/// A handler whose arguments and reply can all be described.
pub(super) trait Signature<Arguments> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! signatures {
    ($(($($argument:ident),*)),*) => {$(
        impl<F, R, $($argument: Describe),*> Signature<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R,
            R: Future<Output: Describe>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    )*};
}
signatures!((), (A), (A, B), (A, B, C), (A, B, C, D));

/// One method on one path.
pub(super) struct Route {
    handler: MethodRouter<Auth>,
    about: About,
}

struct About {
    method: &'static str,
    path: &'static str,
    id: &'static str,
    summary: &'static str,
    signature: fn(&mut Operation<'_>),
    errors: &'static [ErrorCode],
}

macro_rules! methods {
    ($($method:ident),*) => {$(
        /// `id` names the operation in generated clients.
        pub(super) fn $method<H, T, A>(path: &'static str, id: &'static str, summary: &'static str, handler: H) -> Self
        where
            H: Handler<T, Auth> + Signature<A>,
            T: 'static,
        {
            let about = About { method: stringify!($method), path, id, summary, signature: H::describe, errors: &[] };
            Self { handler: routing::$method(handler), about }
        }
    )*};
}

impl Route {
    methods!(get, post, delete);

    /// The errors that the handler has beyond those of its arguments.
    pub(super) fn fails_with(mut self, errors: &'static [ErrorCode]) -> Self {
        self.about.errors = errors;
        self
    }
}

/// Serves `routes`, and their description at `/openapi.json`.
pub(super) fn described_router(routes: Vec<Route>) -> Router<Auth> {
    let mut router = Router::new();
    let mut abouts = Vec::new();
    for Route { handler, about } in routes {
        router = router.route(about.path, handler);
        abouts.push(about);
    }
    // Made at the first request, since most servers never get one.
    let document = Arc::new(LazyLock::new(move || Bytes::from(format!("{:#}\n", document::of(&abouts)))));
    let serve = async move || ([(CONTENT_TYPE, "application/json")], Bytes::clone(&document));
    router.route("/openapi.json", routing::get(serve))
}
