//! One call, sent again and again on one connection.
//!
//! The generator shares the cores with the server, and a whole HTTP client takes three times as much of
//! them outside the kernel. So the request is written out once, and of a reply only the head is parsed.

use std::fmt::Write;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    Result,
    http::{Call, connect},
};

pub struct Repeater<'a> {
    call: &'a Call,
    stream: TcpStream,
    request: Vec<u8>,
    reply: Vec<u8>,
}

impl<'a> Repeater<'a> {
    pub async fn open(call: &'a Call) -> Result<Self> {
        let body = call.body.as_deref().unwrap_or_default();
        let mut head = format!("{} {} HTTP/1.1\r\nhost: 127.0.0.1\r\n", call.method(), call.path);
        for (name, value) in &call.headers {
            write!(head, "{name}: {value}\r\n")?;
        }
        write!(head, "content-length: {}\r\n\r\n", body.len())?;
        let request = [head.as_bytes(), body].concat();
        Ok(Self { call, stream: connect(call.port).await?, request, reply: Vec::with_capacity(2048) })
    }

    pub async fn send(&mut self) -> Result {
        self.stream.write_all(&self.request).await?;
        self.reply.clear();
        loop {
            if self.stream.read_buf(&mut self.reply).await? == 0 {
                return Err(format!("{} closed the connection", self.call.path).into());
            }
            if let Some((status, body)) = whole(&self.reply)? {
                return self.call.check(status, body);
            }
        }
    }
}

/// A reply's status and body, once all of it is there.
fn whole(reply: &[u8]) -> Result<Option<(u16, &[u8])>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(reply)? else { return Ok(None) };
    let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length: usize = str::from_utf8(length.ok_or("the reply has no Content-Length")?.value)?.parse()?;
    Ok(head.code.zip(reply[start..].get(..length)))
}
