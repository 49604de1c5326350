//! One kept-alive HTTP/1.1 connection, and the calls made on it.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

use crate::Result;

/// A request that can be sent again and again, and what a right reply holds.
#[derive(Debug, Clone)]
pub struct Call {
    pub port: u16,
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    /// With none it is a `GET`.
    pub body: Option<Bytes>,
    pub expected: &'static str,
}

impl Call {
    pub fn post(port: u16, path: &str, body: &Value, expected: &'static str) -> Self {
        let headers = vec![("content-type", "application/json".to_owned())];
        Self { port, path: path.to_owned(), headers, body: Some(body.to_string().into()), expected }
    }

    /// On a connection of its own.
    pub async fn send(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&Connection::open(self.port).await?.send(self).await?)?)
    }

    pub fn method(&self) -> &'static str {
        if self.body.is_some() { "POST" } else { "GET" }
    }

    /// A wrong reply is an error, so that nothing is fast by failing.
    pub fn check(&self, status: u16, body: &[u8]) -> Result {
        if !(200..300).contains(&status) || !str::from_utf8(body)?.contains(self.expected) {
            return Err(format!("{} gave {status}: {:.500}", self.path, String::from_utf8_lossy(body)).into());
        }
        Ok(())
    }
}

pub async fn connect(port: u16) -> Result<TcpStream> {
    let stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub struct Connection(http1::SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn open(port: u16) -> Result<Self> {
        let (sender, connection) = http1::handshake(TokioIo::new(connect(port).await?)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// The whole reply, if it is a right one.
    pub async fn send(&mut self, call: &Call) -> Result<Bytes> {
        let reply = self.begin(call).await?;
        let (status, body) = (reply.status(), reply.collect().await?.to_bytes());
        call.check(status.as_u16(), &body).map(|()| body)
    }

    pub async fn begin(&mut self, call: &Call) -> Result<Response<Incoming>> {
        let mut request = Request::builder().method(call.method()).uri(&call.path);
        for (name, value) in &call.headers {
            request = request.header(*name, value);
        }
        let request = request.header("host", "127.0.0.1").body(Full::new(call.body.clone().unwrap_or_default()))?;
        self.0.ready().await?;
        Ok(self.0.send_request(request).await?)
    }
}
