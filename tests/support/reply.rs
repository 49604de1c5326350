use reqwest::{RequestBuilder, header::HeaderMap};
use serde_json::Value;

use crate::in_time;

/// A whole HTTP reply.
#[derive(Debug, Clone)]
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its JSON; or its text as a string, if it is not JSON.
    pub body: Value,
}

impl Reply {
    /// Sends a request from [`Api::request`](crate::Api::request).
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.expect("a reply")
    }

    /// As [`to`](Self::to), for a server that may die meanwhile.
    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = in_time("a reply", request.send()).await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = in_time("a reply's body", response.text()).await?;
        Ok(Self { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) })
    }

    /// A header's value.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Asserts a 2xx status, and gives the body.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {:#}", self.status, self.body);
        self.body
    }

    /// Asserts this status and code, in the documented shape, and gives the message and the hint.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> String {
        let error = &self.body["error"];
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{:#}", self.body);
        assert_eq!(self.header("content-type"), Some("application/json"));
        assert_eq!(self.header("retry-after").is_some(), matches!(status, 429 | 503), "{:?}", self.headers);
        let [message, hint] = ["message", "hint"].map(|field| error[field].as_str().unwrap_or_default());
        assert!(!message.is_empty() && !hint.is_empty(), "{error:#}");
        format!("{message}\n{hint}")
    }
}

/// One text field of each item: `column(&events, "type")`, or `column(page["runs"].as_array().unwrap(), "runId")`.
#[track_caller]
pub fn column<'a>(items: &'a [Value], field: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[field].as_str().unwrap_or_else(|| panic!("no {field} in {item}"))).collect()
}
